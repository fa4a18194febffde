"""The size limits of the corpus readers. Oversized input is read in a child process with a memory limit."""

import gzip
import json
import subprocess
import sys

import openpyxl
import pytest

from pyframe._utils.errors import UsageError
from pyframe.corpora import json_entries, layouts, read_corpus, rows

READ_WITH_MEMORY_LIMIT = """
import resource, sys
from pyframe._utils.errors import UsageError
from pyframe.corpora import read_corpus
resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
try:
    read_corpus(sys.argv[1])
except UsageError as error:
    print(error)
"""
ENTRY = b'{"audio":"a"},'


def write_sparse_workbook(path, last_cell):
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active[last_cell] = "audio", "stray"
    workbook.save(path)


OVERSIZED_FILES = {
    "array.json": (lambda path: path.write_bytes(b"[" + ENTRY * 6_000_000 + b"{}]"), "limit of 1,000,000"),
    "object.json": (lambda path: path.write_bytes(b'{"a":[' + ENTRY * 6_000_000 + b"{}]}"), "10,000,000 characters"),
    "line.csv": (lambda path: path.write_bytes(b"audio\n" + b"a.wav," * 6_000_000), "10,000,000 characters"),
    "bomb.jsonl.gz": (lambda path: path.write_bytes(gzip.compress(b" " * 10**7) * 1000), "limit of 500 MB"),
    "endless.csv": (lambda path: path.symlink_to("/dev/zero"), "limit of 500 MB"),
    "invalid.jsonl": (lambda path: path.write_bytes(b"x\n" * 900_000), "entries before it are invalid"),
    "sparse.xlsx": (lambda path: write_sparse_workbook(path, "CB1048576"), "MB of memory"),
    "last_cell.xlsx": (lambda path: write_sparse_workbook(path, "XFD1048576"), "MB of memory"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
@pytest.mark.parametrize("name", OVERSIZED_FILES)
def test_oversized_input_is_refused_in_one_line(tmp_path, name):
    write_file, cause = OVERSIZED_FILES[name]
    write_file(tmp_path / name)
    command = [sys.executable, "-c", READ_WITH_MEMORY_LIMIT, tmp_path / name]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    (tmp_path / name).unlink()
    assert process.stderr == "" and cause in process.stdout and process.stdout.count("\n") == 1


@pytest.mark.parametrize(
    ("name", "format_file"),
    [
        ("a.json", lambda count: json.dumps([{"audio": "a.wav", "text": "red sun"}] * count, indent=2)),
        ("a.jsonl", lambda count: '{\n"audio": "a.wav", "text": "red sun"\n}\n\n' * count),
        ("a.csv", lambda count: "audio,text\n" + 'a.wav,"red\nsun"\n\n,\n' * count),
    ],
)
def test_entry_limit_counts_entries_not_lines(tmp_path, monkeypatch, name, format_file):
    for module in layouts, rows, json_entries:
        monkeypatch.setattr(module, "MAX_ENTRY_COUNT", 100)
    (tmp_path / name).write_text(format_file(100))
    assert [utterance.text.split() for utterance in read_corpus(tmp_path / name)] == [["red", "sun"]] * 100
    (tmp_path / name).write_text(format_file(101))
    with pytest.raises(UsageError, match="more entries than the limit of 100"):
        read_corpus(tmp_path / name)


def test_json_entry_is_independent_of_the_window_boundary(tmp_path):
    entries = [{"audio": "a.wav", "text": "a" * length + "😀", "end": 12.5, "x": False} for length in range(1970, 2050)]
    (tmp_path / "a.json").write_text(json.dumps(entries))
    assert [(entry.text, entry.end) for entry in read_corpus(tmp_path / "a.json")] == [
        (e["text"], 12.5) for e in entries
    ]
