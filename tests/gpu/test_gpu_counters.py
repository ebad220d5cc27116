"""Counters on a real GPU, which serve one process at a time."""

import sys
from pathlib import Path

import pytest

from expectations import FLAWS, check_flaw, check_four_kernels
from support import ROOT, cli, execute, messages, python, report

pytestmark = [pytest.mark.usefixtures("torch", "test_modules"), pytest.mark.alone]


def test_an_ordinary_run_gives_the_known_figures():
    cli("run", "--mode", "counters", "--", sys.executable, ROOT / "tests/gpu/counters_program.py")
    check_four_kernels("kernlight.klt")


def test_the_top_finding_names_each_flaw_and_none_fires_on_a_twin(nvcc, monkeypatch):
    flags = ["-arch=native", "-lineinfo", "-shared", "-Xcompiler=-fPIC"]
    execute("nvcc", *flags, ROOT / "tests/gpu/flaws.cu", "-o", "flaws.so")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/gpu"), prepend=":")
    assert messages(execute(sys.executable, ROOT / "tests/gpu/flaws_program.py")) == []
    ratios = {name: check_flaw(".", name) for name in FLAWS}
    assert all(0.5 < each < 2 for each in ratios.values()), ratios


def test_counters_go_with_pc_sampling_graphs_overlap_and_a_rival():
    code = """
        import subprocess, sys, time, planted, torch
        x, a = torch.zeros(1 << 26, device="cuda"), torch.randn(4096, 4096, device="cuda", dtype=torch.float16)
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        scale = lambda: planted.normalize[(1 << 14,)](x, 4096)
        def repeat(seconds, work):
            began = time.perf_counter()
            while time.perf_counter() - began < seconds:
                [work() for _ in range(10)], torch.cuda.synchronize()
        def side_by_side():
            planted.chain[(132,)](x, 4000)
            with torch.cuda.stream(stream):
                planted.straggle[(132,)](x, 256, 600_000, num_warps=8)
        scale(), a @ a, side_by_side(), torch.cuda.synchronize()
        with kernlight.start("turns", mode=["counters", "pcsampling"]):
            repeat(1.5, lambda: (scale(), a @ a))
        with kernlight.start("graph", mode="counters"):
            scale()
            with torch.cuda.graph(graph):
                for _ in range(10):
                    scale(), time.sleep(0.02)
            repeat(0.2, graph.replay), repeat(0.3, side_by_side)
            subprocess.run([sys.executable, "-m", "kernlight", "run", "-o", "rival.klt", "--mode", "counters", "--",
                            sys.executable, "rival.py"], check=True)
        with kernlight.start("once", mode="counters"):
            scale()
    """
    Path("rival.py").write_text((ROOT / "examples/driver_only.py").read_text())
    python(code)
    for name in ["turns", "graph", "once"]:
        found = report(f"{name}.klt")
        scale = found.kernels["normalize"]["counters"]
        assert found["complete"] and scale["dram_read_bytes"] == pytest.approx(1 << 28, rel=0.05), (name, scale)
        assert scale["unit"] == "dram" and [row for row in found["findings"] if row["kernel"] == "normalize"] == []
    assert "normalize" in [row["kernel"] for row in report("turns.klt")["samples"]]
    assert report("graph.klt").kernels["chain"]["counters"]["left_out"] == "overlap"
    assert report("rival.klt").kernels["add_one"]["total_ns"] and "cannot read counters" in report("rival.klt").warnings


def test_counters_outlive_a_reset_of_the_device_and_let_the_program_exit(nvcc):
    Path("main.cu").write_text(f"""
        #include "{ROOT}/tests/gpu/flaws.cu"
        int main() {{
          for (int flaw = 0; flaw < 2; ++flaw) {{
            float* x = nullptr;
            cudaMalloc(&x, 2 * sizeof(float) * count);
            for (int turn = 0; turn < 1000; ++turn) launch<true>(flaw, x, x + count);
            if (cudaDeviceSynchronize() != cudaSuccess || (flaw == 0 && cudaDeviceReset() != cudaSuccess)) return 1;
          }}
        }}
    """)
    execute("nvcc", "-arch=native", "main.cu", "-o", "main")
    cli("run", "--mode", "counters", "--", "./main", timeout=30)
    found = report()
    assert found["complete"] and len(found["kernels"]) == 2
    assert [row["counters"]["dram_read_bytes"] for row in found["kernels"]] == [pytest.approx(1 << 28, rel=0.05)] * 2
