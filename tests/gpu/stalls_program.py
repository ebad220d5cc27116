"""Samples the planted kernels, which were loaded earlier, and one with scopes. See tests/data/stalls.klt."""

import planted
import probed
import torch

import kernlight

sms = torch.cuda.get_device_properties().multi_processor_count
table = torch.randint(1 << 27, (1 << 27,), device="cuda", dtype=torch.int32)
out, x = torch.empty(sms * 128, device="cuda", dtype=torch.int32), torch.zeros(sms * 128, device="cuda")
q = torch.randn(33, 1024, 128, device="cuda", dtype=torch.float16)


def plant():
    planted.chase[(sms,)](table, out, 1000)
    planted.straggle[(sms,)](out, 32, 1_000_000, num_warps=8)
    planted.chain[(sms,)](x, 10_000)


plant()
torch.cuda.synchronize()
with kernlight.start("stalls", mode=kernlight.mode.PCSampling(interval=1000)):
    plant()
    with kernlight.scope("attend", {"flops16": 4 * 33 * 1024 * 1024 * 128, "bytes": 2 * q.nbytes}):
        probed.attention[(264,)](q, q, q, torch.empty_like(q), 1024, 128, 128, 64, num_warps=8)
