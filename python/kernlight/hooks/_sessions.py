"""Session start and stop, as hook points."""

import atexit
import os

from kernlight import _native
from kernlight._sessions import Session
from kernlight.hooks._points import EventHook, call_each_safely


@EventHook
def session_start(session: Session) -> None:
    """A new session has started. Resuming one does not count."""


@EventHook
def session_stop(session: Session) -> None:
    """A session has been finalized, and the file at `session.path` is complete."""


def announce(point: str, number: int, path: bytes) -> None:
    """Called by the library."""
    call_each_safely(session_start if point == "session_start" else session_stop, Session(number, os.fsdecode(path)))


@atexit.register
def _finalize_while_python_still_runs() -> None:
    if session_stop.callbacks or _native.session_hooks():
        _native.finalize_at_exit()
        _native.remove_hooks(None)


_native.publish_sessions()
