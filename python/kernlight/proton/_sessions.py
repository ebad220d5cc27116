"""Proton's sessions: kernlight's, with ids from 0 and an export at the end."""

import dataclasses
import functools
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import kernlight
from kernlight.hooks import Hook, session_stop
from kernlight.mode import InstrumentationMode, _text_of, parse

DEFAULT_PROFILE_NAME = "proton"

_FORMAT_OF_DATA = {"tree": "hatchet", "trace": "chrome_trace"}
_EXPORTER_OF_FORMAT = {"hatchet": "hatchet", "chrome_trace": "chrome"}
_STANDARD_OUTPUT = "-"


class _Id(int):
    """kernlight's own calls find the session behind it."""

    _session: kernlight.Session


@dataclasses.dataclass
class _Profile:
    id: _Id
    output: str  # without its extension
    format: str
    pid: int = dataclasses.field(default_factory=os.getpid)


_profiles: dict[int, _Profile] = {}
_numbers = itertools.count()


def profiling() -> bool:
    return bool(_profiles)


def chosen(session: int | None, must_exist: bool) -> list[_Profile]:
    if session is None:
        return list(_profiles.values())
    if session not in _profiles and must_exist:
        raise RuntimeError(f"session {session} has not been initialized, or was finalized. Pass what start returned.")
    return [_profiles[session]] if session in _profiles else []


def _mode_for(backend: str | None, mode: object) -> str | None:
    if backend == "roctracer":
        raise NotImplementedError(f"backend={backend!r} is not built in kernlight. Use triton.profiler for it.")
    if backend not in (None, "cupti", "instrumentation"):
        raise ValueError(f'backend={backend!r} is not known. Use "cupti", "instrumentation" or None.')
    if not mode:
        return "default" if backend == "instrumentation" else None
    text = _text_of(mode)
    if backend is not None and isinstance(parse(text), InstrumentationMode) == (backend == "cupti"):
        raise ValueError(f'backend={backend!r} has no mode {text.split(":")[0]!r}. Only probes are "instrumentation".')
    return str(parse(text))  # with Proton's interval spelled out, which therefore stays


def start(
    name: str | None = None,
    *,
    context: str | None = "shadow",
    data: str | None = "tree",
    backend: str | None = None,
    mode: object = None,
    hook: str | Hook | None = None,
) -> int | None:
    """Starts a session, or resumes the one of that name, and returns its id. None if TRITON_PROTON_DISABLE is set."""
    if os.environ.get("TRITON_PROTON_DISABLE", "").lower() in ("1", "true", "on", "yes", "y"):
        return None
    mode = _mode_for(backend, mode)
    output_format = _FORMAT_OF_DATA.get((data or "tree").lower())
    if output_format is None:
        raise ValueError(f'data={data!r} is not known. Use "tree" or "trace".')
    output = DEFAULT_PROFILE_NAME if name is None else os.fspath(name)
    to_stream = output in ("", _STANDARD_OUTPUT)
    recording = _scratch_recording() if to_stream else output
    options: dict[str, Any] = {"context": context and context.lower(), "hook": hook, "mode": mode}
    try:
        # As in Proton, a kernel's `launch_metadata` runs only if a hook asks for it.
        left_out: dict[str, Any] = {"operators": False, "memory": False, "arguments": False}
        session = kernlight.start(recording, source=mode is not None, **left_out, **options)
    except ValueError:
        session = kernlight.start(recording, **options)  # resumes one that kernlight's own `start` made
    for known in _profiles.values():
        if known.id._session == session:
            return known.id
    number = _Id(next(_numbers))
    number._session = session
    _profiles[number] = _Profile(number, _STANDARD_OUTPUT if to_stream else os.path.abspath(output), output_format)
    return number


def _scratch_recording() -> str:
    known = (each.id._session.path for each in _profiles.values() if each.output == _STANDARD_OUTPUT)
    return next(known, None) or os.path.join(tempfile.mkdtemp(prefix="kernlight-"), DEFAULT_PROFILE_NAME)


def activate(session: int | None = None) -> None:
    """Resumes a session, or all."""
    for each in chosen(session, must_exist=True):
        each.id._session.activate()


def deactivate(session: int | None = None) -> None:
    """Pauses a session, or all."""
    for each in chosen(session, must_exist=True):
        each.id._session.deactivate()


def finalize(session: int | None = None, output_format: str | None = "") -> None:
    """Ends a session, or all, and writes NAME.hatchet or NAME.chrome_trace."""
    if output_format and output_format.lower() not in _EXPORTER_OF_FORMAT:
        raise ValueError(f'output_format={output_format!r} is not built in kernlight. Use "hatchet" or "chrome_trace".')
    for each in chosen(session, must_exist=False):
        del _profiles[each.id]
        each.id._session.finalize()
        each.format = (output_format or each.format).lower()
        _export(each)


@session_stop.register
def _export_when_ended_otherwise(session: kernlight.Session) -> None:
    """By `kernlight.finalize`, or by the end of the program."""
    for each in list(_profiles.values()):
        if each.id._session == session:
            _export(_profiles.pop(each.id))


def _export(ended: _Profile) -> None:
    if ended.pid != os.getpid():
        return  # a forked child has a recording of its own, and must not write over its parent's output
    recording = ended.id._session.path
    to_stream = ended.output == _STANDARD_OUTPUT
    program = os.path.join(os.path.dirname(kernlight.__file__), "bin", "kernlight")
    output = _STANDARD_OUTPUT if to_stream else f"{ended.output}.{ended.format}"
    if to_stream:
        sys.stdout.flush()
    if subprocess.call([program, "export", recording, "--to", _EXPORTER_OF_FORMAT[ended.format], "-o", output]) != 0:
        raise OSError(f"cannot write {output}, as said above. The data is in {recording}: use `kernlight export`.")
    if to_stream:
        shutil.rmtree(os.path.dirname(recording))


def profile(
    func: Callable[..., Any] | None = None,
    *,
    name: str | None = None,
    context: str | None = "shadow",
    data: str | None = "tree",
    backend: str | None = None,
    mode: object = None,
    hook: str | Hook | None = None,
) -> Any:
    """A decorator that starts or resumes the session for each call, and pauses it afterwards."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def profiled(*args: Any, **kwargs: Any) -> Any:
            session = start(name, context=context, data=data, backend=backend, mode=mode, hook=hook)
            try:
                return function(*args, **kwargs)
            finally:
                if session in _profiles:
                    deactivate(session)

        return profiled

    return decorate if func is None else decorate(func)
