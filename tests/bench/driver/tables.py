# SPDX-License-Identifier: Apache-2.0

"""The manual's tables of figures. A target is named by its place among those of its row."""

import math
from collections.abc import Iterable, Iterator

from .plan import CORE_PATTERNS
from .python_plan import DASK, FUTURES, SERIAL
from .python_plan import WEFT as PYTHON
from .report import format_cell, format_figure, format_found
from .results import Row, Run, divide
from .runtimes import MXNET, NAIVE, RUNTIMES, TASK_LIBRARIES, WEFT, is_named
from .targets import Judgement, own_value

Line = list[str]
Table = list[Line]  # the first is the heading

BESIDE = ["Workload", "Weft", "Peer", "Its figure", "Peer ÷ Weft", "Aim"]


def figure(row: Row, runtime: str = WEFT) -> str:
    return format_cell(row.cells.get(runtime))


def with_unit(row: Row, runtime: str = WEFT) -> str:
    if not math.isfinite(row.median(runtime)):
        return figure(row, runtime)
    number, _, spread = figure(row, runtime).partition(" ")
    return f"{number} {row.unit} {spread}".strip()


def judge(run: Run, row: Row, index: int) -> Judgement | None:
    finding = row.targets[index].measure(row, run.rows) if index < len(row.targets) else None
    return Judgement(row, row.targets[index], *finding) if finding else None


def mark(text: str, run: Run, row: Row, index: int = 0) -> str:
    """In bold if the row misses that target."""
    judgement = judge(run, row, index)
    return f"**{text}**" if judgement and judgement.verdict == "missed" else text


def marked_figure(run: Run, row: Row) -> str:
    return mark(figure(row), run, row)


def found(run: Run, row: Row, index: int = 0) -> str:
    judgement = judge(run, row, index)
    return mark(format_found(judgement), run, row, index) if judgement else ""


def aim(row: Row, index: int = 0) -> str:
    return "".join(f"{each.relation} {each.bound:g}" for each in row.targets[index : index + 1])


def list_peers(row: Row, *names: str) -> list[str]:
    """Those with figures, the best first. Without names, all."""
    peers = [id for id, cell in row.cells.items() if RUNTIMES[id].is_peer and cell.has_figures]
    return sorted((id for id in peers if not names or is_named(id, *names)), key=row.median)


def beside(run: Run, row: Row, peer: str, index: int = 0, own: str = WEFT) -> Line:
    figures = with_unit(row, own), RUNTIMES[peer].title, with_unit(row, peer)
    ratio = found(run, row, index) or format_figure(divide(row.median(peer), row.median(own)))
    return [row.title, *figures, ratio, aim(row, index)]


def beside_best_peer(run: Run, *names: str) -> Table:
    rows = run.find_rows(*names)
    return [BESIDE, *(beside(run, row, peer) for row in rows for peer in list_peers(row)[:1])]


def own_values(run: Run, *names: str) -> Table:
    rows = run.find_rows(*names)
    lines = ([row.title, mark(with_unit(row), run, row), aim(row)] for row in rows)
    return [["Measure", "Weft", "Aim"], *lines]


def span(values: Iterable[float]) -> str:
    ends = sorted(value for value in values if math.isfinite(value)) or [math.nan]
    return " to ".join(dict.fromkeys(f"{float(f'{v:.2g}'):,g}" for v in (ends[0], ends[-1])))


def headlines(run: Run) -> Table:
    pushed = run.find_rows(*CORE_PATTERNS)
    replayed = run.find_rows(*(f"replay/{name}" for name in CORE_PATTERNS))

    def line(title: str, rows: list[Row], rivals: str, *names: str) -> Line:
        peers = ((row, peer) for row in rows for peer in list_peers(row, *names)[:1])
        return [title, rivals, span(divide(row.median(peer), row.median()) for row, peer in peers)]

    def time(rows: list[Row]) -> str:
        return f"{span(row.median() for row in rows)} ns each"

    libraries = "The fastest of oneTBB, Taskflow, StarPU and OpenMP tasks"
    return [
        ["Workload", "Beside", "Weft's speed ÷ theirs"],
        line(f"Empty operations: {time(pushed)}, push included", pushed, "MXNet's engine", MXNET),
        line("The same", pushed, libraries, *TASK_LIBRARIES),
        line("Large operations: tiled Cholesky", run.find_rows("cholesky"), "The same"),
        line("Tiny recursive tasks", run.find_rows("fib"), "The same, without StarPU"),
        line(f"A replayed graph: {time(replayed)}", replayed, "Graphs of oneTBB and Taskflow"),
    ]


