"""Allocations on the fake GPU: CUDA's own, and those of a stand-in for PyTorch's allocator."""

import importlib.util
import os
from pathlib import Path

import pytest

import kernlight
from support import ROOT, cli, execute, python, report, run, trace

MB = 1_000_000


@pytest.fixture
def cuda(fake_gpu):
    return f"""{fake_gpu}
        import kernlight, os, time
        MB = 1_000_000
        gpu.fake_malloc.restype = ctypes.c_uint64
        def malloc(size):
            return gpu.fake_malloc(ctypes.c_uint64(size))
        def free(address):
            gpu.fake_free(ctypes.c_uint64(address))
    """


@pytest.fixture
def tensors(cuda, torch, tmp_path_factory):
    """The code binds `allocate` and `release` without a frame of their own, so that the caller's line is the site."""
    built = tmp_path_factory.getbasetemp() / "libc10_cuda_fake.so"
    if not built.exists():
        c10 = Path(importlib.util.find_spec("torch").origin).parent / "lib/libc10.so"
        driver = Path(os.environ["KERNLIGHT_FAKE_CUDA"]) / "libcuda.so.1"
        execute(
            "c++", "-std=c++20", "-shared", "-fPIC", ROOT / "tests/python/fake_allocator.cpp", c10, driver, "-o", built
        )
    return f"""{cuda}
        import torch
        allocator = ctypes.CDLL("{built}")
        allocate, release = allocator.allocate, allocator.release
        allocate.argtypes, allocate.restype, release.argtypes = [ctypes.c_int64], ctypes.c_void_p, [ctypes.c_void_p]
    """


def memory_of(*arguments):
    (device,) = report(*arguments)["memory"]
    assert sum(part["bytes"] for part in device["at_peak"]) == device["peak_allocated_bytes"]
    return device


def parts_of(device, key):
    return {part[key]: part["bytes"] for part in device["at_peak"]}


def test_cudas_own_allocations_have_a_peak_and_can_be_left_out(cuda):
    code = """
        first = malloc(100 * MB)
        second = malloc(30 * MB)
        free(first), free(0), free(12345)
        malloc(50 * MB)
    """
    run(cuda, code)
    device = memory_of()
    assert (device["peak_allocated_bytes"], device["peak_reserved_bytes"]) == (130 * MB, 130 * MB)
    assert device["peaks_are_exact"] and device["total_bytes"] == 10_000 * MB and device["out_of_memory"] == []
    levels = [each["args"]["bytes"] for each in trace() if each["name"] == "GPU 0 memory, from CUDA"]
    assert levels == [100 * MB, 130 * MB, 30 * MB, 80 * MB]
    assert kernlight.load("kernlight.klt")["allocations"]["bytes"].to_pylist() == [
        0,
        100 * MB,
        30 * MB,
        100 * MB,
        50 * MB,
    ]
    run(cuda, code, flags=["--no-memory"])
    assert report()["memory"] == []


def test_a_leak_in_native_code_has_its_line_while_the_program_is_the_same(fake_gpu):
    source = """#include "fake_cuda.hpp"
        void grow() { fake_malloc(20000000); }
        int main() {
          for (int round = 0; round < 40; ++round) {
            grow();
            fake_free(fake_malloc(20000000));
            fake_launch("first", 100, 7), fake_launch("second", 100, 7);
            fake_wait(20);  // allocations are timed to a microsecond, and a real launch takes several
          }
        }
    """

    def build(text):
        Path("leak.cpp").write_text(text)
        driver = Path(os.environ["KERNLIGHT_FAKE_CUDA"]) / "libcuda.so.1"
        execute("c++", "-g", f"-I{ROOT}/tests/fake_cuda", "leak.cpp", driver, "-o", "leak")

    build(source)
    cli("run", "--", "./leak")
    (found,) = [each for each in report()["findings"] if each["rule"] == "memory_growth"]
    assert "20.0 MB a step, from cudaMalloc by grow (called from leak.cpp:5)" in found["evidence"]
    assert (Path(found["file"]).name, found["line"]) == ("leak.cpp", 2)
    assert memory_of()["growth"][0]["runs_out_at_step"] == 499
    build("\n" + source)
    (growth,) = memory_of()["growth"]
    assert (growth["operator"], growth["line"]) == ("cudaMalloc by grow (called from main)", None)


@pytest.mark.parametrize(("others", "cause"), [(0, "size"), (8000, "another_process")])
def test_a_failure_is_on_disk_before_the_program_can_be_killed(cuda, others, cause):
    code = f"""
        gpu.fake_occupy(ctypes.c_uint64({others} * MB))
        while malloc(900 * MB): pass
        os.kill(os.getpid(), 9)
    """
    run(cuda, code, status=-9)
    (failure,) = memory_of()["out_of_memory"]
    assert (failure["cause"], failure["requested_bytes"], failure["went_on"]) == (cause, 900 * MB, False)
    assert cli("report").stdout.startswith("OUT OF MEMORY on GPU 0")


