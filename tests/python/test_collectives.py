"""Collectives and their findings, in generated traces of which the right figures are known."""

import json
import random
from pathlib import Path

import pytest
from collective_checks import rules_of

from support import cli, report
from traces import Job, Machine


def train(ranks=4, steps=12, *, delay=lambda machine, rank, step: None, buckets=4, transfer=200, jitter=0):
    """As DDP does: each bucket is sent beside the rest of the backward pass."""
    job, noise = Job(ranks), random.Random(jitter)
    for step in range(steps):
        for rank, machine in enumerate(job.ranks):
            delay(machine, rank, step)
        for _ in range(buckets):
            for machine in job.ranks:
                machine.operator("mm", 10_000 + (noise.gauss(0, 150) if jitter else 0))
            job.collective("allreduce", 1 << 20, transfer, overlaps=True)
        job.step()
    return job


def lateness(found):
    return {row["rank"]: row["lateness"] for row in found["ranks"]["processes"] if row["straggles"]}


def collect(machine, duration):
    machine.event("python_function", "Python GC", machine.host, duration)
    machine.host += duration


DELAYS = {
    "data": lambda machine: machine.load(20_000),
    "compute": lambda machine: machine.operator("sort", 20_000),
    "garbage_collection": lambda machine: collect(machine, 20_000),
}


@pytest.mark.parametrize("cause", DELAYS)
@pytest.mark.parametrize("every", [1, 3])
def test_a_delay_counts_once_though_each_later_bucket_waits_too(cause, every):
    job = train(steps=19, delay=lambda machine, rank, step: rank == 2 and step % every == 0 and DELAYS[cause](machine))
    found = report(job.save(ahead=lambda rank: 7000 * rank))
    (late,) = lateness(found).values()
    assert (found["ranks"]["stragglers"], found["ranks"]["moving_lateness"], late["cause"]) == ([2], None, cause)
    assert (late["late_ns"], late["share"]) == (pytest.approx(20e6, rel=0.01), pytest.approx(1 / every))
    assert rules_of(found)[0] == "straggler" and not {"slow_data", "garbage_collection"} & set(rules_of(found))
    assert found["findings"][0]["step_stake_ns"] == pytest.approx(20e6 / every, rel=0.01)


def test_other_delays_do_not_blur_the_main_one():
    def delay(machine, rank, step):
        if rank == 2 and step % 3 == 0:
            collect(machine, 40_000)
        elif rank == 2 and step % 3 == 1:
            machine.load(5_000_000 if step == 7 else 4000)

    late = lateness(report(train(steps=19, delay=delay).save()))[2]
    assert (late["cause"], late["late_ns"]) == ("garbage_collection", pytest.approx(40e6, rel=0.01))


def test_ranks_whose_steps_differ_are_compared_by_their_collectives():
    job = Job(2)
    for _ in range(12):
        for half in range(2):
            job.ranks[0].operator("mm", 5000), job.ranks[1].operator("mm", 9000)
            if half == 0:
                job.ranks[1].step()
        job.collective("allreduce", 1 << 20, 200)
        job.step()
    late = lateness(report(job.save()))[1]
    assert (late["of"], late["cause"], late["late_ns"]) == ("collectives", "compute", pytest.approx(8.1e6, rel=0.01))


def test_lateness_that_moves_blames_no_rank():
    found = report(train(delay=lambda machine, rank, step: rank == step % 4 and collect(machine, 20_000)).save())
    moving = found["ranks"]["moving_lateness"]
    assert (found["ranks"]["stragglers"], moving["ranks"], moving["cause"]) == ([], 4, "garbage_collection")
    assert rules_of(found)[0] == "moving_lateness" and "Lateness moves among 4 ranks" in cli("report", "job").stdout


def test_equal_ranks_have_no_straggler():
    for seed in range(1, 21):
        found = report(train(2 + seed % 7, jitter=seed).save(f"job{seed}"))
        assert (found["ranks"]["stragglers"], found["ranks"]["moving_lateness"], rules_of(found)) == ([], None, [])


def test_batches_of_random_lengths_blame_no_rank():
    for seed in range(20):
        draw = random.Random(seed)
        job = train(
            2, 30, delay=lambda machine, *_, draw=draw: machine.operator("mm", draw.choice([1, 4, 16, 256]) * 1000)
        )
        found = report(job.save(f"job{seed}"))["ranks"]
        assert (found["stragglers"], found["moving_lateness"]["cause"]) == ([], "compute")


