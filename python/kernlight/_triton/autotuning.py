"""Marks an autotuner's launches as trials, and records what it measured."""

import contextlib
import dataclasses
import math
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

from kernlight import _native, _operators
from kernlight._triton import trouble
from kernlight._triton.patches import Patches
from kernlight._triton.values import Argument


@dataclasses.dataclass
class Trial:
    config: Any
    hash: str
    timing: Any  # milliseconds, or a list that begins with them


@dataclasses.dataclass
class _Tuning:
    key: dict[str, object]
    expected: int
    trials: list[Trial]


_under_way: "weakref.WeakKeyDictionary[Any, _Tuning]" = weakref.WeakKeyDictionary()


@contextlib.contextmanager
def as_trials() -> Iterator[None]:
    _native.take_launched_hash()
    before = _native.set_trial(True)
    try:
        with _operators.Compiling("autotuning", traces=False):
            yield
    finally:
        _native.set_trial(before)


def add(name: str, key: Mapping[str, object], trials: Sequence[Trial], winner: int, cached: bool = False) -> None:
    def row(trial: Trial) -> tuple[bytes, str, int]:
        milliseconds = float(trial.timing[0] if isinstance(trial.timing, list | tuple) else trial.timing)
        settings = {name: Argument(value) for name, value in trial.config.all_kwargs().items()}
        return _native.encode(settings), trial.hash, round(milliseconds * 1e6) if 0 < milliseconds < math.inf else 0

    _native.add_tuning(name, _native.encode(key), [row(each) for each in trials], winner, cached)


def _finish(tuner: Any, cached: bool = False) -> None:
    tuning = _under_way.pop(tuner)
    winner = min(range(len(tuning.trials)), key=lambda at: tuning.trials[at].timing)  # as the autotuner chooses
    add(tuner.base_fn.__name__, tuning.key, tuning.trials, winner, cached)


# These three run only when a new key is tuned, so an autotuned launch costs no more than another.
def _prune_configs(original: Callable[..., Any], tuner: Any, kwargs: dict[str, Any]) -> Any:
    configs = original(tuner, kwargs)
    with trouble.contained("record an autotuning"):
        given = {name: value for name, value in {**tuner.nargs, **kwargs}.items() if name in tuner.arg_names}
        key: dict[str, object] = {name: Argument(given[name]) for name in tuner.keys if name in given}
        key |= {
            name: str(value.dtype).removeprefix("torch.") for name, value in given.items() if hasattr(value, "dtype")
        }
        _under_way[tuner] = _Tuning(key, len(configs), [])
    return configs


def _bench(original: Callable[..., Any], tuner: Any, /, *args: Any, config: Any, **kwargs: Any) -> Any:
    with as_trials():
        timing = original(tuner, *args, config=config, **kwargs)
    with trouble.contained("record an autotuning"):
        if tuning := _under_way.get(tuner):
            tuning.trials.append(Trial(config, _native.take_launched_hash(), timing))
            if len(tuning.trials) == tuning.expected:
                _finish(tuner)
    return timing


def _check_disk_cache(original: Callable[..., Any], tuner: Any, *args: Any) -> Any:
    found = original(tuner, *args)
    with trouble.contained("record an autotuning"):
        if tuning := _under_way.get(tuner):  # nothing was timed
            tuning.trials = [Trial(config, "", timing) for config, timing in tuner.configs_timings.items()]
            _finish(tuner, cached=True)
    return found


def attach(patches: Patches, triton: ModuleType) -> None:
    owner = triton.runtime.Autotuner
    patches.wrap(owner, "prune_configs", _prune_configs)
    patches.wrap(owner, "_bench", _bench)
    patches.wrap(owner, "check_disk_cache", _check_disk_cache)
