"""A driver for the real Triton that launches on the fake GPU. Programs under test import it first.

Everything above the driver is Triton's own: the JIT, the compiler, its cache and the autotuner.
"""

import ctypes
import itertools
import os
import types

import triton
from triton.backends.compiler import GPUTarget

gpu = ctypes.CDLL("libcuda.so.1")
handles = itertools.count(1)


def duration_of(metadata, grid):
    """In nanoseconds. A program may replace it."""
    return 100 * grid[0]


class Launcher:
    def __init__(self, source, metadata):
        self.metadata = metadata

    def __call__(self, x, y, z, stream, function, packed, lazy, enter, leave, *arguments):
        if enter is not None:
            enter(lazy)
        if x * y * z > 0:
            Driver.last_ns = duration_of(self.metadata, (x, y, z))
            gpu.fake_launch(self.metadata.name.encode(), ctypes.c_uint64(Driver.last_ns), 7)
        if leave is not None:
            leave(lazy)


def benchmark(call, quantiles):
    for _ in range(3):
        call()
    return [Driver.last_ns / 1e6] * 3


class Driver:
    last_ns = 0
    launcher_cls = Launcher
    utils = types.SimpleNamespace(
        load_binary=lambda *_: (next(handles), next(handles), 0, 0, 1024),
        unload_module=lambda _: None,
        get_device_properties=lambda _: {"max_shared_mem": 232448},
    )

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 77

    def get_current_target(self):
        return GPUTarget("cuda", int(os.environ.get("FAKE_ARCH", "90")), 32)

    def get_benchmarker(self):
        return benchmark


triton.runtime.driver.set_active(Driver())
# Each process would hash all of Triton's library for it.
triton.runtime.cache.triton_key = lambda: triton.__version__
