"""What `audit` costs."""

from collections.abc import Iterator

from inputs import Inputs
from measure import Command, interleave
from table import Row, milliseconds, ratio, ratios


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


ROWS = {"audit": audit}
