"""Every output says what the recordings lack, and all show the same figures."""

import csv
import io
import json
import os
from pathlib import Path

import pytest

import kernlight
from support import ROOT, cli, report, run, strict_json

TRAIN = ROOT / "examples/train.klt"


@pytest.fixture
def hung_job(fake_gpu):
    """Of three ranks, one is killed in a kernel and one leaves no file."""
    code = """
        import os, time
        launch("fine")
        if os.environ["RANK"] == "1":
            gpu.fake_hang(), launch("stuck"), time.sleep(2.5), os.kill(os.getpid(), 9)
    """
    os.mkdir("job")
    for rank, status in [("0", 0), ("1", -9)]:
        run(fake_gpu, code, flags=["-o", "job/run.klt"], env={"RANK": rank, "WORLD_SIZE": "3"}, status=status)


def exported(to):
    cli("export", "job", "--to", to, "-o", "out")
    return Path("out").read_bytes()


def test_every_output_has_the_same_notices(hung_job):
    notices = report("job")["notices"]
    texts = [each["text"] for each in notices]
    assert any("rank 2" in each for each in texts) and "stuck" in texts[-1] and notices[-1]["kind"] == "unfinished"

    assert report("job", "--section", "kernels")["notices"] == notices
    assert strict_json(cli("info", "job", "--format", "json").stdout)["notices"] == notices
    assert strict_json(cli("diff", "job", TRAIN, "--format", "json").stdout)["notices"] == notices
    assert json.loads(exported("chrome"))["notices"] == json.loads(exported("hatchet"))[0]["notices"] == notices
    rows = list(csv.DictReader(io.StringIO(cli("report", "job", "--format", "csv").stdout)))
    assert [row["details"] for row in rows[-len(texts) :]] == texts
    with pytest.warns(RuntimeWarning):
        assert kernlight.load("job")["notices"]["text"].to_pylist() == texts
    for words in [["report", "job", "--section", "scopes"], ["info", "job"], ["diff", "job", TRAIN]]:
        shown = cli(*words).stdout
        assert all(each.removeprefix("a launch has no recorded completion: ") in shown for each in texts), words
    for whole in [exported("perfetto"), cli("view", "job", "-o", "-").stdout.encode()]:
        assert all(each.encode() in whole for each in texts)


def test_a_section_is_the_same_alone_and_in_the_whole():
    whole, picked = report(TRAIN), report(TRAIN, "--section", "scopes", "--section", "findings")
    assert "kernels" not in picked and {"scopes", "findings", "files", "complete"} <= picked.keys()
    assert picked.items() <= whole.items()
    text = cli("report", TRAIN, "--section", "scopes").stdout
    assert "Kernels" not in text and text.partition("Scopes")[2] in cli("report", TRAIN).stdout
    rows = csv.DictReader(io.StringIO(cli("report", TRAIN, "--section", "kernels", "--format", "csv").stdout))
    assert {row["kind"] for row in rows} == {"kernel"}
    assert "The section probes is empty" in cli("report", TRAIN, "--section", "probes").stdout
    assert "kernels" in cli("report", TRAIN, "--section", "kernel", status=2).stderr
    assert "--kernel" in cli("report", TRAIN, "--section", "signatures", status=2).stderr
