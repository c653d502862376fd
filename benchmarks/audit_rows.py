"""What `audit` costs."""

import hashlib
import io
import json
import os
import re
import subprocess
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from inputs import Inputs, library
from measure import Command, interleave, peak_megabytes
from table import Row, milliseconds, ratio, ratios, was_stopped

WHEEL = "nvidia-cublas-cu12==12.9.3.13"
ROCR = "/usr/lib/x86_64-linux-gnu/libhsa-runtime64.so.1"
FEWEST_USERS = 1000
FEWEST_RELEASES = 300
DATA_FILES_PER_USER = 9


def audit(inputs: Inputs) -> Iterator[Row]:
    tree = inputs.elf_tree()
    files = sorted(tree.glob("*/*"))
    commands = {
        "gpuwhy": Command([inputs.gpuwhy, "audit", tree], check=lambda result: "passed" in result.output),
        "libtree": Command(["libtree", *files], check=lambda result: result.output.count("\nlibpkg") > 4000),
        # Debian's Python has the ELF module that lddtree needs.
        "lddtree": Command(["/usr/bin/python3", "/usr/bin/lddtree", *files]),
    }
    series = interleave(commands, seconds=8)
    own = series.pop("gpuwhy")
    is_met = ratio(series["lddtree"], own).median >= 10 and ratio(series["libtree"], own).high >= 1
    target = "lddtree 10×; libtree 1×"
    yield Row("`audit`, 5,000 ELF files", milliseconds(own).show(" ms"), target, is_met, ratios(series, own))


def image(inputs: Inputs) -> Iterator[Row]:
    directory = inputs.kept("image", lambda draft: fill_image(inputs, draft))
    layers = sorted((directory / "layout/blobs/sha256").iterdir(), key=lambda blob: -blob.stat().st_size)[:3]
    # The layers are decompressed on as many cores as gpuwhy may use.
    in_parallel = f'printf "%s\\n" "$@" | xargs -P {len(os.sched_getaffinity(0))} -n 1 gzip -t'
    own = Command(
        [inputs.gpuwhy, "audit", directory / "layout"], statuses=(0, 1), check=lambda it: "sm_90" in it.output
    )
    series = interleave({"gpuwhy": own, "gzip": Command(["sh", "-c", in_parallel, "-", *layers])}, seconds=10)
    slowdown = ratio(series["gpuwhy"], series["gzip"])
    memory = peak_megabytes(own)
    gigabytes = int((directory / "size").read_text()) / 1e9
    # Where gzip had to be stopped, the true ratio is lower.
    shown = f"under {slowdown.high:.2f}×" if was_stopped(series["gzip"]) else slowdown.show("×")
    yield Row(
        f"`audit`, an image of {gigabytes:.1f} GB",
        f"{shown} the time of decompressing it; {memory:.0f} MB",
        "1.3×; 300 MB",
        slowdown.median <= 1.3 and memory < 300 and not slowdown.is_bound,
        f"gzip {milliseconds(series['gzip']).show(' ms')}",
    )


def growth(inputs: Inputs) -> Iterator[Row]:
    few, many = (auditing_users(inputs, count) for count in [FEWEST_USERS, 10 * FEWEST_USERS])
    series = interleave({"few": few, "many": many}, seconds=6)
    factor = ratio(series["many"], series["few"])
    time = milliseconds(series["many"])
    files = 10 * FEWEST_USERS * (1 + DATA_FILES_PER_USER)
    yield Row(
        f"`audit`, a root of {files:,} files, a tenth of which use ROCr",
        f"{time.show(' ms')}; {peak_megabytes(many):.0f} MB; {factor.show('×')} the time of a tenth",
        "linear (12×)",
        factor.median <= 12,
    )


def system_files() -> list[str]:
    """This machine's ROCr and all that it needs, down to the loader."""
    return [ROCR, *re.findall(r"/\S+", subprocess.check_output(["ldd", ROCR], text=True))]


