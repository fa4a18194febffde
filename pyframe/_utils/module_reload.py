"""Makes a long-running process import a plugin's local modules again after they are edited.

Cache keys hash the files on disk. Without this, the code that was imported earlier would run, and its result would be
cached under the key of the edited code.
"""

import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import invalidate_caches
from importlib.metadata import entry_points
from importlib.util import cache_from_source
from pathlib import Path

from pyframe._utils.code_hash import is_installed, list_modules, locate_package, parse_imports

#: The modification time of each source file when it was last checked. One that is absent may have been imported and
#: edited since, so it counts as edited.
_checked_times: dict[Path, int] = {}


def unload_edited_modules(plugin_files: Iterable[Path]) -> None:
    """Remove the local modules of the plugins from `sys.modules`, if any of them may have changed since its import.

    Args:
        plugin_files: Python files that are about to be loaded. Packages with an entry point are covered as well.
    """
    for point in entry_points(group="pyframe"):
        _unload_if_edited(_find_local_packages([point.module]))
    imports: list[str] = []
    for path in plugin_files:
        with suppress(OSError, ValueError):  # the registry reports a file that it cannot load
            imports += parse_imports(path.read_bytes()) if path.is_file() else ()
    _unload_if_edited(_find_local_packages(imports))


def _unload_if_edited(files_by_package: dict[str, list[Path]]) -> None:
    """All are unloaded together, since one may hold names that it imported from another."""
    times = {file: file.stat().st_mtime_ns for files in files_by_package.values() for file in files}
    edited_files = [file for file, time_ns in times.items() if _checked_times.get(file) != time_ns]
    _checked_times.update(times)
    for file in edited_files:
        # Python validates byte code by size and whole seconds, which misses a quick edit of the same length.
        with suppress(OSError):
            if (byte_code := Path(cache_from_source(str(file)))).stat().st_mtime_ns <= times[file]:
                byte_code.unlink()
    if edited_files:
        for name in [name for name in sys.modules if name.partition(".")[0] in files_by_package]:
            del sys.modules[name]
        invalidate_caches()


def _find_local_packages(module_names: Iterable[str]) -> dict[str, list[Path]]:
    """Return the source files of each top-level package that is not installed and that `module_names` can reach."""
    pending, visited = list(module_names), {"pyframe", "__main__", *sys.stdlib_module_names}
    files_by_package = {}
    while pending:
        if (package := pending.pop().partition(".")[0]) in visited:
            continue
        visited.add(package)
        locations = locate_package(package)
        if locations and not any(map(is_installed, locations)):
            files = [file for path in locations for file in list_modules(path) if file.suffix == ".py"]
            files_by_package[package] = files
            pending += (name for file in files for name in parse_imports(file.read_bytes()))
    return files_by_package
