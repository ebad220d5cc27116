"""The profilers that are compared. Each is a context manager that records into the current folder."""

import contextlib
import ctypes
import json
import os
import resource
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import kernlight

BINARIES = Path(os.environ["KERNLIGHT_BENCHMARK_BINARIES"])
PROGRAM = Path(kernlight.__file__).parent / "bin" / "kernlight"
sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))  # for its kernels


def checked_info(path: str) -> dict[str, Any]:
    """A figure counts only if the whole timeline was recorded. For a folder, this checks all and returns the first."""
    files = sorted(Path(path).glob("*.klt")) or [path]  # by name, since a folder's earlier runs would be left out
    info = json.loads(
        subprocess.run([PROGRAM, "info", *files, "--format", "json"], check=True, capture_output=True).stdout
    )
    if not info["complete"]:
        raise SystemExit(f"a benchmark's recording is incomplete: {[file['warnings'] for file in info['files']]}")
    return info["files"][0]


def kernel_report(path: str, kernel: str) -> dict[str, Any]:
    return json.loads(subprocess.check_output([PROGRAM, "report", path, "--kernel", kernel, "--format", "json"]))


def resident_bytes(pid: int | str = "self") -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize()


def wait_for_turn() -> None:
    """Processes import and warm up side by side, and are then measured one at a time."""
    print("ready", flush=True)
    input()


@contextlib.contextmanager
def floor() -> Iterator[None]:
    library = ctypes.CDLL(str(BINARIES / "libfloor.so"))
    library.floor_start()
    yield
    if library.floor_stop() == 0:
        raise SystemExit("the floor saw no records")


@contextlib.contextmanager
def with_kernlight(operators: bool = False, **options: Any) -> Iterator[None]:
    with kernlight.start("out", operators=operators, memory=operators, **options):
        yield


def let_go_of_cupti() -> None:
    """kernlight stays attached beside PyTorch's threads. A benchmark knows that they are idle."""
    ctypes.CDLL(str(BINARIES / "libfloor.so")).floor_let_go()


@contextlib.contextmanager
def with_proton(**options: Any) -> Iterator[None]:
    import triton.profiler as proton

    proton.start("out", **options)
    yield
    proton.finalize()


@contextlib.contextmanager
def with_torch_profiler(**options: Any) -> Iterator[None]:
    import torch

    with torch.profiler.profile(**options) as profile:
        yield
    profile.export_chrome_trace("out.json")


@contextlib.contextmanager
def with_tritonparse() -> Iterator[None]:
    import tritonparse.structured_logging
    import workloads

    tritonparse.structured_logging.init("out.logs", enable_trace_launch=True)
    workloads.add.device_caches.clear()  # it sees the arguments only of a kernel that it saw compiled
    yield


TOOLS: dict[str, Callable[[], contextlib.AbstractContextManager[None]]] = {
    "plain": contextlib.nullcontext,
    "floor": floor,
    "kernlight": lambda: with_kernlight(arguments=False),
    "kernlight, arguments": with_kernlight,
    "kernlight, operators": lambda: with_kernlight(operators=True),
    "kernlight, Python stacks": lambda: with_kernlight(context="python", arguments=False),
    "kernlight, Triton hook": lambda: with_kernlight(hook="triton", arguments=False),
    "TritonParse": with_tritonparse,
    "Proton, Triton hook": lambda: with_proton(hook="triton"),
    "Proton, totals": with_proton,
    "Proton, timeline": lambda: with_proton(data="trace"),
    "torch.profiler": with_torch_profiler,
    "torch.profiler, shapes": lambda: with_torch_profiler(record_shapes=True),
}
