"""Runs one recorded Triton launch alone, and times it. `kernlight repro` wrote this; it needs only torch and Triton.

The kernel's source follows, and you can edit it. Everything else from the recording is data, at the end.
`--once` launches without timing. With TRITON_INTERPRET=1 it runs on the CPU.
"""

import argparse
import base64
import collections
import contextlib
import dataclasses
import importlib
import json
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch
import triton
import triton.language as tl

# Each runs with the globals that its function had.
DEFINITIONS: list[Callable[[], None]] = []
# DEFINITIONS


INTERPRETED = bool(triton.knobs.runtime.interpret)
ALIGNMENT = 256


def library_object(path: str) -> Any:
    """Only from Triton and PyTorch, and nothing is called."""
    parts = path.split(".")
    if parts[0] not in ("triton", "torch", "math") or any(part.startswith("__") for part in parts):
        raise SystemExit(f"{path!r} is not a part of Triton or PyTorch. Edit this script to supply it.")
    try:
        return importlib.import_module(path)
    except ModuleNotFoundError:
        return getattr(importlib.import_module(".".join(parts[:-1])), parts[-1])


class Fields(types.SimpleNamespace):
    """Stands for one of the program's own dataclasses or enums."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(repr(self))


def no_scope(*_args: Any, _semantic: Any = None, **_kwargs: Any) -> Any:
    """Stands for kernlight's scopes."""
    return contextlib.nullcontext()


no_scope.__triton_builtin__ = True  # type: ignore[attr-defined]


