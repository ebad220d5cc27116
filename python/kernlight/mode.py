"""What to measure inside kernels: `kernlight.start(mode=Auto())`, or `kernlight run --mode auto`.

A mode prints as `name:key=value:...`, and `parse` reads that back. The parser is the library's own.
"""

import dataclasses
import enum
from collections.abc import Iterable
from typing import Any, NoReturn, TypeVar

from kernlight import _native

__all__ = [
    "MMA",
    "Auto",
    "BaseMode",
    "Counters",
    "Default",
    "InstrumentationMode",
    "Optimize",
    "PCSampling",
    "buffer_strategies",
    "buffer_types",
    "granularities",
    "metric_types",
    "optimizations",
    "parse",
    "sampling_strategies",
]


class _Choice(enum.Enum):
    def __str__(self) -> str:
        return str(self.value)


class Optimize(_Choice):
    TIMESHIFT = "time_shift"
    SCHED_STORES = "sched_stores"
    SCHED_BARRIERS = "sched_barriers"
    CLOCK32 = "clock32"


class _MetricType(_Choice):
    CYCLE = "cycle"


class _SamplingStrategy(_Choice):
    NONE = "none"
    SELECTIVE = "selective"


class _Granularity(_Choice):
    CTA = "cta"
    WARP = "warp"
    WARP_2 = "warp_2"
    WARP_4 = "warp_4"
    WARP_8 = "warp_8"
    WARP_GROUP = "warp_group"
    WARP_GROUP_2 = "warp_group_2"
    WARP_GROUP_4 = "warp_group_4"
    WARP_GROUP_8 = "warp_group_8"


class _BufferStrategy(_Choice):
    CIRCULAR = "circular"
    FLUSH = "flush"
    ACCUMULATE = "accumulate"


class _BufferType(_Choice):
    SHARED = "shared"
    GLOBAL = "global"


_C = TypeVar("_C", bound=_Choice)


def _by_name(choices: type[_C]) -> dict[str, _C]:
    return {each.value: each for each in choices}


metric_types = _by_name(_MetricType)
sampling_strategies = _by_name(_SamplingStrategy)
granularities = _by_name(_Granularity)
buffer_strategies = _by_name(_BufferStrategy)
buffer_types = _by_name(_BufferType)
optimizations = _by_name(Optimize)


class _FrozenList(list[Optimize]):
    """Equal to a list, as Proton's is."""

    def _refuse(self, *_args: object, **_kwargs: object) -> NoReturn:
        raise TypeError("a mode cannot be changed. Make another with dataclasses.replace.")

    append = extend = insert = remove = pop = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[type, tuple[list[Optimize]]]:
        return type(self), (list(self),)


class _Unchosen(int):
    """A default that the recorder may adapt."""


_READERS: dict[str, Any] = {
    "metric_type": _MetricType,
    "sampling_strategy": _SamplingStrategy,
    "granularity": _Granularity,
    "buffer_strategy": _BufferStrategy,
    "buffer_type": _BufferType,
    "optimizations": lambda text: _FrozenList(Optimize(each) for each in text.split(",") if each),
    "serialized": lambda text: text == "true",
    "interval": lambda text: int(text) if text.isdigit() else text,
    **dict.fromkeys(["buffer_size", "every", "memory_cap"], int),
}


def _spelled(key: str, value: Any) -> str:
    if isinstance(value, range) and value.step == 1:
        text = f"{value.start}-{value.stop - 1}"
    elif isinstance(value, Iterable) and not isinstance(value, str):
        text = ",".join(_spelled(key, each) for each in value)
    elif isinstance(value, bool):
        text = str(value).lower()
    elif hasattr(value, "name") and hasattr(value, "value"):  # ours, or one of Proton's enums
        text = value.value if isinstance(value.value, str) else value.name.lower()
    else:
        text = str(value)
    if ":" in text:
        raise ValueError(f"{key}={text!r} holds a colon, which separates the options. Leave it out.")
    return text


