import torch  # unet.klt is the recording of `kernlight run --mode counters -- python unet.py`
from torch import nn


class Stage(nn.Module):
    def __init__(self, a: int, b: int) -> None:
        super().__init__()
        self.conv, self.norm, self.act = nn.Conv2d(a, b, 3, padding=1), nn.GroupNorm(8, b), nn.SiLU()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.act(self.norm(self.conv(x)))


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([Stage(3, 64), Stage(64, 128), Stage(128, 256)])
        self.attend = nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
        self.up = nn.ModuleList([Stage(512, 128), Stage(256, 64), Stage(128, 64)])
        self.head = nn.Conv2d(64, 3, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips = []
        for stage in self.down:
            skips.append(stage(x))
            x = nn.functional.avg_pool2d(skips[-1], 2)
        x = self.attend(x.flatten(2).transpose(1, 2)).transpose(1, 2).reshape(x.shape)
        for stage in self.up:
            x = stage(torch.cat([nn.functional.interpolate(x, scale_factor=2), skips.pop()], 1))
        return self.head(x)


model = UNet().cuda()
optimizer = torch.optim.AdamW(model.parameters())
images = torch.randn(32, 3, 128, 128)
for step in range(12):
    clean = images.cuda()
    with torch.autocast("cuda", torch.bfloat16), torch.cuda.nvtx.range("forward"):
        loss = nn.functional.mse_loss(model(clean + torch.randn_like(clean)), clean)
    with torch.cuda.nvtx.range("backward"):
        loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    torch.cuda.nvtx.mark("logged")
    print(step, loss.item())
