"""An unmodified PyTorch program has its operators, modules, lines and waits recorded. All runs on the CPU."""

import collections
import importlib.metadata
import importlib.util
import json
import sys
from pathlib import Path

import pytest

from support import ROOT, cli, execute, messages, python, report, run

pytestmark = pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="needs PyTorch")

MODEL = """
    import torch
    from torch import nn
    torch.manual_seed(0), torch.set_num_threads(1)
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.up, self.down = nn.Linear(16, 64), nn.Linear(64, 16, bias=False)
        def forward(self, x):
            hidden = self.up(x).relu()  # UP
            return x + self.down(hidden)  # DOWN
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleList([Block(), Block()])
        def forward(self, x):
            for layer in self.layers:
                x = layer(x)
            return x
    model = Net()
"""


def line_of(mark):
    return next(n for n, line in enumerate(Path("program.py").read_text().splitlines(), 1) if line.endswith(mark))


def rows_of(found, name):
    return [row for row in found["operators"] if row["name"] == name]


def test_a_training_loop_has_its_operators_modules_lines_and_causes():
    code = """
        import gc, time
        class Slow(torch.utils.data.Dataset):
            def __len__(self):
                return 96
            def __getitem__(self, index):
                time.sleep(0.002)
                return torch.ones(16)
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
        heap = [[n] for n in range(2_000_000)]
        for step, batch in enumerate(torch.utils.data.DataLoader(Slow(), 8)):  # LOAD
            with torch.profiler.record_function("forward"):
                loss = model(batch).sum()
            loss.backward(), optimizer.step(), optimizer.zero_grad()
            if step == 7:
                gc.collect(), gc.collect()  # COLLECT
    """
    run(MODEL, code)
    found = report()
    assert (
        found["complete"]
        and found["scopes"] == []
        and (found["steps"]["count"], found["steps"]["found_by"]) == (12, "optimizer")
    )

    (up,) = rows_of(found, "aten::addmm")
    assert (up["shapes"], up["dtypes"][:3]) == ([[64], [8, 16], [16, 64], [], []], ["float32"] * 3)
    assert (up["count"], up["flops"], up["gpu_ns"]) == (24, 24 * 2 * 8 * 16 * 64, None)
    assert (Path(up["file"]).name, up["line"], up["module"][-3:]) == ("program.py", line_of("# UP"), ".up")
    (node,) = rows_of(found, "MmBackward0")
    assert (node["kind"], node["count"], node["backward_of"], node["line"]) == (
        "backward",
        24,
        "aten::linear",
        line_of("# DOWN"),
    )
    assert [(row["kind"], row["count"]) for row in rows_of(found, "forward")] == [("range", 12)]

    modules = {row["path"]: (row["class"], row["count"]) for row in found["modules"]}
    assert modules == {"": ("Net", 12)} | {
        f"layers.{n}{name}": (kind, 12)
        for n in (0, 1)
        for name, kind in [("", "Block"), (".up", "Linear"), (".down", "Linear")]
    }
    lines = {row["rule"]: row["line"] for row in found["findings"]}
    assert lines == {"slow_data": line_of("# LOAD"), "garbage_collection": line_of("# COLLECT")}
    assert (8, "garbage_collection") in [(row["index"], row["cause"]) for row in found["steps"]["slow"]]
    assert "layers.*.up" in cli("report").stdout


