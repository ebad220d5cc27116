"""Exports of Nsight Systems from an H200, against sums that SQLite makes from the same files."""

import contextlib
import gzip
import os
import shutil
import sqlite3
from pathlib import Path

import pytest

from support import ROOT, cli, report

DATA = ROOT / "tests/data/foreign"


def unpacked(name, *changes):
    Path("run.sqlite").write_bytes(gzip.decompress((DATA / f"nsys_{name}.sqlite.gz").read_bytes()))
    for each in changes:
        ask(each)
    return "run.sqlite"


def ask(sql):
    with contextlib.closing(sqlite3.connect("run.sqlite")) as database, database:
        return database.execute(sql).fetchall()


def sums(rows):
    return [(sum(row["count"] for row in rows), sum(row["total_ns"] for row in rows))]


@pytest.mark.parametrize("name", ["ddp", "nodes"])
def test_kernels_and_copies_equal_the_databases_sums_plain_or_gzipped(name):
    found = report(unpacked(name))
    assert found["complete"]
    assert sums(found["kernels"]) == ask("SELECT count(*), sum(end - start) FROM CUPTI_ACTIVITY_KIND_KERNEL")
    copies = [row for row in found["transfers"] if row["name"].startswith("copy")]
    assert sums(copies) == ask("SELECT count(*), sum(end - start) FROM CUPTI_ACTIVITY_KIND_MEMCPY")
    assert [(sum(row["bytes"] for row in copies),)] == ask("SELECT sum(bytes) FROM CUPTI_ACTIVITY_KIND_MEMCPY")
    packed = report(DATA / f"nsys_{name}.sqlite.gz")
    assert [packed[key] for key in ("kernels", "transfers", "scopes")] == [
        found[key] for key in ("kernels", "transfers", "scopes")
    ]


def test_shapes_devices_ranges_and_marks_are_kept():
    found = report(unpacked("nodes"))
    slowest = max(found["kernels"], key=lambda row: row["max_ns"])["slowest"]
    assert [(*slowest["grid"], *slowest["block"], slowest["registers"])] == ask(
        "SELECT gridX, gridY, gridZ, blockX, blockY, blockZ, registersPerThread FROM CUPTI_ACTIVITY_KIND_KERNEL "
        "ORDER BY end - start DESC LIMIT 1"
    )
    (file,) = found["files"]
    assert (file["rank"], file["world_size"], file["host"]) == (3, 8, "host")
    assert (file["devices"][0]["name"], file["devices"][0]["multiprocessors"]) == ("NVIDIA H200", 132)
    counts = found.column("count")
    assert [counts[f"whole/step/{name}"] for name in ("forward", "backward", "replay", "done")] == [8] * 4
    # A thread without a name launches the backward pass, and a replay has two kernels.
    assert found.scopes["whole/step/backward"]["kernels"] == 46 and found.scopes["whole/step/replay"]["kernels"] == 16
    assert found["memory"][0]["peak_allocated_bytes"] > 2 * 512 * 512 * 4
    assert {row["part"]: row["total_ns"] for row in found["steps"]["budget"]}["synchronization"] > 0


def test_a_graph_that_was_traced_whole_is_one_kernel_and_says_so():
    found = report(unpacked("graph"))
    graphs = [row for row in found["kernels"] if row["name"].startswith("CUDA graph")]
    assert sums(graphs) == ask("SELECT count(*), sum(end - start) FROM CUPTI_ACTIVITY_KIND_GRAPH_TRACE")
    assert found["complete"] and "--cuda-graph-trace=node" in found["files"][0]["notes"][0]


