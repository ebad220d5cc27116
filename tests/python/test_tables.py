"""Perfetto's format, Parquet and `load`."""

import json
import os
from collections import Counter, defaultdict
from pathlib import Path

import pytest

import kernlight
from support import ROOT, cli, python, report, run, trace

DATA = ROOT / "tests/data"


def slices_in(path):
    """Read with Perfetto's own schema: each slice's track, name, start, end and first event."""
    schema = pytest.importorskip("perfetto.protos.perfetto.trace.perfetto_trace_pb2")
    cli("export", path, "--to", "perfetto", "-o", "out.pftrace")
    whole = schema.Trace.FromString(Path("out.pftrace").read_bytes())
    size = whole.ByteSize()
    whole.DiscardUnknownFields()
    assert whole.ByteSize() == size
    names = {each.iid: each.name for packet in whole.packet for each in packet.interned_data.event_names}
    tracks = {each.track_descriptor.uuid: each.track_descriptor.name for each in whole.packet}
    begun, slices = defaultdict(list), []
    for packet in sorted((each for each in whole.packet if each.HasField("track_event")), key=lambda it: it.timestamp):
        event = packet.track_event
        if event.type in (event.TYPE_SLICE_BEGIN, event.TYPE_INSTANT):
            begun[event.track_uuid].append(packet)
        if event.type in (event.TYPE_SLICE_END, event.TYPE_INSTANT):
            first = begun[event.track_uuid].pop()
            slices.append(
                (
                    tracks[event.track_uuid],
                    names[first.track_event.name_iid],
                    first.timestamp,
                    packet.timestamp,
                    first.track_event,
                )
            )
    assert not any(begun.values())
    return slices


@pytest.mark.parametrize("name", ["format-1.klt", "triton.klt", "torch_profiler_gpt2.json.gz"])
def test_perfetto_has_each_kernel_with_its_flow(name):
    slices, totals = slices_in(DATA / name), Counter()
    launched = {flow for *_, event in slices if event.categories == ["launch"] for flow in event.flow_ids}
    for track, kernel, start, end, event in slices:
        if event.categories == ["kernel"]:
            totals[kernel] += end - start
            assert track.startswith("GPU 0 stream") and {*event.flow_ids, *event.terminating_flow_ids} & launched
    assert totals == {kernel: row["total_ns"] for kernel, row in report(DATA / name).kernels.items()}


@pytest.mark.parametrize("name", ["unfused_optimizer.klt", "finetune-fixed.klt"])
def test_timelines_have_each_operator_and_wait_with_its_own_duration(name):
    pytest.importorskip("pyarrow")
    path = DATA / "steps" / name
    tables, slices, events = kernlight.load(path), slices_in(path), trace(path)
    for table, category in [("operators", "kernlight_operator"), ("waits", "kernlight_wait")]:
        expected = Counter(tables[table]["duration_ns"].to_pylist())
        drawn = [(track, end - start) for track, _, start, end, event in slices if event.categories == [category]]
        assert Counter(ns for _, ns in drawn) == expected != Counter()
        assert all(track.startswith("operators of ") for track, _ in drawn)
        assert sum(each["cat"] == category and each["ph"] != "e" for each in events) == expected.total()
    multiplying = [
        each["args"] for each in events if each["cat"] == "kernlight_operator" and each["name"] == "aten::mm"
    ]
    assert multiplying and all(each["inputs"].count("[") == 2 and ".py:" in each["line"] for each in multiplying)
    assert any(each["args"].get("operator") == "aten::mm" for each in events if each["cat"] == "kernel")

    cli("export", path, "--to", "chrome", "-o", "again.json")
    assert report("again.json").column("count") == report(path).column("count")


def test_another_tools_operators_and_waits_stay_scopes():
    events = [
        {"ph": "X", "cat": name, "name": name, "pid": 1, "tid": name, "ts": 1, "dur": 1}
        for name in ("operator", "wait")
    ]
    Path("theirs.json").write_text(json.dumps(events))
    assert report("theirs.json").column("count") == {"operator": 1, "wait": 1}


