"""torch.profiler's traces as they really come: damaged, merged, in cycles, from old versions and among other files."""

import gzip
import json
import re
from pathlib import Path

import pytest

from support import ROOT, cli, report
from traces import Job, Machine

REAL = ROOT / "tests/data/foreign/torch_quotes.json.gz"


def trained(steps=3, kernel_us=100, name="train"):
    machine = Machine()
    for step in range(steps):
        with machine.within(f"ProfilerStep#{step}", "user_annotation"), machine.within(name, "user_annotation"):
            machine.operator("mm", kernel_us), machine.synchronize()
    return machine


def edited(old, new, count=1):
    text = Path(trained().save()).read_text()
    assert old in text
    Path("trace.json").write_text(text.replace(old, new, count))
    return report("trace.json")


def test_a_real_trace_that_is_no_json_gives_everything():
    text = gzip.decompress(REAL.read_bytes()).decode()
    with pytest.raises(json.JSONDecodeError):
        json.loads(text)
    found = report(REAL)
    assert found["complete"] and sum(row["count"] for row in found["kernels"]) == text.count('"cat": "kernel"') > 0
    assert found.scopes['ProfilerStep#1/say "hi" / there,x']["kernels"] > 0
    assert found.scopes["ProfilerStep#1/inf"]["count"] == found.scopes["ProfilerStep#1/fast"]["count"] == 1
    # Its loop ran on another thread than the main one.
    assert {row["path"][0] for row in found["scopes"] if row["gpu_ns"]} == {f"ProfilerStep#{n}" for n in (1, 2, 3, 4)}
    assert found["steps"]["count"] == 4 and found["memory"] and found["operators"] and found["modules"]


@pytest.mark.parametrize(
    "name", ['a"b', '"', '{"mode": "fast"}(3): run', 'x", y', "C:\\dir\\", '["a"}]', '", "other": "']
)
def test_a_name_with_quotes_or_backslashes_is_kept(name):
    found = edited('"name": "train"', f'"name": "{name}"')
    assert found["complete"] and found.kernels["mm_kernel"]["count"] == 3
    if name != '", "other": "':  # which is JSON
        assert found.scopes["ProfilerStep#0/" + name.replace("\\d", "d")]["kernels"] == 1


@pytest.mark.parametrize(
    "argument",
    ['"a": inf', '"a": -nan', '"a": None', '"a": True', '"a": ', '"a": "x"y"', '"a": ["x"y", "z"]', '"a": [1,]'],
)
def test_an_argument_that_is_no_json_costs_nothing(argument):
    found = edited('"stream": 7', f'{argument}, "stream": 7', 3)
    assert found["complete"] and found.scopes["ProfilerStep#2/train"]["gpu_ns"] == 100_000


@pytest.mark.parametrize("damage", ['"cat" "kernel"', '"cat": {[', "\0" * 5000, '"cat": "kernel", "x": ' + "[" * 99])
def test_a_damaged_event_costs_only_itself_and_is_counted(damage):
    found = edited('"cat": "kernel"', damage)
    assert (found["complete"], found["dropped"], found.kernels["mm_kernel"]["count"]) == (False, 1, 2)
    assert "byte" in found.warnings and found["steps"]["count"] == 3


def test_a_name_that_spells_the_end_of_its_event_costs_only_that_event():
    found = edited('"name": "train"', '"name": "a"}, {"b"')
    assert not found["complete"] and found.kernels["mm_kernel"]["count"] == 3
    assert [found.scopes[f"ProfilerStep#{step}/train"]["kernels"] for step in (1, 2)] == [1, 1]


def test_damage_is_passed_over_wherever_a_buffer_ends():
    machine = trained(3000)
    text = Path(machine.save()).read_text().replace('"train"', '"a "b" c"').replace('"aten::mm"', "'aten::mm' \"")
    Path("trace.json").write_text(text)
    found = report("trace.json")
    assert (found["dropped"], found.kernels["mm_kernel"]["count"]) == (3000, 3000)
    assert sum(row["path"][-1] == 'a "b" c' for row in found["scopes"]) == 3000


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"schemaVersion": 1', '"schemaVersion": 1, "note": "a/"b", "more": plain text'),
        ("}]}", '}], "traceName": "C:\\"x".json"}'),
        ("}]}", "},]}"),
        ("}}, {", "}} {"),
    ],
)
def test_a_fault_outside_the_events_costs_nothing(old, new):
    found = edited(old, new)
    assert found["complete"] and found.kernels["mm_kernel"]["count"] == 3
    assert found["files"][0]["devices"][0]["name"] == "GPU"


@pytest.mark.parametrize("has_window", [True, False])
@pytest.mark.parametrize("wrong", [{"ts": 0}, {"ts": 4e15}, {"dur": 1.8e13}, {"dur": -5}, {"dur": 1.8446744e19}])
def test_impossible_times_do_not_stretch_the_run(wrong, has_window):
    machine = Machine()
    machine.host = start = 7e12
    for _ in range(5):
        machine.operator("mm", 100)
    if has_window:
        machine.event("Trace", "PyTorch Profiler (0)", start, 600, "PyTorch Profiler")
    next(each for each in machine.events if each["cat"] == "kernel").update(wrong)
    found = report(machine.save())
    assert (found["dropped"], found.kernels["mm_kernel"]["count"]) == (1, 4)
    assert found["files"][0]["duration_ns"] < 600_000


def test_two_runs_that_lie_days_apart_are_both_kept():
    machine = trained(10)
    machine.host += 3e11
    for _ in range(10):
        machine.operator("mm", 100)
    found = report(machine.save())
    assert found["complete"] and found.kernels["mm_kernel"]["count"] == 20


