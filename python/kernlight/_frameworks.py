"""Turns on the glue to each framework, once it is imported."""

from __future__ import annotations

import atexit

from kernlight import _children, _native, _operators, _proton_alias, _torch
from kernlight._imports import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

_followed = False


def follow() -> None:
    """A process that never records is left untouched."""
    global _followed
    if not _followed:
        _followed = True
        _native.lend_moments(True)
        atexit.register(_native.lend_moments, False)
        _children.follow()
        _torch.follow()
        _operators.follow()
        when_imported("greenlet", lambda greenlet: _native.follow_greenlets(greenlet.getcurrent))
        when_imported("gt4py.next", _follow_gt4py)
        when_imported("triton", _follow_triton)


def _follow_triton(triton: ModuleType) -> None:
    from kernlight import _triton

    _triton.follow(triton)


def _follow_dynamo(dynamo: ModuleType) -> None:
    from kernlight import _dynamo

    _dynamo.follow(dynamo)


def _follow_gt4py(_package: ModuleType) -> None:
    from kernlight import _gt4py

    _gt4py.follow()


def inherit(sessions: list[tuple[int, bytes, bool, bytes, str]]) -> _children.Inheritance:
    """Starts a parent's sessions in the process that it has spawned."""
    present = {path for _, path, *_ in _native.sessions()}
    for _, path, active, options, job in sessions:
        if path not in present:
            number, _ = _native.start(path, options, None, parent_job=job)
            _native.set_active(number, active)
    follow()
    return _children.Inheritance()


_proton_alias.follow()
when_imported("torch._dynamo", _follow_dynamo)  # scopes must compile whether or not anything records
if _native.sessions():
    follow()
if _native.has_triton_hooks():  # written in C++, and added before this import
    from kernlight._triton import chains

    chains.set_joined(True)
