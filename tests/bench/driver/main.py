# SPDX-License-Identifier: Apache-2.0

"""The command line of weft-bench."""

import argparse
import sys
from collections.abc import Collection
from pathlib import Path
from typing import NoReturn

from . import machine, plan, plot, report, saved
from .launch import Launcher
from .results import Cell, Rows, Run
from .runtimes import RUNTIMES, is_named


def fail(message: object) -> NoReturn:
    sys.exit(f"weft-bench: {message}")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        fail(message)


def parse_options(build_folder: Path, cores: int) -> argparse.Namespace:
    parser = Parser(
        description="Measures Weft beside its peers. Fails if a program gives a wrong result, "
        "crashes or hangs, but not for a missing peer or a missed target.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("-w", "--workloads", metavar="LIST", help="only these, such as chain,cholesky/64,growth")
    add("-r", "--runtimes", metavar="LIST", help="only these, such as weft/default,mxnet")
    add("-l", "--list", action="store_true", help="list both, and run nothing")
    add("-n", "--rounds", type=int, metavar="N", help="measurements of each figure (5)")
    add("-t", "--seconds", type=float, metavar="S", help="the length of a measurement (0.06)")
    add("--tiny", action="store_true", help="tiny sizes, to check results only")
    add("--time-limit", type=int, metavar="S", help="for a process (30, and 1 for each core)")
    add("-o", "--output", type=Path, metavar="FOLDER", help="for the reports (PROGRAMS/results)")
    add("--programs", type=Path, help="the folder of the runtimes' programs (that of this one)")
    # The time limit grows because the plain loop that checks a result does the work of all cores.
    parser.set_defaults(rounds=5, seconds=0.06, time_limit=30 + cores, programs=build_folder)

    options = parser.parse_args()
    if not (options.rounds > 0 and options.seconds > 0 and 0 < options.time_limit < 2**31):
        fail("--rounds, --seconds and --time-limit must be above 0")
    options.output = options.output or options.programs / "results"
    return options


def list_names(rows: Rows) -> None:
    print("Workloads, and their arguments for a runtime's program:")
    for row in rows.values():
        print(f"  {row.id:26} {row.arguments}")
    print("Runtimes, and their programs:")
    for runtime in RUNTIMES.values():
        print(f"  {runtime.id:26} {runtime.program}", *runtime.options)


def select(ids: Collection[str], option: str | None) -> list[str]:
    """The ids that an option names, with commas between the names. Without it, all."""
    names = option.split(",") if option else ids
    for name in names:
        if not any(is_named(id, name) for id in ids):
            fail(f'"{name}" is not among the names of --list')
    return [id for id in ids if is_named(id, *names)]


def write_reports(run: Run, folder: Path) -> None:
    markdown = report.as_markdown(run).encode()
    sys.stdout.buffer.write(markdown)  # UTF-8 in any locale
    sys.stdout.flush()
    (folder / "report.md").write_bytes(markdown)
    (folder / "results.json").write_bytes(saved.as_json(run).encode())

    for name, drawing in plot.make_plots(run).items():
        # An earlier run's plot must not pass for this one's.
        (folder / name).unlink(missing_ok=True)
        try:
            if not drawing.is_empty:
                plot.save(drawing, folder / name)
        except ImportError as error:
            print(f"\n{name} is not drawn, since it takes matplotlib: {error}", file=sys.stderr)
    print(f"\nThe reports are in {folder}", file=sys.stderr)


def run_benchmark(build_folder: Path, weft_command: Path, features: Collection[str]) -> None:
    cores = machine.count_cores(weft_command)
    options = parse_options(build_folder, cores)
    rows = {row.id: row for row in plan.make_rows(cores, features)}
    if options.list:
        list_names(rows)
        return

    row_ids, runtime_ids = select(rows, options.workloads), select(RUNTIMES, options.runtimes)
    for row in (rows[id] for id in row_ids):
        row.cells = {id: Cell() for id in runtime_ids if is_named(id, *row.runtimes)}
    options.output.mkdir(parents=True, exist_ok=True)

    print("Measuring", machine.find_library(build_folder / "bench-weft"), file=sys.stderr)
    run = Run(machine.describe(cores), cores, options.rounds, options.seconds, options.tiny, rows)
    Launcher(run, options.programs, options.time_limit).fill_cells()
    write_reports(run, options.output)
    if any(cell.has_failed for row in rows.values() for cell in row.cells.values()):
        fail("A program went wrong: see the problems above")


def main(build_folder: Path, weft_command: Path, features: Collection[str]) -> None:
    """Meson fills in the arguments: see weft-bench.in."""
    try:
        run_benchmark(build_folder, weft_command, features)
    except OSError as error:
        fail(error)
    except KeyboardInterrupt:
        sys.exit(130)
