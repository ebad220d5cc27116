"""CUPTI comes and goes while a program runs: for a budget, for `control`, and for a pause."""

import json
from pathlib import Path

import pytest

from support import STAYS, cli, execute, python, report, run

# One thread of kernlight's lives only while it traces.
IS_TRACED = """
    import json, os, time, kernlight
    def is_traced():
        for thread in os.listdir("/proc/self/task"):
            try:
                if open(f"/proc/self/task/{thread}/comm").read() == "kernlight-cupti\\n":
                    return True
            except OSError:
                pass
        return False
"""

# Each graph is replayed for 37 steps, so some are made in a burst and some between two, and most outlive one.
GRAPHS = """
    callback = ctypes.CFUNCTYPE(None)
    def loop(steps):
        traced, seen = 0, []
        for step in range(steps):
            if step % 37 == 0:
                made = step
                twice = kernlight.scope(f"captured {made}")(lambda: (gpu.launch(1), gpu.launch(1)))
                gpu.capture(callback(twice), False)
                seen += [made] * is_traced()
            kernlight.scope(f"replay {made}")(gpu.replay)()
            time.sleep(0.001)
            traced += is_traced()
            kernlight.step()
        print(json.dumps([traced, seen]))
"""


def check_graphs(found, seen):
    placed = {path: count for path, count in found.column("kernels").items() if "/" in path and count}
    assert found["complete"] and {path.split()[1].split("/")[0] == path.split()[2] for path in placed} <= {True}
    for made in seen:
        assert placed[f"replay {made}/captured {made}"] == found.scopes[f"replay {made}"]["kernels"]


@pytest.mark.alone
def test_graphs_made_before_in_and_between_bursts_lose_and_misplace_no_kernel(ways):
    done = python(ways, IS_TRACED, GRAPHS, "with kernlight.start(overhead=100): loop(1500)")
    (traced, seen), found = json.loads(done.stdout), report()
    assert found["overhead"]["bursts"] >= 5 and 0 < len(seen) < 41
    assert found.kernels["work"]["count"] == 2 * traced
    check_graphs(found, seen)


@pytest.mark.alone
def test_bursts_beside_threads_that_launch_and_replay(ways):
    code = "with kernlight.start(overhead=100): gpu.beside_threads(callback(lambda: loop(1500)))"
    done = python(ways, IS_TRACED, GRAPHS, code, "gpu.finish()")
    assert done.stderr.count(STAYS) == 1 and report()["overhead"]["bursts"] >= 2
    check_graphs(report(), [])


def test_a_training_loop_is_free_of_cupti_between_bursts(torch):
    code = """
        import torch
        model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.GELU(), torch.nn.Linear(256, 256)).cuda()
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)
        data = torch.utils.data.TensorDataset(torch.randn(4 * 600, 256))
        graph, count, traced = torch.cuda.CUDAGraph(), torch.zeros(1, dtype=torch.int64, device="cuda"), 0
        for step, (batch,) in enumerate(torch.utils.data.DataLoader(data, 4, num_workers=1, pin_memory=True)):
            if step == 1:
                with torch.cuda.graph(graph), kernlight.scope("captured"):
                    count += 1
            if step >= 1:
                graph.replay()
            model(batch.cuda(non_blocking=True)).sum().backward()
            time.sleep(0.01)
            traced += is_traced()
            optimizer.step()
            optimizer.zero_grad()
        assert count.item() == 599 and traced < 500, traced
    """
    done = run(IS_TRACED, code, flags=["--overhead", "5"])
    found = report()
    steps = found["steps"]
    assert found["complete"] and "may not be kept" not in done.stderr
    assert (steps["found_by"], steps["count"]) == ("optimizer", 600) and steps["steady"] >= 4
    gelu = [row["count"] for name, row in found.kernels.items() if "Gelu" in name]
    assert gelu == [found.scopes["captured"]["kernels"]] * 2


def test_the_profiler_calls_of_pytorch_and_a_pause_open_and_close_a_window(torch):
    code = """
        import torch
        x, graph = torch.ones(8, device="cuda"), torch.cuda.CUDAGraph()
        def rest():
            for _ in range(1000):
                x.cos(), time.sleep(0.01)
                if not is_traced():
                    return
            raise SystemExit("it is still traced")
        rest()
        torch.cuda.profiler.start(), x.sin(), torch.cuda.profiler.stop()
        rest()
        with torch.cuda.graph(graph):
            x += 1
            kernlight.activate()
            x *= 2
        graph.replay()
        kernlight.deactivate()
        rest()
        assert x[0].item() == 4
    """
    done = run(IS_TRACED, code, flags=["--idle"])
    found = report()
    assert STAYS not in done.stderr and found["complete"]
    assert sum(row["count"] for row in found["kernels"]) == 3 and "sin" in str(list(found.kernels))


def test_the_profiler_calls_of_a_cuda_program_open_and_close_a_window(nvcc):
    Path("window.cu").write_text("""
        #include <cuda_profiler_api.h>
        extern "C" __global__ void outside() {}
        extern "C" __global__ void within() {}
        int main() {
          for (int round = 0; round < 3; ++round) {
            outside<<<1, 1>>>();
            if (cudaProfilerStart() != cudaSuccess) return 1;
            within<<<1, 1>>>();
            if (cudaProfilerStop() != cudaSuccess) return 1;
          }
          return cudaDeviceSynchronize();
        }
    """)
    execute("nvcc", "-arch=native", "window.cu", "-o", "window")
    cli("run", "--idle", "--", "./window")
    assert report()["complete"] and {name: row["count"] for name, row in report().kernels.items()} == {"within": 3}


def test_control_starts_and_stops_a_job_that_keeps_launching(ways):
    code = """
        import subprocess, sys
        for action in ["start", "stop"] * 3:
            asked = subprocess.Popen([sys.executable, "-m", "kernlight", "control", "kernlight.klt", action])
            while asked.poll() is None:
                gpu.launch(1), gpu.finish()
            assert asked.returncode == 0
            kernlight.scope(action)(gpu.launch)(1)
            deadline = time.monotonic() + 10
            while action == "stop" and is_traced():
                assert time.monotonic() < deadline
                gpu.launch(1), gpu.finish()
    """
    run(ways, IS_TRACED, code, flags=["--idle"])
    assert report()["complete"] and report().column("kernels") == {"start": 3}


@pytest.mark.parametrize("flags", [[], ["--overhead", "50"]])
def test_top_shows_the_steps_and_kernels_of_a_job_that_keeps_launching(ways, flags):
    code = """
        import subprocess, sys, time, kernlight
        screen, deadline = "", time.monotonic() + 30
        while "A mean" not in screen and time.monotonic() < deadline:
            for _ in range(300):
                gpu.launch(1), gpu.finish(), time.sleep(0.002), kernlight.step()
            top = [sys.executable, "-m", "kernlight", "top", "--once"]
            screen = subprocess.run(top, capture_output=True, text=True).stdout
        print(screen)
    """
    screen = run(ways, code, flags=flags).stdout
    (kernel,) = report().kernels
    assert "kernlight.klt: running" in screen and "A mean" in screen and kernel in screen and "WARNING" not in screen
