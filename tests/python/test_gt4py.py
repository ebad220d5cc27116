"""Against the real package. The programs do not mention kernlight."""

import importlib.util

import pytest

from support import messages, report, run

pytestmark = pytest.mark.skipif(importlib.util.find_spec("gt4py") is None, reason="needs GT4Py")

PROGRAM = """
    import numpy as np
    import gt4py.next as gtx
    I, K = gtx.Dimension("I"), gtx.Dimension("K")
    Field = gtx.Field[gtx.Dims[I, K], gtx.float64]

    @gtx.field_operator
    def scale(a: Field, factor: gtx.float64) -> Field:
        return a * factor

    @gtx.program
    def apply(a: Field, factor: gtx.float64, out: Field):
        scale(a, factor, out=out)

    a, out = gtx.as_field([I, K], np.ones((4, 3))), gtx.as_field([I, K], np.zeros((4, 3)))
"""
FIELD = {"dims": ["I", "K"], "shape": [4, 3], "dtype": "float64"}


def counts(found):
    return {(row["metadata"]["program"], row["name"]): row["count"] for row in found["metrics"]}


def test_embedded_calls_are_scopes_with_their_arguments():
    calls = """
        for _ in range(3):
            apply(a, 2.0, out=out)
        try:
            apply(a, "wrong", out)
        except Exception:
            apply(a, 3.0, out)
        assert out.asnumpy()[0, 0] == 3
    """
    assert len(messages(run(PROGRAM, calls))) == 3
    found = report()
    assert (found["complete"], found.column("count"), found["compilations"]) == (True, {"apply": 5}, [])
    assert found.scopes["apply"]["metrics"]["execution"] == "embedded"
    assert found.scopes["apply"]["metrics"]["argument out"] == "float64[I=4, K=3]"
    assert counts(found) == {("apply", "total"): 4}
    scalar = {"dims": [], "shape": [], "dtype": "float"}
    assert found["metrics"][0]["metadata"]["arguments"] == {"a": FIELD, "factor": scalar, "out": FIELD}


def test_compiled_calls_name_their_variant_and_the_compiling_call_stands_apart():
    calls = """
        if __name__ == "__main__":
            compiled = apply.with_backend(gtx.gtfn_cpu).with_static_params("factor")
            for _ in range(4):
                compiled(a, 2.0, out)
            operator = scale.with_backend(gtx.gtfn_cpu)
            for _ in range(3):
                operator(a, 5.0, out=out)
            assert out.asnumpy()[0, 0] == 5
    """
    run(PROGRAM, calls, timeout=900)
    found = report()
    assert found.column("count") == {"apply": 4, "scale": 3}
    facts = found.scopes["apply"]["metrics"]
    assert (facts["execution"], facts["variant"], facts["calls that compiled"]) == ("compiled", "#1 factor=2.0", 1)
    assert "gtfn" in facts["backend"]
    made = [(row["name"], row["backend"], row["scope"]) for row in found["compilations"]]
    assert made == [("apply", facts["backend"], ["apply"]), ("scale", facts["backend"], [])]
    assert counts(found) == {
        ("apply", "total"): 3,
        ("apply", "total with compilation"): 1,
        ("scale", "total"): 2,
        ("scale", "total with compilation"): 1,
    }
    assert found["metrics"][-1]["metadata"]["arguments"]["out"] == FIELD


def test_calls_that_nest_or_run_on_threads_all_end():
    calls = """
        import contextlib, sys, threading
        from gt4py.next.instrumentation import hooks
        def nest_once(program, args, offset_provider, kwargs):
            if args[1] == 2.0:
                apply(a, 1.0, out)
            return contextlib.nullcontext()
        apply(a, 1.0, out)
        hooks.embedded_program_call_context.register(nest_once)
        sys.setswitchinterval(1e-5)
        threads = [threading.Thread(target=lambda: [apply(a, 2.0, out) for _ in range(20)]) for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    """
    run(PROGRAM, calls)
    found = report()
    assert (found.column("count"), counts(found)) == ({"apply": 81, "apply/apply": 80}, {("apply", "total"): 161})
