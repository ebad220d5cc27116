"""What a session costs with a budget and at rest, and how well a budget's sample tells the whole. Prints JSON.

python budget_cost.py step|decode SECONDS
"""

import contextlib
import json
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import workloads
from tools import PROGRAM, checked_info, wait_for_turn

import kernlight

Step = Callable[[], object]


def is_traced() -> bool:
    """One thread of kernlight's lives only while it traces."""
    for name in Path("/proc/self/task").glob("*/comm"):
        with contextlib.suppress(OSError):
            if name.read_text() == "kernlight-cupti\n":
                return True
    return False


def rest(step: Step) -> int:
    """Returns how many steps it took until CUPTI was gone."""
    count = 0
    while is_traced():
        step()
        count += 1
    return count


def seconds_of(step: Step, count: int) -> float:
    began = time.perf_counter()
    for _ in range(count):
        step()
    torch.cuda.synchronize()
    return time.perf_counter() - began


def with_budget(step: Step, count: int, seconds: float) -> list[tuple[float, float]]:
    """Mean steps with it and without. One session spans all rounds, since a first burst comes at any cost."""
    pairs, shuffler, deadline = [], random.Random(0), time.monotonic() + seconds

    # Both halves look whether CUPTI is gone, which takes milliseconds.
    def mean_step(is_active: bool) -> float:
        began = time.perf_counter()
        if is_active:
            session.activate()
        seconds_of(step, count)
        session.deactivate()
        more = rest(step)
        return (time.perf_counter() - began) / (count + more)

    with kernlight.start("budget", overhead=1, idle=True) as session:
        while time.monotonic() < deadline:
            times = {is_active: mean_step(is_active) for is_active in shuffler.sample([True, False], 2)}
            pairs.append((times[True], times[False]))
    return pairs


@contextlib.contextmanager
def deactivated(step: Step) -> Iterator[None]:
    with kernlight.start("rest") as session:
        step()
        session.deactivate()
        rest(step)
        yield


def at_rest(step: Step, count: int, seconds: float) -> dict[str, list[float]]:
    ways: dict[str, Callable[[], contextlib.AbstractContextManager[Any]]] = {
        "plain": contextlib.nullcontext,
        "`--idle`": lambda: kernlight.start("rest", idle=True),
        "before `--delay`": lambda: kernlight.start("rest", delay="1h"),
        "after `deactivate`": lambda: deactivated(step),
    }
    times: dict[str, list[float]] = {name: [] for name in ways}
    shuffler, deadline = random.Random(0), time.monotonic() + seconds
    # Each round removes CUPTI, which a process does at most 256 times.
    while time.monotonic() < deadline and len(times["plain"]) < 150:
        for name in shuffler.sample(list(ways), len(ways)):
            with ways[name]():
                seconds_of(step, 1)
                times[name].append(min(seconds_of(step, count) for _ in range(5)) / count)
    return times


def start_latency(step: Step) -> float:
    """From before the command is started until the job has answered, by when its launches are recorded."""
    with kernlight.start("controlled", idle=True) as session:
        began = time.perf_counter()
        command = [PROGRAM, "control", "controlled.klt", "start"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as asked:
            while asked.poll() is None:
                step()
        latency = time.perf_counter() - began
        step()
        session.deactivate()
        rest(step)
    checked_info("controlled.klt")
    return latency


def figures_of(path: str) -> dict[str, Any]:
    checked_info(path)
    return json.loads(subprocess.check_output([PROGRAM, "report", path, "--format", "json"]))


def whole_recording(name: str, step: Step, count: int) -> dict[str, Any]:
    with kernlight.start(name) as session:
        seconds_of(step, count)
        session.deactivate()
        rest(step)
    return figures_of(f"{name}.klt")


def worst_part(found: dict[str, Any], whole: dict[str, Any]) -> str:
    """The largest difference between the parts of two steps, in points of the step."""
    ours, theirs = (
        {row["part"]: 100 * row["total_ns"] / each["steps"]["total_ns"] for row in each["steps"]["budget"]}
        for each in (found, whole)
    )
    part = max(ours, key=lambda name: abs(ours[name] - theirs[name]))
    return f"{ours[part] - theirs[part]:+.1f} ({part})"


def errors_of_estimates(step: Step, count: int) -> dict[str, str]:
    """A second full recording shows how far the host's own speed moves the parts."""
    whole, again = (whole_recording(name, step, count) for name in ("whole", "again"))
    sample = figures_of("budget.klt")
    estimates = {row["name"]: row["step_ns"] for row in sample["overhead"]["estimates"]}
    top = sorted(whole["kernels"], key=lambda row: -row["total_ns"])[:10]
    kernels = [estimates[row["name"]] * count / row["total_ns"] - 1 for row in top if row["name"] in estimates]
    counts = sample["steps"]["timed"], sample["steps"]["steady"], sample["overhead"]["bursts"]
    return {
        "steps timed; traced; bursts": "; ".join(map(str, counts)),
        "own estimate of the cost, %": f"{100 * sample['overhead']['share']:.2f}",
        "top kernels that it found": str(len(kernels)),
        "worst error of those, %": f"{100 * max(map(abs, kernels)):.1f}",
        "worst error of a part of the step, points": worst_part(sample, whole),
        "the same between two full recordings": worst_part(again, whole),
    }


def main(which: str, seconds: float) -> None:
    ((step, _),) = (workloads.gpt2() if which == "step" else workloads.decoding()).values()
    seconds_of(step, 5)
    wait_for_turn()
    step_s = seconds_of(step, 10) / 10
    figures = {
        "step s": step_s,
        "budget": with_budget(step, round(0.5 / step_s), seconds),
        "rest": at_rest(step, round(0.01 / step_s) + 1, seconds / 2),
        "start s": [start_latency(step) for _ in range(3)],
        "estimates": errors_of_estimates(step, round(seconds / 30 / step_s) + 10),
    }
    print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
