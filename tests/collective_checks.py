"""What the reports of collectives_program.py must say, with NCCL, with Gloo, and of their recordings in tests/data."""

from pathlib import Path

import pytest

from support import cli, line_of, report

DELAYS = {
    "ddp_data": ("data", "for step in torch.utils.data.DataLoader"),
    "fsdp_data": ("data", "for step in torch.utils.data.DataLoader"),
    "ddp_compute": ("compute", "square @ square @ square"),
    "ddp_collection": ("garbage_collection", "gc.collect()"),
}


def line(text):
    return line_of(text, "collectives_program.py")


def rules_of(found):
    return [row["rule"] for row in found["findings"]]


def check_matched(found, ranks):
    assert found["complete"] and found["hangs"] == []
    assert sorted(row["rank"] for row in found["ranks"]["processes"]) == list(range(ranks))
    assert found["collectives"]
    for row in found["collectives"]:
        assert row["matched"] == row["count"] and row["waiting_ns"] + row["transfer_ns"] == row["total_ns"]


def check_delay(job, ranks):
    """Returns by how much rank 1 is said to be late, over what the program measured."""
    found, (cause, code) = report(job), DELAYS[Path(job).name]
    check_matched(found, ranks)
    assert found["ranks"]["stragglers"] == [1]
    (late,) = (row["lateness"] for row in found["ranks"]["processes"] if row["rank"] == 1)
    assert (late["cause"], Path(late["file"]).name, late["line"]) == (cause, "collectives_program.py", line(code))
    top = found["findings"][0]
    assert (top["rule"], top["line"]) == ("straggler", line(code)) and top["evidence"].startswith("rank 1 arrives")
    sent = {row["name"] for row in found["collectives"] if not row["on_host"]}
    assert not sent or sent >= ({"all_gather", "reduce_scatter"} if "fsdp" in Path(job).name else {"all_reduce"})
    return late["late_ns"] / int(Path(f"{job}.planted").read_text())


def check_no_straggler(job, ranks):
    found = report(job)
    check_matched(found, ranks)
    assert found["ranks"]["stragglers"] == [] and "straggler" not in rules_of(found)
    assert not any("EventSynchronize" in row["evidence"] for row in found["findings"] if Path(job).name == "ddp")
    return found


def check_moving(job, ranks):
    found = check_no_straggler(job, ranks)
    moving = found["ranks"]["moving_lateness"]
    assert (moving["ranks"], moving["cause"], moving["share"]) == (ranks, "data", 1)
    assert rules_of(found)[0] == "moving_lateness"


def check_kinds(job, ranks, backend):
    found = report(job)
    check_matched(found, ranks)
    expected = {("all_reduce", 2000, "float16", 2), ("barrier", 0, None, ranks)}
    expected |= {(name, 4000, "float32", ranks) for name in ["broadcast", "reduce", "send", "recv"]}
    wholes = ["all_gather", "all_to_all", *["reduce_scatter"] * (backend != "gloo")]
    expected |= {(name, 4000 * ranks, "float32", ranks) for name in wholes}
    if backend == "nvtx":  # PyTorch's barrier is a sum
        expected = {(name, size, None, n) if size else ("all_reduce", 4, None, n) for name, size, _, n in expected}
    assert {(row["name"], row["bytes"], row["dtype"], row["ranks"]) for row in found["collectives"]} == expected
    assert all(row["count"] == 3 * row["ranks"] for row in found["collectives"])
    assert len({row["group"] for row in found["collectives"]}) == 1 + ranks // 2


def check_graph(job):
    found = report(job)
    check_matched(found, 2)
    assert [(row["name"], row["bytes"], row["count"]) for row in found["collectives"]] == [("all_reduce", 4000, 12)]


def check_fault(folder, job, rule, code):
    """Returns the finding's stake, over what its remedy has gained."""
    before, after = report(f"{folder}/{job}"), report(f"{folder}/{job}_fixed")
    top = before["findings"][0]
    assert (top["rule"], top["line"]) == (rule, line(code))
    assert all(row["step_stake_ns"] < 0.8 * top["step_stake_ns"] for row in after["findings"] if row["rule"] == rule)
    return top["step_stake_ns"] / (before["steps"]["p50_ns"] - after["steps"]["p50_ns"])


def check_skip(job, ranks):
    found = report(job)
    assert {row["name"] for row in found["collectives"]} == {"all_reduce"}
    (hang,) = found["hangs"]
    assert (hang["name"], hang["sequence"], hang["bytes"]) == ("all_reduce", 10, 4000)
    assert hang["failed"] or hang["stuck_ns"] == pytest.approx(4e9, rel=0.5)
    assert sorted(each["rank"] for each in hang["entered"]) == [rank for rank in range(ranks) if rank != 1]
    (other,) = hang["elsewhere"]
    assert other["rank"] == 1 and f"aten::item at collectives_program.py:{line('largest.sum()')}" in other["where"]
    assert (hang["mismatch"]["sequence"], hang["mismatch"]["only_in_lines"]) == (8, True)
    called = {each["rank"]: int(each["call"].rsplit(":")[-1]) for each in hang["mismatch"]["calls"]}
    assert (called[0], called[1]) == (line("all_reduce(largest)"), line("all_reduce(total)"))
    assert "all_reduce #10 of group 0 (default_pg)" in cli("report", job).stdout.split("\n\n")[0]


def check_mismatch(job):
    (hang,) = report(job)["hangs"]
    assert (hang["sequence"], hang["mismatch"]["sequence"], hang["mismatch"]["only_in_lines"]) == (3, 3, False)
    assert {each["rank"]: each["call"].split()[0] for each in hang["entered"]} == {0: "reduce", 1: "broadcast"}