def test_a_slower_gpu_is_named_and_not_the_peer_that_waits_for_it():
    job = Job(8)
    for _ in range(8):
        for _ in range(3):
            for rank, machine in enumerate(job.ranks):
                machine.operator("mm", 12_000 if rank == 5 else 10_000)
            for first in range(0, 8, 2):
                job.collective("allreduce", 1 << 18, 100, [first, first + 1])
        for first in 0, 1:
            job.collective("allreduce", 1 << 20, 500, range(first, 8, 2))
        job.step()
    found = report(job.save(ahead=lambda rank: 300 * rank))
    assert {rank: each["late_ns"] for rank, each in lateness(found).items()} == {5: pytest.approx(6e6, rel=0.01)}
    assert "the same work takes it longer" in found["findings"][0]["evidence"]
    assert [row["clock_shift_ns"] for row in found["ranks"]["processes"]] == [-300_000 * rank for rank in range(8)]


@pytest.mark.parametrize(("slow", "is_batched"), [(None, False), (3, False), (None, True), (3, True)])
def test_stages_of_a_pipeline_are_compared_only_with_their_replicas(slow, is_batched):
    job, pipelines = Job(4), [(0, 1), (2, 3)]
    for _ in range(8):
        for first, last in pipelines:
            job.ranks[first].operator("mm", 5000)
            job.send(first, last, 1 << 16, 50, (first, last))
            job.ranks[last].load(9000 if last == slow else 10)
            job.ranks[last].gpu += 9000 * (last == slow)
            job.ranks[last].operator("mm", 9000), job.ranks[last].operator("mm", 9000)
            job.send(last, first, 1 << 16, 50, (first, last))
        for replicas in zip(*pipelines, strict=True):
            job.collective("allreduce", 1 << 20, 300, replicas)
        job.collective("allreduce", 1, 20)
        job.step()
    for each in (each for machine in job.ranks for each in machine.events if is_batched and "SendRecv" in each["name"]):
        each["args"] = {key: each["args"][key] for key in ("correlation", "stream", "device")}
    found = report(job.save())
    assert found["ranks"]["stragglers"] == [slow] * (slow is not None)
    assert "exposed_communication" not in rules_of(found)
    assert all(row["matched"] == row["count"] for row in found["collectives"])


@pytest.mark.parametrize(
    ("word", "name", "factor"),
    [
        ("allreduce", "all_reduce", 1.5),
        ("_allgather_base", "all_gather", 0.75),
        ("_reduce_scatter_base", "reduce_scatter", 0.75),
        ("all_to_allv", "all_to_all", 0.75),
        ("broadcast", "broadcast", 1),
    ],
)
def test_waiting_transfer_and_bandwidth(word, name, factor):
    job = Job(4)
    for _ in range(5):
        for rank, machine in enumerate(job.ranks):
            machine.operator("mm", 1000 + 100 * rank)
        job.collective(word, 25_000_000, 1000)
    (row,) = report(job.save(ahead=lambda rank: 50 * rank))["collectives"]
    assert (row["name"], row["bytes"], row["dtype"], row["count"], row["ranks"]) == (name, 10**8, "float32", 20, 4)
    assert (row["waiting_ns"], row["transfer_ns"]) == (5 * 600_000, 20 * 1_000_000)
    assert (row["algorithm_bandwidth"], row["bus_bandwidth"]) == (pytest.approx(1e11), pytest.approx(1e11 * factor))

    (alone,) = report("job/rank3.json")["collectives"]
    assert (alone["count"], alone["total_ns"], alone["waiting_ns"], alone["transfer_ns"]) == (5, 5_000_000, None, None)
    assert "Some groups lack the files of some ranks" in cli("report", "job/rank3.json").stdout


def test_traces_that_begin_at_different_collectives_are_not_matched_by_order():
    job = train(2, jitter=1)
    kernels = [each for each in job.ranks[1].events if each["name"].startswith("nccl")]
    job.ranks[1].events = [each for each in job.ranks[1].events if each not in kernels[:3]]
    found = report(job.save(ahead=lambda rank: 25_000 * rank))
    assert found["ranks"]["processes"][1]["clock_shift_ns"] == pytest.approx(-25e6, abs=2000)
    assert (found["collectives"][0]["count"], found["collectives"][0]["matched"]) == (93, 90)


def test_sequence_numbers_of_a_trace_show_a_mismatch():
    job = train(3, steps=2)
    for rank, machine in enumerate(job.ranks):
        for number, each in enumerate((each for each in machine.events if each["name"].startswith("nccl")), 41):
            each["args"] |= {"Seq": number} | ({"In msg nelems": 1 << 21} if (rank, number) == (2, 44) else {})
    (hang,) = report(job.save())["hangs"]
    assert (hang["stuck_ns"], hang["mismatch"]["sequence"]) == (None, 44)
    assert "rank 2 called all_reduce of 8.39 MB" in cli("report", "job").stdout


