"""Measures what counters cost, checks their figures against Nsight Compute, and prints tables.

python counter_cost.py SECONDS
"""

import collections
import csv
import itertools
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from run import table
from tools import PROGRAM, resident_bytes

# isort: split
import torch
import workloads

import kernlight

Work = Callable[[], object]
SHARE = ".avg.pct_of_peak_sustained_elapsed"
COMPARED = {
    "dram_read_bytes": "dram__bytes_read.sum",
    "dram_write_bytes": "dram__bytes_write.sum",
    "tensor_share": "sm__pipe_tensor_cycles_active" + SHARE,
}
# The others that kernlight reads.
AMOUNTS = ["lts__t_bytes.sum", "lts__t_requests.max.pct_of_peak_sustained_elapsed"]
SHARES = ["sm__cycles_active", "sm__inst_executed_realtime", "sm__warps_active_realtime", "sm__pipe_fp64_cycles_active"]
SHARES += ["sm__inst_executed_pipe_xu_realtime", "sm__inst_executed_pipe_alu_realtime", "lts__t_sectors"]
SHARES += ["sm__thread_inst_executed_pred_on_realtime", "lts__t_requests", "l1tex__data_pipe_lsu_wavefronts"]
SHARES += ["l1tex__data_bank_conflicts_pipe_lsu_mem_shared"]
FEW_METRICS = [*COMPARED.values(), "gpc__cycles_elapsed.avg"]
ALL_METRICS = [*FEW_METRICS, *AMOUNTS, *(each + SHARE for each in SHARES)]
# Nsight Compute takes minutes for a whole step with those, so it gets only its first launches.
REPLAYED = 40


def four_kernels() -> Work:
    big, scaled = torch.randn(2, 64 << 20, device="cuda")
    a, b, c = torch.randn(3, 4096, 4096, device="cuda").bfloat16()
    pieces = itertools.cycle(torch.randn(40, 4 << 20, device="cuda"))

    def cycle() -> None:
        torch.mul(big, 2, out=scaled)
        torch.amax(big.view(4096, -1), 1)
        torch.mm(a, b, out=c)
        next(pieces).neg_()

    return cycle


def seconds_for(work: Work, times: int) -> float:
    torch.cuda.synchronize()
    began = time.perf_counter()
    for _ in range(times):
        work()
    torch.cuda.synchronize()
    return time.perf_counter() - began


def kernels_in(path: str) -> list[dict[str, Any]]:
    return json.loads(subprocess.check_output([PROGRAM, "report", path, "--format", "json"]))["kernels"]


def run_nsight(metrics: list[str], *more: str) -> float:
    """Returns the seconds of the step."""
    options = "--clock-control none --cache-control none --profile-from-start off --csv --print-units base"
    command = ["ncu", *options.split(), "--print-kernel-base", "mangled", "--metrics", ",".join(metrics), *more]
    command += ["--log-file", "nsight.csv", sys.executable, __file__, "nsight"]
    return float(subprocess.check_output(command, text=True).split()[-1])


def under_nsight(cycle: Work, step: Work) -> None:
    torch.cuda.profiler.start()
    seconds_for(cycle, 5)
    print(seconds_for(step, 1))
    torch.cuda.profiler.stop()


def nsight_figures() -> list[dict[str, dict[str, float]]]:
    """The mean launch of each kernel: in the loop, less its first round, and in the step."""
    lines = [line for line in Path("nsight.csv").read_text().splitlines() if line.startswith('"')]
    parts: list[dict[str, dict[str, list[float]]]] = [{}, {}]
    for row in csv.DictReader(lines):
        if int(row["ID"]) >= 4 and row["Metric Value"] != "n/a":
            its = parts[int(row["ID"]) >= 20].setdefault(row["Kernel Name"], collections.defaultdict(list))
            its[row["Metric Name"]].append(float(row["Metric Value"].replace(",", "")))

    def mean(values: dict[str, list[float]], key: str) -> float:
        weights = values["gpc__cycles_elapsed.avg"] if key == "tensor_share" else None
        return statistics.fmean(values[COMPARED[key]], weights) / (100 if weights else 1)

    def readable(name: str) -> str:
        return subprocess.check_output(["c++filt", name], text=True).strip()

    return [{readable(name): {key: mean(its, key) for key in COMPARED} for name, its in part.items()} for part in parts]


