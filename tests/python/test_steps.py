"""Steps are found, and each instant of them is charged to its cause."""

import pytest

from support import cli, python, report, strict_json
from traces import Machine

MS = 1_000_000


def train(body, steps=21, name="trace.json"):
    """Each step has 10 ms of GPU work beside what `body` adds, which is called first."""
    machine = Machine()
    machine.operator("normal_", 50_000)
    machine.synchronize()
    machine.host += 2_000_000
    for step in range(steps):
        body(machine, step)
        machine.operator("mm", 9_900)
        machine.step()
    return machine.save(name)


def mean_step(found):
    steps = found["steps"]
    assert sum(row["total_ns"] for row in steps["budget"]) == steps["total_ns"]
    return {row["part"]: row["total_ns"] / steps["steady"] / MS for row in steps["budget"]}


def stakes(found):
    return {row["rule"]: row["step_stake_ns"] / MS for row in found["findings"]}


def test_a_host_that_runs_ahead_has_steps_as_long_as_the_gpus_and_start_up_is_set_apart():
    found = report(train(lambda machine, step: machine.load(3000)))
    steps = found["steps"]
    assert [steps[key] for key in ["count", "found_by", "warm_up", "steady", "slow"]] == [21, "optimizer", 1, 20, []]
    assert (steps["p50_ns"], mean_step(found)["compute"], found["findings"]) == (10 * MS, 10, [])
    text = cli("report", "trace.json").stdout
    assert "20 steps of 10.0 ms" in text and "normal__kernel" in found.kernels
    assert "normal__kernel" not in text and "normal__kernel" in cli("report", "trace.json", "--filter", "normal").stdout


def sleep(machine, microseconds):
    machine.host += microseconds


DELAYS = {
    "data": lambda machine: machine.load(4000),
    "allocation": lambda machine: machine.call("cudaMalloc", 4000),
    "synchronization": lambda machine: sleep(machine, 4000),
    "copies": lambda machine: machine.launch("Memcpy HtoD (Pinned -> Device)", 4000, "gpu_memcpy"),
    "communication": lambda machine: machine.launch("ncclDevKernel_AllReduce", 4000),
    "other": lambda machine: machine.operator("add", 1, held_back=4000),
}


@pytest.mark.parametrize("cause", DELAYS)
def test_a_planted_delay_is_charged_to_its_cause(cause):
    parts = mean_step(report(train(lambda machine, step: (machine.item(), DELAYS[cause](machine)))))
    assert (parts[cause], parts["compute"], sum(parts.values())) == pytest.approx((4, 10, 14), rel=0.01)


def test_a_synchronization_costs_no_more_than_the_lead_that_it_gave_up():
    found = report(train(lambda machine, step: (machine.item(), sleep(machine, 25_000))))
    assert (mean_step(found)["synchronization"], mean_step(found)["launching"]) == pytest.approx((10, 15), rel=0.01)
    fixed = report(train(lambda machine, step: sleep(machine, 25_000)))
    gain = (found["steps"]["p50_ns"] - fixed["steps"]["p50_ns"]) / MS
    assert stakes(found)["synchronization"] == pytest.approx(gain, rel=0.01)
    assert list(stakes(fixed)) == ["idle_gpu"]


def test_either_fix_of_a_loader_after_a_synchronization_has_its_stake():
    found = report(train(lambda machine, step: (machine.item(), machine.load(4000))))
    assert stakes(found) == pytest.approx({"slow_data": 4, "synchronization": 4}, rel=0.02)
    assert any("has no workers" in row["evidence"] for row in found["findings"])


def test_the_host_is_not_blamed_for_queued_work_another_threads_loader_or_the_profilers_cost():
    assert report(train(lambda machine, step: machine.operator("add", 1, held_back=30_000)))["findings"] == []

    def loads_beside(machine, step):
        machine.event("user_annotation", "enumerate(DataLoader)#Iter.__next__", machine.host, 30_000, thread=2)
        sleep(machine, 30_000)

    assert mean_step(report(train(loads_beside)))["data"] == 0

    machine = Machine()
    for _ in range(10):
        for _ in range(500):
            machine.operator("add", 2)
        machine.step()
    found = report(machine.save())
    assert mean_step(found)["launching"] < mean_step(found)["other"] / 10 and "idle_gpu" not in stakes(found)


