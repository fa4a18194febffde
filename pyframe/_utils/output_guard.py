"""The checks on an output path, which run before any work and again when it is written."""

import os
import stat
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from pyframe._utils.errors import UsageError
from pyframe._utils.filesystem import is_special_file, recover_output, translate_os_errors


class OutputGuard:
    """Refuses to replace a file that a run reads, or one that is not pyframe's unedited output.

    Files are compared by device and inode, so symlinks, hard links and case-insensitive names make no difference.

    Args:
        output: The file or directory to write.

    Raises:
        UsageError: `output` cannot be created.
    """

    def __init__(self, output: Path) -> None:
        self._input_paths: set[Path] = set()
        self._unchecked_paths: list[Path] = []
        self._inputs_by_inode: dict[tuple[int, int], Path] = {}
        self._outputs_by_inode: dict[tuple[int, int], Path] = {}
        with translate_os_errors(output):
            if not is_special_file(output):
                recover_output(output)
                tempfile.TemporaryFile(dir=next(filter(Path.exists, output.resolve().parents), output)).close()

    def add_inputs(self, paths: Iterable[Path]) -> None:
        """Declare files that the run reads. Raises `UsageError` if one of them is to be replaced."""
        for path in paths:
            if path not in self._input_paths:
                self._input_paths.add(path)
                self._unchecked_paths.append(path)
        self._check_overlap()

    def add_output(self, path: Path, is_user_file: Callable[[Path], bool] | None = None) -> None:
        """Declare a file that the run writes. Raises `UsageError` if it exists and must not be replaced.

        Args:
            path: The file, which need not exist.
            is_user_file: Returns whether an existing, non-empty file is not pyframe's unedited output.
        """
        if (inode := _get_inode(path)) is None:
            return
        self._outputs_by_inode[inode] = path
        self._check_overlap()
        if inode in self._inputs_by_inode:
            raise _make_overlap_error(path, self._inputs_by_inode[inode])
        with translate_os_errors(path):
            if not os.access(path, os.W_OK):
                raise UsageError(f"cannot write {path}: it is read-only")
            if is_user_file and path.stat().st_size and is_user_file(path):
                raise UsageError(
                    f"{path} is a file that pyframe did not write, or that was edited since: "
                    "move or delete it, or name another output"
                )

    def _check_overlap(self) -> None:
        """Inputs are not looked up until an output exists, which saves a million `stat` calls in a large corpus."""
        while self._outputs_by_inode and self._unchecked_paths:
            path = self._unchecked_paths.pop()
            if (inode := _get_inode(path)) is not None:
                if inode in self._outputs_by_inode:
                    raise _make_overlap_error(self._outputs_by_inode[inode], path)
                self._inputs_by_inode[inode] = path


def check_output_file(output: Path, inputs: Iterable[Path] = ()) -> None:
    """Raise `UsageError` if the file `output` cannot be written, or is one of the files in `inputs`."""
    guard = OutputGuard(output)
    guard.add_inputs(inputs)
    guard.add_output(output)


def select_paths(*arguments: object) -> tuple[Path, ...]:
    """Return the absolute paths of the existing files that `arguments` name. Any other value is skipped."""
    names = [argument for argument in arguments if isinstance(argument, str | os.PathLike)]
    return tuple(Path(name).absolute() for name in names if os.path.isfile(name))  # noqa: PTH113


def restrict_permissions(file: Path, output: Path, sources: Iterable[Path | None]) -> None:
    """Remove the group's and others' access to `file` unless they can read all of `sources`.

    Args:
        file: The staged file, which becomes `output`.
        output: Its destination. A directory that contains both it and a source protects them equally.
        sources: The files whose content it holds. None is a source without a file, which counts as private.
    """
    status, shared_directories = file.stat(), set(output.resolve().parents)
    mode = stat.S_IMODE(status.st_mode)
    for source in sources:
        if source is None or not source.is_file():
            mode &= stat.S_IRWXU
            continue
        source = source.resolve()
        for path in (source, *set(source.parents) - shared_directories):
            source_status = path.stat()
            other_bits = source_status.st_mode & stat.S_IRWXO
            group_bits = source_status.st_mode >> 3 & 0o7 if source_status.st_gid == status.st_gid else other_bits
            if path != source:  # a directory grants access with its search bit
                group_bits, other_bits = 0o7 * (group_bits & 1), 0o7 * (other_bits & 1)
            mode &= stat.S_IRWXU | group_bits << 3 | other_bits
    if mode != stat.S_IMODE(status.st_mode):
        file.chmod(mode)


def _get_inode(path: Path) -> tuple[int, int] | None:
    """Return the device and inode of a regular file, or None for any other `path`."""
    try:
        status = path.stat()
    except OSError, ValueError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _make_overlap_error(output: Path, input_path: Path) -> UsageError:
    return UsageError(f"{output} is the input {input_path}, which this run reads: name another output")
