"""Listens to Triton's compiler and loader."""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from kernlight import _native
from kernlight._triton import chains, facts, trouble
from kernlight._triton.patches import Patches
from kernlight.hooks import triton_load
from kernlight.hooks._points import call_each_safely


class _SharedSlot:
    """Triton has one place for a listener, and other tools assign to it at any time, without keeping what was there.

    So ours takes no place. Everyone reads what they assigned, and only the compiler gets ours, which calls theirs.
    """

    def __init__(self, default: object) -> None:
        self._default = default

    def __get__(self, knobs: object, owner: type) -> object:
        theirs: Any = self._default if knobs is None else vars(knobs).get("listener", self._default)
        if sys._getframe(1).f_globals.get("__name__") != "triton.compiler.compiler" or not _is_recording():
            return theirs
        return functools.partial(_on_compile, theirs)

    def __set__(self, knobs: object, listener: object) -> None:
        vars(knobs)["listener"] = listener

    def __delete__(self, knobs: object) -> None:
        vars(knobs).pop("listener", None)


def _is_recording() -> bool:
    """Inductor's workers would each leave a file. Their parent records what they compile."""
    workers = sys.modules.get("torch._inductor.compile_worker.utils")
    return _native.recording() and getattr(workers, "_IN_TOPLEVEL_PROCESS", True)


def _on_compile(theirs: Callable[..., object] | None, **event: Any) -> None:
    with trouble.contained("record a Triton compilation"):
        metadata = event["metadata"]
        made = facts.Compilation(metadata["hash"], metadata, event["metadata_group"], event["src"])
        facts.add(made, event["cache_hit"], times=event["times"])
        _native.add_compiling("Triton", 1000 * event["times"].total)
    if theirs:
        theirs(**event)


def _on_load(_module: object, function: int, name: str, _files: object, hash: str) -> None:
    if _native.recording():
        call_each_safely(triton_load, name, hash, function)


def attach(patches: Patches, triton: ModuleType) -> None:
    knobs = triton.knobs
    owner = type(knobs.compilation)
    patches.replace(owner, "listener", _SharedSlot(owner.listener))

    def before_load(*_kernel: object) -> None:
        if triton_load.callbacks:
            chains.join(knobs, "kernel_load_end_hook", _on_load)

    chains.join(knobs, "kernel_load_start_hook", before_load)
    patches.on_undo(lambda: chains.leave(knobs, "kernel_load_start_hook", before_load))
    patches.on_undo(lambda: chains.leave(knobs, "kernel_load_end_hook", _on_load))
