"""Sets what the report says against what is true, for the recordings of tests/gpu/steps_program.py."""

import json
import statistics
import subprocess
from pathlib import Path
from typing import Any

from tools import PROGRAM

FINETUNE = {
    "vocabulary": "unaligned_matmul",
    "fp32": "fp32_matmul",
    "data": "slow_data",
    "item": "synchronization",
    "pageable": "slow_copies",
    "garbage": "garbage_collection",
}
OTHER_RULES = {"written_attention": "math_attention", "batch_norm_layout": "layout_conversion"}


def report(path: Path) -> dict[str, Any]:
    return json.loads(subprocess.check_output([PROGRAM, "report", path, "--format", "json"]))


def mean_ms(steps: dict[str, Any], part: str | None = None) -> float:
    return sum(row["total_ns"] for row in steps["budget"] if part in (None, row["part"])) / steps["steady"] / 1e6


def compare(rule: str, faulty: Path, fixed: Path) -> list[float]:
    """The gain is in the median step, except for a collection, which holds up only one."""
    before, after = report(faulty), report(fixed)
    stake = sum(row["step_stake_ns"] for row in before["findings"] if row["rule"] == rule) / 1e6
    gain = (before["steps"]["p50_ns"] - after["steps"]["p50_ns"]) / 1e6
    if rule == "garbage_collection":
        gain = mean_ms(before["steps"]) - mean_ms(after["steps"])
    return [before["steps"]["p50_ns"] / 1e6, stake, gain, stake / gain]


def stakes(folder: Path) -> dict[str, list[float]]:
    figures = {
        f"finetune.py {fault}": compare(rule, *(folder / f"finetune-{fault}-{end}.klt" for end in ("before", "after")))
        for fault, rule in FINETUNE.items()
    }
    for fixed in sorted(folder.glob("*-fixed.klt")):
        fault = fixed.name.removesuffix("-fixed.klt")
        figures[fault] = compare(OTHER_RULES.get(fault, fault), folder / f"{fault}.klt", fixed)
    return figures


def causes(folder: Path) -> dict[str, list[float]]:
    figures = {}
    for cause, times in json.loads((folder / "delays.json").read_text()).items():
        steps = report(folder / f"{cause}.klt")["steps"]
        planted, charged = statistics.mean(times[steps["warm_up"] :]) / 1e6, mean_ms(steps, cause)
        if cause == "launching":  # the work that was queued hides some of it
            planted -= mean_ms(steps, "compute")
        figures[cause] = [planted, charged, 100 * (charged / planted - 1)]
    return figures
