"""Measures kernlight beside its peers, and prints the tables of docs/performance.md.

It needs a GPU, nvcc, PyTorch, Triton, transformers and TritonParse.
`--parts scopes hooks compiling analysis` needs no GPU.
"""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from workers import Apart, Rounds, in_turn, paired_and_apart

HERE = Path(__file__).resolve().parent
PEERS = ["Proton, totals", "Proton, timeline", "torch.profiler"]
LOOPS = ["C++ loop", "torch.add", "Triton", "graph node"]
STEP = "GPT-2 step"
WITHOUT_GPU = ["scopes", "hooks", "compiling", "analysis"]


def table(heading: list[str], rows: list[list[str]]) -> None:
    lines = [heading, ["---"] * len(heading), *rows]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n", flush=True)


def median_and_interval(values: list[float], digits: int) -> str:
    """The median, and its 95% confidence interval from the order statistics."""
    text = f"{statistics.median(values):+.{digits}f}"
    if len(values) < 8:
        return text
    ordered, skip = sorted(values), max(0, math.floor(len(values) / 2 - 0.98 * math.sqrt(len(values))) - 1)
    return f"{text} ({ordered[skip]:+.{digits}f} to {ordered[-1 - skip]:+.{digits}f})"


def differences(name: str, rounds: Rounds, baselines: Rounds) -> str:
    pairs = [(a[name], b[name]) for a, b in zip(rounds, baselines, strict=True)]
    if name == STEP:
        return median_and_interval([100 * (a / b - 1) for a, b in pairs], 1)
    return median_and_interval([a - b for a, b in pairs], 2)


def paired_table(results: dict[str, Rounds], names: list[str]) -> None:
    plain = [statistics.median(each[name] for each in results["plain"]) for name in names]
    rows = [["no profiler", *(f"{us / 1000:.1f} ms" if us > 1000 else f"{us:.2f}" for us in plain)]]
    for tool in list(results)[1:]:
        rows.append([tool, *(differences(name, results[tool], results["plain"]) for name in names)])
    rows.append(
        ["kernlight over the floor", *(differences(name, results["kernlight"], results["floor"]) for name in names)]
    )
    table([f"{len(results['plain'])} rounds", *(f"{name}, {'%' if name == STEP else 'µs'}" for name in names)], rows)


def apart_table(apart: dict[str, Apart], name: str, heading: list[str]) -> None:
    rows = [
        [tool, differences(name, its.rounds, its.baselines), f"{its.batch_bytes / 1000:.1f}"]
        for tool, its in apart.items()
    ]
    table(["One process each", *heading], rows)


def launches(loop_library: Path, seconds: float) -> None:
    # The host's speed drifts within seconds, so paired rounds are short and many.
    paired = ["plain", "floor", "kernlight"]
    alone = ["kernlight", "kernlight, Triton hook", "kernlight, Python stacks", "Proton, Triton hook", *PEERS]
    (loops, step), apart = paired_and_apart(
        [
            ["launch_cost.py", loop_library, "launches", seconds, 3, *paired, "kernlight, Triton hook"],
            ["launch_cost.py", loop_library, "step", seconds, 5, *paired],
        ],
        ["launch_cost.py", loop_library, "both"],
        alone,
        rounds=12,
    )
    paired_table(loops, LOOPS)
    paired_table(step, [STEP])
    rows = []
    for tool, its in apart.items():
        added = [differences(name, its.rounds, its.baselines) for name in [*LOOPS, STEP]]
        rows.append([tool, *added, f"{its.stop_s:.3f}", f"{its.batch_bytes / 1e3:.1f}"])
    table(["One process each", *(f"{name}, µs" for name in LOOPS), f"{STEP}, %", "stop, s", "file, kB a batch"], rows)


def arguments(seconds: float) -> None:
    (rounds,), apart = paired_and_apart(
        [["launch_cost.py", "", "triton", seconds, 3, "plain", "floor", "kernlight", "kernlight, arguments"]],
        ["launch_cost.py", "", "triton"],
        ["kernlight, arguments", "Proton, Triton hook", "TritonParse"],
        rounds=10,
    )
    paired_table(rounds, ["Triton"])
    added = differences("Triton", rounds["kernlight, arguments"], rounds["kernlight"])
    table(["", "Triton, µs"], [["the arguments alone", added]])
    apart_table(apart, "Triton", ["Triton, µs", "file, bytes a launch"])


