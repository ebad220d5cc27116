"""A drop-in for `triton.profiler`: `import kernlight.proton as proton`.

Each session also leaves its recording, NAME.klt, beside Proton's output file.
"""

import importlib
from typing import Any

from kernlight.proton import context, data
from kernlight.proton._scopes import (
    cpu_timed_scope,
    enter_scope,
    enter_state,
    exit_scope,
    exit_state,
    metadata_state,
    scope,
    state,
)
from kernlight.proton._sessions import DEFAULT_PROFILE_NAME, activate, deactivate, finalize, profile, start

__all__ = [
    "DEFAULT_PROFILE_NAME",
    "activate",
    "context",
    "cpu_timed_scope",
    "data",
    "deactivate",
    "enter_scope",
    "enter_state",
    "exit_scope",
    "exit_state",
    "finalize",
    "metadata_state",
    "profile",
    "scope",
    "start",
    "state",
]


def __getattr__(name: str) -> Any:
    if name in ("specs", "viewer"):  # these only read output files
        return importlib.import_module(f"triton.profiler.{name}")
    if name in ("hooks", "mode", "language"):
        return importlib.import_module(f"kernlight.proton.{name}")
    raise AttributeError(f"module 'kernlight.proton' has no attribute {name!r}")
