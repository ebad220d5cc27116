"""The installed package, as programs outside the checkout use it."""

import ast
import re
import shutil
import sys
from pathlib import Path

import pytest

import kernlight
from support import ROOT, cli, execute, report

PACKAGE = Path(kernlight.__file__).parent
LIBRARY = PACKAGE / "lib/libkernlight.so"


@pytest.mark.skipif(not (PACKAGE / "lib/cmake").exists(), reason="needs the installed package, which ./dev test uses")
def test_a_cpp_program_finds_the_package_wherever_it_was_moved():
    shutil.copytree(PACKAGE, "moved/kernlight")
    if (bundled := PACKAGE.parent / "kernlight.libs").exists():
        shutil.copytree(bundled, "moved/kernlight.libs")
    execute("cmake", "-S", ROOT / "tests/consumer", "-B", "build", f"-Dkernlight_ROOT={Path.cwd()}/moved/kernlight")
    execute("cmake", "--build", "build", "-j2")
    execute("build/scopes")
    assert report("run.klt").column("metrics") == {"step": {"flops": 6e9}, "step/solve": {}}
    cli("run", "--", "build/scopes")
    assert report().column("count") == {"step": 3, "step/solve": 3}


def test_a_second_copy_of_the_library_joins_the_first():
    shutil.copy(LIBRARY, "libkernlight-copy.so")
    code = "import ctypes; ctypes.CDLL('./libkernlight-copy.so')._ZN9kernlight8finalizeEv()"
    env = {"LD_LIBRARY_PATH": str(PACKAGE.parent / "kernlight.libs")}
    ended = "assert not kernlight._native.sessions()"
    execute(sys.executable, "-c", f"import kernlight; kernlight.start(); {code}; {ended}", env=env)
    assert report()["complete"]


def test_the_library_exports_only_its_own_symbols_and_needs_only_zstd():
    symbols = execute("nm", "-DC", "--defined-only", LIBRARY).stdout.splitlines()
    assert [
        line for line in symbols if not re.search(r"^\w+ \w ((\w+ )+for )?(kernlight|InitializeInjection)", line)
    ] == []
    needed = set(re.findall(r"NEEDED.*\[([a-z+_]+)", execute("readelf", "-d", LIBRARY).stdout))
    assert needed <= {"libzstd", "libstdc++", "libm", "libgcc_s", "libc", "libdl", "libpthread", "ld"}


def test_importing_loads_no_framework_and_starts_no_thread():
    code = (
        "import os, sys, kernlight; print(len(os.listdir('/proc/self/task')), {'torch', 'triton'} & set(sys.modules))"
    )
    assert execute(sys.executable, "-c", code).stdout == "1 set()\n"


def test_the_stub_declares_what_the_native_module_has():
    stub = ast.parse((PACKAGE / "_native.pyi").read_text())
    declared = {node.name for node in stub.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    assert declared == {name for name in dir(kernlight._native) if not name.startswith("_")}


@pytest.mark.skipif(not (PACKAGE.parent / "kernlight.libs").exists(), reason="needs the wheel, which ./dev test uses")
def test_the_wheel_has_its_licences_and_needs_no_new_glibc():
    bundled = {"cli11", "fmt", "nanobind", "protozero", "robin_map", "sqlite", "xxhash", "zlib", "zstd"}
    assert bundled <= {each.stem for each in (PACKAGE / "licenses").iterdir() if each.stat().st_size > 300}
    if (PACKAGE / "licenses/libstdc++.txt").exists():  # it was built with the toolchain of packaging/portable.sh
        files = [PACKAGE / "bin/kernlight", *PACKAGE.rglob("*.so"), *PACKAGE.parent.glob("kernlight.libs/*")]
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", execute("readelf", "-V", *files).stdout))) <= 28
