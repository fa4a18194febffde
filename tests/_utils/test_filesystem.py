"""Atomic replacement of files and directories."""

import subprocess
import sys

import pytest

from pyframe._utils.filesystem import open_atomic_directory, open_atomic_file


def read_tree(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def run_in_subprocess(code, path):
    code = f"import os, sys\nfrom pyframe._utils.filesystem import *\npath = sys.argv[1]\n{code}"
    return subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)


def write_directory(path, text):
    with open_atomic_directory(path, owned=["old"]) as directory:
        (directory / text).write_text(text)


def test_kill_keeps_earlier_directory_and_next_write_removes_staging(tmp_path):
    write_directory(output := tmp_path / "model [1]", "old")
    assert (
        run_in_subprocess(
            "with open_atomic_directory(path) as new:\n (new / 'half').touch()\n os._exit(9)", output
        ).returncode
        == 9
    )
    assert read_tree(output) == {output / "old": b"old"} and len(list(tmp_path.iterdir())) == 2
    write_directory(output, "new")
    assert read_tree(tmp_path) == {output / "new": b"new"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
def test_full_disk_is_usage_error_and_keeps_earlier_file(tmp_path):
    (output := tmp_path / "a.csv").write_text("old")
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
    process = run_in_subprocess(limit + "with open_atomic_file(path) as file:\n file.write('x' * 2000)", output)
    assert "UsageError: cannot write" in process.stderr and read_tree(tmp_path) == {output: b"old"}


def test_interrupted_rename_restores_earlier_directory(tmp_path, monkeypatch):
    write_directory(output := tmp_path / "model", "old")
    rename = type(output).rename
    monkeypatch.setattr(type(output), "rename", lambda path, to: sys.exit() if path.name == "new" else rename(path, to))
    with pytest.raises(SystemExit):
        write_directory(output, "new")
    assert read_tree(tmp_path) == {output / "old": b"old"}


def test_concurrent_writers_have_separate_staging_files(tmp_path):
    with open_atomic_file(output := tmp_path / "a", "wb") as first:
        with open_atomic_file(output) as second:
            second.write("second")
        first.write(b"first")
    assert read_tree(tmp_path) == {output: b"first"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_links_and_permissions_are_kept(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    with open_atomic_file(link) as file:
        file.write("new")
    assert link.is_symlink() and real.read_text() == "new" and real.stat().st_mode & 0o777 == 0o600
