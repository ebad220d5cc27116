"""Lets `torch.compile` trace through scopes and `step`. Like `record_function`, they do nothing in compiled code."""

import inspect
from types import ModuleType
from typing import Any

from torch._dynamo.bytecode_transformation import create_call_function
from torch._dynamo.eval_frame import skip_code
from torch._dynamo.guards import GuardBuilder
from torch._dynamo.source import AttrSource
from torch._dynamo.variables.base import VariableTracker
from torch._dynamo.variables.builder import VariableBuilder
from torch._dynamo.variables.ctx_manager import NullContextVariable
from torch._dynamo.variables.user_defined import UserDefinedClassVariable

from kernlight import _decorators, _native

_KINDS = (_native.scope, _native.cpu_timed_scope, _native.state)


class _Scope(NullContextVariable):  # type: ignore[misc]
    def enter(self, tx: Any) -> Any:
        return self


class _GivenScope(_Scope):
    """One that the compiled code was given, such as an attribute of a module."""

    def __init__(self, value: object, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.value = value

    def python_type(self) -> type:
        return type(self.value)

    def var_getattr(self, tx: Any, name: str) -> Any:
        return VariableTracker.build(tx, getattr(self.value, name), AttrSource(self.source, name))

    tp_getattro_impl = var_getattr  # its name in newer versions


class _NewScope(_Scope):
    """One that the compiled code makes. It becomes real only if it leaves that code."""

    def __init__(self, kind: Any, arguments: list[Any], keywords: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kind, self.arguments, self.keywords = kind, arguments, keywords

    def python_type(self) -> Any:
        return self.kind.value

    def var_getattr(self, tx: Any, name: str) -> Any:
        given = dict(zip(("name", "metrics"), self.arguments, strict=False)) | self.keywords
        if name in given and self.kind.value.__module__.partition(".")[0] == "kernlight":
            return given[name]
        return (getattr(super(), "tp_getattro_impl", None) or super().var_getattr)(tx, name)

    tp_getattro_impl = var_getattr

    def reconstruct(self, codegen: Any) -> None:
        codegen.add_push_null(lambda: codegen(self.kind))
        codegen.foreach([*self.arguments, *self.keywords.values()])
        count, names = len(self.arguments) + len(self.keywords), tuple(self.keywords)
        codegen.extend_output(
            codegen.create_call_function_kw(count, names, False) if names else create_call_function(count, False)
        )


class _Kind(UserDefinedClassVariable):  # type: ignore[misc]
    def call_function(self, tx: Any, args: Any, kwargs: Any) -> Any:
        return _NewScope(self, list(args), kwargs)


class _Step(VariableTracker):  # type: ignore[misc]
    def python_type(self) -> type:
        return type(_native.step)

    def call_function(self, tx: Any, args: Any, kwargs: Any) -> Any:
        return VariableTracker.build(tx, None)


def _is_plain(kind: type) -> bool:
    """A subclass that does more on entering or leaving must still do it."""
    return issubclass(kind, _KINDS) and not any(
        inspect.isfunction(getattr(kind, each)) for each in ("__enter__", "__exit__")
    )


def follow(_dynamo: ModuleType) -> None:
    wrap = VariableBuilder._wrap

    def _wrap(builder: Any, value: Any) -> Any:
        if value is _native.step:
            builder.install_guards(GuardBuilder.ID_MATCH)
            return _Step(source=builder.source)
        if type(value) is type and _is_plain(value):
            builder.install_guards(getattr(GuardBuilder, "CLASS_MATCH", GuardBuilder.ID_MATCH))
            return _Kind(value, source=builder.source)
        if _is_plain(type(value)):
            builder.install_guards(GuardBuilder.TYPE_MATCH)
            return _GivenScope(value, source=builder.source)
        return wrap(builder, value)

    VariableBuilder._wrap = _wrap
    # A decorator around all that is compiled stays outside, and records. All decorated functions share its code, so
    # compiling that would also use up Dynamo's limit of recompilations.
    skip_code(_decorators.decorate(_native.scope(""), int).__code__)
