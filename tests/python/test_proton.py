import importlib.util
import json
import sys
from pathlib import Path

import pytest

import kernlight.proton as proton
from kernlight.hooks import Hook, HookManager
from support import ROOT, cli, execute, hatchet, program, python, report

needs_triton = pytest.mark.skipif(importlib.util.find_spec("triton") is None, reason="needs Triton")
needs_viewer = pytest.mark.skipif(importlib.util.find_spec("hatchet") is None, reason="needs Triton and llnl-hatchet")

# Launches as Triton does: through its own chains, with its own metadata class.
TRITON_LAUNCH = """
    import kernlight.proton as proton
    from triton import knobs
    from triton.compiler import LazyDict
    def triton_launch(name, launch_metadata=None, fails=False):
        metadata = LazyDict({"name": name, "function": 1, "stream": 0})
        if launch_metadata:
            metadata.add(launch_metadata, ())
        knobs.runtime.launch_enter_hook(metadata)
        if not fails:
            launch(name)
            knobs.runtime.launch_exit_hook(metadata)
"""


@pytest.fixture(autouse=True)
def no_session_is_left():
    yield
    proton.finalize()


def kernel(count, **more):
    return {"count": count, "time (ns)": 100 * count, "device_id": "0", "device_type": "CUDA", **more}


def view(*arguments):
    return execute(sys.executable, "-m", "triton.profiler.viewer", *arguments).stdout


@pytest.mark.parametrize("any_triton", ["installed", "newest"], indirect=True)
def test_signatures_and_defaults_are_protons(any_triton):
    code = """
        import inspect, triton.profiler as real, kernlight.proton as proton
        def shape(function):
            return [(each.name, each.kind, each.default) for each in inspect.signature(function).parameters.values()]
        data = getattr(real, "data", None)
        for theirs, ours in [(real, proton), (real.context, proton.context), (data, proton.data)]:
            for name in ours.__all__:
                if callable(function := getattr(theirs, name, None)):
                    newer = [("flushing", inspect.Parameter.POSITIONAL_OR_KEYWORD, False)] * (name == "deactivate")
                    assert shape(getattr(ours, name)) in (shape(function), shape(function) + newer), name
        public = {name for name, each in vars(real).items() if callable(each) and each.__module__[-6:] != "._rocm"}
        assert public <= set(proton.__all__) and proton.DEFAULT_PROFILE_NAME == real.DEFAULT_PROFILE_NAME
    """
    python(code)


def test_a_tree_has_own_values_and_marks_inclusive_metrics_on_the_root():
    session = proton.start()
    with proton.scope("z", {"flops": 2.0, "own (exc)": 1, "step(pty)": 3}), proton.cpu_timed_scope("inner"):
        assert proton.context.depth(session) == 2
    number = proton.enter_scope("a", metrics={"flops": 1.0})
    with pytest.raises(ValueError, match="does not match"):
        proton.exit_scope("b")
    assert proton.exit_scope("a", metrics={"flops": 4.0}) == number
    proton.finalize()
    tree = hatchet("proton.hatchet")
    assert tree.pop("ROOT/z/inner")["cpu_time (ns)"] > 0
    assert list(tree.items()) == [
        ("ROOT", {"flops": 0, "step": 0}),
        ("ROOT/a", {"flops": 5}),
        ("ROOT/z", {"flops": 2, "own": 1, "step": 3}),
    ]


def test_metrics_stand_below_a_state_and_may_be_lists():
    proton.start()
    with proton.state("warm"), proton.scope("work", {"items": 3.0}):
        proton.enter_scope("inner"), proton.exit_scope(metrics={"own (exc)": (1.5, 2.5)})
    for _ in range(2):
        proton.cpu_timed_scope("lists", {"sizes": list(range(12)), "last (pty)": [1, 2]})(int)()
    proton.finalize()
    tree = hatchet("proton.hatchet")
    assert (tree["ROOT/work"], tree["ROOT/work/warm"], tree["ROOT/work/inner/warm"]) == (
        {},
        {"items": 3},
        {"own": [1.5, 2.5]},
    )
    assert (tree["ROOT/lists"]["sizes"], tree["ROOT/lists"]["last"]) == (list(range(0, 24, 2)), [1, 2])
    assert tree["ROOT"] == {"items": 0, "sizes": 0, "last": 0}


