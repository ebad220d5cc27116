"""Real NCCL, between ranks that take turns on one GPU. tests/data/collectives holds these recordings."""

import sys

import collective_checks as checks
import pytest

from support import ROOT, cli, execute, report

pytestmark = pytest.mark.usefixtures("torch")
NCCL = [sys.executable, ROOT / "tests/collectives_program.py", "nccl"]


@pytest.mark.parametrize("ranks", [2, 4])
def test_every_kind_of_collective_is_matched(ranks):
    execute(*NCCL, ranks, "kinds", "without_operators", *["graph"] * (ranks == 2))
    checks.check_kinds("kinds", ranks, "nccl")
    checks.check_kinds("without_operators", ranks, "nvtx")
    if ranks == 2:
        checks.check_graph("graph")


@pytest.mark.alone
@pytest.mark.parametrize("ranks", [2, 4])
def test_the_late_rank_of_ddp_and_fsdp_is_named_with_its_cause(ranks):
    delays = list(checks.DELAYS)[: 4 if ranks == 2 else 2]
    more = ["moving", "small", "small_fixed", "exposed", "exposed_fixed", "imported"] * (ranks == 2)
    execute(*NCCL, ranks, "ddp", "fsdp", "pipeline", *delays, *more)
    for job in delays:
        checks.check_delay(job, ranks)
    for job in "ddp", "fsdp", "pipeline":
        checks.check_no_straggler(job, ranks)
    if more:
        checks.check_moving("moving", ranks)
        checks.check_fault(".", "small", "small_collectives", "all_reduce(piece)")
        checks.check_fault(".", "exposed", "exposed_communication", "all_reduce(sent)")
        checks.check_matched(report("imported"), ranks)
        assert report("imported")["ranks"]["stragglers"] == [1]


@pytest.mark.parametrize("job", ["skip", "mismatch"])
def test_a_hang_is_explained(job):
    cli("run", "-o", "job.klt", "--", *NCCL, 2, job)
    checks.check_skip(".", 2) if job == "skip" else checks.check_mismatch(".")
