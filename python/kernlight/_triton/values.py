"""How each type of argument is described. The native encoder asks once for each type, and does the rest."""

import dataclasses
import datetime
import enum
import gc
import os
import pathlib
import sys
from typing import Any, NamedTuple

_LONGEST_REPR = 200


class Argument:
    """Marks the user's object within a document."""

    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value


class Way(enum.IntEnum):
    TENSOR = 0  # `detail` says whether the type overrides none of its methods
    FIELDS = 1  # `detail` has their names
    TEXT = 2  # `detail` makes it
    REPR = 3
    SEQUENCE = 4
    MAPPING = 5
    INTEGER = 6
    REAL = 7
    STRING = 8


class Rule(NamedTuple):
    way: Way
    label: str
    class_name: str | None = None
    detail: Any = None


def _is_a(kind: type, module: str, name: str) -> bool:
    base = getattr(sys.modules.get(module), name, None)
    return base is not None and issubclass(kind, base)


def function_key(function: Any) -> str:
    """Closures share a qualified name."""
    name = f"{function.__module__}.{function.__qualname__}"
    return f"{name}#{function.cache_key[:8]}" if "<locals>" in name else name


def rule_for(kind: type) -> Rule:
    try:
        return _rule_for(kind)
    except Exception:
        return Rule(Way.REPR, "object")


def _rule_for(kind: type) -> Rule:
    name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
    if _is_a(kind, "torch", "Tensor"):
        return Rule(Way.TENSOR, "object", name, name in ("torch.Tensor", "torch.nn.parameter.Parameter"))
    if issubclass(kind, enum.Enum):
        return Rule(Way.FIELDS, "enum", name, ("name", "value"))
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return Rule(Way.FIELDS, "namedtuple", name, tuple(map(str, kind._fields)))
    for base, way in ((int, Way.INTEGER), (float, Way.REAL), (str, Way.STRING), (dict, Way.MAPPING)):
        if issubclass(kind, base):
            return Rule(way, base.__name__)
    if issubclass(kind, tuple | list):
        return Rule(Way.SEQUENCE, "")
    if issubclass(kind, pathlib.PurePath):
        return Rule(Way.TEXT, "path", None, os.fspath)
    if issubclass(kind, datetime.date | datetime.time):
        return Rule(Way.TEXT, "date", name, kind.isoformat)
    if _is_a(kind, "triton.language", "dtype") or _is_a(kind, "torch", "dtype"):
        return Rule(Way.TEXT, "dtype", None, str)
    if _is_a(kind, "triton.language", "constexpr"):
        return Rule(Way.FIELDS, "constexpr", None, ("value",))
    if _is_a(kind, "triton.runtime.jit", "JITCallable"):
        return Rule(Way.TEXT, "function", None, function_key)
    if _is_a(kind, "triton.runtime.jit", "TensorWrapper"):
        return Rule(Way.FIELDS, "reinterpreted", None, ("base", "dtype"))
    if dataclasses.is_dataclass(kind):
        is_descriptor = name.startswith("triton.") and kind.__name__.startswith("TensorDescriptor")
        fields = tuple(field.name for field in dataclasses.fields(kind))
        return Rule(Way.FIELDS, "descriptor" if is_descriptor else "dataclass", name, fields)
    return Rule(Way.REPR, "object", name)


def _may_print_device_memory(value: object) -> bool:
    level = [value]
    for _ in range(4):
        if any(hasattr(type(each), "data_ptr") or hasattr(type(each), "__cuda_array_interface__") for each in level):
            return True
        holders = (each for each in level if not callable(each) and not isinstance(each, type(sys)))
        level = gc.get_referents(*holders)[:256]
    return False


def bounded_repr(value: object) -> str:
    """Object's own `repr` holds an address, and a tensor's would wait for the GPU."""
    if type(value).__repr__ is object.__repr__ or _may_print_device_memory(value):
        return f"<{type(value).__qualname__}>"
    text = repr(value[: _LONGEST_REPR + 1] if isinstance(value, str | bytes) else value)
    return text if len(text) <= _LONGEST_REPR else text[:_LONGEST_REPR] + "..."
