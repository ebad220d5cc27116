"""Proton's `hooks` package, with all of `kernlight.hooks` too."""

from kernlight.hooks import (
    ContextHook,
    EventHook,
    Hook,
    session_start,
    session_stop,
    triton_compile,
    triton_launch,
    triton_load,
)
from kernlight.proton.hooks.hook import HookManager
from kernlight.proton.hooks.instrumentation import InstrumentationHook
from kernlight.proton.hooks.launch import LaunchHook

__all__ = [
    "ContextHook",
    "EventHook",
    "Hook",
    "HookManager",
    "InstrumentationHook",
    "LaunchHook",
    "session_start",
    "session_stop",
    "triton_compile",
    "triton_launch",
    "triton_load",
]
