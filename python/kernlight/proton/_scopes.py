"""Where Proton's scopes differ from kernlight's: metrics, ids, a reserved name, and doing nothing without a session."""

import contextlib
import contextvars
import itertools
from collections.abc import Mapping
from typing import Any

from kernlight import _native
from kernlight.proton import _metrics
from kernlight.proton._profiles import profiles

COMPUTE_METADATA_SCOPE_NAME = _native.launch_metadata_state()

state = _native.state

_Metrics = Mapping[str, Any]
_ids = itertools.count()
_open_ids: contextvars.ContextVar[tuple[int, ...]] = contextvars.ContextVar("kernlight_proton_scopes", default=())


class scope(_native.scope):
    """Names the work of a `with` block or a decorated function. A metric is a number, a text, a list or a tensor."""

    _add_metrics = staticmethod(_metrics.add)


class metadata_state(_native.state):
    """Proton's viewer hides what is launched within it, such as the kernels that compute a metric."""

    def __init__(self, kernel_name: str | None = None) -> None:
        super().__init__(COMPUTE_METADATA_SCOPE_NAME + (f":{kernel_name}" if kernel_name else ""))


class cpu_timed_scope(_native.cpu_timed_scope):
    """A scope that also records its host time as `cpu_time (ns)`."""

    _add_metrics = staticmethod(_metrics.add)

    def __init__(self, name: str, metrics: _Metrics | None = None) -> None:
        if metrics and "cpu_time" in metrics:
            raise ValueError("the metric name 'cpu_time' is reserved for the scope's own time. Choose another.")
        super().__init__(name, metrics)


def enter_scope(name: str, *, metrics: _Metrics | None = None) -> int | None:
    """Opens a scope and returns its id. While nothing is being profiled, it does nothing and returns None."""
    if not profiles and not _native.recording():
        return None
    _native.enter_scope(name)
    try:
        if metrics:
            _metrics.add(metrics)
    except BaseException:
        _native.exit_scope()
        raise
    number = next(_ids)
    _open_ids.set((*_open_ids.get(), number))
    return number


def exit_scope(name: str | None = None, *, metrics: _Metrics | None = None) -> int | None:
    """Closes the innermost scope of `enter_scope` and returns its id. Raises ValueError if it has another name."""
    open_ids = _open_ids.get()
    if not open_ids and not profiles:
        return None
    place = _native.place_of_scope() if metrics else None
    _native.exit_scope(name)
    _open_ids.set(open_ids[:-1])
    if metrics:
        _metrics.add(metrics, place)
    return open_ids[-1] if open_ids else None


_entered_state = contextvars.ContextVar("kernlight_proton_state", default=False)


def enter_state(name: str) -> None:
    """Replaces the state of an earlier `enter_state`."""
    exit_state()
    _native.enter_state(name)
    _entered_state.set(True)


def exit_state() -> None:
    if _entered_state.get():
        _entered_state.set(False)
        with contextlib.suppress(ValueError):  # a task inherits the flag, and its creator may have exited since
            _native.exit_state()
