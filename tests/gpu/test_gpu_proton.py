"""The drop-in for Proton: beside the real one, and with what only its later versions have."""

import json
from pathlib import Path

import pytest

from support import cli, execute, hatchet, program, python

pytestmark = pytest.mark.usefixtures("torch")

START = """
    import json, sys, time, torch, triton, triton.language as tl
    @triton.jit
    def churn(x, rounds):
        for _ in range(rounds):
            tl.store(x + tl.arange(0, 1024), tl.load(x + tl.arange(0, 1024), volatile=True) + 1)
    x = torch.ones(1024, device="cuda")
"""
OURS = "import kernlight.proton as proton"


def under_both(*parts):
    """The same text runs under Proton, and then under the opt-in."""
    command = program("import triton.profiler as proton", START, *parts)
    execute(*command, "theirs")
    cli("proton", "--", *command, "ours")
    assert Path("ours.klt").exists() and not Path("theirs.klt").exists()


def events_of(name):
    text = Path(f"{name}.chrome_trace").read_text()
    return json.JSONDecoder().raw_decode(text)[0]["traceEvents"]


def test_traces_and_nvtx_are_laid_out_alike():
    under_both("""
        def work():
            with proton.scope("outer"):
                torch.cuda.nvtx.range_push("range"), x.sin_(), torch.cuda.nvtx.range_pop()
                with proton.state("state"), proton.scope("inner", {"n": 2}):
                    churn[(1,)](x, 2)
        proton.start(sys.argv[1], data="trace"), work(), proton.finalize()
        triton.knobs.proton.enable_nvtx = False
        proton.start(sys.argv[1]), work(), proton.finalize()
    """)
    ours, theirs = (
        [(sorted(it), it["name"], it["cat"], it["args"]) for it in events_of(n)] for n in ("ours", "theirs")
    )
    assert ours == theirs and len(ours) == 2
    ours, theirs = ({path: sorted(its) for path, its in hatchet(f"{n}.hatchet").items()} for n in ("ours", "theirs"))
    assert ours == theirs and not any("range" in path.split("/") for path in ours)


def test_probes_are_laid_out_alike():
    under_both("""
        import triton.profiler.language as pl
        pl.enable_semantic("triton")
        @triton.jit
        def probed(x):
            with pl.scope("all"):
                with pl.scope("load"):
                    values = tl.load(x + tl.arange(0, 1024))
                tl.store(x + tl.arange(0, 1024), values + 1)
        for data in ("tree", "trace"):
            proton.start(sys.argv[1], backend="instrumentation", data=data)
            probed[(1,)](x, num_warps=2)
            proton.finalize()
    """)
    ours, theirs = hatchet("ours.hatchet"), hatchet("theirs.hatchet")
    assert list(ours) == list(theirs) and all(set(theirs[path]) <= set(ours[path]) for path in ours), (ours, theirs)
    ours, theirs = (
        sorted(
            (it["name"], it["cat"], it["tid"], it["pid"].split()[2], it["args"]["call_stack"]) for it in events_of(n)
        )
        for n in ("ours", "theirs")
    )
    assert ours == theirs


@pytest.mark.alone
def test_samples_are_laid_out_alike():
    under_both("""
        proton.start(sys.argv[1], mode="pcsampling")
        with proton.scope("long"):
            churn[(1,)](x, 1000)
        proton.finalize()
    """)
    ours, theirs = hatchet("ours.hatchet"), hatchet("theirs.hatchet")
    hottest = max((path for path in theirs if "@" in path), key=lambda path: theirs[path]["num_samples"])
    assert hottest.startswith("ROOT/long/churn/") and set(ours[hottest]) >= set(theirs[hottest])
    assert ours[hottest]["num_samples"] > 0


@pytest.mark.alone
def test_serialized_samples_belong_to_their_own_scopes():
    code = """
        proton.start("run", mode="pcsampling:serialized=true")
        for name, rounds in [("short", 100), ("long", 2000)]:
            with proton.scope(name):
                churn[(1,)](x, rounds)
        proton.finalize()
    """
    python(OURS, START, code)
    tree = hatchet("run.hatchet")
    short, long = (
        sum(its.get("num_samples", 0) for path, its in tree.items() if path.startswith(f"ROOT/{name}/"))
        for name in ("short", "long")
    )
    assert 0 < 5 * short < long


@pytest.mark.alone
def test_tensor_metrics_and_phases_never_wait_for_the_gpu():
    code = """
        session = proton.start("run")
        def step(cycles):
            torch.cuda._sleep(cycles)
            with proton.scope("step", {"sum": x.sum(), "first": x[:2].long()}):
                x.add_(1)
        step(0), torch.cuda.synchronize()
        phase = proton.data.advance_phase(session)
        step(4 * 10**9), step(0)
        proton.data.advance_phase(session)
        assert not proton.data.is_phase_complete(session, phase) and not torch.cuda.current_stream().query()
        while not proton.data.is_phase_complete(session, phase):
            time.sleep(0.05)
        print(json.dumps(proton.data.get(session, phase)))
        proton.finalize()
    """
    Path("live.hatchet").write_text(python(OURS, START, code).stdout)
    first, second = hatchet("run.part_0.hatchet"), hatchet("run.part_1.hatchet")
    assert (first["ROOT/step"], second["ROOT/step"]) == ({"sum": 1024, "first": [1, 1]}, {"sum": 5120, "first": [5, 5]})
    assert hatchet("live.hatchet") == second
    assert [its["count"] for path, its in second.items() if path.startswith("ROOT/step/")] == [2]


def test_each_replay_reads_its_tensors_anew():
    code = """
        def describe(grid, kernel, arguments):
            return {"name": "named", "flops": arguments["x"][0], "bytes": 8}
        @triton.jit(launch_metadata=describe)
        def bump(x):
            tl.store(x, tl.load(x) + 1)
        bump[(1,)](x), x.fill_(1)
        proton.start("run", hook="triton")
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph), proton.scope("layer", {"seen": x[:2], "calls": 1}):
            bump[(1,)](x)
        with proton.scope("replay"):
            for _ in range(4):
                graph.replay()
        proton.finalize()
    """
    python(OURS, START, code)
    tree = hatchet("run.hatchet")
    layer, named = tree["ROOT/replay/<captured_at>/layer"], tree["ROOT/replay/<captured_at>/layer/named"]
    assert (layer, named["count"], named["flops"], named["bytes"]) == ({"seen": [10, 4], "calls": 4}, 4, 10, 32), tree


def test_periodic_flushing_writes_each_phase_while_the_program_runs():
    code = """
        import os
        session = proton.start("run", mode="periodic_flushing:format=hatchet")
        for phase in range(4):
            with proton.scope("step"):
                for _ in range(500 + phase):
                    churn[(1,)](x, 2)
            proton.data.advance_phase(session)
        while not os.path.exists("run.part_3.hatchet"):
            time.sleep(0.05)
        churn[(1,)](x, 2), proton.data.advance_phase(session), proton.deactivate(session, flushing=True)
        assert os.path.exists("run.part_4.hatchet")
        proton.finalize()
    """
    python(OURS, START, code, timeout=90)
    assert [hatchet(f"run.part_{n}.hatchet")["ROOT/step/churn"]["count"] for n in range(4)] == [500, 501, 502, 503]
