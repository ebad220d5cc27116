import os

import pytest

pytest.register_assert_rewrite("support", "expectations", "collective_checks")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def test_modules(monkeypatch, tmp_path):
    """Programs can import the modules of this folder, and Triton and Inductor start with empty caches."""
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(__file__), prepend=":")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton-cache"))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor-cache"))
