"""Times a matmul and an attention kernel with probes, and prints the figures as JSON.

python probe_cost.py kernlight|Proton [MORE_MODES...]

Kernel times are CUPTI's. Each mode takes turns with the clean kernel, launch by launch.
"""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

from tools import checked_info, kernel_report, wait_for_turn

# isort: split
import kernels
import probed
import torch
import workloads

import kernlight

MODES = {
    "scopes": ("default", probed),
    "scopes, snapped": ("default:placement=snapped", probed),
    "scopes, stored late": ("default:optimizations=sched_stores", probed),
    "scopes, by warp group": ("default:granularity=warp_group", probed),
    "scopes, summed": ("default:buffer_strategy=accumulate", probed),
    "scopes, every event": ("default:buffer_strategy=flush", probed),
    "mma": ("mma", kernels),
    "auto": ("auto", kernels),
    **{each: (each, probed if each.startswith("default") else kernels) for each in sys.argv[2:]},
}


def one_by_one(launch: Callable[[], object], times: int) -> None:
    for _ in range(times):
        launch()
        torch.cuda.synchronize()


def with_kernlight(name: str, launch: Callable[[Any], object], result: torch.Tensor) -> dict[str, float]:
    kernlight.language.enable_semantic("triton")
    launch(kernels)
    clean, figures = result.clone(), {}
    for label, (mode, module) in MODES.items():
        with kernlight.start("out", mode=f"{mode}:every=2:memory_cap={1 << 30}"):
            one_by_one(lambda: launch(module), 17)  # noqa: B023
        if not torch.equal(result, clean):
            raise SystemExit(f"{label} changed the result of {name}")
        (probes,) = kernel_report("out.klt", name)["probes"]
        figures[f"{label}, kernel time"] = probes["launch_ns"]["probed"] / probes["launch_ns"]["clean"]

    began = time.perf_counter()
    with kernlight.start("all", mode=MODES["scopes, every event"][0]):
        one_by_one(lambda: launch(probed), 8)
    figures["every event, wall time a launch, s"] = (time.perf_counter() - began) / 8
    figures["every event, file a launch, MB"] = os.path.getsize("all.klt") / 8e6
    checked_info("all.klt")
    return figures


def with_proton(name: str, launch: Callable[[Any], object], _result: torch.Tensor) -> dict[str, float]:
    import triton.profiler as proton
    import triton.profiler.language

    triton.profiler.language.enable_semantic("triton")
    source = Path(probed.__file__).read_text().replace("kernlight.language", "triton.profiler.language")
    Path("for_proton.py").write_text(source)
    sys.path.append(".")
    import for_proton

    def kernel_time(module: Any, times: int) -> float:
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            one_by_one(lambda: launch(module), times)
        return statistics.median(each.device_time for each in profile.events() if each.name == name)

    clean = kernel_time(kernels, 9)
    proton.start(name, data="trace", backend="instrumentation")
    kernel = getattr(for_proton, name)
    with mock.patch.object(kernel, "run", lambda *args, run=kernel.run, **how: run(*args, **how | {"warmup": True})):
        launch(for_proton)._init_handles()  # compiles it, which is not timed
    began = time.perf_counter()
    instrumented = kernel_time(for_proton, 1)
    proton.finalize()
    return {
        "scopes, kernel time": instrumented / clean,
        "every event, wall time a launch, s": time.perf_counter() - began,
        "every event, file a launch, MB": os.path.getsize(f"{name}.chrome_trace") / 1e6,
    }


def main(tool: str) -> None:
    work = workloads.two_kernels()
    wait_for_turn()
    measure = with_kernlight if tool == "kernlight" else with_proton
    print(json.dumps({name: measure(name, *each) for name, each in work.items()}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
