"""Proton's files, made from a recording by the command."""

import json
import os
import struct
import subprocess
import sys
import tempfile

from kernlight.__main__ import PROGRAM

FORMATS = ("hatchet", "hatchet_msgpack", "chrome_trace")
STANDARD_OUTPUT = "-"


def checked_format(given: str) -> str:
    if given.lower() not in FORMATS:
        raise ValueError(f"the format {given!r} is not built in kernlight. Use one of {', '.join(FORMATS)}.")
    return given.lower()


def _run(recording: str, format: str, options: list[str], output: str, is_kept: bool = False) -> bytes:
    layout = "trace" if format == "chrome_trace" else "tree"
    command = [PROGRAM, "proton-output", "--to", layout, *options, "-o", output, "--", recording]
    done = subprocess.run(command, stdout=subprocess.PIPE if is_kept else None, check=False)
    if done.returncode != 0:
        raise OSError(f"cannot write {output}, as said above. The data is in {recording}: use `kernlight export`.")
    return done.stdout


def read(recording: str, format: str, options: list[str]) -> bytes:
    text = _run(recording, format, options, STANDARD_OUTPUT, is_kept=True)
    return as_msgpack(json.loads(text)) if format == "hatchet_msgpack" else text


def write(recording: str, format: str, options: list[str], output: str) -> None:
    """The file appears only when it is whole."""
    if output == STANDARD_OUTPUT:
        sys.stdout.flush()
    if format != "hatchet_msgpack":
        _run(recording, format, options, output)
    elif output == STANDARD_OUTPUT:
        sys.stdout.buffer.write(read(recording, format, options))
    else:
        with tempfile.TemporaryDirectory(prefix=".kernlight-", dir=os.path.dirname(output)) as folder:
            with open(os.open(f"{folder}/whole", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(read(recording, format, options))
            os.replace(f"{folder}/whole", output)


def as_msgpack(value: object) -> bytes:
    """Each type in its widest form, which every reader takes."""
    if isinstance(value, dict):
        return struct.pack(">BI", 0xDF, len(value)) + b"".join(as_msgpack(it) for pair in value.items() for it in pair)
    if isinstance(value, list):
        return struct.pack(">BI", 0xDD, len(value)) + b"".join(map(as_msgpack, value))
    if isinstance(value, str):
        return struct.pack(">BI", 0xDB, len(value.encode())) + value.encode()
    if isinstance(value, int):
        return struct.pack(">Bq", 0xD3, value) if value < 0 else struct.pack(">BQ", 0xCF, value)
    return b"\xc0" if value is None else struct.pack(">Bd", 0xCB, value)
