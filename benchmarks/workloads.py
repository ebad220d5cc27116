"""GPU work to measure. A `Workload` is a batch and how many units it does."""

import ctypes
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

import kernlight

Workload = tuple[Callable[[], object], int]
BATCH = 1000


@triton.jit
def add(x: tl.tensor, y: tl.tensor, z: tl.tensor, n: int, block: tl.constexpr) -> None:
    i = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(z + i, tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


def triton_launches() -> dict[str, Workload]:
    x, y, z = (torch.randn(1024, device="cuda") for _ in range(3))

    def adds() -> None:
        for _ in range(BATCH):
            add[(1,)](x, y, z, 1024, 1024)

    return {"Triton": (adds, BATCH)}


def launches(loop_library: str) -> dict[str, Workload]:
    library = ctypes.CDLL(loop_library)
    x, y, z = (torch.randn(1024, device="cuda") for _ in range(3))

    def torch_adds(count: int = BATCH) -> None:
        for _ in range(count):
            torch.add(x, y, out=z)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch_adds(100)

    def replays() -> None:
        for _ in range(BATCH // 100):
            graph.replay()

    return {
        "C++ loop": (lambda: library.launch_loop(BATCH), BATCH),
        "torch.add": (torch_adds, BATCH),
        **triton_launches(),
        "graph node": (replays, BATCH),
    }


def two_kernels() -> dict[str, tuple[Callable[[Any], object], torch.Tensor]]:
    """Each launch, which takes tests/kernels.py or tests/probed.py, and its result."""
    a, b, c = torch.randn(3, 4096, 4096, device="cuda", dtype=torch.float16)
    q, k, v, out = torch.randn(4, 32, 4096, 128, device="cuda", dtype=torch.float16)
    return {
        "matmul": (lambda of: of.matmul[(512,)](a, b, c, 4096, 4096, 4096, 128, 256, 64, num_warps=8), c),
        "attention": (lambda of: of.attention[(1024,)](q, k, v, out, 4096, 128, 128, 64, num_warps=8), out),
    }


def gpt2() -> dict[str, Workload]:
    import transformers

    torch.manual_seed(0)
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config()).cuda().bfloat16()
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    tokens = torch.randint(50257, (4, 256), device="cuda")

    def step() -> None:
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return {"GPT-2 step": (step, 1)}


def decoding() -> dict[str, Workload]:
    """A replay of GPT-2's layers for one token, which the host reads. As servers do, it marks its steps."""
    layer = torch.nn.TransformerEncoderLayer(768, 12, 3072, batch_first=True, norm_first=True)
    layers = torch.nn.TransformerEncoder(layer, 12, enable_nested_tensor=False)
    model = torch.nn.Sequential(torch.nn.Embedding(50304, 768), layers, torch.nn.Linear(768, 50304))
    model = model.cuda().bfloat16().eval().requires_grad_(False)
    tokens, graph = torch.zeros(8, 1, dtype=torch.long, device="cuda"), torch.cuda.CUDAGraph()
    model(tokens)
    with torch.cuda.graph(graph):
        tokens.copy_(model(tokens).argmax(-1))

    def step() -> None:
        graph.replay()
        tokens[0, 0].item()
        kernlight.step()

    return {"decoding step": (step, 1)}