def test_counts_shapes_and_flops_equal_those_of_torchs_own_tools():
    code = """
        import json
        from torch.nn import functional as f
        from torch.utils.flop_counter import FlopCounterMode
        image, weight = torch.randn(2, 4, 9, 9, requires_grad=True), torch.randn(6, 2, 3, 3, requires_grad=True)
        def work():
            model(torch.randn(3, 5, 16)).sum().backward()
            f.conv2d(image, weight, stride=2, padding=1, dilation=2, groups=2).sum().backward()
            f.conv_transpose2d(torch.randn(2, 6, 5, 5), weight, stride=2).sum().backward()
            torch.cat([image, image.half()]), torch.randn(2, 3, 4) @ torch.randn(2, 4, 5)
            torch.zeros(1, 2, 1, 2, 1, 2, 3).neg()
            torch.nested.nested_tensor([image[0].detach()]).clone(), image.detach().to_sparse() * 2
        work()
        with kernlight.start():
            work()
        with torch.profiler.profile(record_shapes=True) as profile:
            work()
        profile.export_chrome_trace("theirs.json")
        with FlopCounterMode(display=False) as counter:
            model(torch.randn(3, 5, 16)).sum().backward()
        print(counter.get_total_flops())
    """
    matmul_flops = int(python(MODEL, code).stdout)
    ours = report()
    events = json.loads(Path("theirs.json").read_text())["traceEvents"]
    expected = collections.Counter(
        (each["name"], str(each["args"].get("Input Dims", []))) for each in events if each["name"].startswith("aten::")
    )
    for found in ours, report("theirs.json"):
        counts = collections.Counter()
        for row in found["operators"]:
            counts[row["name"], str(row["shapes"])] += row["count"] * row["name"].startswith("aten::")
        assert +counts == expected

        def flops(*names, found=found):
            return sorted(row["flops"] for name in names for row in rows_of(found, "aten::" + name))

        grouped, transposed = 2 * (2 * 6 * 4 * 4) * (2 * 3 * 3), 2 * (2 * 6 * 5 * 5) * (2 * 3 * 3)
        assert (sum(flops("mm", "addmm")), flops("bmm")) == (matmul_flops, [2 * 2 * 3 * 4 * 5])
        assert (flops("convolution"), flops("convolution_backward")) == (
            [grouped, transposed],
            [transposed, 2 * grouped],
        )


def test_a_launch_belongs_to_its_operator_and_module_in_both_passes(fake_gpu):
    code = """
        class Mine(torch.autograd.Function):
            @staticmethod
            def forward(context, x):
                return launch("forward", 1000) and x.clone()
            @staticmethod
            def backward(context, gradient):
                return launch("backward", 3000) and gradient
        launch = lambda *arguments, real=launch: real(*arguments) or True
        model.layers[1].up.register_forward_hook(lambda module, given, result: Mine.apply(result))
        with kernlight.start():
            model(torch.randn(8, 16)).sum().backward()
            launch("outside", 500)
    """
    python(fake_gpu, MODEL, code)
    found = report()
    timed = {row["name"]: (row["gpu_ns"], row["kernels"], row["shapes"]) for row in found["operators"] if row["gpu_ns"]}
    assert timed == {"Mine": (1000, 1, [[8, 64]]), "MineBackward": (3000, 1, [[8, 64]])}
    modules = {row["path"]: (row["forward_gpu_ns"], row["backward_gpu_ns"]) for row in found["modules"]}
    assert {path for path, times in modules.items() if times != (0, 0)} == {"", "layers.1", "layers.1.up"}
    assert modules[""] == modules["layers.1.up"] == (1000, 3000)


def test_compiled_code_is_unchanged_and_keeps_its_modules_and_lines(monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(Path("torchinductor_cache").resolve()))
    code = """
        from torch._dynamo.utils import counters
        torch._inductor.config.cpp.vec_isa_ok = False
        Block.forward = lambda self, x: self.down(self.up(x))  # BOTH
        for layer in model.layers:
            layer.up.bias = None
            layer.compile(fullgraph=True)
        for step in range(4):
            model(torch.ones(8, 16, requires_grad=True)).backward(torch.ones(8, 16))
        print(counters["stats"]["unique_graphs"], sum(counters["graph_break"].values()))
    """
    # The stack traces of 2.16 tell two calls in one line apart, so each module has its backward matmuls too.
    matmuls = 3 if importlib.metadata.version("torch").startswith("2.16.") else 1
    for _cache in "cold", "warm":
        done = run(MODEL, "import torch._inductor.config", code)
        assert done.stdout.split() == ["1", "0"] and not any("cannot" in each for each in messages(done))
        found = report()
        flops = {row["path"]: row["flops"] / (4 * 2 * 8 * 16 * 64) for row in found["modules"]}
        assert flops == {"": 12, "layers.0": 6, "layers.1": 6} | {
            f"layers.{n}.{name}": matmuls for n in (0, 1) for name in ("up", "down")
        }
        assert {row["line"] for row in rows_of(found, "aten::mm")} == {line_of("# BOTH")}
        assert sum(row["count"] for row in rows_of(found, "aten::mm")) in (
            48,
            50,
        )  # a first call passes a dispatch mode