def mxnet(run: Run) -> Table:
    rows, engines = run.find_rows(*CORE_PATTERNS), ("Weft", "NaiveEngine", "MXNet layer")
    return [
        ["MXNet's time ÷ that of", *(row.title for row in rows), "Aim"],
        *(
            [engine, *(found(run, row, index) for row in rows), aim(run.rows["chain"], index)]
            for index, engine in enumerate(engines, 1)
        ),
    ]


def graph_push(run: Run) -> Table:
    lines = (
        [row.title.removeprefix("the push of a graph of "), with_unit(row), found(run, row)]
        for row in run.find_rows("graph/push")
    )
    return [["The push of a graph of", "Time", "÷ the first"], *lines]


def by_size(run: Run, corner: str, families: dict[str, str], powers: range) -> Iterator[Line]:
    """A line for each size, and a column for each family."""
    yield [corner, *families.values()]
    for n in powers:
        rows = (run.rows.get(f"{family}/1e{n}") for family in families)
        yield [f"10^{n}", *(marked_figure(run, row) if row else "" for row in rows)]


def capture(run: Run) -> Table:
    families = {f"graph/capture/{name}": name for name in ("stencil", "random")}
    return list(by_size(run, "Operations", families, range(3, 7)))


def sizes(run: Run) -> Table:
    families = {
        "growth/ops": "Operations of the stencil",
        "growth/vars": "Independent variables",
        "growth/wide": "Variables on one operation",
    }
    largest = ([row for row in run.rows.values() if is_named(row.id, f)][-1] for f in families)
    growths = (found(run, row) for row in largest)
    return [*by_size(run, "Number of", families, range(1, 8)), ["Last ÷ first", *growths]]


def jobs(run: Run) -> Table:
    rows = [row for row in run.find_rows("growth") if row.job_size]
    lines = (
        [small.title.removeprefix("10^4 "), figure(small), figure(large), found(run, large)]
        for small in rows
        for large in run.find_rows(small.id.replace("/1e4", "/1e5"))
        if large is not small
    )
    return [["Job", "10^4", "10^5", "Ratio"], *lines]


def instructions(run: Run) -> Table:
    lines = (
        [push.title.removeprefix("a push, "), *(marked_figure(run, row) for row in (push, whole))]
        for push in run.find_rows("instructions/push")
        for whole in run.find_rows(push.id.replace("/push/", "/all/"))
    )
    return [["Operation", "Its push", "Its push and its run"], *lines]


def traces(run: Run) -> Iterator[Line]:
    yield ["Workload", "Engine", "Not traced", "Traced", "Added"]
    for name in ("chain", "stencil"):
        off, on = (run.rows[f"trace/{name}/{state}"] for state in ("off", "on"))
        for index, id in enumerate((WEFT, NAIVE)):
            yield [name, RUNTIMES[id].title, figure(off, id), figure(on, id), found(run, on, index)]


def workers(run: Run) -> Iterator[Line]:
    yield ["With", *CORE_PATTERNS, "round trip"]
    for family in ("workers/4x", "workers/32x", "one-core"):
        rows = [run.rows[f"{family}/{name}"] for name in CORE_PATTERNS]
        figures = (marked_figure(run, row) for row in rows)
        yield [rows[0].title.removeprefix("chain, "), *figures, ""]
    round_trip = marked_figure(run, run.rows["workers/round-trip"])
    yield ["128 workers", *("" for _ in CORE_PATTERNS), round_trip]


def teams(run: Run) -> Table:
    alone, together = run.rows["openmp/alone"], run.rows["openmp/together"]
    lines = (
        [row.settings.get("OMP_NUM_THREADS", "Unset"), with_unit(row), with_unit(other)]
        for row in run.find_rows(alone.id)
        for other in run.find_rows(row.id.replace(alone.id, together.id))[:1]
    )
    return [
        ["`OMP_NUM_THREADS`", "Loops in a chain", "Independent loops"],
        *lines,
        ["Unset ÷ the best setting", found(run, alone), found(run, together)],
    ]