def agreement(ours: list[dict[str, Any]], theirs: dict[str, dict[str, float]], least_ns: int) -> dict[str, str]:
    def pair(mine: float | None, other: float, key: str) -> str:
        scale = 100 if key == "tensor_share" else 1e-6
        return f"{'none' if mine is None else format(mine * scale, '.1f')} / {other * scale:.1f}"

    return {
        f"{row['short_name'][:40]}, {row['counters']['ns'] / 1000:.0f} µs": ", ".join(
            pair(row["counters"][key], value, key) for key, value in theirs[row["name"]].items()
        )
        for row in ours
        if row["name"] in theirs and row["counters"]["ns"] >= least_ns
    }


def thread_seconds(name: str) -> float:
    tasks = [each for each in Path("/proc/self/task").iterdir() if (each / "comm").read_text().strip() == name]
    return sum(int((each / "stat").read_text().rsplit(")")[-1].split()[at]) for each in tasks for at in (11, 12)) / 100


def cost(works: dict[str, tuple[Work, int]], seconds: float, plain_bytes: int) -> dict[str, str]:
    """Sessions with and without counters in turn, within one that traces. Each first spends its credit."""
    ratios, cores, grown = collections.defaultdict(list), [], 0
    with kernlight.start("traced"):
        for work, times in works.values():
            seconds_for(work, times)
        deadline = time.perf_counter() + seconds
        for turn in itertools.takewhile(lambda _: time.perf_counter() < deadline, itertools.count()):
            found = {}
            for mode in [None, "counters"][:: (-1) ** turn]:
                with kernlight.start("out", mode=mode):
                    for _ in range(2):
                        seconds_for(*next(iter(works.values())))
                    used, began = thread_seconds("kernlight-count"), time.perf_counter()
                    found[mode] = {name: seconds_for(*each) for name, each in works.items()}
                    if mode:
                        cores.append((thread_seconds("kernlight-count") - used) / (time.perf_counter() - began))
                        grown = max(grown, resident_bytes() - plain_bytes)
            for name in works:
                ratios[name].append(found["counters"][name] / found[None][name])
    figures = {
        f"time of {name}, over tracing": f"{statistics.median(each):.3f} ({min(each):.3f} to {max(each):.3f})"
        for name, each in ratios.items()
    }
    return figures | {"share of a core": f"{statistics.mean(cores):.2f}", "memory, MB": f"{grown / 1e6:.0f}"}


def bytes_while_tracing(works: dict[str, tuple[Work, int]]) -> int:
    """As in `cost`, but before CUPTI's profiler is loaded, since that stays."""
    with kernlight.start("traced"), kernlight.start("out"):
        for each in works.values():
            seconds_for(*each)
        return resident_bytes()


def coverage(step: Work, steps: int) -> str:
    began = time.perf_counter()
    with kernlight.start(f"steps-{steps}", mode="counters"):
        seconds_for(step, steps)
    seconds, rows = time.perf_counter() - began, kernels_in(f"steps-{steps}.klt")
    known = [row for row in rows if row["counters"]["bound"]]
    share = sum(row["total_ns"] for row in known) / sum(row["total_ns"] for row in rows)
    return f"{seconds:.2f} s, {len(known)} of {len(rows)} kernels, {share:.1%} of the time"


def show(heading: str, figures: dict[str, str]) -> None:
    table([heading, ""], [list(each) for each in figures.items()])


def main(argument: str) -> None:
    cycle, ((step, _),) = four_kernels(), workloads.gpt2().values()
    seconds_for(cycle, 5), seconds_for(step, 3)
    if argument == "nsight":
        return under_nsight(cycle, step)
    with kernlight.start("plain"):
        seconds_for(step, 30)
    works = {"the loop": (cycle, 2000), "GPT-2 steps": (step, 30)}
    plain_bytes, launches = bytes_while_tracing(works), sum(row["count"] for row in kernels_in("plain.klt")) // 30
    # The first session also pays for loading CUPTI's profiler.
    show("All kernels of a step", {f"{steps} steps": coverage(step, steps) for steps in (20, 10, 5, 150)})
    with kernlight.start("loop", mode="counters"):
        seconds_for(cycle, 1000)
    show("Cost", cost(works, float(argument), plain_bytes))
    few_seconds = run_nsight(FEW_METRICS)
    of_loop, of_step = nsight_figures()
    found = agreement(kernels_in("loop.klt"), of_loop, 0) | agreement(kernels_in("steps-150.klt"), of_step, 90_000)
    show("MB read, MB written, % of the tensor cores: kernlight / Nsight Compute", found)
    all_seconds = run_nsight(ALL_METRICS, "--launch-count", str(20 + REPLAYED)) * launches / REPLAYED
    times = {"four metrics": few_seconds, f"the same metrics, from {REPLAYED} of {launches} launches": all_seconds}
    show("Nsight Compute for a step", {label: f"{seconds:.1f} s" for label, seconds in times.items()})


if __name__ == "__main__":
    main(sys.argv[1])