def test_a_generated_kernel_has_its_operators_and_the_users_line_and_not_its_launchers(fake_gpu, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(Path("cache").resolve()))
    code = '''
        import torch, types
        from torch._inductor.codecache import PyCodeCache
        source = """# AOT ID: ['0_forward']
        def call(kernel):
            # Topologically Sorted Source Nodes: [sin, mul], Original ATen: [aten.sin, aten.mul]
            kernel.run()
        """
        scope = {"gpu": gpu}
        exec("def launcher(): gpu.fake_launch(b'triton_poi_0', 700, 7)", scope)
        with kernlight.start():
            trace = '  File "/home/model.py", line 12, in forward'
            module = PyCodeCache.load_by_key_path(*PyCodeCache.write(source), [(1, None), (3, trace)])
            class CompiledFunction(torch.autograd.Function):
                forward = staticmethod(lambda context, x: module.call(types.SimpleNamespace(run=scope["launcher"])))
            CompiledFunction.apply(torch.ones(1))
    '''
    assert messages(python(fake_gpu, code)) == []
    (row,) = rows_of(report(), "fused(sin, mul)")
    assert (row["self_gpu_ns"], row["file"], row["line"]) == (700, "/home/model.py", 12)


def test_a_program_on_the_command_line_has_lines():
    cli("run", "--", sys.executable, "-c", "import torch\ntorch.ones(3).neg()")
    assert [(row["file"], row["line"]) for row in rows_of(report(), "aten::neg")] == [("<string>", 2)]


def test_it_is_off_when_asked_in_proton_and_after_the_session_and_a_range_marks_steps():
    code = """
        import gc, kernlight.proton
        def work():
            for _ in range(3):
                with torch.profiler.record_function("round"):
                    model(torch.ones(16))
        with kernlight.start("off", operators=False, step="round"):
            work()
        kernlight.proton.start("proton"), work()
        assert gc.callbacks == []
        kernlight.proton.finalize()
        with kernlight.start("on") as session:
            work(), session.deactivate(), work()
        work()
        assert gc.callbacks == []
    """
    python(MODEL, code)
    off, on = report("off.klt"), report("on.klt")
    assert (off["operators"], off["modules"], off["steps"]["count"], off["steps"]["found_by"]) == ([], [], 3, "scope")
    assert [row["count"] for row in rows_of(on, "round")] == [3]


def test_a_version_that_is_not_known_turns_it_off_and_says_so():
    done = python("import torch; torch.__version__ = '2.99.0'", "with kernlight.start(): torch.ones(2).sum()")
    assert sum("2.99.0 are not recorded" in each for each in messages(done)) == 1
    assert report()["operators"] == [] and "not known to be safe" in cli("report").stdout


def test_the_layouts_agree_with_the_installed_headers():
    headers = Path(importlib.util.find_spec("torch").origin).parent / "include"
    flags = ["-std=c++20", "-fsyntax-only", "-fno-access-control", "-w", "-DNDEBUG", f"-I{ROOT}/src", f"-I{headers}"]
    assert execute("c++", *flags, ROOT / "tests/python/torch_layout.cpp").stderr == ""
