"""Measures kernlight beside its peers, and prints the tables of docs/performance.md.

It needs a GPU, nvcc, PyTorch, Triton and transformers. Without a GPU, only `--parts scopes` runs.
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
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PEERS = ["Proton, totals", "Proton, timeline", "torch.profiler"]
LOOPS = ["C++ loop", "torch.add", "Triton", "graph node"]
STEP = "GPT-2 step"


def measure(*command: object) -> Any:
    """Runs a program in a fresh folder, and returns the JSON that it prints last."""
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run([str(word) for word in command], cwd=folder, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout.splitlines()[-1])


def script(name: str, *arguments: object) -> Any:
    return measure(sys.executable, HERE / name, *arguments)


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


def paired_row(label: str, rounds: list[dict[str, float]], baselines: list[dict[str, float]]) -> list[str]:
    pairs = list(zip(rounds, baselines, strict=True))
    added = [median_and_interval([a[name] - b[name] for a, b in pairs], 2) for name in LOOPS]
    return [label, *added, median_and_interval([100 * (a[STEP] / b[STEP] - 1) for a, b in pairs], 1)]


def launches(loop_library: Path, rounds: int) -> None:
    shared = ["floor", "kernlight"]
    # The host's speed drifts within seconds, so rounds are short and many.
    loops, steps = (
        script("launch_cost.py", loop_library, which, rounds, 3, "plain", *shared) for which in ("launches", "step")
    )
    ours = {tool: [a | b for a, b in zip(loops[tool], steps[tool], strict=True)] for tool in loops}
    plain = {name: statistics.median(each[name] for each in ours["plain"]) for name in [*LOOPS, STEP]}
    rows = [["no profiler", *(f"{plain[name]:.2f}" for name in LOOPS), f"{plain[STEP] / 1000:.1f} ms"]]
    rows += [paired_row(tool, ours[tool], ours["plain"]) for tool in shared]
    rows.append(paired_row("**kernlight over the floor**", ours["kernlight"], ours["floor"]))
    ends = []
    for tool in ["kernlight", "kernlight, Python stacks", *PEERS]:
        alone = script("launch_cost.py", loop_library, "both", 1, 20, "plain", tool)
        if tool != "kernlight":
            rows.append(paired_row(tool, alone[tool], alone["plain"]))
        ends.append([tool, f"{alone[tool][0]['stop s']:.3f}", f"{alone[tool][0]['bytes'] / 1e6:.2f}"])
    table(["", *(f"{name}, µs" for name in LOOPS), f"{STEP}, %"], rows)
    table(["", "stop, s", "file, MB"], ends)


def scopes(binaries: Path, with_peers: bool) -> None:
    figures: dict[str, float] = {}
    for tool in ["kernlight", *(PEERS if with_peers else [])]:
        figures = script("python_scope_cost.py", tool) | figures
    table(["Python `with` block", "ns"], [[name, f"{ns:.0f}"] for name, ns in sorted(figures.items())])

    from tools import checked_info

    with tempfile.TemporaryDirectory() as folder:
        command = [binaries / "scope_cost", "--benchmark_format=json", "--benchmark_enable_random_interleaving"]
        runs = json.loads(subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout)["benchmarks"]
        checked_info(f"{folder}/scope_cost.klt")
    medians = {run["name"].split("/")[0]: run["real_time"] for run in runs if run.get("aggregate_name") == "median"}
    table(["C++", "ns"], [[name.replace("_", " "), f"{ns:.1f}"] for name, ns in sorted(medians.items())])


def long_runs(loop_library: Path) -> None:
    short, long = (script("long_run.py", loop_library, count) for count in (1_000_000, 10_000_000))
    table(
        ["", "1 million launches", "10 million"], [[name, f"{short[name]:.3g}", f"{long[name]:.3g}"] for name in long]
    )


def main() -> None:
    parts = ["launches", "scopes", "long"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path, help="the folder with libfloor.so and scope_cost")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=200, help="paired rounds of launches")
    given = parser.parse_args()
    binaries = given.binaries.resolve()
    os.environ["KERNLIGHT_BENCHMARK_BINARIES"] = str(binaries)

    has_gpu = shutil.which("nvidia-smi") is not None
    if not has_gpu and {"launches", "long"} & set(given.parts):
        parser.error("there is no GPU here. Use --parts scopes.")
    with tempfile.TemporaryDirectory() as folder:
        loop_library = Path(folder) / "liblaunch_loop.so"
        if has_gpu:
            subprocess.run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"], check=True)
            compile_loop = ["nvcc", "-shared", "-Xcompiler=-fPIC", "-arch=native", HERE / "launch_loop.cu"]
            subprocess.run([*compile_loop, "-o", loop_library], check=True)
        if "launches" in given.parts:
            launches(loop_library, given.rounds)
        if "scopes" in given.parts:
            scopes(binaries, has_gpu)
        if "long" in given.parts:
            long_runs(loop_library)


if __name__ == "__main__":
    main()
