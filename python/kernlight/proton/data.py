"""Proton's `data` module: the phases of a session, and what they hold while it runs.

Work belongs to the phase in which it was launched.
"""

import json
from typing import Any

from kernlight.proton._profiles import chosen

__all__ = ["advance_phase", "clear", "get", "get_msgpack", "is_phase_complete"]


def get(session: int | None = 0, phase: int = 0) -> Any:
    """The phase's tree or trace. Unless the phase is complete, this waits for the GPU."""
    if session is None:
        return None
    (profile,) = chosen(session)
    return json.loads(profile.read(phase, profile.format.removesuffix("_msgpack")))


def get_msgpack(session: int | None = 0, phase: int = 0) -> bytes | None:
    """The phase's tree, as MessagePack."""
    return None if session is None else chosen(session)[0].read(phase, "hatchet_msgpack")


def advance_phase(session: int | None = 0) -> int | None:
    """Begins the next phase, and returns its number."""
    return None if session is None else chosen(session)[0].advance()


def is_phase_complete(session: int | None = 0, phase: int = 0) -> bool:
    """Whether it has ended, and all its work has been recorded. This does not wait for the GPU."""
    return session is not None and chosen(session)[0].is_complete(phase)


def clear(session: int | None = 0, phase: int = 0, clear_up_to_phase: bool = False) -> None:
    """Leaves a phase, or all up to it, out of Proton's outputs. The current one goes on, empty."""
    if session is not None:
        chosen(session)[0].clear(0 if clear_up_to_phase else phase, phase)
