"""L2-ARCTIC (Zhao et al., 2018): SPEAKER/{wav,transcript,annotation}/.

In the phone tier of an annotation, `DH` is correct, `DH,D,s` is a substitution, `T,sil,d` a deletion and `sil,AH,a` an
insertion. A perceived phone is `err` if it was hard to judge, and has a `*` if it was accented.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from pyframe._utils.errors import InputError, PyframeError
from pyframe._utils.text import read_text
from pyframe.corpora.annotations import parse_transcribed_label
from pyframe.corpora.layouts import CorpusPart, list_subdirectories
from pyframe.corpora.metadata import build_metadata
from pyframe.corpora.textgrid import annotate_utterance
from pyframe.corpora.values import format_value
from pyframe.records.utterance import Interval, Utterance

#: The speaker table of the corpus's README, release 5.0. Its "Chinese" is the paper's Mandarin.
_SEX_BY_SPEAKER = {
    "Arabic": {"ABA": "m", "SKA": "f", "YBAA": "m", "ZHAA": "f"},
    "Mandarin": {"BWC": "m", "LXC": "f", "NCC": "f", "TXHC": "m"},
    "Hindi": {"ASI": "m", "RRBI": "m", "SVBI": "f", "TNI": "f"},
    "Korean": {"HJK": "f", "HKK": "m", "YDCK": "f", "YKWK": "m"},
    "Spanish": {"EBVS": "m", "ERMS": "m", "MBMPS": "f", "NJS": "f"},
    "Vietnamese": {"HQTV": "m", "PNV": "f", "THV": "f", "TLV": "m"},
}
#: `_SEX_BY_SPEAKER` as each speaker's metadata.
_SPEAKERS = {
    speaker: {"sex": sex, "first_language": language}
    for language, sexes in _SEX_BY_SPEAKER.items()
    for speaker, sex in sexes.items()
}


def find_parts(directory: Path) -> list[CorpusPart]:
    """Return the speakers in `directory`, or `directory` itself if it is one."""
    candidates = [directory] if _is_speaker_directory(directory) else list_subdirectories(directory)
    # Unzipping SPEAKER.zip into a directory of its own gives SPEAKER/SPEAKER/.
    candidates = [child / child.name if (child / child.name).is_dir() else child for child in candidates]
    return [
        CorpusPart(child, None, partial(_read_speaker, child)) for child in candidates if _is_speaker_directory(child)
    ]


def _is_speaker_directory(directory: Path) -> bool:
    if not (directory / "wav").is_dir():
        return False
    if directory.resolve().name.upper() in _SPEAKERS:
        return (directory / "transcript").is_dir() or (directory / "annotation").is_dir()
    return any(directory.glob("annotation/arctic_*.TextGrid"))


def _read_speaker(directory: Path) -> Iterator[Utterance]:
    speaker = directory.resolve().name
    for audio in sorted(directory.glob("wav/[!.]*.wav")):
        transcript = directory / "transcript" / f"{audio.stem}.txt"
        annotation = directory / "annotation" / f"{audio.stem}.TextGrid"
        source_files = tuple(filter(Path.is_file, (transcript, annotation)))
        utterance = Utterance(
            f"{speaker}_{audio.stem}",
            audio,
            speaker=speaker,
            corpus="L2-ARCTIC",
            origin=str(audio),
            metadata=build_metadata(_SPEAKERS.get(speaker.upper(), {})),
        )
        try:
            if annotation in source_files:
                utterance = _parse_annotation(annotate_utterance(utterance, annotation), annotation)
            elif transcript in source_files:
                utterance = replace(utterance, text=" ".join(read_text(transcript).split()) or None)
        except PyframeError as error:
            utterance = replace(utterance, problem=str(error))
        yield replace(utterance, source_files=source_files)


def _parse_annotation(utterance: Utterance, path: Path) -> Utterance:
    """Convert the error labels in the `phone_times` of `utterance`, which were read from `path`."""
    if not (words := utterance.word_times) or not utterance.phone_times:
        raise InputError(f"{path}: expected the tiers 'words' and 'phones'")
    labels_by_word: list[list[tuple[str, str | None, float]]] = [[] for _ in words]
    phone_times: list[Interval] = []
    insertions, word_index = [], 0
    for label, start, end in utterance.phone_times:
        expected, transcribed, mark = _parse_label(label, path)
        if not expected:
            insertions.append((len(phone_times), transcribed or "?"))
            continue
        # A deletion can be marked in the pause beside its word, so each phone belongs to the nearest word.
        while word_index + 1 < len(words) and start + end > words[word_index].end + words[word_index + 1].start:
            word_index += 1
        labels_by_word[word_index].append((expected, transcribed, mark))
        phone_times.append(Interval(expected, start, end))
    for word, labels in zip(words, labels_by_word, strict=True):
        if not labels or len(word.label.split()) > 1:
            raise InputError(f"{path}: {format_value(word.label)} is not one word with annotated phones")
    return replace(
        utterance,
        phones=tuple(" ".join(expected for expected, _, _ in labels) for labels in labels_by_word),
        transcribed_phones=tuple(tuple(transcribed for _, transcribed, _ in labels) for labels in labels_by_word),
        marks=tuple(tuple(mark for _, _, mark in labels) for labels in labels_by_word),
        inserted_phones=tuple(insertions),
        phone_times=tuple(phone_times),
    )


def _parse_label(label: str, path: Path) -> tuple[str, str | None, float]:
    """Return the expected phone of `label` ("" for an insertion), the transcribed phone, and the mark."""
    # The release has stray spaces and characters: "ER)", "D_", "V8".
    match re.sub(r"[^A-Z0-2*,]", "", label.upper()).split(","):
        case ["SIL" | "SP" | "", perceived, "A"]:
            return "", parse_transcribed_label(perceived), 0.0
        case [expected, perceived, "S" | "D" as kind] if _is_phone(expected):
            return expected, "" if kind == "D" else parse_transcribed_label(perceived), 0.0
        case [phone] if _is_phone(expected := phone.removesuffix("*")):
            return expected, phone, 2.0 if phone == expected else 0.0
    raise InputError(f"{path}: the label {format_value(label)} is not like 'DH', 'DH,D,s', 'T,sil,d' or 'sil,AH,a'")


def _is_phone(label: str) -> bool:
    return re.fullmatch("[A-Z]{1,2}[0-2]?", label) is not None
