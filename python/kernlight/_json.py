"""Strict JSON from whatever a user has put into metadata."""

import json
import math
import numbers
from collections.abc import Mapping

_DEEPEST = 16  # also ends a structure that contains itself


def dumps(value: object) -> str:
    return json.dumps(_plain(value, 0))


def _plain(value: object, depth: int) -> object:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, numbers.Integral):
        return int(value) if abs(int(value)) < 2**63 else str(value)
    if isinstance(value, numbers.Real):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping) and depth < _DEEPEST:
        return {_text(key): _plain(each, depth + 1) for key, each in list(value.items())}
    if isinstance(value, list | tuple) and depth < _DEEPEST:
        return [_plain(each, depth + 1) for each in value]
    return _text(value)


def _text(value: object) -> str:
    return str(value).encode(errors="backslashreplace").decode()