def test_two_ranks_have_their_operators_collectives_and_straggler():
    found = report(unpacked("ddp"))
    assert [(each["rank"], each["world_size"]) for each in found["files"]] == [(0, 2), (1, 2)]
    assert (found["steps"]["found_by"], found["steps"]["count"], found["ranks"]["stragglers"]) == ("optimizer", 12, [1])
    assert found["ranks"]["processes"][1]["lateness"]["late_ns"] == pytest.approx(30e6, rel=0.1)
    counts = {(row["name"], row["bytes"]): row["count"] for row in found["collectives"]}
    assert (counts["all_reduce", 1050624], counts["send", 524288], counts["recv", 524288]) == (24, 1, 1)
    (addmm,) = [row for row in found["operators"] if row["name"] == "aten::addmm"]
    assert (addmm["count"], addmm["shapes"][:3], addmm["flops"]) == (
        24,
        [[512], [256, 512], [512, 512]],
        24 * 2 * 256 * 512**2,
    )


def test_an_export_without_payloads_names_the_option():
    found = report(unpacked("ddp", "UPDATE NVTX_EVENTS SET jsonText = NULL"))
    assert found["complete"] and "--include-json true" in found["files"][0]["notes"][0]
    assert [row["communication_ns"] > 0 for row in found["ranks"]["processes"]] == [True, True]


def test_other_versions_lack_tables_and_columns():
    whole = report(unpacked("nodes"))
    dropped = [f"ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL DROP {each}" for each in ("mangledName", "graphNodeId")]
    dropped += [f"DROP TABLE {each}" for each in ("TARGET_INFO_CUDA_DEVICE", "NVTX_EVENTS", "ANALYSIS_DETAILS")]
    found = report(unpacked("nodes", *dropped))
    assert sums(found["kernels"]) == sums(whole["kernels"]) and found["files"][0]["devices"][0]["name"] == "NVIDIA H200"


def test_ranges_that_cross_keep_their_work_and_float():
    changes = ["UPDATE NVTX_EVENTS SET end = start + 1000000 WHERE text = 'whole'"]
    counts = report(unpacked("nodes", *changes)).column("count")
    assert (counts["whole"], counts["step/forward"]) == (1, 8)


def test_bad_rows_and_a_cut_file_cost_only_themselves():
    changes = [
        f"UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET {each} WHERE rowid = {at + 1}"
        for at, each in enumerate(["end = 0", "start = 'x'", "end = 1e16"])
    ]
    found = report(unpacked("nodes", *changes))
    assert found["dropped"] == 3 and found["files"][0]["duration_ns"] < 10e9
    os.truncate(unpacked("ddp"), 540_000)
    found = report("run.sqlite")
    assert "cannot be read to their ends" in found.warnings and found["kernels"]


def test_another_database_is_refused_by_name_and_passed_over_in_a_folder():
    Path("job").mkdir()
    ask("CREATE TABLE trials (loss)")
    assert "no export of Nsight Systems" in cli("report", "run.sqlite", status=1).stderr
    shutil.move("run.sqlite", "job/study.sqlite")
    shutil.move(unpacked("graph"), "job")
    Path("job/run.nsys-rep").write_text("NVIDIA Tegra Profiler Report 1.")
    found = report("job")
    assert found["complete"] and (len(found["files"]), len(found["left_out"])) == (1, 2)


def test_a_report_goes_through_nsys_or_gets_the_command(monkeypatch, tmp_path):
    Path("a run.nsys-rep").write_text("NVIDIA Tegra Profiler Report 1.")
    copy = shutil.which("cp")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert "nsys export --type sqlite" in cli("report", "a run.nsys-rep", status=1).stderr
    Path("nsys").write_text('#!/bin/sh\necho "too new" >&2; exit 1')
    Path("nsys").chmod(0o755)
    assert "too new" in cli("report", "a run.nsys-rep", status=1).stderr
    Path("nsys").write_text(
        f'#!/bin/sh\nwhile [ "$1" != --output ]; do shift; done; [ -f "$3" ] && {copy} run.sqlite "$2"'
    )
    assert report(unpacked("nodes"))["kernels"] == report("a run.nsys-rep")["kernels"]
    assert sorted(os.listdir()) == ["a run.nsys-rep", "nsys", "run.sqlite"]
