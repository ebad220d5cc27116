"""The hook that stands for a session's probes."""

from kernlight.hooks import Hook
from kernlight.mode import InstrumentationMode, _text_of, parse

__all__ = ["InstrumentationHook"]


class InstrumentationHook(Hook):
    """A session with `backend="instrumentation"` holds one. As the `hook` of `start`, it turns on its `mode`."""

    def __init__(self, mode_obj: str | InstrumentationMode | None) -> None:
        mode = parse(_text_of(mode_obj or "default"))
        if not isinstance(mode, InstrumentationMode):
            raise ValueError(f"{mode_obj!r} puts no probes into kernels. Use a mode such as default, mma or auto.")
        if getattr(self, "enable_host_buffer", False):
            raise NotImplementedError("enable_host_buffer is not built in kernlight. Query the table `probes` instead.")
        self.mode = mode
