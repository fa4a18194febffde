"""The output directory of a comparison. It is replaced atomically, and no file of the user's is lost."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyframe._utils.cache import compute_file_checksum
from pyframe._utils.errors import UsageError
from pyframe._utils.filesystem import lock_output, open_atomic_directory, translate_os_errors
from pyframe._utils.output_guard import OutputGuard
from pyframe._utils.progress import log

#: The files that every comparison writes, whatever its task.
RECORD_NAME, RECIPE_NAME, PAGE_NAME = "comparison.json", "recipe.toml", "report.html"


def check_output_directory(directory: Path, source_files: Iterable[Path] = ()) -> OutputGuard:
    """Refuse, before any work, a directory that cannot be written, or whose replacement would lose a file.

    Args:
        directory: The output directory.
        source_files: The files that the comparison reads. None of them may be a file that an earlier one wrote.

    Returns:
        The guard, which takes further outputs.
    """
    guard = OutputGuard(directory)
    with translate_os_errors(directory):
        checksums = _read_checksums(directory)
        if directory.exists() and (not directory.is_dir() or (any(directory.iterdir()) and not checksums)):
            raise UsageError(f"{directory} exists and is not a comparison: name a new or empty directory")
        if Path.cwd().is_relative_to(directory.resolve()):
            raise UsageError(f"cannot replace {directory} while working in it: name another directory")
        # The recorded command repeats a run with `--recipe OUT/recipe.toml -o OUT`, which writes that recipe again.
        guard.add_inputs(
            path for path in source_files if path.name != RECIPE_NAME or path.resolve().parent != directory.resolve()
        )
        for name in (RECORD_NAME, *checksums):
            if (directory / name).is_symlink() or (directory / name).is_dir():
                raise UsageError(f"cannot replace {directory / name}: pyframe did not write it; move it away")
            guard.add_output(directory / name)
    return guard


@contextmanager
def stage_output_directory(
    directory: Path, record: Mapping[str, Any], source_files: Iterable[Path] = ()
) -> Iterator[Path]:
    """Yield an empty staging directory, which replaces the output directory once it is filled.

    Args:
        directory: The output directory.
        record: The contents of `comparison.json`, to which the checksums of the files are added.
        source_files: As for the check of the directory.
    """
    replaceable_names: set[str] = set()
    with lock_output(directory):
        guard = check_output_directory(directory, source_files)
        with open_atomic_directory(directory, owned=replaceable_names) as staging_directory:
            yield staging_directory
            files = {file.name: compute_file_checksum(file) for file in sorted(staging_directory.iterdir())}
            text = json.dumps({**record, "files": files}, indent=1, allow_nan=False)
            (staging_directory / RECORD_NAME).write_text(text + "\n", "utf-8")
            replaceable_names.add(RECORD_NAME)
            for name, checksum in _read_checksums(directory).items():
                if (directory / name).is_file() and compute_file_checksum(directory / name) == checksum:
                    replaceable_names.add(name)
            for name in files:
                guard.add_output(directory / name)
                if name not in replaceable_names and (directory / name).is_file(follow_symlinks=False):
                    _copy_edited_file(directory / name, staging_directory)
                    replaceable_names.add(name)


def _read_checksums(directory: Path) -> dict[str, str]:
    try:
        record = json.loads((directory / RECORD_NAME).read_bytes())
        return dict(record["files"]) if "pyframe" in record else {}
    except OSError, ValueError, LookupError, TypeError:
        return {}


def _copy_edited_file(path: Path, staging_directory: Path) -> None:
    """Copy a file that the user changed into `staging_directory`, under a name that is free in both directories."""
    copy = staging_directory / path.name
    while os.path.lexists(copy) or os.path.lexists(path.with_name(copy.name)):
        copy = copy.with_stem(f"{copy.stem}-edited")
    log.warning("%s is not as pyframe wrote it, and is kept as %s", path, copy.name)
    shutil.copy2(path, copy)