def tensors_in(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and value.get("type") == "tensor":
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(each)


def span_of(tensor: dict[str, Any]) -> tuple[int, int]:
    """In bytes of its storage."""
    first = tensor["storage_offset"] * tensor["element_size"]
    reach = sum((size - 1) * stride for size, stride in zip(tensor["shape"], tensor["strides"], strict=True))
    return first, first + (reach + 1) * tensor["element_size"] if tensor["bytes"] else first


def allocate(aliases: list[dict[str, Any]]) -> tuple[torch.Tensor, int]:
    """Returns bytes, and where in them the recorded storage would begin, so that each alias is aligned as it was."""
    first, last = min(span_of(each)[0] for each in aliases), max(span_of(each)[1] for each in aliases)
    on_gpu = aliases[0]["device"] != "cpu"
    memory = torch.zeros(
        last - first + 2 * ALIGNMENT,
        dtype=torch.uint8,
        device="cuda" if on_gpu and not INTERPRETED else "cpu",
        pin_memory=not on_gpu and not INTERPRETED,
    )

    def fits(origin: int) -> bool:
        addresses = ((memory.data_ptr() + origin + span_of(each)[0]) | ALIGNMENT for each in aliases)
        return [address & -address for address in addresses] == [each["alignment"] for each in aliases]

    return memory, next(filter(fits, range(-first, ALIGNMENT - first)), -first)


def make_tensors(recorded: dict[str, Any]) -> dict[int, torch.Tensor]:
    """By the identity of their descriptions."""
    described = list(tensors_in(recorded["arguments"]))
    generator = torch.Generator("cpu" if INTERPRETED else "cuda").manual_seed(0)
    made, kept = {}, []
    for storage in dict.fromkeys(each["storage"] for each in described):
        memory, origin = allocate([each for each in described if each["storage"] == storage])
        for each, content in zip(described, recorded["contents"], strict=True):
            if each["storage"] != storage:
                continue
            dtype = getattr(torch, each["dtype"])
            first, last = (origin + edge for edge in span_of(each))
            flat = memory[first:last].view(dtype)
            made[id(each)] = flat.as_strided(each["shape"], each["strides"])
            if content:
                kept.append((memory[first:last], base64.b64decode(content)))
            elif dtype.is_floating_point and "float4" not in each["dtype"]:
                flat.copy_(torch.randn(flat.shape, generator=generator, device=generator.device))
            else:
                seeded = torch.randint(2, flat.shape, generator=generator, device=generator.device, dtype=torch.uint8)
                (flat.view(torch.uint8) if dtype.is_floating_point else flat).copy_(seeded)
    for place, content in kept:
        place.copy_(torch.frombuffer(bytearray(content), dtype=torch.uint8))
    return made


class Program:
    """The recorded functions and values, made again."""

    def __init__(self, recorded: dict[str, Any]) -> None:
        self.described = recorded["functions"]
        self.tensors = make_tensors(recorded)
        self.functions: dict[int, Any] = {}

    def function(self, number: int) -> Any:
        if number in self.functions:
            return self.functions[number]
        described = self.described[number]

        def jit(plain: Any) -> Any:
            if described["kind"] == "constexpr":
                self.functions[number] = triton.constexpr_function(plain)
            else:
                language = library_object("triton.experimental.gluon") if described["kind"] == "gluon" else triton
                self.functions[number] = language.jit(plain, noinline=described.get("noinline"))
            return self.functions[number]

        scope = {"__name__": __name__, "__builtins__": __builtins__, "_jit_as_recorded": jit}
        scope["_language"] = tl  # Triton's interpreter wants it among the globals
        references: dict[str, dict[str, Any]] = described.get("globals") or usual_globals()
        # Functions come last, because two may refer to each other.
        scope |= {name: self.reference(each) for name, each in references.items() if "function" not in each}
        later = {name: each["function"] for name, each in references.items() if "function" in each}
        try:
            types.FunctionType(DEFINITIONS[number].__code__, scope)()
        except NameError:  # one of them is a parameter's default
            scope |= {name: self.function(other) for name, other in later.items()}
            types.FunctionType(DEFINITIONS[number].__code__, scope)()
        scope |= {name: self.function(other) for name, other in later.items()}
        return self.functions[number]

    def reference(self, reference: dict[str, Any]) -> Any:
        if "module" in reference:
            return library_object(".".join(filter(None, [reference["module"], reference.get("name")])))
        if "scopes" in reference:
            scopes = types.ModuleType("scopes")
            vars(scopes).update(dict.fromkeys(["scope", "enter_scope", "exit_scope", "record"], no_scope))
            return no_scope if reference["scopes"] else scopes
        if "members" in reference:
            module = types.ModuleType("recorded")
            vars(module).update({name: self.reference(each) for name, each in reference["members"].items()})
            return module
        return self.function(reference["function"]) if "function" in reference else self.value(reference.get("value"))

    def value(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return tuple(map(self.value, value)) if isinstance(value, list) else value
        kind, text = value.get("type"), str(value.get("value", value.get("repr")))
        fields = {name: self.value(each) for name, each in value.get("fields", {}).items()}
        if kind == "tensor":
            return self.tensors[id(value)]
        if kind in ("float", "int"):
            return float(text) if kind == "float" else int(text)
        if kind == "dtype":
            return getattr(torch, text.removeprefix("torch.")) if text.startswith("torch.") else tl.dtype(text)
        if kind == "constexpr":
            return tl.constexpr(fields["value"])
        if kind == "function":
            known = [at for at, each in enumerate(self.described) if each.get("key") == text]
            return self.function(known[0]) if known else library_object(text)
        if kind == "reinterpreted":
            return triton.reinterpret(fields["base"], fields["dtype"])
        if kind == "namedtuple":
            return collections.namedtuple("Recorded", list(fields), rename=True)(*fields.values())
        if kind == "dict":
            return dict(self.value(value["items"]))
        if str(value.get("class")).startswith("triton.") and dataclasses.is_dataclass(
            made := library_object(value["class"])
        ):
            given = {
                field.name: as_lists(fields[field.name])
                for field in dataclasses.fields(made)
                if field.init and field.name in fields
            }
            return made(**given)  # type: ignore[operator]
        return Fields(**fields) if "fields" in value else text


def as_lists(value: Any) -> Any:
    """Triton's descriptors and layouts take lists."""
    return [as_lists(each) for each in value] if type(value) is tuple else value


def usual_globals() -> dict[str, dict[str, str]]:
    """For a log that does not say."""
    modules = {"triton": "triton", "tl": "triton.language", "tl_math": "triton.language.math"}
    modules |= {"libdevice": "triton.language.extra.libdevice", "gl": "triton.experimental.gluon.language"}
    if not INTERPRETED:
        modules["triton_helpers"] = "torch._inductor.runtime.triton_helpers"
    return {name: {"module": path} for name, path in modules.items()}


def compile_as_recorded(kernel: Any, parameters: dict[str, Any], arguments: list[Any], options: dict[str, Any]) -> Any:
    """Triton would specialize on the arguments by its own rules, and Inductor has other ones."""
    constants, attributes = {}, {}

    def type_of(path: tuple[int, ...], parameter: dict[str, Any], argument: Any) -> Any:
        if parameter["type"] == "tuple":
            items = [type_of((*path, at), each, argument[at]) for at, each in enumerate(parameter["items"])]
            return type(argument)(*items) if hasattr(argument, "_fields") else tuple(items)
        if "value" in parameter or parameter["type"] == "constexpr":
            constants[path] = argument
        if "attributes" in parameter:
            attributes[path] = [list(each) for each in parameter["attributes"].items()]
        return parameter["type"]

    signature = {name: type_of((at,), parameters[name], arguments[at]) for at, name in enumerate(parameters)}
    source = library_object(
        "triton.experimental.gluon._runtime.GluonASTSource" if kernel.is_gluon() else "triton.compiler.ASTSource"
    )
    return triton.compile(source(kernel, signature, constants, attributes), options=options)


def prepare(recorded: dict[str, Any]) -> tuple[Callable[[], object], dict[str, Any]]:
    """Returns the launch, and its arguments by name."""
    program = Program(recorded)
    kernel, grid = program.function(0), tuple(recorded["grid"])
    by_name = {name: program.value(each) for name, each in recorded["arguments"].items()}
    arguments = list(by_name.values())
    if INTERPRETED:
        return lambda: kernel[grid](*arguments), by_name
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    # Those that name files, or pass words to another program, are not taken from a recording.
    known = vars(triton.compiler.make_backend(triton.runtime.driver.active.get_current_target()).parse_options({}))
    skipped = ("extern_libs", "ir_override", "ptx_options", "instrumentation_mode")
    options = {
        name: program.value(each) for name, each in recorded["options"].items() if name in known and name not in skipped
    }
    if not recorded["parameters"]:
        return lambda: kernel[grid](*arguments, **options), by_name
    launcher = compile_as_recorded(kernel, recorded["parameters"], arguments, options)[grid]
    return lambda: launcher(*arguments), by_name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--once", action="store_true", help="launch once, and do not time")
    once = parser.parse_args().once
    if not INTERPRETED and not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU. Run this on a machine with one, or set TRITON_INTERPRET=1.")
    for warning in RECORDED["warnings"]:
        print(f"warning: {warning!a}", file=sys.stderr)
    launch, _ = prepare(RECORDED)
    launch()
    result = f"launch {RECORDED['launch']} of {RECORDED['kernel']!a} ran"
    if not INTERPRETED:
        torch.cuda.synchronize()
    if not INTERPRETED and not once:
        # Back to back in a graph, so the host's time is left out and the caches are warm.
        result += (
            f" in {1000 * library_object('triton.testing').do_bench_cudagraph(launch, return_mode='median'):.2f} us"
        )
        if RECORDED["median_ns"] is not None:
            result += f"; recorded: {RECORDED['median_ns'] / 1000:.2f} us"
    print(result)


RECORDED = json.loads("RECORDED")

if __name__ == "__main__":
    main()
