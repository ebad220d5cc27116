"""The tool that readies a recording for tests/data."""

import sys
from pathlib import Path

from support import ROOT, execute, report, run

SCRUB = [sys.executable, ROOT / "tests/scrub.py"]


def test_a_scrubbed_recording_loses_its_paths_and_nothing_else():
    run("import kernlight\nwith kernlight.scope('/home/me/load', {'items': 3}): pass", flags=["-o", "real.klt"])
    execute(*SCRUB, "real.klt", "copy.klt", "/home/me/", f"{Path(sys.executable).parent}/")
    real, copy = report("real.klt"), report("copy.klt")
    (file,) = copy["files"]
    assert (copy["complete"], file["host"]) == (True, "example")
    assert file["command"] == f"{Path(sys.executable).name} program.py"
    assert copy["scopes"] == [row | {"path": ["load"]} for row in real["scopes"]]


def test_a_text_that_cannot_be_cut_is_refused():
    done = execute(*SCRUB, ROOT / "tests/data/format-1.klt", "copy.klt", "NVIDIA H200", status=1)
    assert "NVIDIA H200 stays in a record" in done.stderr
    assert not Path("copy.klt").exists()
