"""The report names what is wrong with an unmodified PyTorch program, and is silent once that is fixed."""

import collections
import json
import sys
from pathlib import Path

import pytest

from expectations import STEP_FAULTS, check_decode, check_finetune, check_step_fault
from support import ROOT, cli, execute, python, report, run

pytestmark = pytest.mark.usefixtures("torch", "test_modules")
STEPS = [sys.executable, ROOT / "tests/gpu/steps_program.py"]


@pytest.mark.alone
def test_six_faults_are_named_and_gone_after_their_fixes():
    for name, *fixed in ["finetune"], ["fixed", "all"]:
        script = [sys.executable, ROOT / "examples/finetune.py", *fixed]
        cli("run", "-o", f"{name}.klt", "--", *script, env={"OMP_NUM_THREADS": "1"})
    check_finetune("finetune.klt", "fixed.klt")


@pytest.mark.alone
def test_each_finding_of_operators_is_gone_after_its_fix():
    execute(*STEPS, "faults", "decode")
    for name in STEP_FAULTS:
        check_step_fault(".", name)
    check_decode("decode.klt")


def test_compiled_kernels_have_their_operators_and_line():
    code = """
        import torch
        class Gate(torch.nn.Module):
            def forward(self, x):
                return x.sin() * x
        model = torch.compile(torch.nn.Sequential(torch.nn.Linear(256, 256), Gate()).cuda())
        for _ in range(5):
            model(torch.ones(512, 256, device="cuda")).backward(torch.ones(512, 256, device="cuda"))
    """
    run(code, env={"TORCHINDUCTOR_COMPILE_THREADS": "1"})
    fused = [row for row in report()["operators"] if row["name"].startswith("fused(") and "sin" in row["name"]]
    assert fused and all(row["gpu_ns"] > 0 for row in fused)
    assert ("program.py", 5) in [(Path(row["file"] or "").name, row["line"]) for row in fused]


def sum_by_shapes(found, column):
    sums = collections.Counter()
    for row in found["operators"]:
        if row["name"].startswith("aten::"):
            sums[row["name"], str(row["shapes"])] += row[column]
    return sums


def test_operators_and_their_kernels_equal_those_of_torch_profiler():
    code = """
        import torch
        layer = torch.nn.TransformerEncoderLayer(256, 4, batch_first=True, device="cuda", dtype=torch.bfloat16)
        optimizer = torch.optim.AdamW(layer.parameters())
        def work():
            layer(torch.randn(4, 128, 256, device="cuda", dtype=torch.bfloat16)).square().mean().backward()
            optimizer.step(), optimizer.zero_grad(), torch.cuda.synchronize()
        work(), work()
    """
    python(code, "with kernlight.start(): work()")
    peer = "with torch.profiler.profile(record_shapes=True) as profile: work()"
    python(code, peer, "profile.export_chrome_trace('theirs.json')")
    events = json.loads(Path("theirs.json").read_text())["traceEvents"]
    calls = [each for each in events if each.get("cat") == "cpu_op" and each["name"].startswith("aten::")]
    ours, theirs = report(), report("theirs.json")
    assert sum_by_shapes(ours, "count").total() == len(calls)
    assert sum(row["count"] for row in ours["kernels"]) == sum(each.get("cat") == "kernel" for each in events)
    for column in "count", "kernels":
        assert sum_by_shapes(ours, column) == sum_by_shapes(theirs, column)
