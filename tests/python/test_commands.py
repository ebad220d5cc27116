import collections
import csv
import io
import json
import os
import pty
import re
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import kernlight
from support import KERNLIGHT, ROOT, cli, python, report, strict_json, trace

COMMANDS = ["run", "report", "info", "export", "doctor"]
READERS = [["report"], ["info"], ["export", "--to", "chrome", "-o", "out.json"]]


@pytest.fixture
def recording(fake_gpu):
    code = """
        with kernlight.start(), kernlight.scope("step", {"n": 1}):
            with kernlight.scope("forward"):
                [launch("gemm", 1000) for _ in range(3)]
            with kernlight.scope("backward"):
                launch("Reduce", 2000)
                [launch("add", 10) for _ in range(5)]
    """
    python(fake_gpu, code)
    return "kernlight.klt"


@pytest.mark.parametrize(
    ("flags", "kernels"),
    [
        ([], ["gemm", "Reduce", "add"]),
        (["--sort", "count"], ["add", "gemm", "Reduce"]),
        (["--sort", "mean", "--top", "2"], ["Reduce", "gemm"]),
        (["--sort", "max", "--top", "1"], ["Reduce"]),
        (["--sort", "name"], ["Reduce", "add", "gemm"]),
        (["--filter", "red"], ["Reduce"]),
    ],
)
def test_every_format_selects_the_same_kernels(recording, flags, kernels):
    assert list(report(recording, *flags).kernels) == kernels
    rows = csv.DictReader(io.StringIO(cli("report", recording, "--format", "csv", *flags).stdout))
    assert [row["name"] for row in rows if row["kind"] == "kernel"] == kernels
    assert re.findall(r"  (gemm|Reduce|add)$", cli("report", recording, *flags).stdout, re.MULTILINE) == kernels


def test_the_text_report_shows_the_tree_and_busy_time(recording):
    text = cli("report", recording, "--filter", "forward").stdout
    assert "GPU 0 (Fake GPU): busy 5.05 us" in text
    assert re.search(r"5.05 us +100.0% +9 +1 .*  step  \[n=1\]\n +3.00 us +59.4% +3 +1 .*    forward\n\nRec.*\n$", text)


def test_the_chrome_trace_links_each_kernel_to_its_launch(recording):
    events = trace()
    step = next(event for event in events if event["name"] == "step")
    assert step["args"] == {"n": 1}
    starts, ends = ({event["id"]: event for event in events if event["ph"] == phase} for phase in "sf")
    kernels = [event for event in events if event["cat"] == "kernel"]
    assert [event["dur"] for event in kernels] == [1, 1, 1, 2, *[0.01] * 5]
    for kernel in kernels:
        start, end = starts[kernel["args"]["correlation"]], ends[kernel["args"]["correlation"]]
        assert (start["tid"], end["tid"], end["ts"]) == (step["tid"], kernel["tid"], kernel["ts"])
        assert step["ts"] <= start["ts"] <= step["ts"] + step["dur"]


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/data/**/*.klt")), ids=lambda path: path.name)
def test_the_spans_of_a_chrome_track_nest(path):
    """Perfetto drops those that cross."""
    events = json.loads(cli("export", path, "--to", "chrome", "-o", "-").stdout, parse_float=Decimal)["traceEvents"]
    open_ends = collections.defaultdict(list)
    for span in sorted((each for each in events if each["ph"] == "X"), key=lambda each: (each["ts"], -each["dur"])):
        ends = open_ends[span["pid"], span["tid"]]
        while ends and ends[-1] <= span["ts"]:
            ends.pop()
        assert not ends or span["ts"] + span["dur"] <= ends[-1], span
        ends.append(span["ts"] + span["dur"])
    assert open_ends


def test_info_counts_what_the_file_holds(recording):
    (file,) = strict_json(cli("info", recording, "--format", "json").stdout)["files"]
    assert file["counts"] == {"threads": 1, "scopes": 3, "launches": 9, "kernels": 9, "transfers": 0}
    assert (file["format_version"], file["bytes"]) == (1, os.path.getsize(recording))
    assert "program.py" in cli("info", recording).stdout


