"""Starting a recording."""

from __future__ import annotations

import os

from kernlight import _frameworks, _native, _torch
from kernlight._sessions import Session

TYPE_CHECKING = False  # `kernlight run` imports this into every Python process, and `typing` is slow to import
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Literal

    from kernlight.hooks import Hook
    from kernlight.mode import BaseMode


def start(
    name: str | os.PathLike[str] = "kernlight",
    *,
    context: Literal["shadow", "python"] | None = None,
    hook: Hook | Literal["triton"] | None = None,
    mode: BaseMode | str | Sequence[BaseMode | str] | None = None,
    operators: bool | None = None,
    memory: bool | None = None,
    nvtx: bool | None = None,
    step: str | None = None,
    arguments: bool | None = None,
    source: bool | None = None,
    addresses: bool | None = None,
    keep_tensors: str | None = None,
    max_size: int | str | None = None,
    snapshot_signal: int | str | None = None,
    snapshot_over: str | None = None,
    delay: float | str | None = None,
    duration: float | str | None = None,
    only: str | None = None,
    overhead: float | str | None = None,
    idle: bool | None = None,
    **options: object,
) -> Session:
    """Starts recording to `name` + ".klt", or resumes the unfinalized session of that name.

    Launches fall under scopes, or under Python stacks if `context` is "python". The session holds `hook`; "triton"
    takes names, flops and bytes from each kernel's `launch_metadata`. Raises OSError if the file cannot be written.
    Sessions that are still open at exit are finalized.

    `mode` looks inside kernels: one value of `kernlight.mode` or its text, or a list with one for probes and one for
    sampling.

    PyTorch's operators and modules and the host's waits are recorded unless `operators` is False, and allocations
    unless `memory` is. NVTX ranges are scopes unless `nvtx` is False. `step` names a scope, NVTX range or
    `record_function` whose end is that of a step.

    Triton's kernels are recorded with their `arguments` and `source` unless those are False. `addresses` adds the
    tensors' addresses, and `keep_tensors="KERNEL:N"` their contents in that kernel's launch N, counted from 0.

    `max_size`, in bytes or as "64M", keeps only the newest data. `snapshot_signal` names a signal that saves a
    snapshot, and `snapshot_over="step:250ms"` a scope that does so by running longer. `delay` and `duration`, in
    seconds or as "10m", and `only="step:100-102"` choose what is kept.

    `overhead` is a budget in percent: only as many steps are traced as cost that much, and all are timed. With `idle`,
    nothing is recorded until `activate`, `kernlight control` or cudaProfilerStart.

    Every option of `kernlight run` is taken, by its name with underscores.
    """
    given = locals() | options
    is_switch = _native.options()
    if unknown := options.keys() - is_switch.keys():
        raise TypeError(f"start has no option {min(unknown)!r}. Use one of {', '.join(is_switch)}.")
    if not isinstance(keep_tensors, str | None):
        raise TypeError(f'keep_tensors={keep_tensors!r} names no launch. Pass a text such as "matmul:0".')
    if hook is not None:
        from kernlight.hooks._launch import checked_hook

        hook = checked_hook(hook)
    texts = [("mode", each) for each in _checked_modes(given.pop("mode"))]
    for key in is_switch:
        if (value := given.get(key)) is not None:
            texts.append((key, str(bool(value)).lower() if is_switch[key] else str(getattr(value, "value", value))))
    packed = _native.pack_options(texts)
    _native.set_rival_is_idle(_torch.profiler_is_idle())
    number, path = _native.start(os.fsencode(name), packed, hook, parent_job=None)
    _frameworks.follow()
    return Session(number, os.fsdecode(path))


def _checked_modes(given: object) -> list[str]:
    if given is None:
        return []
    import warnings

    from kernlight.mode import _text_of

    texts = [_text_of(each) for each in (given if isinstance(given, list | tuple) else [given])]
    for text in texts:
        for warning in _native.mode_warnings(text):
            warnings.warn(warning, stacklevel=3)
    return texts
