"""Text and times from a Praat TextGrid.

As Praat's manual ("TextGrid file formats") specifies, a file is a sequence of free-standing numbers and quoted strings,
and all else is comment. One tokenizer therefore reads the long and the short format. praatio's reader is not used: it
rejects exponents and drops minus signs.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from pyframe._utils.errors import InputError
from pyframe._utils.text import read_text
from pyframe.records.utterance import Interval, Utterance

type Tier = tuple[Interval, ...]

#: Tier names. The Montreal Forced Aligner prefixes the speaker: "anna - words".
_WORD_TIER = re.compile(r"(.*[\W_])?(words?|wrd|ort|ort-mau)", re.IGNORECASE)
_PHONE_TIER = re.compile(r"(.*[\W_])?(phones?|phonemes?|phn|segments?)|mau", re.IGNORECASE)
_TEXT_TIER = re.compile(r"(?<![^\W_])(text|prompt|phrase|sentence|utterance|transcript|ortho)\w{0,20}$", re.IGNORECASE)
#: The labels of silence in the output of common aligners, and in TIMIT.
_SILENCE_LABELS = {"", "sil", "sp", "pau", "h#", "epi", "<sil>", "<eps>", "<p:>", "{sl}"}
#: One token of Praat's text format: a string, a number, or text to skip.
_TOKEN = re.compile(
    r"""
      "(?P<string>(?:[^"]++|"")*+)"(?!\S)
    | "(?P<unescaped>[^\n]*)"[ \t]*$    # scripts often fail to double the quotes in a label
    | (?P<unclosed>")
    | (?P<number>[-+−]?(?:[0-9]++[.,]?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?)(?![^\s!])
    | ![^\n]* | \[[ 0-9]*+\] | [^\s"=]+
    """,
    re.VERBOSE | re.MULTILINE,
)
#: Three tokens an interval. The phone tier of a 4-hour recording has about 200,000 intervals.
_MAX_INTERVAL_COUNT = 1_000_000
#: Praat's arithmetic leaves start times such as -1e-17.
_ROUNDING_SECONDS = 1e-6


def annotate_utterance(utterance: Utterance, path: Path) -> Utterance:
    """Return `utterance` with the word and phone times of the TextGrid at `path`, and its text if it has none."""
    tiers = _read_tiers(path)
    words = _select_tier([tier for tier in tiers if _WORD_TIER.fullmatch(tier[0])], path)
    phones = _select_tier([tier for tier in tiers if _PHONE_TIER.fullmatch(tier[0])], path)
    utterance = replace(utterance, word_times=words, phone_times=phones, source_files=(*utterance.source_files, path))
    if utterance.text is not None:
        return utterance
    if words:
        return replace(utterance, text=_join_labels(words))
    other_tiers = [tier for tier in tiers if not _PHONE_TIER.fullmatch(tier[0])]
    if sentences := _select_tier([tier for tier in other_tiers if _TEXT_TIER.search(tier[0])] or other_tiers, path):
        # Audio after the last sentence has no text. Setting `end` also detects a tier that is longer than the audio.
        return replace(utterance, text=_join_labels(sentences), end=None if phones else sentences[-1].end)
    return utterance


def _join_labels(tier: Tier) -> str:
    return " ".join(word for interval in tier for word in interval.label.split())


def _select_tier(tiers: list[tuple[str, Tier]], path: Path) -> Tier | None:
    if len(tiers) > 1:
        names = ", ".join(repr(name) for name, _ in tiers[:5])
        raise InputError(f"{path}: cannot choose among the tiers {names}; name just one 'words', and one 'phones'")
    return tiers[0][1] if tiers else None


def _read_tiers(path: Path) -> list[tuple[str, Tier]]:
    """Return the name and intervals of each interval tier that has labels, without silences."""
    text = read_text(path)
    tiers = []
    try:
        for name, intervals in _parse_interval_tiers(text):
            tier = [interval for interval in intervals if interval.label.lower() not in _SILENCE_LABELS]
            for label, start, end in tier:
                if not (-_ROUNDING_SECONDS < start <= end < math.inf):
                    raise InputError(f"{label!r} in the tier {name!r} runs from {start:g} to {end:g} s")
            if tier:
                tier.sort(key=lambda interval: interval.start)
                tiers.append(
                    (name, tuple(Interval(label, max(0.0, start), max(0.0, end)) for label, start, end in tier))
                )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return tiers


def _tokenize_text(text: str) -> Iterator[str | float]:
    for token in _TOKEN.finditer(text):
        match token.lastgroup:
            case "string" | "unescaped":
                yield token[token.lastgroup].replace('""', '"').strip()
            case "number":
                yield float(token[0].replace(",", ".").replace("−", "-"))
            case "unclosed":
                line_number = text.count("\n", 0, token.start()) + 1
                raise InputError(f"truncated or malformed: the quote on line {line_number} is never closed")


def _parse_interval_tiers(text: str) -> Iterator[tuple[str, list[Interval]]]:
    tokens = list(islice(_tokenize_text(text), 3 * _MAX_INTERVAL_COUNT + 1))
    if len(tokens) > 3 * _MAX_INTERVAL_COUNT:
        raise InputError(f"more intervals than the limit of {_MAX_INTERVAL_COUNT:,}")
    match tokens[:5]:
        case [str(), "TextGrid", float(), float(), float(expected_tier_count)]:
            index, tier_count = 5, 0
        case _:
            raise InputError("not a TextGrid in text format; in Praat, use 'Save as text file'")
    while index < len(tokens):
        match tokens[index : index + 5]:
            case ["IntervalTier" | "TextTier" as tier_class, str(name), float(), float(), float(expected_count)]:
                index, tier_count = index + 5, tier_count + 1
            case _:
                raise InputError(f"truncated or malformed after {tier_count} tiers, at {tokens[index]!r:.60}")
        intervals = []
        while True:  # the declared count is only a minimum, since manual edits often leave it too low
            match tier_class, tokens[index : index + 3]:
                case "IntervalTier", [float(start), float(end), str(label)]:
                    index += 3
                case "TextTier", [float(start), str(label), *_]:
                    index, end = index + 2, start
                case _:
                    break
            intervals.append(Interval(label, start, end))
        if tier_class == "IntervalTier":
            if len(intervals) < expected_count:
                raise InputError(f"truncated: the tier {name!r} has {len(intervals)} of {expected_count:g} intervals")
            yield name, intervals
    if tier_count < expected_tier_count:
        raise InputError(f"truncated: it has {tier_count} of {expected_tier_count:g} tiers")