def lambdas(run: Run) -> Iterator[Line]:
    yield ["Workload", "Data", "C", "Lambda", "Lambda ÷ C"]
    pairs = (("8 bytes", WEFT, "cpp/small"), ("48 bytes", "cpp/c", "cpp/large"))
    for index, (size, in_c, in_cpp) in enumerate(pairs):
        for name in CORE_PATTERNS:
            row = run.rows[f"cpp/{name}"]
            yield [name, size, with_unit(row, in_c), with_unit(row, in_cpp), found(run, row, index)]


def lambda_instructions(run: Run) -> Table:
    lines = (
        [row.title.partition(", ")[2], figure(row), found(run, row)]
        for row in run.find_rows("cpp/push")
    )
    return [["A push that reads and writes", "Instructions", "÷ C's"], *lines]


def data(run: Run) -> Iterator[Line]:
    yield ["Workload", "Weft", "Beside it", "Ratios", "Aims"]
    for row in run.find_rows("data"):
        others = (f"{RUNTIMES[id].title}: {with_unit(row, id)}" for id in row.cells if id != WEFT)
        places = range(len(row.targets))
        ratios = (found(run, row, i) for i in places if row.targets[i].measure is not own_value)
        aims = (aim(row, i) for i in places)
        is_bounded = any(target.measure is own_value for target in row.targets)
        own = mark(with_unit(row), run, row) if is_bounded else with_unit(row)
        yield [row.title, own, *map("; ".join, (others, ratios, aims))]


def python(run: Run) -> Iterator[Line]:
    yield BESIDE
    for row in run.find_rows("python"):
        if row.unit != "MiB":
            peers = (id for id in (DASK, FUTURES, SERIAL) if id in row.cells)
            yield from (beside(run, row, peer, index, PYTHON) for index, peer in enumerate(peers))
    for row in run.find_rows("python/spin"):
        yield [f"{row.title}, without a GIL", "", "a loop", "", found(run, row), aim(row)]


def dask_growth(run: Run) -> Table:
    lines = (
        [row.id.split("/")[2], with_unit(row, PYTHON), found(run, row)]
        for row in run.find_rows("python/graph")
        if row.id.endswith("/1e6")
    )
    return [["Dask graph of 10^6 tasks", "A task", "÷ one of 10^3"], *lines]


def dask_memory(run: Run) -> Table:
    both = PYTHON, DASK
    lines = (
        [row.title.removesuffix(": peak"), *(with_unit(row, id) for id in both), found(run, row)]
        for row in run.find_rows("python/array")
        if row.unit == "MiB"
    )
    return [["Workload", "Weft", "dask.threaded", "Weft ÷ Dask"], *lines]


def make_tables(run: Run) -> dict[str, Table]:
    """By the names that the pages call them."""
    others = ("round-trip", "pushers", "readers", "operators", "lifecycle", "async", "priorities")
    return {
        "headlines": headlines(run),
        "pushes": beside_best_peer(run, *CORE_PATTERNS, *others),
        "mxnet": mxnet(run),
        "granularity": beside_best_peer(run, "metg", "narrow-metg", "scaling"),
        "applications": beside_best_peer(run, "cholesky", "gzip", "gradients"),
        "recursion": beside_best_peer(run, "fib", "quicksort"),
        "replay": beside_best_peer(run, "replay"),
        "graph-push": graph_push(run),
        "capture": capture(run),
        "steady": own_values(run, "steady", "graph/mallocs"),
        "instructions": instructions(run),
        "traces": list(traces(run)),
        "sizes": sizes(run),
        "jobs": jobs(run),
        "workers": list(workers(run)),
        "teams": teams(run),
        "lambdas": list(lambdas(run)),
        "lambda-instructions": lambda_instructions(run),
        "data": list(data(run)),
        "python": list(python(run)),
        "dask-growth": dask_growth(run),
        "dask-memory": dask_memory(run),
    }
