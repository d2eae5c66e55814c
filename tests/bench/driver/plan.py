# SPDX-License-Identifier: Apache-2.0

"""The workloads and their targets, in the order of the report's rows."""

import math
from collections.abc import Collection, Iterator

from . import data_plan, python_plan, targets
from .results import Row, Target
from .runtimes import (
    FORK_JOIN_LIBRARIES,
    MXNET,
    NAIVE,
    POOLED,
    PREBUILT_GRAPHS,
    TASK_LIBRARIES,
    WEFT,
)

MAX_POOL_WORKERS = 1024  # WEFT_MAX_POOL_WORKERS
CORE_PATTERNS = ("chain", "independent", "stencil", "random")
FEATURES = ("probes", "teams", "gzip", "instructions", "cpp", "python")  # that a build may have

BEATS_PEERS = Target(targets.speed_over_best_peer, "≥", 1)
POOLED_IS_CLOSE = Target(targets.ratio(POOLED, WEFT), "≤", 1.5)
USUAL = (BEATS_PEERS, POOLED_IS_CLOSE)
CORE = (
    Target(targets.speed_over_best_peer, "≥", 5),
    Target(targets.ratio(MXNET, WEFT), "≥", 15),
    Target(targets.ratio(MXNET, NAIVE), "≥", 10),
    Target(targets.ratio(MXNET, "layer"), "≥", 8),
    POOLED_IS_CLOSE,
)
METG = (Target(targets.speed_over_best_peer, "≥", 7), POOLED_IS_CLOSE)
NARROW_METG = (Target(targets.speed_over_best_peer, "≥", 4), POOLED_IS_CLOSE)
COMMUTING = (
    *USUAL,
    Target(targets.speed_over("gradients/plain", "plain writes ÷ commuting ones, in Weft"), "≥", 1),
)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def doublings(limit: int) -> list[int]:
    """The powers of 2 below the limit, and the limit."""
    return [*(2**n for n in range((limit - 1).bit_length())), limit]


def patterns(cores: int) -> list[Row]:
    return [
        *(Row(pattern, pattern, pattern, CORE) for pattern in CORE_PATTERNS),
        # A stencil narrower than the machine could not keep it busy.
        Row("metg", "METG(50%)", f"metg --size={max(16, cores)}", METG),
        Row(
            "narrow-metg", "METG(50%), a column for each core", f"metg --size={cores}", NARROW_METG
        ),
        Row("round-trip", "round trip", "round-trip", USUAL),
        Row("pushers/2", "2 pushing threads", "independent --pushers=2", USUAL),
        Row("pushers/4", "4 pushing threads", "independent --pushers=4", USUAL),
        Row("readers", "1 writer, 10,000 readers", "readers", USUAL),
        Row("operators", "reusable operators", "operators", USUAL),
        Row("lifecycle", "make, use, delete a variable", "lifecycle", USUAL),
        Row("async", "asynchronous completion", "async", USUAL),
        Row("priorities", "mixed priorities", "priorities", USUAL),
        Row("gradients/plain", "uneven gradients, plain writes", "gradients", USUAL, "µs"),
        Row("gradients/commuting", "uneven gradients, commuting", "commuting", COMMUTING, "µs"),
    ]


def choose_matrix_order(cores: int) -> int:
    return int(256 * math.ceil(8 * (cores / 2) ** (1 / 3)))


def applications(cores: int, has_gzip: bool) -> Iterator[Row]:
    """These grow with the machine, so that each core has about as much to do on any."""
    order = choose_matrix_order(cores)
    for tile, lead in ((32, 1.25), (64, 1.05), (128, 1), (256, 1)):
        title = f"Cholesky of {order}, tiles of {tile}"
        arguments = f"cholesky --size={order} --grain={tile}"
        aims = (Target(targets.speed_over_best_peer, "≥", lead), POOLED_IS_CLOSE)
        yield Row(f"cholesky/{tile}", title, arguments, aims, "ms", ("weft", *TASK_LIBRARIES))
    if has_gzip:
        mebibytes = 4 * min(cores, 32)
        arguments = f"gzip --size={mebibytes * 1024}"
        yield Row("gzip", f"gzip of {mebibytes} MiB", arguments, USUAL, "ms", ("weft", "pigz"))


def replays(cores: int) -> Iterator[Row]:
    runtimes, order = (WEFT, *PREBUILT_GRAPHS), choose_matrix_order(cores)
    for pattern in CORE_PATTERNS:
        title, arguments = f"{pattern}, replayed", f"{pattern} --replay=2048"
        lead = Target(targets.speed_over_best_peer, "≥", 4)
        yield Row(f"replay/{pattern}", title, arguments, [lead], "ns", runtimes)

    arguments = f"metg --size={max(16, cores)} --replay={128 * max(16, cores)}"
    lead = Target(targets.speed_over_best_peer, "≥", 5)
    yield Row("replay/metg", "METG(60%), replayed", arguments, [lead], "ns", runtimes)

    title = f"Cholesky of {order}, tiles of 32, replayed"
    arguments = f"cholesky --size={order} --grain=32 --replay=1"
    lead = Target(targets.speed_over_best_peer_also_in("cholesky/32"), "≥", 1.4)
    yield Row("replay/cholesky", title, arguments, [lead], "ms", runtimes)


