"""Hashes of source code for cache keys. The files are derived from packages and imports, never listed by hand."""

import ast
import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib.machinery import all_suffixes
from importlib.util import find_spec
from pathlib import Path

_PYFRAME_DIRECTORY = Path(__file__).parent.parent
#: The suffixes that Python imports, except byte code, which is derived from the source.
_MODULE_SUFFIXES = tuple(suffix for suffix in all_suffixes() if suffix != ".pyc")


@cache
def hash_pyframe() -> str:
    """Return the SHA-256 of every module of pyframe, including the compiled extension. Computed once per process."""
    return _hash_files(list_modules(_PYFRAME_DIRECTORY))


def hash_code(classes: Iterable[type], *, imports_only: bool = False) -> str:
    """Return a SHA-256 that changes with the code that `classes` can run.

    It covers the packages that define the classes and their bases, and the local modules that those import, at any
    depth. Any other installed library contributes only its top-level module, which usually states its version.

    Args:
        classes: The classes of plugins. One that has no source file, as in a notebook, contributes nothing.
        imports_only: Cover only the modules of pyframe that the classes import, instead of all of pyframe.
    """
    pending = list({base.__module__ for cls in classes for base in cls.__mro__})
    own_packages = {name.partition(".")[0] for name in pending}
    visited: set[str] = set()
    files: set[Path] = set()
    while pending:
        name = pending.pop()
        package = name.partition(".")[0]
        name = name if package == "pyframe" else package
        if name in visited or package in sys.stdlib_module_names:
            continue
        visited.add(name)
        if package == "pyframe":
            modules = _find_pyframe_module(name) if imports_only else []
        else:
            locations = locate_package(package)
            if package not in own_packages and any(map(is_installed, locations)):
                files.update(path / "__init__.py" if path.is_dir() else path for path in locations)
                continue
            modules = [module for path in locations for module in list_modules(path)]
        files.update(modules)
        for module in modules:
            if module.suffix == ".py":
                pending += parse_imports(_read_module(module))
    return _hash_files(filter(Path.is_file, files), "" if imports_only else hash_pyframe())


def _hash_files(files: Iterable[Path], prefix: str = "") -> str:
    """Directory names are omitted, so that two installations of the same code share cache entries."""
    checksums = sorted(f"{file.name}:{hashlib.sha256(_read_module(file)).hexdigest()}" for file in files)
    return hashlib.sha256("\n".join([prefix, *checksums]).encode(errors="replace")).hexdigest()


def _read_module(path: Path) -> bytes:
    """A plugin's file is read anew, since a process can load it again. pyframe's are imported only once."""
    is_pyframe = str(path).startswith(f"{_PYFRAME_DIRECTORY}{os.sep}")  # `is_relative_to` is slower than the read
    return _read_pyframe_module(path) if is_pyframe else path.read_bytes()


_read_pyframe_module = cache(Path.read_bytes)


def list_modules(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for directory, subdirectories, names in path.walk():
        subdirectories[:] = [name for name in subdirectories if name.isidentifier() and name != "__pycache__"]
        yield from (directory / name for name in names if name.endswith(_MODULE_SUFFIXES) and name[0] != ".")


def _find_pyframe_module(name: str) -> list[Path]:
    stem = _PYFRAME_DIRECTORY.joinpath(*name.split(".")[1:])
    candidates = [stem / "__init__.py", *(stem.with_name(stem.name + suffix) for suffix in _MODULE_SUFFIXES)]
    return [path for path in candidates if path.is_file()]


def locate_package(name: str) -> list[Path]:
    """Return the directories of the top-level package `name`, or the file of such a module, without importing it."""
    if module := sys.modules.get(name):
        directories, file = vars(module).get("__path__"), vars(module).get("__file__")
    elif spec := find_spec(name):
        directories, file = spec.submodule_search_locations, spec.origin
    else:
        return []
    return [Path(location) for location in directories or [file] if location]


def is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts) or path.is_relative_to(
        sysconfig.get_path("stdlib")
    )


@lru_cache(512)
def parse_imports(source: bytes) -> tuple[str, ...]:
    """Return the absolute imports of `source`. Relative ones stay inside a package, which is hashed whole."""
    try:
        nodes = ast.walk(ast.parse(source))
    except SyntaxError:  # such a module cannot be imported, so it imports nothing
        return ()
    names: list[str] = []
    for node in nodes:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return tuple(names)
