"""Turns runs into figures, and figures into a Markdown table."""

import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from measure import Series

HEADER = "| work | gpuwhy | target | met | beside it |\n|---|---|---|---|---|"


@dataclass(frozen=True)
class Figure:
    """A median with its quartiles, or a lower bound."""

    low: float
    median: float
    high: float
    is_bound: bool

    @staticmethod
    def of(values: Iterable[float], *, is_bound: bool = False) -> "Figure":
        known = list(values)
        low, median, high = statistics.quantiles(known, method="inclusive") if len(known) > 1 else known * 3
        return Figure(low, median, high, is_bound)

    def show(self, unit: str) -> str:
        places = 3 if unit == "×" and 0.9 < self.median < 1.1 else 2 if self.median < 10 else 0
        median, low, high = (f"{value:,.{places}f}" for value in (self.median, self.low, self.high))
        return f"over {median}{unit}" if self.is_bound else f"{median}{unit} ({low}–{high})"


def was_stopped(series: Series) -> bool:
    return any(run.was_stopped for run in series.values())


def milliseconds(series: Series) -> Figure:
    return Figure.of((1000 * run.seconds for run in series.values()), is_bound=was_stopped(series))


def ratio(series: Series, base: Series) -> Figure:
    """Each run is divided by the base's run of the same round, which met the same state of the machine."""
    ratios = (run.seconds / base[number].seconds for number, run in series.items() if number in base)
    return Figure.of(ratios, is_bound=was_stopped(series))


def ratios(series: Mapping[str, Series], base: Series) -> str:
    return "; ".join(f"{name} {ratio(runs, base).show('×')}" for name, runs in series.items())


@dataclass(frozen=True)
class Row:
    work: str
    result: str
    target: str
    is_met: bool
    beside: str = ""

    def __str__(self) -> str:
        return f"| {self.work} | {self.result} | {self.target} | {'yes' if self.is_met else '**no**'} | {self.beside} |"
