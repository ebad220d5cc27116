"""A small Llama with six common faults. Name some to have them fixed: python finetune.py [all | FAULT...]"""

import gc
import sys
import time
from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.nn import functional

FAULTS = ("vocabulary", "fp32", "data", "item", "pageable", "garbage")
WIDTH, HEADS, LAYERS, LENGTH, BATCH, FEATURES, WORDS, STEPS = 1024, 8, 4, 1024, 16, 256, 32003, 40


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.RMSNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH, bias=False), nn.Linear(WIDTH, WIDTH, bias=False)
        self.up, self.down = nn.Linear(WIDTH, 2 * 2816, bias=False), nn.Linear(2816, WIDTH, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.qkv(self.attention_norm(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        gate, up = self.up(self.mlp_norm(x)).chunk(2, -1)
        return x + self.down(functional.silu(gate) * up)


class Llama(nn.Module):
    def __init__(self, words: int) -> None:
        super().__init__()
        self.embedding, self.features = nn.Embedding(words, WIDTH), nn.Linear(FEATURES, WIDTH)
        self.layers = nn.Sequential(*(Layer() for _ in range(LAYERS)))
        self.adapter = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH))
        self.norm, self.lm_head = nn.RMSNorm(WIDTH), nn.Linear(WIDTH, words, bias=False)

    def forward(self, tokens: Tensor, features: Tensor) -> Tensor:
        x = self.layers(self.embedding(tokens) + self.features(features.bfloat16()))
        x = self.adapter(x.to(self.adapter[0].weight.dtype)).bfloat16()
        return self.lm_head(self.norm(x))


class Documents(torch.utils.data.Dataset):
    features = torch.randn(LENGTH, FEATURES)

    def __len__(self) -> int:
        return STEPS * BATCH

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        time.sleep(0.0005)  # stands for a read from storage
        return torch.randint(WORDS, (LENGTH,)), self.features


def train(fixed: Collection[str]) -> None:
    with torch.device("cuda"):
        model = Llama(32064 if "vocabulary" in fixed else WORDS).bfloat16()
    if "fp32" not in fixed:
        model.adapter.float()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    pinned = "pageable" in fixed
    loader = torch.utils.data.DataLoader(Documents(), BATCH, num_workers=4 if "data" in fixed else 0, pin_memory=pinned)
    index = [[number] for number in range(1_000_000)]  # a large heap, as a tokenizer or a data set has
    if "garbage" in fixed:
        gc.freeze()

    total = 0
    for step, batch in enumerate(loader):
        tokens, features = (each.to("cuda", non_blocking=pinned) for each in batch)
        loss = functional.cross_entropy(model(tokens, features).flatten(0, 1), tokens.roll(-1, 1).flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        total += loss.detach() if "item" in fixed else loss.item()
        if step == 25:
            gc.collect()
    print(f"mean loss {float(total) / STEPS:.2f}, with an index of {len(index)}")


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - {"all", *FAULTS}:
        sys.exit(f"{unknown.pop()} is not a fault. Choose from all, {', '.join(FAULTS)}.")
    train(FAULTS if "all" in sys.argv else sys.argv[1:])
