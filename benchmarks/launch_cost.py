"""Times the workloads under each named tool, in shuffled rounds, and prints microseconds a unit as JSON.

python launch_cost.py LOOP_LIBRARY launches|step|both ROUNDS BATCHES TOOL...

Only tools that let go of CUPTI can share a process. With one round, the tools run in the order given.
"""

import json
import random
import sys
import time
from pathlib import Path

import torch
import workloads
from tools import TOOLS, checked_info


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


def main(loop_library: str, which: str, rounds: int, batches: int, tools: list[str]) -> None:
    work = {} if which == "step" else workloads.launches(loop_library)
    work |= {} if which == "launches" else workloads.gpt2()
    for each in work.values():
        lower_quintile(each, 10)
    results: dict[str, list[dict[str, float]]] = {tool: [] for tool in tools}
    shuffler = random.Random(0)
    for _ in range(rounds):
        for tool in shuffler.sample(tools, len(tools)) if rounds > 1 else tools:
            with TOOLS[tool]():
                figures = {name: lower_quintile(each, batches) for name, each in work.items()}
                stopping = time.perf_counter()
            figures["stop s"] = time.perf_counter() - stopping
            if tool.startswith("kernlight"):
                checked_info("out.klt")
            figures["bytes"] = sum(file.stat().st_size for file in Path().glob("out.*"))
            for file in Path().glob("out.*"):
                file.unlink()
            results[tool].append(figures)
    print(json.dumps(results))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), sys.argv[5:])
