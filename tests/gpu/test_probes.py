"""Probes on a real GPU."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from expectations import check_probes_program, sites_of
from support import ROOT, cli, execute, hatchet, kernel_report, messages, program, python, report, trace

pytestmark = pytest.mark.usefixtures("torch", "test_modules")

START = """
    import kernels, probed, torch, triton
    kernlight.language.enable_semantic("triton")
    x = torch.randn(4 * 1024, device="cuda")
    def loops(rounds=10, delay=20_000, calls=False, ctas=4):
        out = torch.zeros(ctas * 1024 + 1, device="cuda")
        probed.loops[(ctas,)](x, out, rounds, delay, calls, num_warps=32 if rounds == 2 else 8)
        return out
    def record(name, mode, *args, times=1, **options):
        clean = loops(*args, **options)
        with kernlight.start(name, mode=mode):
            for _ in range(times):
                assert torch.equal(loops(*args, **options), clean), name
"""


def probes_in(name, kernel="loops"):
    (found,) = kernel_report(kernel, f"{name}.klt")["probes"]
    return found


def counts_in(name, kernel="loops"):
    return {path: site["count"] for path, site in sites_of(probes_in(name, kernel)).items()}


def warps_in(name):
    return sorted({event["args"]["warp"] for event in trace(f"{name}.klt") if event["cat"] == "warp"})


@pytest.mark.alone
def test_every_buffer_keeps_exact_counts_and_a_known_delay():
    code = """
        for strategy in ["circular", "flush", "accumulate"]:
            for buffer in ["shared", "global"]:
                for calls in [False, True]:
                    mode = f"default:buffer_strategy={strategy}:buffer_type={buffer}"
                    record(f"{strategy}-{buffer}-{calls}", mode, 1000 if strategy != "circular" else 10, calls=calls)
        record("overwritten", "default:buffer_size=1024", 100)
    """
    assert messages(python(START, code)) == []
    for strategy, rounds in [("circular", 10), ("flush", 1000), ("accumulate", 1000)]:
        for buffer in ["shared", "global"]:
            for calls in [False, True]:
                name = f"{strategy}-{buffer}-{calls}"
                found = probes_in(name)
                expected = {"delay": 32, "round": 32 * rounds, "round/odd": 16 * rounds}
                assert counts_in(name) == expected | ({"called": 32 * rounds} if calls else {}), name
                assert (found["tracks"], found["lost"], report(f"{name}.klt")["complete"]) == (32, 0, True), name
                assert sites_of(found)["delay"]["cycles"] / 32 == pytest.approx(20_000, rel=0.05), name
                assert found["buffer_type"] == ("global" if calls and strategy == "accumulate" else buffer), name
    found = probes_in("overwritten")
    assert (found["buffer_events"], counts_in("overwritten")["delay"]) == (16, 0)
    assert found["lost"] + 2 * sum(counts_in("overwritten").values()) == 32 * 302
    assert report("overwritten.klt")["dropped"] == 32 * (302 - 16)


def test_each_choice_of_units_and_launches_shows():
    code = """
        for granularity in kernlight.mode.granularities:
            record(granularity, kernlight.mode.Default(granularity=granularity), 2)
        record("selective", "default:granularity=warp_2:sampling_strategy=selective:sampling_options=0,2")
        record("ctas", "default:ctas=1-2")
        record("every", "default:every=3", times=7)
        record("kernels", "default:kernels=other")
    """
    assert messages(python(START, code)) == []
    sizes = {"cta": 32, "warp": 1, "warp_2": 2, "warp_4": 4, "warp_8": 8, "warp_group": 4}
    for name, size in (sizes | {f"warp_group_{groups}": 4 * groups for groups in (2, 4, 8)}).items():
        assert warps_in(name) == list(range(0, 32, size)), name
    assert warps_in("selective") == [0, 4]
    assert {event["args"]["cta"] for event in trace("ctas.klt") if event["cat"] == "warp"} == {1, 2}
    every = probes_in("every")
    assert (every["launches"], every["launch_ns"]["clean"] > 0, every["registers"]["clean"] > 0) == (3, True, True)
    assert report("kernels.klt")["probes"] == []


@pytest.mark.alone
def test_each_optimization_shows():
    code = """
        for each in ["", "time_shift", "sched_stores", "sched_barriers"]:
            record(each or "none", f"default:optimizations={each}", 10, 0)
        record("summed", "default:buffer_strategy=accumulate:optimizations=time_shift,clock32")
        # It runs for longer than 32 bits of cycles.
        with kernlight.start("clock32", mode="default:optimizations=clock32:ctas=0"):
            for _ in range(3):
                loops(1, 1_500_000_000)
    """
    assert messages(python(START, code)) == []
    cycles = {}
    for name in ["none", "time_shift", "sched_stores", "sched_barriers", "summed"]:
        assert counts_in(name) == {"delay": 32, "round": 320, "round/odd": 160}, name
        cycles[name] = sites_of(probes_in(name))["round"]["cycles"] / 320
    print(cycles, probes_in("time_shift")["probe_cycles"])
    assert probes_in("none")["probe_cycles"] is None and 0 < probes_in("time_shift")["probe_cycles"] < 200
    assert cycles["time_shift"] < cycles["none"]
    ptx = cli("report", "sched_stores.klt", "--kernel", "loops", "--stage", "ptx").stdout
    assert "[%kl_c]" not in ptx.split("kernlight enter")[1].split("kernlight exit")[0]
    delay = sites_of(probes_in("clock32"))["delay"]["track_cycles"]
    assert (delay["min"], delay["max"]) == pytest.approx((1.5e9, 1.5e9), rel=0.05)


def test_a_full_pool_counts_what_it_drops_and_goes_on():
    code = """
        import time
        x = torch.randn(256 * 1024, device="cuda")
        for buffer in ["shared", "global"]:
            with kernlight.start(buffer, mode=f"default:buffer_strategy=flush:buffer_type={buffer}:memory_cap=1048576"):
                for _ in range(20):
                    loops(100, 0, ctas=256)
                torch.cuda.synchronize()
                time.sleep(0.5)
                for _ in range(20):
                    loops(100, 77_000, ctas=4)
                    time.sleep(0.03)
    """
    python(START, code)
    for buffer in ["shared", "global"]:
        found, kept = report(f"{buffer}.klt"), sum(counts_in(buffer).values())
        assert "pool was full" in found.warnings
        assert 0 <= (20 * 260 * 8) * 302 - 2 * kept - found["dropped"] <= 2 * probes_in(buffer)["tracks"]
        events = trace(f"{buffer}.klt")
        assert sum(each["name"] == "delay" and each["args"]["cycles"] >= 77_000 for each in events) == 20 * 32


def test_streams_graphs_and_partitions_land_in_their_own_launches():
    assert len(messages(cli("run", "--mode", "mma", "--", sys.executable, ROOT / "tests/gpu/probes_program.py"))) == 2
    check_probes_program("kernlight.klt")


def test_a_graph_keeps_its_probes_and_triton_goes_back_to_the_clean_kernel():
    code = """
        import kernlight.proton as proton
        clean, graph = loops(), torch.cuda.CUDAGraph()
        proton.start("first", backend="instrumentation", mode=proton.mode.Default())
        with torch.cuda.graph(graph):
            out = loops()
        graph.replay()
        proton.finalize()
        for _ in range(100):
            graph.replay()
        with kernlight.start("after"):
            assert torch.equal(loops(), clean) and torch.equal(out, clean)
    """
    assert messages(python(START, code)) == []
    assert hatchet("first.hatchet")["ROOT/<captured_at>/loops/delay"]["normalized_cycles"] == pytest.approx(
        20_000, 0.05
    )
    after = report("after.klt")
    assert (after["probes"], after["compilations"][0]["options"]["instrumentation_mode"]) == ([], "")


def test_inductors_kernels_get_probes_and_its_cache_stays_clean():
    code = """
        import torch
        compiled = torch.compile(lambda rows: rows.softmax(-1) + rows.cumsum(-1))
        rows = torch.randn(64, 4096, device="cuda")
        with kernlight.start(mode="auto"):
            outs = [compiled(rows) for _ in range(3)]
        with kernlight.start("after"):
            assert torch.equal(compiled(rows), outs[-1])
    """
    assert messages(python(code, env={"TORCHINDUCTOR_COMPILE_THREADS": "1"})) == []
    found = report()["probes"]
    assert found and all(each["launches"] == 3 and each["sites"][0]["count"] > 0 for each in found)
    assert not any(row["options"]["instrumentation_mode"] for row in report("after.klt")["compilations"])


@pytest.mark.parametrize("mode", ["auto", "default:buffer_strategy=flush:buffer_size=16384"])
@pytest.mark.alone
def test_cuda_kernels_have_dormant_probes_until_they_are_recorded(nvcc, mode):
    source = ROOT / "tests/gpu/probed.cu"
    execute("nvcc", "-arch=native", f"-I{ROOT}/include", source, "-o", "plain")
    cli("compile", "--mode", mode, "--", "nvcc", "-arch=native", source, "-o", "probed")
    expected = execute("./plain").stdout
    assert execute("./probed", timeout=20).stdout == expected and expected.startswith("cudaSuccess")
    done = cli("run", "--", "./probed", timeout=30)
    assert (done.stdout, len(messages(done)), report()["complete"]) == (expected, 2, True)
    assert set(report().kernels) == {"delay", "uneven", "void straggler<128>()"} and len(report()["transfers"]) == 1
    delay = sites_of(probes_in("kernlight", "delay"))["delay"]
    assert (delay["count"], delay["cycles"] / 24) == (24, pytest.approx(100_000, rel=0.05))
    counts = counts_in("kernlight", "uneven")
    assert [counts[each] for each in ("round", "round/even", "mix")] == [30 * 100, 30 * 50, 30 * 150]
    assert probes_in("kernlight", "uneven")["launches"] == 5
    if mode == "auto":
        (wait,) = probes_in("kernlight", "straggler")["sites"]
        assert re.fullmatch(r"bar.sync probed.cu:\d+", wait["path"][0])
        assert wait["by_warp"]["0"] == pytest.approx(50_000, rel=0.05) and wait["by_warp"]["3"] < 1000
    cli("run", "--mode", "default:every=2:ctas=1:kernels=delay", "--", "./probed", timeout=30)
    assert [(each["kernel"], each["tracks"]) for each in report()["probes"]] == [("delay", 4)]


def test_a_launch_with_nothing_to_spare_works_with_probes_or_runs_clean(nvcc):
    for flags, probed in [([], {"many_registers"}), (["-rdc=true"], set())]:
        cli("compile", "--", "nvcc", "-arch=native", *flags, ROOT / "tests/gpu/tight.cu", "-o", "tight")
        assert execute("./tight").stdout == cli("run", "--", "./tight").stdout == 3 * "cudaSuccess\n"
        assert {each["kernel"] for each in report()["probes"]} == {"all_floats", "all_integers", *probed}
        assert ("many_registers runs without probes" in report().warnings) == (not probed)


@pytest.mark.alone
def test_sched_barriers_keeps_a_loads_latency_in_its_own_scope(nvcc):
    Path("copy.cu").write_text("""
        #include <kernlight/device.cuh>
        // With parameters, because the address of a __device__ variable takes as long to fetch as the value.
        extern "C" __global__ void copy(const float* from, float* to) {
          float value;
          { KERNLIGHT_SCOPE("load"); value = from[threadIdx.x * 1024]; }
          { KERNLIGHT_SCOPE("store"); to[threadIdx.x] = value; }
        }
        int main() {
          float* both;
          cudaMalloc(&both, sizeof(float) * 33 * 1024);
          for (int turn = 0; turn < 5; ++turn) copy<<<1, 32>>>(both, both + 32 * 1024);
        }
    """)
    slower = []
    for mode in ["default", "default:optimizations=sched_barriers"]:
        cli("compile", "--mode", mode, "--", "nvcc", "-arch=native", "copy.cu", "-o", "copy")
        cli("run", "--", "./copy")
        cycles = {name: site["track_cycles"]["p50"] for name, site in sites_of(probes_in("kernlight", "copy")).items()}
        print(mode, cycles)
        slower.append(max(cycles, key=cycles.get))
    assert slower == ["store", "load"]


def test_compute_sanitizer_is_clean_and_the_events_are_counted_without_cupti():
    if shutil.which("compute-sanitizer") is None:
        pytest.skip("needs compute-sanitizer")
    code = """
        for strategy in ["circular", "flush", "accumulate"]:
            for buffer in ["shared", "global"]:
                mode = f"auto:buffer_strategy={strategy}:buffer_type={buffer}:memory_cap=16777216"
                record(f"{strategy}-{buffer}", mode, 10 if strategy == "circular" else 300, 0, calls=True)
    """
    command = program("import kernlight", START, code)
    done = execute("compute-sanitizer", "--error-exitcode=9", *command, env={"KERNLIGHT_CUPTI": "/no/libcupti.so"})
    assert "0 errors" in done.stdout
    for name, rounds in [("circular", 10), ("flush", 300), ("accumulate", 300)]:
        for buffer in ["shared", "global"]:
            (found,) = report(f"{name}-{buffer}.klt")["probes"]
            assert [sites_of(found)[each]["count"] for each in ("round", "called")] == [32 * rounds] * 2
            assert report(f"{name}-{buffer}.klt").kernels == {}