def costs_of_graphs(has_probes: bool) -> Iterator[Row]:
    flat = [Target(targets.time_over("graph/push/16/1e3"), "≤", 2)]
    for n_vars, n, aims in ((16, 3, []), (16, 4, flat), (16, 5, flat), (160, 5, []), (1600, 5, [])):
        title = f"the push of a graph of 10^{n} operations on {n_vars:,} variables"
        arguments = f"graph-push --size={n_vars // 2} --replay={10**n}"
        yield Row(f"graph/push/{n_vars}/1e{n}", title, arguments, aims, "ns", [WEFT])
    if has_probes:
        title, none = "allocations in 1,000 pushes of a graph", [Target(targets.own_value, "≤", 1)]
        yield Row("graph/mallocs", title, "mallocs --replay=2048", none, "calls", [WEFT])

    cheap = [Target(targets.own_value, "≤", 20)]
    for pattern, powers in (("stencil", (3, 4, 5, 6)), ("random", (4, 5))):
        for n in powers:
            id = f"graph/capture/{pattern}/1e{n}"
            title = f"capturing and preparing 10^{n} operations, {pattern}"
            arguments = f"capture-{pattern} --replay={10**n}"
            yield Row(id, title, arguments, cheap, "plain pushes", [WEFT])


def recursion(cores: int) -> Iterator[Row]:
    """A workload has one size on any number of cores, so that its times can be compared."""
    runtimes = (WEFT, POOLED, *FORK_JOIN_LIBRARIES)
    for name, title, unit, size in (
        ("fib", "fib, an operation a split", "ns", 250_000 * min(cores, 16)),
        ("quicksort", "quicksort", "ms", 500_000 * min(cores, 16)),
    ):
        gains = Target(targets.speed_over(f"{name}/1", "1 core ÷ 2 cores, in Weft"), "≥", 1.6)
        for n in sorted({1, min(2, cores), cores}):
            label, arguments = f"{title}, {count(n, 'core')}", f"{name} --size={size}"
            aims = (*USUAL, gains) if n == 2 else USUAL
            yield Row(f"{name}/{n}", label, arguments, aims, unit, runtimes, cores=n)


def scaling(cores: int) -> Iterator[Row]:
    for n in doublings(cores):
        title = f"independent with work, {count(n, 'core')}"
        yield Row(f"scaling/{n}", title, "independent --grain=1024", USUAL, cores=n)


def probes() -> Iterator[Row]:
    # The limit of 1 call allows for the few that a run makes at its start and in its wait.
    for name, title, unit, limit in (
        ("mallocs", "allocations in 1,000 operations", "calls", 1),
        ("syscalls", "system calls in 1,000 operations", "calls", 1),
        ("var-bytes", "memory of a variable", "bytes", 128),
        ("pending", "memory of 10^6 pending operations", "MiB", 128),
    ):
        target = Target(targets.own_value, "≤", limit)
        yield Row(f"steady/{name}", title, name, [target], unit, [WEFT])


def instructions() -> Iterator[Row]:
    def own(bound: int) -> list[Target]:
        return [Target(targets.own_value, "≤", bound)]

    near_plain = [Target(targets.time_over("instructions/all/plain"), "≤", 1.3)]
    for part, label, aims in (
        ("push", "a push", {"plain": own(160), "named": own(220)}),
        ("all", "a push and its run", dict.fromkeys(("priority", "group", "operator"), near_plain)),
    ):
        for kind, detail in (
            ("plain", "plain"),
            ("named", "with a name and 32 bytes of data"),
            ("priority", "with a priority"),
            ("group", "with a group"),
            ("operator", "of a reusable operator"),
        ):
            id, title, arguments = (
                f"instructions/{part}/{kind}",
                f"{label}, {detail}",
                f"{kind} {part}",
            )
            yield Row(
                id,
                title,
                arguments,
                aims.get(kind, ()),
                "instructions",
                [WEFT],
                counts_instructions=True,
            )


def lambdas() -> Iterator[Row]:
    """Each push of C++ beside the push of C that does the same."""
    pairs = (("cpp/small", WEFT), ("cpp/large", "cpp/c"))
    close = [Target(targets.ratio(*pair), "≤", 1.15) for pair in pairs]
    for pattern in CORE_PATTERNS:
        yield Row(f"cpp/{pattern}", f"{pattern}, in C++", pattern, close, runtimes=(WEFT, "cpp"))

    for kind, detail, in_c in (
        ("pointer", "in C, with a pointer", None),
        ("copy", "in C, with 48 bytes of data", None),
        ("small-lambda", "of a lambda with a pointer", "pointer"),
        ("large-lambda", "of a lambda of 48 bytes", "copy"),
        ("owning-lambda", "of a lambda of 48 bytes with a destructor", "copy"),
    ):
        aims = [Target(targets.time_over(f"cpp/push/{in_c}"), "≤", 1.15)] if in_c else []
        id, title = f"cpp/push/{kind}", f"a push that reads and writes, {detail}"
        yield Row(id, title, f"{kind} push", aims, "instructions", [WEFT], counts_instructions=True)


