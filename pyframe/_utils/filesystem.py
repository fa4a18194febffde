"""Atomic replacement of files and directories.

Each output is built in a hidden staging directory beside its path, and then renamed. The writer holds a file lock
meanwhile, which the system releases when the process dies: that distinguishes a killed run's staging directory.
"""

import errno
import glob
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from zlib import crc32

from pyframe._utils.errors import UsageError
from pyframe._utils.exception_messages import describe_os_error
from pyframe._utils.progress import log

#: Marks a staging directory, so that `recover_output` can find it.
_STAGING_SUFFIX = ".partial"
#: The errors of write(2) that are due to the destination.
_WRITE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EPIPE, errno.EROFS)
#: A generous bound on the time between creating a staging directory and locking it.
_LOCK_DELAY_SECONDS = 2


@contextmanager
def open_atomic_file(
    path: str | Path, mode: str = "w", *, before_replace: Callable[[Path], object] | None = None
) -> Iterator[IO[Any]]:
    """Open a file that replaces `path` when the block ends without an error. Text is UTF-8, with line feeds.

    Args:
        path: The destination. A symlink is followed, an existing file keeps its permissions, and a FIFO or a device
            is written to directly.
        mode: "w" or "wb".
        before_replace: Called with the complete staged file. An exception from it leaves `path` unchanged.

    Yields:
        The open staged file.

    Raises:
        UsageError: The file cannot be written.
    """
    text_options: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
    options = {} if "b" in mode else text_options
    if is_special_file(path):
        with translate_os_errors(path):
            file = Path(path).open(mode, **options)  # noqa: SIM115
        with translate_os_errors(path, _WRITE_ERRNOS), file:
            yield file
        return
    target = Path(path).resolve()
    if target.is_dir():
        raise UsageError(f"cannot write {path}: it is a directory")
    with _create_staging_directory(target) as staging:
        staged = staging / "new"
        with staged.open(mode, **options) as file:
            yield file
        with translate_os_errors(path):
            _sync_file(staged)
            if target.exists():
                shutil.copymode(target, staged)
            if before_replace:
                before_replace(staged)
            staged.replace(target)


