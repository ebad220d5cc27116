"""kernlight's own handling of what CUPTI hands it. tests/gpu has the same ground on a real GPU."""

import pytest

from support import STAYS, cli, messages, python, report, run, trace


def test_each_kernel_carries_its_scope_and_its_launch_shape(fake_gpu):
    code = """
        import kernlight
        launch("first", 5)
        with kernlight.scope("outer"):
            gpu.fake_copy(4096, 30)
            gpu.fake_memset(64, 7)
            with kernlight.scope("inner"):
                for ns in range(1, 101):
                    launch("_Z4fillIfEvPT_", ns)
            gpu.fake_failed_launch(b"failed", 1)
    """
    run(fake_gpu, code)
    found = report()
    assert found["complete"]
    assert found["kernels"][0] == {
        **{"name": "void fill<float>(float*)", "short_name": "fill", "class": "other"},
        **{"count": 100, "untimed": 0, "total_ns": 5050, "min_ns": 1, "max_ns": 100, "p50_ns": 50, "p99_ns": 99},
        "slowest": {
            **{"grid": [2, 3, 4], "block": [128, 2, 1], "registers": 40, "shared_bytes": 1536},
            **{"device": 0, "stream": 7, "scope": ["outer", "inner"]},
        },
    }
    assert list(found.kernels)[1:] == ["first"]
    assert found.column("gpu_ns") == {"outer": 5087, "outer/inner": 5050}
    assert {row["name"]: row["bytes"] for row in found["transfers"]} == {
        "copy pinned to device": 4096,
        "memset device": 64,
    }
    (device,) = found["files"][0]["devices"]
    assert (device["name"], device["multiprocessors"]) == ("Fake GPU", 4)
    assert sum(event["cat"] == "launch" for event in trace()) == found["files"][0]["counts"]["launches"] == 103


def test_the_innermost_state_ends_the_path(fake_gpu):
    code = """
        with kernlight.start(), kernlight.state("outer state"), kernlight.scope("a"):
            kernlight.enter_state("inner state")
            with kernlight.scope("b"):
                launch("k", 1)
            kernlight.exit_state()
            launch("k", 2)
    """
    python(fake_gpu, code)
    assert report().column("self_gpu_ns") == {"a": 0, "a/b": 0, "a/b/inner state": 1, "a/outer state": 2}


def test_a_launch_without_the_gil_finds_its_task(fake_gpu):
    code = """
        import asyncio
        async def child(ns):
            launch("k", ns)
        async def task(name, ns):
            with kernlight.scope(name):
                await asyncio.sleep(0)
                launch("k", ns)
                await asyncio.create_task(child(ns))
            launch("k", 1000)
        async def main():
            await asyncio.gather(task("a", 1), task("b", 10))
        with kernlight.start(), kernlight.scope("loop"):
            asyncio.run(main())
    """
    python(fake_gpu, code)
    assert report().column("self_gpu_ns") == {"loop": 2000, "loop/a": 2, "loop/b": 20}


def test_sessions_of_both_contexts_record_the_same_launch(fake_gpu):
    code = """
        def größe():
            launch("k")
        kernlight.start("scopes")
        kernlight.start("stacks", context="python")
        with kernlight.scope("a"):
            größe()
    """
    python(fake_gpu, code)
    assert report("scopes.klt").kernels["k"]["slowest"]["scope"] == ["a"]
    stack = [step.rpartition("/")[2] for step in report("stacks.klt").kernels["k"]["slowest"]["scope"]]
    assert stack == ["program.py:15@<module>", "program.py:11@größe", "program.py:7@launch"]


def test_backward_threads_stand_where_the_caller_of_backward_does(fake_gpu, tmp_path):
    """With a stand-in for torch.autograd, whose thread is named as PyTorch names it."""
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").touch()
    (tmp_path / "torch/autograd.py").write_text(
        "import ctypes, gc, threading\n"
        "gc.disable()  # PyTorch's thread has its name before any Python, and so any collection, runs on it\n"
        "def _engine_run_backward(work):\n"
        "    thread = threading.Thread(target=lambda: (ctypes.CDLL(None).prctl(15, b'pt_autograd_0'), work()))\n"
        "    thread.start(); thread.join()\n"
    )
    code = """
        import kernlight, torch.autograd
        with kernlight.scope("backward"):
            torch.autograd._engine_run_backward(lambda: launch("k", 1))
            torch.autograd._engine_run_backward(kernlight.scope("custom")(lambda: launch("k", 2)))
    """
    run(fake_gpu, code)
    assert report().column("self_gpu_ns") == {"backward": 1, "backward/custom": 2}