def traces() -> Iterator[Row]:
    engines = (WEFT, NAIVE)
    for pattern in ("chain", "stencil"):
        # This many and the warm-up fit the tracer's buffer, even if none is written out meanwhile.
        title, arguments = f"{pattern} of 10^5", f"{pattern} --ops=100000"
        off, on = f"trace/{pattern}/off", f"trace/{pattern}/on"
        costs = [Target(targets.time_added_to(off, engine), "≤", 100) for engine in engines]
        yield Row(off, f"{title}, not traced", arguments, runtimes=engines)
        yield Row(on, f"{title}, traced", arguments, costs, runtimes=engines, is_traced=True)


def growth() -> Iterator[Row]:
    for family, title, option, first, last in (
        ("growth/ops", "operations of the stencil", "stencil --ops", 5, 7),
        ("growth/vars", "independent variables", "independent --size", 3, 6),
        ("growth/wide", "variables on one operation, each", "wide --size", 1, 5),
    ):
        for n in range(first, last + 1):
            flat = [Target(targets.time_over(f"{family}/1e{first}"), "≤", 2)] if n > first else []
            yield Row(f"{family}/1e{n}", f"10^{n} {title}", f"{option}={10**n}", flat, "ns", [WEFT])


def growth_of_jobs() -> Iterator[Row]:
    default, naive, shuffle = "ThreadedEnginePerDevice", "NaiveEngine", "ShuffleEngine"
    for job, title, engine in (
        ("fail-stencil", "failures that merge in a stencil", default),
        ("fail-partial-sums", "failures read one by one", default),
        ("fail-square-out-of-order", "failures read from a square stencil's last row", default),
        ("cancel-groups", "groups cancelled one by one", default),
        ("commute-on-several", "operations that commute on 8 of 32 variables", default),
        ("many-leases", "leases, in NaiveEngine", naive),
        ("scattered-waits", "nested waits, in NaiveEngine", naive),
        ("many-pushers", "operations, 50 for each pushing thread, in ShuffleEngine", shuffle),
    ):
        family, settings = f"growth/{job}", {"MXNET_ENGINE_TYPE": engine}
        flat = [Target(targets.time_over(f"{family}/1e4"), "≤", 2)]
        for n, aims in ((4, []), (5, flat)):
            id, label = f"{family}/1e{n}", f"10^{n} {title}"
            yield Row(id, label, job, aims, "ns", [WEFT], settings=settings, job_size=10**n)


def mismatched_workers(cores: int) -> Iterator[Row]:
    for pattern in CORE_PATTERNS:
        close = [Target(targets.time_over(pattern), "≤", 2)]
        for per_core in (4, 32):
            n = min(per_core * cores, MAX_POOL_WORKERS)
            title, arguments = f"{pattern}, {n} workers", f"{pattern} --workers={n}"
            yield Row(f"workers/{per_core}x/{pattern}", title, arguments, close, "ns", [WEFT])
        title = f"{pattern}, one core only"
        yield Row(f"one-core/{pattern}", title, pattern, close, "ns", [WEFT], cores=1)

    title, arguments = "round trip, 128 workers", "round-trip --workers=128"
    close = [Target(targets.time_over("round-trip"), "≤", 1.5)]
    yield Row("workers/round-trip", title, arguments, close, "ns", [WEFT])


def teams(cores: int) -> Iterator[Row]:
    close = [Target(targets.time_over_best_member, "≤", 1.1)]
    for name, title in (
        ("alone", "OpenMP loops in a chain"),
        ("together", "independent OpenMP loops"),
    ):
        family, arguments = f"openmp/{name}", f"team-{name}"
        yield Row(family, title, arguments, close, "µs", [WEFT])
        for n in doublings(cores):
            label, fixed = f"{title}, OMP_NUM_THREADS={n}", {"OMP_NUM_THREADS": str(n)}
            yield Row(f"{family}/{n}", label, arguments, (), "µs", [WEFT], settings=fixed)


def make_rows(cores: int, features: Collection[str]) -> list[Row]:
    """The features name the optional workloads that the programs were built with."""
    return [
        *patterns(cores),
        *applications(cores, "gzip" in features),
        *replays(cores),
        *costs_of_graphs("probes" in features),
        *recursion(cores),
        *data_plan.make_rows(cores),
        *scaling(cores),
        *(probes() if "probes" in features else ()),
        *(instructions() if "instructions" in features else ()),
        *(lambdas() if "cpp" in features else ()),
        *traces(),
        *growth(),
        *growth_of_jobs(),
        *mismatched_workers(cores),
        *(teams(cores) if "teams" in features else ()),
        *(python_plan.make_rows(cores) if "python" in features else ()),
    ]
