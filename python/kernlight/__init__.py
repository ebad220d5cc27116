"""A GPU kernel profiler that is cheap enough to leave on.

with kernlight.start("run"):
    with kernlight.scope("step", {"flops": 2e9}):
        ...

Then `kernlight report run.klt`.
"""

from kernlight._native import (
    __version__,
    cpu_timed_scope,
    enter_scope,
    enter_state,
    exit_scope,
    exit_state,
    scope,
    state,
)
from kernlight._sessions import Session, activate, deactivate, finalize, start

__all__ = [
    "Session",
    "__version__",
    "activate",
    "cpu_timed_scope",
    "deactivate",
    "enter_scope",
    "enter_state",
    "exit_scope",
    "exit_state",
    "finalize",
    "scope",
    "start",
    "state",
]
