"""What the report makes of kernels' names and of their launches' shapes."""

import json
from pathlib import Path

import pytest

from support import ROOT, cli, report, strict_json

GPT2 = ROOT / "tests/data/torch_profiler_gpt2.json.gz"


def kernel(name, start, duration, stream=7, **more):
    return {"ph": "X", "cat": "kernel", "name": name, "ts": start, "dur": duration, "args": {"stream": stream, **more}}


def write_trace(path, events):
    Path(path).write_text(json.dumps({"traceEvents": events, "deviceProperties": [{"id": 0, "numSms": 100}]}))
    return path


def test_kernels_have_short_names_and_classes():
    found = report(GPT2)
    classes = {row["short_name"]: row["class"] for row in found["kernels"]}
    expected = {
        "cutlass_75_tensorop_bf16_s1688gemm_bf16_128x128_tn_align1": "matmul",
        "multi_tensor_apply_kernel<FusedAdamMathFunctor>": "optimizer",
        "vectorized_elementwise_kernel<MulFunctor>": "elementwise",
        "unrolled_elementwise_kernel<direct_copy_kernel_cuda>": "elementwise",
        "reduce_kernel<sum_functor>": "reduction",
        "cunn_SoftMaxForward": "normalization",
        "embedding_backward_feature_kernel": "indexing",
    }
    assert expected.items() <= classes.items()
    assert {kind for name, kind in classes.items() if "sdpa" in name} == {"attention"}
    (adam,) = report(GPT2, "--kernel", "multi_tensor_apply_kernel<FusedAdamMathFunctor>")["kernels"]
    assert adam["name"] in found.kernels and adam["count"] == 3


def test_no_line_of_text_is_over_200_characters_and_a_warning_stays_whole():
    folder = Path(120 * "ü", 200 * "b")
    folder.mkdir(parents=True)
    cut = Path(write_trace(folder / "cut.json", [kernel(900 * "ä", at, 1) for at in range(9)]))
    cut.write_text(cut.read_text()[:-200])
    for words in [["report", GPT2, "--top", "999"], ["diff", GPT2, cut], ["report", cut]]:
        text = cli(*words).stdout
        assert 150 < max(map(len, text.splitlines())) <= 200
    assert str(cut) in "".join(text.split()) and 900 * "ä" in report(cut).kernels


@pytest.mark.parametrize(("beside", "stake_ns"), [(0, 4_000_000), (500, 2_000_000), (1000, None)])
def test_a_small_grid_wastes_only_the_time_for_which_it_runs_alone(beside, stake_ns):
    small = [kernel("small", 2000 * at, 1000, grid=[20, 1, 1]) for at in range(5)]
    others = [kernel("other", 2000 * at, beside, stream=9, grid=[20_000, 1, 1]) for at in range(5)]
    found = report(write_trace("trace.json", small + others))["findings"]
    assert next((each["stake_ns"] for each in found if each["rule"] == "unfilled_gpu"), None) == stake_ns


def test_diff_matches_steps_of_other_numbers_and_passes_nothing_that_lost_kernels():
    for name, first in [("base.json", 10), ("new.json", 20)]:
        events = [kernel("k", at, 1, scope=[f"ProfilerStep#{first + at}", "forward"]) for at in range(9)]
        write_trace(name, events)
    rows = strict_json(cli("diff", "base.json", "new.json", "--fail-above", "0", "--format", "json").stdout)["scopes"]
    assert {"/".join(row["path"]): row["change_ns"] for row in rows} == {"ProfilerStep": 0, "ProfilerStep/forward": 0}
    Path("new.json").write_text(Path("new.json").read_text()[:400])
    assert "lost kernels" in cli("diff", "base.json", "new.json", "--fail-above", "5", status=1).stderr
    cli("diff", "new.json", "base.json", "--fail-above", "5", status=3)
