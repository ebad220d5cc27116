"""What the report says of memory, for real recordings and for played traces."""

import collections
import csv
import io
import json

import pytest

from expectations import MEMORY_FAULTS, check_leak, check_memory_fault, memory_findings
from support import ROOT, cli, report, strict_json, trace
from traces import Machine

DATA = ROOT / "tests/data/memory"
MB = 1_000_000


@pytest.mark.parametrize("name", MEMORY_FAULTS)
def test_each_fault_is_named_and_gone_after_its_fix(name):
    peaks = json.loads((DATA / "peaks.json").read_text())
    check_memory_fault(name, DATA / f"{name}.klt", DATA / f"{name}-fixed.klt", [peaks[name], peaks[f"{name}-fixed"]])


def test_a_leak_in_cuda_is_named_and_gone_after_its_fix():
    check_leak(DATA / "leak.klt", DATA / "leak-fixed.klt")


def test_fragmentation_is_a_finding_before_memory_runs_out():
    """The lengths of this server's requests rise, and its allocator gets by with retries."""
    ((name, found),) = memory_findings(report(DATA / "growing_lengths.klt")).items()
    assert name == "fragmentation" and "retry in 4 steps" in found["evidence"]
    assert "expandable_segments:True" in found["next_step"]
    assert memory_findings(report(DATA / "growing_lengths-fixed.klt")) == {}


def test_every_format_has_the_failure():
    failed = DATA / "large_logits.klt"
    text = cli("report", failed).stdout
    assert text.startswith("OUT OF MEMORY on GPU 0") and text.count("The logits are too large") == 1
    assert "Findings" not in text
    section = cli("report", failed, "--section", "memory").stdout
    assert all(each in section for each in ["OUT OF MEMORY", "The same, by module", "The same, by line"])
    rows = list(csv.DictReader(io.StringIO(cli("report", failed, "--format", "csv").stdout)))
    (device,) = report(failed)["memory"]
    assert sum(int(row["bytes"]) for row in rows if row["kind"] == "at_peak") == device["peak_allocated_bytes"]
    assert [row["details"][:5] for row in rows if row["kind"] == "out_of_memory"] == ["size:"]
    events = trace(failed)
    assert sum(each["name"] == "out of memory" for each in events) == 1
    for counter in "allocated", "reserved":
        levels = [each["args"]["bytes"] for each in events if each["name"] == f"GPU 0 memory, {counter}"]
        assert max(levels) == device[f"peak_{counter}_bytes"]
    cli("export", failed, "--to", "perfetto", "-o", "out.pftrace")
    with open("out.pftrace", "rb") as exported:
        assert b"GPU 0 memory, allocated" in exported.read()


def test_diff_compares_the_peaks():
    sides = [DATA / "large_logits.klt", DATA / "large_logits-fixed.klt"]
    rows = {row["name"]: row for row in strict_json(cli("diff", *sides, "--format", "json").stdout)["memory"]}
    before, after = (report(each)["memory"][0] for each in sides)
    for name in "peak_allocated", "peak_reserved":
        assert rows[name]["change_bytes"] == after[f"{name}_bytes"] - before[f"{name}_bytes"] < 0
    assert rows["activations"]["change_bytes"] < 0 < rows["optimizer_state"]["change_bytes"]
    assert "peak allocated" in cli("diff", *sides).stdout
    without = strict_json(cli("diff", ROOT / "tests/data/format-1.klt", sides[0], "--format", "json").stdout)
    assert [(row["base_bytes"], row["change_bytes"]) for row in without["memory"]] == [(None, None)] * 2


def test_several_files_share_a_finding_and_keep_their_peaks():
    found = report(DATA / "kept_loss.klt", DATA / "kept_graph.klt")
    assert [each["recording"] for each in found["memory"]] == [
        str(DATA / "kept_loss.klt"),
        str(DATA / "kept_graph.klt"),
    ]
    assert memory_findings(found)["memory_growth"]["evidence"].endswith("The same holds for 1 more")


def played(step, steps=30, then=lambda machine: None):
    machine = Machine()
    for number in range(steps):
        step(machine, number)
        machine.step()
    then(machine)
    found = report(machine.save())
    return found["memory"][0], memory_findings(found)


