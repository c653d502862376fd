"""What the shim costs a traced program."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from inputs import MOST_LIBRARIES, SCIPY, Inputs
from measure import Command, Run, Series, interleave, run
from table import Figure, Row, milliseconds, ratio, ratios

UNTRACED, SHIM, FILES, EMPTY = "untraced", "`run --record`", "`GPUWHY_DIR` alone", "an empty preload"
PLAIN = "`run` with no `--record`"
LD_DEBUG, STRACE, GDB = PEERS = "`LD_DEBUG=files`", "strace", "gdb"
Words = Sequence[str | Path]


def written(result: Run) -> bytes:
    return b"".join(path.read_bytes() for path in result.directory.iterdir())


def to_files(inputs: Inputs, words: Words, event: bytes, at_least: int) -> Command:
    variables = {"LD_PRELOAD": str(inputs.shim()), "GPUWHY_DIR": "."}
    return Command(words, variables, check=lambda result: written(result).count(event) >= at_least)


def under_run(inputs: Inputs, words: Words, *, loads: int) -> Command:
    """The recording must hold that many loads, and have lost nothing."""

    def has_seen_all(result: Run) -> bool:
        snapshot = json.loads((result.directory / "recording").read_text())["snapshot"]
        seen = sum(len(process["loads"]) for process in snapshot["processes"])
        return seen >= loads and not snapshot.get("lost")

    return Command([inputs.gpuwhy, "run", "--record", "recording", "--", *words], check=has_seen_all)


def has_ended_under_gdb(result: Run) -> bool:
    """gdb now and then misses the status of a program whose threads end together."""
    return "exited normally]" in result.output or "No unwaited-for children left" in result.output


def contenders(inputs: Inputs, words: Words, *, objects: int) -> dict[str, Command]:
    """Every tracer writes into the run's own directory. The shim must see at least `objects` libraries."""
    # Julia's threads stop for its garbage collector by a SIGSEGV.
    gdb = ["gdb", "-nx", "-batch", "-ex", "handle SIGSEGV nostop noprint", "-ex", "run", "--args"]
    timer = inputs.program("timed")
    timed = [timer, *words]
    return {
        UNTRACED: Command(timed),
        SHIM: under_run(inputs, timed, loads=objects),
        FILES: to_files(inputs, timed, b'"e":"object"', objects),
        EMPTY: Command(timed, {"LD_PRELOAD": str(inputs.empty_preload())}),
        LD_DEBUG: Command(timed, {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": "log"}),
        STRACE: Command([timer, "strace", "-f", "-e", "trace=file", "-o", "log", *words]),
        GDB: Command([timer, *gdb, *words], statuses=(0, 1), check=has_ended_under_gdb),
    }


def beside(series: dict[str, Series], base: str) -> str:
    others = {name: runs for name, runs in series.items() if name not in (base, SHIM)}
    return f"{base} {milliseconds(series[base]).show(' ms')}; {ratios(others, series[base])}"


def opening(inputs: Inputs, count: int, times: int = 1) -> Words:
    return [inputs.program("open_each"), inputs.small_libraries(), str(count), str(times)]


def cost_of_opening(series: dict[str, Series], count: int) -> str:
    added = (result.seconds - series[UNTRACED][number].seconds for number, result in series[SHIM].items())
    each = Figure.of(1e6 * seconds / count for seconds in added)
    return f"{ratio(series[SHIM], series[UNTRACED]).show('×')}; {each.show(' µs')} a library"


def libraries(inputs: Inputs) -> Iterator[Row]:
    commands = contenders(inputs, opening(inputs, 500), objects=500)
    plain: Words = [inputs.gpuwhy, "run", "--trace=all", "--", *commands[UNTRACED].words]
    commands[PLAIN] = Command(plain, check=lambda result: "lib00499.so" in result.output)
    few = interleave(commands, seconds=60)
    cost = ratio(few[SHIM], few[UNTRACED]).median
    is_met = cost <= 1.10 and all(cost < ratio(few[name], few[UNTRACED]).median for name in PEERS)
    target = "1.10×, and ahead of every peer"
    yield Row("shim, 500 libraries, with `--record`", cost_of_opening(few, 500), target, is_met, beside(few, UNTRACED))

    many = interleave(contenders(inputs, opening(inputs, MOST_LIBRARIES), objects=MOST_LIBRARIES), seconds=150)
    result, is_met = cost_of_opening(many, MOST_LIBRARIES), ratio(many[SHIM], many[UNTRACED]).median <= cost
    yield Row("shim, 5,000 libraries", result, "no higher a ratio than at 500", is_met, beside(many, UNTRACED))


def start_up(inputs: Inputs, name: str, words: Words, *, objects: int, seconds: float) -> Row:
    commands = contenders(inputs, words, objects=objects)
    # These are lost in the noise here, and their time is better spent on more rounds.
    del commands[EMPTY], commands[FILES]
    series = interleave(commands, seconds)
    cost = ratio(series[SHIM], series[UNTRACED])
    return Row(f"shim, {name}", cost.show("×"), "1.02×", cost.median <= 1.02, beside(series, UNTRACED))


def python(inputs: Inputs) -> Iterator[Row]:
    yield start_up(inputs, "Python importing NumPy and SciPy", inputs.python(SCIPY), objects=100, seconds=150)


def julia(inputs: Inputs) -> Iterator[Row]:
    words: Words = [inputs.components / "julia/bin/julia", "--startup-file=no", "-e", "1"]
    yield start_up(inputs, "Julia starting", words, objects=20, seconds=60)


def processes(inputs: Inputs) -> Iterator[Row]:
    """Short runs make for many rounds, so that both sides meet the same noise."""
    commands = contenders(inputs, [inputs.program("spawn"), "200"], objects=200)
    # gdb would follow only one of them.
    del commands[GDB]
    series = interleave({EMPTY: commands[EMPTY], SHIM: commands[SHIM]} | commands, seconds=45)
    cost = ratio(series[SHIM], series[EMPTY])
    is_met = cost.median <= 1.15
    yield Row("shim, 200 short processes", cost.show("×"), "1.15× an empty preload", is_met, beside(series, EMPTY))


def reopenings(inputs: Inputs) -> Iterator[Row]:
    commands = contenders(inputs, opening(inputs, 1, times=1_000_000), objects=1)
    # The first request loads the library, and is not one of the repeats.
    commands[FILES] = to_files(inputs, commands[UNTRACED].words, b'"count":999999', 1)
    series = interleave({name: commands[name] for name in (UNTRACED, SHIM, FILES)}, seconds=12)
    cost = ratio(series[SHIM], series[UNTRACED])
    log_bytes = max(len(written(result)) for result in series[FILES].values())
    result = f"{cost.show('×')}; a log of {log_bytes / 1000:.1f} KB"
    is_met = cost.median <= 5 and log_bytes < 16_000
    yield Row("shim, a million reopenings", result, "5×; a log under 16 KB", is_met, beside(series, UNTRACED))


def size(inputs: Inputs) -> Iterator[Row]:
    commands = contenders(inputs, [*opening(inputs, 500), "/proc/self/smaps_rollup"], objects=500)

    def resident(name: str) -> float:
        (kibibytes,) = re.findall(r"^Rss: +(\d+) kB", run(commands[name]).output, re.MULTILINE)
        return int(kibibytes) * 1.024

    more, with_files = (Figure.of(resident(name) - resident(UNTRACED) for _ in range(41)) for name in (SHIM, FILES))
    on_disk = inputs.shim().stat().st_size / 1000
    result = f"{on_disk:.0f} KB on disk; {more.show(' KB')} more resident"
    is_met = on_disk < 64 and more.median < 256
    yield Row("shim, size, with 500 libraries", result, "64 KB; 256 KB", is_met, f"{FILES} {with_files.show(' KB')}")
