"""SHA-256 of values and of files."""

import hashlib
import json
import threading
from pathlib import Path
from typing import Any

import numpy as np


def digest(*parts: Any) -> str:
    """Return a cache key of 40 hexadecimal digits for `parts`: arrays, bytes, and JSON-serializable values."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).data)
        else:
            hasher.update(part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode())
        hasher.update(b"\0")
    return hasher.hexdigest()[:40]


def compute_file_checksum(path: Path) -> str:
    """Return the hexadecimal SHA-256 of the regular file at `path`. Raises OSError for any other path."""
    if not path.is_file():  # a pipe can be read only once
        raise OSError(f"{path} is not a file")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class ChecksumMemo:
    """A memoized `compute_file_checksum`, since many entries may share one recording. A copy starts empty."""

    def __init__(self) -> None:
        self._checksums: dict[Path, str] = {}
        self._locks: dict[Path, threading.Lock] = {}

    def compute_checksum(self, path: Path) -> str:
        """Return the checksum of `path`. Each file is read once, in any order of calls and from any thread."""
        with self._locks.setdefault(path, threading.Lock()):
            if path not in self._checksums:
                self._checksums[path] = compute_file_checksum(path)
            return self._checksums[path]

    def __reduce__(self) -> tuple[Any, ...]:
        return ChecksumMemo, ()
