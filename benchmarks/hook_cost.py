"""Prints the nanoseconds of Python's hooks as JSON: kernlight's, then GT4Py's or Proton's own class."""

import importlib.util
import json
import statistics
import timeit
from collections.abc import Callable
from typing import Any

from tools import wait_for_turn

import kernlight.hooks

CALLS, ROUNDS = 20_000, 41


def net_costs(statement: str, contenders: list[dict[str, Any] | None], baseline: str) -> list[float | None]:
    """For each contender's variables, the median over paired rounds of the statement less the baseline."""
    present = [each for each in contenders if each is not None]
    timers = [(timeit.Timer(statement, globals=each), timeit.Timer(baseline, globals=each)) for each in present]
    rounds = [[whole.timeit(CALLS) - part.timeit(CALLS) for whole, part in timers] for _ in range(ROUNDS)]
    medians = iter(statistics.median(column) / CALLS * 1e9 for column in zip(*rounds, strict=True))
    return [None if each is None else next(medians) for each in contenders]


def event_hook(kind: Callable[..., Any] | None, count: int) -> dict[str, Any] | None:
    def definition(a: int, b: int) -> None:
        """Empty."""

    def callback(a: int, b: int) -> None:
        pass

    if kind is None:
        return None
    point = kind(definition)
    for number in range(count):
        point.register(callback, name=str(number))
    return {"point": point, "callback": callback}


def manager_with_three_hooks(manager: Any, base: type) -> dict[str, Any]:
    from triton.compiler import LazyDict

    class Idle(base):
        def enter(self, metadata: object) -> None:
            pass

        def exit(self, metadata: object) -> None:
            pass

        def activate(self) -> None:
            pass

    for _ in range(3):
        manager.register(Idle(), 1)
    return {"manager": manager, "metadata": LazyDict({"name": "kernel", "function": 1, "stream": 0})}


def main() -> None:
    from triton.profiler.hooks import hook as proton

    peer = None
    if importlib.util.find_spec("gt4py"):
        from gt4py.next.instrumentation.hook_machinery import EventHook as peer
    kinds = [kernlight.hooks.EventHook, peer]
    managers = [
        manager_with_three_hooks(kernlight.hooks.HookManager, kernlight.hooks.Hook),
        manager_with_three_hooks(proton.HookManager, proton.Hook),
    ]
    wait_for_turn()
    figures = {
        "`EventHook`, no callback (GT4Py)": net_costs("point(1, 2)", [event_hook(kind, 0) for kind in kinds], "pass"),
        "`EventHook`, three, less their own time (GT4Py)": net_costs(
            "point(1, 2)", [event_hook(kind, 3) for kind in kinds], "callback(1, 2); callback(1, 2); callback(1, 2)"
        ),
        "`HookManager` enter and exit, three hooks (Proton)": net_costs(
            "manager.enter(metadata); manager.exit(metadata)", managers, "pass"
        ),
    }
    print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
