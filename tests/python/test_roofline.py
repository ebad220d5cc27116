"""The roofline, and findings on kernels: recordings from a real GPU, and traces that are written here."""

import pytest

from expectations import FLAWS, check_flaw, check_four_kernels
from support import ROOT, cli, report
from traces import Machine

DATA = ROOT / "tests/data"


def rules_in(*files):
    return [row["rule"] for row in report(*files)["findings"] if row["kernel"]]


def test_known_kernels_get_their_known_figures():
    check_four_kernels(DATA / "counters.klt")
    text = cli("report", DATA / "counters.klt").stdout
    assert text.count("DRAM GB/s") == 3 and max(map(len, text.splitlines())) <= 200
    assert "must compute less" in cli("report", DATA / "counters.klt", "--kernel", "nvjet").stdout
    assert "must move less" in cli("report", DATA / "flaws/spills-mended.klt", "--kernel", "center").stdout


@pytest.mark.parametrize("name", FLAWS)
def test_the_top_finding_names_the_flaw_and_none_fires_on_its_twin(name):
    assert 0.5 < check_flaw(DATA / "flaws", name) < 2
    assert rules_in(DATA / f"flaws/{name}-mended.klt") == rules_in(DATA / f"flaws/{name}-mended.pcs.klt") == []


def test_traffic_is_set_against_the_tensors():
    found = report(DATA / "flaws/three_passes.klt").kernels["moments"]["counters"]
    assert found["least_bytes"] == 2**28 + 4096 and found["traffic_ratio"] == pytest.approx(3, rel=0.05)
    assert "times its tensors" in cli("report", DATA / "flaws/three_passes.klt", "--section", "roofline").stdout


def test_without_counters_a_kernel_that_may_be_at_its_roof_gets_no_advice():
    # The first waits for memory and has a short last wave, and the second is misaligned. Both fill the bandwidth.
    assert rules_in(DATA / "flaws/three_passes.pcs.klt") == rules_in(DATA / "findings/misaligned_at_roof.klt") == []


def unfilled(kernel, beside=0):
    machine = Machine()
    for _ in range(5):
        machine.launch(kernel, 1000, grid=[10, 1, 1], block=[128, 1, 1])
        for at in range(beside):
            machine.event("kernel", "brief", machine.gpu - 1000 + 10 * at, 10, 8, stream=8, device=0, grid=[999, 1, 1])
    return [row for row in report(machine.save())["findings"] if row["rule"] == "unfilled_gpu"]


@pytest.mark.parametrize(
    ("kernel", "advice"),
    [
        ("my_sgemm(float*)", "smaller blocks"),
        ("turing_pattern", "smaller blocks"),
        ("void scan<cub::Sum>(int*)", "smaller blocks"),
        ("ampere_sgemm_128x64_nn", "as a batch"),
        ("void cub::DeviceScanKernel<int>(int*)", "as a batch"),
        ("triton_red_fused_sum_0", "as a batch"),
    ],
)
def test_a_library_kernel_gets_advice_for_its_caller(kernel, advice):
    (found,) = unfilled(kernel)
    assert advice in found["next_step"]


def test_short_kernels_of_another_stream_fill_the_gpu_too():
    assert unfilled("mine", beside=30)[0]["stake_ns"] == pytest.approx(0.7 * unfilled("mine")[0]["stake_ns"], rel=0.01)
    assert unfilled("mine", beside=100) == []