def operators(seconds: float) -> None:
    (rounds,), apart = paired_and_apart(
        [["launch_cost.py", "", "step", seconds, 3, "plain", "floor", "kernlight", "kernlight, operators"]],
        ["launch_cost.py", "", "step"],
        ["kernlight, operators", "torch.profiler, shapes"],
        rounds=24,
    )
    paired_table(rounds, [STEP])
    apart_table(apart, STEP, [f"{STEP}, %", "file, kB a step"])


def memory(seconds: float) -> None:
    (result,) = in_turn(["memory_cost.py", seconds])
    plain = result["plain s"]
    rows = [
        [
            tool,
            median_and_interval([100 * each / plain for each in added["step s"]], 2),
            str(len(added["step s"])),
            median_and_interval([1e9 * each for each in added["allocation s"]], 0),
        ]
        for tool, added in result["added"].items()
    ]
    table(["", f"{STEP} of {1000 * plain:.1f} ms, points", "rounds", "an allocation with its release, ns"], rows)
    figure_table(["", ""], {name: [each] for name, each in result["figures"].items()})


def ratio_of_means(pairs: list[list[float]]) -> str:
    """In percent, with its 95% confidence interval. A median would not see the few rounds that hold a burst."""
    plain = statistics.fmean(without for _, without in pairs)
    added = [100 * (ours - without) / plain for ours, without in pairs]
    mean, margin = statistics.fmean(added), 2 * statistics.stdev(added) / math.sqrt(len(added))
    return f"{mean:+.2f} ({mean - margin:+.2f} to {mean + margin:+.2f})"


def budget(seconds: float) -> None:
    columns = []
    # A decoding step is far shorter, and varies less.
    for result in in_turn(["budget_cost.py", "step", seconds], ["budget_cost.py", "decode", seconds / 2]):
        plain = result["rest"].pop("plain")
        column = {"no profiler, ms": f"{1000 * result['step s']:.2f}"}
        column["`--overhead 1`, %"] = ratio_of_means(result["budget"])
        for name, times in result["rest"].items():
            column[f"{name}, %"] = median_and_interval(
                [100 * (a / b - 1) for a, b in zip(times, plain, strict=True)], 2
            )
        column["rounds with a budget; at rest"] = f"{len(result['budget'])}; {len(plain)}"
        column["slowest `control start`, s"] = f"{max(result['start s']):.3f}"
        columns.append(column | result["estimates"])
    table(["", STEP, "decoding step"], [[name, *(each[name] for each in columns)] for name in columns[0]])


def advice() -> None:
    from advice import causes, stakes

    with tempfile.TemporaryDirectory() as folder:
        program = [sys.executable, str(HERE.parent / "tests/gpu/steps_program.py"), "faults", "finetune", "delays"]
        subprocess.run(
            program, cwd=folder, env=os.environ | {"OMP_NUM_THREADS": "1"}, check=True, stdout=subprocess.DEVNULL
        )
        figure_table(["Fault", "step, ms", "stake, ms", "gain, ms", "stake / gain"], stakes(Path(folder)))
        figure_table(["Cause", "planted, ms", "charged, ms", "error, %"], causes(Path(folder)))


def figure_table(heading: list[str], figures: dict[str, list[float]]) -> None:
    table(heading, [[name, *(f"{each:.4g}" for each in row)] for name, row in figures.items()])


def compiling(seconds: float) -> None:
    (figures,) = in_turn(["compile_cost.py", seconds])
    rows = [
        [name, f"{each['plain ms']:.0f}", median_and_interval(each["added %"], 1), f"{each['own %']:.2f}"]
        for name, each in figures.items()
    ]
    table(["Cold compilation", "ms", "added, %", "within kernlight's listener, %"], rows)


def new_arguments() -> None:
    (figures,) = in_turn(["new_arguments.py", 1_000_000, 10_000_000])
    figure_table(["Every launch differs", "1 million launches", "10 million"], figures)


def reproducers() -> None:
    (figures,) = in_turn(["repro_time.py"])
    figure_table(["Kernel", "recorded, µs", "in its script, µs"], figures)


def analysis() -> None:
    (figures,) = in_turn(["analysis_cost.py"])
    table(
        ["", "s", "MB"],
        [
            [name, *(f"{each:.{3 if each < 1000 else 4}g}" if each else "" for each in [*row, 0][:2])]
            for name, row in figures.items()
        ],
    )


