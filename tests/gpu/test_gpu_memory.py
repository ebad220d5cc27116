"""Peaks are PyTorch's own to the byte, and the report names each misuse of memory, and is silent once that is fixed."""

import json
import sys
from pathlib import Path

import pytest

from expectations import MEMORY_FAULTS, bytes_by_kind, check_leak, check_memory_fault, check_peaks
from support import ROOT, cli, execute, line_of, python, report, run

PROGRAM = [sys.executable, ROOT / "tests/gpu/memory_program.py"]
MEGABYTE = 1 << 20
TRAINING = """
    import json, torch
    layer = torch.nn.TransformerEncoderLayer(256, 4, batch_first=True, device="cuda")
    optimizer = torch.optim.AdamW(layer.parameters())
    def step(length=128):
        layer(torch.randn(8, length, 256, device="cuda")).square().mean().backward()
        optimizer.step(), optimizer.zero_grad()
    def print_peaks():
        print(json.dumps([torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()]))
"""


@pytest.fixture
def leak(nvcc):
    execute("nvcc", "-std=c++20", "-g", "-O2", "-arch=native", ROOT / "tests/gpu/leak.cu", "-o", "leak", "-lcuda")
    return "./leak"


@pytest.mark.parametrize("name", MEMORY_FAULTS)
def test_each_fault_is_named_and_gone_after_its_fix(torch, name):
    faulty = cli("run", "-o", f"{name}.klt", "--", *PROGRAM, name, status=1 if MEMORY_FAULTS[name][1] else 0)
    fixed = cli("run", "-o", f"{name}-fixed.klt", "--", *PROGRAM, name, "fixed")
    peaks = {name: json.loads(faulty.stdout), f"{name}-fixed": json.loads(fixed.stdout)}
    Path("peaks.json").write_text(json.dumps(peaks))
    check_memory_fault(name, f"{name}.klt", f"{name}-fixed.klt", list(peaks.values()))


def test_a_leak_in_cuda_has_its_line(leak):
    cli("run", "-o", "leak.klt", "--", leak)
    cli("run", "-o", "leak-fixed.klt", "--", leak, "fixed")
    assert check_leak("leak.klt", "leak-fixed.klt")["line"] == line_of("cudaMalloc(&scratch", "gpu/leak.cu")


def test_each_of_cudas_ways_to_allocate_is_seen(leak):
    cli("run", "--", leak, "kinds")
    (device,) = report()["memory"]
    sizes = sorted((part["operator"].split()[0], part["bytes"] / MEGABYTE) for part in device["at_peak"])
    assert sizes == [("cuMemMap", 16), ("cudaMalloc", 2), ("cudaMalloc", 4), ("cudaMallocAsync", 8)]
    assert (device["managed_bytes"], device["pinned_bytes"]) == (32 * MEGABYTE, 64 * MEGABYTE)
    (failure,) = device["out_of_memory"]
    assert (failure["cause"], failure["line"]) == ("size", line_of("cudaMalloc(&refused", "gpu/leak.cu"))


@pytest.mark.alone
def test_another_process_is_blamed_for_what_it_holds(leak):
    cli("run", "--", leak, "crowded")
    failures = [each for device in report(".")["memory"] for each in device["out_of_memory"]]
    assert [(each["cause"], each["requested_bytes"]) for each in failures] == [("another_process", 4000 * MEGABYTE)]


def test_a_failure_outlasts_a_kill_just_after(torch):
    cli("run", "--", *PROGRAM, "killed", status=-9)
    (failure,) = report()["memory"][0]["out_of_memory"]
    assert (failure["cause"], failure["requested_bytes"]) == ("size", 200 * MEGABYTE)


def test_a_graph_has_a_private_pool(torch):
    done = cli("run", "--", *PROGRAM, "graphed")
    device = check_peaks(report(), json.loads(done.stdout))
    assert 32 * MEGABYTE <= device["graph_pool_bytes"] < device["peak_reserved_bytes"]


def test_a_late_start_and_torch_profiler_know_what_came_before(torch):
    code = """
        step(), step(), torch.cuda.reset_peak_memory_stats()
        with kernlight.start():
            step(), step()
        print_peaks()
    """
    peer = """
        step(), step(), torch.cuda.reset_peak_memory_stats()
        with torch.profiler.profile(profile_memory=True) as profile:
            step(), step()
        profile.export_chrome_trace("theirs.json"), print_peaks()
    """
    peaks = [json.loads(python(TRAINING, each).stdout) for each in (code, peer)]
    ours = bytes_by_kind(check_peaks(report(), peaks[0])["at_peak"])
    theirs = bytes_by_kind(check_peaks(report("theirs.json"), peaks[1])["at_peak"])
    assert ours["optimizer_state"] == 2 * ours["parameters"] > 0
    assert theirs["earlier"] == ours["earlier"] + ours["parameters"] + ours["optimizer_state"]
    assert theirs["activations"] == ours["activations"]


@pytest.mark.parametrize("option", ['max_size="1MB"', "overhead=1"])
def test_peaks_stay_exact_when_little_is_kept(torch, option):
    code = """
        for number in range(600):
            step(1024 if number == 20 else 128)
        print_peaks()
    """
    done = python(f"kernlight.start({option})", TRAINING, code)
    found = report()
    assert "discarded" in str(found["files"][0]["notes"]) or option == "overhead=1"
    assert "untraced" in bytes_by_kind(check_peaks(found, json.loads(done.stdout))["at_peak"]) or option == "overhead=1"


def test_compiled_code_allocates_for_its_modules_and_lines(torch):
    code = """
        import torch
        class Model(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.up = torch.nn.Linear(256, 4096)
            def forward(self, x):
                return self.up(x).sin()
        torch.compile(Model().cuda())(torch.ones(8192, 256, device="cuda"))
    """
    run(code, env={"TORCHINDUCTOR_COMPILE_THREADS": "1"})
    large = [part for part in report()["memory"][0]["at_peak"] if part["bytes"] >= 8192 * 4096 * 4]
    assert ("up", 8) in [(part["module"], part["line"]) for part in large]
