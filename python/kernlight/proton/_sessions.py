"""Starting, pausing and ending Proton's sessions, whose ids count from 0."""

import atexit
import functools
import itertools
import os
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import kernlight
from kernlight.hooks import Hook, HookManager, session_stop
from kernlight.mode import InstrumentationMode, _text_of, parse
from kernlight.proton import _metrics, _output, _tensors
from kernlight.proton._profiles import Profile, chosen, profiles
from kernlight.proton.hooks import InstrumentationHook, LaunchHook

DEFAULT_PROFILE_NAME = "proton"

_FORMAT_OF_DATA = {"tree": "hatchet", "trace": "chrome_trace"}
_numbers = itertools.count()


def _select_backend() -> str:
    """Proton's own command asks for it."""
    return "cupti"


def _knob(name: str, variable: str, default: bool) -> bool:
    """Triton reads the variable too, unless the program has set the knob."""
    if (knob := getattr(getattr(sys.modules.get("triton.knobs"), "proton", None), name, None)) is not None:
        return bool(knob)
    return os.environ[variable].lower() in ("1", "true", "on", "yes", "y") if variable in os.environ else default


def _is_under_protons_command() -> bool:
    """That has started the only session."""
    flags = getattr(sys.modules.get("triton.profiler.flags"), "flags", None)
    return bool(profiles) and bool(getattr(flags, "command_line", False))


def _periodic_format(mode: object, default: str) -> str | None:
    """None for any other mode."""
    name, *options = (mode if isinstance(mode, str) else "").lower().split(":")
    if name != "periodic_flushing":
        return None
    if any(not each.startswith("format=") for each in options):
        raise ValueError(f"mode={mode!r} has an unknown option. Write periodic_flushing:format=hatchet.")
    return _output.checked_format(options[-1].removeprefix("format=")) if options else default


def _mode_for(backend: str | None, mode: object) -> str | None:
    if backend in ("roctracer", "rocprofiler"):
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
    if _knob("disable", "TRITON_PROTON_DISABLE", False) or _is_under_protons_command():
        return None
    output_format = _FORMAT_OF_DATA.get((data or "tree").lower())
    if output_format is None:
        raise ValueError(f'data={data!r} is not known. Use "tree" or "trace".')
    periodic = _periodic_format(mode, output_format)
    if isinstance(hook, InstrumentationHook) and not mode:
        mode = hook.mode
    mode = _mode_for(backend, None if periodic else mode)
    probes = InstrumentationHook(mode) if backend == "instrumentation" else None
    output = DEFAULT_PROFILE_NAME if name is None else os.fspath(name)
    to_stream = output in ("", _output.STANDARD_OUTPUT)
    recording = _scratch_recording() if to_stream else output
    held = LaunchHook() if isinstance(hook, str) and hook == "triton" else hook
    options: dict[str, Any] = {"context": context and context.lower(), "hook": held, "mode": mode}
    try:
        # As in Proton, a kernel's `launch_metadata` runs only if a hook asks for it.
        left_out: dict[str, Any] = {"operators": False, "memory": False, "arguments": False}
        nvtx = _knob("enable_nvtx", "TRITON_ENABLE_NVTX", True)
        session = kernlight.start(recording, source=mode is not None, nvtx=nvtx, **left_out, **options)
    except ValueError:
        session = kernlight.start(recording, **options)  # resumes one that kernlight's own `start` made
    for known in profiles.values():
        if known.session == session:
            return known.id
    if probes and not isinstance(hook, InstrumentationHook):
        HookManager.register(probes, session)
    _tensors.follow()
    _metrics.forget_types()
    output = _output.STANDARD_OUTPUT if to_stream else os.path.abspath(output)
    made = Profile(next(_numbers), session, output, periodic or output_format, periodic is not None)
    profiles[made.id] = made
    return made.id


def _scratch_recording() -> str:
    known = (each.session.path for each in profiles.values() if each.output == _output.STANDARD_OUTPUT)
    return next(known, None) or os.path.join(tempfile.mkdtemp(prefix="kernlight-"), DEFAULT_PROFILE_NAME)


def activate(session: int | None = None) -> None:
    """Resumes a session, or all."""
    for each in chosen(session):
        each.session.activate()


def deactivate(session: int | None = None, flushing: bool = False) -> None:
    """Pauses a session, or all. With `flushing` it waits for the GPU, so that their earlier phases are complete."""
    for each in chosen(session):
        each.session.deactivate()
        if flushing:
            each.flush()


def finalize(session: int | None = None, output_format: str | None = "") -> None:
    """Ends a session, or all, and writes NAME.FORMAT, or NAME.part_N.FORMAT for each of several phases."""
    output_format = output_format and _output.checked_format(output_format)
    for each in chosen(session) if session is None or session in profiles else []:
        each.stop_flushing()
        del profiles[each.id]
        each.session.finalize()
        each.format = output_format or each.format
        each.write_the_rest()


@session_stop.register
def _write_when_ended_otherwise(session: kernlight.Session) -> None:
    """By `kernlight.finalize`, or by the end of the program."""
    for each in chosen(None):
        if each.session == session:
            profiles.pop(each.id).write_the_rest()
            if not profiles and _tensors.discard():
                print("kernlight: the last tensor metrics are left out. End with proton.finalize().", file=sys.stderr)


@atexit.register
def _read_tensors_before_the_end() -> None:
    for each in chosen(None):
        each.stop_flushing()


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
                if session in profiles:
                    deactivate(session)

        return profiled

    return decorate if func is None else decorate(func)
