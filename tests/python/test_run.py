import os
import shlex
import sys
from pathlib import Path

import pytest

from support import cli, execute, messages, program, report, run

MARK = "import kernlight; kernlight.scope('a')(int)()"


def test_scopes_are_recorded_without_start_and_the_next_step_is_named():
    done = run(MARK, "print('out'); raise SystemExit(9)", flags=["-o", "my run.klt"], status=9)
    assert done.stdout == "out\n"
    no_gpu, wrote, following = messages(done)
    assert "Only host scopes" in no_gpu
    assert (wrote, following) == ("kernlight: wrote 'my run.klt'", "kernlight: next: kernlight report 'my run.klt'")
    assert report("my run.klt").column("count") == {"a": 1}


@pytest.mark.parametrize("separator", [["--"], []])
def test_the_command_gets_its_words_as_they_were_typed(separator):
    words = ["-o", "--help", "[a,b]", "", "--", "x y"]
    done = cli("run", "-o", "x.klt", *separator, *program("import sys; print(sys.argv[1:])"), *words)
    assert done.stdout == f"{words}\n"


def test_an_earlier_file_is_kept_as_old():
    run(MARK)
    run("")
    assert (list(report("kernlight.klt.old").scopes), report()["scopes"]) == (["a"], [])


def test_an_existing_sitecustomize_still_runs_and_the_path_is_as_before():
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text("marker = 1")
    env = {"PYTHONPATH": os.pathsep.join([str(Path("site").resolve()), *filter(None, [os.environ.get("PYTHONPATH")])])}
    code = "import sys, sitecustomize; print(sys.path, sitecustomize.marker)"
    assert run(code, env=env).stdout == execute(*program(code), env=env).stdout


def test_the_only_child_of_a_wrapper_script_takes_the_main_name():
    cli("run", "--", "sh", "-c", shlex.join(program(MARK)) + "; true")
    assert ([path.name for path in Path().glob("*.klt")], list(report().scopes)) == (["kernlight.klt"], ["a"])


def test_ranks_get_their_own_files():
    code = f"""
        import os, subprocess, sys
        for rank in "01":
            subprocess.run([sys.executable, "-c", {MARK!r}], env=os.environ | {{"RANK": rank, "WORLD_SIZE": "2"}})
        subprocess.run([sys.executable, "-c", "pass"])
    """
    done = run(code)
    names = ["kernlight.klt", "kernlight.rank0.klt", "kernlight.rank1.klt"]
    assert sorted(path.name for path in Path().glob("*.klt")) == names
    assert messages(done)[-1].endswith(" ".join(names))
    assert [file["rank"] for file in report(*names)["files"]] == [None, 0, 1]


def test_a_command_that_records_nothing_says_why():
    assert "nothing was recorded" in cli("run", "--", "true").stderr
    assert "nothing was recorded" in cli("report", "kernlight.klt").stdout


def test_an_unwritable_path_fails_before_the_command_runs():
    done = cli("run", "-o", "missing/run.klt", "--", sys.executable, "-V", status=1)
    assert (done.stdout, "Create its folder" in done.stderr) == ("", True)


def test_a_missing_command_leaves_the_earlier_file_in_place():
    run(MARK)
    assert "cannot run no-such-command" in cli("run", "--", "no-such-command", status=127).stderr
    assert list(report().scopes) == ["a"]
