"""Every kind of GPU work is counted or said to be missing, and sessions may end at any moment."""

import collections
import sys

import pytest

from expectations import check_ways
from support import ROOT, STAYS, execute, python, report, trace


def test_each_way_is_counted_or_said_to_be_missing(ways):
    # With no other thread, CUPTI is let go after each session and no cost remains.
    assert execute(sys.executable, ROOT / "tests/gpu/ways_program.py", "./ways.so").stderr == ""
    check_ways(".")


def test_a_hang_in_a_per_thread_stream_is_listed(ways):
    python(
        ways, "kernlight.start(); gpu.hang_beside_another_thread(); time.sleep(3); os.kill(os.getpid(), 9)", status=-9
    )
    assert "stuck" in [row["name"] for row in report()["unfinished"]]


@pytest.mark.alone
def test_sessions_end_beside_threads_that_launch_and_replay(ways):
    """After a change to how CUPTI is let go, run it with KERNLIGHT_TEST_SESSIONS=10000."""
    code = """
        @ctypes.CFUNCTYPE(None)
        def sessions():
            for _ in range(int(os.environ.get("KERNLIGHT_TEST_SESSIONS", "300"))):
                kernlight.start().finalize()
            with kernlight.start():
                time.sleep(0.05)
        gpu.beside_threads(sessions)
        gpu.finish()
    """
    assert python(ways, code).stderr.count(STAYS) == 1
    assert report()["complete"]
    kernels = [each for each in trace() if each["cat"] == "kernel"]
    assert len({each["args"]["stream"] for each in kernels}) == 4
    assert max(collections.Counter(each["args"].get("correlation") for each in kernels).values()) <= 8


@pytest.mark.alone
def test_samples_that_cupti_cannot_place_are_said_to_be_missing(ways):
    code = """
        with kernlight.start("sampled first", mode="pcsampling:interval=65536"):
            gpu.launch(20_000_000)
        with kernlight.start("outer"):
            gpu.launch_dependents(1)
            with kernlight.start("sampled late", mode="pcsampling:interval=65536"):
                gpu.launch_dependents(100)
    """
    python(ways, code)
    assert report("sampled first.klt")["complete"] and report("sampled first.klt")["samples"][0]["kernel"] == "work"
    late = report("sampled late.klt")
    assert bool(late["samples"]) != ("PC samples are missing" in late.warnings)
