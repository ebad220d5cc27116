"""Runs the scripts that measure, each in a process and a folder of its own, and only one at a time."""

import contextlib
import dataclasses
import json
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Command = list[object]
Rounds = list[dict[str, float]]
Worker = subprocess.Popen[str]


@dataclasses.dataclass
class Apart:
    """A tool in a process of its own."""

    rounds: Rounds
    baselines: Rounds  # what that process would have taken without it
    stop_s: float
    batch_bytes: float


@contextlib.contextmanager
def warmed_up(commands: list[Command]) -> Iterator[list[Worker]]:
    with contextlib.ExitStack() as stack:
        workers = []
        for name, *arguments in commands:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            words = [sys.executable, str(Path(__file__).resolve().parent / str(name)), *map(str, arguments)]
            worker = subprocess.Popen(words, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            workers.append(stack.enter_context(worker))
        for worker in workers:
            if "ready\n" not in worker.stdout:
                raise SystemExit(f"{worker.args} failed")
        yield workers


def ask(worker: Worker, word: str = "") -> Any:
    print(word, file=worker.stdin, flush=True)
    result = next((line for line in worker.stdout if line.startswith("{")), None)
    if result is None:
        raise SystemExit(f"{worker.args} failed")
    return json.loads(result)


def ask_last(worker: Worker, word: str = "") -> Any:
    result = ask(worker, word)
    worker.kill()  # its clean-up would disturb the next
    worker.wait()
    return result


def in_turn(*commands: Command) -> list[Any]:
    """The JSON that each script prints."""
    with warmed_up(list(commands)) as workers:
        return [ask_last(worker) for worker in workers]


def shuffled_rounds(workers: dict[str, Worker], count: int) -> dict[str, Rounds]:
    results: dict[str, Rounds] = {tool: [] for tool in workers}
    shuffler = random.Random(0)
    for _ in range(count):
        for tool in shuffler.sample(list(workers), len(workers)):
            results[tool].append(ask(workers[tool]))
    return results


def measure_apart(workers: dict[str, Worker], rounds: int) -> dict[str, Apart]:
    """A process without a tool follows the host's speed. Rounds before the tools start tell how processes differ."""
    for worker in workers.values():
        ask(worker)
    before = shuffled_rounds(workers, rounds)
    for tool, worker in workers.items():
        ask(worker, tool)
    during = shuffled_rounds(workers, rounds)
    results = {}
    for tool, worker in workers.items():
        pairs = list(zip(before[tool], before["plain"], strict=True))
        bias = {name: statistics.median(its[name] / plain[name] for its, plain in pairs) for name in before[tool][0]}
        baselines = [{name: us * bias[name] for name, us in each.items()} for each in during["plain"]]
        results[tool] = Apart(during[tool], baselines, **ask_last(worker, "stop"))
    del results["plain"]
    return results


def paired_and_apart(
    paired: list[Command], apart: Command, tools: list[str], rounds: int
) -> tuple[list[dict[str, Rounds]], dict[str, Apart]]:
    """The peers keep CUPTI, so each of `tools` gets a process of the command `apart`."""
    tools = ["plain", *tools]
    with warmed_up(paired + [apart] * len(tools)) as workers:
        results = [ask_last(worker) for worker in workers[: len(paired)]]
        return results, measure_apart(dict(zip(tools, workers[len(paired) :], strict=True)), rounds)
