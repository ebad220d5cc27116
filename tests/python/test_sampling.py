"""PC samples and findings: recordings from a real GPU, and faults on the fake one."""

import csv
import importlib.util
import sys

import pytest

from expectations import FINDINGS, check_finding, check_stalls, check_stalls_in_cuda
from support import ROOT, cli, execute, hatchet, kernel_report, line_of, messages, python, report, run

DATA = ROOT / "tests/data"
STALLS = DATA / "stalls.klt"


def test_planted_stalls_are_on_top():
    check_stalls(STALLS, "planted.py")
    check_stalls_in_cuda(DATA / "stalls-cuda.klt")


@pytest.mark.parametrize("name", FINDINGS)
def test_each_finding_fires_on_its_fault_alone(name):
    check_finding(DATA / "findings", name)


def test_the_text_annotates_the_source_and_leads_with_the_findings():
    text = cli("report", STALLS, "--kernel", "chase").stdout
    (line,) = (each for each in text.splitlines() if "planted: memory" in each)
    assert line.split()[1] == str(line_of("planted: memory", "planted.py")) and "waiting for global memory" in line
    assert "not to one launch" in text and text.index("Next:") < text.index("planted: memory")
    rows = list(csv.DictReader(cli("report", STALLS, "--kernel", "chase", "--format", "csv").stdout.splitlines()))
    assert {"samples", "line", "finding"} <= {row["kind"] for row in rows}
    assert [row["kernel"] for row in report(STALLS, "--filter", "CHAIN")["findings"]] == ["chain"]


def test_sass_stands_under_its_line_or_its_absence_is_told():
    done = cli("report", STALLS, "--kernel", "chase", "--sass", env={"KERNLIGHT_NVDISASM": "/no/nvdisasm"})
    assert "planted: memory" in done.stdout and "needs nvdisasm" in done.stderr
    pytest.importorskip("triton")
    below = cli("report", STALLS, "--kernel", "chase", "--sass").stdout.split("planted: memory")[1]
    assert "LDG" in below.split("total += found")[0]


def test_scopes_come_from_the_source_and_inlined_calls_count_for_their_caller():
    (found,) = kernel_report("attention", STALLS)["samples"]
    scopes = {"/".join(row["path"]): row for row in found["scopes"]}
    assert (
        set(scopes) == {"", "qk", "softmax", "pv"}
        and sum(row["samples"] for row in scopes.values()) == found["samples"]
    )
    share = scopes["softmax"]["share"]
    assert scopes["softmax"]["margin"] == pytest.approx(1.96 * (share * (1 - share) / found["samples"]) ** 0.5)
    assert {row["file"].rsplit("/")[-1] for row in found["lines"]} == {"probed.py"}
    assert any("tl.max(scores" in row["text"] for row in found["lines"])


def test_rates_are_shares_of_the_devices_peaks():
    scope = report(STALLS).scopes["attend"]
    rates = scope["rates"]
    assert rates["flops_per_s"] == pytest.approx(scope["metrics"]["flops16"] / scope["gpu_ns"] * 1e9)
    assert rates["bytes_per_s"] / rates["share_of_peak_bytes"] == pytest.approx(4.8e12, rel=0.01)  # an H200's
    assert rates["flops_per_s"] / rates["share_of_peak_flops"] == pytest.approx(989.5e12 * 1.98 / 1.83, rel=0.01)
    assert rates["bound"] == "compute" and report(DATA / "triton.klt").kernels["matmul"]["rates"]["flops_per_s"] > 1e13


def test_hatchet_carries_the_samples():
    cli("export", STALLS, "--to", "hatchet", "-o", "out.hatchet")
    nodes = hatchet("out.hatchet")
    assert sum(each.get("num_samples", 0) for each in nodes.values()) == sum(
        row["samples"] for row in report(STALLS)["samples"]
    )
    (top,) = (
        each for path, each in nodes.items() if path.endswith(f":{line_of('planted: barrier', 'planted.py')}@straggle")
    )
    assert top["stalled_barrier"] > 0.95 * top["num_stalled_samples"] and nodes["ROOT"]["stalled_barrier"] == 0
    if importlib.util.find_spec("hatchet") and importlib.util.find_spec("triton"):
        shown = execute(sys.executable, "-m", "triton.profiler.viewer", "-m", "num_samples/%", "out.hatchet").stdout
        assert "@straggle" in shown


@pytest.mark.parametrize(
    ("result", "remedy"), [(35, "NVreg_RestrictProfilingToAdminUsers"), (27, "does not support"), (26, "another tool")]
)
def test_a_refusal_is_told_once_and_the_rest_is_recorded(fake_gpu, result, remedy):
    code = f"""
        import time
        gpu.fake_refuse_sampling({result})
        with kernlight.start(mode="pcsampling"):
            launch("first")
            time.sleep(1)
            with kernlight.scope("work"):
                launch("k"), launch("k"), launch("k")
    """
    (message,) = messages(python(fake_gpu, code))
    found = report()
    assert remedy in message and remedy in found.warnings
    assert (found.scopes["work"]["kernels"], found["samples"]) == (3, [])


def test_without_a_gpu_there_is_one_message():
    done = run("import kernlight\nwith kernlight.scope('work'): pass", flags=["--mode", "pcsampling"])
    assert sum("Only host scopes" in each for each in messages(done)) == 1 and "work" in report().scopes


def test_few_samples_give_a_warning_and_paused_or_other_sessions_get_none(fake_gpu):
    code = """
        import time
        plain, session = kernlight.start("plain"), kernlight.start(mode="pcsampling:interval=3000")
        for _ in range(20):
            launch("often")
        launch("once"), gpu.fake_lose_samples(7), time.sleep(0.3), kernlight.deactivate()
        launch("paused"), time.sleep(0.3), kernlight.activate()
    """
    python(fake_gpu, code)
    found = report()
    assert [(row["kernel"], row["samples"], row["periods"], row["reasons"]) for row in found["samples"]] == [
        ("often", 200, [4096], {"wait": 1}),
        ("once", 10, [4096], {"wait": None}),
    ]
    assert found["dropped"] == 7 and report("plain.klt")["samples"] == []
    assert "too few samples" in cli("report", "kernlight.klt", "--kernel", "once").stdout
    assert "0010" in cli("report", "kernlight.klt", "--kernel", "often").stdout


def test_an_overflow_is_told_and_sampling_goes_on_more_slowly(fake_gpu):
    code = """
        import time
        with kernlight.start(mode="pcsampling"):
            launch("k"), time.sleep(0.3), gpu.fake_lose_samples(0), time.sleep(0.3), launch("k")
    """
    assert "interval=65536" in messages(python(fake_gpu, code))[0]
    assert report()["samples"][0]["periods"] == [1024, 65536] and not report()["complete"]