def test_launches_lack_their_kernels_unless_they_are_captured_or_still_queued():
    machine = trained()
    machine.events = [each for each in machine.events if each["cat"] != "kernel"]
    found = report(machine.save())
    assert not found["complete"] and "3 of its 3 launches have no GPU work" in found.warnings

    machine = Machine()
    for name in ["cudaStreamBeginCapture", *["cudaLaunchKernel"] * 5, "cudaStreamEndCapture"]:
        machine.call(name, 5)
    machine.launch("long", 1000)
    for _ in range(5):
        machine.call("cudaLaunchKernel", 5)
    assert report(machine.save())["complete"]


def two_processes(device_of):
    events = []
    for pid, machine in [(100, trained(kernel_us=100)), (200, trained(kernel_us=300, name="eval"))]:
        events += [each | {"pid": device_of(pid) if each["cat"] == "kernel" else pid} for each in machine.events]
    return events


@pytest.mark.parametrize("device_of", [lambda pid: pid, lambda pid: 0, lambda pid: f"GPU of {pid}"])
def test_launches_are_matched_within_their_own_process(device_of):
    Path("merged.json").write_text(json.dumps(two_processes(device_of)))
    found = report("merged.json")
    times = {name: found.scopes[f"ProfilerStep#1/{name}"]["gpu_ns"] for name in ("train", "eval")}
    assert found["complete"] and times == {"train": 100_000, "eval": 300_000}
    assert [each["pid"] for each in found["files"]] == [100, 200]
    assert [each["compute_ns"] for each in found["ranks"]["processes"]] == [300_000, 900_000]


def test_work_that_could_be_of_either_process_is_said_to_be():
    events = sorted(two_processes(lambda pid: 0), key=lambda each: each["ts"])
    Path("merged.json").write_text(json.dumps(events))
    found = report("merged.json")
    assert "could be of several of its processes" in found.warnings and found.kernels["mm_kernel"]["count"] == 6


def test_ranks_that_were_joined_end_to_end_are_ranks():
    job = Job(2)
    for _ in range(4):
        job.collective("allreduce", 1000, 50), job.step()
    for rank, machine in enumerate(job.ranks):
        machine.events = [each | {"pid": 10 + rank} for each in machine.events]
    apart = report(job.save())
    Path("joined.json").write_text("".join(Path(f"job/rank{rank}.json").read_text() for rank in (0, 1)))
    joined = report("joined.json")
    assert [each["rank"] for each in joined["files"]] == [0, 1] and joined["collectives"] == apart["collectives"] != []


def test_a_cluster_gives_the_same_report_of_a_merged_trace():
    distributed = pytest.importorskip("distributed")
    Path("merged.json").write_text(json.dumps(two_processes(lambda pid: 0)))
    with distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", dashboard_address=None) as cluster:
        assert report("merged.json", "--scheduler", cluster.scheduler_address) == report("merged.json")


@pytest.mark.parametrize(("slow", "missing"), [(None, None), (2, None), (None, (1, 0)), (None, (1, 1))])
def test_cycles_of_one_rank_are_one_row(slow, missing):
    Path("job").mkdir()
    for rank in range(4):
        for cycle in (0, 1):
            machine = trained(kernel_us=1000 * (cycle + 1) * (2 if rank == slow else 1))
            facts = {"distributedInfo": {"rank": rank, "world_size": 4}, "baseTimeNanoseconds": 10**18 + cycle * 10**9}
            if (rank, cycle) != missing:
                machine.save(f"job/node_{rank}.{cycle}.pt.trace.json", **facts)
    found = report("job")
    ranks = found["ranks"]
    assert [row["rank"] for row in ranks["processes"]] == [0, 1, 2, 3] and ranks["stragglers"] == [slow] * bool(slow)
    assert (ranks["processes"][0]["compute_ns"], ranks["kernels"][0]["ranks"], found["steps"]["count"]) == (9e6, 4, 6)


def test_cycles_of_a_lone_process_are_no_ranks():
    assert "ranks" not in report(*(trained().save(f"{cycle}.json") for cycle in (0, 1)))


@pytest.mark.parametrize("loop_thread", [1, 55])
@pytest.mark.parametrize("node", ["MmBackward", "MmBackward0", "autograd::engine::evaluate_function: MmBackward0"])
def test_backward_kernels_fall_under_the_step_that_waits(node, loop_thread):
    machine = Machine()
    with machine.within("ProfilerStep#1", "Operator"):
        machine.operator("mm", 100)
        first = len(machine.events)
        with machine.within(node, "Operator"):
            machine.launch("backward", 200)
        machine.operator("add", 50)  # old versions add up gradients between two nodes
        backward = machine.events[first:]
    for each in machine.events:
        each["tid"] = each["tid"] if each["cat"] == "kernel" else 99 if each in backward else loop_thread
    found = report(machine.save())
    assert (
        found.scopes["ProfilerStep#1"]["gpu_ns"] == 350_000 and found.scopes[f"ProfilerStep#1/{node}"]["kernels"] == 1
    )


def test_a_folders_side_files_are_no_fault_but_an_empty_trace_is():
    Path("job").mkdir()
    trained().save("job/rank0.pt.trace.json")
    sides = {"settings.json": '{"batch": 32}', "loss.ndjson": '{"loss": 1}\n', "list.json": "[1]", "study.sqlite": "x"}
    for name, text in sides.items():
        Path("job", name).write_text(text)
    found = report("job")
    assert found["complete"] and len(found["files"]) == 1
    assert {Path(each["path"]).name for each in found["left_out"]} == set(sides)
    Path("job/rank1.pt.trace.json").touch()
    assert "empty" in report("job").warnings
    for each in Path("job").glob("rank*"):
        each.unlink()
    assert re.search("nor a trace.*folder holds none", cli("report", "job", status=1).stderr)
