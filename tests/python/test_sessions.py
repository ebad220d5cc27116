import os
import re
import stat
from pathlib import Path

import pytest

import kernlight
from support import cli, messages, python, report


@pytest.fixture(autouse=True)
def no_session_is_left():
    yield
    kernlight.finalize()


def mark(name):
    with kernlight.scope(name):
        pass


def test_a_session_writes_a_file_that_only_its_owner_reads():
    with kernlight.start("run") as session:
        mark("a")
    assert session.path == str(Path("run.klt").resolve())
    assert stat.S_IMODE(os.stat("run.klt").st_mode) == 0o600
    found = report("run.klt")
    assert (found["complete"], found["dropped"], found["kernels"], found["compilations"]) == (True, 0, [], [])
    assert found.column("count") == {"a": 1}


def test_each_session_records_only_while_it_is_active():
    first = kernlight.start("first")
    mark("1")
    second = kernlight.start("second")
    mark("both")
    first.deactivate()
    mark("2")
    kernlight.deactivate()
    mark("none")
    kernlight.activate(first.id)
    second.finalize()
    mark("1")
    kernlight.finalize()
    assert report("first.klt").column("count") == {"1": 2, "both": 1}
    assert report("second.klt").column("count") == {"2": 1, "both": 1}


def test_a_hundred_sessions_may_be_open_at_once():
    for number in range(100):
        kernlight.start(f"s{number}")
        mark("a")
    kernlight.finalize()
    assert report(".").column("count") == {"a": 5050}


def test_the_same_name_resumes_until_it_is_finalized():
    session = kernlight.start("run")
    mark("a")
    session.deactivate()
    assert kernlight.start(Path.cwd() / "run.klt") == session
    mark("a")
    session.finalize()
    session.finalize()
    with kernlight.start("run") as later:
        mark("b")
    assert later != session
    assert report("run.klt.old").column("count") == {"a": 2}
    assert report("run.klt").column("count") == {"b": 1}


def test_dropping_a_session_does_not_end_it():
    python("import gc; kernlight.start(); gc.collect(); kernlight.scope('a')(print)()")
    assert (report()["complete"], report().column("count")) == (True, {"a": 1})


def test_finalize_inside_a_scope_keeps_that_scope():
    kernlight.start("first")
    with kernlight.scope("outer", {"n": 1}):
        kernlight.finalize()
        kernlight.start("second")
        mark("inner")
    kernlight.finalize()
    outer = report("first.klt").scopes["outer"]
    assert (outer["count"], outer["unfinished"], outer["metrics"]) == (1, 1, {"n": 1})
    assert report("second.klt").column("count") == {"outer": 0, "outer/inner": 1}


@pytest.mark.parametrize(
    ("call", "error", "remedy"),
    [
        (lambda: kernlight.start("missing/run"), FileNotFoundError, "Create its folder"),
        (lambda: kernlight.start("/proc/run"), OSError, "cannot write /proc/run.klt"),
        (lambda: kernlight.start(""), ValueError, "Give a name"),
        (lambda: kernlight.start("a", context="stack"), ValueError, 'Use "shadow"'),
        (lambda: (kernlight.start("a"), kernlight.start("a", context="python")), ValueError, "Finalize it first"),
        (lambda: kernlight.activate(10**9), ValueError, "Call start"),
        (lambda: kernlight.finalize(0), ValueError, "what start returned"),
        (lambda: kernlight.finalize("run"), TypeError, "what start returned"),
    ],
)
def test_a_wrong_call_names_the_remedy(call, error, remedy):
    with pytest.raises(error, match=remedy):
        call()


def test_a_folder_in_the_way_is_left_alone():
    Path("run.klt").mkdir()
    with pytest.raises(IsADirectoryError):
        kernlight.start("run")
    assert os.listdir() == ["run.klt"]


def test_a_file_that_another_process_is_writing_is_not_taken_from_it():
    with kernlight.start("run"):
        other = python("print(kernlight.start('run').path)").stdout.strip()
        mark("mine")
    assert Path(other).match("run.pid*.klt")
    assert report("run.klt").column("count") == {"mine": 1}


def test_a_missing_gpu_is_said_once():
    (message,) = messages(python("for name in 'abc': kernlight.start(name).finalize()"))
    assert "Only host scopes" in message
    assert report("c.klt")["files"][0]["notes"] == [message.removeprefix("kernlight: ")]


def test_sessions_leave_no_thread_or_descriptor_behind():
    code = """
        import os
        def held():
            return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))
        kernlight.start().finalize()
        import time; time.sleep(0.1)
        before = held()
        for _ in range(50):
            kernlight.start().finalize()
        time.sleep(0.1)
        print(held() == before)
    """
    assert python(code).stdout == "True\n"


def test_start_takes_each_option_of_run_and_no_other():
    flags = set(re.findall(r"^ +--(?:no-)?([a-z-]+)", cli("run", "--help").stdout, re.M))
    done = python("kernlight.start(size=1)", status=1)
    assert "TypeError" in done.stderr
    assert set(done.stderr.split("Use one of ")[-1].strip(".\n").replace("_", "-").split(", ")) == flags
