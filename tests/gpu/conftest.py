import contextlib
import fcntl
import functools
import importlib.util
import shutil
import subprocess

import pytest

from support import KERNLIGHT, ROOT, cli, execute


@functools.cache
def why_no_gpu():
    lines = cli("doctor").stdout.splitlines()
    return next((line for line in lines if line.split()[:2] in (["NO", "driver"], ["NO", "GPU"])), None)


def pytest_collection_modifyitems(items):
    """Those that share the GPU come first, and the longest of them leads."""
    items.sort(key=lambda item: (item.get_closest_marker("alone") is not None, item.name != "test_gpt2[compiled]"))


@contextlib.contextmanager
def locked(path, how):
    with open(path, "w") as lock:
        fcntl.flock(lock, how)
        yield


def may_use_the_gpu(command):
    return command[3] in ("run", "proton") if command[:3] == KERNLIGHT else command[0] != "nvcc"


@pytest.fixture(autouse=True)
def gpu(request, tmp_path_factory, monkeypatch):
    if why_no_gpu():
        pytest.skip("needs a GPU: " + why_no_gpu().split(maxsplit=2)[2])
    common = tmp_path_factory.getbasetemp()
    common = common.parent if hasattr(request.config, "workerinput") else common
    # Without bytecode, most of the time goes into importing PyTorch.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(common / "bytecode"))
    if not request.node.get_closest_marker("alone"):
        with locked(common / "gpu.lock", fcntl.LOCK_SH):
            yield
        return

    # Compilers and reports run beside the other tests.
    def run_alone(command, run=subprocess.run, **options):
        if not may_use_the_gpu(command):
            return run(command, **options)
        script = next((at for at, word in enumerate(command) if word.endswith(".py")), None)
        if script and "torch" in request.fixturenames:
            turn = [str(ROOT / "tests/gpu/take_turn.py"), str(common / "gpu.lock")]
            return run([*command[:script], *turn, *command[script:]], **options)
        with locked(common / "gpu.lock", fcntl.LOCK_EX):
            return run(command, **options)

    monkeypatch.setattr(subprocess, "run", run_alone)
    yield


@pytest.fixture
def torch():
    if importlib.util.find_spec("torch") is None:
        pytest.skip("needs PyTorch built for CUDA")


@pytest.fixture
def nvcc():
    if shutil.which("nvcc") is None:
        pytest.skip("needs nvcc")


@pytest.fixture
def ways(nvcc, tmp_path_factory):
    """Builds ways.cu. The value is code that binds it to `gpu`."""
    built = tmp_path_factory.getbasetemp() / "ways.so"
    if not built.exists():
        flags = ["-std=c++20", "-arch=native", "-rdc=true", "-shared", "-Xcompiler=-fPIC", "-lcuda"]
        execute("nvcc", *flags, ROOT / "tests/gpu/ways.cu", "-o", built)
    shutil.copy(built, ".")
    return """
        import ctypes, os, time
        gpu = ctypes.CDLL("./ways.so")
        gpu.set_up()
    """
