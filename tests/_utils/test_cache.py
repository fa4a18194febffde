"""The cache's integrity, privacy and eviction, and the code hashes in its keys."""

import os
import resource
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import pyframe
from pyframe._utils import cache, cache_eviction, code_hash
from pyframe._utils.cache import (
    cached_bytes,
    cached_file,
    get_entry_path,
    load_or_compute_array_file,
    retain_entries,
    trim_cache,
)
from pyframe.plugin.components import ComponentId, Role
from pyframe.plugin.recipe import Recipe
from pyframe.plugin.registry import Registry

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL_MODEL = Path(__file__).parents[1] / "models" / "format-2"


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("PYFRAME_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_fallback_directories", [])
    return tmp_path / "cache"


def write_entry(key, data=b"content"):
    return cached_file(key, lambda file: file.write(data))


@contextmanager
def limit_file_size(max_bytes):
    """Writes fail as on a full disk, for root too."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def swap_entry(path):
    other = write_entry("other", b"CONTENT")
    for section in ("entries", ".pyframe-index"):
        directory = path.parents[2] / section
        shutil.copy(directory / other.parent.name / other.name, directory / path.parent.name / path.name)


DAMAGE = {
    "truncated": lambda path: path.write_bytes(b"cont"),
    "flipped": lambda path: path.write_bytes(b"cOntent"),
    "swapped": swap_entry,
    "fifo": lambda path: (path.unlink(), os.mkfifo(path)),
    "symlink": lambda path: (path.unlink(), path.symlink_to("/dev/zero")),
    "directory": lambda path: (path.unlink(), path.mkdir()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_entry_is_a_cache_miss(damage):
    DAMAGE[damage](write_entry("key"))
    assert write_entry("key").read_bytes() == b"content"
    assert write_entry("key", b"not written").read_bytes() == b"content"


def test_entries_are_private(root):
    (root / "entries").mkdir(0o755, parents=True)
    path = write_entry("../../key")
    assert path.is_relative_to(root / "entries") and ".." not in path.parts
    assert [each.stat().st_mode & 0o777 for each in (path, *path.parents[:2])] == [0o600, 0o700, 0o700]


def test_score_is_the_same_with_a_corrupt_full_or_unwritable_cache(root):
    def score_clip():
        return pyframe.load(SMALL_MODEL).score(EXAMPLES / "sun.wav", "sun")

    expected = score_clip()
    entries = list(root.glob("entries/*/*"))
    assert entries
    for path in entries:
        path.write_bytes(path.read_bytes()[:100])
    assert score_clip() == expected
    shutil.rmtree(root)
    with limit_file_size(100):
        assert score_clip() == expected
    assert not list(root.glob("entries/*/*")) and not list(root.glob("entries/*/.*"))
    shutil.rmtree(root)
    root.touch()
    assert score_clip() == expected and trim_cache() == 0


def test_compare_is_the_same_with_a_corrupt_or_unwritable_cache(root):
    corpus = pyframe.read_corpus(EXAMPLES / "corpus" / "manifest.jsonl")
    test = [entry for entry in corpus if entry.speaker == "synthetic-low"][:2]
    train = [entry for entry in corpus if entry.speaker == "synthetic-high"][:4]

    def run_comparison(name):
        output = root.with_name(name)
        pyframe.compare(train, test, output=output, model="default", scorers=["gop"])
        return [(output / f"{table}.csv").read_text() for table in ("results", "phones", "attributes")]

    expected = run_comparison("cold")
    for path in root.glob("entries/*/*"):
        path.write_bytes(path.read_bytes()[:-5] + b"wrong")
    assert run_comparison("corrupt") == expected
    shutil.rmtree(root)
    root.touch()
    assert run_comparison("unwritable") == expected


def test_array_is_computed_once_for_an_unwritable_cache_and_a_full_disk_is_named(root):
    root.touch()
    arrays = [np.arange(3)]
    assert np.load(load_or_compute_array_file("key", arrays.pop)).tolist() == [0, 1, 2]
    with limit_file_size(10), pytest.raises(pyframe.UsageError, match=r"cannot write to the cache.*file too large"):
        write_entry("large", bytes(1000))


def test_clear_deletes_only_own_entries(root, tmp_path):
    entry = write_entry("key")
    (tmp_path / "outside").mkdir()
    (root / "entries" / "00").symlink_to(tmp_path / "outside")
    foreign = [root / "entries/2024/jan.txt", entry.with_name("jan.txt"), root / "entries/00" / ("0" * 40)]
    partial = [entry.with_name(f".{entry.name}.abc.partial"), entry.with_name(f".{entry.name}.0.x.partial") / "new"]
    for path in (*foreign, *partial):
        path.parent.mkdir(exist_ok=True)
        path.write_text("data")
    assert trim_cache(0) == 0
    assert all(map(Path.exists, foreign)) and not any(map(Path.exists, [entry, *partial]))


def test_trim_deletes_stale_partial_entries_and_keeps_fresh_ones():
    entry = write_entry("key")
    stale, fresh = (entry.with_name(f".{entry.name}.{name}.partial") for name in "ab")
    stale.touch()
    fresh.touch()
    os.utime(stale, (0, 0))
    assert trim_cache() == 7 and [stale.exists(), fresh.exists()] == [False, True]


def test_trim_scans_only_changed_shards(monkeypatch):
    for key in "abc":
        os.utime(write_entry(key).parent, (0, 0))
    assert trim_cache() == 21
    scanned, scan_shard = [], cache_eviction._scan_shard
    monkeypatch.setattr(
        cache_eviction, "_scan_shard", lambda shard, age: scanned.append(shard) or scan_shard(shard, age)
    )
    added = write_entry("d")
    assert trim_cache() == 28 and scanned == [added.parent]


def test_nothing_is_evicted_during_training(monkeypatch):
    monkeypatch.setenv("PYFRAME_CACHE_GB", "1e-9")
    with retain_entries():
        write_entry("key")
        assert trim_cache() == 7
    assert not get_entry_path("key").exists()


def test_cached_bytes_depend_on_the_code_of_pyframe(monkeypatch):
    assert cached_bytes("key", lambda: b"old") == cached_bytes("key", lambda: b"new") == b"old"
    monkeypatch.setattr(cache, "hash_pyframe", lambda: "edited")
    assert cached_bytes("key", lambda: b"new") == b"new"


def test_large_file_is_hashed_once_until_it_changes(tmp_path, monkeypatch):
    (path := tmp_path / "weights").write_bytes(bytes(10**7))
    hashed, compute_file_checksum = [], cache.compute_file_checksum
    monkeypatch.setattr(cache, "compute_file_checksum", lambda path: hashed.append(path) or compute_file_checksum(path))
    first, status = cache.hash_file(path), path.stat()
    assert cache.hash_file(path) == first and len(hashed) == 1
    with path.open("r+b") as file:
        file.write(b"x")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert cache.hash_file(path) == compute_file_checksum(path) != first


def test_key_covers_local_modules_that_a_plugin_imports_indirectly(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "outer_helper.py").write_text("def run():\n    import inner_helper\n")
    (tmp_path / "mine.py").write_text(
        "from pyframe.plugin import Scorer\n"
        "class Mine(Scorer):\n    def score(self, segments):\n        from outer_helper import run\n"
    )
    recipe = Recipe.from_dict({"feature": {"plugin": "mfcc"}, "detectors": {"phones": {}}, "scorers": {"Mine": {}}})

    def compute_key(file, source):
        (tmp_path / file).write_text(source)
        registry = Registry([tmp_path / "mine.py"])
        component = ComponentId(Role.SCORER, "Mine")
        return recipe.compute_plugin_key(component, recipe.create_plugin(component, registry), registry)

    first = compute_key("inner_helper.py", "SCALE = 1")
    assert compute_key("unrelated.py", "SCALE = 3") == first != compute_key("inner_helper.py", "SCALE = 2")


def test_feature_key_covers_only_imported_modules_of_pyframe(tmp_path, monkeypatch):
    from pyframe.builtin.features.whisper import WhisperEncoder

    package = Path(pyframe.__file__).parent
    copy = shutil.copytree(package, tmp_path / "pyframe", ignore=shutil.ignore_patterns("default_model", "__pycache__"))
    monkeypatch.setattr(code_hash, "_PYFRAME_DIRECTORY", copy)

    def compute_keys(edited):
        with (copy / edited).open("a") as file:
            file.write("# edited\n")
        code_hash._read_pyframe_module.cache_clear()
        return code_hash.hash_code([WhisperEncoder], imports_only=True), code_hash.hash_pyframe.__wrapped__()

    first, second, third = map(compute_keys, ["py.typed", "training/pipeline.py", "builtin/onnx_graph.py"])
    assert first[0] == second[0] != third[0] and first[1] != second[1] != third[1]
