"""Made tests/data/format-1.klt. It uses every kind of record that a healthy run writes."""

import time

import torch

import kernlight

x = torch.ones(1 << 20, device="cuda")
weights = torch.ones(256, 256, device="cuda", requires_grad=True)
(weights @ weights).sum().backward()
graph = torch.cuda.CUDAGraph()

with kernlight.start("format-1") as session:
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
        time.sleep(1.2)  # long enough to be announced while it is open
    session.deactivate()
    x.sin_()
    session.activate()
    kernlight.enter_scope("unfinished")
    x.cos_()
