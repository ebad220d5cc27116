"""Makes `import triton.profiler` give `kernlight.proton`, if KERNLIGHT_PROTON asks for that."""

from __future__ import annotations

import importlib
import importlib.machinery
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType

_THEIRS, _OURS = "triton.profiler", "kernlight.proton"
_ALIKE = ("context", "data", "mode", "language", "hooks", "hooks.hook", "hooks.launch", "hooks.instrumentation")
_RENAMED = {"profile": "_sessions", "scope": "_scopes", "state": "_scopes"}


class _Finder:
    """Proton's other modules, such as its viewer and its command, still come from its own folder."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name != _THEIRS:
            return None
        spec = importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        spec.submodule_search_locations = [os.path.join(each, "profiler") for each in path or ()]
        return spec

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        ours = importlib.import_module(_OURS)
        for name, own in ({each: each for each in _ALIKE} | _RENAMED).items():
            sys.modules[f"{_THEIRS}.{name}"] = importlib.import_module(f"{_OURS}.{own}")
        vars(module).update({name: getattr(ours, name) for name in ours.__all__})
        vars(module).update(__getattr__=lambda name: getattr(ours, name), __file__=ours.__file__)


def follow() -> None:
    if os.environ.get("KERNLIGHT_PROTON", "").lower() in ("", "0", "false", "off", "no"):
        return
    if _THEIRS in sys.modules:
        print(
            "kernlight: KERNLIGHT_PROTON has no effect, because triton.profiler was imported before kernlight. "
            "Run the program as `kernlight proton -- COMMAND`.",
            file=sys.stderr,
        )
    sys.meta_path.insert(0, _Finder())
