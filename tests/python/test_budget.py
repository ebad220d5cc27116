"""`--overhead`: which steps are traced, what the others cost, and what the report makes of a sample."""

import csv
import io
import json
from pathlib import Path

import pytest

import kernlight
from support import ROOT, STAYS, cli, messages, python, report, run

# It prints at which steps CUPTI was attached.
LOOP = """
    import gc, json, time, kernlight
    def loop(steps, end=kernlight.step, extra=lambda step: None):
        attached = []
        for step in range(steps):
            launch("long", 300_000), launch("short", 1000), launch("short", 1000)
            time.sleep(0.003)
            extra(step)
            attached += [step] * gpu.fake_cupti_is_attached()
            end()
        print(json.dumps(attached))
"""


def estimates(found):
    return {row["name"]: row for row in found["overhead"]["estimates"]}


def test_all_steps_are_timed_and_some_are_traced_whole(fake_gpu):
    done = run(fake_gpu, LOOP, "loop(600)", flags=["--overhead", "20"])
    attached, found = json.loads(done.stdout), report()
    steps, cost = found["steps"], found["overhead"]
    assert found["complete"] and len(messages(done)) == 2 and "budget for overhead" in found["files"][0]["notes"][0]
    assert steps["count"] == 600 and steps["timed"] == 600 - steps["warm_up"]
    # A traced step is given less its measured cost, which a busy machine overstates.
    asked = cli("query", "--format", "csv", "--sql", "select arg_max(step_cost_ns, time_ns) from overheads")
    assert steps["p50_ns"] + int(asked.stdout.split()[-1]) > 3_000_000
    assert cost["bursts"] > 1 and cost["measured"] and cost["budget"] == 0.2
    assert 0 < steps["steady"] < len(attached) < 600 and attached[0] == 4
    assert found.kernels["long"]["count"] == len(attached) == found.kernels["short"]["count"] / 2
    long = estimates(found)["long"]
    assert (long["step_ns"], long["margin_ns"], long["total_ns"]) == (300_000, 0, 300_000 * steps["timed"])
    assert estimates(found)["short"]["step_ns"] == 2000
    text = cli("report").stdout
    assert "the budget of 20%" in text and "with 95% margins" in text and "A mean traced step" in text


def test_a_costly_burst_is_followed_by_no_other_until_it_is_paid_for(fake_gpu):
    code = "loop(300, extra=lambda step: gpu.fake_cupti_is_attached() and time.sleep(0.05))"
    assert json.loads(run(fake_gpu, LOOP, code, flags=["--overhead", "1%"]).stdout) == [4, 5, 6, 7, 8]
    cost = report()["overhead"]
    assert cost["bursts"] == 1 and not cost["kept"] and cost["cost_ns"] > 150_000_000
    assert estimates(report())["long"]["margin_ns"] is None
    assert "over the budget of 1%" in cli("report").stdout


@pytest.mark.parametrize(
    ("flags", "code", "path"),
    [
        (["--idle"], "time.sleep(1.5); kernlight.activate(); costly()", "job.klt"),
        ([], "costly(); kernlight.deactivate(); time.sleep(1.5)", "job.klt"),
        ([], "costly(); kernlight.deactivate(); time.sleep(1.5); kernlight.snapshot()", "job.snapshot1.klt"),
        (["--delay", "1500ms"], "time.sleep(1.6); costly()", "job.klt"),
    ],
)
def test_time_in_which_it_is_off_earns_no_budget(fake_gpu, flags, code, path):
    costly = "costly = lambda: loop(30, extra=lambda step: gpu.fake_cupti_is_attached() and time.sleep(0.05))"
    run(fake_gpu, LOOP, costly, code, flags=["-o", "job.klt", "--overhead", "15", *flags])
    found = report(path)
    cost = found["overhead"]
    assert found["files"][0]["duration_ns"] - cost["active_ns"] > 1_200_000_000
    assert cost["share"] == pytest.approx(cost["cost_ns"] / cost["active_ns"], 0.01)
    assert cost["kept"] == (cost["share"] <= 0.15) and cost["cost_ns"] > 150_000_000
    assert "of the time in which it was on" in cli("report", path).stdout


def test_an_untraced_slow_step_has_its_collection(fake_gpu):
    code = """
        junk = [[] for _ in range(2_000_000)]
        def extra(step):
            if step == 100:
                gc.collect()
            if step == 150:
                time.sleep(0.3)
        loop(200, extra=extra)
    """
    run(fake_gpu, LOOP, code, flags=["--overhead", "0.01"])
    found = report()
    slow = {row["index"]: row for row in found["steps"]["slow"]}
    assert (slow[100]["cause"], slow[100]["traced"], Path(slow[100]["file"]).name) == (
        "garbage_collection",
        False,
        "program.py",
    )
    assert (slow[150]["cause"], slow[150]["traced"]) == ("other", False)
    assert "garbage_collection" in [each["rule"] for each in found["findings"]]


