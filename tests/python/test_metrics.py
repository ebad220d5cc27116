import asyncio
import contextvars
import csv
import io
import math
import random
import statistics
import threading

import pytest

import kernlight
from kernlight import metrics
from support import cli, python, report, strict_json, trace


@pytest.fixture(autouse=True)
def fresh():
    metrics.set_level(metrics.INFO)
    metrics.sources.clear()


def counting(level=metrics.INFO):
    return metrics.make_collector(level, "m", collect_enter_counter=lambda: 2, collect_exit_counter=lambda: 7)


def samples():
    return {key: source.metrics["m"].samples for key, source in metrics.sources.items()}


@pytest.mark.parametrize(("value", "level"), [("", 0), ("10", 10), ("verbose", 50), ("loud", 0)])
def test_the_level_comes_from_the_environment(value, level):
    done = python("print(kernlight.metrics.get_current_level())", env={"KERNLIGHT_METRICS_LEVEL": value})
    assert (int(done.stdout), "is not a metrics level" in done.stderr) == (level, value == "loud")


def test_a_collector_measures_only_at_an_enabled_level():
    assert (metrics.is_level_enabled(metrics.INFO), metrics.is_level_enabled(metrics.VERBOSE)) == (True, False)
    with counting(metrics.VERBOSE)("unseen"), counting()("seen"):
        pass
    assert samples() == {"seen": [5]}


def test_a_sample_goes_to_the_source_that_is_current_at_the_end():
    def measure():
        with counting()():
            pass
        metrics.set_current_source_key("outer")
        with counting()():
            with counting()():
                metrics.set_current_source_key("inner")
            assert metrics.get_current_source_key() == "outer"

    contextvars.Context().run(measure)
    assert samples() == {"default": [5], "inner": [5], "outer": [5]}


def test_the_current_source_is_local_to_the_thread_and_task():
    async def task(key, value):
        metrics.set_current_source_key(key)
        await asyncio.sleep(0)
        metrics.add_sample_to_current_source("m", value)

    async def main():
        await asyncio.gather(task("a", 1), task("b", 2))

    thread = threading.Thread(target=lambda: (metrics.set_current_source_key("thread"), asyncio.run(main())))
    thread.start()
    thread.join()
    assert (samples(), metrics.is_current_source_key_set()) == ({"a": [1], "b": [2]}, False)


def test_the_dumps_have_gt4pys_shape(tmp_path):
    source = metrics.sources["solver"]
    source.metadata |= {"size": (2, 3), "path": tmp_path, "bad": math.inf}
    for value in [1, 2, 3]:
        source.metrics["total"].add_sample(value)
    metrics.dump_json("out.json")
    metadata = {"size": [2, 3], "path": str(tmp_path), "bad": None}
    expected = {"solver": {"metadata": metadata, "metrics": {"total": [1, 2, 3]}}}
    assert strict_json((tmp_path / "out.json").read_text()) == expected
    assert metrics.dumps().splitlines()[1].split() == ["solver", "total", "3", "2.0000e+00", "1.0000e+00"]


@pytest.mark.parametrize(("count", "tolerance"), [(100, 0), (30_000, 0.004)])
def test_the_report_has_the_statistics_of_all_samples(count, tolerance):
    generator = random.Random(0)
    values = [generator.gauss(1e-3, 1e-3) for _ in range(count)]
    metric = metrics.sources["s"].metrics["m"]
    with kernlight.start():
        for value in values:
            metric.add_sample(value)
    (row,) = report()["metrics"]
    spread = pytest.approx([statistics.mean(values), statistics.stdev(values)])
    assert ([row["mean"], row["std"]], [metric.mean, metric.std]) == (spread, spread)
    assert len(metric.samples) == min(count, 10_000)
    assert strict_json(metrics.dumps_json())["s"].get("omitted") == ({"m": 20_000} if count > 10_000 else None)
    values.sort()
    assert (row["count"], row["min"], row["max"]) == (count, values[0], values[-1])
    exact = [values[count // 2 - 1], values[count * 99 // 100 - 1]]
    assert [row["p50"], row["p99"]] == pytest.approx(exact, rel=tolerance, abs=0)


def test_samples_reach_only_active_recordings_and_every_output():
    source = metrics.sources["=solver"]
    source.metrics["m"].add_sample(100)
    with kernlight.start():
        source.metrics["m"].add_sample(math.nan)
        source.metadata["nested"] = {"quote": '"\x1b', "list": [1, 2.5, None, True]}
        source.metrics["m"].add_sample(-2)
    (row,) = report()["metrics"]
    assert (row["count"], row["not_finite"], row["std"], row["metadata"]) == (1, 1, None, source.metadata)
    assert "m of =solver" in cli("report", "kernlight.klt").stdout
    (line,) = csv.DictReader(io.StringIO(cli("report", "kernlight.klt", "--format", "csv").stdout))
    assert (line["kind"], line["source"], float(line["mean"])) == ("metric", "'=solver", -2)
    assert [event["args"] for event in trace() if event["cat"] == "metric"] == [{"m": None}, {"m": -2}]


@pytest.mark.parametrize(
    "call",
    [
        lambda: metrics.add_sample_to_current_source("m", "1"),
        lambda: metrics.set_current_source_key(1),
        lambda: metrics.make_collector("info", "m"),
        lambda: metrics.set_level(-1),
    ],
)
def test_a_wrong_call_names_the_remedy(call):
    with pytest.raises((TypeError, ValueError), match=r"Pass|Use"):
        call()


def test_a_collector_may_compute_its_own_value():
    counters = {"collect_enter_counter": lambda: 2, "collect_exit_counter": lambda: 7}
    with metrics.make_collector(metrics.INFO, "m", **counters, compute_metric=lambda end, start: end / start)("s"):
        pass
    assert samples() == {"s": [3.5]}


def test_level_0_disables_everything():
    assert metrics.is_any_level_enabled()
    metrics.set_level(metrics.DISABLED)
    assert not metrics.is_any_level_enabled()


def test_dumps_take_a_choice_of_sources(tmp_path):
    for key in ["kept", "other"]:
        metrics.sources[key].metrics["m"].add_sample(1)
    chosen = {"kept": metrics.sources["kept"]}
    metrics.dump("out.txt", chosen)
    metrics.dump_json("out.json", chosen)
    assert [line.split()[0] for line in (tmp_path / "out.txt").read_text().splitlines()] == ["source", "kept"]
    assert list(strict_json((tmp_path / "out.json").read_text())) == ["kept"]
