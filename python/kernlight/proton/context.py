"""Proton's `context` module."""

from kernlight import _native
from kernlight.proton import _sessions

__all__ = ["depth"]


def depth(session: int | None = 0) -> int | None:
    """How many scopes are open on this thread or task. None while no session exists."""
    if not _sessions.profiling():
        return None
    _sessions.chosen(session, must_exist=True)
    return _native.scope_depth()