def test_a_scope_ends_the_steps(fake_gpu):
    code = """
        kernlight.enter_scope("round")
        loop(100, end=lambda: (kernlight.exit_scope(), kernlight.enter_scope("round")))
    """
    run(fake_gpu, LOOP, code, flags=["--overhead", "0.01", "--step", "round"])
    steps = report()["steps"]
    assert (steps["found_by"], steps["count"], steps["steady"]) == ("scope", 100, 4)


def test_the_optimizer_ends_the_steps_and_operators_are_those_of_the_bursts(torch):
    code = """
        model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Linear(8, 8))
        optimizers = [torch.optim.SGD(layer.parameters(), 0.01) for layer in model]
        def end():
            model(torch.ones(4, 8)).sum().backward()
            for each in optimizers:
                each.step()
        loop(100, end=end)
    """
    run(torch, "def launch(name, ns): gpu.fake_launch(name.encode(), ns, 7)", LOOP, code, flags=["--overhead", "0.01"])
    found = report()
    assert (found["steps"]["found_by"], found["steps"]["count"], found["steps"]["steady"]) == ("optimizer", 100, 4)
    assert {row["path"]: row["count"] for row in found["modules"]} == {"": 5, "0": 5, "1": 5}


@pytest.mark.parametrize(
    ("around", "flags", "found_by", "keeps_callback"),
    [
        ("contextlib.nullcontext()", [], "optimizer", False),
        ("contextlib.nullcontext()", ["--no-operators"], "optimizer", False),
        ("kernlight.scope('round')", ["--step", "round"], "scope", False),
        ("torch.profiler.record_function('round')", ["--step", "round"], "scope", False),
        ("torch.profiler.record_function('round')", ["--step", "round", "--no-operators"], "scope", False),
        ("native_range('round')", ["--step", "round"], "scope", True),
    ],
)
def test_between_bursts_pytorch_has_a_callback_only_if_the_steps_need_it(
    torch, around, flags, found_by, keeps_callback
):
    code = f"""
        import contextlib, ctypes, time, kernlight
        has_callback = ctypes.CDLL("libtorch_cpu.so")._ZN2at18hasGlobalCallbacksEv
        has_callback.restype = ctypes.c_bool
        @contextlib.contextmanager
        def native_range(name):
            handle = torch.ops.profiler._record_function_enter_new(name, None)
            yield
            torch.ops.profiler._record_function_exit._RecordFunction(handle)
        optimizer = torch.optim.SGD([torch.ones(1, requires_grad=True)], 0.01)
        for step in range(50):
            with {around}:
                gpu.fake_launch(b"work", 1000, 7), time.sleep(0.003)
                optimizer.step()
                had_callback = has_callback()
        print(had_callback)
    """
    done = run(torch, code, flags=["--overhead", "0.01", *flags])
    assert done.stdout.split() == [str(keeps_callback)]
    steps = report()["steps"]
    assert (steps["found_by"], steps["count"], steps["steady"]) == (found_by, 50, 4)


def test_without_steps_it_traces_stretches_of_time(fake_gpu):
    attached = json.loads(run(fake_gpu, LOOP, "loop(800, end=int)", flags=["--overhead", "1"]).stdout)
    found = report()
    assert found["complete"] and 0 < len(attached) < 400 and attached[-1] < 799
    assert found["steps"]["found_by"] == "launches" and not found["overhead"]["measured"]
    assert estimates(found)["long"]["step_ns"] == 300_000 and estimates(found)["long"]["total_ns"] is None


def test_no_burst_begins_while_the_first_context_is_made(fake_gpu):
    code = """
        gpu.fake_is_attached_while_making_context.restype = ctypes.c_bool
        assert not gpu.fake_is_attached_while_making_context(1_000_000)
        loop(300, end=int)
    """
    assert json.loads(run(fake_gpu, LOOP, code, flags=["--overhead", "50"]).stdout)


def test_beside_a_launching_thread_cupti_is_only_paused_and_the_report_says_so(fake_gpu):
    code = """
        import threading
        def beside():
            while True:
                launch("beside", 1, 8), time.sleep(0.0005)
        threading.Thread(target=beside, daemon=True).start()
        loop(1800)
    """
    done = run(fake_gpu, LOOP, code, flags=["--overhead", "0.01"])
    assert json.loads(done.stdout) == list(range(4, 1800)) and STAYS in done.stderr
    assert "may not be kept" in messages(done)[0]
    found = report()
    assert found["complete"] and found.kernels["long"]["count"] == 5 and not found["overhead"]["kept"]


