"""Times the workloads under each named tool, and prints microseconds a unit as JSON.

python launch_cost.py LOOP_LIBRARY launches|triton|step|both [SECONDS BATCHES TOOL...]

The tools, which must let go of CUPTI, take shuffled turns until the seconds have passed. Without any, it is one of
several processes that take turns, and does what each line of its input says; see workers.py.
"""

import json
import random
import sys
import time
from pathlib import Path

import torch
import workloads
from tools import TOOLS, checked_info, let_go_of_cupti, wait_for_turn

Work = dict[str, workloads.Workload]


def lower_quintile(workload: workloads.Workload, batches: int) -> float:
    batch, units = workload
    batch()
    times = []
    for _ in range(batches):
        torch.cuda.synchronize()
        began = time.perf_counter()
        batch()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - began) / units * 1e6)
    return sorted(times)[batches // 5]


def turn(work: Work, batches: int) -> dict[str, float]:
    return {name: lower_quintile(each, batches) for name, each in work.items()}


def check_recordings(*tools: str) -> None:
    if any(tool.startswith("kernlight") for tool in tools):
        checked_info("done")


def put_away_recording(tool: str) -> None:
    if tool.startswith("kernlight"):
        let_go_of_cupti()
        Path("out.klt").rename(f"done/{time.monotonic_ns()}.klt")


def paired(work: Work, seconds: float, batches: int, tools: list[str]) -> None:
    deadline, shuffler = time.monotonic() + seconds, random.Random(0)
    results: dict[str, list[dict[str, float]]] = {tool: [] for tool in tools}
    while time.monotonic() < deadline:
        for tool in shuffler.sample(tools, len(tools)):
            with TOOLS[tool]():
                results[tool].append(turn(work, batches))
            put_away_recording(tool)
    check_recordings(*tools)
    print(json.dumps(results), flush=True)


def take_turns(work: Work, batches: int = 2) -> None:
    """Each turn has one batch more, to warm up."""

    def until_told() -> tuple[str, int]:
        count = 0
        print("{}", flush=True)
        while not (word := input()):
            print(json.dumps(turn(work, batches)), flush=True)
            count += batches + 1
        return word, count

    tool, _ = until_told()
    with TOOLS[tool]():
        _, count = until_told()
        stopping = time.perf_counter()
    stop_s = time.perf_counter() - stopping
    size = sum(file.stat().st_size for file in [*Path().glob("out.*"), *Path().glob("out.*/*")] if file.is_file())
    put_away_recording(tool)
    check_recordings(tool)
    print(json.dumps({"stop_s": stop_s, "batch_bytes": size / count}), flush=True)


def main(loop_library: str, which: str, *rest: str) -> None:
    work = workloads.launches(loop_library) if which in ("launches", "both") else {}
    work |= workloads.triton_launches() if which == "triton" else {}
    work |= workloads.gpt2() if which in ("step", "both") else {}
    turn(work, 5)
    Path("done").mkdir()
    wait_for_turn()
    if rest:
        paired(work, float(rest[0]), int(rest[1]), list(rest[2:]))
    else:
        take_turns(work)


if __name__ == "__main__":
    main(*sys.argv[1:])