def test_graph_kernels_fall_under_the_replay_and_their_captured_scopes(fake_gpu):
    code = """
        def capture():
            gpu.fake_begin_capture()
            launch("plain", 1)
            with kernlight.scope("layer"):
                launch("layered", 10)
            return gpu.fake_end_capture()
        early = capture()
        with kernlight.start():
            with kernlight.scope("setup"):
                late = capture()
            for _ in range(3):
                kernlight.scope("early")(gpu.fake_replay)(early)
                kernlight.scope("late")(gpu.fake_replay)(late)
    """
    python(fake_gpu, code)
    found = report()
    assert (found["complete"], [row["count"] for row in found["kernels"]]) == (True, [6, 6])
    assert found.column("self_gpu_ns") == {"early": 33, "late": 3, "late/layer": 30, "setup": 0, "setup/layer": 0}


def test_finalize_does_not_break_a_capture(fake_gpu):
    code = """
        with kernlight.start():
            launch("before")
            gpu.fake_begin_capture()
        print(gpu.fake_capture_was_broken())
    """
    assert python(fake_gpu, code).stdout == "False\n"
    assert report().kernels["before"]["total_ns"] == 100


def test_cupti_is_let_go_after_the_last_session_and_taken_again(fake_gpu):
    code = """
        for name in ("first", "second"):
            with kernlight.start(name) as session:
                launch(name)
                session.deactivate()
                launch("paused")
                kernlight.start("other").finalize()
                assert gpu.fake_cupti_is_attached()
            assert not gpu.fake_cupti_is_attached()
            launch("between")
    """
    assert python(fake_gpu, code).stderr == ""
    assert [list(report(f"{name}.klt").kernels) for name in ("first", "second", "other")] == [["first"], ["second"], []]


def test_cupti_stays_attached_beside_another_thread_and_from_then_on(fake_gpu):
    code = """
        import threading
        done = threading.Event()
        other = threading.Thread(target=done.wait)
        other.start()
        for name in ("first", "second", "alone"):
            if name == "alone":
                done.set(), other.join()
            with kernlight.start(name):
                launch(name)
            assert gpu.fake_cupti_is_attached()
            launch("between")
    """
    assert python(fake_gpu, code).stderr.count(STAYS) == 1
    for name in ("first", "second", "alone"):
        assert (report(f"{name}.klt")["complete"], list(report(f"{name}.klt").kernels)) == (True, [name])


def test_cupti_is_not_removed_so_often_that_it_loses_much_memory(fake_gpu):
    code = """
        launch("before")
        for number in range(300):
            with kernlight.start():
                launch("k")
            assert gpu.fake_cupti_is_attached() == (number >= 256)
    """
    (said,) = python(fake_gpu, code).stderr.splitlines()
    assert STAYS in said and "loses some of the GPU's memory" in said
    assert report().kernels["k"]["count"] == 1


@pytest.mark.parametrize("of_graph", [0, 1])
def test_a_session_ends_between_two_launches_of_another_thread(fake_gpu, of_graph):
    code = f"""
        import itertools, threading, time
        with kernlight.start():
            gpu.fake_slow_launch(1)
            go_on = lambda: [gpu.fake_slow_launch({of_graph}) for _ in itertools.count()]
            threading.Thread(target=go_on, daemon=True).start()
            for _ in range(20):
                kernlight.start("inner").finalize()
                time.sleep(0.003)
        print(gpu.fake_launches_cut())
    """
    assert int(python(fake_gpu, code).stdout) <= 2  # a stalled machine may outlast the wait. Without it, there are 20


def test_callbacks_are_switched_outside_the_waits_and_untraced_launches_of_other_threads(fake_gpu):
    code = """
        import itertools, threading, time
        go_on = lambda: [(launch(f"new {number}"), gpu.fake_wait(5000)) for number in itertools.count()]
        launch("first"), threading.Thread(target=go_on, daemon=True).start()
        for _ in range(20):
            with kernlight.start():
                time.sleep(0.02)
        print(gpu.fake_unsafe_switches())
    """
    assert int(python(fake_gpu, code).stdout) == 0


def test_a_wait_that_outlasts_a_session_makes_the_next_incomplete(fake_gpu):
    code = """
        import threading, time
        with kernlight.start("first"):
            launch("k"), threading.Thread(target=gpu.fake_wait, args=[60_000_000], daemon=True).start()
            time.sleep(0.5)
        kernlight.start().finalize()
    """
    python(fake_gpu, code)
    assert report("first.klt")["complete"] and "no longer tell its launches apart" in report().warnings


