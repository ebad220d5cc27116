"""Prints the nanoseconds of one `with` block of the named tool, and of `nullcontext` in the same process, as JSON.

python python_scope_cost.py TOOL
"""

import contextlib
import json
import sys
import time
from collections.abc import Callable
from typing import Any

from tools import TOOLS, checked_info, wait_for_turn

import kernlight


def cost(block: Callable[[str], Any], count: int) -> float:
    began = time.perf_counter()
    for _ in range(count):
        with block("step"):
            pass
    return (time.perf_counter() - began) / count * 1e9


def lower_quintiles(blocks: dict[str, Callable[[str], Any]], count: int) -> dict[str, float]:
    rounds = [{name: cost(block, count) for name, block in blocks.items()} for _ in range(35)]
    return {name: sorted(each[name] for each in rounds)[7] for name in blocks}


def block_of(tool: str) -> Callable[[str], Any]:
    if tool == "kernlight":
        return kernlight.scope
    import torch
    import triton.profiler as proton

    torch.zeros(1, device="cuda")
    return proton.scope if tool.startswith("Proton") else torch.profiler.record_function


def main(tool: str) -> None:
    block = block_of(tool)
    wait_for_turn()
    figures = {}
    if tool == "kernlight":
        figures = lower_quintiles({"kernlight, no session": block}, 20_000)
        with TOOLS[tool]():
            figures["kernlight, mean of five million"] = cost(block, 5_000_000)
        if checked_info("out.klt")["counts"]["scopes"] != 5_000_000:
            raise SystemExit("scopes were lost")
    with TOOLS[tool]():
        blocks = {tool: block, "nullcontext": contextlib.nullcontext}
        figures |= lower_quintiles(blocks, 20_000 if tool == "kernlight" else 1_000)
    print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