def fill_image(inputs: Inputs, directory: Path) -> None:
    """Three layers of real files: ROCr with glibc, the CUDA toolkit, and cuBLAS as pip installs it."""
    pip = inputs.components / "python/bin/pip"
    subprocess.run([pip, "download", "-q", "--no-deps", "-d", inputs.scratch, WHEEL], check=True)
    with zipfile.ZipFile(next(inputs.scratch.glob("nvidia_cublas*.whl"))) as wheel:
        wheel.extractall(inputs.scratch / "opt/site-packages")
    contents: list[list[str | Path]] = [
        ["--dereference", "--absolute-names", *system_files()],
        ["-C", inputs.components, "--transform=s,^cuda-12.9,opt/conda,S", "cuda-12.9"],
        ["-C", inputs.scratch, "opt"],
    ]
    layout = directory / "layout"
    (layout / "blobs/sha256").mkdir(parents=True)
    layers = []
    size = 0
    for arguments in contents:
        tarball = inputs.scratch / "layer.tar"
        subprocess.run(["tar", "-cf", tarball, *arguments], check=True)
        size += tarball.stat().st_size
        layers.append(blob(layout, subprocess.check_output(["gzip", "-1", "-c", tarball])))
    manifest = {"config": blob(layout, b'{"architecture": "amd64"}'), "layers": layers}
    (layout / "index.json").write_text(json.dumps({"manifests": [blob(layout, json.dumps(manifest).encode())]}))
    (layout / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    (directory / "size").write_text(str(size))


def blob(layout: Path, data: bytes) -> dict[str, str | int]:
    digest = hashlib.sha256(data).hexdigest()
    (layout / "blobs/sha256" / digest).write_bytes(data)
    return {"digest": f"sha256:{digest}", "size": len(data)}


def auditing_users(inputs: Inputs, count: int) -> Command:
    """Each user's whole tree of dependencies has to be followed, so the report must list `load-failed` as passed."""
    user = library(inputs.scratch / "user.so", ROCR).read_bytes()
    path = inputs.scratch / f"root-{count}.tar"
    with tarfile.open(path, "w", dereference=True, format=tarfile.GNU_FORMAT) as tarball:
        for name in system_files():
            tarball.add(name)
        for number in range(count):
            files = {f"libuser{number}.so": user, **{f"data{index}": b"text" for index in range(DATA_FILES_PER_USER)}}
            for name, data in files.items():
                member = tarfile.TarInfo(f"opt/package{number}/{name}")
                member.size = len(data)
                tarball.addfile(member, io.BytesIO(data))
    return Command([inputs.gpuwhy, "audit", "-v", path], check=lambda it: "passed: load-failed" in it.output)


def builds(inputs: Inputs) -> Iterator[Row]:
    few, many = (auditing_releases(inputs, count) for count in [FEWEST_RELEASES, 10 * FEWEST_RELEASES])
    series = interleave({"few": few, "many": many}, seconds=6)
    factor = ratio(series["many"], series["few"])
    yield Row(
        f"`audit`, {10 * FEWEST_RELEASES:,} releases of two wheels, one of which needs the other",
        f"{milliseconds(series['many']).show(' ms')}; {factor.show('×')} the time of a tenth",
        "linear (12×)",
        factor.median <= 12,
    )


def auditing_releases(inputs: Inputs, count: int) -> Command:
    code = library(inputs.scratch / "code.so").read_bytes()
    directory = inputs.scratch / f"releases-{count}"
    directory.mkdir()
    for release in range(count):
        for name, needs in [("base", ""), ("user", "Requires-Dist: base\n")]:
            with zipfile.ZipFile(directory / f"{name}-{release}-py3-none-linux_x86_64.whl", "w") as wheel:
                wheel.writestr(f"{name}/code.so", code)
                wheel.writestr(f"{name}-{release}.dist-info/METADATA", f"Name: {name}\nVersion: {release}\n{needs}")
    return Command([inputs.gpuwhy, "audit", directory], check=lambda result: "passed" in result.output)


ROWS = {"audit": audit, "image": image, "audit-growth": growth, "builds": builds}
