"""What it costs to record memory, beside PyTorch's own history. Prints JSON.

python memory_cost.py SECONDS

A session without memory is always on, so that each turn differs by the one thing that is measured.
"""

import json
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

Switch = tuple[Callable[[], object], Callable[[], object]]  # on, and off
ALLOCATIONS = 500


def timed(step: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    began = time.perf_counter()
    step()
    torch.cuda.synchronize()
    return time.perf_counter() - began


def added_by(switch: Switch, work: Callable[[], object], seconds: float) -> list[float]:
    """The host's speed drifts within a second, so a turn is compared with its neighbour, in either order."""
    added: list[float] = []
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        times = {}
        for is_on in (True, False) if len(added) % 2 else (False, True):
            switch[0 if is_on else 1]()
            work()  # each tool has more to do just after it is turned on
            times[is_on] = min(timed(work), timed(work))
        added.append(times[True] - times[False])
    switch[1]()
    return added


def allocate() -> None:
    for _ in range(ALLOCATIONS):
        torch.empty(256, device="cuda")


def compare(step: Callable[[], object], seconds: float) -> dict[str, dict[str, list[float]]]:
    history = torch.cuda.memory._record_memory_history
    with kernlight.start("base", memory=False), kernlight.start("memory", operators=False) as ours:
        ours.deactivate()
        switches: dict[str, Switch] = {
            "kernlight": (ours.activate, ours.deactivate),
            "`_record_memory_history()`": (lambda: history(max_entries=100_000), lambda: history(None)),
            "with Python stacks only": (lambda: history(stacks="python", max_entries=100_000), lambda: history(None)),
        }
        results = {
            tool: {
                "step s": added_by(switch, step, seconds if tool == "kernlight" else seconds / 10),
                "allocation s": [each / ALLOCATIONS for each in added_by(switch, allocate, seconds / 30)],
            }
            for tool, switch in switches.items()
        }
    checked_info("memory.klt")
    return results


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
    added = compare(step, float(seconds))
    for count in 100_000, 1_000_000:
        figures[f"`report` of {count:,} allocations, MB"] = megabytes_of_report(count)
    print(json.dumps({"plain s": plain, "added": added, "figures": figures}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
