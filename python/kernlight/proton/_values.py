"""Lists and tensors as a recording's metrics, which hold one number each."""

import re
from collections.abc import Sequence
from typing import Any

Place = Sequence[int]  # an audience, which is 0 if nothing records, two paths and a time


def of_tensor(on_host: Any) -> Any:
    return on_host.item() if on_host.numel() == 1 else on_host.reshape(-1).tolist()


def put(name: str, value: Any, into: dict[str, Any]) -> None:
    """The elements of the list "load (exc)" are "load[#0] (exc)" and so on. Proton's tree joins them again."""
    if not isinstance(value, list | tuple):
        into[name] = value
        return
    suffix = found[0] if (found := re.search(r" *\((exc|pty)\)$", name)) else ""
    into.update({f"{name.removesuffix(suffix)}[#{at}]{suffix}": each for at, each in enumerate(value)})
