# SPDX-License-Identifier: Apache-2.0

"""The table of results: a row for each workload, with a cell for each runtime.

NaN stands for a figure that is not known, and infinity for a METG that was never reached.
"""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum
from typing import Literal, NamedTuple

from .runtimes import RUNTIMES, SCHEDULERS, WEFT, is_named


def divide(dividend: float, divisor: float) -> float:
    """As in IEEE 754, where a divisor of 0 is no error."""
    return dividend / divisor if divisor else dividend * math.inf


class Status(Enum):
    OK = "ok"
    FAILED = "failed"
    WRONG_RESULT = "wrong result"
    INEXPRESSIBLE = "n/a"
    MISSING = "missing"
    TIMED_OUT = "timed out"


class Point(NamedTuple):
    """One step of a METG sweep."""

    work_ns: float  # of one operation in the plain loop
    efficiency: float


class Sample(NamedTuple):
    """What one process measured."""

    value: float
    n_ops: float
    speed_up: float  # over the plain loop
    curve: dict[float, Point]  # by grain


@dataclass
class Cell:
    status: Status = Status.OK
    message: str | None = None  # unless the status is OK
    samples: list[Sample] = field(default_factory=list)

    @property
    def has_figures(self) -> bool:
        """A runtime that went wrong in one round gets no credit for the others."""
        return self.status is Status.OK and bool(self.samples)

    @property
    def has_failed(self) -> bool:
        return self.status not in (Status.OK, Status.INEXPRESSIBLE, Status.MISSING)

    @property
    def median(self) -> float:
        return statistics.median(s.value for s in self.samples) if self.has_figures else math.nan

    @property
    def speed_up(self) -> float:
        return statistics.median(s.speed_up for s in self.samples) if self.has_figures else math.nan

    @property
    def spread(self) -> float:
        """Half of the interquartile range, as a share of the median."""
        if not self.has_figures:
            return math.nan
        values = sorted(sample.value for sample in self.samples)
        # The values beyond the upper quartile get the weight 0, and 0 times infinity is NaN.
        cap = values[math.ceil(0.75 * (len(values) - 1))]
        values = [min(value, cap) for value in values] if len(values) > 1 else [cap, cap]
        lower, _, upper = statistics.quantiles(values, method="inclusive")
        return divide((upper - lower) / 2, self.median)

    @property
    def curve(self) -> list[Point]:
        """The median point of each grain that all rounds have: a slow round sweeps further."""
        if not self.has_figures:
            return []
        curves = [sample.curve for sample in self.samples]
        return [
            Point(
                statistics.median(curve[grain].work_ns for curve in curves),
                statistics.median(curve[grain].efficiency for curve in curves),
            )
            for grain in sorted(set(curves[0]).intersection(*curves))
        ]


@dataclass
class Row:
    id: str  # "family" or "family/member"
    title: str
    arguments: str  # for a runtime's program, with spaces between them
    targets: Sequence["Target"] = ()
    unit: str = "ns"
    runtimes: Sequence[str] = SCHEDULERS
    _: KW_ONLY
    cores: int | None = None  # if the process is not to have all
    settings: dict[str, str] = field(default_factory=dict)  # environment variables
    program_suffix: str = ""  # added to the name of a runtime's program
    is_traced: bool = False
    counts_instructions: bool = False  # then the arguments are for bench-instructions
    job_size: int | None = None  # then the argument names a job of bench-growth
    cells: dict[str, Cell] = field(default_factory=dict)  # of the selected runtimes, by id

    @property
    def has_peers(self) -> bool:
        return any(r.is_peer and is_named(r.id, *self.runtimes) for r in RUNTIMES.values())

    def median(self, runtime: str = WEFT) -> float:
        return self.cells.get(runtime, Cell()).median


Rows = dict[str, Row]  # by id, selected or not

# Gives a description and a figure for a row, or None if a runtime that it needs was not selected.
Measure = Callable[[Row, Rows], tuple[str, float] | None]


class Target(NamedTuple):
    measure: Measure
    relation: Literal["≥", "≤"]
    bound: float


@dataclass
class Run:
    machine: str
    cores: int
    rounds: int
    seconds: float
    is_tiny: bool
    rows: Rows

    @property
    def selected_rows(self) -> list[Row]:
        return [row for row in self.rows.values() if row.cells]

    def find_rows(self, *names: str) -> list[Row]:
        """The selected rows with these ids or of these families, in the order of the names."""
        return [row for name in names for row in self.selected_rows if is_named(row.id, name)]