def test_tensors_on_the_cpu_are_read_at_once():
    torch = pytest.importorskip("torch")
    proton.start()
    proton.scope("a", {"one": torch.tensor(1.5), "many": torch.arange(4).view(2, 2)})(int)()
    proton.finalize()
    assert hatchet("proton.hatchet")["ROOT/a"] == {"one": 1.5, "many": [0, 1, 2, 3]}


@pytest.mark.parametrize(
    ("second", "error", "said"),
    [
        (1, RuntimeError, r"type mismatch for valueId 0 \(a\): current=double, new=uint64_t"),
        ("x", RuntimeError, "new=string"),
        ([1.0, 2.0], RuntimeError, "new=vector"),
        (None, TypeError, "NoneType"),
    ],
)
def test_a_metric_that_changes_type_is_an_error_and_leaves_no_scope_open(second, error, said):
    session = proton.start()
    proton.scope("s", {"a": 1.0, "flops": 1})(int)(), proton.scope("s", {"flops": 0.5})(int)()
    proton.scope("elsewhere", {"a": 1})(int)()
    for enter in (proton.scope("s", {"a": second}).__enter__, lambda: proton.enter_scope("s", metrics={"a": second})):
        with pytest.raises(error, match=said):
            enter()
    assert proton.context.depth(session) == 0
    proton.finalize()
    assert hatchet("proton.hatchet")["ROOT/s"] == {"a": 1, "flops": 1.5}


def test_without_a_session_scopes_do_nothing():
    proton.exit_state()
    assert (proton.enter_scope("a"), proton.exit_scope("b"), proton.context.depth()) == (None, None, None)


def test_ids_count_from_0_and_the_same_name_resumes():
    code = """
        import kernlight.proton as proton
        @proton.profile(name="decorated")
        def work():
            proton.scope("a", {"n": 1})(int)()
        print(proton.start("first", data="trace"), proton.start("first", data="trace"))
        proton.deactivate(0)
        work()
        proton.scope("unseen")(int)()
        work()
    """
    assert python(code).stdout == "0 0\n"
    assert list(hatchet("decorated.hatchet").items())[1:] == [("ROOT/a", {"n": 2})]
    assert "traceEvents" in json.loads(Path("first.chrome_trace").read_text())


def test_finalize_leaves_kernlights_own_sessions_alone_and_a_dash_prints(tmp_path):
    code = """
        own = kernlight.start("own")
        kernlight.proton.start("-")
        kernlight.proton.finalize()
        own.deactivate()
    """
    assert json.loads(python(code).stdout)[0]["frame"]["name"] == "ROOT"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["own.klt", "program.py"]


def test_the_hook_manager_takes_protons_ids():
    session = proton.start()
    HookManager.register(hook := Hook(), session)
    assert HookManager.active_hooks == [hook]
    proton.deactivate(session)
    assert HookManager.active_hooks == []


def test_protons_hook_manager_lists_sessions_by_their_ids():
    from kernlight.proton.hooks import HookManager, InstrumentationHook, LaunchHook

    first, second = proton.start("a", hook="triton"), proton.start("b", backend="instrumentation", hook="triton")
    proton.deactivate(int(first))
    HookManager.register(spare := InstrumentationHook(""), 1000)
    listed = HookManager.session_hooks
    assert (listed[first], listed[1000], len(listed)) == ({LaunchHook(): False}, {spare: True}, 3)
    assert [type(each) for each in listed[second]] == [LaunchHook, InstrumentationHook]
    HookManager.unregister(int(second)), HookManager.deactivate(1000)
    assert HookManager.active_hooks == []
    HookManager.unregister(1000)
    proton.finalize()
    proton.start("c", hook=InstrumentationHook("mma"))
    proton.finalize()
    assert report("c.klt")["files"][0]["modes"].startswith("mma")


