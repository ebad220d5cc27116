"""`kernlight query`: DuckDB over the tables. Only those that the query names are read, and only their named columns."""

import json
import os
import re
import signal
import sys
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

from kernlight import _rows, _tables

_SETTINGS = {"autoinstall_known_extensions": False, "python_enable_replacements": False}


def _nodes(tree: object) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    for each in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _nodes(each)


def _names_all_its_columns(connection: Any, sql: str) -> bool:
    """False if it may use one that it does not spell out, as through `*`, a natural join or a whole row."""
    tree = json.loads(connection.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()[0][0])
    nodes = list(_nodes(tree))
    tables = [each for each in nodes if each.get("type") == "BASE_TABLE"]
    rows = {str(each.get(key)).lower() for each in tables for key in ("table_name", "alias")}
    return not tree.get("error") and not any(
        each.get("class") in ("STAR", "POSITIONAL_REFERENCE")
        or each.get("type") in ("PIVOT", "SHOW_REF", "TABLE_FUNCTION")
        or each.get("ref_type") == "NATURAL"
        or (each.get("type") == "BASE_TABLE" and each.get("column_name_alias"))
        or (each.get("class") == "COLUMN_REF" and each["column_names"][-1].lower() in rows)
        for each in nodes
    )


def _read(paths: Sequence[str], options: list[str]) -> dict[str, Any]:
    """Warnings go to standard error."""
    told = list[str]()
    tables = _tables.read(paths, told, options)
    for each in told:
        print("kernlight:", each, file=sys.stderr)
    return tables


def _list_tables(connection: Any, paths: Sequence[str], form: str) -> None:
    rows = []
    for name, table in _read(paths, ["--tables= "]).items():
        empty = connection.from_arrow(table)
        if form == "text":
            print(_rows.wrapped(f"{name}: {', '.join(empty.columns)}"))
        rows += [(name, column, str(type)) for column, type in zip(empty.columns, empty.types, strict=True)]
    if form != "text":
        _rows.write(["table", "column", "type"], iter(rows), form)


def _answer(connection: Any, sql: str, paths: Sequence[str], form: str) -> None:
    connection.extract_statements(sql)  # a slip of the pen is told before any file is read
    words = " " + " ".join(set(re.findall(r"\w+", sql.lower(), re.ASCII)))
    options = [f"--tables={words}", *([f"--columns={words}"] if _names_all_its_columns(connection, sql) else [])]
    for name, table in _read(paths, options).items():
        connection.register(name, table)
    result = connection.execute(sql)
    if result.description:
        batches = iter(lambda: result.fetchmany(10_000), [])
        _rows.write([each[0] for each in result.description], (row for batch in batches for row in batch), form)


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    form, sql, *paths = sys.argv[1:]
    try:
        import duckdb
        import pyarrow  # noqa: F401
    except ImportError as error:
        sys.exit(f"kernlight: query needs {error.name or 'DuckDB and pyarrow'}. Run `pip install 'kernlight[tables]'`.")
    sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
    spill = os.path.join(tempfile.gettempdir(), f"kernlight-query-{os.urandom(8).hex()}")
    try:
        with duckdb.connect(config=_SETTINGS | {"temp_directory": spill}) as connection:
            connection.execute("SET enable_progress_bar = false")
            _answer(connection, sql, paths, form) if sql else _list_tables(connection, paths, form)
    except duckdb.Error as error:
        lines = [_rows.spelled_out(each) for each in str(error).splitlines()]
        sys.exit("kernlight: " + "\n".join([*lines, "Without --sql, `kernlight query` lists the tables and columns."]))
    except UnicodeEncodeError:
        sys.exit("kernlight: the query is not valid UTF-8. Spell such a name as the reports show it.")
    except (ValueError, OSError) as error:
        sys.exit(f"kernlight: {error}")
