"""A job's files: who writes which, and which a folder's report takes."""

import gzip
import os
import resource
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import kernlight
from support import KERNLIGHT, ROOT, cli, execute, messages, program, python, report, run

PROGRAM = Path(kernlight.__file__).parent / "bin/kernlight"
MARK = """
    import kernlight, os, sys
    with kernlight.scope(sys.argv[1].format(**os.environ)):
        pass
"""
# As torchrun: it takes its first rank, their number and the world's size, and lives until they have ended.
LAUNCHER = """
    import kernlight, os, subprocess, sys, time
    first, count, world, name = sys.argv[1:]
    if os.environ.get("BUSY"):
        kernlight.scope("launch")(int)()
        time.sleep(1.2)  # until that is in its file
    if place := os.environ.get("MEET"):  # with the launcher of the other node
        os.makedirs(f"{place}/{first}")
        while len(os.listdir(place)) < 2:
            time.sleep(0.01)
    common = os.environ | {"WORLD_SIZE": world, "TORCHELASTIC_RUN_ID": "none"}
    ranks = [common | {"RANK": str(int(first) + at)} for at in range(int(count))]
    workers = [subprocess.Popen([sys.executable, "mark.py", name], env=env) for env in ranks]
    sys.exit(max(each.wait() for each in workers))
"""


@pytest.fixture(autouse=True)
def folder(own_folder):
    os.mkdir("job")
    program(MARK, name="mark.py")
    program(LAUNCHER, name="launcher.py")


def recorded(*command):
    return [*KERNLIGHT, "run", "-o", "job/run.klt", "--", sys.executable, *map(str, command)]


def at_once(*runs):
    started = [subprocess.Popen(command, env=os.environ | env, stderr=subprocess.DEVNULL) for command, env in runs]
    assert [each.wait(120) for each in started] == len(runs) * [0]


def srun(task, tasks, step=0):
    values = {"PROCID": task, "STEP_NUM_TASKS": tasks, "JOB_ID": 77, "STEP_ID": step}
    return {f"SLURM_{name}": str(value) for name, value in values.items()}


def counts(path="job"):
    return report(path).column("count")


def left_out(path="job"):
    return {Path(each["path"]).name for each in report(path)["left_out"]}


def test_every_file_of_a_run_says_whose_it_is():
    execute(*recorded("launcher.py", 0, 2, 2, "a"))
    files = report("job")["files"]
    assert [(each["role"], each["rank"], each["world_size"]) for each in files] == [
        ("launcher", None, None),
        ("rank", 0, 2),
        ("rank", 1, 2),
    ]
    assert len({report(each["path"])["files"][0]["job"] for each in files}) == 1
    assert f"{files[0]['job']} of 2 ranks, as rank" in cli("info", "job").stdout


def test_an_earlier_run_is_left_out_and_named_by_every_command():
    execute(*recorded("launcher.py", 0, 4, 4, "old"))
    execute(*recorded("launcher.py", 0, 2, 2, "new"))
    assert (counts(), report("job")["complete"]) == ({"new": 2}, True)
    stale = {"run.klt.old", "run.rank0.klt.old", "run.rank1.klt.old", "run.rank2.klt", "run.rank3.klt"}
    assert left_out() == stale
    assert "run.rank3.klt" in cli("report", "job").stdout
    for command in [("info",), ("view", "-o", "out"), ("export", "--to", "chrome", "-o", "out"), ("diff", "job")]:
        assert "of an earlier run: job/run.klt.old" in cli(*command, "job").stderr
    assert report("job", "job/run.rank3.klt").column("count") == {"new": 2, "old": 1}


