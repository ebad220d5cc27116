"""Programs that misuse memory, and their mended forms. Each prints PyTorch's own peaks as JSON.

python memory_program.py NAME [fixed]
"""

import collections
import contextlib
import json
import os
import random
import signal
import sys

import torch
from torch import nn
from torch.nn import functional

MEGABYTE = 1 << 20


def allow(megabytes):
    """So that it runs out soon, and can share the GPU."""
    torch.cuda.set_per_process_memory_fraction(megabytes * MEGABYTE / torch.cuda.mem_get_info()[1])


class Model(nn.Module):
    def __init__(self, classes=256):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(512, 1024), nn.GELU(), nn.Linear(1024, 512))
        self.head = nn.Linear(512, classes)

    def forward(self, x):
        return self.head(self.body(x))


def set_up(rows=4096, classes=256):
    model = Model(classes).cuda()
    batch, labels = torch.randn(rows, 512, device="cuda"), torch.randint(classes, (rows,), device="cuda")
    return model, torch.optim.AdamW(model.parameters()), batch, labels


def kept_loss(fixed):
    model, optimizer, batch, labels = set_up()
    history = []
    for _ in range(16):
        loss = functional.cross_entropy(model(batch), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        history.append(loss.detach() if fixed else loss)


def kept_graph(fixed):
    """No backward pass frees what these losses hold."""
    allow(1000)
    model, _, batch, labels = set_up()
    history = []
    for _ in range(40):
        loss = functional.cross_entropy(model(batch), labels)
        history.append(loss.item() if fixed else loss)


def large_logits(fixed):
    allow(2000)
    model, optimizer, batch, labels = set_up(rows=8192, classes=32_000)
    for _ in range(4):
        pieces = 8 if fixed else 1
        for rows, wanted in zip(batch.chunk(pieces), labels.chunk(pieces), strict=True):
            functional.cross_entropy(model(rows), wanted).backward()
        optimizer.step()
        optimizer.zero_grad()


def varying_lengths(fixed):
    """A server keeps the states of its last few requests. They never take more than 85% of what it may have."""
    if fixed:
        torch.cuda.memory._set_allocator_settings("expandable_segments:True")
    chance = random.Random(14)
    lengths = [chance.randrange(1000, 20_000) for _ in range(60)]
    allow(max(sum(lengths[at : at + 7]) for at in range(60)) * 16384 / MEGABYTE / 0.85)
    embedding, states = nn.Embedding(100, 4096).cuda().requires_grad_(False), collections.deque(maxlen=6)
    for length in lengths:
        states.append(embedding(torch.zeros(length, dtype=torch.long, device="cuda")))


def emptied_cache(fixed):
    model, optimizer, batch, labels = set_up()
    for _ in range(16):
        functional.cross_entropy(model(batch), labels).backward()
        optimizer.step()
        optimizer.zero_grad()
        if not fixed:
            torch.cuda.empty_cache()


def retries(fixed):
    """Each stream has a cache of its own, and there is no room for both."""
    allow(1000 if fixed else 500)
    side = torch.cuda.Stream()
    for _ in range(16):
        small = [torch.ones(100 * MEGABYTE, dtype=torch.uint8, device="cuda") for _ in range(3)]
        del small
        with torch.cuda.stream(side):
            torch.zeros(300 * MEGABYTE, dtype=torch.uint8, device="cuda").sum(dtype=torch.uint8).item()


def graphed(_fixed):
    model, _, batch, _ = set_up()
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        model(batch)
        with torch.cuda.graph(graph):
            result = model(batch)
    for _ in range(8):
        graph.replay()
    return result


def killed(_fixed):
    allow(100)
    with contextlib.suppress(torch.OutOfMemoryError):
        torch.ones(200 * MEGABYTE, dtype=torch.uint8, device="cuda")
    os.kill(os.getpid(), signal.SIGKILL)


try:
    globals()[sys.argv[1]](sys.argv[2:] == ["fixed"])
finally:
    print(json.dumps([torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()]))
