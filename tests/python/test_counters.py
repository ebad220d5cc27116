"""The recording of counters and sensors, and the sharing of samples among kernels, on the fake GPU."""

import dataclasses
import os
import pickle
from pathlib import Path

import pytest

import kernlight
from support import build_cpp, cli, messages, python, report, run, trace

RATES = """
    import itertools, time
    def rates(kernel, **by_metric):
        for metric, rate in by_metric.items():
            gpu.fake_set_rate(kernel.encode(), metric.encode(), ctypes.c_double(rate))
    rates("copy", dram__bytes_read=450, dram__bytes_write=450, sm__warps=80)
    rates("product", dram__bytes_read=100, sm__pipe_tensor=90, sm__warps=12)
    rates("short", dram__bytes_read=300, sm__warps=50)
    def play(seconds, *kernels):
        # Far enough ahead that the GPU never waits.
        rounds = int(seconds * 1e9 / sum(ns for _, ns, *_ in kernels))
        for each in kernels * rounds:
            launch(*each)
        time.sleep(seconds)
    three = ("copy", 131_000), ("short", 10_000), ("product", 173_000)
"""


@pytest.fixture
def counting(fake_gpu):
    return [fake_gpu, RATES]


def counters_in(*files):
    return {name: row.get("counters") for name, row in report(*files).kernels.items()}


@pytest.mark.parametrize("mode", ["counters", "counters:interval=2us", "counters:interval=0.1 ms"])
def test_samples_are_shared_among_kernels(counting, mode):
    assert messages(python(*counting, f"with kernlight.start(mode={mode!r}): play(0.3, *three)")) == []
    found = counters_in()
    for name, key, expected in [
        ("copy", "dram_write_bytes", 450 * 131_000),
        ("copy", "bytes_per_s", 900e9),
        ("short", "dram_read_bytes", 300 * 10_000),
        ("short", "occupancy", 0.5),
        ("product", "tensor_share", 0.9),
        ("product", "roof_ns", 0.9 * 173_000),
        ("product", "clock_hz", 1.5e9),
    ]:
        assert found[name][key] == pytest.approx(expected, rel=0.02) and 0 < found[name]["margins"][key] < expected / 4
    assert [(found[name]["bound"], found[name]["unit"]) for name in ("copy", "product", "short")] == [
        ("memory", "dram"),
        ("compute", "tensor"),
        ("latency", None),
    ]
    assert "DRAM 90%" in cli("report").stdout and "read from DRAM" in cli("report", "--kernel", "copy").stdout
    assert "tensor_share=0.9" in cli("report", "--format", "csv").stdout


def test_what_would_be_a_guess_is_left_out(counting):
    code = """
        with kernlight.start("side-by-side", mode="counters"):
            play(0.1, ("copy", 100_000, 7), ("product", 100_000, 8))
        with kernlight.start("together", mode="counters:interval=1ms"):
            play(0.5, ("copy", 25_000), ("product", 25_000))
        with kernlight.start("once", mode="counters:interval=1us"):
            launch("copy", 100_000_000)
        with kernlight.start("shared", mode="counters"):
            gpu.fake_foreign_kernel(ctypes.c_uint64(300_000_000))
            for _ in range(100):
                launch("copy", 100_000), time.sleep(0.002)
    """
    python(*counting, code)
    for file, cause in [("side-by-side", "overlap"), ("shared", "another_process"), ("once", "too_few_samples")]:
        found = counters_in(f"{file}.klt")["copy"]
        assert (found["left_out"], found["dram_read_bytes"], found["bound"], found["margins"]) == (
            cause,
            None,
            None,
            {},
        )
    assert "runs beside other work" in cli("report", "side-by-side.klt").stdout
    assert "not in the recording" in cli("report", "shared.klt").stdout
    # Every sample holds as much of the one as of the other.
    assert [counters_in("together.klt")["copy"][key] for key in ("dram_write_bytes", "tensor_share")] == [None, None]


@pytest.mark.parametrize(
    ("result", "remedy"), [(35, "NVreg_RestrictProfilingToAdminUsers"), (27, "does not support"), (26, "another tool")]
)
def test_a_refusal_is_told_once_and_the_rest_is_recorded(counting, result, remedy):
    code = f"""
        gpu.fake_refuse_counters({result}, b"nothing")
        with kernlight.start(mode=["counters", "pcsampling"]):
            play(0.01, *three), play(0.01, *three)
    """
    (message,) = messages(python(*counting, code))
    found = report()
    assert remedy in message and remedy in found.warnings and found.kernels["copy"]["count"] == 62 and found["samples"]
    assert "Roofline" not in cli("report").stdout


def test_a_chip_gives_what_it_has_and_an_overflow_costs_one_burst(counting):
    code = """
        gpu.fake_refuse_counters(0, b"pipe_tensor"), gpu.fake_overflow_counters()
        with kernlight.start(mode="counters"):
            play(0.3, *three)
    """
    assert messages(python(*counting, code)) == []
    found = counters_in()["product"]
    assert found["tensor_share"] is None and found["occupancy"] == pytest.approx(0.12, abs=0.01)