@pytest.mark.parametrize("under_run", [False, True])
def test_workers_of_an_earlier_run_are_left_out(under_run):
    code = """
        import kernlight, multiprocessing, sys
        def work(name):
            kernlight.enter_scope(name)
        if __name__ == "__main__":
            kernlight.start("job/run")
            for method in ["fork", "spawn"]:
                worker = multiprocessing.get_context(method).Process(target=work, args=sys.argv[1:])
                worker.start(), worker.join()
    """
    program(code, name="main.py")
    for name in ["old", "new"]:
        execute(*recorded("main.py", name) if under_run else [sys.executable, "main.py", name])
    assert (counts(), len(left_out())) == ({"new": 2}, 3)


@pytest.mark.parametrize("has_id", [False, True])
def test_a_rank_that_never_started_is_not_made_up_from_the_job_before(has_id):
    def job(name, ranks, step):
        envs = [srun(rank, 3, step) if has_id else {"RANK": str(rank), "WORLD_SIZE": "3"} for rank in ranks]
        at_once(*((recorded("mark.py", name), env) for env in envs))

    job("old", [0, 1, 2], 0)
    time.sleep(1)
    job("new", [0, 2], 1)
    assert (counts(), report("job")["ranks"]["missing"]) == ({"new": 2}, [1])
    assert len({each["job"] for each in report("job")["files"]}) == 1


def test_many_runs_at_one_moment_each_get_their_rank():
    for step in range(5):
        at_once(*(([PROGRAM, "run", "-o", "job/run.klt", "--", "true"], srun(rank, 16, step)) for rank in range(16)))
        found = report("job")
        assert found["complete"] and sorted(each["rank"] for each in found["files"]) == list(range(16))
        assert all(each["path"] == f"job/run.rank{each['rank']}.klt" for each in found["files"])


@pytest.mark.parametrize("busy", ["", "1"])
@pytest.mark.parametrize("under_srun", [False, True])
@pytest.mark.parametrize("each_node", [1, 2])
def test_launchers_on_two_nodes_take_no_rank(under_srun, busy, each_node):
    world = 2 * each_node
    for step, name in enumerate(["old {RANK}", "rank {RANK}"]):
        at_once(
            *(
                (
                    recorded("launcher.py", node * each_node, each_node, world, name),
                    {"BUSY": busy, "MEET": f"meeting{step}"} | (srun(node, 2, step) if under_srun else {}),
                )
                for node in range(2)
            )
        )
    found = report("job")
    assert found["complete"]
    assert found.column("count") == {f"rank {rank}": 1 for rank in range(world)} | ({"launch": 2} if busy else {})
    assert sorted(each["rank"] for each in found["files"] if each["rank"] is not None) == list(range(world))
    for rank in range(world):
        assert counts(f"job/run.rank{rank}.klt") == {f"rank {rank}": 1}


def test_a_rank_that_lost_the_race_with_its_launcher_gets_its_name_at_the_end():
    lose = """
    [each.wait() for each in workers]
    os.rename("job/run.rank1.klt", f"job/run.pid{workers[0].pid}.klt")
    os.rename(f"job/run.pid{os.getpid()}.klt", "job/run.rank1.klt")
    """
    program(LAUNCHER.replace("sys.exit(", f"{lose}sys.exit("), name="launcher.py")
    execute(*recorded("launcher.py", 1, 1, 2, "a"), env={"BUSY": "1"} | srun(1, 2))
    assert (counts("job/run.rank1.klt"), counts()) == ({"a": 1}, {"a": 1, "launch": 1})


