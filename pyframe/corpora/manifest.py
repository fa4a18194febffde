"""A manifest: an object for each entry, with pyframe's or NeMo's field names. Other JSON Lines go to their readers."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from pyframe._utils.errors import UsageError
from pyframe.corpora import lhotse, saved_results
from pyframe.corpora.fields import Row, build_utterances
from pyframe.corpora.json_entries import read_json_rows
from pyframe.corpora.layouts import CorpusPart
from pyframe.records.utterance import Utterance

#: The usual suffixes of JSON Lines. NeMo's manifests have `.json`.
SUFFIXES = (".jsonl", ".ndjson", ".json")


def find_parts(directory: Path) -> list[CorpusPart]:
    """Return the `manifest.jsonl` in `directory`, if there is one."""
    path = directory / "manifest.jsonl"
    return [CorpusPart(directory, None, lambda: read_manifest(path))] if path.is_file() else []


def read_manifest(path: Path, id_prefix: str = "") -> Iterable[Utterance]:
    """Return the entries of the manifest at `path`. `id_prefix` is prepended to each generated id."""
    rows = read_json_rows(path)
    first_rows: list[Row] = []
    for row in rows:  # the first valid entry determines the format
        first_rows.append(row)
        if row.problem is None:
            break
    if first_rows and lhotse.is_lhotse_entry(first_rows[-1].values):
        return lhotse.build_utterances(chain(first_rows, rows), path)
    if first_rows and saved_results.is_review_entry(first_rows[-1].values):
        return saved_results.build_utterances(chain(first_rows, rows), path)
    utterances = build_utterances(chain(first_rows, rows), path, id_prefix)
    directory = path.parent
    if utterances and all(utterance.problem and utterance.audio == directory for utterance in utterances):
        example = '{"audio": "a.wav", "text": "red rabbit"}'
        raise UsageError(f"{utterances[0].problem}; a manifest has lines like {example}")
    return utterances
