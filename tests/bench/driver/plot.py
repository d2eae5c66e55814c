# SPDX-License-Identifier: Apache-2.0

"""Plots in SVG.

A page's theme does not reach into an image, so they have no background, and only colours that show
on both white and black.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .plan import CORE_PATTERNS, count
from .report import format_figure
from .results import Row, Run, divide
from .runtimes import NAIVE, RUNTIMES, WEFT, is_named

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The runtimes of a family share a colour, and differ in their dashes.
COLOURS = (
    "#2f81f7",
    "#1fb6d4",
    "#e5534b",
    "#a371f7",
    "#2a9d8f",
    "#57ab5a",
    "#bf8700",
    "#e0823d",
    "#db61a2",
)
DASHES = ("solid", "dashed", "dotted", "dashdot")
FAMILIES = list(dict.fromkeys(id.partition("/")[0] for id in RUNTIMES))
GREY, BLUE, ORANGE = "#7a828c", "#2f81f7", "#d9772b"
WIDTH = 8.5  # inches


def list_family(id: str) -> list[str]:
    return [other for other in RUNTIMES if is_named(other, id.partition("/")[0])]


@dataclass
class Lines:
    """A line for each runtime."""

    title: str
    x_label: str
    y_label: str
    x_base: int  # of the logarithmic axis
    max_y: float
    lines: dict[str, list[tuple[float, float]]]  # by runtime

    @property
    def is_empty(self) -> bool:
        return not any(self.lines.values())

    def draw(self, figure: "Figure") -> None:
        figure.set_size_inches(WIDTH, 4)
        axes = figure.add_subplot(xlabel=self.x_label, ylabel=self.y_label, ylim=(0, self.max_y))
        for id, points in self.lines.items():
            if points:
                axes.plot(
                    [x for x, _ in points],
                    [min(y, self.max_y) for _, y in points],
                    label=RUNTIMES[id].title,
                    color=COLOURS[FAMILIES.index(id.partition("/")[0]) % len(COLOURS)],
                    linestyle=DASHES[list_family(id).index(id) % len(DASHES)],
                    linewidth=2.8 if id == WEFT else 1.3,
                    marker="o" if len(points) == 1 else "",
                    clip_on=False,
                )
        axes.grid(color=GREY, alpha=0.3)
        axes.set_xscale("log", base=self.x_base)
        axes.xaxis.set_major_formatter("{x:,.10g}")
        axes.set_title(f"{self.title}: higher is better", loc="left")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handlelength=3)


@dataclass
class Bars:
    """A panel for each row, with a bar from Weft's time to each other runtime's."""

    title: str
    panels: dict[str, Row]  # by heading

    @property
    def is_empty(self) -> bool:
        return not any(0 < row.median() < math.inf for row in self.panels.values())

    def draw(self, figure: "Figure") -> None:
        rows = self.panels.values()
        ids = [id for id in RUNTIMES if any(math.isfinite(row.median(id)) for row in rows)]
        ratios = [divide(row.median(id), row.median()) for row in rows for id in ids]
        ratios = [ratio for ratio in ratios if 0 < ratio < math.inf]
        least, most = min(ratios), max(*ratios, 2)

        figure.set_size_inches(WIDTH, 1.15 + 0.21 * len(ids))
        figure.suptitle(f"{self.title}: less is better", x=0.005, ha="left")
        figure.supxlabel(
            "A bar is the time ÷ Weft's, on a logarithmic scale. Orange is faster than Weft.",
            fontsize="small",
        )
        for index, (heading, row) in enumerate(self.panels.items()):
            axes = figure.add_subplot(1, len(rows), index + 1, xscale="log")
            axes.set_title(f"{heading} ({row.unit})", loc="left", fontsize="medium")
            # The room on the right is for the longest bar's figure.
            axes.set(xlim=(least / 1.05, most * (most / least) ** 0.5), ylim=(len(ids) - 0.5, -0.5))
            axes.set_yticks(range(len(ids)), [RUNTIMES[id].title for id in ids])
            axes.tick_params(which="both", length=0, labelbottom=False, labelleft=index == 0)
            axes.spines[:].set_visible(False)
            axes.axvline(1, color=BLUE)
            for y, id in enumerate(ids):
                draw_bar(axes, y, row, id)


def draw_bar(axes: "Axes", y: int, row: Row, id: str) -> None:
    time = row.median(id)
    ratio = divide(time, row.median())
    if 0 < ratio < math.inf:
        axes.barh(y, ratio - 1, 0.7, left=1, color=ORANGE if ratio < 1 else GREY, alpha=0.8)
    axes.annotate(
        format_figure(time),
        (ratio if 1 < ratio < math.inf else 1, y),
        (3, 0),
        textcoords="offset points",
        va="center",
        color=BLUE if id == WEFT else GREY,
        fontweight="bold" if id == WEFT else "normal",
    )


def save(plot: Lines | Bars, path: Path) -> None:
    """Raises ImportError without matplotlib."""
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcdefaults()
    matplotlib.rc("svg", fonttype="none", hashsalt="weft")  # text stays text; ids do not vary
    matplotlib.rc("text", color=GREY)
    matplotlib.rc("axes", edgecolor=GREY, labelcolor=GREY)
    matplotlib.rc("xtick", color=GREY)
    matplotlib.rc("ytick", color=GREY)

    figure = Figure(layout="constrained")
    plot.draw(figure)
    figure.savefig(path, transparent=True, metadata={"Title": plot.title, "Date": None})


def efficiency(run: Run) -> Lines:
    """A peer has one line, for the configuration with the least METG."""
    row = run.rows["metg"]
    measured = [id for id, cell in row.cells.items() if cell.has_figures]

    def is_best_peer(id: str) -> bool:
        rivals = (other for other in list_family(id) if other in measured)
        return RUNTIMES[id].is_peer and id == min(rivals, key=row.median)

    return Lines(
        f"The stencil on {count(run.cores, 'core')}",
        "Work in one operation (ns)",
        "Efficiency (% of the cores' peak)",
        x_base=10,
        max_y=100,
        lines={
            id: [(point.work_ns, 100 * point.efficiency) for point in row.cells[id].curve]
            for id in measured
            if id in (WEFT, NAIVE) or is_best_peer(id)
        },
    )


def scaling(run: Run) -> Lines:
    lines: dict[str, list[tuple[float, float]]] = {id: [] for id in RUNTIMES}
    for row in run.selected_rows:
        for id, cell in row.cells.items():
            if is_named(row.id, "scaling") and math.isfinite(cell.speed_up):
                lines[id].append((row.cores or run.cores, cell.speed_up))
    return Lines(
        "Independent operations with work",
        "Cores",
        "Speed-up over a plain loop",
        x_base=2,
        max_y=run.cores,
        lines=lines,
    )


def make_plots(run: Run) -> dict[str, Lines | Bars]:
    """By the name of the file."""
    patterns = {name: run.rows[name] for name in CORE_PATTERNS}
    replays = {name: run.rows[f"replay/{name}"] for name in CORE_PATTERNS}
    tiles = {f"tiles of {row.id.partition('/')[2]}": row for row in run.find_rows("cholesky")}
    recursions = {
        f"{name}, {count(cores, 'core')}": run.rows[f"{name}/{cores}"]
        for name in ("fib", "quicksort")
        for cores in sorted({1, run.cores})
    }
    return {
        "pushes.svg": Bars("An empty operation, push included", patterns),
        "efficiency.svg": efficiency(run),
        "scaling.svg": scaling(run),
        "cholesky.svg": Bars("Tiled Cholesky", tiles),
        "recursion.svg": Bars("Recursion", recursions),
        "replay.svg": Bars("An empty operation of a prebuilt graph", replays),
    }
