"""`hook="triton"`: names each launch and gives it metrics, from its kernel's `launch_metadata`."""

import functools
import numbers
import re
import sys
from typing import Any, ClassVar

from kernlight import _native
from kernlight.hooks import Hook
from kernlight.proton import _metrics

__all__ = ["COMPUTE_METADATA_SCOPE_NAME", "LaunchHook"]

COMPUTE_METADATA_SCOPE_NAME = _native.launch_metadata_state()

_hidden = _native.state(COMPUTE_METADATA_SCOPE_NAME)


@functools.cache
def _takes_any_number() -> bool:
    version = getattr(sys.modules.get("triton"), "__version__", "")
    return tuple(int(each) for each in re.findall(r"\d+", version)[:2]) >= (3, 7)


class LaunchHook(Hook):
    """There is only one. It takes flops and bytes, and with Triton 3.7 or later every number and tensor."""

    priority = 100
    flops_width: ClassVar = [8, 16, 32, 64]
    metrics: ClassVar = _metrics.OF_ROOFLINE
    _one: ClassVar["LaunchHook | None"] = None
    _included: re.Pattern[str] | None = None
    _excluded: re.Pattern[str] | None = None

    def __new__(cls) -> "LaunchHook":
        if vars(cls).get("_one") is None:
            cls._one = super().__new__(cls)
        assert cls._one is not None
        return cls._one

    def configure(self, *, include: str | None = None, exclude: str | None = None) -> None:
        """Regular expressions, which must fit the start of a kernel's own name and of the one that it is given."""
        self._included, self._excluded = (re.compile(each) if each else None for each in (include, exclude))

    def _takes(self, name: str) -> bool:
        if self._included and not self._included.match(name):
            return False
        return not (self._excluded and self._excluded.match(name))

    def enter(self, metadata: Any) -> None:
        facts = metadata.data
        kernel = facts.get("name")
        if kernel is None or not self._takes(kernel):
            return
        if getattr(metadata, "extras", True):
            with _hidden:
                facts = metadata.get()
        if self._takes(facts["name"]):
            place = _native.begin_operation(kernel, facts["name"])
            if place[0] and (metrics := self._metrics_in(facts)):
                _metrics.add(metrics, place)

    def _metrics_in(self, facts: dict[str, Any]) -> dict[str, Any]:
        if not _takes_any_number():
            return {name: each for name, each in facts.items() if name in self.metrics}
        return {
            name: each
            for name, each in facts.items()
            if name not in ("function", "stream") and (isinstance(each, numbers.Real) or hasattr(each, "data_ptr"))
        }

    def exit(self, metadata: Any) -> None:
        _native.end_operation()
