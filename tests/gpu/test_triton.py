"""Triton, Gluon and Inductor on a real GPU."""

import json
import sys
from pathlib import Path

import pytest

from expectations import check_triton_program
from support import ROOT, cli, execute, kernel_report, messages, python, report, run

pytestmark = pytest.mark.usefixtures("torch", "test_modules")


def instructions(kernel, file, hash=""):
    text = cli("report", file, "--kernel", kernel, "--stage", "ptx", "--compilation", hash).stdout
    return [line for line in text.splitlines() if line.endswith(";")]


def check_repro(kernel, file):
    """The script launches the same code, on the same grid, with tensors of the same layout."""
    cli("repro", file, "--kernel", kernel, "-o", "repro.py")
    cli("run", "-o", "again.klt", "--", sys.executable, "repro.py", "--once", env={"PYTHONPATH": package_path()})
    before, after = (kernel_report(kernel, each)["signatures"][0] for each in (file, "again.klt"))
    assert (after["text"], after["total_ns"] > 0) == (before["text"], True)
    assert instructions(kernel, "again.klt") == instructions(kernel, file, before["hash"])


def package_path():
    import kernlight

    return str(Path(kernlight.__file__).parent.parent)


@pytest.mark.alone  # the autotuner's winner goes by time
def test_the_arguments_equal_what_was_passed():
    assert len(messages(cli("run", "--", sys.executable, ROOT / "tests/gpu/triton_program.py"))) == 2
    check_triton_program("kernlight.klt")
    for kernel in ["matmul", "gluon_copy"]:
        check_repro(kernel, "kernlight.klt")


def test_registers_and_spills_equal_the_drivers_and_kept_tensors_are_real():
    code = """
        import kernels, torch, triton, triton.language as tl
        from triton.tools.tensor_descriptor import TensorDescriptor
        @triton.jit
        def described(source):
            source.store([0, 0], source.load([0, 0]) * 2)
        a = torch.zeros(1024, 1024, device="cuda", dtype=torch.float16)
        for made in [
            kernels.matmul[(64,)](a, a, a.clone(), 1024, 1024, 1024, 128, 128, 32, num_warps=1),
            described[(1,)](TensorDescriptor.from_tensor(a, [32, 32])),
        ]:
            print(made.n_regs, made.n_spills, made.metadata.shared)
        table = torch.arange(100.0, device="cuda")
        kernels.gather[(1,)](table, torch.arange(5, 85, 10, device="cuda"), torch.zeros(8, device="cuda"), 8)
    """
    printed = run(code, flags=["--keep-tensors", "gather"]).stdout.splitlines()
    rows = report()["compilations"][:2]
    assert [f"{row['registers']} {row['spills']} {row['shared_bytes']}" for row in rows] == printed
    assert rows[0]["spills"] > 0
    check_repro("described", "kernlight.klt")
    cli("repro", "kernlight.klt", "--kernel", "gather", "-o", "repro.py")
    check = "import repro; go, given = repro.prepare(repro.RECORDED); go(); print(given['out'].int().tolist())"
    assert execute(sys.executable, "-c", check).stdout == f"{list(range(5, 85, 10))}\n"


TRANSFORMER = """
    import json, torch
    from torch._inductor import async_compile
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner
    passed, static = {}, set()
    launch = CachingAutotuner.run
    def watched(self, *args, **kwargs):
        described = [[list(each.shape), list(each.stride())] if hasattr(each, "shape") else each for each in args]
        passed.setdefault(self.fn.__name__, []).append(described)
        result = launch(self, *args, **kwargs)
        static.add(hasattr(self.launchers[0], "_is_static"))
        return result
    CachingAutotuner.run = watched
    def step():
        (model(tokens).cumsum(1).square().mean()).backward()
    def finish():
        json.dump(passed, open("passed.json", "w"))
        assert static == {True}
    if torch._inductor.config.compile_threads > 1:
        async_compile.AsyncCompile.warm_pool()
        async_compile.AsyncCompile.wait_pool_ready()
    layer = torch.nn.TransformerEncoderLayer(128, 4, 256, dropout=0, batch_first=True).cuda()
    model = torch.compile(lambda tokens: layer(tokens).cumsum(-1))
    tokens = torch.randn(8, 64, 128, device="cuda")
"""


