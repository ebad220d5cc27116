"""Other tools' traces, against sums that are made here from the same files."""

import copy
import gzip
import json
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest

from support import ROOT, cli, report, trace

TORCH = ROOT / "tests/data/torch_profiler_gpt2.json.gz"
PROTON = ROOT / "tests/data/proton_gpt2.hatchet"
TEXT = gzip.decompress(TORCH.read_bytes()).decode()


def totals(found):
    return {name: (row["count"], row["total_ns"]) for name, row in found.kernels.items()}


def essence(path):
    found = report(path)
    return found["complete"], totals(found), found.column("gpu_ns"), found.column("count"), found["transfers"]


def test_torch_profilers_trace_equals_independent_sums():
    events = json.loads(TEXT, parse_float=Decimal)["traceEvents"]
    counts, times = Counter(), Counter()
    for event in events:
        if event.get("cat") == "kernel":
            counts[event["name"]] += 1
            times[event["name"]] += int(event["dur"] * 1000)
    found = report(TORCH)
    assert found["complete"] and totals(found) == {name: (counts[name], times[name]) for name in counts}
    memsets = sum(int(each["dur"] * 1000) for each in events if each.get("cat") == "gpu_memset")
    assert (found.scopes["step"]["gpu_ns"], found.scopes["step"]["host_ns"]) == (times.total() + memsets, 16_278_914)
    assert found["files"][0]["devices"][0]["name"] == "NVIDIA H200"
    starts = [
        sorted(Decimal(str(each["ts"])) for each in all if each.get("cat") == "kernel")
        for all in (events, trace(TORCH))
    ]
    assert len({theirs - ours for theirs, ours in zip(*starts, strict=True)}) == 1  # to the nanosecond


def test_protons_tree_equals_independent_sums():
    def leaves(node):
        yield from [node["metrics"]] if node["metrics"].get("count") else []
        for child in node["children"]:
            yield from leaves(child)

    all = list(leaves(json.loads(PROTON.read_text())[0]))
    found = report(PROTON)
    assert [sum(column) for column in zip(*totals(found).values(), strict=True)] == [
        sum(each[name] for each in all) for name in ("count", "time (ns)")
    ]
    assert (
        all
        and {row["p50_ns"] for row in found["kernels"]} == {None}
        and not any(name.startswith("_Z") for name in found.kernels)
    )
    cli("export", PROTON, "--to", "hatchet", "-o", "again")
    assert essence("again") == essence(PROTON)
    assert "only totals" in cli("export", PROTON, "--to", "chrome", "-o", "out").stderr


def test_protons_timeline_has_a_document_for_each_stream():
    def document(stream, start):
        event = {"cat": "kernel", "name": "_Z3addv", "ph": "X", "ts": start, "dur": 1.5, "tid": stream}
        return json.dumps(
            {"displayTimeUnit": "us", "traceEvents": [event | {"args": {"call_stack": ["ROOT", "a", "b", "_Z3addv"]}}]}
        )

    Path("p.chrome_trace").write_text(f"{document(7, 0.0)}\n{document(8, 1.0)}\n")
    found = report("p.chrome_trace")
    assert (totals(found), found.column("gpu_ns")) == ({"add()": (2, 3000)}, {"a": 3000, "a/b": 3000})
    assert found["files"][0]["devices"][0]["busy_ns"] == 2500


def in_pairs(document):
    events = []
    for event in copy.deepcopy(document["traceEvents"]):
        if event["ph"] == "X":
            end = {"ph": "E", "pid": event["pid"], "tid": event["tid"], "ts": event["ts"] + event.pop("dur")}
            events += [event | {"ph": "B"}, end]
    return json.dumps(events, default=str)


RESAVED = {
    "plain": lambda: TEXT.encode(),
    "mark and CRLF": lambda: b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode(),
    "sorted keys": lambda: json.dumps(
        json.loads(TEXT), sort_keys=True, indent="\t", separators=(" , ", " : ")
    ).encode(),
    "bare array": lambda: gzip.compress(
        json.dumps(json.loads(TEXT)["traceEvents"][::-1], separators=(",", ":")).encode()
    ),
    "pairs": lambda: in_pairs(json.loads(TEXT, parse_float=Decimal)).encode(),
    "across buffers": lambda: TEXT.replace("\n", " " * 997).encode(),
}


@pytest.mark.parametrize("form", RESAVED)
def test_a_resaved_trace_gives_the_same_result(form):
    Path("any.txt").write_bytes(RESAVED[form]())
    assert essence("any.txt") == essence(TORCH)


def test_our_own_files_come_back_through_gzip_and_chrome():
    original = ROOT / "examples/train.klt"
    Path("packed").write_bytes(gzip.compress(original.read_bytes()))
    cli("export", original, "--to", "chrome", "-o", "exported")
    assert essence("packed") == essence(original) == essence("exported")


@pytest.mark.parametrize(("damage", "cause"), [("", "cut"), ("}{]", "malformed")], ids=["cut", "bad"])
def test_a_faulty_trace_gives_what_is_whole_and_the_position(damage, cause):
    end = TEXT.index("},\n  {", 400_000) + 2
    kept = TEXT if damage else TEXT[:end]
    Path("t.json").write_text(TEXT[:end] + damage + kept[end:])
    found = report("t.json")
    assert f"{cause} at byte {end}" in found.warnings and not found["complete"]
    assert sum(row["count"] for row in found["kernels"]) == kept.count('"cat": "kernel"') > 0


def test_odd_names_are_kept_and_limits_are_told():
    event = '{"ph":"X","cat":"kernel","name":"a\x01\\u00fc\\ud83d\\ude00\\"","ts":1e3,"dur":"2.0005"}'
    for rest, told in [
        ("[" * 10**6, "limit of 64"),
        ('"' + "x" * (20 << 20), "limit of 16 MiB"),
        ('{"ph":"X"}]}', "no valid time"),
    ]:
        Path("t.json").write_text(f'{{"traceEvents":[{event},{rest}')
        found = report("t.json")
        assert totals(found) == {'a\x01ü😀"': (1, 2001)} and told in found.warnings
    Path("other.json").write_text('{"a": [1, 2]}')
    assert "nor a trace" in cli("report", "other.json", status=1).stderr
