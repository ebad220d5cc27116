"""A trace that JAX wrote on an H200, against what its events say."""

import gzip
import json
import shutil
from pathlib import Path

from support import ROOT, report

REAL = ROOT / "tests/data/foreign/jax.trace.json.gz"
EVENTS = json.loads(gzip.decompress(REAL.read_bytes()))["traceEvents"]
ON_GPU = [each for each in EVENTS if each.get("pid") == 1 and each["ph"] == "X"]


def nanoseconds(events):
    return sum(round(each["dur"] * 1000) for each in events)


def test_kernels_have_their_launches_and_copies_their_bytes():
    found = report(REAL)
    kernels = [each for each in ON_GPU if "kernel_details" in each["args"]]
    assert found["complete"] and sum(row["total_ns"] for row in found["kernels"]) == nanoseconds(kernels)
    gemm = found.kernels["gemm_fusion_dot_general_2"]["slowest"]
    said = next(each["args"]["kernel_details"] for each in kernels if each["name"] == "gemm_fusion_dot_general_2")
    grid, block = (",".join(map(str, gemm[key])) for key in ("grid", "block"))
    assert f"regs:{gemm['registers']} " in said and f"grid:{grid} block:{block} " in said
    assert f"static_shared:0 dynamic_shared:{gemm['shared_bytes']} " in said
    assert {row["name"]: (row["count"], row["bytes"]) for row in found["transfers"]} == {
        "copy pinned to device": (6, 6 * 1024 * 512 * 4),
        "copy device to pinned": (6, 24),
    }
    assert found["files"][0]["devices"][0]["busy_ns"] == nanoseconds(ON_GPU)


def test_steps_operations_and_named_scopes_come_through():
    found = report(REAL)
    assert (found["steps"]["count"], found["steps"]["found_by"]) == (6, "scope")
    by_operation = {row["name"]: row["gpu_ns"] for row in found["operators"]}
    for name in {each["args"].get("hlo_op") for each in ON_GPU} - {None}:
        assert by_operation[name] == nanoseconds(each for each in ON_GPU if each["args"].get("hlo_op") == name)
    (dense,) = [row for row in found["modules"] if row["path"] == "dense"]
    assert (dense["forward_gpu_ns"], dense["backward_gpu_ns"]) == (
        by_operation["gemm_fusion_dot_general.2"],
        by_operation["custom-call.1"],
    )
    assert not any("$" in path for path in found.scopes)


def test_each_gpu_is_on_its_own_wherever_its_name_stands():
    second = [each | {"pid": 4, "args": each["args"] | {"correlation_id": "0"}} for each in ON_GPU[:5]]
    drawn = [{"ph": "X", "pid": 4, "tid": 99, "ts": 5000, "dur": 10, "name": "a module"}]
    named = [{"ph": "M", "pid": 4, "name": "process_name", "args": {"name": "/device:GPU:3"}}]
    Path("two.json").write_text(json.dumps({"traceEvents": EVENTS + second + drawn + named}))
    found = report("two.json")
    busy = {each["id"]: each["busy_ns"] for each in found["files"][0]["devices"]}
    assert busy == {0: nanoseconds(ON_GPU), 3: nanoseconds(second)} and "a module" not in found.scopes


def test_the_folder_gives_the_newest_run_of_each_host_once():
    for run, names in {
        "2026_01_02_03_04_05": ["a.trace.json.gz"],
        "2026_01_02_04_00_00": ["a.trace.json.gz", "perfetto_trace.json.gz", "a.xplane.pb"],
        "2026_01_02_04_00_01": ["b.trace.json.gz"],
    }.items():
        Path("logs/plugins/profile", run).mkdir(parents=True)
        for name in names:
            shutil.copy(REAL, Path("logs/plugins/profile", run, name))
    for folder in ("logs", "logs/plugins", "logs/plugins/profile/"):
        found = report(folder)
        assert [each["path"][-24:] for each in found["files"]] == [
            "04_00_00/a.trace.json.gz",
            "04_00_01/b.trace.json.gz",
        ]
        assert found["complete"] and [each["why"] for each in found["left_out"]] == ["of an earlier run"]
    assert len(report("logs/plugins/profile/2026_01_02_04_00_00")["files"]) == 1


def test_a_trace_that_xla_has_capped_says_so():
    head = json.dumps({"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "/host:CPU"}})
    Path("t.json").write_text(f"[{head}" + ',{"ph":"X","name":"$f","ts":1,"dur":1}' * 10**6 + "]")
    assert "first million events" in report("t.json").warnings
