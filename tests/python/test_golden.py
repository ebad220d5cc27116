"""Recordings from a real GPU. A golden file is never made again: every later release must read it like this."""

import sys
from collections import Counter

import pytest

from expectations import (
    STEP_FAULTS,
    check_decode,
    check_finetune,
    check_probes_program,
    check_step_fault,
    check_triton_program,
    check_ways,
)
from support import ROOT, cli, hatchet, report, trace

FORMAT_1 = ROOT / "tests/data/format-1.klt"
STEPS = ROOT / "tests/data/steps"


def test_format_1_reads_whole():
    found = report(FORMAT_1)
    (file,) = found["files"]
    assert (found["complete"], file["format_version"], file["host"]) == (True, 1, "example")
    assert file["counts"] == {"threads": 2, "scopes": 11, "launches": 45, "kernels": 44, "transfers": 1}
    (device,) = file["devices"]
    assert (device["name"], device["compute_capability"], device["multiprocessors"]) == ("NVIDIA H200", [9, 0], 132)
    assert {path: (row["count"], row["kernels"], row["gpu_ns"]) for path, row in found.scopes.items()} == {
        "outer": (1, 41, 2240075),
        'outer/copy "ü"\n': (1, 0, 2125458),
        "outer/train": (3, 36, 105914),
        "outer/replay": (3, 3, 6079),
        "outer/replay/captured": (0, 3, 6079),
        "outer/validation": (0, 1, 2048),
        "outer/store one": (1, 1, 576),
        "unfinished": (1, 1, 2528),
        "captured": (1, 0, 0),
    }
    assert found.scopes["outer"]["metrics"] == {"items": 3, "flops": 2.5e9, "mode": "eager"}
    assert found.scopes["unfinished"]["unfinished"] == 1
    assert [(row["name"], row["bytes"]) for row in found["transfers"]] == [("copy device to pageable", 4 << 20)]
    assert found.scopes["outer/store one"]["metrics"] == {"bytes": 4}
    assert [(row["name"], row["count"], row["mean"], row["metadata"]) for row in found["metrics"]] == [
        ("residual", 3, 3, {"size": [2, 3]})
    ]
    assert [(row["name"], row["hash"], row["variant"]) for row in found["compilations"]] == [("stencil", "abc", "#1")]
    assert not any("sin_kernel" in name for name in found.kernels)  # it ran during the pause


def test_the_export_of_format_1_agrees_with_its_report():
    totals = Counter()
    for event in trace(FORMAT_1):
        if event["cat"] == "kernel":
            totals[event["name"]] += round(event["dur"] * 1000)
    assert totals == {name: row["total_ns"] for name, row in report(FORMAT_1).kernels.items()}


def test_format_1_knows_where_its_graph_was_captured():
    cli("export", FORMAT_1, "--to", "hatchet", "-o", "out.hatchet")
    assert "ROOT/outer/replay/<captured_at>/captured" in hatchet("out.hatchet")


def test_the_examples_of_the_demo_work():
    assert report(ROOT / "examples/train.klt").scopes["step/backward"]["gpu_ns"] > 0
    assert "Findings" in cli("report", ROOT / "examples/finetune.klt", "--top", 6).stdout
    cli("run", "--", sys.executable, ROOT / "examples/host_scopes.py")
    assert report().column("count") == {"step": 20, "step/compress": 20, "step/hash": 20}


def test_the_filter_applies_to_compilations_and_metrics_in_every_format():
    for form in ["text", "json", "csv"]:
        for kept, hidden in [("stencil", "residual"), ("residual", "stencil")]:
            shown = cli("report", FORMAT_1, "--format", form, "--filter", kept).stdout
            assert (kept in shown, hidden in shown) == (True, False)


def test_a_recording_of_triton_and_inductor_reads_whole():
    check_triton_program(ROOT / "tests/data/triton.klt")


def test_a_recording_of_probes_reads_whole():
    check_probes_program(ROOT / "tests/data/probes.klt")


def test_each_way_of_giving_work_is_counted_or_said_to_be_missing():
    check_ways(ROOT / "tests/data/ways")


def test_six_faults_are_named_and_gone_after_their_fixes():
    check_finetune(ROOT / "examples/finetune.klt", STEPS / "finetune-fixed.klt")


@pytest.mark.parametrize("name", [name for name in STEP_FAULTS if name != "written_attention"])
def test_a_stake_is_within_a_factor_of_two_of_what_its_fix_gained(name):
    assert 0.5 <= check_step_fault(STEPS, name) <= 2


def test_a_fix_that_leaves_the_step_to_the_host_gains_its_stake_on_the_gpu_and_the_next_report_says_so():
    assert check_step_fault(STEPS, "written_attention") > 2
    before, after = (report(STEPS / f"written_attention{end}.klt") for end in ("", "-fixed"))
    compute = [
        row["total_ns"] / 11 for each in (before, after) for row in each["steps"]["budget"] if row["part"] == "compute"
    ]
    assert 0.5 <= before["findings"][0]["step_stake_ns"] / (compute[0] - compute[1]) <= 2
    assert "waits for the host" in after["findings"][0]["evidence"]


def test_replayed_kernels_have_their_steps_and_operators():
    check_decode(STEPS / "decode.klt")
