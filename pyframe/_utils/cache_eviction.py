"""Keeps the cache below its size limit, by evicting the least recently used entries."""

import json
import os
import re
import shutil
import stat
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pyframe._utils.cache_entries import (
    ENTRY_SECTION,
    INDEX_SECTION,
    KEY_PATTERN,
    cache_folder,
    create_parents,
    get_section_path,
    read_blocks,
    replace_file,
)
from pyframe._utils.errors import UsageError

#: The default of `PYFRAME_CACHE_GB`. A policy, not a measurement: a size that a laptop's disk can spare.
DEFAULT_LIMIT_GB = 20
#: The name of the temporary file of `replace_file`.
_PARTIAL_NAME_PATTERN = re.compile(r"\.[0-9a-f]{40}\..+\.partial")
#: No entry takes this long to write, so an older partial one belongs to a process that was killed.
_STALE_SECONDS = 3600
#: The coarsest resolution of modification times in common use (FAT).
_TIMESTAMP_SECONDS = 2


class _Entry(NamedTuple):
    last_used: float
    size: int
    key: str


@contextmanager
def retain_entries() -> Iterator[None]:
    """Stop every process from trimming the cache while the block reads entries by path, and trim it afterwards."""
    from filelock import FileLock

    _get_size_limit()  # an invalid limit fails before any work
    with ExitStack() as stack:
        stack.callback(trim_cache)
        with suppress(OSError):
            path = create_parents(cache_folder() / INDEX_SECTION / "locks" / uuid.uuid4().hex)
            lock = FileLock(path, mode=0o600).acquire()
            stack.callback(path.unlink, missing_ok=True)
            stack.enter_context(lock)
        yield


def trim_cache(limit: float | None = None) -> int:
    """Evict the least recently used entries, and delete the partial ones of killed processes.

    Args:
        limit: The maximum size in bytes. None is `PYFRAME_CACHE_GB`, and evicts nothing during `retain_entries`.
            0 clears the cache.

    Returns:
        The size of the remaining entries, in bytes.
    """
    root, max_size = cache_folder(), _get_size_limit() if limit is None else limit
    shards = [path for path in _list_directory(root / ENTRY_SECTION) if re.fullmatch("[0-9a-f]{2}", path.name)]
    shards = [path for path in shards if not path.is_symlink()]
    size = _measure_shards(root, shards)
    if (max_size and size <= max_size) or (limit is None and _is_retained(root)):
        return size
    entries = sorted(entry for shard in shards for entry in _scan_shard(shard, _STALE_SECONDS if max_size else 0)[0])
    size = sum(entry.size for entry in entries)
    for entry in entries:
        if size > max_size or not max_size:
            with suppress(OSError):
                get_section_path(root, ENTRY_SECTION, entry.key).unlink(missing_ok=True)
                size -= entry.size
                get_section_path(root, INDEX_SECTION, entry.key).unlink()
    return size


def _list_directory(directory: Path) -> list[Path]:
    try:
        return list(directory.iterdir())
    except OSError:
        return []


def _measure_shards(root: Path, shards: list[Path]) -> int:
    """Return the total size. Only shards whose modification time changed since the last call are scanned."""
    path = root / INDEX_SECTION / "sizes" / "shards.json"
    try:
        previous = {str(name): int(size) for name, size in json.loads(b"".join(read_blocks(path))).items()}
    except OSError, ValueError, TypeError, AttributeError, OverflowError, RecursionError:
        previous = {}
    current, total = {}, 0
    for shard in shards:
        with suppress(OSError):
            modified = shard.stat().st_mtime
            name = f"{shard.name} {modified}"
            size, is_stable = previous.get(name), time.time() - modified > _TIMESTAMP_SECONDS
            if size is None:
                entries, has_partial = _scan_shard(shard, _STALE_SECONDS)
                size, is_stable = sum(entry.size for entry in entries), is_stable and not has_partial
            total += size
            if is_stable:
                current[name] = size
    if current != previous:
        with suppress(OSError):
            replace_file(create_parents(path), lambda file: file.write(json.dumps(current).encode()))
    return total


def _scan_shard(shard: Path, stale_seconds: float) -> tuple[list[_Entry], bool]:
    """Return the entries, and whether a partial one remains. Stale partial entries and checksums are deleted."""
    entries, has_partial = [], False
    for path in _list_directory(shard):
        with suppress(OSError):  # another process is trimming too, or the cache is read-only
            status = path.lstat()
            if KEY_PATTERN.fullmatch(path.name) and path.name.startswith(shard.name) and stat.S_ISREG(status.st_mode):
                entries.append(_Entry(status.st_mtime, status.st_size, path.name))
            elif _PARTIAL_NAME_PATTERN.fullmatch(path.name):
                if time.time() - status.st_mtime < stale_seconds:
                    has_partial = True
                elif stat.S_ISDIR(status.st_mode):  # as earlier releases left them
                    shutil.rmtree(path)
                else:
                    path.unlink()
    keys = {entry.key for entry in entries}
    for path in _list_directory(shard.parent.parent / INDEX_SECTION / shard.name):
        if path.name not in keys and KEY_PATTERN.fullmatch(path.name) and not (shard / path.name).exists():
            with suppress(OSError):
                path.unlink()
    return entries, has_partial


def _is_retained(root: Path) -> bool:
    from filelock import FileLock, Timeout

    for path in _list_directory(root / INDEX_SECTION / "locks"):
        try:
            with FileLock(path, timeout=0):
                pass
            path.unlink(missing_ok=True)  # its process was killed
        except Timeout:
            return True
        except OSError:
            continue
    return False


def _get_size_limit() -> float:
    setting = os.environ.get("PYFRAME_CACHE_GB") or DEFAULT_LIMIT_GB
    with suppress(ValueError):
        if float(setting) >= 0:
            return float(setting) * 1e9
    raise UsageError(f"PYFRAME_CACHE_GB must be a number of gigabytes, not '{setting}'")