def _text_of(mode: Any) -> str:
    """Also of one of Proton's own modes."""
    if isinstance(mode, str):
        return mode
    if not dataclasses.is_dataclass(mode) or isinstance(mode, type) or not hasattr(mode, "name"):
        raise TypeError(f'{mode!r} is not a mode. Pass a text such as "auto", or a value of kernlight.mode.')
    options = ((field.name, getattr(mode, field.name)) for field in dataclasses.fields(mode) if field.name != "name")
    chosen = (f"{key}={_spelled(key, value)}" for key, value in options if not isinstance(value, _Unchosen))
    return ":".join([mode.name, *chosen])


def _options_in(text: str) -> dict[str, Any]:
    pairs = (part.split("=", 1) for part in _native.canonical_mode(text).split(":")[1:])
    options = {key: _READERS.get(key, str)(value) for key, value in pairs}
    if "interval" not in text:
        options.pop("interval", None)
    return options


@dataclasses.dataclass(frozen=True, eq=False)
class BaseMode:
    """Two modes are equal if they print the same."""

    name: str

    def __post_init__(self) -> None:
        if len(dataclasses.fields(self)) > 1:
            given = _options_in(_text_of(self))
            for field in dataclasses.fields(self)[1:]:
                object.__setattr__(self, field.name, given.get(field.name, field.default))

    def __str__(self) -> str:
        return self.name if type(self) is BaseMode else _native.canonical_mode(_text_of(self))

    def __eq__(self, other: object) -> bool:
        return str(self) == str(other) if isinstance(other, BaseMode) else NotImplemented

    def __hash__(self) -> int:
        return hash(str(self))


@dataclasses.dataclass(frozen=True, eq=False)
class PCSampling(BaseMode):
    """Samples where warps are and why they wait, every `interval` cycles. It puts nothing into kernels.

    Unless `interval` is given, it rises before the first launch that could overflow the hardware's buffer.
    """

    name: str = dataclasses.field(default="pcsampling", init=False)
    interval: int = _Unchosen(1000)
    serialized: bool = False


@dataclasses.dataclass(frozen=True, eq=False)
class Counters(BaseMode):
    """Samples the hardware's counters, to say what bounds each kernel. `interval` is a time, or seconds."""

    name: str = dataclasses.field(default="counters", init=False)
    interval: str | float = "20us"


@dataclasses.dataclass(frozen=True, eq=False)
class InstrumentationMode(BaseMode):
    """The options of the modes that put probes into kernels. Each takes a text too."""

    metric_type: _MetricType | str = _MetricType.CYCLE
    sampling_strategy: _SamplingStrategy | str = _SamplingStrategy.NONE
    sampling_options: str | Iterable[int] = ""
    granularity: _Granularity | str = _Granularity.WARP
    buffer_strategy: _BufferStrategy | str = _BufferStrategy.CIRCULAR
    buffer_type: _BufferType | str = _BufferType.SHARED
    buffer_size: int = 0
    optimizations: str | Iterable[Optimize | str] = ""
    placement: str = "exact"
    kernels: str | Iterable[str] = ""
    ctas: str | int | range = ""
    every: int = 1
    memory_cap: int = 256 << 20
    keep: str = ""


@dataclasses.dataclass(frozen=True, eq=False)
class Default(InstrumentationMode):
    """Times the kernel's own scopes."""

    name: str = dataclasses.field(default="default", init=False)


@dataclasses.dataclass(frozen=True, eq=False)
class MMA(InstrumentationMode):
    """Times those, and each tensor-core issue and wait."""

    name: str = dataclasses.field(default="mma", init=False)


@dataclasses.dataclass(frozen=True, eq=False)
class Auto(InstrumentationMode):
    """Times those, and every barrier and wait. It needs no change to the source."""

    name: str = dataclasses.field(default="auto", init=False)
    buffer_strategy: _BufferStrategy | str = _BufferStrategy.ACCUMULATE


def parse(text: str) -> BaseMode:
    """Raises ValueError, which lists what is valid, for an unknown name, key or value."""
    kinds: dict[str, Any] = {each.name: each for each in (Default, MMA, Auto, PCSampling, Counters)}
    made: BaseMode = kinds[_native.canonical_mode(text).split(":")[0]](**_options_in(text))
    return made
