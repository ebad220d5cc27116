"""Measurements of your own, by level and by source. The interface follows GT4Py's.

    metrics.set_level(metrics.INFO)
    Timer = metrics.make_collector(metrics.INFO, "total")
    with Timer("solver"):
        ...

Samples also go into every active recording, and appear in `kernlight report`.
"""

from __future__ import annotations

import collections
import functools
import math
import operator
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from types import FrameType
from typing import Any, ClassVar

from kernlight import _blocks, _json, _native

__all__ = [
    "ALL",
    "DISABLED",
    "INFO",
    "MINIMAL",
    "PERFORMANCE",
    "VERBOSE",
    "Collector",
    "Metric",
    "Source",
    "add_sample_to_current_source",
    "dump",
    "dump_json",
    "dumps",
    "dumps_json",
    "get_current_level",
    "get_current_source",
    "get_current_source_key",
    "is_any_level_enabled",
    "is_current_source_key_set",
    "is_level_enabled",
    "make_collector",
    "set_current_source_key",
    "set_level",
    "sources",
]

DISABLED, MINIMAL, PERFORMANCE, INFO, VERBOSE, ALL = 0, 1, 10, 30, 50, 100

_LEVELS = {name: globals()[name] for name in ("DISABLED", "MINIMAL", "PERFORMANCE", "INFO", "VERBOSE", "ALL")}
_LEVEL_VARIABLE = "KERNLIGHT_METRICS_LEVEL"
_KEPT_SAMPLES = 10_000
_DEFAULT_SOURCE = "default"

_level = DISABLED


def set_level(level: int | str) -> None:
    """Enables the levels up to this one, which is a number or a name such as "info"."""
    global _level
    text = str(level).strip().upper()
    if text not in _LEVELS and not text.isdecimal():
        raise ValueError(f"{level!r} is not a metrics level. Use a number from 0, or one of {', '.join(_LEVELS)}.")
    _level = _LEVELS[text] if text in _LEVELS else int(text)


def get_current_level() -> int:
    return _level


def is_level_enabled(level: int) -> bool:
    return _level >= level


def is_any_level_enabled() -> bool:
    return _level > DISABLED


class Metric:
    """The samples of one metric of one source. `count`, `mean` and `std` cover all; `samples` has the latest 10,000."""

    def __init__(self, name: str, source: Source) -> None:
        self.name = name
        self.count = 0
        self._source = source
        self._latest: collections.deque[float] = collections.deque(maxlen=_KEPT_SAMPLES)
        self._mean = self._squares = 0.0
        self._lock = threading.Lock()

    def add_sample(self, sample: float) -> None:
        if not hasattr(type(sample), "__float__"):
            raise TypeError(f"the sample {sample!r} of {self.name} is not a number. Pass an int or a float.")
        sample = float(sample)
        with self._lock:  # Welford's method
            self._latest.append(sample)
            self.count += 1
            from_mean = sample - self._mean
            self._mean += from_mean / self.count
            self._squares += from_mean * (sample - self._mean)
        if _native.recording():
            _native.add_measurement(self._source.key, self.name, sample, self._source._metadata_json())

    @property
    def samples(self) -> list[float]:
        with self._lock:
            return list(self._latest)

    @property
    def mean(self) -> float:
        """NaN with no samples."""
        return self._mean if self.count else math.nan

    @property
    def std(self) -> float:
        """The sample standard deviation; NaN with fewer than two samples."""
        return math.sqrt(self._squares / (self.count - 1)) if self.count > 1 else math.nan

    def __repr__(self) -> str:
        return f"<Metric {self.name}: {self.count} samples, {self.mean:.5e} +/- {self.std:.5e}>"


class _Filled(dict[str, Any]):
    """Like defaultdict, but its factory is told the key."""

    def __init__(self, make: Callable[[str], Any]) -> None:
        self._make = make

    def __missing__(self, key: str) -> Any:
        return self.setdefault(_checked_name(key), self._make(key))


class Source:
    """What is being measured, such as one program. Get one from `sources`."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.metadata: dict[str, Any] = {}
        self.metrics: dict[str, Metric] = _Filled(lambda name: Metric(name, self))
        self._encoded: tuple[list[object], str] = ([], "")

    def _metadata_json(self) -> str:
        """Encodes again only when a key or a value has been replaced."""
        parts = [*self.metadata, *self.metadata.values()]
        known, text = self._encoded
        if len(parts) != len(known) or not all(map(operator.is_, parts, known)):
            text = _json.dumps(self.metadata)
            self._encoded = parts, text
        return text


sources: dict[str, Source] = _Filled(Source)
"""By key. Looking up a new key makes its source."""


def _checked_name(name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"{name!r} cannot name a source or a metric. Pass a str.")
    return name


def set_current_source_key(key: str) -> None:
    """For this thread or task. Within a collector's block, it holds until that block ends."""
    _blocks.set_key(_checked_name(key))