@pytest.mark.parametrize("any_triton", ["installed", "newest"], indirect=True)
def test_the_launch_hook_filters_and_takes_what_that_triton_does(any_triton, fake_gpu, request):
    code = """
        proton.hooks.LaunchHook().configure(include="m", exclude=".*skipped")
        proton.start(hook=proton.hooks.LaunchHook())
        kernlight.start("both", hook="triton", arguments=False).deactivate()
        triton_launch("mm", lambda: {"name": "mm named", "flops": 2, "other": 1, "object": object()})
        triton_launch("add", lambda: 1 / 0)
        triton_launch("mul", lambda: {"name": "mul skipped", "flops": 2})
        kernlight.activate()
        triton_launch("mm", lambda: {"name": "mm twice", "flops": 2})
    """
    assert python(fake_gpu, TRITON_LAUNCH, code).stderr == ""
    more = {"other": 1} if "newest" in request.node.name else {}
    assert dict(list(hatchet("proton.hatchet").items())[1:]) == {
        "ROOT/add": kernel(1),
        "ROOT/mm named": kernel(1, flops=2, **more),
        "ROOT/mm twice": kernel(1, flops=2),
        "ROOT/mul": kernel(1),
    }


def test_a_trace_has_only_kernels_with_their_stacks(fake_gpu):
    code = """
        kernlight.proton.start(data="trace")
        with kernlight.proton.scope("a"):
            launch("_Z1fv", 1500), launch("g", 500, 8)
    """
    python(fake_gpu, code)
    first, second = json.loads(Path("proton.chrome_trace").read_text())["traceEvents"]
    stack = {"call_stack": ["ROOT", "a", "_Z1fv"]}
    assert first == {"name": "_Z1fv", "cat": "kernel", "ph": "X", "ts": 0, "dur": 1.5, "tid": 7, "args": stack}
    assert second["tid"] == 8 and report("proton.chrome_trace").scopes["a"]["gpu_ns"] == 2000


@pytest.mark.parametrize("any_triton", ["installed", "newest"], indirect=True)
def test_a_program_that_imports_proton_gets_ours_without_an_edit(any_triton):
    code = """
        import multiprocessing, sys
        def work(name):
            import triton.profiler as proton, triton.profiler.language, triton.profiler.viewer
            from triton.profiler.hooks.hook import HookManager
            from triton.profiler.scope import scope
            session = proton.start(name, hook="triton")
            with scope("step", {"n": 1}):
                assert session in HookManager.session_hooks and proton.mode.Default() and proton.specs
            proton.finalize()
        if __name__ == "__main__":
            work("parent")
            child = multiprocessing.get_context("spawn").Process(target=work, args=["child"])
            child.start(), child.join(), sys.exit(child.exitcode + 3)
    """
    cli("proton", "--", *program(code), status=3)
    for name in ("parent", "child"):
        assert hatchet(f"{name}.hatchet")["ROOT/step"] == {"n": 1} and report(f"{name}.klt").scopes["step"]


@needs_triton
def test_protons_own_command_runs_on_ours_and_a_late_opt_in_says_so():
    program("import triton.profiler as p; p.start('ignored'); p.scope('step', {'n': 1})(int)()")
    cli("proton", "--", sys.executable, "-m", "triton.profiler.proton", "-n", "named", "program.py")
    assert [each.name for each in Path().glob("*.klt")] == ["named.klt"] and "ROOT/step" in hatchet("named.hatchet")
    late = execute(sys.executable, "-c", "import triton.profiler, kernlight", env={"KERNLIGHT_PROTON": "1"})
    assert "kernlight proton -- COMMAND" in late.stderr


@pytest.mark.parametrize(
    "call",
    [
        lambda: proton.start(backend="roctracer"),
        lambda: proton.finalize(output_format="xml"),
    ],
)
def test_an_option_that_is_not_built_says_so(call, tmp_path):
    with pytest.raises((NotImplementedError, ValueError, ImportError), match="not built"):
        call()
    assert list(tmp_path.iterdir()) == []


