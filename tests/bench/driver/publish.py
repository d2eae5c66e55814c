# SPDX-License-Identifier: Apache-2.0

"""./run figures: brings the results of runs into the manual.

The manual's record of results gets each row that a run has measured, and keeps the others. The
tables and plots are made from the record alone.
"""

import argparse
import re
import sys
from pathlib import Path

from . import plot, saved
from .results import Row, Run, Status
from .runtimes import RUNTIMES, is_named
from .tables import Table, make_tables

FOLDER = Path("doc/figures")
RECORD = FOLDER / "results.json"
PAGES = (Path("README.md"), Path("doc/performance.md"))
REGION = re.compile(r"^(<!-- figures: (?P<name>.+) -->\n)(?s:.*?)(?=^<!-- end -->$)", re.M)


def read_run(path: Path) -> Run:
    try:
        run = saved.parse_run(path.read_text("utf-8"))
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is no results.json of the benchmark: {error!r}") from error
    if run.is_tiny:
        raise ValueError(f"{path} is from a run with --tiny, whose figures mean nothing")
    return run


def list_absent(row: Row) -> list[str]:
    """The runtimes that could have had a figure in this row, and have none."""
    usable = (Status.OK, Status.INEXPRESSIBLE)
    present = [id for id, cell in row.cells.items() if cell.status in usable]
    return [id for id in RUNTIMES if is_named(id, *row.runtimes) and id not in present]


def merge(record: Run, run: Run) -> None:
    """A row is taken whole or not at all, since only the ratios within one run can be trusted."""
    if run.machine != record.machine:
        raise ValueError(
            f"The manual's figures are from {record.machine}, and these from {run.machine}. "
            f"To replace them all, delete {RECORD} first."
        )
    for row in run.selected_rows:
        if (absent := list_absent(row)) and record.rows[row.id].cells:
            print(f"{row.id} keeps its figures: the run lacks {', '.join(absent)}", file=sys.stderr)
        else:
            record.rows[row.id].cells = row.cells


def format_table(table: Table) -> str:
    """Columns of numbers are aligned on the right."""
    rule = [
        "---:" if any(re.match(r"[*≥≤ ]*\d", text) for text in column[1:]) and index else "---"
        for index, column in enumerate(zip(*table, strict=True))
    ]
    lines = (f"| {' | '.join(line)} |\n" for line in (table[0], rule, *table[1:]))
    return re.sub(r"10\^(\d+)", r"10<sup>\1</sup>", "".join(lines).replace("  ", " "))


def fill_regions(page: str, record: Run) -> str:
    texts = {name: format_table(table) for name, table in make_tables(record).items()}
    texts["machine"] = f"The figures are from {record.machine}.\n"

    def fill(region: re.Match[str]) -> str:
        if region["name"] not in texts:
            raise ValueError(f"There is no table {region['name']}")
        return f"{region[1]}\n{texts[region['name']]}\n"

    return REGION.sub(fill, page)


def publish(paths: list[Path], draws: bool) -> None:
    record, *runs = map(read_run, [RECORD, *paths] if RECORD.exists() or not paths else paths)
    for run in runs:
        merge(record, run)
    # The tables must be those that the saved record gives, whose numbers are rounded.
    texts = {RECORD: saved.as_json(record)}
    record = saved.parse_run(texts[RECORD])
    texts |= {page: fill_regions(page.read_text("utf-8"), record) for page in PAGES}

    for name, drawing in plot.make_plots(record).items() if draws else ():
        if f"(figures/{name})" in texts[PAGES[1]] and not drawing.is_empty:
            plot.save(drawing, FOLDER / name)
    for path, text in texts.items():
        path.write_text(text, "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser("./run figures", description=__doc__.partition(": ")[2])
    parser.add_argument("results", nargs="*", type=Path, help="files results.json, oldest first")
    parser.add_argument("--no-plots", action="store_true", help="leave the plots as they are")
    options = parser.parse_args()
    try:
        publish(options.results, not options.no_plots)
    except (ImportError, OSError, ValueError) as error:
        sys.exit(f"figures: {error}")


if __name__ == "__main__":
    main()