@pytest.mark.parametrize("ppm", [-15, 0, 15])
def test_a_late_host_is_named_while_the_gpus_clock_drifts(ppm):
    machine = Machine()
    for _ in range(100):
        for _ in range(400):
            machine.operator("add", 10), sleep(machine, 93)
        machine.step()
    for event in machine.events:
        if event["cat"] == "kernel":
            event["ts"] += event["ts"] * ppm / 1e6
    parts = mean_step(report(machine.save()))
    assert (parts["launching"], parts["other"]) == pytest.approx((400 * 0.0831, 400 * 0.0069), abs=0.15)


@pytest.mark.parametrize(("waits", "own_us", "late_us"), [(True, 0, 0), (True, 300, 300), (False, 50, 0)])
def test_what_tracing_adds_to_the_launch_of_a_graph_is_not_the_programs(waits, own_us, late_us):
    machine = Machine()
    for _ in range(30):
        machine.call("cudaGraphLaunch", 5 + 100 * 1.5)
        for node in range(100):
            start = max(machine.host, machine.gpu)
            machine.event("kernel", f"node{node}", start, 1, 7, correlation=machine.calls, stream=7, device=0, graph=3)
            machine.gpu = start + 1
        if waits:
            machine.item()
        sleep(machine, own_us)
    parts = mean_step(report(machine.save()))
    assert parts["launching"] + parts["synchronization"] == pytest.approx(late_us / 1000, abs=0.02)
    assert parts["compute"] == 0.1 < parts["other"] + 0.01


def test_an_idle_gpu_is_charged_to_the_long_operator_that_kept_the_host():
    def body(machine, step):
        with machine.within("aten::linalg_eigh"):
            sleep(machine, 30_000)

    (found,) = report(train(body))["findings"]
    assert found["rule"] == "idle_gpu" and "within aten::linalg_eigh" in found["evidence"]
    assert "Where:" not in cli("report", "trace.json").stdout


def test_a_small_grid_is_advised_on_only_where_the_user_can_change_it():
    def body(machine, step):
        machine.operator("sort", 5000, grid=[1, 1, 1], block=[128, 1, 1])
        sleep(machine, 1)
        machine.launch("mine", 5000, grid=[1, 1, 1], block=[128, 1, 1])

    assert [(row["rule"], row["kernel"]) for row in report(train(body))["findings"]] == [("unfilled_gpu", "mine")]


@pytest.mark.parametrize(("kernel", "fires"), [("cutlass<gemm_align1>", True), ("gemm", False)])
def test_an_odd_size_in_the_backward_pass_alone_counts_if_its_kernel_shows_it(kernel, fires):
    def body(machine, step):
        machine.matmul(4096, 4096, 4096, 200)
        with machine.within("autograd::engine::evaluate_function: MmBackward0"), machine.within("MmBackward0"):
            machine.matmul(4096, 4099, 4096, 2000, kernel)

    advice = [row["next_step"] for row in report(train(body))["findings"]]
    assert advice == ["Pad that size from 4099 to 4160"] * fires


def test_a_name_that_is_too_long_to_demangle_is_shortened():
    machine = Machine()
    machine.launch("_ZN7cutlass13device_kernelIN5flash7forwardI" + "N4cute5tupleE" * 100 + "EEEEvv", 100)
    assert "device_kernel" in report(machine.save())["kernels"][0]["short_name"]
    assert "_ZN" not in cli("report", "trace.json").stdout


def test_a_slow_step_has_its_cause_and_slow_first_steps_are_warm_up():
    def body(machine, step):
        machine.item()
        machine.load({1: 500_000, 2: 90_000, 12: 40_000}.get(step, 100))
        machine.operator("add", 20_000 if step == 15 else 10)

    steps = report(train(body))["steps"]
    assert steps["warm_up"] == 3
    assert [(row["index"], row["cause"]) for row in steps["slow"]] == [(12, "data"), (15, "compute")]
    assert steps["slow"][0]["excess_ns"] == pytest.approx(40 * MS, rel=0.01)


def test_optimizers_that_step_one_after_another_end_one_step():
    machine = Machine()
    for _ in range(8):
        machine.operator("mm", 1000)
        machine.step(), machine.step(), machine.step("Adam")
    assert report(machine.save())["steps"]["count"] == 8


