import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import pyframe
from pyframe.plugin.registry import KINDS, Registry
from tests.testing.sample_plugins import (
    invoke_cli,
)


@pytest.mark.parametrize("kind", KINDS)
def test_scaffolded_plugin_passes_checks(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert invoke_cli("plugins", "new", "Big-idea_2", "--kind", kind).exit_code == 0
    project = tomllib.loads(Path("Big-idea_2/pyproject.toml").read_text())["project"]
    (module,) = project["entry-points"]["pyframe"].values()
    assert "pyframe-speech" in project["dependencies"] and "pyframe" not in project["dependencies"]
    checked = invoke_cli("plugins", "check", "Big-idea_2", "--plugin", f"Big-idea_2/{module}.py")
    assert checked.exit_code == 0 and f"The {kind} Big-idea_2" in checked.stdout


def test_scaffolded_package_installs_and_passes_its_test(tmp_path, monkeypatch):
    uv = shutil.which("uv") or pytest.skip("uv is not installed")
    monkeypatch.chdir(tmp_path)
    invoke_cli("plugins", "new", "idea")
    subprocess.run([uv, "pip", "install", "--python", sys.executable, "--no-deps", "--target", "site", "./idea"])
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run([sys.executable, "-m", "pytest", "idea"], env=environment, check=True)
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert Registry().get_entry("scorer", "idea").package == "pyframe-idea"


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("../up", "scorer", "cannot name"),
        ("2nd", "scorer", "cannot name"),
        ("gop", "scorer", "already has a scorer"),
        ("mine", "scorer", "already exists"),
        ("idea", "scorrer", "Did you mean 'scorer'"),
    ],
)
def test_new_refuses_and_writes_nothing(name, kind, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine/work").mkdir(parents=True)
    with pytest.raises(pyframe.UsageError, match=message):
        invoke_cli("plugins", "new", name, "--kind", kind)
    assert [path.name for path in tmp_path.rglob("*")] == ["mine", "work"]