def counters(seconds: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, HERE / "counter_cost.py", str(seconds)], cwd=folder, check=True)


def beside_proton(script: str) -> None:
    ours, theirs = in_turn([script, "kernlight"], [script, "Proton"])
    columns = [
        (f"{tool}, {name}", each[name]) for name in ours for tool, each in [("kernlight", ours), ("Proton", theirs)]
    ]
    labels = dict.fromkeys(label for _, figures in columns for label in figures)
    rows = [
        [label, *(f"{figures[label]:.4g}" if label in figures else "" for _, figures in columns)] for label in labels
    ]
    table(["", *(heading for heading, _ in columns)], rows)


def cpp_table(program: Path, check_recording: bool) -> None:
    from tools import checked_info

    with tempfile.TemporaryDirectory() as folder:
        command = [program, "--benchmark_format=json", "--benchmark_enable_random_interleaving"]
        runs = json.loads(subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout)["benchmarks"]
        if check_recording:
            checked_info(folder)
    medians = {run["name"].split("/")[0]: run["real_time"] for run in runs if run.get("aggregate_name") == "median"}
    table(["C++", "ns"], [[name.replace("_", " "), f"{ns:.1f}"] for name, ns in sorted(medians.items())])


def scopes(binaries: Path, with_peers: bool) -> None:
    figures: dict[str, float] = {}
    for result in in_turn(*(["python_scope_cost.py", tool] for tool in ["kernlight", *(PEERS if with_peers else [])])):
        figures = result | figures
    table(["Python `with` block", "ns"], [[name, f"{ns:.0f}"] for name, ns in sorted(figures.items())])
    cpp_table(binaries / "scope_cost", check_recording=True)


def hooks(binaries: Path) -> None:
    (figures,) = in_turn(["hook_cost.py"])
    rows = [[name, *("not installed" if ns is None else f"{ns:.0f}" for ns in pair)] for name, pair in figures.items()]
    table(["Python, ns", "kernlight", "peer"], rows)
    cpp_table(binaries / "hook_point_cost", check_recording=False)


def long_runs(loop_library: Path) -> None:
    short, long = in_turn(*(["long_run.py", loop_library, count] for count in (1_000_000, 10_000_000)))
    figure_table(["", "1 million launches", "10 million"], {name: [short[name], long[name]] for name in long})


def soak(loop_library: Path) -> None:
    (figures,) = in_turn(["soak.py", loop_library, 300])
    figure_table(["Five minutes at the full rate", ""], figures)


def build_loop(folder: Path) -> Path:
    library = folder / "liblaunch_loop.so"
    if not library.exists():
        compile_loop = ["nvcc", "-shared", "-Xcompiler=-fPIC", "-arch=native", HERE / "launch_loop.cu"]
        subprocess.run([*compile_loop, "-o", library], check=True)
    return library


def main() -> None:
    has_gpu = shutil.which("nvidia-smi") is not None
    parts: dict[str, Callable[[], None]] = {
        "launches": lambda: launches(build_loop(Path(folder)), given.seconds),
        "scopes": lambda: scopes(binaries, has_gpu),
        "hooks": lambda: hooks(binaries),
        "long": lambda: long_runs(build_loop(Path(folder))),
        "arguments": lambda: arguments(given.seconds),
        "operators": lambda: operators(given.seconds),
        "memory": lambda: memory(given.seconds),
        "budget": lambda: budget(given.seconds),
        "advice": advice,
        "compiling": lambda: compiling(given.seconds),
        "new-arguments": new_arguments,
        "repro": reproducers,
        "analysis": analysis,
        "soak": lambda: soak(build_loop(Path(folder))),
        "counters": lambda: counters(given.seconds),
        "probes": lambda: beside_proton("probe_cost.py"),
        "sampling": lambda: beside_proton("sampling_cost.py"),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path, help="the folder with libfloor.so and the other built benchmarks")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seconds", type=float, default=120, help="for each series of paired rounds")
    given = parser.parse_args()
    binaries = given.binaries.resolve()
    os.environ["KERNLIGHT_BENCHMARK_BINARIES"] = str(binaries)

    if has_gpu:
        subprocess.run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"], check=True)
    elif set(given.parts) - set(WITHOUT_GPU):
        parser.error(f"there is no GPU here. Use --parts {' '.join(WITHOUT_GPU)}.")
    with tempfile.TemporaryDirectory() as folder:
        for part in given.parts:
            parts[part]()


if __name__ == "__main__":
    main()
