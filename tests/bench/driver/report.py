# SPDX-License-Identifier: Apache-2.0

"""The results as Markdown."""

import math
from collections.abc import Iterator

from .plan import count
from .results import Cell, Row, Run, Status
from .runtimes import RUNTIMES, is_named
from .targets import Judgement, judge


def format_figure(value: float) -> str:
    """Three significant digits or more, with commas between the thousands."""
    if not math.isfinite(value):
        return "?" if math.isnan(value) else "∞"
    decimals = min(max(2 - math.floor(math.log10(value)), 0), 4) if value > 0 else 0
    return f"{value:,.{decimals}f}"


def format_cell(cell: Cell | None) -> str:
    if cell is None:
        return ""
    if cell.status is not Status.OK:
        return str(cell.status.value)
    if math.isinf(cell.median):
        return "never"
    has_spread = len(cell.samples) > 1 and math.isfinite(cell.spread)
    return format_figure(cell.median) + (f" ±{cell.spread:.0%}" if has_spread else "")


def format_table(introduction: str, alignments: str, lines: list[list[str]]) -> Iterator[str]:
    """The first line is the heading. Columns are padded, to read well in a terminal too."""
    if len(lines) < 2:
        return
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    columns = list(zip(alignments, widths, strict=True))
    rule = ["-" * (width - 1) + (":" if side == ">" else "-") for side, width in columns]
    yield f"\n{introduction}\n"
    for line in (lines[0], rule, *lines[1:]):
        texts = (f"{text:{side}{width}}" for text, (side, width) in zip(line, columns, strict=True))
        yield f"| {' | '.join(texts)} |"


def format_results(introduction: str, rows: list[Row]) -> Iterator[str]:
    ids = [id for id in RUNTIMES if any(id in row.cells for row in rows)]
    lines = [["Workload", "Unit", *(RUNTIMES[id].title for id in ids)]]
    lines += ([row.title, row.unit, *(format_cell(row.cells.get(i)) for i in ids)] for row in rows)
    return format_table(introduction, "<<" + ">" * len(ids), lines)


def format_found(judgement: Judgement) -> str:
    found, bound = judgement.found, judgement.target.bound
    # Rounding must not make a near miss look like the bound itself.
    return f"{found:.5g}" if 0 < abs(found - bound) < 0.01 * bound else format_figure(found)


def format_judgement(judgement: Judgement) -> list[str]:
    row, target, description, _ = judgement
    figure = format_found(judgement)
    verdict = "**missed**" if judgement.verdict == "missed" else judgement.verdict
    return [row.title, description, figure, f"{target.relation} {target.bound:g}", verdict]


def format_targets(judgements: list[Judgement]) -> Iterator[str]:
    n_met = sum(judgement.verdict == "met" for judgement in judgements)
    return format_table(
        f"## Targets\n\n{n_met} of {len(judgements)} are met. Ratios are of median times. "
        "The best peer is the best of those with a result.",
        "<<>><",
        [["Workload", "Measure", "Found", "Target", "Verdict"], *map(format_judgement, judgements)],
    )


def format_problems(rows: list[Row]) -> list[str]:
    """A missing runtime is listed once, and a failure for each workload."""
    items = []
    for runtime in RUNTIMES.values():
        for row in rows:
            cell = row.cells.get(runtime.id)
            if cell and (cell.has_failed or cell.status is Status.MISSING):
                place = f" on {row.title}" if cell.has_failed else ""
                items.append(f"- {runtime.title}{place}: {cell.status.value}. {cell.message}")
    return ["\n## Problems\n", *dict.fromkeys(items)] if items else []


def as_markdown(run: Run) -> str:
    rows = [row for row in run.selected_rows if not is_named(row.id, "python")]
    python_rows = [row for row in run.selected_rows if is_named(row.id, "python")]
    lines = [
        f"# Benchmark\n\n{run.machine}. Medians of {count(run.rounds, 'interleaved round')}, "
        "± half the interquartile range. Less is better.",
        *(["\nAll sizes were tiny: the figures mean nothing."] if run.is_tiny else []),
        *format_results(
            "## Beside the peers\n\nNanoseconds are per operation, push included. "
            "Weft is its default engine. n/a: the runtime cannot express the workload.",
            [row for row in rows if row.has_peers],
        ),
        *format_results("## Weft alone", [row for row in rows if not row.has_peers]),
        *format_results("## Python", python_rows),
        *format_targets(list(judge(run))),
        *format_problems(run.selected_rows),
    ]
    return "\n".join(lines) + "\n"
