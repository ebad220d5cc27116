"""The rows of a query as text, JSON or CSV. Names stay text in each, as they do in reports."""

import decimal
import itertools
import json
import math
import re
import textwrap
from collections.abc import Iterator, Sequence

_Row = Sequence[object]
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u200e\u200f\u2028-\u202e\u2066-\u2069]")
_WIDEST_CELL = 100


def spelled_out(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def wrapped(line: str) -> str:
    return textwrap.fill(line, 120, subsequent_indent="    ")


def _plain(value: object) -> object:
    if isinstance(value, decimal.Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value if isinstance(value, int | str | None) else str(value)


def _as_text(value: object) -> str:
    value = _plain(value)
    return spelled_out(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | decimal.Decimal) and not isinstance(value, bool)


def _write_json(names: _Row, rows: Iterator[_Row]) -> None:
    opening = "["
    for row in rows:
        print(opening, json.dumps(dict(zip(names, map(_plain, row), strict=True))), sep="\n  ", end="")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def _field(value: object) -> str:
    text = "" if _plain(value) is None else _as_text(value)
    if not _is_number(value) and text.lstrip(" ").startswith(("=", "+", "-", "@")):
        text = "'" + text
    # The csv module would not quote a semicolon, at which some locales split.
    return '"' + text.replace('"', '""') + '"' if re.search('[,;"]', text) else text


def _write_csv(names: _Row, rows: Iterator[_Row]) -> None:
    for row in itertools.chain([names], rows):
        print(",".join(map(_field, row)))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e5 else f"{value:.0f}"
    text, half = "-" if value is None else _as_text(value), _WIDEST_CELL // 2
    return text if len(text) <= _WIDEST_CELL else f"{text[:half]}...{text[3 - half :]}"


def _write_text(names: _Row, rows: Iterator[_Row]) -> None:
    """The first rows decide the widths."""
    first = [names, *itertools.islice(rows, 10_000)]
    layout = [(max(len(_cell(each)) for each in its), any(map(_is_number, its))) for its in zip(*first, strict=True)]
    for row in itertools.chain(first, rows):
        cells = zip(map(_cell, row), layout, strict=True)
        print("  ".join(text.rjust(width) if right else text.ljust(width) for text, (width, right) in cells).rstrip())


def write(names: Sequence[str], rows: Iterator[_Row], form: str) -> None:
    """A name that comes again, as after a join, gets a number."""
    unique = list[str]()
    for name in names:
        choices = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(1)))
        unique.append(next(each for each in choices if each not in unique and (each == name or each not in names)))
    {"text": _write_text, "json": _write_json, "csv": _write_csv}[form](unique, rows)
