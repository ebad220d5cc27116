"""Stands in Python and PyTorch while a session wants operators, waits or memory, and steps back afterwards."""

from __future__ import annotations

import _thread
import atexit
import functools
import gc
import os
import sys

from kernlight import _native
from kernlight._imports import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

    Undo = Callable[[], object]

_lock = _thread.RLock()
_imported: dict[str, ModuleType] = {}
_attached: dict[str, Undo] = {}
_refusal: str | None = None  # why PyTorch's operators cannot be recorded. Empty if they can
_lacks_origins = _watches_allocator = False


class Compiling:
    """A wait around `inner`. If it `traces`, the operators within it do not run, and are left out."""

    def __init__(self, name: str, *, traces: bool, inner: Any = None) -> None:
        self._name, self._traces, self._inner = name, traces, inner
        self._start = 0

    def __enter__(self) -> Any:
        entered = self._inner and self._inner.__enter__()
        self._start = _native.begin_compiling(self._traces)
        return entered

    def __exit__(self, *exception: object) -> Any:
        _native.end_compiling(self._traces, self._name, self._start)
        return self._inner and self._inner.__exit__(*exception)


def follow() -> None:
    folders = [os.path.dirname(each) + os.sep for each in (functools.__file__, __file__)]
    _native.read_lines(folders, sys.argv[:1] == ["-c"])
    atexit.register(_native.stop_reading_lines)  # Python then frees the frames of threads that are still running
    os.register_at_fork(after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]
    _native.watch_sessions(_update)
    for name in _PARTS:
        when_imported(name, functools.partial(_on_import, name))


def _on_import(name: str, module: ModuleType) -> None:
    _imported[name] = module
    _update()


def _update() -> None:
    global _watches_allocator
    with _lock:
        wants_operators, wants_ranges, has_budget, wants_memory = _native.wanted_by_open_sessions()
        if "torch" in _imported and (wants_operators or wants_ranges or has_budget or wants_memory):
            _observe(_imported["torch"])
        if wants_memory and _refusal == "" and not _watches_allocator:
            _watches_allocator = True
            _native.watch_allocator(_imported["torch"]._C.TensorBase)
        sees_ranges = has_budget or (wants_operators and wants_memory)
        wanted = {
            name for name in list(_imported) if (sees_ranges if _PARTS[name] is _watch_ranges else wants_operators)
        }
        for name in _attached.keys() - wanted:
            _attached.pop(name)()
        for name in wanted - _attached.keys():
            try:
                _attached[name] = _PARTS[name](_imported[name])
            except Exception as error:
                _attached[name] = int
                _tell(f"cannot follow this version of {name} ({error!r}). Recording goes on. Upgrade kernlight.")


def _tell(message: str) -> None:
    print(f"kernlight: {message}", file=sys.stderr)
    _native.add_note(message, False)


def _observe(torch: ModuleType) -> None:
    global _refusal
    if _refusal is None and hasattr(torch, "_C"):
        is_release = not torch.version.debug and getattr(torch._C, "_GLIBCXX_USE_CXX11_ABI", True)
        if _refusal := _native.on_torch_loaded(str(torch.__version__), is_release):
            _tell(_refusal)
    elif _refusal:
        _native.add_note(_refusal, False)  # each session gets it


def _watch_collections(_gc: ModuleType) -> Undo:
    def undo() -> None:
        gc.callbacks[:] = [each for each in gc.callbacks if each is not _native.on_collection]

    gc.callbacks.append(_native.on_collection)
    return undo


def _watch_modules(torch: ModuleType) -> Undo:
    _native.watch_modules(torch.nn.Module, torch.nn.Module._call_impl)
    return _native.stop_watching_torch


def _watch_loaders(data: ModuleType) -> Undo:
    _native.watch_loaders(data.DataLoader.__iter__, data._utils.worker._worker_loop)
    return _native.stop_watching_torch


def _watch_ranges(profiler: ModuleType) -> Undo:
    _native.watch_ranges(profiler.record_function.__enter__)
    return _native.stop_watching_ranges


def _watch_compilations(callback: ModuleType) -> Undo:
    """Dynamo's list of callbacks would not do: `torch.compiler.reset` empties it."""
    owner = callback.CompilationCallbackHandler
    original = owner.install_callbacks

    @functools.wraps(original)
    def install_callbacks(handler: Any, trigger: Any, *args: Any, **kwargs: Any) -> Compiling:
        traces = trigger.name in ("DYNAMO", "LAZY_BACKWARD")
        name = "torch.compile" if traces else trigger.name.lower().replace("_", " ")
        return Compiling(name, traces=traces, inner=original(handler, trigger, *args, **kwargs))

    def undo() -> None:
        if owner.install_callbacks is install_callbacks:
            owner.install_callbacks = original

    owner.install_callbacks = install_callbacks
    return undo


def _watch_origins(name: str, module: ModuleType) -> Undo:
    from kernlight import _origins

    return getattr(_origins, name)(module, _contain_origin_fault)  # type: ignore[no-any-return]


def _contain_origin_fault(work: Callable[[], None]) -> None:
    global _lacks_origins
    try:
        work()
    except Exception as error:
        if not _lacks_origins:
            _tell(f"cannot tell which modules some compiled kernels came from ({error!r}). They are still timed.")
        _lacks_origins = True


_PARTS: dict[str, Callable[[ModuleType], Undo]] = {
    "gc": _watch_collections,
    "torch": _watch_modules,
    "torch.autograd.profiler": _watch_ranges,
    "torch.utils.data": _watch_loaders,
    "torch._dynamo.callback": _watch_compilations,
    "torch._dynamo.output_graph": functools.partial(_watch_origins, "watch_graphs"),
    "torch._inductor.codecache": functools.partial(_watch_origins, "watch_code"),
}
