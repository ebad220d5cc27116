"""Recordings as Arrow tables. src/export/batches.hpp describes what `kernlight tables` sends."""

import collections
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

from kernlight.__main__ import PROGRAM

_NO_PYARROW = "tables need pyarrow. Run `pip install 'kernlight[tables]'`."

try:
    import pyarrow as pa
except ImportError:
    pa = None  # `from kernlight import *` must work without it


def _read_column(stream: IO[bytes], rows: int, type: str, texts: list[str]) -> Any:
    def read(kind: Any, validity: Any = None) -> Any:
        return pa.Array.from_buffers(kind, rows, [validity, pa.py_buffer(stream.read(rows * kind.byte_width))])

    valid = read(pa.int8()).cast(pa.bool_()).buffers()[1]
    if type == "text":
        return pa.DictionaryArray.from_arrays(read(pa.int32(), valid), pa.array(texts, pa.string()))
    values = read(pa.float64() if type == "real" else pa.int64(), valid)
    return values.cast(pa.bool_()) if type == "bool" else values


def _batches(paths: Sequence[str], told: list[str], options: Sequence[str] = ()) -> Iterator[tuple[str, Any]]:
    """Each with the name of its table. Warnings are added to `told` at the end."""
    if pa is None:
        raise ImportError(_NO_PYARROW)
    with tempfile.TemporaryFile() as errors:
        command = [PROGRAM, "tables", *options, "--", *paths]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, pipesize=1 << 20) as reader:
            assert reader.stdout is not None
            for line in reader.stdout:
                head = json.loads(line)
                columns = {each.pop("name"): each for each in head["columns"]}
                arrays = {name: _read_column(reader.stdout, head["rows"], **each) for name, each in columns.items()}
                yield head["table"], pa.table(arrays)
        errors.seek(0)
        told += [each.removeprefix("kernlight: ") for each in errors.read().decode(errors="replace").splitlines()]
    if reader.returncode != 0:
        raise (ValueError if all(map(os.path.exists, paths)) else FileNotFoundError)(" ".join(told))


def read(paths: Sequence[str], told: list[str], options: Sequence[str] = ()) -> dict[str, Any]:
    """Each batch keeps a dictionary of its own."""
    parts = collections.defaultdict(list)
    for name, batch in _batches(paths, told, options):
        parts[name].append(batch)
    return {name: pa.concat_tables(parts[name]) for name in sorted(parts)}


def load(*paths: str | os.PathLike[str]) -> dict[str, Any]:
    """Recordings, other tools' traces or folders of them, as a `pyarrow.Table` for each kind of record.

    `load("run.klt")["kernels"]` has a row for each launch. What the files lack is told as a `RuntimeWarning`.
    """
    if not paths:
        raise TypeError("load needs the path of a recording, or of a folder of them.")
    told = list[str]()
    tables = read([os.fspath(each) for each in paths], told)
    for each in told:
        warnings.warn(each.removeprefix("warning: "), RuntimeWarning, stacklevel=2)
    return {name: table.unify_dictionaries() for name, table in tables.items()}


def _write_parquet(paths: Sequence[str], new_file: Callable[[str], IO[bytes]], told: list[str]) -> None:
    from pyarrow import parquet

    with contextlib.ExitStack() as stack:
        writers: dict[str, Any] = {}
        for name, batch in _batches(paths, told):
            if name not in writers:
                writer = parquet.ParquetWriter(new_file(f"{name}.parquet"), batch.schema, compression="zstd")
                writers[name] = stack.enter_context(writer)
            writers[name].write_table(batch)


def _is_same_table(path: str, new: IO[bytes]) -> bool:
    """Whether an earlier export wrote it. Later versions only append columns."""
    from pyarrow import parquet

    try:
        earlier = parquet.read_schema(path).names
    except (OSError, pa.ArrowException):
        return False
    return not os.path.islink(path) and len(earlier) > 1 and earlier == parquet.read_schema(new).names[: len(earlier)]


def _publish(files: dict[str, IO[bytes]], folder: str) -> None:
    """Signals wait until this is done."""
    waiting: list[int] = []
    interrupts = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
    handlers = {each: signal.signal(each, lambda number, _: waiting.append(number)) for each in interrupts}
    try:
        is_new = not os.path.exists(folder)
        with tempfile.TemporaryDirectory(prefix=".kernlight-", dir=os.path.dirname(folder) if is_new else folder) as at:
            for name, file in files.items():
                file.seek(0)
                with open(os.path.join(at, name), "wb") as named:
                    shutil.copyfileobj(file, named)
            if is_new:
                os.rename(at, folder)
            for name in [] if is_new else files:
                os.replace(os.path.join(at, name), os.path.join(folder, name))
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for each in waiting:
            signal.raise_signal(each)


def _export(paths: Sequence[str], given: str, told: list[str]) -> None:
    folder = os.path.realpath(given)
    exists = os.path.exists(folder)
    earlier = os.listdir(folder) if exists else []
    foreign = [each for each in earlier if not each.endswith(".parquet")]
    with contextlib.ExitStack() as stack:
        files: dict[str, IO[bytes]] = {}

        def new_file(name: str) -> IO[bytes]:
            files[name] = stack.enter_context(tempfile.TemporaryFile(dir=folder if exists else os.path.dirname(folder)))
            return files[name]

        if not foreign:
            _write_parquet(paths, new_file, told)
            foreign = [
                each for each in earlier if each not in files or not _is_same_table(f"{folder}/{each}", files[each])
            ]
        if foreign:
            raise ValueError(
                f"{given} holds other files than an earlier export, such as {min(foreign)}. Give -o a new folder."
            )
        _publish(files, folder)


def main() -> None:
    """`export --to parquet`. The tables have no names until all are whole, so an interruption leaves nothing."""
    if pa is None:
        sys.exit(f"kernlight: {_NO_PYARROW}")
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    given, *paths = sys.argv[1:]
    told = list[str]()
    try:
        _export(paths, given, told)
    except (ValueError, OSError) as error:
        is_ours = getattr(error, "strerror", None) is None
        sys.exit(
            f"kernlight: {error}" if is_ours else f"kernlight: cannot write {given}: {error}. Choose another folder."
        )
    for each in told:
        print("kernlight:", each, file=sys.stderr)
