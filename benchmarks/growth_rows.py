"""How the time of `--fix` and `watch` grows with the number of events."""

from collections.abc import Callable, Iterator

from inputs import Inputs
from table import Row

ROWS: dict[str, Callable[[Inputs], Iterator[Row]]] = {}
