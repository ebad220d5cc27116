"""Launch hooks. The manager itself is in the library; see src/hooks."""

import dataclasses
import traceback
from collections.abc import Callable
from typing import Any

from kernlight import _native
from kernlight._sessions import Session, unwrapped


class Hook:
    """Logic that runs around Triton's launches while an active session holds it. Override what you need.

    If a method raises, that is reported once and the hook is turned off.
    """

    priority: int = 0
    """A higher one enters earlier and exits later. It is read at registration, as are `enter` and `exit`."""

    def init_handle(self, module: Any, function: Any, name: str, metadata_group: dict[str, str], hash: str) -> None:
        """Called once for each kernel, before this hook first sees it launched."""

    def enter(self, metadata: Any) -> None:
        """`metadata.data` has name, function and stream. `metadata.get()` also runs the kernel's `launch_metadata`."""

    def exit(self, metadata: Any) -> None:
        """Called once for each `enter` that returned, also if the launch failed."""

    def activate(self) -> None:
        """Called when the first active session comes to hold this hook."""

    def deactivate(self) -> None:
        """Called when no active session holds it any more."""


class _TritonHook(Hook):
    """Stands for `hook="triton"`, whose work is done in C++."""

    priority = 100

    def __repr__(self) -> str:
        return '<kernlight hook "triton">'


TRITON_HOOK = _TritonHook()


@dataclasses.dataclass(frozen=True)
class CppHook(Hook):
    """Stands for a hook that was written in C++, in the manager's listings."""

    address: int
    priority: int


class PlainMetadata:
    """What a Python hook is shown of a launch that C++ code dispatched."""

    def __init__(self, name: str, function: int, stream: int) -> None:
        self.data = {"name": name, "function": function, "stream": stream}

    def get(self) -> dict[str, object]:
        return self.data


def show_failure(hook: Hook, error: BaseException) -> str:
    traceback.print_exception(error)
    return f"{type(error).__name__} from {type(hook).__qualname__}, with the traceback above".encode(
        errors="replace"
    ).decode()


def checked_hook(hook: Hook | str) -> Hook:
    if isinstance(hook, str):
        if hook != "triton":
            raise ValueError(f'hook={hook!r} is not known. Use "triton", or an instance of kernlight.hooks.Hook.')
        return TRITON_HOOK
    # Not isinstance, so that subclasses of Proton's Hook work as they are.
    methods = ("init_handle", "enter", "exit", "activate", "deactivate")
    if isinstance(hook, type | CppHook) or not all(callable(getattr(hook, name, None)) for name in methods):
        raise TypeError(f"{hook!r} is not a hook. Pass an instance of a subclass of kernlight.hooks.Hook.")
    priority = getattr(hook, "priority", None)
    if not isinstance(priority, int) or not -(2**31) <= priority < 2**31:
        raise TypeError(f"the priority of {hook!r} is {priority!r}. Make it an int of at most 32 bits.")
    return hook


def _number_of(session: Session | int | None) -> int | None:
    """To the manager a session is only a number, which need not be a recording's."""
    session = unwrapped(session)
    if session is None or isinstance(session, Session):
        return None if session is None else session.id
    if not isinstance(session, int) or not 0 <= session < 2**63:
        raise TypeError(f"{session!r} is not a session. Pass what start returned, its id, or None for all.")
    return session


class _Listing:
    """A read-only attribute of a class."""

    def __init__(self, read: Callable[[], Any]) -> None:
        self._read = read

    def __get__(self, instance: object, owner: type) -> Any:
        return self._read()


def _session_hooks() -> dict[int, dict[Hook, bool]]:
    listing: dict[int, dict[Hook, bool]] = {}
    for session, hook, active in _native.session_hooks():
        listing.setdefault(session, {})[hook] = active
    return listing


class HookManager:
    """The hooks of all sessions. A session is a `Session` or its id, and None means all.

    A session's own `activate`, `deactivate` and `finalize` call these. These act on hooks alone, not on recording.
    """

    active_hooks = _Listing(_native.active_hooks)
    """A new list of the active hooks, in the order in which they enter."""
    session_hooks = _Listing(_session_hooks)
    """A new dict: for each session's id, its hooks and whether it keeps each one active."""

    init_handle = staticmethod(_native.init_handle)
    # Built-in functions do not bind, so these are static as they are, and faster than through `staticmethod`.
    enter: Callable[[Any], None] = _native.enter_launch
    exit: Callable[[Any], None] = _native.exit_launch

    @staticmethod
    def register(hook: Hook, session: Session | int | None) -> None:
        """Makes the session hold the hook. If the session is paused, the hook waits for it to resume."""
        number = _number_of(session)
        if isinstance(session, Session) and all(number != each[0] for each in _native.sessions()):
            raise ValueError(f"{session!r} was finalized. Call start for a new session.")
        _native.add_hook(checked_hook(hook), number)

    @staticmethod
    def activate(session: Session | int | None = None) -> None:
        _native.set_hooks_active(_number_of(session), True)

    @staticmethod
    def deactivate(session: Session | int | None = None) -> None:
        _native.set_hooks_active(_number_of(session), False)

    @staticmethod
    def unregister(session: Session | int | None = None) -> None:
        """Takes all its hooks from the session."""
        _native.remove_hooks(_number_of(session))