@contextmanager
def open_atomic_directory(path: str | Path, *, owned: Collection[str] = ()) -> Iterator[Path]:
    """Yield an empty directory whose files become those of `path` when the block ends without an error.

    Args:
        path: The destination. A symlink is followed.
        owned: The regular files in `path` that may be replaced or deleted, as relative POSIX paths. It is read when
            the block ends. All other files, links and directories stay as they are, and so do all permissions.

    Raises:
        UsageError: The directory cannot be written, or a new file has the path of an entry that is not owned.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_dir():
        raise UsageError(f"cannot write the directory {path}: it is a file")
    with _create_staging_directory(target) as staging:
        staged = staging / "new"
        staged.mkdir()
        yield staged
        with translate_os_errors(path), lock_output(target):
            for file in filter(Path.is_file, staged.rglob("*")):
                _sync_file(file)
            if not target.exists():
                staged.rename(target)
                return
            _link_unowned_entries(target, staged, {target / name for name in owned})
            working_directory = Path.cwd()
            # Between these two renames the earlier directory is complete in `staging`. See `recover_output`.
            target.rename(staging / "old")
            staged.rename(target)
            if working_directory.is_relative_to(target):
                os.chdir(working_directory)


@contextmanager
def lock_output(path: str | Path) -> Iterator[None]:
    """Wait until no other thread or process holds this lock on `path`, and hold it. The lock is reentrant."""
    from filelock import FileLock, Timeout

    if is_special_file(path):
        yield
        return
    target = Path(path).resolve()
    lock_path = target.parent / f"{_get_hidden_prefix(target)}lock"
    lock = FileLock(lock_path, is_singleton=True)
    with translate_os_errors(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        while True:
            # Each holder unlinks the lock file, so the lock counts only if the path kept its inode during the wait.
            with open(os.open(lock_path, os.O_CREAT | os.O_RDONLY, 0o666), "rb") as lock_file:  # noqa: PTH123
                try:
                    lock.acquire(timeout=0)
                except Timeout:
                    log.info("Waiting for another run that is writing %s.", path)
                    lock.acquire()
                with suppress(FileNotFoundError):
                    if os.path.samestat(os.fstat(lock_file.fileno()), lock_path.stat()):
                        break
                lock.release()
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):
                lock_path.unlink()
        lock.release()


def recover_output(path: str | Path) -> None:
    """Delete what killed writers of `path` left, and restore a directory that one of them had moved aside."""
    target = Path(path).resolve()
    for staging in target.parent.glob(f"{glob.escape(_get_hidden_prefix(target))}{'?' * 8}{_STAGING_SUFFIX}"):
        from filelock import FileLock, Timeout

        with suppress(Timeout, OSError):
            if (staging / "new").exists() or time.time() - staging.stat().st_mtime > _LOCK_DELAY_SECONDS:
                with FileLock(staging / "lock", timeout=0):
                    pass
                _remove_staging_directory(staging, target)


def is_special_file(path: str | Path) -> bool:
    """Return whether `path` exists and is neither a regular file nor a directory: a FIFO, a device or a socket."""
    path = Path(path)
    return path.exists() and not path.is_file() and not path.is_dir()


@contextmanager
def translate_os_errors(path: str | Path, errnos: Collection[int] | None = None) -> Iterator[None]:
    """Raise an `OSError` of this block, or only one with one of `errnos`, as a `UsageError` that names `path`."""
    try:
        yield
    except OSError as error:
        if errnos is not None and error.errno not in errnos:
            raise
        raise UsageError(f"cannot write {path}: {describe_os_error(error)}") from None


def _get_hidden_prefix(target: Path) -> str:
    return f".{target.name[:40]}.{crc32(os.fsencode(target.name)):08x}."


@contextmanager
def _create_staging_directory(target: Path) -> Iterator[Path]:
    """Yield a locked, hidden directory beside `target` that only its owner can read."""
    from filelock import FileLock

    with translate_os_errors(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        recover_output(target)
        staging = Path(tempfile.mkdtemp(_STAGING_SUFFIX, _get_hidden_prefix(target), target.parent))
    try:
        with translate_os_errors(target, _WRITE_ERRNOS), FileLock(staging / "lock"):
            yield staging
    finally:
        _remove_staging_directory(staging, target)


def _remove_staging_directory(staging: Path, target: Path) -> None:
    if (staging / "old").is_dir() and (staging / "new").is_dir():  # interrupted between the two renames
        if target.exists():
            return  # "old" may hold the only copy of the user's files
        (staging / "old").rename(target)
    for directory, subdirectories, _ in staging.walk():
        for name in subdirectories:
            with suppress(OSError):  # the entries of a read-only directory cannot be unlinked
                (directory / name).chmod(stat.S_IRWXU)
    shutil.rmtree(staging, ignore_errors=True)


def _link_unowned_entries(source: Path, destination: Path, owned: set[Path]) -> None:
    """Add all of `source` but the `owned` files to `destination`. A hard link preserves a file's inode and metadata."""
    for entry in source.iterdir():
        counterpart = destination / entry.name
        if entry in owned and entry.is_file(follow_symlinks=False):
            if counterpart.is_file():
                shutil.copymode(entry, counterpart)
        elif entry.is_dir(follow_symlinks=False) and not counterpart.is_file():
            was_empty = not any(entry.iterdir())
            counterpart.mkdir(exist_ok=True)
            _link_unowned_entries(entry, counterpart, owned)
            if not was_empty and not any(counterpart.iterdir()):  # it held only obsolete owned files
                counterpart.rmdir()
        elif counterpart.exists(follow_symlinks=False):
            raise UsageError(f"cannot replace {entry}: pyframe did not write it; move it, or name another output")
        else:
            try:
                os.link(entry, counterpart, follow_symlinks=False)
            except OSError, NotImplementedError:  # the file system has no hard links
                shutil.copy2(entry, counterpart, follow_symlinks=False)
    shutil.copystat(source, destination)


def _sync_file(path: Path) -> None:
    """Flush a file to the disk before it is renamed. A full disk is reported here at the latest."""
    with path.open("rb+" if os.name == "nt" else "rb") as file:
        os.fsync(file.fileno())
