"""A small PyTorch training loop with scopes. train.klt beside it is its recording, from

kernlight run -o train.klt -- python train.py
"""

import torch

import kernlight

BATCH, LENGTH, WIDTH = 16, 512, 1024

kernlight.deactivate()  # until the warm-up is over
torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(WIDTH, nhead=16, batch_first=True, device="cuda", dtype=torch.bfloat16)
optimizer = torch.optim.AdamW(layer.parameters(), fused=True)
data = torch.randn(BATCH, LENGTH, WIDTH, dtype=torch.bfloat16).pin_memory()


def step() -> None:
    with kernlight.scope("load"):
        inputs = data.cuda(non_blocking=True)
    with kernlight.scope("forward"):
        loss = layer(inputs).square().mean()
    with kernlight.scope("backward"):
        loss.backward()
    with kernlight.scope("optimizer"):
        optimizer.step()
        optimizer.zero_grad()


step()  # loads libraries and picks kernels
kernlight.activate()

for _ in range(20):
    with kernlight.scope("step", {"tokens": BATCH * LENGTH}):
        step()
