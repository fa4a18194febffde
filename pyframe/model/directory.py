"""The files of a model directory: `model.json`, a safetensors file for each component, and the language."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypedDict

import msgspec

from pyframe._utils.errors import ModelError, UsageError
from pyframe._utils.filesystem import open_atomic_directory, recover_output
from pyframe._utils.output_guard import OutputGuard, select_paths
from pyframe.language import Language
from pyframe.language.language import LANGUAGE_FILES, list_accent_files
from pyframe.plugin.settings import MAX_DEPTH, is_serializable

DEFAULT_MODEL_DIRECTORY = Path(__file__).parent.parent / "default_model"
MANIFEST_NAME = "model.json"
#: Enough for the names of a million speakers, and for a component 1,000 times the size of the shipped model's largest.
MAX_MANIFEST_BYTES, MAX_FILE_BYTES = 50 * 10**6, 4 * 10**9
_STATE_SUFFIX = ".safetensors"
_MODEL_FILE_PATTERN = re.compile(r"language(/\w[\w.-]*)+|(\w+/)?\w[\w.-]*\.safetensors")


class PackageInfo(TypedDict):
    """The distribution that a plugin came from."""

    package: str
    version: str


class TrainingInfo(TypedDict):
    """The keys of `trained_on` that pyframe reads."""

    detector_speakers: dict[str, list[str]]
    scorer_speakers: dict[str, list[str]]
    marks: bool


@dataclass(frozen=True)
class Manifest:
    """The schema of `model.json`."""

    format: Annotated[int, msgspec.Meta(ge=1)]
    recipe: dict[str, Any]
    phones: list[str]
    plugins: dict[str, PackageInfo]
    files: dict[str, str]
    trained_on: dict[str, Any]
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)


def find_model_directory(model: str | Path | None) -> Path:
    """Return the directory of `model`: a path, or None or "default" for the shipped model."""
    directory = DEFAULT_MODEL_DIRECTORY if model is None or model == "default" else Path(model)
    if not directory.exists():
        recover_output(directory)  # a run may have been killed while it replaced the directory
    if not (directory / MANIFEST_NAME).is_file():
        cause = f"it has no {MANIFEST_NAME}" if directory.exists() else "no such directory"
        raise ModelError(f"{directory} is not a model: {cause}")
    return directory


def read_manifest(directory: Path) -> dict[str, Any]:
    """Parse the `model.json` of `directory`, which may be of any format."""
    data = _read_regular_file(directory / MANIFEST_NAME, MAX_MANIFEST_BYTES)
    with suppress(RecursionError):
        manifest = json.loads(data)  # unlike msgspec, it reads Infinity, which is a valid setting
        if is_serializable(manifest):
            return msgspec.convert(manifest, dict[str, Any])
    raise ValueError(f"{MANIFEST_NAME} is nested deeper than the limit of {MAX_DEPTH} levels")


def read_states(directory: Path, checksums: Mapping[str, str]) -> dict[str, bytes]:
    """Verify every file of the model in `directory` against `checksums`, which are by relative path.

    Returns:
        The saved state of each component, by `ComponentId.path`.
    """
    files = {name: _read_verified(directory, name, checksum) for name, checksum in checksums.items()}
    _check_language_files(directory, checksums)
    return {name.removesuffix(_STATE_SUFFIX): data for name, data in files.items() if not name.startswith("language/")}


def write_model(directory: Path, manifest: dict[str, Any], states: Mapping[str, bytes], language: Language) -> None:
    """Write a model to `directory`, whole or not at all. An earlier model there is replaced.

    Args:
        directory: The destination.
        manifest: The contents of `model.json`, without the checksums.
        states: The saved state of each component, by `ComponentId.path`.
        language: The model's language.
    """
    check_destination(directory)
    with open_atomic_directory(directory, owned=_list_owned_files(directory)) as staging:
        language.save(staging / "language")
        for path, data in states.items():
            (staging / path).parent.mkdir(exist_ok=True)
            (staging / f"{path}{_STATE_SUFFIX}").write_bytes(data)
        files = sorted(filter(Path.is_file, staging.rglob("*")))
        checksums = {file.relative_to(staging).as_posix(): _compute_checksum(file.read_bytes()) for file in files}
        (staging / MANIFEST_NAME).write_text(json.dumps(manifest | {"files": checksums}, indent=1) + "\n", "utf-8")


def check_destination(directory: Path, inputs: Iterable[str | Path] = ()) -> None:
    """Raise UsageError if writing a model to `directory` would replace anything but a model, or any of `inputs`."""
    guard = OutputGuard(directory)
    owned = _list_owned_files(directory)
    if directory.exists() and (not directory.is_dir() or (any(directory.iterdir()) and not owned)):
        raise UsageError(f"{directory} exists and is not a model: name a new or empty directory")
    _check_language_files(directory, owned)
    guard.add_inputs(map(Path, inputs))
    for name in owned:
        guard.add_output(directory / name)


def list_model_files(model: str | Path | None) -> tuple[Path, ...]:
    """Return the files that loading `model` reads. A user's other files in its directory are not listed."""
    directory = find_model_directory(model)
    return select_paths(*(directory / name for name in sorted(_list_owned_files(directory))))


def _read_regular_file(path: Path, max_bytes: int) -> bytes:
    """A symlink to a regular file is followed, as in a hub cache or a git-annex checkout. Checksums cover it."""
    if path.stat().st_size > max_bytes:
        raise ValueError(f"{path.name} is larger than the limit of {max_bytes // 10**6} MB")
    if not path.is_file():
        raise ValueError(f"{path.name} is not a regular file")
    return path.read_bytes()


def _list_owned_files(directory: Path) -> set[str]:
    """Return the relative paths of the files of the model in `directory`. Any other file is the user's."""
    try:
        manifest = read_manifest(directory)
        return (
            {MANIFEST_NAME, *filter(_MODEL_FILE_PATTERN.fullmatch, manifest["files"])}
            if "recipe" in manifest
            else set()
        )
    except OSError, ValueError, LookupError, TypeError:
        return set()


def _check_language_files(directory: Path, listed: Iterable[str]) -> None:
    """Refuse a file that `Language` would read and no checksum covers."""
    readable = {f"language/{name}" for name in LANGUAGE_FILES}
    readable |= {path.relative_to(directory).as_posix() for path in list_accent_files(directory / "language")}
    for name in sorted(readable.difference(listed)):
        if (directory / name).exists():
            raise ModelError(
                f"{directory / name} is not listed in {MANIFEST_NAME}, and would change the results: move it out of "
                "the model, and pass a lexicon with --lexicon"
            )


def _compute_checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _read_verified(directory: Path, name: str, checksum: str) -> bytes:
    if not _MODEL_FILE_PATTERN.fullmatch(name):
        raise ValueError(f"{name!r:.80} lies outside its components and language")
    data = _read_regular_file(directory / name, MAX_FILE_BYTES)
    if _compute_checksum(data) != checksum:
        raise ValueError(f"{name} does not match its checksum")
    return data