def record_names(names):
    with kernlight.start():
        for name in names:
            with kernlight.scope(name, {name: name}):
                pass


@settings(max_examples=15, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sets(st.text(st.characters(codec="utf-8")), min_size=1))
def test_any_name_survives_json(names):
    record_names(names)
    assert {row["path"][0]: row["metrics"] for row in report()["scopes"]} == {name: {name: name} for name in names}
    assert {event["name"] for event in trace() if event["cat"] == "scope"} == names


def test_names_stay_text_in_a_terminal_and_a_spreadsheet():
    record_names(["\x1b[2J\x9b\u202e", "=cmd()", " @sum", "-1+1", 'a,"b"\nc', "\ud800"])
    for form in ["text", "json", "csv"]:
        assert not re.search("[\x1b\x9b\u202e]", cli("report", "kernlight.klt", "--format", form).stdout)
    rows = csv.DictReader(io.StringIO(cli("report", "kernlight.klt", "--format", "csv").stdout))
    expected = {r"\x1b[2J\u009b\u202e", "'=cmd()", "' @sum", "'-1+1", 'a,"b"\nc', r"\ud800"}
    assert {row["name"] for row in rows} == expected


@pytest.mark.parametrize("command", READERS)
def test_a_cut_file_gives_a_warning(command):
    record_names(["a"])
    Path("cut.klt").write_bytes(Path("kernlight.klt").read_bytes()[:-1])
    assert "warning: cut.klt: the file is cut" in cli(*command, "cut.klt").stderr
    assert not report("cut.klt")["complete"]


@pytest.mark.parametrize("command", READERS)
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "it is empty"),
        (b'{"other": []}', "not a kernlight recording"),
        (b"\x89KLT\r\n\x1a\n\x63\0\0\0", "Upgrade kernlight"),
    ],
)
def test_an_unreadable_file_gives_an_error_and_no_output(command, content, message):
    if content is not None:
        Path("bad.klt").write_bytes(content)
    done = cli(*command, "bad.klt", status=1)
    assert (message in done.stderr, done.stdout, list(Path().glob("out*"))) == (True, "", [])


def test_output_errors_are_reported_and_the_recording_is_never_overwritten():
    record_names(["a"])
    export = ["export", "kernlight.klt", "--to", "chrome", "-o"]
    assert "the recording itself" in cli(*export, "./kernlight.klt", status=1).stderr
    assert "No space left" in cli(*export, "/dev/full", status=1).stderr
    assert report()["complete"]


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["nonsense"],
        ["run"],
        ["run", "--"],
        ["run", "--context", "stack", "--", "true"],
        ["info"],
        ["report", "a", "--top", "0"],
        ["report", "a", "--sort", "size"],
        ["export", "a", "--to", "paper", "-o", "b"],
    ],
)
def test_wrong_usage_exits_with_2(words):
    assert "--help" in cli(*words, status=2).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    assert re.search(rf"Example:\s+kernlight {command}", cli(command, "--help").stdout)


def test_the_command_and_the_package_have_one_version():
    assert cli("--version").stdout == f"kernlight {kernlight.__version__}\n"


def test_long_work_shows_progress_on_a_terminal():
    with kernlight.start():
        for _ in range(300_000):
            with kernlight.scope("a"):
                pass
    screen, terminal = pty.openpty()
    command = [*KERNLIGHT, "export", "kernlight.klt", "--to", "chrome", "-o", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal) as running:
        os.close(terminal)
        running.stdout.read(1)
        with pytest.raises(subprocess.TimeoutExpired):
            running.wait(0.5)  # held up by the full pipe
        running.stdout.read()
    assert re.search(r"exporting +\d+%", os.read(screen, 4096).decode())


def test_report_writes_to_the_named_file(recording):
    assert cli("report", recording, "-o", "out.txt").stdout == ""
    assert Path("out.txt").read_text() == cli("report", recording).stdout
