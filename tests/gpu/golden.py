"""Made tests/data/format-1.klt. It uses every kind of record that a healthy run writes."""

import time

import torch
import triton
import triton.language as tl

import kernlight
from kernlight import metrics


@triton.jit(launch_metadata=lambda grid, kernel, arguments: {"name": "store one", "bytes": 4})
def store(x):
    tl.store(x, 1.0)


x = torch.ones(1 << 20, device="cuda")
weights = torch.ones(256, 256, device="cuda", requires_grad=True)
(weights @ weights).sum().backward()
store[(1,)](x)
graph = torch.cuda.CUDAGraph()

with kernlight.start("format-1", hook="triton") as session:
    with torch.cuda.graph(graph), kernlight.scope("captured"):
        x.add_(1)
    with kernlight.scope("outer", {"items": 3, "flops": 2.5e9, "mode": "eager"}):
        for _ in range(3):
            with kernlight.cpu_timed_scope("train"):
                (weights @ weights).sum().backward()
            with kernlight.scope("replay"):
                graph.replay()
        with kernlight.state("validation"):
            x.mul_(2)
        with kernlight.scope('copy "ü"\n'):
            x.cpu()
        store[(1,)](x)
        metrics.sources["solver"].metadata["size"] = [2, 3]
        for sample in [1, 2, 6]:
            metrics.sources["solver"].metrics["residual"].add_sample(sample)
        kernlight._native.add_compilation("stencil", "abc", "gt4py", "gtfn", "#1", False)
        time.sleep(1.2)  # long enough to be announced while it is open
    session.deactivate()
    x.sin_()
    session.activate()
    kernlight.enter_scope("unfinished")
    x.cos_()