def test_each_replay_has_the_scopes_of_the_capture_that_last_updated_its_graph(fake_gpu):
    code = """
        with kernlight.start():
            for ns, name in [(1, "first"), (10, "second"), (100, "third")]:
                gpu.fake_begin_capture()
                kernlight.scope(name)(launch)("k", ns)
                graph = gpu.fake_end_capture() if ns == 1 else (gpu.fake_update(graph), graph)[1]
                for _ in range(2):
                    kernlight.scope("replay")(gpu.fake_replay)(graph)
    """
    python(fake_gpu, code)
    times = report().column("gpu_ns")
    assert [times[f"replay/{name}"] for name in ("first", "second", "third")] == [2, 20, 200]


def test_a_hang_in_one_default_stream_is_not_hidden_by_another(fake_gpu):
    code = """
        import os, time
        kernlight.start()
        gpu.fake_hang(), launch("stuck", stream=1), gpu.fake_resume(), launch("fine", stream=2)
        time.sleep(3), os.kill(os.getpid(), 9)
    """
    python(fake_gpu, code, status=-9)
    assert [row["name"] for row in report()["unfinished"]] == ["stuck"]


def test_blocking_copies_are_counted_as_blocking(fake_gpu):
    python(fake_gpu, "with kernlight.start(): [gpu.fake_copy(4096, 1_000_000) for _ in range(6)]")
    (found,) = (row for row in report()["findings"] if row["rule"] == "slow_copies")
    assert found["evidence"].endswith("0 of pageable memory, 6 blocking")


def test_a_session_after_torch_profiler_has_its_kernels(torch):
    code = """
        gpu.fake_other_subscriber(), gpu.cuInit(0)
        with kernlight.start():
            gpu.fake_launch(b"k", 100, 7)
    """
    (message,) = messages(python(torch, code))
    assert "without its launches and scopes" in message
    assert (report()["complete"], report().kernels["k"]["total_ns"]) == (False, 100)


def test_many_launches_all_find_their_scopes(fake_gpu):
    python(fake_gpu, "with kernlight.start(), kernlight.scope('a'): [launch('k') for _ in range(200_000)]")
    assert (report()["complete"], report().column("kernels")) == (True, {"a": 200_000})


@pytest.mark.parametrize(
    ("before", "after", "env", "cause"),
    [
        ("", "", {"KERNLIGHT_CUPTI": "/no/libcupti.so"}, "CUPTI cannot be loaded"),
        ("gpu.fake_other_subscriber()", "", {}, "another profiler holds CUPTI"),
        ("", "", {"CUDA_INJECTION64_PATH": "/no/libnsys.so"}, "another profiler is injected"),
        ("", "gpu.fake_other_profiler_takes_buffers()", {}, "has taken CUPTI's records"),
        ("", "gpu.fake_cupti_fails()", {}, "ended itself after an error of its own (CUPTI_ERROR_FAKE: no room"),
        ("", "gpu.cuptiFinalize()", {}, "CUPTI has ended itself"),
    ],
)
def test_without_cupti_there_is_one_message_and_scopes_are_kept(fake_gpu, before, after, env, cause):
    scoped = "kernlight.scope('a')(launch)('k')"
    (message,) = messages(python(fake_gpu, before, "kernlight.start()", scoped, after, scoped, env=env))
    assert cause in message
    found = report()
    assert (found["complete"], found.column("count"), cause in found.warnings) == (False, {"a": 2}, True)


def test_records_that_cupti_dropped_are_shown(fake_gpu):
    python(fake_gpu, "kernlight.start(); launch('k'); gpu.fake_drop_records(12)")
    assert (report()["complete"], report()["dropped"]) == (False, 12)
    assert "dropped 12 GPU records" in cli("report", "kernlight.klt").stdout


def test_doctor_names_the_gpu_or_the_remedy(fake_gpu):
    assert "Fake GPU" in cli("doctor").stdout
    assert "Correct or unset KERNLIGHT_CUPTI" in cli("doctor", env={"KERNLIGHT_CUPTI": "/no/libcupti.so"}).stdout
    assert "cannot be traced here" in cli("doctor", env={"CUDA_VISIBLE_DEVICES": ""}).stdout


def test_run_can_attribute_launches_to_python_stacks(fake_gpu):
    run(fake_gpu, "launch('k')", flags=["--context", "python"])
    assert [step.rpartition("@")[2] for step in report().kernels["k"]["slowest"]["scope"]] == ["<module>", "launch"]


def test_run_under_another_profiler_says_so_once(fake_gpu):
    done = run(fake_gpu, "launch('k')", env={"CUDA_INJECTION64_PATH": "/no/libnsys.so"})
    assert sum("another profiler" in line for line in messages(done)) == 1
    assert "another profiler" in report().warnings
