"""Records each fault as RULE.klt, and its fix as RULE-fixed.klt. See tests/data/findings."""

import functools
import time

import planted
import torch
import triton

import kernlight

sms = torch.cuda.get_device_properties().multi_processor_count
x = torch.zeros(1 << 26, device="cuda")
out, host = torch.zeros(256, device="cuda", dtype=torch.int32), torch.zeros(1 << 22)
pinned = host.pin_memory()


def spin(ctas, slow_threads=256, cycles=2_000_000):
    planted.straggle[(ctas,)](out, slow_threads, cycles, num_warps=8)


def idle_gpu(fixed):
    for _ in range(20):
        with kernlight.scope("step"):
            with kernlight.scope("load"):
                time.sleep(0 if fixed else 0.004)
            with kernlight.scope("compute"):
                spin(sms)


def hundred_adds():
    for _ in range(100):
        out.add_(1)


graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    hundred_adds()


def tiny_kernels(fixed):
    with kernlight.scope("update"):
        for _ in range(10):
            graph.replay() if fixed else hundred_adds()


def slow_copies(fixed):
    with kernlight.scope("upload"):
        for _ in range(10):
            x[: len(host)].copy_(pinned if fixed else host, non_blocking=fixed)


def recompilation(fixed):
    for n in range(2, 7):
        (planted.fill if fixed else planted.fill_constant)[(1,)](out, n)


def repeated_autotuning(fixed):
    quickly = functools.partial(triton.testing.do_bench, warmup=1, rep=2)
    configs = [triton.Config({}, num_warps=warps) for warps in (1, 2)]
    tuned = triton.autotune(configs, key=[] if fixed else ["n"], do_bench=quickly)(planted.fill)
    for n in range(2, 7):
        tuned[(1,)](out, n)


def register_spills(fixed):
    for _ in range(5):
        planted.normalize[(8192,)](x, 8192, num_warps=16 if fixed else 4, maxnreg=None if fixed else 32)


def unfilled_gpu(fixed):
    spin(sms if fixed else 8)


def last_wave(fixed):
    spin(8 * sms + (0 if fixed else 4))


def misaligned_argument(fixed):
    for _ in range(20):
        planted.normalize[(65535,)](x.view(torch.int8)[0 if fixed else 1 :], 4096)


def dominant_stall(fixed):
    spin(8 * sms, 256 if fixed else 32)


def dominant_wait(fixed):
    spin(sms, 256 if fixed else 32)


def record(work, warm=True, source=False, mode=None):
    for fixed in (False, True):
        if warm:
            work(fixed)
            torch.cuda.synchronize()
        with kernlight.start(work.__name__ + "-fixed" * fixed, source=source and not fixed, mode=mode):
            work(fixed)


# Samples come first: CUPTI cannot place them in a kernel that has run between sessions.
dominant_stall(False), torch.cuda.synchronize()
record(dominant_stall, warm=False, source=True, mode="pcsampling:interval=65536")
for each in (idle_gpu, tiny_kernels, slow_copies, unfilled_gpu, last_wave, register_spills):
    record(each)
record(misaligned_argument, source=True)
record(recompilation, warm=False, source=True)
record(repeated_autotuning, warm=False)
record(dominant_wait, mode="auto:ctas=0-3")
