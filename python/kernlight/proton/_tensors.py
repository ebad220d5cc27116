"""Reads the tensors of metrics without waiting for the GPU, also in each replay of a graph that PyTorch has captured.

A tensor is copied to pinned memory in the order of its stream, and its metric is written once an event has passed.
"""

import collections
import dataclasses
import functools
import os
import sys
import threading
import time
from types import ModuleType
from typing import Any

from kernlight import _native
from kernlight._imports import when_imported
from kernlight.proton import _values

_hidden = _native.state(_native.launch_metadata_state())


@dataclasses.dataclass
class _Slot:
    place: _values.Place
    name: str
    dtype: Any
    size: int  # in bytes


@dataclasses.dataclass
class _Reading:
    began_ns: int
    slots: list[_Slot]
    on_host: Any  # the bytes of one slot after another
    event: Any


@dataclasses.dataclass
class _Capture:
    known: list[tuple[_values.Place, dict[str, Any]]] = dataclasses.field(default_factory=list)
    slots: list[_Slot] = dataclasses.field(default_factory=list)
    copies: list[Any] = dataclasses.field(default_factory=list)  # of the slots' bytes. One for all, after the capture


_lock = threading.RLock()  # a question to an event would spoil a capture, so that waits for the answers
_readings: collections.deque[_Reading] = collections.deque()
_captures: dict[int, _Capture] = {}  # that are under way, by thread


def _is_capturing() -> bool:
    cuda = sys.modules.get("torch.cuda")
    return bool(cuda and cuda.is_initialized() and cuda.is_current_stream_capturing())


def _bytes_of(tensor: Any) -> Any:
    return tensor.detach().reshape(-1).contiguous().view(sys.modules["torch"].uint8)


def _begin_reading(slots: list[_Slot], data: Any) -> None:
    torch = sys.modules["torch"]
    on_host = torch.empty(data.shape, dtype=data.dtype, device="cpu", pin_memory=True)
    on_host.copy_(data, non_blocking=True)
    event = torch.cuda.current_stream(data.device).record_event()
    _readings.append(_Reading(time.monotonic_ns(), slots, on_host, event))


def read_later(place: _values.Place, name: str, tensor: Any) -> None:
    if tensor.numel() == 0:
        return
    if _is_capturing():
        _native.add_note(
            "a metric's tensor is left out, because its graph's capture began before Proton's session", True
        )
        return
    with _hidden:
        _begin_reading([_Slot(place, name, tensor.dtype, tensor.nbytes)], _bytes_of(tensor))
    collect(waits=False)


def collect(waits: bool) -> int | None:
    """Writes the metrics whose copies have finished. Returns when the oldest of the others was asked for."""
    with _lock:
        while _readings and not _captures and (waits or _readings[0].event.query()):
            _readings[0].event.synchronize()
            reading, at = _readings.popleft(), 0
            for slot in reading.slots:
                values: dict[str, Any] = {}
                tensor = reading.on_host[at : at + slot.size].clone().view(slot.dtype)
                _values.put(slot.name, _values.of_tensor(tensor), values)
                _native.add_metrics(slot.place, values)
                at += slot.size
        return _readings[0].began_ns if _readings else None


def discard() -> bool:
    """Whether any metric was still unread."""
    with _lock:
        had_some = bool(_readings)
        _readings.clear()
        return had_some


def keep_for_replays(place: _values.Place, known: dict[str, Any], on_gpu: dict[str, Any]) -> bool:
    """False unless the work at hand goes into a graph."""
    if not _captures or not _is_capturing():
        return False
    # The backward pass runs on threads of its own.
    capture = _captures.get(threading.get_ident()) or next(iter(_captures.values()))
    capture.known.append((place, known))
    with _hidden:
        for name, tensor in on_gpu.items():
            if tensor.numel() > 0:
                capture.slots.append(_Slot(place, name, tensor.dtype, tensor.nbytes))
                capture.copies.append(_bytes_of(tensor).clone())
    return True


def _add_replay(capture: _Capture) -> None:
    for place, known in capture.known:
        _native.add_metrics(_native.place_in_replay(place), known)
    if capture.slots:
        slots = [dataclasses.replace(each, place=_native.place_in_replay(each.place)) for each in capture.slots]
        with _hidden:
            _begin_reading(slots, capture.copies[0])
        collect(waits=False)


def _follow_graphs(graphs: ModuleType) -> None:
    kind = graphs.CUDAGraph
    begin, end, run = kind.capture_begin, kind.capture_end, kind.replay

    @functools.wraps(begin)
    def capture_begin(graph: Any, *args: Any, **kwargs: Any) -> Any:
        with _lock:
            result = begin(graph, *args, **kwargs)
            _captures[threading.get_ident()] = graph._kernlight_metrics = _Capture()
        return result

    @functools.wraps(end)
    def capture_end(graph: Any, *args: Any, **kwargs: Any) -> Any:
        capture = getattr(graph, "_kernlight_metrics", None)
        try:
            if capture and len(capture.copies) > 1:
                with _hidden:
                    capture.copies = [sys.modules["torch"].cat(capture.copies)]
        finally:
            try:
                result = end(graph, *args, **kwargs)
            finally:
                for thread in [thread for thread, each in _captures.items() if each is capture]:
                    del _captures[thread]
        return result

    @functools.wraps(run)
    def replay(graph: Any, *args: Any, **kwargs: Any) -> Any:
        result = run(graph, *args, **kwargs)
        if (capture := getattr(graph, "_kernlight_metrics", None)) and _native.recording():
            _add_replay(capture)
        return result

    kind.capture_begin, kind.capture_end, kind.replay = capture_begin, capture_end, replay


def _forget_parents() -> None:
    global _lock
    _lock = threading.RLock()
    _inherited.extend(_readings)  # to free them would call CUDA
    _readings.clear()


_inherited: list[_Reading] = []


@functools.cache
def follow() -> None:
    when_imported("torch.cuda.graphs", _follow_graphs)
    os.register_at_fork(after_in_child=_forget_parents)
