"""The drop-in's phases, periodic flushing and MessagePack."""

import time
from pathlib import Path

import pytest

import kernlight.proton as proton
from support import STAYS, hatchet, python, report

IN_PHASES = """
    import json, os, time, kernlight.proton as proton
    def counts(tree):
        return {each["frame"]["name"]: each["metrics"]["count"] for each in tree[0]["children"]}
    def soon(holds):
        deadline = time.monotonic() + 60
        while not holds():
            assert time.monotonic() < deadline
            time.sleep(0.05)
"""


@pytest.fixture(autouse=True)
def no_session_is_left():
    yield
    proton.finalize()


def test_work_belongs_to_the_phase_of_its_launch(fake_gpu):
    code = """
        session = proton.start()
        launch("a"), launch("a")
        assert counts(proton.data.get(session)) == {"a": 2} and not proton.data.is_phase_complete(session, 0)
        assert proton.data.advance_phase(session) == 1
        launch("b")
        proton.deactivate(session, flushing=True)
        assert [proton.data.is_phase_complete(session, each) for each in (0, 1, 2)] == [True, False, False]
        assert [counts(proton.data.get(session, each)) for each in (0, 1)] == [{"a": 2}, {"b": 1}]
        proton.activate(session)
        proton.data.advance_phase(session), launch("c"), proton.data.clear(session, 2), launch("d")
        proton.data.clear(session, 0)
        proton.finalize()
    """
    assert [line for line in python(fake_gpu, IN_PHASES, code).stderr.splitlines() if STAYS not in line] == []
    written = {each.name: list(hatchet(each))[1:] for each in Path().glob("*.hatchet")}
    assert written == {"proton.part_1.hatchet": ["ROOT/b"], "proton.part_2.hatchet": ["ROOT/d"]}
    assert set(report("proton.klt").kernels) == {"a", "b", "c", "d"}


def test_a_phase_completes_without_waiting_and_only_when_its_work_has(fake_gpu):
    code = """
        session = proton.start()
        launch("quick"), proton.data.advance_phase(session)
        soon(lambda: proton.data.is_phase_complete(session, 0))
        gpu.fake_hang(), launch("hung"), proton.data.advance_phase(session)
        assert not proton.data.is_phase_complete(session, 1) and counts(proton.data.get(session, 0)) == {"quick": 1}
        os._exit(0)
    """
    python(fake_gpu, IN_PHASES, code)


def test_late_phases_of_a_long_recording_are_whole(fake_gpu):
    code = """
        session = proton.start()
        for phase in range(3):
            with proton.scope("outer", {"phase": phase}):
                for number in range(100_000):
                    launch("k", 1 + number % 999)
            proton.data.advance_phase(session)
        for phase in range(3):
            (outer,) = proton.data.get(session, phase)[0]["children"]
            assert (outer["metrics"], outer["children"][0]["metrics"]["count"]) == ({"phase": phase}, 100_000)
        proton.data.clear(session, 3, clear_up_to_phase=True)
    """
    python(fake_gpu, IN_PHASES, code)
    assert [each.name for each in Path().glob("*.hatchet")] == ["proton.part_3.hatchet"]


@pytest.mark.parametrize("format", ["hatchet", "hatchet_msgpack", "chrome_trace"])
def test_periodic_flushing_writes_each_complete_phase(format):
    session = proton.start("p", mode=f"periodic_flushing:format={format}")
    proton.scope("a", {"n": 1})(int)()
    proton.data.advance_phase(session)
    deadline = time.monotonic() + 60
    while not Path(f"p.part_0.{format}").exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    proton.data.advance_phase(session)
    proton.deactivate(session, flushing=True)
    assert Path(f"p.part_1.{format}").exists() and proton.data.is_phase_complete(session, 1)
    with pytest.raises(RuntimeError, match="has no data"):
        proton.data.get(session, 0)
    proton.finalize()
    assert sorted(each.name for each in Path().iterdir()) == ["p.klt", *(f"p.part_{n}.{format}" for n in range(3))]


def test_msgpack_holds_what_json_does():
    msgpack = pytest.importorskip("msgpack")
    session = proton.start("p")
    proton.scope("ü" * 300, {"low": -(2**63), "high": 2**63 - 1, "real": 0.1, "text (pty)": "", "list": [1, 2]})(int)()
    tree = proton.data.get(session)
    assert msgpack.loads(proton.data.get_msgpack(session)) == tree and len(tree[0]["children"][0]["metrics"]) == 5
    proton.finalize(output_format="hatchet_msgpack")
    assert msgpack.loads(Path("p.hatchet_msgpack").read_bytes()) == tree


def test_no_session_and_wrong_ones():
    data = proton.data
    answers = [
        each(None) for each in (data.get, data.get_msgpack, data.advance_phase, data.clear, data.is_phase_complete)
    ]
    assert answers == [None, None, None, None, False]
    with pytest.raises(RuntimeError, match="Session has not been initialized: 999"):
        data.get(999)
    for mode in ("periodic_flushing:format=xml", "periodic_flushing:every=3"):
        with pytest.raises(ValueError, match="format"):
            proton.start(mode=mode)
    assert list(Path().iterdir()) == []