def _current_key() -> str | None:
    block = _blocks.current()
    return None if block is None else block.key


def is_current_source_key_set() -> bool:
    return _current_key() is not None


def get_current_source_key() -> str:
    """It is "default" until one is set."""
    key = _current_key()
    return _DEFAULT_SOURCE if key is None else key


def get_current_source() -> Source:
    return sources[get_current_source_key()]


def add_sample_to_current_source(metric_name: str, sample: float) -> None:
    get_current_source().metrics[metric_name].add_sample(sample)


class Collector:
    """Measures one `with` block, if its level is enabled. The sample goes to the source that is current at its end.

    One may be open several times at once, in any threads, tasks and generators.
    """

    level: ClassVar[int]
    metric_name: ClassVar[str]
    _counters: ClassVar[tuple[Callable[[], float], Callable[[], float], Callable[[float, float], float]]]

    def __init__(self, key: str | None = None) -> None:
        """`key` makes that source current within the block."""
        self.key = key
        self._open: dict[FrameType, list[tuple[_blocks.Block, float] | None]] = {}

    def __enter__(self) -> None:
        frame = _blocks.frame_of_statement(sys._getframe(1))
        opened = None
        if _level >= self.level:
            key = _current_key() if self.key is None else _checked_name(self.key)
            opened = _blocks.begin(key, frame), self._counters[0]()
        self._open.setdefault(frame, []).append(opened)

    def __exit__(self, *exception: object) -> None:
        if (opened := self._take(_blocks.frame_of_statement(sys._getframe(1)))) is None:
            return
        block, at_enter = opened
        _, read_at_exit, compute = self._counters
        try:
            sample = compute(read_at_exit(), at_enter)
            sources[_DEFAULT_SOURCE if block.key is None else block.key].metrics[self.metric_name].add_sample(sample)
        finally:
            _blocks.end(block)

    def _take(self, frame: FrameType) -> tuple[_blocks.Block, float] | None:
        if frame not in self._open:
            # It was entered by hand, in another function.
            here = _native.context_id()
            own = [
                where for where, each in list(self._open.items()) if each and each[-1] and each[-1][0].context == here
            ]
            frame = (own or list(self._open))[-1]
        entries = self._open[frame]
        opened = entries.pop()
        if not entries:
            del self._open[frame]
        return opened


@functools.lru_cache(maxsize=1024)
def make_collector(
    level: int,
    metric_name: str,
    *,
    collect_enter_counter: Callable[[], float] | None = None,
    collect_exit_counter: Callable[[], float] | None = None,
    compute_metric: Callable[[float, float], float] | None = None,
) -> type[Collector]:
    """Returns a class whose instances measure `compute_metric(exit counter, enter counter)`: seconds, by default."""
    if not isinstance(level, int):
        raise TypeError(f"{level!r} is not a level. Pass one such as kernlight.metrics.INFO.")
    counters = (
        collect_enter_counter or time.perf_counter,
        collect_exit_counter or time.perf_counter,
        compute_metric or operator.sub,
    )
    members = {"level": level, "metric_name": _checked_name(metric_name), "_counters": counters}
    return type("Collector", (Collector,), members)


def dumps(metric_sources: Mapping[str, Source] | None = None) -> str:
    """A table with a row for each metric of each source."""
    rows = [["source", "metric", "count", "mean", "std"]]
    for key, source in list((sources if metric_sources is None else metric_sources).items()):
        for name, metric in list(source.metrics.items()):
            labels = [text if text.isprintable() else repr(text) for text in (key, name)]
            rows.append([*labels, str(metric.count), f"{metric.mean:.4e}", f"{metric.std:.4e}"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)


def dumps_json(metric_sources: Mapping[str, Source] | None = None) -> str:
    """`{source: {"metadata": {...}, "metrics": {name: [samples]}}}`, and "omitted" counts where samples were let go."""
    dumped = {}
    for key, source in list((sources if metric_sources is None else metric_sources).items()):
        metrics = dict(source.metrics)
        dumped[key] = {"metadata": source.metadata, "metrics": {name: each.samples for name, each in metrics.items()}}
        if omitted := {
            name: each.count - _KEPT_SAMPLES for name, each in metrics.items() if each.count > _KEPT_SAMPLES
        }:
            dumped[key]["omitted"] = omitted
    return _json.dumps(dumped)


def dump(filename: str | os.PathLike[str], metric_sources: Mapping[str, Source] | None = None) -> None:
    Path(filename).write_text(dumps(metric_sources), encoding="utf-8")


def dump_json(filename: str | os.PathLike[str], metric_sources: Mapping[str, Source] | None = None) -> None:
    Path(filename).write_text(dumps_json(metric_sources), encoding="utf-8")


try:
    set_level(os.environ.get(_LEVEL_VARIABLE) or DISABLED)
except ValueError as _error:
    warnings.warn(f"{_LEVEL_VARIABLE} is ignored: {_error}", stacklevel=2)