def test_a_library_that_frees_its_cache_and_asks_again_has_not_run_out(cuda):
    run(cuda, "cache = malloc(6000 * MB)\nwhile not malloc(5000 * MB): free(cache)")
    assert memory_of()["out_of_memory"] == []


def test_cudas_own_peak_is_a_bound_when_some_allocations_were_not_seen(cuda):
    python(cuda, "malloc(500 * MB)\nwith kernlight.start(): malloc(10 * MB)")
    assert not memory_of()["peaks_are_exact"]
    assert "peaks at no less than 10.0 MB" in cli("report").stdout


def test_blocks_have_their_module_and_line_whichever_thread_releases_them(tensors):
    code = """
        import threading
        class Head(torch.nn.Module):
            def forward(self):
                return allocate(64 * MB)
        model = torch.nn.ModuleDict({"head": Head()})
        model.forward = lambda: model["head"]()
        before = allocate(7 * MB)
        with kernlight.start():
            for _ in range(2000):
                other = threading.Thread(target=release, args=[model()])
                other.start(), other.join()
            release(before)
    """
    python(tensors, code)
    device = memory_of()
    assert (device["peak_allocated_bytes"], device["peak_reserved_bytes"]) == (71 * MB, 71 * MB)
    assert parts_of(device, "kind") == {"activations": 64 * MB, "earlier": 7 * MB}
    line = Path("program.py").read_text().splitlines().index("        return allocate(64 * MB)") + 1
    assert [(part["module"], part["line"]) for part in device["at_peak"]] == [("head", line), (None, None)]
    assert device["outside_bytes"] == 0 and device["growth"] == []


def test_each_session_begins_with_what_is_live(tensors):
    code = """
        first = kernlight.start("first")
        old = allocate(10 * MB)
        with kernlight.start("second"):
            release(allocate(5 * MB))
        first.deactivate()
        release(old), release(allocate(900 * MB)), allocate(3 * MB)
        first.activate()
        allocate(20 * MB)
    """
    python(tensors, code)
    second, first = memory_of("second.klt"), memory_of("first.klt")
    assert sorted(part["bytes"] for part in second["at_peak"] if part["line"]) == [5 * MB, 10 * MB]
    assert parts_of(first, "kind") == {"other": 20 * MB, "earlier": 3 * MB}
    assert second["peaks_are_exact"] and not first["peaks_are_exact"]


def test_a_cap_keeps_the_peak_and_the_balance(tensors):
    code = """
        kernlight.start(max_size="1MB")
        allocate(10 * MB), release(allocate(500 * MB))
        for number in range(25_000):
            with kernlight.scope("noise", {"text": os.urandom(60).hex()}):
                release(allocate(2 * MB))
    """
    python(tensors, code)
    assert "discarded" in str(report()["files"][0]["notes"])
    device = memory_of()
    assert (device["peak_allocated_bytes"], device["peak_reserved_bytes"]) == (510 * MB, 512 * MB)
    assert device["peaks_are_exact"] and device["peak"]["line"] is not None
    kinds = [(part["kind"], part["bytes"], bool(part["line"])) for part in device["at_peak"]]
    assert kinds == [("untraced", 498 * MB, False), ("other", 10 * MB, True), ("other", 2 * MB, True)]


def test_peaks_and_failures_between_bursts_are_kept(tensors):
    code = """
        kernlight.start(overhead=0.01)
        for number in range(50):
            release(allocate((700 if number == 30 else 2) * MB))
            allocate(20_000 * MB) if number == 40 else kernlight.step()
    """
    python(tensors, code)
    device = memory_of()
    assert (device["peak_allocated_bytes"], device["peak"]["step"], device["peaks_are_exact"]) == (700 * MB, 30, True)
    (failure,) = device["out_of_memory"]
    assert (failure["step"], failure["requested_bytes"], failure["cause"]) == (40, 20_000 * MB, "size")


def test_a_peak_between_bursts_outlasts_the_cap(tensors):
    code = """
        kernlight.start(overhead=0.01, max_size="1MB")
        release(allocate(700 * MB))
        largest = 0
        while (size := os.path.getsize("kernlight.klt")) >= largest:
            largest = size
            for _ in range(1000):
                kernlight.step()
    """
    python(tensors, code)
    assert "discarded" in str(report()["files"][0]["notes"])
    assert memory_of()["peak_allocated_bytes"] == 700 * MB
