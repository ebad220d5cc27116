"""A running job: `--idle`, `control`, `top`, and what a session costs while it rests."""

import contextlib
import os
import pty
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

import kernlight
from support import KERNLIGHT, cli, execute, messages, program, python, report, run

# It runs each line of its input, and answers with the value.
SERVER = """
    import os, sys, time, kernlight
    def attached():
        return gpu.fake_cupti_is_attached()
    def lets_go():
        deadline = time.monotonic() + 30
        while attached() and time.monotonic() < deadline:
            time.sleep(0.01)
        return not attached()
    def steps(count, name):
        for _ in range(count):
            launch(name, 100_000), launch("last"), time.sleep(0.001), kernlight.step()
"""
SERVE = """
    for line in sys.stdin:
        print(eval(line), flush=True)
"""


@contextlib.contextmanager
def job(fake_gpu, *flags, before=""):
    command = [*KERNLIGHT, "run", *flags, "--", *program(fake_gpu, SERVER, before, SERVE)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(line):
            print(line, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        ask("launch('first')")
        yield ask
    assert process.returncode == 0


def control(*words, **options):
    done = cli("control", "kernlight.klt", *words, **options)
    return [line.split(": ", 1)[1] for line in done.stdout.splitlines()]


def soon(read, is_right):
    deadline = time.monotonic() + 30
    while not is_right(value := read()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return value


def test_an_idle_job_records_between_start_and_stop(fake_gpu):
    with job(fake_gpu, "--idle") as ask:
        assert control("status") == ["idle"] and ask("attached()") == "False"
        assert control("start") == ["recording"]
        ask("launch('wanted')")
        assert control("snapshot") == [f"saved {Path('kernlight.snapshot1.klt').resolve()}"]
        assert control("stop") == ["idle"]
        ask("launch('unwanted')")
        assert ask("lets_go()") == "True"
        control("start")
        ask("launch('wanted')")
    assert report()["complete"] and {name: row["count"] for name, row in report().kernels.items()} == {"wanted": 2}
    assert list(report("kernlight.snapshot1.klt").kernels) == ["wanted"]
    assert "its job has ended" in cli("control", "kernlight.klt", "status", status=1).stderr


def test_a_start_with_a_duration_stops_by_itself(fake_gpu):
    with job(fake_gpu, "--idle") as ask:
        assert control("start", "--duration", "1h")[0].startswith("recording, for ")
        control("start", "--duration", "200ms")
        assert soon(lambda: control("status"), ["idle"].__eq__) == ["idle"]
        ask("launch('late')")
    assert report()["kernels"] == []


def test_it_reaches_every_process_of_the_job_and_no_other_job(fake_gpu):
    before = """
        import subprocess
        code = "import ctypes; input(); ctypes.CDLL('libcuda.so.1').fake_launch(b'child', 1, 7)"
        child = subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE)
    """
    with job(fake_gpu, "--idle", before=before) as ask, kernlight.start("other", idle=True):
        assert soon(lambda: control("status"), lambda states: len(states) == 2) == ["idle", "idle"]
        assert control("start") == ["recording", "recording"]
        assert cli("control", "other.klt", "status").stdout == f"process {os.getpid()}: idle\n"
        ask("launch('parent'), child.communicate(b'\\n')")
    assert set(report(*Path().glob("kernlight*.klt")).kernels) == {"parent", "child"}


def test_it_opens_no_network_port(fake_gpu):
    with job(fake_gpu, "--idle") as ask:
        files = [os.readlink(each) for each in Path(f"/proc/{ask('os.getpid()')}/fd").iterdir()]
        (socket,) = [each[len("socket:[") : -1] for each in files if each.startswith("socket:")]
        assert f" {socket} @kernlight/" in Path("/proc/net/unix").read_text()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")
def test_another_user_is_refused(fake_gpu, monkeypatch):
    own = "os.seteuid(12345); theirs = kernlight.start(os.environ['THEIRS'], idle=True); os.seteuid(0)"
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        monkeypatch.setenv("THEIRS", f"{folder}/theirs.klt")
        with job(fake_gpu, "--idle", before=own) as ask:
            assert "another user's" in cli("control", f"{folder}/theirs.klt", "start", status=1).stderr
            # The job checks too.
            ask("os.seteuid(12345)")
            assert "not answered" in cli("control", "kernlight.klt", "start", status=1).stderr
            assert ask("os.seteuid(0), attached()") == "(None, False)"


@pytest.mark.parametrize(
    ("words", "status", "reason"),
    [
        (["none.klt", "start"], 1, "no job on this host"),
        (["notes.klt", "start"], 1, "no recording"),
        (["none.klt", "begin"], 2, "snapshot"),
        (["none.klt", "stop", "--duration", "1s"], 2, "only with start"),
        (["none.klt", "start", "--duration", "0"], 2, "more than 0"),
        (["none.klt", "start", "--duration", "soon"], 2, "in --duration"),
    ],
)
def test_a_wrong_request_is_explained(words, status, reason):
    Path("notes.klt").write_text("notes")
    assert reason in cli("control", *words, status=status).stderr


def test_a_job_that_stays_idle_says_so(fake_gpu):
    done = run(fake_gpu, "launch('k')", flags=["--idle"])
    assert "the session was idle" in messages(done)[0] and report()["kernels"] == []


@pytest.mark.parametrize(("flags", "recorded"), [(["--idle"], {"within"}), ([], {"before", "within", "after"})])
def test_the_profiler_calls_of_cuda_open_and_close_an_idle_window(fake_gpu, flags, recorded):
    """Like CUDA's runtime, the library looks the driver's functions up before it starts CUDA."""
    Path("runtime.c").write_text("""
        #include <dlfcn.h>
        static int (*calls[2])();
        void look_up() {
          void* driver = dlopen("libcuda.so.1", RTLD_NOW);
          calls[0] = dlsym(driver, "cuProfilerStop"), calls[1] = dlsym(driver, "cuProfilerStart");
        }
        int profile(int starts) { return calls[starts](); }
    """)
    execute("cc", "-shared", "-fPIC", "runtime.c", "-o", "runtime.so")
    code = """
        runtime = ctypes.CDLL("./runtime.so")
        runtime.look_up()
        launch("before")
        assert runtime.profile(1) == 0
        launch("within")
        assert runtime.profile(0) == 0
        launch("after")
        assert gpu.fake_profiler_calls() == 2
    """
    run(fake_gpu, code, flags=flags)
    assert set(report().kernels) == recorded and report()["complete"]


def test_a_paused_session_lets_go_of_cupti(fake_gpu):
    code = """
        with kernlight.start() as session:
            launch("first")
            session.deactivate()
            assert lets_go()
            launch("paused")
            session.activate()
            launch("second")
    """
    assert python(fake_gpu, SERVER, code).stderr == ""
    assert set(report().kernels) == {"first", "second"} and report()["complete"]


def test_a_session_that_pauses_in_every_step_keeps_cupti(fake_gpu):
    code = """
        with kernlight.start() as session:
            for _ in range(300):
                launch("wanted")
                session.deactivate()
                launch("paused")
                session.activate()
        print(gpu.fake_finalizations())
    """
    assert int(python(fake_gpu, SERVER, code).stdout) < 10
    assert {name: row["count"] for name, row in report().kernels.items()} == {"wanted": 300}


def test_cupti_is_attached_only_near_a_window(fake_gpu):
    code = """
        for number in range(3):
            with kernlight.scope("step"):
                launch(f"in {number}")
                assert attached() == (number == 1)
            assert lets_go()
    """
    run(fake_gpu, SERVER, code, flags=["--only", "step:1"])
    assert list(report().kernels) == ["in 1"] and report()["complete"]
    run(fake_gpu, SERVER, "launch('early'); assert not attached()", flags=["--delay", "1h"])
    run(fake_gpu, SERVER, "launch('early'); assert lets_go()", flags=["--duration", "100ms"])


def test_top_shows_a_running_job_and_ends_with_it(fake_gpu):
    with job(fake_gpu) as ask:
        ask("steps(30, 'gemm')")
        screen = soon(lambda: cli("top", "--once"), lambda done: "A mean step" in done.stdout)
        assert all(each in screen.stdout for each in ["kernlight.klt: running", "A mean step", "gemm"])
        assert "WARNING" not in screen.stdout and screen.stderr == ""
        ours, theirs = pty.openpty()
        top = subprocess.Popen([*KERNLIGHT, "top"], stdout=theirs)
        os.close(theirs)
        assert os.read(ours, 3) == b"\033[H"
    drawn = b""
    with contextlib.suppress(OSError):
        while more := os.read(ours, 1 << 16):
            drawn += more
    os.close(ours)
    assert top.wait() == 0 and b"kernlight.klt: ended" in drawn


def test_top_reads_only_the_end_of_a_long_recording(fake_gpu):
    code = """
        import random
        with kernlight.start():
            for name in [b"old", b"new"]:
                for step in range(400):
                    for _ in range(2000):
                        gpu.fake_launch(name, random.randrange(1 << 20), 7)
                    kernlight.step()
    """
    python(fake_gpu, code)
    with open("kernlight.klt", "r+b") as file:
        file.seek(os.path.getsize("kernlight.klt") // 10), file.write(bytes(100_000))
    assert not report()["complete"]
    rows = [line.split()[-1] for line in cli("top", "--once").stdout.splitlines() if line]
    assert "new" in rows and "old" not in rows
