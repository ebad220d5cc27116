import functools
import importlib.util
import shutil

import pytest

from support import cli


@functools.cache
def why_no_gpu():
    lines = cli("doctor").stdout.splitlines()
    return next((line for line in lines if line.split()[:2] in (["NO", "driver"], ["NO", "GPU"])), None)


@pytest.fixture(autouse=True)
def gpu():
    if why_no_gpu():
        pytest.skip("needs a GPU: " + why_no_gpu().split(maxsplit=2)[2])


@pytest.fixture
def torch():
    if importlib.util.find_spec("torch") is None:
        pytest.skip("needs PyTorch built for CUDA")


@pytest.fixture
def nvcc():
    if shutil.which("nvcc") is None:
        pytest.skip("needs nvcc")
