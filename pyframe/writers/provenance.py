"""Checksums of the outputs whose format has no room for one, to tell pyframe's unedited files from a user's.

They are kept in the user's state directory, so clearing the cache does not affect them.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from platformdirs import user_state_path

from pyframe._utils.errors import UsageError
from pyframe._utils.filesystem import open_atomic_file
from pyframe._utils.hashing import compute_file_checksum

#: Checksums kept for one path. A run that is killed before its rename adds one that no file has.
_MAX_CHECKSUM_COUNT = 16
#: Enough of a file to hold its format's signature, which may contain an id.
_PREFIX_BYTES = 2**16
#: A few plain words on one line, as a script writes to reserve a path, are no table and no labels.
_PLACEHOLDER = re.compile(rb"[A-Za-z ]{0,40}\s*")


@contextmanager
def open_recorded_file(output: Path, before_replace: Callable[[Path], object] | None = None) -> Iterator[IO[Any]]:
    """Yield the text file of `open_atomic_file(output, before_replace=before_replace)`, and record its checksum."""

    def record_checksum(staged: Path) -> None:
        if before_replace:
            before_replace(staged)
        checksums = [*_read_checksums(output), compute_file_checksum(staged)][-_MAX_CHECKSUM_COUNT:]
        with suppress(UsageError), open_atomic_file(_get_record_path(output)) as record:  # the home may be read-only
            record.write("\n".join(checksums))

    with open_atomic_file(output, before_replace=record_checksum) as file:
        yield file


def is_user_file(path: Path, signature: re.Pattern[bytes] | None) -> bool:
    """Return whether the file at `path` is anything but pyframe's unedited output.

    Args:
        path: An existing file.
        signature: Matches the start of pyframe's files of this format. It decides where no checksum is recorded for
            `path`, as for a copy or an earlier release's output. None if the format has no signature.
    """
    if checksums := _read_checksums(path):
        return compute_file_checksum(path) not in checksums
    with path.open("rb") as file:
        prefix = file.read(_PREFIX_BYTES)
    return not (_PLACEHOLDER.fullmatch(prefix) or (signature and signature.match(prefix)))


def _get_record_path(output: Path) -> Path:
    return user_state_path("pyframe") / "outputs" / hashlib.sha256(os.fsencode(output.resolve())).hexdigest()


def _read_checksums(output: Path) -> list[str]:
    try:
        return _get_record_path(output).read_text("ascii", "replace").split()
    except OSError:
        return []