def check_inductor(file="kernlight.klt"):
    found, passed = report(file), json.loads(Path("passed.json").read_text())
    assert found["complete"] and len(passed) > 5
    assert {name for name in found.kernels if name.startswith("triton_")} == set(passed)
    assert all(
        row["stages"][stage].get("bytes") for row in found["compilations"] for stage in ("python", "ptx", "cubin")
    )
    assert all(row["registers"] and row["options"]["num_warps"] for row in found["compilations"])
    for name, launches in passed.items():
        recorded = [
            [[each["shape"], each["strides"]] if isinstance(each, dict) else each for each in row["arguments"].values()]
            for row in kernel_report(name, file)["signatures"]
            for _ in range(row["count"])
        ]
        assert sorted(str(each[: len(launches[0])]) for each in recorded) == sorted(map(str, launches)), name
    return found


def test_inductors_kernels_are_recorded_from_workers_and_from_a_warm_cache():
    work, env = "step(); step(); finish()", {"TORCHINDUCTOR_COMPILE_THREADS": "3"}
    run(TRANSFORMER, work, env=env)
    cold = check_inductor()
    assert ("worker", False) in {(row["origin"], row["cache_hit"]) for row in cold["compilations"]}
    assert ["TORCHINDUCTOR_COMPILE_THREADS=1" in each for each in cold["missing"]] == [True]
    assert [path.name for path in Path().glob("*.klt")] == ["kernlight.klt"]
    check_repro(next(name for name in cold.kernels if "cumsum" in name and name.startswith("triton_")), "kernlight.klt")
    run(TRANSFORMER, work, env=env)
    assert {row["cache_hit"] for row in check_inductor()["compilations"]} == {True}


def test_inductors_kernels_are_picked_up_by_a_late_session():
    code = """
        with kernlight.start("cold"):
            step()
        step()
        passed.clear()
        with kernlight.start():
            step()
        finish()
    """
    python(TRANSFORMER, code, env={"TORCHINDUCTOR_COMPILE_THREADS": "1"})
    assert {row["origin"] for row in check_inductor()["compilations"]} == {"earlier"}
    cold = report("cold.klt")
    assert cold["missing"] == [] and all(row["duration_ns"] for row in cold["compilations"])
    assert all(sum(row["winner"] for row in each["configs"]) == 1 for each in cold["autotunings"])


def test_inductors_graphs_templates_and_user_kernels_keep_their_arguments():
    code = """
        import kernels, torch
        def work(a, b):
            product = (a @ b).relu()
            out = torch.empty_like(product)
            kernels.softmax[(256,)](product, out, 256, 256)
            return out.sum(0)
        options = {"triton.cudagraphs": True, "coordinate_descent_tuning": True, "max_autotune_gemm": True}
        options |= {"max_autotune_gemm_backends": "TRITON", "test_configs.max_mm_configs": 2}
        compiled = torch.compile(work, options=options)
        a = torch.randn(256, 256, device="cuda", dtype=torch.float32)
        for _ in range(5):
            compiled(a, a)
    """
    assert len(messages(run(code, env={"TORCHINDUCTOR_COMPILE_THREADS": "1"}))) == 2
    found = report()
    assert (found["complete"], found["missing"]) == (True, [])
    real = {name: row["count"] - row["trials"] for name, row in found.kernels.items() if "trials" in row}
    assert set(real.values()) == {0, 5} and real["softmax"] == 5, real
    assert any(sum(row["winner"] for row in each["configs"]) == 1 for each in found["autotunings"])
    check_repro("softmax", "kernlight.klt")
