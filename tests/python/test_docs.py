"""The examples in the manual run as they stand."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from expectations import check_tutorial
from support import ROOT, build_cpp, cli, example, execute, python, report

WITH_COMMANDS = ["slow-step", "out-of-memory", "late-rank", "leaving-it-on", "counters", "../README"]


def test_the_python_hook_counts_launches():
    pytest.importorskip("triton")
    work = """
def work():
    from triton import knobs
    from triton.compiler import LazyDict
    for name in ["add", "add", "mul"]:
        metadata = LazyDict({"name": name, "function": 1, "stream": 0})
        knobs.runtime.launch_enter_hook(metadata)
        knobs.runtime.launch_exit_hook(metadata)
"""
    assert execute(sys.executable, "-c", work + example("hooks.md", "python")).stdout == "{'add': 2, 'mul': 1}\n"


def test_the_cpp_hook_warns_of_small_grids(fake_gpu):
    folder = os.environ["KERNLIGHT_FAKE_CUDA"]
    work = 'extern "C" void fake_launch(const char*, unsigned long, unsigned); void work() { fake_launch("k", 1, 0); }'
    Path("hook.cpp").write_text(example("hooks.md", "cpp") + work)
    build_cpp("hook.cpp", "hook", "-Wl,--no-as-needed", f"{folder}/libcuda.so.1")
    assert execute("./hook").stdout == "k has only 24 blocks\n"
    assert report("run.klt").kernels["k"]["count"] == 1


def test_the_hook_points_call_their_callbacks():
    assert python(example("hooks.md", "python", 1)).stdout == "1\n"


@pytest.mark.parametrize(("page", "file"), [("recording.md", "run.klt"), ("proton.md", "matmul.klt")])
def test_the_first_examples_record_a_step(page, file):
    execute(sys.executable, "-c", example(page, "python"))
    assert report(file).scopes["step"]["count"] == 1


def test_the_metrics_example_reaches_the_report():
    execute(sys.executable, "-c", example("metrics.md", "python"))
    (row,) = report("run.klt")["metrics"]
    assert (row["source"], row["name"], row["count"], row["metadata"]) == ("solver", "total", 10, {"size": 100_000})


def test_the_triton_scope_becomes_a_probe(triton):
    python(triton, example("probes.md", "python"))
    assert "%clock" in cli("report", "run.klt", "--kernel", "double", "--stage", "ptx").stdout


@pytest.mark.parametrize(
    ("page", "folder"),
    [("tutorial.md", "examples/tutorial"), *((f"{name}.md", ".") for name in WITH_COMMANDS)],
)
def test_commands_print_what_the_page_shows(page, folder, monkeypatch):
    monkeypatch.chdir(ROOT / folder)
    blocks = re.findall("```console\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert blocks
    for shown in "".join(blocks).split("$ kernlight ")[1:]:
        command, *lines = shown.splitlines()
        printed = iter(each.split() for each in cli(*shlex.split(command)).stdout.splitlines())
        for line in lines:
            assert line == "..." or line.split() in printed


def test_the_tutorial_finds_the_load_and_confirms_the_fix():
    check_tutorial(ROOT / "examples/tutorial")


def test_the_table_example_sums_by_scope():
    shutil.copy(ROOT / "examples/train.klt", ".")
    sums = execute(sys.executable, "-c", example("data.md", "python")).stdout
    assert str(report("train.klt").scopes["step/optimizer"]["gpu_ns"]) in sums


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\w\W?\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall("^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], page.name
