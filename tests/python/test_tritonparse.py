"""tests/data/tritonparse_raw.ndjson.gz was written by TritonParse on a real GPU."""

import gzip
import json
import sys
from pathlib import Path

import pytest
import zstandard

from support import ROOT, cli, execute, kernel_report, report, run, trace

RAW = ROOT / "tests/data/tritonparse_raw.ndjson.gz"
LOG = "dedicated_log_triton_trace_test.ndjson"
LINES = gzip.decompress(RAW.read_bytes()).splitlines(keepends=True)


def zstd(data):
    return zstandard.compress(data)


def parse(log, folder):
    pytest.importorskip("tritonparse")
    execute(sys.executable, "-m", "tritonparse", "parse", log, "--out", folder)


@pytest.mark.parametrize(
    "saved",
    [
        b"".join,
        lambda lines: gzip.compress(b"".join(lines)),
        lambda lines: b"".join(map(gzip.compress, lines)),
        lambda lines: zstd(b"".join(lines)),
        lambda lines: b"".join(map(zstd, lines)),
        lambda lines: b"\xef\xbb\xbf" + b"".join(lines).replace(b"}\n", b"}\r\n").rstrip(),
    ],
)
def test_a_log_is_known_by_its_content(saved):
    Path("log.bin").write_bytes(saved(LINES))
    found = kernel_report("add", "log.bin")
    row = found.kernels["add"]
    assert (found["complete"], row["count"], row["total_ns"], row["p50_ns"]) == (True, 11, None, None)
    (made,) = found["compilations"]
    assert (made["hash"][:8], made["cache_hit"], made["duration_ns"]) == ("a91967c8", True, 1_494_000)
    assert made["parameters"]["B"]["value"] == 1024 and made["parameters"]["x"]["type"] == "!tt.ptr<f32>"
    (signature,) = found["signatures"]
    assert (signature["count"], signature["total_ns"], signature["grid"]) == (11, None, [1, 1, 1])
    assert (signature["arguments"]["y"]["shape"], signature["arguments"]["y"]["address"]) == ([1024], "0x7f200fe01000")


def test_every_reading_command_takes_a_log():
    assert "TritonParse" in cli("info", RAW).stdout
    assert sum(event["cat"] == "launch" for event in trace(RAW)) == 11
    cli("export", RAW, "--to", "hatchet", "-o", "out.hatchet")
    assert "st.global" in cli("report", RAW, "--kernel", "add", "--line", 13).stdout
    assert "dedicated_log_triton_trace_" in cli("export", RAW, "--to", "tritonparse", "-o", "again.ndjson").stderr
    assert kernel_report("add", "again.ndjson")["signatures"] == kernel_report("add", RAW)["signatures"]
    cli("repro", RAW, "--kernel", "add", "-o", "repro.py")
    pytest.importorskip("torch")
    check = (
        "import repro, torch; go, a = repro.prepare(repro.RECORDED); go(); assert torch.equal(a['z'], a['x'] + a['y'])"
    )
    execute(sys.executable, "-c", check, env={"TRITON_INTERPRET": "1"})


def test_a_parsed_log_gives_the_same():
    Path(LOG).write_bytes(b"".join(LINES))
    parse(LOG, "parsed")
    found = kernel_report("add", "parsed")
    assert (found["complete"], found["signatures"]) == (True, kernel_report("add", RAW)["signatures"])
    assert not any("skipped" in note for note in found["files"][0]["notes"])


def test_bad_lines_are_counted_and_the_rest_is_read():
    not_a_number = LINES[1].replace(b'"value":1024', b'"value":NaN', 1).replace(b'"type":"int"', b'"type":"float"', 1)
    odd = [b"\n", b"  \n", b'{"event_type": "future"}\n', b"[" * 5000 + b"\n"]
    Path("log").write_bytes(b"".join([*odd, *LINES[:4], not_a_number, LINES[5][:100]]))
    found = kernel_report("add", "log")
    assert (found.kernels["add"]["count"], found["complete"], found["dropped"]) == (4, False, 2)
    assert found["files"][0]["notes"][1:] == ["skipped 2 blank line(s)", "skipped 1 unknown event(s)"]
    assert "from line 4" in found.warnings
    assert found["signatures"][1]["arguments"]["n"] == {"type": "float", "value": "nan"}


@pytest.mark.parametrize("compress", [gzip.compress, zstd])
def test_a_cut_compressed_log_gives_its_whole_lines(compress):
    Path("log").write_bytes(b"".join(map(compress, LINES))[:-50])
    found = report("log")
    assert (found.kernels["add"]["count"], "compressed data is cut" in found.warnings) == (10, True)


def test_the_export_passes_tritonparses_schemas_and_its_parser(torch):
    validator = pytest.importorskip("tritonparse.validation.json_validator")
    code = """
        from triton.tools.tensor_descriptor import TensorDescriptor
        t = torch.zeros(8, 32)
        kernels.softmax[(8,)](t, t[1:, 1:], 32, 32)
        kernels.anything[(1,)](TensorDescriptor.from_tensor(t, [8, 16]), (float("inf"), None, "s", tl.int8, True))
        gpu.fake_begin_capture()
        kernels.softmax[(4,)](t, t, 32, 32)
        gpu.fake_replay(gpu.fake_end_capture())
    """
    run(torch, code)
    cli("export", "kernlight.klt", "--to", "tritonparse", "-o", LOG)
    result = validator.validate_trace_file(LOG)
    assert (result["valid"], result["event_type_counts"]) == (True, {"compilation": 3, "launch": 3})
    parse(LOG, "parsed")
    (mapped,) = Path("parsed").glob("*.ndjson*")
    text = gzip.decompress(mapped.read_bytes()) if mapped.suffix == ".gz" else None
    text = text or zstandard.open(mapped).read()
    first = next(event for event in map(json.loads, text.splitlines()) if event["event_type"] == "compilation")
    assert first["payload"]["source_mappings"]["ptx"] and first["payload"]["source_mappings"]["python"]
    for kernel in ["softmax", "anything"]:
        ours, theirs = (kernel_report(kernel, file)["signatures"] for file in ["kernlight.klt", "parsed"])
        assert [row["text"] for row in theirs] == [row["text"] for row in ours]
