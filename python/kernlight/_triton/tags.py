"""A compilation with probes is known by a tag in its `instrumentation_mode`, which is part of Triton's cache keys."""

import hashlib

from kernlight._native import __version__

_PREFIX = "kernlight-"


def tag_for(compiler_mode: str) -> str:
    """Hexadecimal, because Triton looks for words such as "consan" in that option."""
    return _PREFIX + hashlib.sha256(f"{__version__} {compiler_mode}".encode()).hexdigest()[:16]


def tag_in(options: object) -> str:
    """Of Triton's options or metadata. Empty for a clean kernel."""
    parts = str(getattr(options, "instrumentation_mode", "")).split(",")
    return next((each for each in parts if each.startswith(_PREFIX)), "")


def with_tag(option: str, tag: str) -> str:
    """Another tool's part stays. An empty tag takes ours out."""
    return ",".join(
        each for each in [*(part for part in option.split(",") if not part.startswith(_PREFIX)), tag] if each
    )
