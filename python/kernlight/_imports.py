"""Acts on a framework's module once the program has imported it. kernlight imports no framework itself."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class _Watcher:
    """A finder that lets the others find a module, and joins its loader."""

    def __init__(self) -> None:
        self.waiting: dict[str, list[Callable[[ModuleType], None]]] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        # Hidden while the others search, because one of them may ask all finders in turn, as this one does.
        actions = self.waiting.pop(name, None)
        if actions is None:
            return None
        try:
            found = (finder.find_spec(name, path, target) for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, found), None)
        finally:
            self.waiting[name] = actions
        if spec is None or not hasattr(spec.loader, "exec_module") or not hasattr(spec.loader, "__dict__"):
            return spec
        assert spec.loader is not None
        execute = spec.loader.exec_module

        def execute_and_tell(module: ModuleType) -> None:
            execute(module)
            for action in self.waiting.pop(module.__name__, []):
                _run(action, module)

        spec.loader.exec_module = execute_and_tell  # type: ignore[method-assign]
        return spec


_watcher = _Watcher()


def when_imported(name: str, action: Callable[[ModuleType], None]) -> None:
    if module := sys.modules.get(name):
        _run(action, module)
        return
    _watcher.waiting.setdefault(name, []).append(action)
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)


def _run(action: Callable[[ModuleType], None], module: ModuleType) -> None:
    try:
        action(module)
    except Exception as error:
        print(
            f"kernlight: cannot follow this version of {module.__name__} ({error!r}). "
            "Recording goes on without that. Upgrade kernlight.",
            file=sys.stderr,
        )
