"""What it costs to record memory, beside PyTorch's own history. Prints JSON.

python memory_cost.py SECONDS

A session without memory is always on, so that each turn differs by the one thing that is measured.
"""

import json
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
import workloads
from tools import PROGRAM, checked_info, wait_for_turn

import kernlight


def timed(step: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    began = time.perf_counter()
    step()
    torch.cuda.synchronize()
    return time.perf_counter() - began


def shuffled_turns(step: Callable[[], object], seconds: float) -> dict[str, list[float]]:
    history = torch.cuda.memory._record_memory_history
    with kernlight.start("base", memory=False), kernlight.start("memory") as ours:
        ours.deactivate()
        switches: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
            "base": (int, int),
            "kernlight": (ours.activate, ours.deactivate),
            "`_record_memory_history()`": (lambda: history(max_entries=100_000), lambda: history(None)),
            "with Python stacks only": (lambda: history(stacks="python", max_entries=100_000), lambda: history(None)),
        }
        rounds: dict[str, list[float]] = {tool: [] for tool in switches}
        deadline, shuffler = time.monotonic() + seconds, random.Random(0)
        while time.monotonic() < deadline:
            for tool in shuffler.sample(list(switches), len(switches)):
                turn_on, turn_off = switches[tool]
                turn_on()
                step()
                rounds[tool].append(min(timed(step), timed(step)))
                turn_off()
    checked_info("memory.klt")
    return rounds


def bytes_in_file(step: Callable[[], object], steps: int = 100) -> dict[str, float]:
    before = torch.cuda.memory_stats()["allocation.all.allocated"]
    with kernlight.start("without", memory=False), kernlight.start("with"):
        for _ in range(steps):
            step()
    count = torch.cuda.memory_stats()["allocation.all.allocated"] - before
    added = Path("with.klt").stat().st_size - Path("without.klt").stat().st_size
    return {"allocations a step": count / steps, "file, bytes an allocation": added / count}


def megabytes_of_report(allocations: int) -> float:
    with kernlight.start("long"):
        for _ in range(allocations // 100):
            live = [torch.empty(256, device="cuda") for _ in range(100)]
            kernlight.step()
    del live
    # A child of this process would be charged with its pages.
    measure = "import os, sys; print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss)"
    output = subprocess.check_output([sys.executable, "-S", "-c", measure, PROGRAM, "report", "long.klt"])
    return int(output.split()[-1]) / 1000


def main(seconds: str) -> None:
    ((step, _),) = workloads.gpt2().values()
    for _ in range(5):
        step()
    wait_for_turn()
    plain = statistics.median(timed(step) for _ in range(30))
    figures = bytes_in_file(step)
    rounds = shuffled_turns(step, float(seconds))
    for count in 100_000, 1_000_000:
        figures[f"`report` of {count:,} allocations, MB"] = megabytes_of_report(count)
    print(json.dumps({"plain s": plain, "rounds": rounds, "figures": figures}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
