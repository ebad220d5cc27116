"""Waking probes and collecting their records, with the instrumenter's table and a fake GPU that plays the warps."""

import re
from pathlib import Path

import pytest

import kernlight
from support import cli, hatchet, messages, python, report, trace

PTX = """.version 8.0
.target sm_90
.address_size 64
.visible .entry work() .maxntid 32, 1, 1 {
  // kernlight enter 0 round
  bar.sync 0;
  // kernlight exit 0 round
  ret;
}
"""


@pytest.fixture
def probed(fake_gpu, request):
    Path("in.ptx").write_text(PTX)
    made = cli(
        "instrument", "in.ptx", "-o", "-", "--mode", getattr(request, "param", "default:buffer_size=4096")
    ).stdout
    table = bytes(map(int, re.search(r"kernlight1_table_work\[\d+\] = \{([^}]*)\}", made)[1].split(",")))
    return f"""{fake_gpu}
        def work(ctas=4, rounds=10, cycles=500):
            size = ctypes.c_size_t({len(table)})
            gpu.fake_probed_launch(b"work", {table!r}, size, ctas, rounds, ctypes.c_uint64(cycles))
    """


def test_each_track_is_counted_and_lies_within_its_launch(probed):
    assert messages(python(probed, "with kernlight.start(mode='default'):\n for _ in range(3): work()")) == []
    found = report()
    (probes,) = found["probes"]
    assert (found["complete"], list(found.kernels), probes["launches"], probes["tracks"]) == (True, ["work"], 3, 12)
    assert [(site["path"], site["count"], site["cycles"]) for site in probes["sites"]] == [(["round"], 120, 60_000)]
    events = trace()
    kernels = {each["args"]["correlation"]: each for each in events if each["cat"] == "kernel"}
    warps = [each for each in events if each["cat"] == "warp"]
    assert len(warps) == 12 and all(each["ts"] == kernels[each["args"]["correlation"]]["ts"] for each in warps)


def test_only_the_chosen_launches_and_ctas_record_and_the_pool_is_freed(probed):
    code = """
        with kernlight.start(mode="default:every=3:ctas=1-2") as session:
            for _ in range(7):
                work()
            session.deactivate(), work(), work(), work()
        work()
        print(gpu.fake_allocated_bytes())
    """
    assert int(python(probed, code).stdout) < 1000  # the pool's header, whose address kernels keep
    assert [(each["launches"], each["tracks"]) for each in report()["probes"]] == [(3, 6)]
    assert {each["args"]["cta"] for each in trace() if each["cat"] == "warp"} == {1, 2}


@pytest.mark.parametrize("probed", ["auto"], indirect=True)
def test_auto_keeps_the_tracks_of_a_few_launches_and_the_sums_of_all(probed):
    code = """
        for name, mode in [("few", "auto"), ("all", kernlight.mode.Auto(keep="all"))]:
            with kernlight.start(name, mode=mode):
                for turn in range(100):
                    work(ctas=50, cycles=500 + turn)
    """
    assert messages(python(probed, code)) == []
    sums, warps = [], []
    for file in ["few.klt", "all.klt"]:
        (found,) = report(file)["probes"]
        cli("export", file, "--to", "hatchet", "-o", "out.hatchet")
        tracks = sum(kernlight.load(file)["tracks"]["tracks"].to_pylist())
        sites = [(site["count"], site["cycles"]) for site in found["sites"]]
        sums.append((found["launches"], found["tracks"], tracks, found["cycles"], sites))
        sums[-1] += (sum(each.get("cycles", 0) for each in hatchet("out.hatchet").values()),)
        warps.append(sum(each["cat"] == "warp" for each in trace(file)))
    assert sums[0] == sums[1] and sums[0][:3] == (100, 5000, 5000) and sums[0][4][0] == (50_000, 27_475_000)
    assert warps == [5 * 50, 100 * 50]


def test_a_full_pool_counts_what_it_drops_and_goes_on(probed):
    code = """
        with kernlight.start(mode="default:memory_cap=1048576"):
            work(ctas=1000, rounds=200)
            with kernlight.start("settles"):
                pass
            work(ctas=5, rounds=1, cycles=77_000)
    """
    python(probed, code)
    found = report()
    assert "pool was full" in found.warnings
    assert found["dropped"] + 2 * found["probes"][0]["sites"][0]["count"] == 2 * (1000 * 200 + 5)
    assert sum(each["cat"] == "probe" and each["args"]["cycles"] == 77_000 for each in trace()) == 5


def test_without_memory_for_the_pool_kernels_run_without_probes(probed):
    (message,) = messages(python(probed, f"with kernlight.start(mode='default:memory_cap={1 << 40}'): work(), work()"))
    assert "Lower memory_cap" in message
    assert (report().kernels["work"]["count"], report()["probes"], report()["complete"]) == (2, [], False)
