"""Proton's `context` module."""

from kernlight import _native
from kernlight.proton import _profiles

__all__ = ["depth"]


def depth(session: int | None = 0) -> int | None:
    """How many scopes are open on this thread or task. None while no session exists."""
    if not _profiles.profiles:
        return None
    _profiles.chosen(session)
    return _native.scope_depth()
