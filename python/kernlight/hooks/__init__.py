"""Your own logic around launches and sessions, and hook points for your own code."""

from kernlight.hooks._launch import Hook, HookManager
from kernlight.hooks._points import ContextHook, EventHook
from kernlight.hooks._sessions import session_start, session_stop

__all__ = ["ContextHook", "EventHook", "Hook", "HookManager", "session_start", "session_stop"]
