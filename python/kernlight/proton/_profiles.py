"""A session of Proton's: one of kernlight's, whose phases are stretches of its recording."""

import os
import shutil
import sys
import threading
import time

from kernlight import _native
from kernlight._sessions import Session
from kernlight.proton import _metrics, _output, _tensors

_POLL_SECONDS = 0.5


class Id(int):
    """kernlight's own calls find the session behind it."""

    _session: Session


class Profile:
    def __init__(self, number: int, session: Session, output: str, format: str, is_periodic: bool) -> None:
        self.id = Id(number)
        self.id._session = self.session = session
        self.output = output  # without its extension
        self.format = format
        self.phase = 0
        self._is_periodic = is_periodic
        self._pid = os.getpid()
        self._start_ns = 0  # of the current phase
        self._ends: dict[int, tuple[int, int]] = {}  # the earlier ones that are kept, each with its start and end
        self._complete_ns = 0  # the recording has all that was launched before
        self._lock = threading.RLock()  # held while a phase is read or written
        self._writer: threading.Thread | None = None
        self._has_ended = threading.Event()

    def advance(self) -> int:
        now = time.monotonic_ns()
        self._ends[self.phase] = (self._start_ns, now)
        self.phase, self._start_ns = self.phase + 1, now + 1
        _metrics.forget_types()
        if self._is_periodic and self._writer is None:
            self._writer = threading.Thread(target=self._write_periodically, name="kernlight-proton", daemon=True)
            self._writer.start()
        return self.phase

    def clear(self, first: int, last: int) -> None:
        for phase in [each for each in list(self._ends) if first <= each <= last]:
            self._ends.pop(phase, None)
        if first <= self.phase <= last:
            self._start_ns = time.monotonic_ns()
            _metrics.forget_types()

    def _flush(self, waits: bool) -> None:
        now = time.monotonic_ns()
        unread_ns = _tensors.collect(waits)
        self._complete_ns = max(self._complete_ns, min(now, unread_ns or now, _native.flush(waits)))

    def flush(self) -> None:
        """Waits for the GPU."""
        self._flush(waits=True)
        if self._is_periodic:
            self._write_complete_phases()

    def is_complete(self, phase: int) -> bool:
        """It does not wait for the GPU."""
        if phase >= self.phase or (kept := self._ends.get(phase)) is None:
            return phase < self.phase
        if kept[1] >= self._complete_ns:
            self._flush(waits=False)
        return kept[1] < self._complete_ns

    def _options_for(self, phase: int) -> list[str]:
        if phase == self.phase:
            return [f"--from={self._start_ns}"]
        if (kept := self._ends.get(phase)) is None:
            raise RuntimeError(f"Phase {phase} has no data. It was cleared or written, or has not begun.")
        return [f"--from={kept[0]}", f"--until={kept[1]}"]

    def read(self, phase: int, format: str) -> bytes:
        with self._lock:
            options = self._options_for(phase)
            if not self.is_complete(phase):
                self._flush(waits=True)
            return _output.read(self.session.path, format, [*options, "--may-grow"])

    def _write(self, phase: int, *options: str) -> None:
        part = f".part_{phase}" if self.phase > 0 else ""
        name = self.output if self.output == _output.STANDARD_OUTPUT else f"{self.output}{part}.{self.format}"
        _output.write(self.session.path, self.format, [*self._options_for(phase), *options], name)

    def _write_complete_phases(self) -> None:
        with self._lock:
            for phase in list(self._ends):
                if self._has_ended.is_set() or not self.is_complete(phase):
                    return
                if phase in self._ends:
                    self._write(phase, "--may-grow")
                    self.clear(phase, phase)

    def _write_periodically(self) -> None:
        try:
            while not self._has_ended.wait(_POLL_SECONDS):
                self._write_complete_phases()
        except (OSError, RuntimeError) as error:
            print(f"kernlight: {error} Periodic flushing stops, and finalize writes the rest.", file=sys.stderr)

    def stop_flushing(self) -> None:
        self._has_ended.set()
        if self._pid == os.getpid():
            with self._lock:
                _tensors.collect(waits=True)

    def write_the_rest(self) -> None:
        """After its session was finalized."""
        self._has_ended.set()
        if self._pid != os.getpid():
            return  # a forked child has a recording of its own, and must not write over its parent's output
        with self._lock:
            for phase in [*self._ends, self.phase]:
                self._write(phase)
        if self.output == _output.STANDARD_OUTPUT:
            shutil.rmtree(os.path.dirname(self.session.path))


profiles: dict[int, Profile] = {}


def chosen(session: int | None) -> list[Profile]:
    if session is None:
        return list(profiles.values())
    if session not in profiles:
        raise RuntimeError(
            f"Session has not been initialized: {session}. It may be finalized. Pass what start returned."
        )
    return [profiles[session]]