def test_a_slow_rank_takes_its_name_from_a_launcher_that_has_ended():
    program("print(flush=True); input()", MARK, name="slow.py")
    command = recorded(program(LAUNCHER.replace("mark.py", "slow.py"))[1], 1, 1, 4, "a")
    with subprocess.Popen(command, env=os.environ | srun(0, 2), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as rank:
        rank.stdout.readline()
        execute(*recorded("launcher.py", 2, 2, 4, "b"), env={"BUSY": "1"} | srun(1, 2))
        rank.communicate(b"\n")
    assert (counts("job/run.rank1.klt"), counts()) == ({"a": 1}, {"a": 1, "b": 2, "launch": 1})


def test_a_wrapper_gives_its_rank_to_its_only_child():
    wrapper = program("import subprocess, sys; subprocess.run([sys.executable, 'mark.py', 'a'])")[1]
    execute(*recorded(wrapper), env=srun(1, 2))
    assert (os.listdir("job"), counts("job/run.rank1.klt")) == (["run.rank1.klt"], {"a": 1})


@pytest.mark.parametrize("together", [False, True])
def test_every_rank_may_start_one_name(together):
    code = "import kernlight, os, sys\nwith kernlight.start('job/run'), kernlight.scope(sys.argv[1]): pass"
    for name in ["old", "new"]:
        runs = [([*program(code), name], {"RANK": str(rank), "WORLD_SIZE": "4"}) for rank in range(4)]
        at_once(*runs) if together else [at_once(each) for each in runs]
        assert (counts(), report("job")["complete"]) == ({name: 4}, True)


def test_a_rank_that_records_alone_keeps_the_name_it_asked_for():
    for _ in range(2):
        python("kernlight.start('job/run')", env={"RANK": "3", "WORLD_SIZE": "8"})
    assert sorted(os.listdir("job")) == ["run.klt", "run.klt.old"]
    assert report("job/run.klt")["complete"]
    assert report("job")["ranks"]["missing"] == [0, 1, 2, 4, 5, 6, 7]


def test_a_folder_goes_by_content_and_counts_nothing_twice():
    execute(*recorded("launcher.py", 0, 3, 3, "a"))
    os.rename("job/run.rank0.klt", "job/from node 0")
    Path("job/one.gz").write_bytes(gzip.compress(Path("job/run.rank1.klt").read_bytes()))
    os.remove("job/run.rank1.klt")
    shutil.copy("job/run.rank2.klt", "job/run.rank2.zcopy.klt")
    Path("job/notes.txt").write_text("mine")
    assert (counts(), report("job")["complete"], left_out()) == ({"a": 3}, True, {"run.rank2.zcopy.klt"})


def test_other_names_and_recordings_of_the_first_release_merge():
    python("for name in 'ab':\n with kernlight.start('job/' + name), kernlight.scope('mine'): pass")
    golden = ROOT / "tests/data/format-1.klt"
    for name in ["one.klt", "two.klt", "one.klt.old", "one.snapshot1.klt"]:
        shutil.copy(golden, f"job/{name}")
    assert counts() == {"mine": 2} | {path: 2 * count for path, count in counts(golden).items()}
    assert left_out() == {"one.klt.old", "one.snapshot1.klt"}


def test_snapshots_count_unless_they_overlap():
    code = """
        import random
        with kernlight.start("job/run", max_size="1MB") as session:
            kernlight.scope("early")(int)()
            session.snapshot("job/first"), session.snapshot("job/second")
            for _ in range(400_000):
                with kernlight.scope("noise", {"value": random.random()}):
                    pass
            kernlight.scope("late")(int)()
            session.snapshot("job/third")
    """
    python(code)
    assert "early" not in counts("job/run.klt")
    assert (counts()["early"], counts()["late"], left_out()) == (1, 1, {"first.klt", "third.klt"})


def test_more_traces_than_a_process_may_open():
    for number in range(300):
        event = f'{{"ph":"X","cat":"kernel","name":"k","pid":0,"tid":7,"ts":5,"dur":{number + 1}}}'
        Path(f"job/{number}.json").write_text(f'{{"traceEvents":[{event}]}}')
    done = cli(
        "report", "job", "--format", "csv", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
    )
    assert done.stderr == "" and done.stdout == cli("report", "job", "--format", "csv").stdout
    assert report("job").kernels["k"]["total_ns"] == 1000 * sum(range(301))


@pytest.mark.parametrize("ending", ["os._exit(0)", "time.sleep(1.2), os.kill(os.getpid(), 9)"])
def test_ended_workers_share_one_cap(ending):
    code = f"""
        import kernlight, os, random, time
        for worker in range(6):
            if os.fork() == 0:
                for _ in range(45_000):
                    with kernlight.scope(f"worker {{worker}}", {{"load": random.random()}}):
                        pass
                {ending}
            os.wait()
    """
    Path("job/run.pid1.klt").write_text(2_000_000 * "x")
    done = run(code, flags=["-o", "job/run.klt", "--max-size", "1MB"])
    assert Path("job/run.pid1.klt").stat().st_size == 2_000_000
    os.remove("job/run.pid1.klt")
    assert 300_000 < sum(each.stat().st_size for each in Path("job").glob("run.pid*")) <= 1_000_000
    assert "worker 5" in counts() and "worker 0" not in counts()
    assert "were deleted" in cli("report", "job").stdout + done.stderr
    assert "each process" in " ".join(cli("run", "--help").stdout.split())


@pytest.mark.parametrize("killed", [0, 2])
def test_the_worker_that_deletes_files_notes_that_in_its_own(killed):
    # A busy worker fills well over half of the cap.
    code = f"""
        import kernlight, os, random, time
        def work(scopes):
            for _ in range(scopes):
                with kernlight.scope("work", {{"load": random.random()}}):
                    pass
        for worker in range({killed} or 1):
            if os.fork() == 0:
                work(65_000)
                time.sleep(1.2), os.kill(os.getpid(), 9) if {killed} else os._exit(0)
            os.wait()
        if os.fork() == 0:
            work(1), time.sleep(0.7), work(0 if {killed} else 65_000)
            os._exit(0)
        os.wait()
    """
    run(code, flags=["-o", "job/run.klt", "--max-size", "1MB"])
    assert len(list(Path("job").glob("run.pid*"))) == (2 if killed else 1)
    assert "were deleted" in cli("report", "job").stdout


@pytest.mark.parametrize("crash", ["time.sleep(1.2), os.kill(os.getpid(), 9)", "raise KeyError"])
@pytest.mark.parametrize("under_run", [False, True])
def test_a_restart_loop_keeps_its_first_crash(crash, under_run):
    def service(name, ending):
        start = "contextlib.nullcontext()" if under_run else "kernlight.start('job/run')"
        code = f"import contextlib, kernlight, os, sys, time\nwith {start}, kernlight.scope({name!r}):\n  {ending}"
        script = program(code)
        subprocess.run(recorded(script[1]) if under_run else script, stderr=subprocess.DEVNULL)

    def kept():
        return {each.name: next(iter(counts(each))) for each in Path("job").iterdir()}

    service("fine", "pass")
    service("first", crash)
    for number in range(4):
        service(f"restart {number}", "sys.exit(1)")
    assert kept() == {"run.klt": "restart 3", "run.klt.old": "restart 2", "run.klt.crash": "first"}
    assert counts() == {"restart 3": 1}
    service("mended", "pass")
    service("second", crash)
    service("again", "sys.exit(1)"), service("again", "sys.exit(1)")
    assert kept()["run.klt.crash"] == "second"


@pytest.mark.parametrize(
    ("typo", "status"), [(["pyhton"], 127), ([sys.executable, "trian.py"], 2), (["sh", "-c", "pyhton"], 127)]
)
def test_a_mistyped_command_costs_no_recording(typo, status):
    for name in ["older", "newer"]:
        execute(*recorded("mark.py", name))
    before = {each: each.read_bytes() for each in Path("job").iterdir()}
    done = cli("run", "-o", "job/run.klt", "--", *typo, status=status)
    assert {each: each.read_bytes() for each in Path("job").iterdir()} == before
    assert "wrote" not in messages(done)[-1]


def test_ranks_below_a_shell_do_not_leave_an_earlier_run_under_the_main_name():
    execute(*recorded("mark.py", "old"))
    cli("run", "-o", "job/run.klt", "--", "sh", "-c", f"RANK=0 WORLD_SIZE=2 {shlex.quote(sys.executable)} mark.py a; :")
    assert sorted(os.listdir("job")) == ["run.klt.old", "run.rank0.klt"]
