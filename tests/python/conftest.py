import importlib.util
import os
import sys
from pathlib import Path

import pytest
from browsing import browser, view  # noqa: F401


@pytest.fixture(autouse=True)
def no_real_gpu(monkeypatch):
    """These tests behave the same on every machine."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    for name in ["RANK", "WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"]:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def fake_gpu(no_real_gpu, monkeypatch):
    """Programs get the fake of tests/fake_cuda as their driver and CUPTI. The value is code that binds it to `gpu`."""
    folder = os.environ.get("KERNLIGHT_FAKE_CUDA")
    if not folder:
        pytest.skip("needs the fake GPU that ./dev test builds")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setenv("LD_LIBRARY_PATH", folder, prepend=":")
    monkeypatch.setenv("KERNLIGHT_CUPTI", str(Path(folder) / "libcuda.so.1"))
    return """
        import ctypes
        gpu = ctypes.CDLL("libcuda.so.1")
        gpu.fake_cupti_is_attached.restype = gpu.fake_capture_was_broken.restype = ctypes.c_bool
        def launch(name, ns=100, stream=7):
            gpu.fake_launch(name.encode(), ctypes.c_uint64(ns), stream)
    """


@pytest.fixture
def nvtx_headers():
    return next(Path(sys.prefix).glob("lib/*/site-packages/nvidia/cu13/include"), None) or pytest.skip("needs NVTX")


@pytest.fixture
def triton(fake_gpu, test_modules):
    """Code that sets up the real Triton on the fake GPU. `pointer()` is an argument that needs no PyTorch."""
    if importlib.util.find_spec("triton") is None:
        pytest.skip("needs Triton")
    return """
        import triton, triton.language as tl, fake_triton, kernels
        from fake_triton import gpu
        class pointer:
            def __init__(self, dtype=tl.float32, address=4096):
                self.dtype, self.data_ptr = dtype, lambda: address
        x = pointer()
    """


@pytest.fixture
def torch(triton):
    """The same, and PyTorch. Its tensors are on the CPU."""
    if importlib.util.find_spec("torch") is None:
        pytest.skip("needs PyTorch")
    return triton + "    import torch\n"


@pytest.fixture(params=["installed", "oldest", "newest"])
def any_triton(request, triton, monkeypatch):
    if request.param != "installed":
        folder = os.environ.get(f"KERNLIGHT_{request.param.upper()}_TRITON")
        if not folder:
            pytest.skip("needs the other versions of Triton that ./dev test installs")
        monkeypatch.setenv("PYTHONPATH", folder, prepend=":")
    return triton
