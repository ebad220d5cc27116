"""A short kernel among three long ones, a thousand times. See tests/data/counters.klt."""

import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.head = torch.nn.Linear(4096, 4096, bias=False, device="cuda", dtype=torch.bfloat16)
        self.big, self.scaled = torch.randn(2, 64 << 20, device="cuda")

    def forward(self, x, piece):
        torch.mul(self.big, 2, out=self.scaled)
        torch.amax(self.big.view(4096, -1), 1)
        self.head(x)
        piece.neg_()


model = Model().requires_grad_(False)
x, pieces = torch.randn(4096, 4096, device="cuda").bfloat16(), torch.randn(40, 4 << 20, device="cuda").unbind()
for turn in range(1000):
    model(x, pieces[turn % 40])
torch.cuda.synchronize()
