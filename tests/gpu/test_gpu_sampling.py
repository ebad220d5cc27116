"""PC sampling on a real GPU. A GPU's counters serve one process at a time."""

import sys
from pathlib import Path

import pytest

from expectations import FINDINGS, check_finding, check_stalls, check_stalls_in_cuda
from support import ROOT, cli, execute, kernel_report, messages, python, report

pytestmark = [pytest.mark.usefixtures("torch", "test_modules"), pytest.mark.alone]


def test_planted_stalls_in_triton_are_on_top():
    assert messages(execute(sys.executable, ROOT / "tests/gpu/stalls_program.py")) == []
    check_stalls("stalls.klt", "planted.py")


def test_planted_stalls_in_cuda_are_on_top(nvcc):
    execute("nvcc", "-arch=native", "-lineinfo", f"-I{ROOT}/include", ROOT / "tests/gpu/stalls.cu", "-o", "stalls")
    cli("run", "--mode", "pcsampling:serialized=true", "--", "./stalls")
    check_stalls_in_cuda("kernlight.klt")


def test_each_finding_fires_on_its_fault_alone():
    execute(sys.executable, ROOT / "tests/gpu/findings_program.py")
    for name in FINDINGS:
        check_finding(".", name)


def test_sampling_goes_with_probes_graphs_pauses_overflow_and_a_rival():
    code = """
        import subprocess, sys, time, planted, torch
        import kernlight.proton as proton
        x, a = torch.zeros(1056 * 128, device="cuda"), torch.randn(4096, 4096, device="cuda", dtype=torch.float16)
        out, graph = torch.zeros(256, device="cuda", dtype=torch.int32), torch.cuda.CUDAGraph()
        chain = lambda: planted.chain[(1056,)](x, 10_000)
        chain(), a @ a
        with kernlight.start("both", mode=["auto", "pcsampling:interval=65536"]) as session:
            with torch.cuda.graph(graph):
                planted.straggle[(132,)](out, 32, 1_000_000, num_warps=8)
                time.sleep(0.2)
            for _ in range(10):
                graph.replay(), a @ a
            torch.cuda.synchronize(), time.sleep(0.3), session.deactivate()
            chain(), torch.cuda.synchronize(), time.sleep(0.3), session.activate()
            subprocess.run([sys.executable, "-m", "kernlight", "run", "-o", "rival.klt", "--mode", "pcsampling", "--",
                            sys.executable, "rival.py"], check=True)
        with kernlight.start("long", mode="pcsampling:interval=128"):
            for _ in range(300):
                chain()
            torch.cuda.synchronize(), time.sleep(1), chain()
        with kernlight.start("busy", mode="pcsampling"):
            planted.chain[(4,)](x, 5_000_000)
            for _ in range(300):
                chain()
        proton.start("proton", mode="pcsampling")
        chain()
        proton.finalize()
    """
    rival = (ROOT / "examples/driver_only.py").read_text() + "import time\ntime.sleep(1)\nlaunch('add_one')"
    Path("rival.py").write_text(rival)
    done = python(code)
    print(done.stderr)
    both = report("both.klt")
    assert both["complete"] and both["probes"][0]["launches"] == 10
    gemm = next(name for name in both.kernels if name != "straggle" and both.kernels[name]["count"] == 10)
    assert {"straggle", gemm} <= {row["kernel"] for row in both["samples"]} <= set(both.kernels)
    assert "-lineinfo" in cli("report", "both.klt", "--kernel", gemm).stdout
    assert kernel_report("straggle", "both.klt")["samples"][0]["lines"]
    assert report("rival.klt").kernels["add_one"]["total_ns"] and "cannot sample PCs" in report("rival.klt").warnings
    assert "interval=65536" in report("long.klt").warnings and 65536 in report("long.klt")["samples"][0]["periods"]
    assert report("busy.klt")["complete"] and report("busy.klt")["samples"][0]["periods"] == [1024, 65536]
    assert kernel_report("chain", "proton.klt")["samples"][0]["periods"] == [1024]
