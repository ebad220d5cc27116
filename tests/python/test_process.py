"""How a recording fares when its process ends, forks or runs out of disk."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support import KERNLIGHT, cli, messages, program, python, report, run

OPEN_SCOPE = "import os, signal, sys, time; kernlight.start(); kernlight.enter_scope('open')"


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("", 0),
        ("sys.exit(5)", 5),
        ("raise KeyError", 1),
        ("os._exit(6)", 6),
        ("signal.signal(signal.SIGINT, signal.default_int_handler); signal.raise_signal(signal.SIGINT)", -2),
        ("os.kill(os.getpid(), signal.SIGTERM); time.sleep(60)", -15),
    ],
)
def test_every_ending_leaves_a_whole_file_and_keeps_its_status(ending, status):
    python(OPEN_SCOPE, ending, status=status)
    assert (report()["complete"], report().column("count")) == (True, {"open": 1})


@pytest.mark.parametrize("installed_first", [True, False])
def test_the_program_keeps_its_own_signal_handler(installed_first):
    handler = "import signal; signal.signal(signal.SIGTERM, lambda *_: print('mine'))"
    parts = [handler, OPEN_SCOPE] if installed_first else [OPEN_SCOPE, handler]
    done = python(*parts, "signal.raise_signal(15); kernlight.finalize(); signal.raise_signal(15)")
    assert done.stdout == "mine\nmine\n"


def test_kill_9_keeps_everything_older_than_two_seconds(fake_gpu):
    code = """
        import threading
        def idle():
            with kernlight.scope("idle thread"):
                launch("finished")
            time.sleep(60)
        threading.Thread(target=idle).start()
        time.sleep(0.2)
        gpu.fake_hang()
        launch("hung")
        time.sleep(2)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    python(fake_gpu, OPEN_SCOPE, code, status=-9)
    found = report()
    assert not found["complete"]
    assert found.column("unfinished") == {"open": 1, "idle thread": 0}
    assert (found.kernels["finished"]["count"], found.kernels["hung"]["count"]) == (1, 1)
    assert found.kernels["hung"]["total_ns"] is None


def test_sigterm_does_not_wait_long_for_a_hung_gpu(fake_gpu):
    done = python(fake_gpu, OPEN_SCOPE, "gpu.fake_hang(); launch('hung'); signal.raise_signal(15)", status=-15)
    assert "still busy" in done.stderr
    assert (report()["complete"], report().kernels["hung"]["untimed"]) == (False, 1)


def test_a_forked_child_gets_its_own_file_and_an_idle_one_gets_none():
    code = """
        for records in (True, False):
            if (child := os.fork()) == 0:
                if records:
                    kernlight.scope("child")(print)()
                kernlight.exit_scope("open")
                sys.exit()
            assert os.waitpid(child, 0)[1] == 0
    """
    assert len(messages(python(OPEN_SCOPE, code))) == 1
    (of_child,) = Path().glob("kernlight.pid*.klt")
    assert report(of_child).column("count") == {"open": 0, "open/child": 1}
    assert report().column("count") == {"open": 1}
    assert report(".")["complete"]


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("under_run", [False, True])
def test_multiprocessing_children_get_their_own_files(method, under_run):
    code = f"""
        import multiprocessing, kernlight
        @kernlight.scope("child")
        def work():
            pass
        if __name__ == "__main__":
            {"" if under_run else "kernlight.start()"}
            for _ in range(2):
                child = multiprocessing.get_context({method!r}).Process(target=work)
                child.start()
                child.join()
    """
    run(code) if under_run else python(code)
    assert len(list(Path().glob("kernlight.pid*.klt"))) == 2
    assert (report(".")["complete"], report(".").column("count")) == (True, {"child": 2})


def test_a_full_disk_stops_the_recording_but_not_the_program():
    code = """
        import resource
        kernlight.scope("early")(print)()
        time.sleep(1.5)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        for _ in range(500_000):
            with kernlight.scope("late"):
                pass
        kernlight.finalize()
        print("done")
    """
    done = python(OPEN_SCOPE, code)
    assert done.stdout.endswith("done\n")
    assert sum("recording stops here" in line for line in messages(done)) == 1
    assert (report()["complete"], report().scopes["open/early"]["count"]) == (False, 1)


def test_a_program_that_closes_our_descriptor_keeps_its_own_file_intact():
    done = python(OPEN_SCOPE, "os.closerange(3, 100); own = open('own', 'w'); kernlight.finalize(); own.write('x')")
    assert Path("own").read_text() == "x"
    assert "closed the recording's descriptor" in done.stderr


@pytest.mark.parametrize("ending", ["kernlight.finalize()", "child = os.fork(); child and os._exit(os.wait()[1] != 0)"])
def test_a_program_that_closes_our_descriptors_keeps_its_own_sockets_intact(ending):
    code = f"""
        import socket
        time.sleep(0.3)  # until every thread of the session waits
        os.closerange(3, 100)
        pairs = [socket.socketpair() for _ in range(4)]
        {ending}
        for left, right in pairs:
            left.send(b"l"), right.send(b"r")
            print((left.recv(1) + right.recv(1)).decode())
    """
    assert python(OPEN_SCOPE, code, timeout=50).stdout == "rl\n" * 4


def test_run_passes_sigterm_on():
    command = program("import kernlight, time; kernlight.enter_scope('a'); print(flush=True); time.sleep(60)")
    with subprocess.Popen([*KERNLIGHT, "run", "--", *command], stdout=subprocess.PIPE) as running:
        running.stdout.readline()
        running.terminate()
    assert running.returncode == -signal.SIGTERM
    assert (report()["complete"], report().column("count")) == (True, {"a": 1})


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_the_command_gets_a_signal_once_however_it_was_sent(send, number):
    code = f"""
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [{int(number)}])
        print(flush=True)
        signal.sigwait([{int(number)}])
        raise SystemExit(signal.sigtimedwait([{int(number)}], 0.5) is not None)
    """
    command = [*KERNLIGHT, "run", "--", *program(code)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as running:
        running.stdout.readline()
        send(running.pid, number)
    assert running.returncode == 0


def test_a_file_can_be_read_while_it_is_written():
    command = program("import kernlight", OPEN_SCOPE, "print(flush=True); sys.stdin.read()")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as running:
        running.stdout.readline()
        deadline = time.monotonic() + 30
        while not (found := report())["scopes"] and time.monotonic() < deadline:
            time.sleep(0.2)
        assert "another process is recording" in cli("run", "--", sys.executable, "-V").stderr
    assert (found["complete"], found.column("unfinished")) == (False, {"open": 1})
    assert (report()["complete"], report().column("count")) == (True, {"open": 1})
