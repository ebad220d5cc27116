"""`kernlight query`, against the report of the same files."""

import csv
import io
import json
import re
from pathlib import Path

import pytest

from support import ROOT, cli, example, report, strict_json
from traces import Machine

pytest.importorskip("duckdb")

FINETUNE = ROOT / "examples/finetune.klt"
DATA = ROOT / "tests/data"


def rows(sql, *files):
    return strict_json(cli("query", *(files or [FINETUNE]), "--sql", sql, "--format", "json").stdout)


@pytest.mark.parametrize("path", [FINETUNE, DATA / "torch_profiler_gpt2.json.gz", DATA / "foreign/nsys_ddp.sqlite.gz"])
def test_sums_equal_the_reports(path):
    found = rows("SELECT name, count(*) AS n, sum(own_ns) AS ns FROM Kernels GROUP BY name", path)
    assert {row["name"]: (row["n"], row["ns"]) for row in found} == {
        name: (row["count"], row["total_ns"]) for name, row in report(path).kernels.items()
    }


def test_steps_add_up_to_the_budget_and_own_their_kernels():
    steps, expected = rows("SELECT * FROM steps"), report(FINETUNE)["steps"]
    steady = [row for row in steps if row["steady"]]
    assert [row["step"] for row in steps] == list(range(expected["count"])) and steps[0]["duration_ns"] is None
    assert {each["part"]: sum(row[each["part"] + "_ns"] for row in steady) for each in expected["budget"]} == {
        each["part"]: each["total_ns"] for each in expected["budget"]
    }
    assert [steps[row["index"]]["duration_ns"] for row in expected["slow"]] == [
        row["duration_ns"] for row in expected["slow"]
    ]
    by_kernels = rows("SELECT step, sum(own_ns) AS ns FROM kernels WHERE step > 0 GROUP BY step ORDER BY step")
    assert [row["ns"] for row in by_kernels] == pytest.approx([row["compute_ns"] for row in steady], rel=0.001)


def test_kernels_have_their_modules():
    (row,) = rows(
        "SELECT sum(own_ns) FILTER (backward) AS backward FROM (SELECT own_ns, module, backward FROM kernels "
        "UNION ALL SELECT duration_ns, module, backward FROM transfers) WHERE module = 'lm_head'"
    )
    assert [row["backward"]] == [
        each["backward_gpu_ns"] for each in report(FINETUNE)["modules"] if each["path"] == "lm_head"
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM (SELECT DISTINCT * FROM kernels)",
        "SELECT count(*) FROM (SELECT DISTINCT COLUMNS('.*') FROM kernels)",
        "SELECT count(DISTINCT k) FROM kernels AS k",
        "SELECT count(*) FROM kernels NATURAL JOIN kernels AS again",
        "SELECT count(DISTINCT e) FROM kernels AS k(a, b, c, d, e)",
        "SELECT count(DISTINCT #5) FROM kernels",
        "CREATE TABLE t AS FROM kernels; SELECT count(DISTINCT t) FROM t",
        "SELECT count(*) FROM (DESCRIBE kernels)",
        "WITH k AS (SELECT name FROM kernels) SELECT count(*) FROM k, k AS again",
    ],
)
def test_leaving_out_unnamed_columns_changes_no_answer(sql):
    import duckdb

    import kernlight

    with duckdb.connect() as whole:
        whole.register("kernels", kernlight.load(DATA / "triton.klt")["kernels"])
        ((expected,),) = whole.execute(sql).fetchall()
    assert [list(row.values()) for row in rows(sql, DATA / "triton.klt")] == [[expected]]


def test_without_sql_it_lists_tables_and_columns():
    listed = strict_json(cli("query", FINETUNE, "--format", "json").stdout)
    assert {"table": "kernels", "column": "duration_ns", "type": "BIGINT"} in listed
    tables = {"kernels", "transfers", "scopes", "operators", "steps", "allocations", "collectives", "samples", "stalls"}
    assert tables < {row["table"] for row in listed} == set(re.findall(r"^(\w+):", cli("query", FINETUNE).stdout, re.M))


def test_names_stay_text_in_every_format():
    names = ["=1+1", "a\x1b[31m\nb", 'x";DROP,', "ü"]
    machine = Machine()
    for name in names:
        machine.launch(name, 1)
    sql = "SELECT name, name, -1 AS n, 'nan'::DOUBLE AS x, [1.5] AS l FROM kernels"
    assert rows(sql, machine.save()) == [{"name": it, "name_1": it, "n": -1, "x": None, "l": [1.5]} for it in names]
    table = list(csv.reader(io.StringIO(cli("query", "trace.json", "--sql", sql, "--format", "csv").stdout)))
    assert [row[0] for row in table] == ["name", "'=1+1", r"a\x1b[31m\nb", 'x";DROP,', "ü"] and table[1][2] == "-1"
    text = cli("query", "trace.json", "--sql", sql).stdout
    assert "\x1b" not in text and len(text.splitlines()) == 5
    assert rows("SELECT name FROM kernels WHERE false", "trace.json") == []


def test_warnings_go_to_standard_error():
    Path("cut.klt").write_bytes(FINETUNE.read_bytes()[:200_000])
    done = cli("query", "cut.klt", "--sql", "SELECT count(*) AS n FROM kernels", "--format", "json")
    assert json.loads(done.stdout)[0]["n"] > 0 and done.stderr == cli("report", "cut.klt").stderr != ""


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ([FINETUNE, "--sql", "SELEC 1"], 1, "syntax error"),
        ([FINETUNE, "--sql", "SELECT duration FROM kernels"], 1, "lists the tables and columns"),
        ([FINETUNE, "--sql", " "], 2, "--sql is empty"),
        (["absent.klt", "--sql", "SELECT 1"], 1, "cannot read absent.klt"),
    ],
)
def test_a_mistake_is_named(arguments, status, said):
    done = cli("query", *arguments, status=status)
    assert said in done.stderr and "Traceback" not in done.stderr and done.stdout == ""


@pytest.mark.parametrize("module", ["duckdb", "pyarrow"])
def test_without_the_extra_it_names_the_install_command(module, monkeypatch, tmp_path):
    Path("sitecustomize.py").write_text(f"import sys; sys.modules['{module}'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    assert "pip install 'kernlight[tables]'" in cli("query", FINETUNE, "--sql", "SELECT 1", status=1).stderr


@pytest.mark.parametrize("number", range(10))
def test_the_manuals_queries_have_answers(number):
    found = rows(example("queries.md", "sql", number), FINETUNE if number < 9 else DATA / "memory/large_logits.klt")
    assert len(found) > 1 and all(any(row[column] is not None for row in found) for column in found[0])
