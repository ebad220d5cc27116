"""The glue to PyTorch: its backward threads, its graphs, its limit on memory, and its own profiler."""

from __future__ import annotations

import functools
import os
import sys

from kernlight import _native
from kernlight._imports import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

_is_prepared = False  # torch.profiler has CUPTI, though perhaps only to warm up


def follow() -> None:
    when_imported("torch.autograd", _lend_position_to_backward)
    when_imported("torch.autograd.profiler", _take_turns_with_profiler)
    when_imported("torch.cuda.graphs", _trace_captures)
    when_imported("torch", _note_memory_fractions)


def profiler_is_idle() -> bool:
    """Whether a subscription to CUPTI can only be the one that torch.profiler keeps after it has stopped."""
    profiler = sys.modules.get("torch.autograd.profiler")
    if profiler is None or _is_prepared or getattr(profiler, "_is_profiler_enabled", True):
        return False
    return not any(name in sys.modules for name in ("triton._C.libproton", "jax", "cupti"))


def _lend_position_to_backward(autograd: ModuleType) -> None:
    # `backward` and `grad` both end here. The wrapper is native, so that it adds no frame to Python stacks.
    run = autograd._engine_run_backward
    lending = functools.partial(_native.call_lending_position, run)
    vars(autograd)["_engine_run_backward"] = functools.update_wrapper(lending, run)


def _trace_captures(graphs: ModuleType) -> None:
    """A graph's kernels get their operators and scopes only if its capture is traced, even between two bursts."""
    begin, end = graphs.CUDAGraph.capture_begin, graphs.CUDAGraph.capture_end
    held: set[int] = set()

    def release(graph: object) -> None:
        if id(graph) in held:
            held.remove(id(graph))
            _native.hold_for_capture(False)

    @functools.wraps(begin)
    def capture_begin(graph: object, *args: Any, **kwargs: Any) -> Any:
        if id(graph) in held:
            return begin(graph, *args, **kwargs)
        held.add(id(graph))
        _native.hold_for_capture(True)
        try:
            return begin(graph, *args, **kwargs)
        except BaseException:
            release(graph)
            raise

    @functools.wraps(end)
    def capture_end(graph: object, *args: Any, **kwargs: Any) -> Any:
        try:
            return end(graph, *args, **kwargs)
        finally:
            release(graph)

    graphs.CUDAGraph.capture_begin, graphs.CUDAGraph.capture_end = capture_begin, capture_end


def _note_memory_fractions(torch: ModuleType) -> None:
    """PyTorch cannot be asked for them, because that would start CUDA on the device."""
    import re

    settings = os.environ.get("PYTORCH_CUDA_ALLOC_CONF") or os.environ.get("PYTORCH_ALLOC_CONF", "")
    if given := re.search(r"per_process_memory_fraction\s*:\s*(\d*\.?\d+)", settings):
        _native.set_memory_fraction(-1, float(given[1]))
    original = getattr(getattr(torch, "_C", None), "_cuda_setMemoryFraction", None)
    if original is None:
        return

    @functools.wraps(original)
    def set_fraction(fraction: float, device: int) -> None:
        original(fraction, device)
        _native.set_memory_fraction(device, fraction)

    torch._C._cuda_setMemoryFraction = set_fraction


def _take_turns_with_profiler(profiler: ModuleType) -> None:
    prepare, disable = profiler._prepare_profiler, profiler._disable_profiler

    @functools.wraps(prepare)
    def prepare_profiler(config: Any, activities: Any, *args: Any, **kwargs: Any) -> Any:
        global _is_prepared
        if profiler.ProfilerActivity.CUDA in activities:
            _is_prepared = True
            _native.yield_gpu_to("torch.profiler")
        return prepare(config, activities, *args, **kwargs)

    @functools.wraps(disable)
    def disable_profiler(*args: Any, **kwargs: Any) -> Any:
        global _is_prepared
        try:
            return disable(*args, **kwargs)
        finally:
            _is_prepared = False
            _native.reclaim_gpu()

    vars(profiler).update(_prepare_profiler=prepare_profiler, _disable_profiler=disable_profiler)
