"""Follows what a Python program does to its process: new ones, `os._exit` and signal handlers.

The library itself handles a plain fork, and `exec`.
"""

from __future__ import annotations

import functools
import os
import sys

from kernlight import _native
from kernlight._imports import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

_LOADER = os.path.join(os.path.dirname(__file__), "_bootstrap", "_kernlight_loader.py")
_INHERIT = "__import__('runpy').run_path(loader)['inherit'](sessions) if __import__('os').access(loader, 4) else None"


def follow() -> None:
    _wrap(os, "_exit", before=_native.finalize_at_exit)  # it runs no exit handlers, and forked children end by it
    _wrap(sys.modules["_signal"], "signal", after=_native.follow_signals)
    os.environb.update(_native.variables_for_children())  # a program may hand a copy of this to its children
    when_imported("multiprocessing.process", _pass_sessions_on)


def _wrap(module: ModuleType, name: str, before: Callable[[], object] = int, after: Callable[[], object] = int) -> None:
    original = getattr(module, name)

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        before()
        try:
            return original(*args, **kwargs)
        finally:
            after()

    wrapped.__module__ = module.__name__  # so that it still pickles, as `Process(target=os._exit)` needs
    setattr(module, name, wrapped)


class Inheritance:
    """Travels in a process's configuration. Unpickling it in a spawned child starts the parent's sessions there.

    The child may be unable to import kernlight by its name, so the pickle names nothing of it.
    """

    def __reduce__(self) -> tuple[object, ...]:
        return eval, (_INHERIT, {"loader": _LOADER, "sessions": _native.sessions()})


def _pass_sessions_on(process: ModuleType) -> None:
    process.current_process()._config["kernlight"] = Inheritance()
