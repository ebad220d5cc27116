"""`kernlight run` puts this folder on PYTHONPATH, so that recording begins before the program's first line.

Any Python may load this file, also one that kernlight was not built for.
"""

import importlib.machinery
import importlib.util
import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = os.path.dirname(_FOLDER)


def _import_kernlight() -> None:
    """Prefers the copy that the program itself would import, else takes the one that `run` belongs to."""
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


def _start_recording() -> None:
    if not os.environ.get("KERNLIGHT_RUN_OUTPUT"):
        return
    try:
        _import_kernlight()
    except Exception as error:
        sys.stderr.write(
            f"kernlight: cannot start in {sys.executable}: {error}. Its GPU work is still recorded, but without "
            "Python's scopes and stacks. Install kernlight with that Python's pip.\n"
        )


def _run_hidden_sitecustomize() -> None:
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", sys.path)
    if spec is not None and spec.loader is not None:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER]
_start_recording()
_run_hidden_sitecustomize()
