"""The glue to GT4Py: callbacks on its four hook points. Their parameter names must be GT4Py's own."""

import contextlib
import contextvars
import dataclasses
import functools
import hashlib
import importlib
import sys
import time
import traceback
import warnings
import weakref
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

from kernlight import _json, _native

_Function = TypeVar("_Function", bound=Callable[..., Any])
_NOTHING = contextlib.nullcontext()
_failed = False


@dataclasses.dataclass
class _Variant:
    label: str
    first_call_is_due: bool  # that call waits for the compiler, or loads its result


class _Call:
    """One call of a program. The inner hooks fill in how it ran."""

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        self.name, self.arguments = name, arguments
        self.facts: dict[str, str] = {}
        self.compiled = False

    def __enter__(self) -> None:
        self._outer = _current_call.get()
        _current_call.set(self)
        _native.enter_scope(self.name)
        self._began = time.perf_counter()

    def __exit__(self, raised: object, *details: object) -> None:
        seconds = time.perf_counter() - self._began
        _current_call.set(self._outer)
        self._record(seconds if raised is None and self.facts else None)

    def _record(self, seconds: float | None) -> None:
        shapes = {name: _shown(argument) for name, argument in self.arguments.items()}
        metrics: dict[str, float | str] = {**self.facts, **{f"argument {name}": text for name, text in shapes.items()}}
        if self.compiled:
            metrics["calls that compiled"] = 1
        _native.exit_scope(None, metrics)
        if seconds is not None:
            signature = ", ".join(f"{name}: {text}" for name, text in shapes.items())
            source = f"{self.name}({signature}) on {self.facts['backend']} {self.facts.get('variant', '')}".rstrip()
            if source not in _metadata:
                if len(_metadata) > 4096:
                    _metadata.clear()
                _metadata[source] = _json.dumps({"program": self.name, **self.facts, "arguments": self.arguments})
            metric = "total with compilation" if self.compiled else "total"
            _native.add_measurement(source, metric, seconds, _metadata.get(source, ""))


_current_call: contextvars.ContextVar[_Call | None] = contextvars.ContextVar("kernlight_gt4py_call", default=None)
_variants: dict[int, dict[object, _Variant]] = {}  # by the pool's id, because pools cannot be hashed
_metadata: dict[str, str] = {}


def _describe(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_describe(each) for each in value]
    if hasattr(value, "domain") and hasattr(value, "dtype"):
        shape = [len(each) if each.is_finite(each) else None for each in value.domain.ranges]
        dims = [dimension.value for dimension in value.domain.dims]
        return {"dims": dims, "shape": shape, "dtype": value.dtype.scalar_type.__name__}
    if dataclasses.is_dataclass(value):
        return [_describe(getattr(value, field.name)) for field in dataclasses.fields(value)]
    return {"dims": [], "shape": [], "dtype": type(value).__name__}


def _shown(argument: Any) -> str:
    if isinstance(argument, list):
        return f"({', '.join(map(_shown, argument))})"
    extents = ", ".join(f"{dim}={size}" for dim, size in zip(argument["dims"], argument["shape"], strict=True))
    return f"{argument['dtype']}[{extents}]" if extents else str(argument["dtype"])


def _new_call(name: str, parameters: Iterable[str], args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call:
    given = dict(zip((each for each in parameters if each not in kwargs), args, strict=False)) | kwargs
    return _Call(name, {parameter: _describe(value) for parameter, value in given.items()})


def _variant_of(pool: Any, key: Any, static_values: str, just_compiled: bool) -> _Variant:
    if id(pool) not in _variants:
        _variants[id(pool)] = {}
        weakref.finalize(pool, _variants.pop, id(pool), None)
    known = _variants[id(pool)]
    if key not in known or just_compiled:
        known[key] = _Variant(f"#{len(known) + 1} {static_values}".rstrip(), just_compiled)
    return known[key]


def _harmless(callback: _Function) -> _Function:
    @functools.wraps(callback)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        global _failed
        try:
            return _NOTHING if _failed else callback(*args, **kwargs)
        except Exception:
            _failed = True
            traceback.print_exc()
            print("kernlight: cannot follow this version of GT4Py, and stops. Upgrade kernlight.", file=sys.stderr)
            return _NOTHING

    return cast(_Function, guarded)


@_harmless
def _on_program(program: Any, args: Any, offset_provider: Any, enable_jit: Any, kwargs: Any) -> Any:
    if not _native.recording():
        return _NOTHING
    parameters = (str(parameter.id) for parameter in program.past_stage.past_node.params)
    return _new_call(program.__name__, parameters, args, kwargs)


@_harmless
def _on_embedded(program: Any, args: Any, offset_provider: Any, kwargs: Any) -> Any:
    if (call := _current_call.get()) and not call.facts:
        call.facts = {"execution": "embedded", "backend": getattr(program.backend, "name", "embedded")}
    return _NOTHING


@_harmless
def _on_compiled(program_pool: Any, key: Any, args: Any, kwargs: Any, offset_provider: Any) -> Any:
    variant = _variant_of(program_pool, key, "", just_compiled=False)
    compiled, variant.first_call_is_due = variant.first_call_is_due, False
    context: AbstractContextManager[None] = _NOTHING
    call = _current_call.get()
    if call is None or call.facts:  # a field operator that is called directly skips the first hook
        if not _native.recording():
            return _NOTHING
        name = program_pool.definition_stage.definition.__name__
        context = call = _new_call(name, program_pool.program_type.definition.pos_or_kw_args, args, kwargs)
    call.facts = {"execution": "compiled", "backend": program_pool.backend.name, "variant": variant.label}
    call.compiled = compiled
    return context


@_harmless
def _on_compile(program_pool: Any, key: Any, backend: Any, argument_descriptors: Any, offset_provider: Any) -> Any:
    static = (each for descriptors in argument_descriptors.values() for each in descriptors.items())
    values = ", ".join(f"{name}={getattr(descriptor, 'value', descriptor)}" for name, descriptor in static)
    label = _variant_of(program_pool, key, values, just_compiled=True).label
    definition = program_pool.definition_stage.definition
    identity = repr((definition.__module__, definition.__qualname__, backend.name, label))
    # GT4Py calls this when its pool lacks the variant. Whether its build cache then has it is not shown.
    digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
    _native.add_compilation(definition.__name__, digest, "gt4py", backend.name, variant=label)


def _keep_state_with_the_call(point: Any) -> None:
    """GT4Py keeps a call's managers on the shared hook, which loses exits when calls nest or run on threads."""

    def call(self: Any, /, *args: Any, **kwargs: Any) -> AbstractContextManager[None]:
        return _native.ContextCall(tuple(self.callbacks), args, kwargs)

    point.__class__ = type(type(point).__name__, (type(point),), {"__slots__": (), "__call__": call})


def follow() -> None:
    hooks = importlib.import_module("gt4py.next.instrumentation.hooks")
    contexts = [
        (hooks.program_call_context, _on_program),
        (hooks.embedded_program_call_context, _on_embedded),
        (hooks.compiled_program_call_context, _on_compiled),
    ]
    for point, _ in contexts:
        _keep_state_with_the_call(point)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that the annotations differ
        for point, callback in [*contexts, (hooks.compile_variant_hook, _on_compile)]:
            point.register(callback, name="kernlight")
