"""The profilers that are compared. Each is a context manager that records into the current folder."""

import contextlib
import ctypes
import json
import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import kernlight

BINARIES = Path(os.environ["KERNLIGHT_BENCHMARK_BINARIES"])
PROGRAM = Path(kernlight.__file__).parent / "bin" / "kernlight"


def checked_info(path: str) -> dict[str, Any]:
    """A figure counts only if the whole timeline was recorded."""
    command = [PROGRAM, "info", path, "--format", "json"]
    info = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    if not info["complete"]:
        raise SystemExit(f"the benchmark's recording is incomplete: {info['files'][0]['warnings']}")
    return info["files"][0]


@contextlib.contextmanager
def floor() -> Iterator[None]:
    library = ctypes.CDLL(str(BINARIES / "libfloor.so"))
    library.floor_start()
    yield
    if library.floor_stop() == 0:
        raise SystemExit("the floor saw no records")


@contextlib.contextmanager
def with_kernlight(**options: Any) -> Iterator[None]:
    with kernlight.start("out", **options):
        yield


@contextlib.contextmanager
def with_proton(**options: Any) -> Iterator[None]:
    import triton.profiler as proton

    proton.start("out", **options)
    yield
    proton.finalize()


@contextlib.contextmanager
def with_torch_profiler() -> Iterator[None]:
    import torch

    with torch.profiler.profile() as profile:
        yield
    profile.export_chrome_trace("out.json")


TOOLS: dict[str, Callable[[], contextlib.AbstractContextManager[None]]] = {
    "plain": contextlib.nullcontext,
    "floor": floor,
    "kernlight": with_kernlight,
    "kernlight, Python stacks": lambda: with_kernlight(context="python"),
    "Proton, totals": with_proton,
    "Proton, timeline": lambda: with_proton(data="trace"),
    "torch.profiler": with_torch_profiler,
}
