"""Pausing and ending recordings."""

from __future__ import annotations

import os

from kernlight import _native

_ALL_SESSIONS = 0


class Session:
    """A handle on one recording, from `start`. Dropping it does not end the session; leaving a `with` block does."""

    __slots__ = ("_id", "_path")

    def __init__(self, number: int, path: str) -> None:
        self._id = number
        self._path = path

    @property
    def id(self) -> int:
        """Positive, and never used again in this process."""
        return self._id

    @property
    def path(self) -> str:
        """The absolute path of the file in the process that started the session."""
        return self._path

    def activate(self) -> None:
        """Resumes recording. Raises ValueError if the session was finalized."""
        activate(self)

    def deactivate(self) -> None:
        """Pauses recording. Raises ValueError if the session was finalized."""
        deactivate(self)

    def snapshot(self, name: str | os.PathLike[str] | None = None) -> str:
        """Saves what has been recorded so far, as `name` + ".klt" or else as NAME.snapshotN.klt, and returns that path.

        It does not wait for the GPU.
        """
        return os.fsdecode(_native.snapshot(self._id, os.fsencode(name or ""))[0])

    def finalize(self) -> None:
        """Waits for queued GPU work, then completes and closes the file. A second call does nothing."""
        finalize(self)

    def _repr_html_(self) -> str | None:
        """A notebook shows the page of a session that has ended."""
        from kernlight._page import view

        is_open = any(each[0] == self._id for each in _native.sessions())
        return None if is_open else view(self._path)._repr_html_()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.finalize()

    def __eq__(self, other: object) -> bool:
        return self._id == other._id if isinstance(other, Session) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        return f"<kernlight.Session {self._id}: {self._path}>"


def activate(session: Session | int | None = None) -> None:
    """Resumes a session, given as itself or its id, or all sessions."""
    _native.set_active(id_of(session), True)


def deactivate(session: Session | int | None = None) -> None:
    """Pauses a session, given as itself or its id, or all sessions."""
    _native.set_active(id_of(session), False)


def snapshot() -> list[str]:
    """Saves a snapshot of each session, that of `kernlight run` too, and returns their paths."""
    return [os.fsdecode(each) for each in _native.snapshot(_ALL_SESSIONS, b"")]


def finalize(session: Session | int | None = None) -> None:
    """Ends a session, given as itself or its id, or all sessions."""
    _native.finalize(id_of(session))


def unwrapped(session: Session | int | None) -> Session | int | None:
    """An id from kernlight.proton counts from 0, as Proton's do, and carries its session."""
    return getattr(session, "_session", session)


def id_of(session: Session | int | None) -> int:
    if session is None:
        return _ALL_SESSIONS
    session = unwrapped(session)
    if isinstance(session, Session):
        return session.id
    if not isinstance(session, int) or isinstance(session, bool):
        raise TypeError(f"{session!r} is not a session. Pass what start returned, its id, or nothing for all.")
    if not 0 < session < 2**63:
        raise ValueError(f"no session has the id {session}. Pass what start returned, or its id.")
    return session
