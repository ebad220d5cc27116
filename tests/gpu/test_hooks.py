import json
from pathlib import Path

import pytest

from support import build_cpp, example, execute, hatchet, messages, program, python, report

KERNELS = """
    import torch, triton, triton.language as tl
    def describe(grid, kernel, arguments):
        return {"name": f"double [n={arguments['n']}]", "flops32": float(arguments["n"]), "bytes": 8 * arguments["n"]}
    @triton.jit(launch_metadata=describe)
    def double(x, n: tl.constexpr):
        tl.store(x + tl.arange(0, n), 2 * tl.load(x + tl.arange(0, n)))
    @triton.jit
    def plain(x):
        tl.store(x, 1.0)
    x = torch.ones(256, device="cuda")
"""

PROTON_SCRIPT = """
    import sys
    graph = torch.cuda.CUDAGraph()
    session = proton.start(sys.argv[1], hook="triton")
    for step in range(3):
        with proton.scope("step", {"tokens": 10, "own (exc)": 1.5, "last(pty)": step}):
            with proton.cpu_timed_scope("forward"):
                double[(1,)](x, 128)
                double[(1,)](x, 256)
                x.sin_()
            with proton.state("validation"):
                x.cos_()
            plain[(1,)](x)
    proton.deactivate(session)
    x.tan_()
    proton.activate(0)
    proton.enter_scope("by hand", metrics={"tokens": 1})
    x.clone().add_(1)
    proton.exit_scope("by hand")
    with proton.scope("capture"), torch.cuda.graph(graph), proton.scope("layer"):
        x.mul_(2)
    with proton.scope("replay"):
        graph.replay()
        graph.replay()
    proton.finalize()
"""


def test_one_script_gives_the_same_tree_under_proton_and_the_drop_in(torch):
    trees = {}
    for name, module in [("theirs", "triton.profiler"), ("ours", "kernlight.proton")]:
        execute(*program(f"import {module} as proton", KERNELS, PROTON_SCRIPT), name)
        trees[name] = {
            path: {metric: value > 0 if "(ns)" in metric else value for metric, value in metrics.items()}
            for path, metrics in hatchet(f"{name}.hatchet").items()
        }
    assert trees["ours"]["ROOT/step/forward/double [n=256]"]["bytes"] == 3 * 8 * 256
    assert list(trees["ours"].items()) == list(trees["theirs"].items())
    devices = [json.loads(Path(f"{name}.hatchet").read_text())[1] for name in trees]
    assert devices[0] == devices[1]


def test_python_hooks_follow_real_launches(torch):
    code = """
        from kernlight.hooks import Hook
        log = []
        class Logging(Hook):
            def init_handle(self, module, function, name, metadata_group, hash):
                log.append(f"load {name} {any(file.endswith('.ptx') for file in metadata_group)}")
            def enter(self, metadata):
                log.append("enter " + metadata.data["name"])
            def exit(self, metadata):
                log.append("exit " + metadata.data["name"])
        class Faulty(Hook):
            def enter(self, metadata):
                raise KeyError
        plain[(1,)](x)
        with kernlight.start(hook=Logging()) as session:
            kernlight.hooks.HookManager.register(Faulty(), session)
            plain[(1,)](x)
            try:
                plain[(1,)](x.cpu())
            except ValueError:
                log.append("failed")
            double[(1,)](x, 256)
        print(log, triton.knobs.runtime.launch_enter_hook.calls, x[1].item())
    """
    done = python(KERNELS, code)
    late = ["load plain True", "enter plain", "exit plain"]
    failed = ["enter plain", "failed", "load double True", "exit plain", "enter double", "exit double"]
    assert done.stdout == f"{late + failed} [] 2.0\n"
    assert len(messages(done)) == 1
    assert {name: row["count"] for name, row in report().kernels.items()} == {"plain": 1, "double": 1}


@pytest.mark.parametrize("streams", ["legacy", "per-thread"])
def test_the_cpp_hook_of_the_manual_sees_every_kind_of_launch(nvcc, streams):
    work = """
        extern "C" __global__ void k() {}
        void work() {
          k<<<dim3(2, 3), 32>>>();
          cudaLaunchConfig_t config{.gridDim = 7, .blockDim = 32};
          cudaLaunchKernelEx(&config, k);
          cudaLaunchCooperativeKernel((void*)k, 9, 32, nullptr);
          k<<<1000, 32>>>();
        }
    """
    Path("hook.cu").write_text(example("hooks.md", "cpp") + work)
    build_cpp("hook.cu", "hook", "--default-stream", streams)
    assert execute("./hook").stdout == "".join(f"k has only {blocks} blocks\n" for blocks in (6, 7, 9))
    assert report("run.klt").kernels["k"]["count"] == 4
