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
    step,
)
from kernlight._sessions import Session, activate, deactivate, finalize, snapshot
from kernlight._start import start

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kernlight import hooks, language, metrics, mode, proton
    from kernlight._page import view
    from kernlight._tables import load
else:

    def __getattr__(name: str) -> object:
        """Submodules load on first use, because `kernlight run` imports this package into every Python process."""
        if name == "load":
            from kernlight._tables import load

            return load
        if name == "view":
            from kernlight._page import view

            return view
        if name not in ("hooks", "language", "metrics", "mode", "proton"):
            raise AttributeError(f"module 'kernlight' has no attribute {name!r}")
        import importlib

        return importlib.import_module(f"kernlight.{name}")


del TYPE_CHECKING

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
    "hooks",
    "language",
    "load",
    "metrics",
    "mode",
    "proton",
    "scope",
    "snapshot",
    "start",
    "state",
    "step",
    "view",
]
