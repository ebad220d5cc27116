"""Kernels with one flaw each. `FLAWS[name](mended)` launches one, or its twin. It needs flaws.cu as ./flaws.so."""

import ctypes
import functools

import torch
import triton
import triton.language as tl

SMS = torch.cuda.get_device_properties().multi_processor_count
N = 1 << 26
x, y = torch.zeros(N + 4, device="cuda")[:N], torch.zeros(N, device="cuda")
a, b, c = torch.randn(3, 4096, 4096, device="cuda", dtype=torch.float16)


@triton.jit
def double(x, y, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, 2 * tl.load(x + i))


@triton.jit
def column_sums(x, y, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    columns = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tile = tl.load(x + tl.arange(0, ROWS)[:, None] * (tl.num_programs(0) * WIDTH) + columns[None, :])
    tl.store(y + columns, tl.sum(tile, 0))


@triton.jit
def partial_sums(x, y, length):
    total = tl.zeros([4096], tl.float32)
    for at in range(0, length, 4096):
        total += tl.load(x + tl.program_id(0) * length + at + tl.arange(0, 4096))
    tl.store(y + tl.program_id(0), tl.sum(total, 0))


@triton.jit
def center(x, y, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + i)
    tl.store(y + i, values - tl.max(values, 0))


@triton.jit
def moments(x, y, length, AT_ONCE: tl.constexpr):
    i = tl.program_id(0) * length + tl.arange(0, 2048)
    total = tl.zeros([2048], tl.float32)
    for power in range(1 if AT_ONCE else 3):
        for at in range(0, length, 2048):
            values = tl.load(x + i + at)
            total += values + values * values if AT_ONCE else values * (power + values)
    tl.store(y + tl.program_id(0), tl.sum(total, 0))


@triton.jit
def iterate(y, rounds, long_rounds):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    values = tl.load(y + i)
    for _ in range(tl.where(tl.program_id(0) % 512 == 511, long_rounds, rounds)):
        for _step in tl.static_range(16):
            values = values * values + 0.125
    tl.store(y + i, values)


@triton.jit
def iterate_in_turn(y, rounds, busy_threads):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    values = tl.inline_asm_elementwise(
        """{ .reg .pred done; .reg .s32 left; mov.s32 left, $2; mov.f32 $0, $1;
        again: setp.le.s32 done, left, 0; @done bra end; sub.s32 left, left, 1;
        fma.rn.f32 $0, $0, $0, 0f3E000000; bra again; end: }""",
        "=f,f,r",
        [tl.load(y + i), tl.where(tl.arange(0, 256) < busy_threads, rounds, 0)],
        tl.float32,
        is_pure=False,
        pack=1,
    )
    tl.debug_barrier()
    tl.store(y + i, values)


@triton.jit
def product(a, b, c, SIDE: tl.constexpr):
    rows = tl.program_id(0) % (SIDE // 128) * 128 + tl.arange(0, 128)
    columns = tl.program_id(0) // (SIDE // 128) * 256 + tl.arange(0, 256)
    total = tl.zeros([128, 256], tl.float32)
    for k in range(0, SIDE, 64):
        inner = k + tl.arange(0, 64)
        left = tl.load(a + rows[:, None] * SIDE + inner[None, :])
        total = tl.dot(left, tl.load(b + inner[:, None] * SIDE + columns[None, :]), total)
    tl.store(c + rows[:, None] * SIDE + columns[None, :], total.to(tl.float16))


def in_cuda(flaw, mended):
    library().launch_flaw(flaw, mended, ctypes.c_void_p(x.data_ptr()), ctypes.c_void_p(y.data_ptr()))


@functools.cache
def library():
    return ctypes.CDLL("./flaws.so")


def narrow_tiles(mended):
    width = 32 if mended else 1
    column_sums[(N // 256 // width,)](x, y[: N // 256], 256, width)


def tiny_ctas(mended):
    block = 1024 if mended else 64
    double[(N // block,)](x, y, block, num_warps=4 if mended else 2)


def few_ctas(mended):
    ctas = 1024 if mended else 16
    partial_sums[(ctas,)](x, y[:ctas], N // ctas, num_warps=8)


def last_wave(mended):
    iterate[(2 * SMS + (0 if mended else 8),)](y, 1000, 1000, num_warps=32)


def uneven_ctas(mended):
    iterate[(2048,)](y, *((108, 108) if mended else (100, 4000)), num_warps=8)


def spills(mended):
    center[(N // 8192,)](x, y, 8192, num_warps=16 if mended else 4, maxnreg=None if mended else 32)


def misaligned(mended):
    halves = torch.as_strided(x.view(torch.int8), [4 * N], [1], 0 if mended else 1)
    double[(4 * N // 4096,)](halves, y.view(torch.int8), 4096)


def three_passes(mended):
    moments[(1024,)](x, y[:1024], N // 1024, mended, num_warps=8)


def one_busy_warp(mended):
    iterate_in_turn[(8 * SMS,)](y, *((4000, 256) if mended else (32000, 32)), num_warps=8)


def one_stage(mended):
    product[(512,)](a, b, c, 4096, num_warps=8, num_stages=3 if mended else 1)


CUDA = ["scattered_stores", "bank_conflicts", "double_literals", "divergence", "much_shared_memory", "one_counter"]
TRITON = [narrow_tiles, tiny_ctas, few_ctas, last_wave, uneven_ctas, spills, misaligned, three_passes]
TRITON += [one_busy_warp, one_stage]
FLAWS = {name: functools.partial(in_cuda, at) for at, name in enumerate(CUDA)} | {
    each.__name__: each for each in TRITON
}
