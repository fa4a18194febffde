"""The files of the cache: their paths, their checksums, and how they are written.

    entries/ab/ab12...          an entry: 40 hexadecimal digits, under the first two
    .pyframe-index/ab/ab12...   its checksum, which covers its key too

Only such names belong to pyframe, and only their owner can read them. An entry that is truncated, corrupt or under
another key is a cache miss, and a cache that cannot be written is bypassed.
"""

import os
import re
import stat
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from pyframe._utils.hashing import digest

#: The two subdirectories of the cache, as shown above.
ENTRY_SECTION, INDEX_SECTION = "entries", ".pyframe-index"
#: What `digest` returns.
KEY_PATTERN = re.compile("[0-9a-f]{40}")


def cache_folder() -> Path:
    """Return the cache directory: `PYFRAME_CACHE`, or the platform's default. It is safe to delete."""
    return Path(os.environ.get("PYFRAME_CACHE") or user_cache_path("pyframe"))


def get_section_path(root: Path, section: str, key: str) -> Path:
    """Return the path of `key`, which may be any string, in the subdirectory `section` of the cache at `root`."""
    name = key if KEY_PATTERN.fullmatch(key) else digest(key)
    return root / section / name[:2] / name


def create_parents(path: Path) -> Path:
    """Create the private directories above `path`, a result of `get_section_path`, and return `path`."""
    shard, section, root = path.parents[:3]
    for directory in (root, section, shard):
        directory.mkdir(0o700, parents=True, exist_ok=True)
    if section.stat().st_mode & 0o077:  # an earlier release created it
        with suppress(OSError):  # some file systems have no modes
            section.chmod(0o700)
    return path


def read_blocks(path: Path, block_size: int = 2**20) -> Iterator[bytes]:
    """Yield the regular file at `path` in blocks of `block_size` bytes. -1 reads it as one block."""
    if not stat.S_ISREG(path.lstat().st_mode):  # a FIFO would block, and a symlink may point anywhere
        raise OSError(f"{path} is not a regular file")
    with path.open("rb") as file:
        yield from iter(partial(file.read, block_size), b"")


def _compute_checksum(path: Path, blocks: Iterable[bytes]) -> bytes:
    """CRC-32 detects accidental damage at the speed of reading. File modes protect against other users."""
    crc = size = 0
    for block in blocks:
        crc, size = zlib.crc32(block, crc), size + len(block)
    return f"{path.name} {size} {crc:08x}".encode()


def verify_entry(root: Path, key: str, blocks: Iterable[bytes]) -> bool:
    """Return whether `blocks` match the checksum of `key` in the cache at `root`, and record the use if they do."""
    path = get_section_path(root, ENTRY_SECTION, key)
    if next(read_blocks(get_section_path(root, INDEX_SECTION, key), 256), b"") != _compute_checksum(path, blocks):
        return False
    with suppress(OSError):
        os.utime(path)  # entries are evicted in order of last use
    return True


def write_entry(root: Path, key: str, write: Callable[[Any], object]) -> Path:
    """Store under `key`, in the cache at `root`, what `write` writes to a binary file. Return the entry's path."""
    path = create_parents(get_section_path(root, ENTRY_SECTION, key))
    replace_file(path, write)
    checksum = _compute_checksum(path, read_blocks(path))
    replace_file(create_parents(get_section_path(root, INDEX_SECTION, key)), lambda file: file.write(checksum))
    return path


def replace_file(path: Path, write: Callable[[Any], object]) -> None:
    """Replace `path` atomically with what `write` writes to a binary file.

    Unlike `open_atomic_file`, this has mode 0600 and no fsync: the checksum detects a write that a crash lost.
    """
    descriptor, name = tempfile.mkstemp(".partial", f".{path.name}.", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            write(file)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