def test_the_profilers_steps_begin_where_their_ranges_do():
    machine = Machine()
    machine.operator("normal_", 10)
    sleep(machine, 500_000)
    for number in range(5, 9):
        with machine.within(f"ProfilerStep#{number}", "user_annotation"):
            machine.operator("mm", 1000), machine.item()
    steps = report(machine.save())["steps"]
    assert [steps[key] for key in ["count", "found_by", "warm_up", "steady"]] == [4, "profiler", 0, 4]
    assert steps["p99_ns"] == pytest.approx(MS, rel=0.03)


def decode(machine, tokens):
    for token in range(tokens):
        machine.launch("embedding", 10)
        for _ in range(24):
            machine.launch("norm", 5), machine.launch("attention", 20), machine.launch("mlp", 30)
        machine.launch("head", 50), machine.launch("argmax", 5)
        if token % 5 == 0:
            machine.launch("log", 1)


def test_the_repeating_launches_give_the_step_and_not_its_layers_or_its_log():
    machine = Machine()
    for _ in range(24):
        machine.launch("fill", 5), machine.launch("cast", 5)
    decode(machine, 40)
    steps = report(machine.save())["steps"]
    assert (steps["count"], steps["found_by"], steps["p50_ns"]) == (40, "launches", 1_385_000)


def test_one_heavy_kernel_after_the_layers_ends_the_step():
    machine = Machine()
    for _ in range(10):
        for _ in range(12):
            machine.launch("norm", 10), machine.launch("attention", 20), machine.launch("mlp", 30)
        machine.launch("ncclDevKernel_AllReduce", 500)
    assert report(machine.save())["steps"]["count"] == 10


def test_a_loop_that_is_not_the_runs_work_makes_no_steps():
    machine = Machine()
    decode(machine, 10)
    machine.launch("solve", 900_000)
    assert report(machine.save())["steps"]["count"] == 0 and "solve" in cli("report", "trace.json").stdout


def test_a_window_limits_the_report():
    name = train(lambda machine, step: machine.item())
    found = report(name, "--window", "2.1s:2.2s")
    assert found["complete"] and found.kernels.keys() == {"mm_kernel", "_fused_sgd__kernel"}
    assert (found.kernels["mm_kernel"]["count"], found["steps"]["count"]) == (10, 10)
    assert report(name, "--window", ":1s").kernels.keys() == {"normal__kernel"}
    assert "ends before" in cli("report", name, "--window", "2s:1s", status=2).stderr


def test_marked_steps_leave_out_pauses_and_the_default_file_is_read():
    code = """
        import time
        with kernlight.start() as session:
            for step in range(6):
                time.sleep(0.01)
                if step == 3:
                    session.deactivate(), time.sleep(1), session.activate()
                kernlight.step()
    """
    python(code)
    steps = strict_json(cli("report", "--format", "json").stdout)["steps"]
    assert (steps["count"], steps["found_by"]) == (6, "step") and 10 * MS <= steps["p99_ns"] < 1000 * MS


def test_the_step_gate_goes_by_wall_time_whatever_the_counts():
    slow = train(lambda machine, step: (machine.item(), machine.load(30_000)), 10, "slow.json")
    fast = train(lambda machine, step: None, 40, "fast.json")
    assert cli("diff", slow, fast, "--fail-step-above", 5).stdout.count("A step: 40.0 ms -> 10.0 ms") == 1
    done = cli("diff", fast, slow, "--fail-step-above", 5, "--format", "json", status=3)
    steps = strict_json(done.stdout)["steps"]
    assert steps["change_percent"] == pytest.approx(300, abs=1) and steps["budget"][0]["part"] == "data"
    cli("diff", fast, slow, "--fail-above", 5)

    machine = Machine()
    machine.launch("once", 10)
    assert "no steady steps" in cli("diff", fast, machine.save(), "--fail-step-above", 5, status=1).stderr


def test_a_diff_has_the_operators_of_a_mean_step_whatever_the_counts():
    base = train(lambda machine, step: machine.operator("gelu", 3000), 10, "base.json")
    new = train(lambda machine, step: machine.operator("gelu", 1000), 40, "new.json")
    rows = strict_json(cli("diff", base, new, "--format", "json").stdout)["operators"]
    changes = {row["name"]: row["change_ns"] for row in rows}
    assert changes == {"aten::gelu": -2 * MS, "aten::mm": 0, "aten::_fused_sgd_": 0}
