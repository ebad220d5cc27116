"""Records small training loops: each fault as NAME.klt and its remedy as NAME-fixed.klt, or each planted delay.

python steps_program.py faults|finetune|delays|decode...
"""

import contextlib
import gc
import json
import sys
import time
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

import kernlight

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples"))


def train(model, batch, fused=True):
    optimizer = torch.optim.AdamW(model.parameters(), 1e-6, fused=fused or None)
    for _ in range(12):
        result = model(batch)
        result.backward(result.detach())
        optimizer.step()
        optimizer.zero_grad()
    torch.cuda.synchronize()


def linears(width, layers):
    return nn.Sequential(*(nn.Linear(width, width, bias=False) for _ in range(layers)))


def unfused_optimizer(fixed):
    train(linears(4096, 12).bfloat16(), torch.randn(1024, 4096).bfloat16(), fused=fixed)


def fp32_matmul(fixed):
    torch.set_float32_matmul_precision("high" if fixed else "highest")
    train(linears(2048, 4), torch.randn(8192, 2048))
    torch.set_float32_matmul_precision("highest")


class Attention(nn.Module):
    def __init__(self, how):
        super().__init__()
        self.how, self.qkv = how, nn.Linear(1024, 3072)

    def forward(self, x):
        query, key, value = self.qkv(x).unflatten(-1, (3, 16, 64)).permute(2, 0, 3, 1, 4)
        if self.how == "written":
            return (query @ key.mT / 8).softmax(-1) @ value
        with sdpa_kernel(SDPBackend.MATH) if self.how == "math" else contextlib.nullcontext():
            return functional.scaled_dot_product_attention(query, key, value)


def math_attention(fixed):
    train(Attention("fused" if fixed else "math").bfloat16(), torch.randn(4, 2048, 1024).bfloat16())


def written_attention(fixed):
    train(Attention("fused" if fixed else "written").bfloat16(), torch.randn(4, 2048, 1024).bfloat16())


class Norm(nn.Module):
    def forward(self, x):
        wide = x.float()
        return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def elementwise_chain(fixed):
    norm = nn.RMSNorm(1024, elementwise_affine=False) if fixed else Norm()
    model = nn.Sequential(*(each for layer in linears(1024, 4) for each in (layer, norm)))
    train(model.bfloat16(), torch.randn(65536, 1024).bfloat16())


def layout_conversion(fixed):
    torch.backends.cudnn.benchmark = True
    layout = torch.channels_last if fixed else torch.contiguous_format
    model = nn.Sequential(*(each for _ in range(4) for each in (nn.Conv2d(64, 64, 3, padding=1), nn.ReLU())))
    train(model.bfloat16().to(memory_format=layout), torch.randn(256, 64, 56, 56).bfloat16().to(memory_format=layout))


def batch_norm_layout(fixed):
    layout = torch.channels_last if fixed else torch.contiguous_format
    blocks = [(nn.Conv2d(64, 64, 3, padding=1, bias=False), nn.BatchNorm2d(64), nn.ReLU()) for _ in range(4)]
    model = nn.Sequential(*(each for block in blocks for each in block))
    train(model.bfloat16().to(memory_format=layout), torch.randn(256, 64, 56, 56).bfloat16().to(memory_format=layout))


FAULTS = [unfused_optimizer, fp32_matmul, math_attention, written_attention, elementwise_chain]
FAULTS += [layout_conversion, batch_norm_layout]


def spin(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


class Slow(torch.utils.data.IterableDataset):
    def __iter__(self):
        while True:
            yield spin(0.005) or 1


def delays():
    """Writes down how long each took in each step, by the program's own clock."""
    x, host = torch.randn(8192, 8192).bfloat16(), torch.empty(1 << 28, dtype=torch.uint8, device="cpu").pin_memory()
    with torch.device("cpu"):
        loader = iter(torch.utils.data.DataLoader(Slow(), batch_size=None))
    target, planted = host.cuda(), {}
    for cause, delay in {
        "data": lambda: next(loader),
        "garbage_collection": gc.collect,
        "allocation": lambda: [(torch.empty(1 << 30).shape, torch.cuda.empty_cache()) for _ in range(2)],
        "copies": lambda: (target.copy_(host, non_blocking=True), torch.cuda.synchronize()),
        "synchronization": lambda: spin(0.003),
        "launching": lambda: spin(0.060),
    }.items():
        times = []
        with kernlight.start(cause):
            for _ in range(6):
                for _ in range(4):
                    x @ x
                if cause != "launching":
                    torch.cuda.synchronize()
                began = time.perf_counter_ns()
                delay()
                times.append(time.perf_counter_ns() - began)
                x.neg_()
                kernlight.step()
            torch.cuda.synchronize()
        planted[cause] = times
    Path("delays.json").write_text(json.dumps(planted))


@torch.no_grad()
def decode():
    """Nothing marks its steps, and the same kernels run before the capture."""
    import finetune

    model, graph = finetune.Llama(32064).bfloat16(), torch.cuda.CUDAGraph()
    tokens, features = torch.zeros(1, 16, dtype=torch.long), torch.zeros(1, 16, finetune.FEATURES)

    def next_token():
        tokens.copy_(model(tokens, features).argmax(-1))

    with kernlight.start("decode"):
        for _ in range(5):
            next_token()
        with torch.cuda.graph(graph):
            next_token()
        for _ in range(40):
            graph.replay()
            tokens[0, -1].item()


def faults():
    for fault in FAULTS:
        for is_fixed in False, True:
            with kernlight.start(fault.__name__ + "-fixed" * is_fixed):
                fault(is_fixed)


def finetune():
    """For each fault, as it is and then with that one fixed. The first run of a process differs from the others."""
    import finetune

    finetune.STEPS = 30
    finetune.train([])
    for fault in finetune.FAULTS:
        for name, fixed in [("before", []), ("after", [fault])]:
            with kernlight.start(f"finetune-{fault}-{name}"):
                finetune.train(fixed)
        gc.unfreeze()


for part in sys.argv[1:]:
    torch.set_default_device(None if part == "finetune" else "cuda")
    {"faults": faults, "finetune": finetune, "delays": delays, "decode": decode}[part]()
