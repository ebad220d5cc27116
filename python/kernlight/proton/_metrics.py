"""Proton's metrics: they may be lists or tensors, keep their types, stand below the state, and are replayed."""

import numbers
from collections.abc import Mapping
from typing import Any

from kernlight import _native
from kernlight.proton import _tensors, _values

OF_ROOFLINE = ("flops8", "flops16", "flops32", "flops64", "bytes", "flops")

_types: dict[tuple[int, str], str] = {}  # by path and name


def forget_types() -> None:
    _types.clear()


def _type_of(name: str, value: Any) -> str:
    """As Proton's errors have it."""
    if isinstance(value, str):
        return "string"
    if isinstance(value, numbers.Real):
        return "uint64_t" if isinstance(value, numbers.Integral) else "double"
    if hasattr(value, "data_ptr") and hasattr(value, "numel"):
        element, count = "double" if value.is_floating_point() else "uint64_t", value.numel()
        return element if count == 1 else f"vector<{element}> of {count}"
    if isinstance(value, list | tuple) and all(isinstance(each, numbers.Real) for each in value):
        is_whole = all(isinstance(each, numbers.Integral) for each in value)
        return f"vector<{'uint64_t' if is_whole else 'double'}> of {len(value)}"
    raise TypeError(
        f'the metric "{name}" is of type {type(value).__name__}. Pass a number, a str, a list of numbers or a tensor.'
    )


def _check_type(path: int, name: str, kind: str) -> None:
    if name in OF_ROOFLINE:
        kind = kind.replace("uint64_t", "double")
    if (known := _types.setdefault((path, name), kind)) != kind:
        raise RuntimeError(
            f"Metric value type mismatch for valueId 0 ({name}): current={known}, new={kind}. "
            "Give a scope's metric the same type and length each time."
        )


def add(metrics: Mapping[str, Any], place: _values.Place | None = None) -> None:
    """To the innermost scope, unless a place is given."""
    if not isinstance(metrics, Mapping):
        raise TypeError(f'metrics is of type {type(metrics).__name__}. Pass a dict such as {{"flops": 2e9}}.')
    kinds = {name: _type_of(name, value) for name, value in metrics.items()}
    place = place or _native.place_of_scope()
    if not place[0]:
        return
    known: dict[str, Any] = {}
    on_gpu = {}
    for name, value in metrics.items():
        _check_type(place[1], name, kinds[name])
        if hasattr(value, "data_ptr") and value.is_cuda:
            on_gpu[name] = value
        else:
            _values.put(name, _values.of_tensor(value) if hasattr(value, "data_ptr") else value, known)
    if _tensors.keep_for_replays(place, known, on_gpu):
        return
    _native.add_metrics(place, known)
    for name, tensor in on_gpu.items():
        _tensors.read_later(place, name, tensor)
