# SPDX-License-Identifier: Apache-2.0

"""A run as JSON, and back."""

import json
import math
from typing import Any

from . import plan
from .results import Cell, Point, Run, Sample, Status
from .runtimes import RUNTIMES
from .targets import judge

BOUND_NAMES = {"≥": "at_least", "≤": "at_most"}


def json_number(value: float) -> float | None:
    """JSON has no infinity, so a METG that was never reached is null, like an unknown figure."""
    if not math.isfinite(value):
        return None
    return int(value) if value == int(value) else float(f"{value:.9g}")


def json_cell(runtime: str, cell: Cell) -> dict[str, object]:
    return {
        "runtime": runtime,
        "status": cell.status.value,
        **({"message": cell.message} if cell.message else {}),
        "median": json_number(cell.median),
        "spread": json_number(cell.spread),
        "speed_up": json_number(cell.speed_up),
        "samples": [json_number(sample.value) for sample in cell.samples],
        "operations": [json_number(sample.n_ops) for sample in cell.samples],
        "curve": [
            {"work_ns": json_number(work_ns), "efficiency": json_number(efficiency)}
            for work_ns, efficiency in cell.curve
        ],
    }


def as_json(run: Run) -> str:
    document = {
        "machine": run.machine,
        "size": "tiny" if run.is_tiny else "full",
        "cores": run.cores,
        "rounds": run.rounds,
        "seconds": json_number(run.seconds),
        "workloads": [
            {
                "workload": row.id,
                "title": row.title,
                "unit": row.unit,
                "arguments": row.arguments,
                "cores": row.cores or run.cores,
                "results": [json_cell(runtime, cell) for runtime, cell in row.cells.items()],
            }
            for row in run.selected_rows
        ],
        "targets": [
            {
                "workload": judgement.row.id,
                "measure": judgement.description,
                "found": json_number(judgement.found),
                BOUND_NAMES[judgement.target.relation]: judgement.target.bound,
                "verdict": judgement.verdict,
            }
            for judgement in judge(run)
        ],
    }
    # A line for each workload and target, so that a difference shows which ones have changed.
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    return text.replace('{"workload":', '\n{"workload":') + "\n"


def parse_cell(result: dict[str, Any]) -> Cell:
    """Only the medians of the speed-up and the curve are saved, so each sample gets those."""
    speed_up = math.nan if result["speed_up"] is None else result["speed_up"]
    curve = {float(index): Point(**point) for index, point in enumerate(result["curve"])}
    samples = [
        Sample(math.inf if value is None else value, n_ops or math.nan, speed_up, curve)
        for value, n_ops in zip(result["samples"], result["operations"], strict=True)
    ]
    return Cell(Status(result["status"]), result.get("message"), samples)


def parse_run(text: str) -> Run:
    """The rows are those of today's plan. Results for others, or of other runtimes, are dropped."""
    saved = json.loads(text)
    rows = {row.id: row for row in plan.make_rows(saved["cores"], plan.FEATURES)}
    for workload in saved["workloads"]:
        if row := rows.get(workload["workload"]):
            results = (result for result in workload["results"] if result["runtime"] in RUNTIMES)
            row.cells = {result["runtime"]: parse_cell(result) for result in results}
    is_tiny = saved["size"] == "tiny"
    return Run(saved["machine"], saved["cores"], saved["rounds"], saved["seconds"], is_tiny, rows)
