"""Collectives of real Gloo, of NCCL as a C program on the fake GPU plays it, and of recordings of real NCCL.

The recordings name lines of collectives_program.py. If those move, make them again with tests/gpu.
"""

import importlib.util
import subprocess
import sys
from pathlib import Path

import collective_checks as checks
import pytest

from support import ROOT, cli, execute, report

GLOO = [sys.executable, ROOT / "tests/collectives_program.py", "gloo"]
RECORDED = ROOT / "tests/data/collectives"
needs_torch = pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="needs PyTorch")


@needs_torch
def test_gloo_gives_collectives_and_the_straggler():
    execute(*GLOO, 2, "kinds", "ddp_data", "pipeline")
    checks.check_kinds("kinds", 2, "gloo")
    checks.check_delay("ddp_data", 2)
    checks.check_no_straggler("pipeline", 2)
    assert "STRAGGLER: it arrives" in cli("report", "ddp_data").stdout


@needs_torch
def test_a_skipped_collective_is_found_in_processes_that_were_given_no_rank():
    subprocess.run([sys.executable, "-m", "kernlight", "run", "--", *map(str, GLOO), "3", "skip"], capture_output=True)
    checks.check_skip(".", 3)


@pytest.mark.parametrize(
    ("ranks", "job"), [*((2, job) for job in checks.DELAYS), (4, "ddp_data"), (4, "fsdp_data")], ids=str
)
def test_recorded_delays_are_named_within_a_tenth(ranks, job):
    assert checks.check_delay(RECORDED / str(ranks) / job, ranks) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("ranks", [2, 4])
def test_recorded_equal_ranks_and_stages_have_no_straggler(ranks):
    for job in "ddp", "fsdp", "pipeline":
        checks.check_no_straggler(RECORDED / str(ranks) / job, ranks)


def test_a_sleep_that_the_gpu_mostly_hides_is_named_by_what_it_costs():
    """DDP under torchrun, with no wait for the GPU in its loop. Rank 1 sleeps for 20 ms in each step."""
    found, fixed = report(RECORDED / "2/sleeping"), checks.check_no_straggler(RECORDED / "2/sleeping_fixed", 2)
    checks.check_matched(found, 2)
    assert (found["ranks"]["stragglers"], checks.rules_of(found)) == ([1], ["straggler", "fp32_matmul"])
    assert 0.5 < found["findings"][0]["step_stake_ns"] / (found["steps"]["p50_ns"] - fixed["steps"]["p50_ns"]) < 2


def test_recorded_kinds_findings_and_hangs():
    checks.check_kinds(RECORDED / "4/kinds", 4, "nccl")
    checks.check_kinds(RECORDED / "4/without_operators", 4, "nvtx")
    checks.check_graph(RECORDED / "2/graph")
    checks.check_moving(RECORDED / "2/moving", 2)
    assert 0.5 < checks.check_fault(RECORDED / "2", "small", "small_collectives", "all_reduce(piece)") < 2
    assert 0.5 < checks.check_fault(RECORDED / "2", "exposed", "exposed_communication", "all_reduce(sent)") < 2
    checks.check_skip(RECORDED / "2/skip", 2)
    checks.check_mismatch(RECORDED / "2/mismatch")


def test_the_table_joins_each_collective_to_its_kernel():
    pytest.importorskip("pyarrow")
    import kernlight

    tables = kernlight.load(next((RECORDED / "2/fsdp").iterdir()))
    starts = {row["launch"]: row["start_ns"] for row in tables["kernels"].to_pylist() if row["name"].startswith("nccl")}
    rows = tables["collectives"].to_pylist()
    assert {row["launch"]: row["start_ns"] for row in rows} == starts
    assert {row["name"] for row in rows} == {"all_gather", "reduce_scatter"}


