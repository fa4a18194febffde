"""speechocean762 (Zhang et al., 2021): two Kaldi data directories, and the experts' scores in `scores.json`."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from pyframe._utils.errors import InputError, UsageError
from pyframe._utils.text import read_text
from pyframe.corpora import annotations, kaldi
from pyframe.corpora.layouts import CorpusPart
from pyframe.corpora.values import parse_string
from pyframe.records.utterance import Utterance

#: Several times the size of `scores.json`, which has 5,000 entries.
_MAX_SCORES_MEGABYTES = 100
#: The corpus lists the phones with a mark below this in `mispronunciations`.
_MISPRONOUNCED_BELOW = 0.5


def find_parts(directory: Path) -> list[CorpusPart]:
    """Return the splits in `directory`: the root of the corpus, or its `train` or `test` directory."""
    for root in (directory, directory.resolve().parent):
        for path in (root / "resource" / "scores.json", root / "scores.json"):
            if path.is_file() and (root / "WAVE").is_dir():
                load_scores = cache(partial(_load_scores, path))
                parts = kaldi.find_parts(directory)
                return [part._replace(read=partial(_read_split, part.path, path, load_scores)) for part in parts]
    return []


def _load_scores(path: Path) -> dict[str, Any]:
    text = read_text(path, _MAX_SCORES_MEGABYTES)
    try:
        scores = dict(json.loads(text))
    except (ValueError, TypeError, RecursionError) as error:
        raise UsageError(f"{path}: not a JSON object ({error})") from None
    # The corpus documents completeness as a fraction, but its current release has it from 0 to 10.
    entries = [
        entry
        for entry in scores.values()
        if isinstance(entry, dict) and isinstance(entry.get("completeness"), int | float)
    ]
    if all(entry["completeness"] <= 1 for entry in entries):
        for entry in entries:
            entry["completeness"] *= 10
    return scores


def _read_split(directory: Path, scores_path: Path, load_scores: Callable[[], dict[str, Any]]) -> Iterator[Utterance]:
    for utterance in kaldi.read_data_directory(directory):
        record: dict[str, Any] = {"corpus": "speechocean762", "source_files": (*utterance.source_files, scores_path)}
        record["metadata"] = {**utterance.metadata, "first_language": "Mandarin"}
        if (entry := load_scores().get(utterance.id)) is not None:
            try:
                record |= _parse_scores(entry)
            except (LookupError, TypeError, AttributeError, InputError) as error:
                cause = error if isinstance(error, InputError) else "its words lack text, phones or phones-accuracy"
                record["problem"] = f"{scores_path}, entry {utterance.id}: {cause}"
        yield replace(utterance, **record)


def _parse_scores(entry: dict[str, Any]) -> dict[str, Any]:
    words = entry["words"]
    text = parse_string(" ".join(word["text"] for word in words), "text")
    phones = annotations.parse_phones([word["phones"] for word in words], None)
    marks = annotations.parse_marks([word["phones-accuracy"] for word in words], phones)
    word_scores = [{name: word.get(name) for name in annotations.WORD_SCORE_NAMES} for word in words]
    sentence_scores = {name: entry.get(name) for name in (*annotations.SENTENCE_SCORE_NAMES, "prosodic")}
    record: dict[str, Any] = {"text": text, "phones": phones, "marks": marks}
    record["word_scores"] = annotations.parse_word_scores(word_scores, {}, text)
    record["sentence_scores"] = annotations.parse_scores(sentence_scores, annotations.SENTENCE_SCORE_NAMES)
    if phones and marks and any("mispronunciations" in word for word in words):
        record["transcribed_phones"] = tuple(map(_parse_mispronunciations, words, phones, marks, strict=True))
    return record


def _parse_mispronunciations(word: dict[str, Any], phones: str, marks: tuple[float, ...]) -> tuple[str | None, ...]:
    """Return the transcribed label of each of the `phones` of `word`. An unlisted mispronunciation is unknown."""
    labels = [
        phone if mark >= _MISPRONOUNCED_BELOW else None for phone, mark in zip(phones.split(), marks, strict=True)
    ]
    for mispronunciation in word.get("mispronunciations") or ():
        if (index := mispronunciation.get("index")) not in range(len(labels)):
            raise InputError(f"a mispronunciation of {word['text']!r} has an index outside its {len(labels)} phones")
        labels[index] = annotations.parse_transcribed_label(mispronunciation.get("pronounced-phone"))
    return tuple(labels)
