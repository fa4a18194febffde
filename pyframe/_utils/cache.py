"""A disk cache whose keys hash the inputs, settings and code of a value, so that a stale entry is never a hit."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pyframe._utils.cache_entries import (
    ENTRY_SECTION,
    cache_folder,
    get_section_path,
    read_blocks,
    verify_entry,
    write_entry,
)
from pyframe._utils.cache_eviction import retain_entries, trim_cache
from pyframe._utils.code_hash import hash_pyframe
from pyframe._utils.errors import UsageError
from pyframe._utils.exception_messages import describe_os_error
from pyframe._utils.hashing import ChecksumMemo, compute_file_checksum, digest

__all__ = [
    "ChecksumMemo",
    "cache_folder",
    "cached_bytes",
    "cached_file",
    "compute_file_checksum",
    "digest",
    "find_entry",
    "get_entry_path",
    "hash_file",
    "load_or_compute_array_file",
    "retain_entries",
    "trim_cache",
]

#: A smaller file is hashed in less time than start-up varies by.
_MIN_MEMOIZED_BYTES = 10**7


def hash_file(path: Path) -> str:
    """Return the SHA-256 of the file at `path`. That of a large file is cached until its inode or timestamps change."""
    status = path.stat()
    if status.st_size < _MIN_MEMOIZED_BYTES:
        return compute_file_checksum(path)
    key = digest("sha256", str(path.resolve()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return cached_bytes(key, lambda: compute_file_checksum(path).encode()).decode()


def get_entry_path(key: str) -> Path:
    """Return the path of the entry under `key`, which may be any string. The entry need not exist."""
    return get_section_path(cache_folder(), ENTRY_SECTION, key)


def find_entry(key: str) -> Path | None:
    """Return the file of the intact entry under `key`, or None for a cache miss."""
    for root in (cache_folder(), *(Path(directory.name) for directory in _fallback_directories)):
        with suppress(OSError):
            path = get_section_path(root, ENTRY_SECTION, key)
            if verify_entry(root, key, read_blocks(path)):
                return path
    return None


def cached_bytes(key: str, compute: Callable[[], bytes]) -> bytes:
    """Return the result of `compute`, from the cache if the same code of pyframe has stored it under `key`."""
    root, key = cache_folder(), digest(key, hash_pyframe())
    with suppress(OSError):
        data = b"".join(read_blocks(get_section_path(root, ENTRY_SECTION, key), -1))
        if verify_entry(root, key, [data]):
            return data
    data = compute()
    with suppress(OSError):
        write_entry(root, key, lambda file: file.write(data))
    return data


def cached_file(key: str, write: Callable[[Any], object]) -> Path:
    """Return the file under `key`. On a cache miss, `write` is given an open binary file to fill.

    If the cache is read-only or full, `write` is called again for a temporary file that lasts until the process exits.
    """
    if path := find_entry(key):
        return path
    try:
        return write_entry(cache_folder(), key, write)
    except OSError as cache_error:
        try:
            return write_entry(_create_fallback_directory(), key, write)
        except OSError as error:
            raise UsageError(
                f"cannot write to the cache {cache_folder()} ({describe_os_error(cache_error)}) or to the "
                "temporary directory "
                f"({describe_os_error(error)}): set PYFRAME_CACHE to a writable directory with free space"
            ) from error


def load_or_compute_array_file(key: str, compute: Callable[[], np.ndarray]) -> Path:
    """Return the `.npy` file under `key`. On a cache miss, `compute` is called once for the array."""
    compute_once = cache(compute)
    return cached_file(key, lambda file: np.save(file, compute_once()))


_fallback_directories: list[tempfile.TemporaryDirectory[str]] = []


def _create_fallback_directory() -> Path:
    if not _fallback_directories:
        _fallback_directories.append(tempfile.TemporaryDirectory(prefix="pyframe-", ignore_cleanup_errors=True))
    return Path(_fallback_directories[0].name)