def test_a_range_that_crosses_another_floats_beside_the_operators():
    pytest.importorskip("torch")
    run("""
        import torch
        first, second = torch.profiler.record_function("first"), torch.profiler.record_function("second")
        first.__enter__(), torch.ones(2), second.__enter__(), torch.ones(2)
        first.__exit__(None, None, None), torch.ones(2), second.__exit__(None, None, None)
    """)
    drawn = [each for each in trace() if each["cat"] == "kernlight_operator"]
    assert [each["ph"] for each in drawn if each["name"] == "aten::ones"] == ["X"] * 3
    spans = [(each["ts"], each["ts"] + each["dur"]) for each in drawn if each["ph"] == "X"]
    assert not any(a[0] < b[0] < a[1] < b[1] for a in spans for b in spans)
    assert {each["name"] for each in drawn} >= {"first", "second"}
    phases = {name: [each["ph"] for each in drawn if each["name"] == name] for name in ("first", "second")}
    assert phases == {"first": ["X"], "second": ["b", "e"]}


def test_perfetto_has_arguments_and_warps():
    slices = slices_in(DATA / "probes.klt")
    arguments = [
        each.string_value for *_, event in slices for each in event.debug_annotations if each.name == "arguments"
    ]
    assert any("delay=30000" in each for each in arguments)
    rate = report(DATA / "probes.klt")["probes"][0]["cycles_per_ns"]
    probes = [
        (end - start, event.debug_annotations[0].int_value)
        for track, _, start, end, event in slices
        if track.startswith("CTA")
    ]
    assert len(probes) > 1000 and all(ns == pytest.approx(cycles / rate, rel=0.2, abs=2) for ns, cycles in probes)


def test_load_and_parquet_give_the_same_tables_with_a_row_for_each_launch():
    parquet = pytest.importorskip("pyarrow.parquet")
    paths = [DATA / each for each in ("format-1.klt", "triton.klt", "probes.klt", "stalls.klt", "proton_gpt2.hatchet")]
    tables = kernlight.load(*paths)
    for _ in range(2):
        cli("export", *paths, "--to", "parquet", "-o", "out")
    assert {name: table.to_pylist() for name, table in tables.items()} == {
        path.stem: parquet.read_table(path).to_pylist() for path in Path("out").iterdir()
    }
    assert [name for name, table in tables.items() if not table.num_rows] == [
        "allocations",
        "collectives",
        "counters",
        "device_readings",
        "losses",
        "memory_readings",
        "notes",
        "operators",
        "overheads",
        "paced_steps",
        "step_marks",
        "waits",
    ]
    sums = tables["kernels"].group_by("name").aggregate([("duration_ns", "sum"), ("name", "count")]).to_pylist()
    assert {row["name"]: (row["name_count"], row["duration_ns_sum"]) for row in sums} == {
        name: (row["count"], row["total_ns"]) for name, row in report(*paths[:-1]).kernels.items()
    }
    assert sum(tables["stalls"]["samples"].to_pylist()) == sum(row["samples"] for row in report(paths[3])["samples"])


def test_many_batches_and_untimed_launches_and_warnings_come_through(fake_gpu):
    pytest.importorskip("pyarrow")
    code = """
        import os, time
        kernlight.start()
        for number in range(140_000):
            launch(f"k{number // 50_000}", 1)
        time.sleep(1), gpu.fake_hang(), launch("hung"), time.sleep(1.5), os.kill(os.getpid(), 9)
    """
    python(fake_gpu, code, status=-9)
    with pytest.warns(RuntimeWarning, match="no end|no GPU time"):
        kernels = kernlight.load("kernlight.klt")["kernels"]
    assert Counter(kernels["name"].to_pylist()) == {"k0": 50_000, "k1": 50_000, "k2": 40_000, "hung": 1}
    assert kernels["duration_ns"].null_count == 1


def test_a_failed_export_leaves_nothing_and_replaces_no_other_files():
    pytest.importorskip("pyarrow")
    Path("notes.txt").write_text("mine")
    assert "other files" in cli("export", DATA / "format-1.klt", "--to", "parquet", "-o", ".", status=1).stderr
    assert "not a kernlight" in cli("export", "notes.txt", "--to", "parquet", "-o", "out", status=1).stderr
    assert os.listdir() == ["notes.txt"]
    with pytest.raises(FileNotFoundError, match=r"absent\.klt"):
        kernlight.load("absent.klt")