def test_clocks_are_aligned_only_through_shared_groups():
    job = Job(5)
    for step in range(6):
        job.ranks[3].host += 30_000 * (step == 0)
        for members in [0, 1], [1, 2], [3, 4]:
            job.ranks[members[0]].operator("mm", 1000)
            job.collective("allreduce", 1000, 100, members)
    rows = report(job.save(ahead=lambda rank: 100 * rank))["ranks"]["processes"]
    assert [(row["aligned_by"], row["clock_shift_ns"]) for row in rows] == [
        ("same host", 0),
        ("collectives", -100_000),
        ("collectives", -200_000),
        ("wall clock", 0),
        ("collectives", -100_000),
    ]


def test_communication_is_a_finding_only_where_nothing_overlaps_it():
    assert rules_of(report(train(transfer=4000, buckets=8).save("hidden"))) == []
    found = report(train(transfer=8000, buckets=1).save())
    assert [(row["rule"], row["step_stake_ns"]) for row in found["findings"]] == [
        ("exposed_communication", pytest.approx(8e6, rel=0.01))
    ]
    assert "Report the files of all ranks" in report("job/rank0.json")["findings"][0]["next_step"]


@pytest.mark.parametrize(("between", "fires"), [(0, True), (1, True), (4, False)])
def test_small_collectives_are_a_finding_only_in_a_row(between, fires):
    job = Job(2)
    for _ in range(6):
        for _ in range(40):
            for machine in job.ranks * between:
                machine.operator("div", 5)
            job.collective("allreduce", 256, 30)
        job.step()
    assert ("small_collectives" in rules_of(report(job.save()))) == fires


@pytest.mark.parametrize(
    ("transfers", "blamed"),
    [([700] * 4, None), ([700, 700, 3000, 700], "ranks 4-5 reaches"), ([40_000] * 4, "as sockets do")],
)
def test_a_slow_link(transfers, blamed):
    job = Job(8)
    for _ in range(8):
        for machine in job.ranks:
            machine.operator("mm", 20_000)
        for pair, transfer in enumerate(transfers):
            job.collective("allreduce", 1 << 23, transfer, [2 * pair, 2 * pair + 1])
        job.collective("allreduce", 1, 20)
        job.step()
    found = report(job.save())
    assert (rules_of(found), found["ranks"]["stragglers"]) == (["slow_link"] * bool(blamed), [])
    assert all(blamed in row["evidence"] for row in found["findings"])


def test_kernels_of_other_libraries_are_communication():
    theirs = [
        "void deep_ep::intranode::combine<__nv_bfloat16, 8, 768>(__nv_bfloat16*)",
        "void rdxn_on_stream_kernel<float, (rdxn_ops)3>(int, float*)",
        "c10d::nvshmem_extension::allToAllV(void*, void*)",
        "c10d::symmetric_memory::barrier_kernel(unsigned int**)",
        "void (anonymous namespace)::two_shot_all_reduce_kernel<float, 16, 8>(float**)",
        "void vllm::cross_device_reduce_2stage<__half, 4>(void*)",
    ]
    others = [
        "void deep_ep::layout::get_dispatch_layout<256, 4, 8>(long const*)",
        "triton_poi_fused_one_shot_all_reduce_add_0",
        "void vllm::rms_norm_kernel<c10::Half>(c10::Half*)",
        "void pack<nvshmem_team>(ncclDataType_t)",
    ]
    machine = Machine()
    for name in theirs + others:
        machine.launch(name, 100)
    found = report(machine.save())
    assert {name for name, row in found.kernels.items() if row["class"] == "communication"} == set(theirs)


@pytest.mark.parametrize("odd", [None, "", -1, 1e30, "[", "[3, 1, ..., 9]", [0, 1], {"a": 1}, "<b>"])
def test_odd_arguments_cost_no_kernel(odd):
    for at, key in enumerate(["Process Group Ranks", "Group size", "In msg nelems", "Collective name", "Seq"]):
        folder = train(2, steps=1).save(f"job{at}")
        for path in Path(folder).iterdir():
            whole = json.loads(path.read_text())
            whole["traceEvents"] = [each | {"args": each["args"] | {key: odd}} for each in whole["traceEvents"]]
            path.write_text(json.dumps(whole))
        found = report(folder)
        assert (found["complete"], sum(row["count"] for row in found["kernels"])) == (True, 18)
