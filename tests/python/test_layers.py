"""The code keeps to the table in docs/architecture.md, and has no cycles."""

import ast
import graphlib
import re

from support import ROOT

PACKAGE = ROOT / "python/kernlight"


def allowed():
    """For each folder, the folders and single headers that its row names."""
    rows = re.findall(r"^\| `(?:src/)?([\w/]+)/` \|.*\| (.*) \|$", (ROOT / "docs/architecture.md").read_text(), re.M)
    return {folder: set(re.findall(r"`([\w/.]+)`", uses)) for folder, uses in rows}


def test_each_folder_includes_only_what_it_may_use_and_uses_all_of_that():
    table = allowed()
    for folder in [*(ROOT / "src").glob("*/"), ROOT / "python/native"]:
        if not folder.is_dir():
            continue
        name = folder.name if folder.parent.name == "src" else "python/native"
        texts = [file.read_text() for file in folder.rglob("*pp")]
        headers = {header for text in texts for header in re.findall(r'^#include "(\w+/.*)"', text, re.M)}
        used = {each if each in table[name] else each.split("/")[0] for each in headers}
        everyones = {name, "text", "sync", "format"}
        assert used - everyones == table[name] - everyones, name


def test_no_folder_uses_itself_through_others():
    table = {name: {each.split("/")[0] for each in uses} for name, uses in allowed().items()}
    order = list(graphlib.TopologicalSorter(table).static_order())
    assert order.index("stream") < order.index("topics") < order.index("cli") and "topics" not in table["report"]


def imports_of(file, modules):
    """Also those within functions, but not those for type checkers."""
    nodes = [ast.parse(file.read_text())]
    for node in nodes:
        is_for_types = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
        nodes += node.orelse if is_for_types else ast.iter_child_nodes(node)
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        if isinstance(node, ast.ImportFrom):
            for each in node.names:
                yield f"{node.module}.{each.name}" if f"{node.module}.{each.name}" in modules else node.module


def test_no_python_module_imports_itself_through_others():
    parts = {file: file.relative_to(PACKAGE.parent).with_suffix("").parts for file in PACKAGE.rglob("*.py*")}
    modules = {".".join(each).removesuffix(".__init__"): file for file, each in parts.items() if file.suffix != ".pyc"}
    graph = {name: set(imports_of(file, modules)) & modules.keys() for name, file in modules.items()}
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("kernlight._native") < order.index("kernlight._sessions") < order.index("kernlight")