@needs_triton
@pytest.mark.parametrize("context", ["shadow", "python"])
def test_the_triton_hook_names_launches_and_gives_them_metrics(fake_gpu, context):
    code = f"""
        def described():
            launch("helper")
            return {{"name": "matmul [M=8]", "flops16": 2.5, "bytes": 64, "other": 1}}
        proton.start(hook="triton", context={context!r})
        with proton.scope("step"), proton.state("warm"):
            for _ in range(2):
                triton_launch("matmul", described)
            triton_launch("plain")
            triton_launch("failed", fails=True)
            launch("_Z5torchv")
        proton.finalize()
    """
    python(fake_gpu, TRITON_LAUNCH, code)
    tree = hatchet("proton.hatchet")
    leaves = {"/".join(path.split("/")[-2:]): metrics for path, metrics in tree.items() if metrics and path != "ROOT"}
    assert leaves == {
        "__proton_launch_metadata/helper": kernel(2),
        "warm/matmul [M=8]": kernel(2, flops16=5, bytes=128),
        "warm/plain": kernel(1),
        "warm/_Z5torchv": kernel(1),
    }
    assert ("ROOT/step/warm" in tree) == (context == "shadow")
    named = next(row for row in report("proton.klt")["scopes"] if row["path"][-1] == "matmul [M=8]")
    assert (named["count"], named["gpu_ns"], named["host_ns"]) == (2, 200, None)


@needs_triton
def test_graph_kernels_stand_under_captured_at(fake_gpu):
    code = """
        proton.start(hook="triton")
        with proton.scope("setup"):
            gpu.fake_begin_capture()
            launch("plain")
            triton_launch("k", lambda: {"name": "named"})
            graph = gpu.fake_end_capture()
        proton.scope("replay")(gpu.fake_replay)(graph)
    """
    python(fake_gpu, TRITON_LAUNCH, code)
    timed = [path for path, metrics in hatchet("proton.hatchet").items() if metrics.get("count")]
    assert timed == ["ROOT/replay/<captured_at>/setup/named", "ROOT/replay/<captured_at>/setup/plain"]


@needs_viewer
def test_protons_viewer_reads_a_real_recording():
    cli("export", ROOT / "examples/train.klt", "--to", "hatchet", "-o", "train.hatchet")
    total_us = sum(row["total_ns"] for row in report(ROOT / "examples/train.klt")["kernels"]) / 1000
    root = next(line for line in view("-m", "time/us,tokens", "train.hatchet").splitlines() if "ROOT" in line)
    assert f"{total_us:.3f}" in root
    assert "163840" in root


@needs_viewer
def test_protons_viewer_reads_a_recording_with_nothing_but_scopes():
    proton.start()
    proton.scope("bare")(int)()
    proton.finalize()
    assert "bare" in view("-m", "time/ns", "proton.hatchet")


def test_output_format_chooses_the_file():
    proton.start(backend="cupti")
    proton.finalize(output_format="chrome_trace")
    assert "traceEvents" in json.loads(Path("proton.chrome_trace").read_text())
    assert not Path("proton.hatchet").exists()


def test_the_disabling_variable_starts_no_session(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_PROTON_DISABLE", "1")
    assert (proton.start(), list(tmp_path.iterdir())) == (None, [])


@pytest.mark.parametrize("value, scopes", [(None, ["range"]), ("ON", ["range"]), ("0", [])])
def test_the_variable_for_nvtx_says_whether_its_ranges_are_scopes(fake_gpu, nvtx_headers, value, scopes):
    Path("r.c").write_text('#include <nvtx3/nvToolsExt.h>\nvoid run() { nvtxRangePushA("range"), nvtxRangePop(); }')
    execute("cc", "-shared", "-fPIC", f"-I{nvtx_headers}", "r.c", "-ldl", "-o", "r.so")
    code = """
        import kernlight.proton as proton
        proton.start(), ctypes.CDLL("./r.so").run(), proton.finalize()
    """
    python(fake_gpu, code, env={"TRITON_ENABLE_NVTX": value} if value else {})
    assert list(report("proton.klt").scopes) == scopes


def test_profile_passes_its_options_to_start():
    hook = Hook()
    active_inside = proton.profile(name="p", context="python", data="trace", hook=hook)(
        lambda: HookManager.active_hooks
    )()
    proton.finalize()
    assert (active_inside, report("p.klt")["files"][0]["context"]) == ([hook], "python")
    assert Path("p.chrome_trace").exists()
    with pytest.raises(NotImplementedError):
        proton.profile(backend="roctracer")(int)()
    proton.profile(name="sampled", mode="pcsampling")(int)()
    proton.finalize()
    assert "pcsampling" in cli("info", "sampled.klt").stdout
