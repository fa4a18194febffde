"""Normalizes a prompt and splits it into tokens that keep their offsets in the text as given."""

import re
import unicodedata
from array import array
from collections.abc import Iterator
from heapq import merge
from operator import attrgetter
from typing import NamedTuple

from pyframe._utils.errors import InputError
from pyframe.language.lexicon import PLAIN_PUNCTUATION
from pyframe.language.list_markers import find_list_markers

MAX_TOKEN_LENGTH = 1_000

# No space is just inside a slash and no letter follows the second, so "and/or his/her" and "a / b / c" stay words.
GIVEN_PHONES = re.compile(r"/([^/\s<>](?:[^/<>]*[^/\s<>])?)/(?![\w/])")
_CORE = re.compile(r"[$£€¥₹]?[A-Za-z0-9](?:.*[A-Za-z0-9])?%?")
_NON_SPACE = re.compile(r"\S+")
# Non-speech tags of Kaldi recipes, Sphinx, Switchboard, Whisper and subtitles. Only the first group is a tag in
# parentheses too, since "(noise)" or "(music)" can be prose.
_EVENT_TAGS = "laugh(?:s|ter|ing)|applause|inaudible|unintelligible|indistinct|cross.?talk|coughs|sighs|clears.throat"
_TAGS = (
    f"{_EVENT_TAGS}|(?:(?:spoken|vocali[sz]ed|background|non.?speech).?)?noise|unk(?:nown)?|oov|sil(?:ence)?|sp|spn|nsn"
    "|eps|/?s|music|laugh|cough(?:ing)?|sigh|breath(?:s|es|ing)?|(?:lip.?)?smack|sneezes?|sniffs?|click|beep|static"
    "|pause|garbage|unclear|overlap|foreign|hesitation|blank.audio|no.?speech|lg|ns|br|cg"
)
_TAG = re.compile(
    rf"(?:\[ ?(?!s\])(?:{_TAGS}) ?\]|<(?:{_TAGS}) ?/?>|\{{(?:{_TAGS})\}}|\+\+(?:{_TAGS})\+\+|\*(?:{_EVENT_TAGS})\*"
    rf"|\((?:{_EVENT_TAGS})\)|(?<!\S)!sil\b)(?!/)",
    re.IGNORECASE,
)


class Token(NamedTuple):
    """Text between spaces.

    Attributes:
        text: The normalized text.
        shape: `text` with each letter, digit and apostrophe replaced by an ASCII one, for regular expressions.
        start: The offset of `text` in the normalized prompt, or that of `phones` if `text` is empty.
        phones: The transcription that was given for it.
        is_tag: Whether it marks a non-speech event, as "[noise]" does, or an item of a list, as "1." does.
        reading: Of a quantity, the alternative phrases for each of its words.
    """

    text: str
    shape: str
    start: int
    phones: str | None = None
    is_tag: bool = False
    reading: list[list[str]] | None = None

    def find_core_span(self) -> tuple[int, int]:
        """Return the offsets in `text` that exclude the surrounding punctuation; (0, 0) if there is nothing else."""
        match = _CORE.search(self.shape)
        return match.span() if match else (0, 0)

    @property
    def core(self) -> str:
        """The text without the surrounding punctuation."""
        return self.text[slice(*self.find_core_span())]


class NormalizedText:
    """The prompt `source` in NFC without invisible characters, as `text`, with a map back to its offsets."""

    def __init__(self, source: str) -> None:
        if long_run := next((run for run in source.split() if len(run) > MAX_TOKEN_LENGTH), None):
            raise InputError(
                f"'{long_run[:20]}...' is over the limit of {MAX_TOKEN_LENGTH:,} characters without a space"
            )
        invisible = set() if source.isascii() else {c for c in set(source) if unicodedata.category(c) == "Cf"}
        self.text = source
        self._starts, self._ends = array("i"), array("i")
        if invisible or not unicodedata.is_normalized("NFC", source):
            pieces = []
            for cluster, start, end in _iterate_clusters(source.replace("\u200b", " "), invisible):
                pieces.append(unicodedata.normalize("NFC", cluster))
                self._starts.extend([start] * len(pieces[-1]))
                self._ends.extend([end] * len(pieces[-1]))
            self.text = "".join(pieces)

    def map_span(self, start: int, end: int) -> tuple[int, int]:
        """Return the offsets in the source of the non-empty `text[start:end]`."""
        return (self._starts[start], self._ends[end - 1]) if self._starts else (start, end)


def split_tokens(text: str, address_pattern: re.Pattern[str] | None) -> Iterator[Token]:
    """Split the normalized `text` in order. Slashes inside a match of `address_pattern` do not delimit phones."""
    shape = text.replace("`", "'") if text.isascii() else text.translate({ord(c): _get_shape(c) for c in set(text)})
    matches = merge(_TAG.finditer(text), find_list_markers(text), key=re.Match.start)
    tags = [Token(match[0], match[0], match.start(), is_tag=True) for match in matches]
    characters = list(text) if tags else []
    for tag in tags:
        characters[tag.start : tag.start + len(tag.text)] = " " * len(tag.text)
    masked = "".join(characters) or text
    if address_pattern and "/" in masked:
        masked = address_pattern.sub(lambda match: match[0].replace("/", "<"), masked)

    def split_range(start: int, end: int) -> Iterator[Token]:
        for match in _NON_SPACE.finditer(masked, start, end):
            yield Token(text[match.start() : match.end()], shape[match.start() : match.end()], match.start())

    def split_words() -> Iterator[Token]:
        position = 0
        for match in GIVEN_PHONES.finditer(masked):
            label = None
            for token in split_range(position, match.start()):
                if token.start + len(token.text) < match.start():
                    yield token
                elif token.core:
                    label = token
            yield label._replace(phones=match[1]) if label else Token("", "", match.start(1), match[1])
            position = match.end()
        yield from split_range(position, len(text))

    return merge(split_words(), tags, key=attrgetter("start")) if tags else split_words()


def _iterate_clusters(source: str, invisible: set[str]) -> Iterator[tuple[str, int, int]]:
    """Yield the runs of visible characters that normalize independently, each with its start and end offsets."""
    cluster, start, end = "", 0, 0
    for index, character in enumerate(source):
        if character in invisible:
            continue
        if cluster and not _continues_cluster(cluster, character):
            yield cluster, start, end
            cluster = ""
        cluster, start, end = cluster + character, start if cluster else index, index + 1
    yield cluster, start, end


def _continues_cluster(cluster: str, character: str) -> bool:
    if character.isascii() or cluster.isspace():
        return False
    # Hangul jamo and some Indic vowel signs compose although their combining class is 0.
    return bool(unicodedata.combining(character)) or not unicodedata.is_normalized(
        "NFC", unicodedata.normalize("NFC", cluster[-3:]) + unicodedata.normalize("NFC", character)
    )


def _get_shape(character: str) -> str:
    if character in PLAIN_PUNCTUATION or character.isascii():
        return PLAIN_PUNCTUATION.get(character, character)
    if character.isdecimal():
        return str(int(character))
    category = unicodedata.category(character)
    is_emoji_style = "\ufe00" <= character <= "\ufe0f" or category == "Me"
    return "x" if (category[0] in "LM" or category == "Nl") and not is_emoji_style else character