NCCL = """
#include <nvtx3/nvToolsExtPayload.h>
#include <stdlib.h>
#include <unistd.h>
void fake_launch(const char*, uint64_t, uint32_t);
nvtxDomainHandle_t nccl;
struct { uint64_t id, bytes; int peer; } given = {0xfedcba9876543210};
nvtxPayloadData_t payload(const char* second, const char* third) {
  nvtxPayloadSchemaEntry_t fields[] = {{0, NVTX_PAYLOAD_ENTRY_TYPE_UINT64, "NCCL communicator ID"},
      {0, NVTX_PAYLOAD_ENTRY_TYPE_SIZE, second}, {0, NVTX_PAYLOAD_ENTRY_TYPE_INT, third}};
  nvtxPayloadSchemaAttr_t schema = {NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES,
      .entries = fields, .numEntries = 3};
  return (nvtxPayloadData_t){nvtxPayloadSchemaRegister(nccl, &schema), sizeof given, &given};
}
void enter(const char* name, uint64_t bytes, int peer) {
  nvtxPayloadData_t data = payload(name[4] == 'C' ? "No. of ranks" : "Message size [bytes]",
                                   name[4] == 'C' ? "Rank" : "Peer rank");
  nvtxEventAttributes_t range = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE, .message.ascii = name};
  range.messageType = NVTX_MESSAGE_TYPE_ASCII, given.bytes = bytes, given.peer = peer;
  range.payloadType = NVTX_PAYLOAD_TYPE_EXT, range.reserved0 = 1, range.payload.ullValue = (uint64_t)&data;
  nvtxDomainRangePushEx(nccl, &range);
}
void queue(const char* name, uint64_t bytes, int peer) { enter(name, bytes, peer), nvtxDomainRangePop(nccl); }
void launch() { fake_launch("ncclDevKernel_Generic", 1000, 7); }
void call(const char* name, uint64_t bytes) { enter(name, bytes, 0), launch(), nvtxDomainRangePop(nccl); }
int main(void) {
  int rank = atoi(getenv("RANK"));
  nccl = nvtxDomainCreateA("NCCL");
  queue("ncclCommInitRank", 2, rank);
"""


@pytest.fixture
def play(fake_gpu, nvtx_headers):
    def run(body, *flags):
        Path("program.c").write_text(NCCL + body + "}")
        execute("sh", "-c", f'cc -w -I"{nvtx_headers}" program.c "$KERNLIGHT_CUPTI" -ldl -o program')
        Path("job").mkdir()
        both = 'for rank in 0 1; do RANK=$rank WORLD_SIZE=2 "$@" & done; wait'
        execute(
            "sh",
            "-c",
            both,
            "sh",
            sys.executable,
            "-m",
            "kernlight",
            "run",
            *flags,
            "-o",
            "job/a.klt",
            "--",
            "./program",
        )
        return report("job")

    return run


def test_nccls_ranges_give_batches_graphs_and_calls_without_a_kernel(play):
    found = play("""
        queue("ncclReduceScatter", 0, 0), call("ncclAllGather", 100);
        queue("ncclAllReduce", 8, 0), queue("ncclAllReduce", 4, 0), launch();
        queue("ncclSend", 16, 1 - rank), queue("ncclRecv", 16, 1 - rank), launch();
        queue("ncclBroadcast", 64, 0), fake_launch("other", 5, 7);
        fake_begin_capture(), call("ncclReduce", 32);
        int graph = fake_end_capture();
        for (int turn = 0; turn < 3; ++turn) fake_replay(graph);
    """)
    assert {row["name"]: (row["bytes"], row["count"], row["total_ns"]) for row in found["collectives"]} == {
        "reduce_scatter": (0, 2, None),
        "all_gather": (200, 2, 2000),
        "all_reduce": (12, 2, 2000),
        "send": (16, 2, 1000),
        "recv": (16, 2, 1000),
        "broadcast": (64, 2, None),
        "reduce": (32, 6, 6000),
    }
    assert found["hangs"] == []


def test_nccls_collectives_are_counted_while_nothing_is_recorded(play):
    pytest.importorskip("pyarrow")
    import kernlight

    play(
        'for (int at = 0; at < 4; ++at) call("ncclAllReduce", 4); cuProfilerStart(); call("ncclAllReduce", 4);',
        "--idle",
    )
    assert kernlight.load("job")["collectives"]["sequence"].to_pylist() == [5, 5]


def test_a_receive_without_its_send_is_a_hang_also_after_a_kill(play):
    found = play("""
        call("ncclAllReduce", 4), nvtxRangePushA("checkpoint");
        if (rank == 0) fake_hang(), queue("ncclRecv", 16, 1), launch();
        usleep(2500000), nvtxMarkA("late"), usleep(1500000), kill(getpid(), 9);
    """)
    (hang,) = found["hangs"]
    assert (hang["name"], [each["rank"] for each in hang["entered"]]) == ("recv", [0])
    assert hang["elsewhere"] == [{"rank": 1, "where": "last seen in the scope checkpoint"}]