def test_a_graph_keeps_its_scopes_from_one_burst_to_the_next(fake_gpu):
    code = """
        def extra(step):
            global graph
            if step == 5:
                gpu.fake_begin_capture()
                kernlight.scope("captured")(launch)("node")
                graph = gpu.fake_end_capture()
            if step >= 5:
                gpu.fake_replay(graph)
        loop(400, extra=extra)
    """
    attached = json.loads(run(fake_gpu, LOOP, code, flags=["--overhead", "20"]).stdout)
    assert report()["overhead"]["bursts"] > 1 and report().scopes["captured"]["kernels"] == len(attached) - 1


def test_the_bursts_of_a_real_gpu():
    found = report(ROOT / "tests/data/bursts.klt")
    steps, work = found["steps"], estimates(found)["work"]
    assert found["complete"] and (steps["count"], steps["steady"], found["overhead"]["bursts"]) == (1500, 1284, 16)
    assert work["step_ns"] == pytest.approx(
        2 * found.kernels["work"]["total_ns"] / found.kernels["work"]["count"], 0.01
    )
    assert 0 < work["margin_ns"] < work["step_ns"] / 100
    assert found.scopes["replay 148/captured 148"]["kernels"] == found.scopes["replay 148"]["kernels"] == 74


def test_what_makes_a_traced_replay_slower_than_the_others_is_the_cost_of_recording():
    found = report(ROOT / "tests/data/decode-budget.klt")
    steps = found["steps"]
    parts = {row["part"]: row["total_ns"] / steps["steady"] for row in steps["budget"]}
    assert parts["other"] == pytest.approx(sum(parts.values()) - steps["p50_ns"], rel=0.1)
    assert parts["synchronization"] < 20_000
    in_all_steps = sum(row["total_ns"] for row in estimates(found).values() if row["kind"] == "part")
    assert in_all_steps == pytest.approx(steps["timed"] * steps["p50_ns"], rel=0.1)


def test_a_run_that_ends_before_its_first_burst_says_so(fake_gpu):
    assert "before its first burst" in messages(run(fake_gpu, LOOP, "loop(3)", flags=["--overhead", "1"]))[0]
    assert report()["steps"]["count"] == 3


def test_a_sample_passes_the_gate_on_steps_and_not_that_on_totals(fake_gpu):
    run(fake_gpu, LOOP, "loop(60)", flags=["--overhead", "1"])
    cli("diff", "kernlight.klt", "kernlight.klt", "--fail-step-above", "1")
    assert "a sample" in cli("diff", "kernlight.klt", "kernlight.klt", "--fail-above", "1", status=1).stderr
    assert "estimate" in [row["kind"] for row in csv.DictReader(io.StringIO(cli("report", "--format", "csv").stdout))]
    cli("view", "-o", "page.html")
    steps = kernlight.load("kernlight.klt")["paced_steps"]
    assert steps["step"].to_pylist() == list(range(60))


def test_a_whole_recording_has_an_estimate_of_its_cost(fake_gpu):
    run(fake_gpu, LOOP, "loop(20)")
    cost = report()["overhead"]
    assert cost["host_ns"] == 60 * 2500 and not cost["measured"] and 0 < cost["share"] < 0.01
    assert "Recording probably cost" in cli("report").stdout


def test_the_operators_of_start_up_are_no_cost_of_a_step(torch):
    code = """
        x = torch.ones(1)
        for _ in range(100_000):
            x.neg_()
        loop(20, extra=lambda step: x.neg_())
    """
    run(torch, "def launch(name, ns): gpu.fake_launch(name.encode(), ns, 7)", LOOP, code)
    assert 0 < report()["overhead"]["share"] < 0.01


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--overhead", "0"], "from 0.01 to 100"),
        (["--overhead", "101"], "from 0.01 to 100"),
        (["--overhead", "some"], "such as 1 or 0.5"),
        (["--overhead", "1", "--only", "step"], "Leave one out"),
        (["--overhead", "1", "--mode", "pcsampling"], "Leave one out"),
    ],
)
def test_a_wrong_budget_is_refused(flags, words):
    assert words in cli("run", *flags, "--", "true", status=2).stderr


def test_a_process_has_one_budget():
    done = python("kernlight.start('a', overhead=1); kernlight.start('b', overhead=2)", status=1)
    assert "can have only one" in done.stderr