def test_a_trace_splits_its_peak_and_has_a_part_for_what_came_before():
    machine = Machine()
    machine.allocated = 100 * MB
    machine.tell_of_memory("[memory]", 5000 * MB, 64, device_type=0)
    with machine.within("nn.Module: Net_0", "python_function"):
        saved = machine.allocate(40 * MB)
    with machine.within("Optimizer.step#Adam.step", "user_annotation"):
        machine.allocate(20 * MB, "zeros_like")
    with machine.within("autograd::engine::evaluate_function: MmBackward0"):
        gradient, scratch = machine.allocate(10 * MB), machine.allocate(3 * MB)
        machine.release(scratch, saved)
    machine.release(gradient)
    (device,) = report(machine.save())["memory"]
    assert device["peak_allocated_bytes"] == 173 * MB
    kinds = {"earlier": 100, "activations": 40, "optimizer_state": 20, "gradients": 10, "temporaries": 3}
    assert {part["kind"]: part["bytes"] / MB for part in device["at_peak"]} == kinds


def test_growth_says_when_memory_will_run_out():
    def step(machine, _number):
        scratch = machine.allocate(1000 * MB, "add")
        machine.allocate(100 * MB)
        machine.release(scratch)

    device, findings = played(step)
    # Step 90 would need 91 kept tensors beside the scratch.
    assert [(each["step_bytes"], each["runs_out_at_step"]) for each in device["growth"]] == [(100 * MB, 90)]
    assert "from aten::mm. It will run out by step 90" in findings["memory_growth"]["evidence"]


def test_growth_in_every_fifth_step_is_found():
    device, findings = played(lambda machine, number: number % 5 == 0 and machine.allocate(100 * MB))
    assert device["growth"][0]["piles_up"] and list(findings) == ["memory_growth"]


@pytest.mark.parametrize("way", ["a window", "cleared now and then", "a cache of keys", "too little to matter"])
def test_what_is_bounded_or_harmless_is_no_finding(way):
    kept = collections.deque()

    def step(machine, number):
        kept.append(
            machine.allocate({"a cache of keys": (number + 1) * MB, "too little to matter": 512}.get(way, 50 * MB))
        )
        if len(kept) > {"a window": 10, "a cache of keys": 1}.get(way, 100):
            machine.release(kept.popleft())
        while way == "cleared now and then" and number % 8 == 0 and kept:
            machine.release(kept.pop())

    assert played(step)[1] == {}


def test_results_that_pile_up_within_one_step_are_growth():
    def evaluate(machine):
        for _ in range(19):
            with machine.within("nn.Module: Net_0", "python_function"):
                machine.allocate(500 * MB)
        machine.fail(600 * MB)

    (failure,) = played(lambda machine, _: machine.release(machine.allocate(MB)), then=evaluate)[0]["out_of_memory"]
    assert failure["cause"] == "growth" and "9.50 GB from 19 calls of the model" in failure["evidence"]


@pytest.mark.parametrize(
    ("live", "reserved", "cause"), [(9500, 9600, "size"), (6000, 9600, "fragmentation"), (1000, 1000, "unknown")]
)
def test_a_trace_gives_the_cause_as_far_as_it_can(live, reserved, cause):
    machine = Machine()
    machine.allocate(live * MB)
    machine.reserved = reserved * MB
    machine.fail(600 * MB), machine.fail(600 * MB)
    (failure,) = report(machine.save())["memory"][0]["out_of_memory"]
    assert (failure["cause"], failure["count"], failure["live"][0]["bytes"]) == (cause, 2, live * MB)


def test_a_workspace_that_cudnn_does_without_is_no_failure():
    machine = Machine()
    machine.allocate(MB, "cudnn_convolution")
    machine.fail(9000 * MB, "cudnn_convolution")
    machine.allocate(MB, "relu")
    machine.fail(9999 * MB, "cudnn_convolution")
    machine.allocate(MB, "relu")
    failures = report(machine.save())["memory"][0]["out_of_memory"]
    assert [(each["requested_bytes"], each["went_on"]) for each in failures] == [(9999 * MB, True)]
