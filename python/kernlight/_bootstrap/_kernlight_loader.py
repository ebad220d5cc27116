"""Imports kernlight into a child process, whose Python and module path may be anything. It is run by its path."""

import importlib.machinery
import importlib.util
import os
import sys

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def _import() -> None:
    """Prefers the copy that the program itself would import, else takes the one that this file belongs to."""
    spec = importlib.util.find_spec("kernlight")
    if spec is not None and spec.origin is not None:
        importlib.import_module("kernlight")
        return
    suffixes = importlib.machinery.EXTENSION_SUFFIXES
    if not any(os.path.exists(os.path.join(_PACKAGE, "_native" + suffix)) for suffix in suffixes):
        raise ImportError("kernlight is not installed for it")
    spec = importlib.machinery.PathFinder.find_spec("kernlight", [os.path.dirname(_PACKAGE)])
    assert spec is not None and spec.loader is not None
    sys.modules["kernlight"] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules["kernlight"]
        raise


def import_kernlight() -> bool:
    try:
        _import()
    except Exception as error:
        print(
            f"kernlight: cannot start in {sys.executable}: {error}. Under `kernlight run` its GPU work is still "
            "recorded, but without Python's scopes and stacks. Install kernlight with that Python's pip.",
            file=sys.stderr,
        )
        return False
    return True


def inherit(sessions: "list[object]") -> object:
    """In a process that multiprocessing has spawned, which must start whatever happens here."""
    try:
        return importlib.import_module("kernlight._frameworks").inherit(sessions) if import_kernlight() else None
    except Exception as error:
        print(f"kernlight: cannot record this worker: {error}", file=sys.stderr)
        return None
