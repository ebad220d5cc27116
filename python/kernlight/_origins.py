"""Says for each line of Inductor's generated code from which modules, line and operators it came.

It goes only by what Inductor keeps in its cache, so a warm cache gives the same as a cold one.
"""

import bisect
import functools
import os
import re
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from kernlight import _native

_Modules = tuple[tuple[str, str], ...]  # the class and the path of each, from the outermost
_Graph = dict[str, dict[str, _Modules]]  # Dynamo's nodes, by their stack traces and then their names

_COMMENT = re.compile(r"\s*# .*Source Nodes: \[(.*)\], Original ATen: \[(.*)\]")
_FRAME = re.compile(r'^\s*File "(.+)", line (\d+)', re.MULTILINE)
_MOST_GRAPHS, _MOST_OPERATORS = 256, 6

_graphs: dict[str, _Graph] = {}  # by Dynamo's id, until the backward pass is compiled
_described: "weakref.WeakSet[ModuleType]" = weakref.WeakSet()


def _compile_id() -> str:
    from torch._guards import CompileContext

    return str(CompileContext.current_compile_id())


def _modules_of(node: Any) -> Iterator[tuple[str, str]]:
    """A path is spelled like `L['self'].layers.0` or `getattr(L['self']._modules['layers'], '0')`."""
    for spelled, kind in (node.meta.get("nn_module_stack") or {}).values():
        words = re.findall(r"\w+", re.sub(r"\b[LG]\['\w+'\]", "", spelled))
        path = ".".join(each for each in words if each not in ("getattr", "_modules", "_orig_mod"))
        if path:
            yield getattr(kind, "__name__", str(kind)), path


def _remember(graph: Any) -> None:
    nodes: _Graph = {}
    for node in graph.nodes:
        if node.op.startswith("call_"):
            nodes.setdefault(node.meta.get("stack_trace") or "", {})[node.name] = tuple(_modules_of(node))
    _graphs[_compile_id()] = nodes
    if len(_graphs) > _MOST_GRAPHS:
        del _graphs[next(iter(_graphs))]


def _shared_by(candidates: set[_Modules]) -> _Modules:
    """Of the layers of a model, only a number tells which is which. Then that is left open."""
    shared = []
    for level in zip(*candidates, strict=False):
        exact = set(level)
        folded = {(kind, re.sub(r"(?<![^.])\d+(?![^.])", "*", path)) for kind, path in level}
        if len(folded) > 1:
            break
        shared.append((exact if len(exact) == 1 else folded).pop())
    return tuple(shared)


def _users_line(trace: str) -> str:
    lines = (f"{file}:{line}" for file, line in reversed(_FRAME.findall(trace)))
    return next(filter(_native.is_users_file, lines), "")


def _origins_in(source: list[str], traces: list[tuple[int, str]], graph: _Graph) -> dict[int, int]:
    is_backward = "_backward" in source[0]  # its nodes' names are not Dynamo's
    starts = [line for line, _ in traces]
    origins: dict[int, int] = {}
    comment, allocations = None, []
    for number, text in enumerate(source, 1):
        comment = _COMMENT.match(text) or comment
        is_generated = ".run(" in text
        if "empty_strided_cuda(" in text:
            allocations.append(number)  # for the kernel that follows
        if comment is None or not (is_generated or "extern_kernels." in text or "torch.ops." in text):
            continue
        at = bisect.bisect(starts, number) - 1
        trace = (traces[at][1] or "").partition("Gradient addition node")[0] if at >= 0 else ""
        candidates = graph.get(trace, {}) if trace else {}
        named = [] if is_backward else [candidates[each] for each in comment[1].split(", ") if each in candidates]
        modules = _shared_by(set(named[-1:] or candidates.values()))
        operators = [each.removeprefix("aten.") for each in comment[2].split(", ") if each]
        shown = ", ".join(operators[:_MOST_OPERATORS] + ["..."] * (len(operators) > _MOST_OPERATORS))
        labels = [f"{kind} {path}" for kind, path in modules]
        origins[number] = _native.intern_origin(labels, _users_line(trace), f"fused({shown})" if is_generated else "")
        origins |= dict.fromkeys(allocations, origins[number])
        allocations.clear()
    return origins


def _describe(module: ModuleType, line_maps: dict[str, Any], graph: _Graph) -> None:
    file = os.fspath(module.__file__ or "")
    if not hasattr(module, "call") or not line_maps.get(file) or module in _described:
        return
    _described.add(module)
    origins = _origins_in(Path(file).read_text().splitlines(), list(zip(*line_maps[file], strict=True)), graph)
    for function in vars(module).values():
        code = function.__code__ if type(function).__name__ in ("function", "method") else None
        if code is not None and code.co_filename == file:
            _native.set_origins(code, [(start, origins.get(line or 0, 0)) for start, _, line in code.co_lines()])


def watch_graphs(output_graph: ModuleType, contained: Callable[[Callable[[], None]], None]) -> Callable[[], None]:
    owner = output_graph.OutputGraph
    original = owner.call_user_compiler

    @functools.wraps(original)
    def call_user_compiler(self: Any, traced: Any, *args: Any, **kwargs: Any) -> Any:
        contained(lambda: _remember(traced.graph))
        return original(self, traced, *args, **kwargs)

    def undo() -> None:
        _graphs.clear()
        if owner.call_user_compiler is call_user_compiler:
            owner.call_user_compiler = original

    owner.call_user_compiler = call_user_compiler
    return undo


def watch_code(code_cache: ModuleType, contained: Callable[[Callable[[], None]], None]) -> Callable[[], None]:
    """What was compiled before has its lines and operators, but no modules."""
    owner = code_cache.PyCodeCache
    original = vars(owner)["load_by_key_path"]

    @functools.wraps(original.__func__)
    def load_by_key_path(*args: Any, **kwargs: Any) -> Any:
        module = original.__func__(*args, **kwargs)
        contained(lambda: _describe(module, owner.linemaps, _graphs.get(_compile_id(), {})))
        return module

    ours: Any = classmethod(load_by_key_path)

    def undo() -> None:
        if vars(owner)["load_by_key_path"] is ours:
            owner.load_by_key_path = original

    for module in list(owner.modules):
        contained(functools.partial(_describe, module, owner.linemaps, {}))
    owner.load_by_key_path = ours
    return undo