def test_it_takes_turns_with_pc_sampling(counting):
    code = """
        for name, rounds in [("short", 1), ("long", 250)]:
            with kernlight.start(name, mode=[kernlight.mode.Counters(), kernlight.mode.PCSampling()]):
                for _ in range(rounds):
                    play(0.01 if rounds > 1 else 0.001, *three)
    """
    assert messages(python(*counting, code)) == [] and "has had none" in cli("report", "short.klt").stdout
    found, tables = report("long.klt"), kernlight.load("long.klt")
    assert found["complete"] and found.kernels["copy"]["counters"]["bound"] == "memory" and found["samples"]
    counted, sampled = (tables[name]["start_ns"].to_pylist() for name in ("counters", "stalls"))
    assert min(counted) < min(sampled) < max(counted)
    assert tables["waits"]["cause"].to_pylist().count(4) >= 3


def test_only_active_sessions_that_asked_get_counters(counting):
    code = """
        plain, session = kernlight.start("plain"), kernlight.start(mode="counters")
        play(0.1, three[0]), session.deactivate(), play(0.1, three[2]), session.activate()
        try:
            kernlight.start("other", mode="counters:interval=1ms")
        except ValueError as error:
            print(error)
    """
    assert "different mode" in python(*counting, code).stdout
    assert list(counters_in()) == ["copy"] and counters_in()["copy"]["bound"] == "memory"
    assert counters_in("plain.klt") == {"copy": None, "product": None}
    assert "--mode counters" in cli("report", "plain.klt", "--kernel", "copy").stdout


def test_without_a_gpu_there_is_one_message():
    done = run("import kernlight\nwith kernlight.scope('work'): pass", flags=["--mode", "counters"])
    assert sum("Only host scopes" in each for each in messages(done)) == 1 and "work" in report().scopes


@pytest.mark.parametrize("option", ["interval=10", "interval=0us", "interval=fast", "interval=1s", "period=1ms"])
def test_a_bad_option_is_a_usage_error(option):
    assert "interval" in cli("run", "--mode", f"counters:{option}", "--", "true", status=2).stderr


def test_an_interval_of_pc_sampling_that_was_not_chosen_stays_so():
    mode = kernlight.mode
    unchosen = [mode.PCSampling(), mode.parse("pcsampling"), pickle.loads(pickle.dumps(mode.PCSampling()))]
    unchosen.append(dataclasses.replace(mode.PCSampling(serialized=True), serialized=False))
    for each in unchosen:
        assert each.interval == 1000 and each == mode.PCSampling(1000) and "interval" not in mode._text_of(each)
    assert "interval=1000" in mode._text_of(mode.PCSampling(1000))


def test_the_mode_is_a_value():
    mode = kernlight.mode
    assert mode.Counters(1e-4) == mode.Counters("0.1ms") == mode.parse("counters:interval=100us") != mode.Counters()
    assert (str(mode.Counters()), mode.Counters("1.5us").interval) == ("counters:interval=20us", "1500ns")


@pytest.mark.parametrize("options", ["", "overhead=1"])
def test_throttling_is_named_and_explains_slow_steps(counting, options):
    code = f"""
        with kernlight.start({options}):
            for step in range(30):
                throttled = 20 <= step < 25
                gpu.fake_set_clock(*((500, 0x20) if throttled else (1500, 0)), 0)
                launch("k", 150_000_000 if throttled else 50_000_000), time.sleep(0.15 if throttled else 0.05)
                kernlight.step()
    """
    python(*counting, code)
    found = report()
    (device,) = found["clocks"]
    assert [device[key] for key in ("lowest_clock_mhz", "highest_clock_mhz", "most_watts")] == [500, 1500, 300]
    assert [(each["reason"], each["lowest_clock_mhz"]) for each in device["throttled"]] == [("heat", 500)]
    assert 0.4e9 < device["throttled_ns"] < 1.3e9 and device["readings"] >= 6
    slow = {row["index"]: (row["cause"], row["throttled"]) for row in found["steps"]["slow"]}
    assert slow[22] == ("compute", "heat")
    assert cli("report").stdout.count("throttled to 500 MHz by its temperature") >= 2
    assert {each["args"]["MHz"] for each in trace() if each["name"] == "GPU 0 clock"} == {500, 1500}


def test_a_clock_that_the_counters_change_is_told(counting):
    code = """
        gpu.fake_set_clock(1500, 0, 1100)
        with kernlight.start(mode="counters"):
            play(0.3, *three)
    """
    (message,) = messages(python(*counting, code))
    assert "from 1500 to 1100 MHz" in message and report()["complete"] and "Clocks" not in cli("report").stdout
    assert "1,100" in cli("report", "--section", "clocks").stdout


@pytest.mark.parametrize("how", ["work()", "std::thread(work).join()"])
def test_a_burst_ends_before_exit_destroys_cuptis_profiler(fake_gpu, how):
    Path("main.cpp").write_text(f"""
        #include <thread>
        extern "C" void fake_launch(const char*, unsigned long, unsigned);
        void work() {{
          for (int turn = 0; turn < 4; ++turn) fake_launch("k", 5'000'000, 7);
          std::this_thread::sleep_for(std::chrono::milliseconds(30));
        }}
        int main() {{ {how}; }}
    """)
    build_cpp("main.cpp", "main", "-Wl,--no-as-needed", os.environ["KERNLIGHT_FAKE_CUDA"] + "/libcuda.so.1")
    cli("run", "--mode", "counters:interval=1ms", "--", "./main")
    assert report()["complete"] and counters_in()["k"]["bound"] == "latency"
