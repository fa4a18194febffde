"""Finds a pretrained model's files. The network is used only when they are not on this machine yet."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.request import getproxies

from pyframe.plugin import ModelError, cache_folder, hash_file

#: New models use the revision that the shipped one does, so that one download serves both.
_DEFAULT_REVISIONS = {"openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb"}
_COMMIT_HASH = re.compile("[0-9a-f]{40}")
#: poll(2) takes a 32-bit count of milliseconds, and the hub's client raises OverflowError for a longer timeout.
_MAX_TIMEOUT_SECONDS = 2_000_000


class Snapshot(NamedTuple):
    """A pretrained model's files, its commit on the hub ("" for a local directory), and each file's SHA-256."""

    files: list[Path]
    revision: str
    checksums: dict[str, str]


def find_snapshot(
    model: str, names: Sequence[str], revision: str = "", checksums: Mapping[str, str] | None = None
) -> Snapshot:
    """Find or download a pretrained model.

    Args:
        model: A directory, or a repository on huggingface.co.
        names: The files that are needed.
        revision: The commit to fetch. With one, `model` is never taken for a directory.
        checksums: The expected SHA-256 of each file, if known.

    Returns:
        The snapshot, whose `files` are in the order of `names`.

    Raises:
        ModelError: The files cannot be downloaded, or do not match `checksums`.
    """
    files = find_model_files(model, names, revision)
    commit = files[0].parent.name  # the hub's cache is snapshots/<commit>/<name>
    actual_revision = commit if _COMMIT_HASH.fullmatch(commit) and not Path(model).is_dir() else ""
    actual = {name: hash_file(file) for name, file in zip(names, files, strict=True)}
    for name, file in zip(names, files, strict=True):
        if checksums and actual[name] != checksums.get(name):
            remedy = f"delete it, or replace it with that of revision {revision}" if revision else "restore that file"
            raise ModelError(
                f"{file} is not the encoder that the model was trained with: its SHA-256 is {actual[name]}, "
                f"expected {checksums.get(name)}; {remedy}"
            )
    return Snapshot(files, actual_revision, actual)


def find_model_files(model: str, names: Sequence[str], revision: str = "") -> list[Path]:
    """Return the unverified paths of the files `names` of `model` at `revision`. See `find_snapshot`."""
    revision = revision or _DEFAULT_REVISIONS.get(model, "")
    if revision and not _COMMIT_HASH.fullmatch(revision):
        raise ModelError(f"the revision of the encoder '{model}' must be a commit hash, not {revision!r}")
    manual_directory = cache_folder() / "encoders" / model
    for directory in filter(Path.is_dir, [manual_directory] if revision else [Path(model), manual_directory]):
        if missing := [name for name in names if not (directory / name).is_file()]:
            raise ModelError(f"the encoder directory '{directory}' has no {missing[0]}")
        return [directory / name for name in names]
    try:
        return _fetch_files(model, names, revision or "main")
    except Exception as error:  # the hub's client raises its HTTP library's errors as they are
        raise ModelError(
            f"cannot download the encoder '{model}' ({_describe_failure(error)}). On a machine with a network, "
            f"download {' and '.join(names)} from https://huggingface.co/{model}/tree/{revision or 'main'}, "
            f"and put them in {manual_directory}"
        ) from error


def _fetch_files(model: str, names: Sequence[str], revision: str) -> list[Path]:
    from huggingface_hub import constants

    # The documented layout of the hub's cache. Looking there saves importing its client at every start.
    snapshot = Path(constants.HF_HUB_CACHE, f"models--{model.replace('/', '--')}", "snapshots", revision)
    if all((snapshot / name).is_file() for name in names):
        return [snapshot / name for name in names]

    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import HfHubHTTPError

    cached = [try_to_load_from_cache(model, name, revision=revision) for name in names]
    if all(isinstance(path, str) for path in cached):
        return [Path(str(path)) for path in cached]
    os.environ["HF_HUB_DISABLE_TELEMETRY"], constants.HF_HUB_DISABLE_TELEMETRY = "1", True
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    logging.getLogger("pyframe").info("Downloading the encoder %s. This happens once.", model)
    try:
        return [Path(hf_hub_download(model, name, revision=revision)) for name in names]
    except Exception as error:
        # A mirror may serve only the main branch. The caller's checksums still decide whether its files are used.
        is_http_error = any(isinstance(cause, HfHubHTTPError) for cause in _list_causes(error))
        if revision == "main" or not is_http_error:
            raise
    return _fetch_files(model, names, "main")


def _list_causes(error: BaseException | None) -> list[BaseException]:
    causes: list[BaseException] = []
    while error is not None and error not in causes:
        causes.append(error)
        error = error.__cause__ or error.__context__
    return causes


def _describe_failure(error: Exception) -> str:
    """Return the root cause in one line. A proxy's URL is omitted, because it may hold a password."""
    causes = _list_causes(error)
    first_line = str(causes[-1]).strip().partition("\n")[0]
    description = f"{type(causes[-1]).__name__}: {first_line}"
    is_connection_error = any(re.search("Connect|Proxy", type(cause).__name__) for cause in causes)
    if is_connection_error and getproxies().keys() & {"http", "https", "all"}:
        return f"{description}; a proxy is configured, see HTTPS_PROXY"
    return description
