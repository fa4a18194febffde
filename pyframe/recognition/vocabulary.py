"""The lexicon and the language model, compiled for the search in `rust/search`."""

import gzip
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from zlib import error as ZlibError

import numpy as np

from pyframe import _core
from pyframe._utils.cache import digest
from pyframe._utils.errors import InputError, UsageError
from pyframe._utils.exception_messages import describe_os_error
from pyframe._utils.progress import log
from pyframe._utils.text import MAX_MEGABYTES, read_text
from pyframe.language import SILENCE, Language, Lexicon, PhoneSet
from pyframe.language.lexicon import (
    TO_PLAIN_PUNCTUATION,
    parse_lexicon,
    read_lexicon_lines,
    split_lexicon_lines,
    word_key,
)
from pyframe.language.tokens import GIVEN_PHONES
from pyframe.language.variants import Pronunciation, Variants, concatenate_variants
from pyframe.recognition.candidates import LENGTHS

#: A file, or words, or a dict of each word's phones.
LexiconSource = str | Path | Iterable[str] | Mapping[str, str | None]
#: A phone, its first step, the step after its last, and the index of the word that it ends or None.
type PathSegment = tuple[int, int, int, int | None]

#: The pronunciations of a phrase multiply with its words, so they are limited.
_MAX_VARIANT_COUNT = 16
#: A word in a smaller loop costs as much as in one of this size. Otherwise any noise is recognised as a word.
_MIN_LOOP_SIZE = 100
_GIVEN_PHONES_SUFFIX = re.compile(r"(?<=\w)" + GIVEN_PHONES.pattern)
_PHRASE = re.compile(r"[A-Za-z'-]+(?: [A-Za-z'][a-z'-]*)+")
_MARKER = re.compile(r"<.*>|\[.*\]|\+\+.*\+\+")


@dataclass(frozen=True)
class SearchConfig:
    """The settings of one search. `rust/search/mod.rs` says what each one is."""

    lm_weight: float
    insertion_penalty: float
    phone_cost: float
    beam: float
    most_active: int


class Vocabulary:
    """The words of a lexicon under an ARPA language model or, without one, in any order. Threads may share one.

    Args:
        lexicon: The words and their pronunciations.
        arpa: The text of the language model, or None.
        name: What to call the language model in a message.

    Attributes:
        words: The spelling of each word index that `find_best_path` may return.
        word_penalty: What a word should cost beyond its log probability, in nats.
        has_language_model: Whether `arpa` was given.
        source_files: The lexicon and language model files that it was read from, which no output replaces.
    """

    source_files: tuple[Path, ...] = ()

    def __init__(self, lexicon: Lexicon, arpa: str | None = None, name: str = "the language model") -> None:
        entries = list(lexicon)
        self.key, self._sources = digest(entries, arpa), (lexicon, arpa, name)
        self.has_language_model = arpa is not None
        self._neighbour_counts: dict[tuple[int, Pronunciation], np.ndarray] = {}
        try:
            model = None if arpa is None else _core.Ngrams(arpa)
        except ValueError as error:
            raise UsageError(f"{name}: {error}") from None
        listed = [word for word, _ in entries] if model is None else model.words
        self.words = dict(enumerate(listed))
        self.word_penalty = max(math.log(_MIN_LOOP_SIZE / len(listed)), 0) if model is None else 0
        if model is not None:
            spellings = {word_key(word): word for word, _ in entries}
            self.words = {index: spellings[key] for index, key in enumerate(map(word_key, listed)) if key in spellings}
            if not self.words:
                raise UsageError(f"{name} has none of the lexicon's words")
            known = set(self.words.values())
            _warn_unrecognizable(
                [word for word in spellings.values() if word not in known], f"the lexicon are not in {name}"
            )
            missing_words = [word for word in listed if word not in lexicon and not _MARKER.fullmatch(word)]
            _warn_unrecognizable(missing_words, f"{name} are not in the lexicon")
        self._decoder = _core.Decoder(
            [(index, phones) for index, word in self.words.items() for phones in lexicon.get(word)], model
        )

    def __reduce__(self) -> tuple[type, tuple]:
        """A cluster's worker compiles its own."""
        return Vocabulary, self._sources

    def find_best_path(self, scores: np.ndarray, pauses: np.ndarray, config: SearchConfig) -> list[PathSegment]:
        """Run the beam search.

        Args:
            scores: Float32, shape `(step_count, len(LENGTHS), phone_count)`: the score of each candidate as each phone.
            pauses: Float32, shape `(step_count,)`: the score of each step as a pause.
            config: The beam and the penalties.

        Returns:
            The phones of the best path, in order.
        """
        return self.search(scores, pauses, config)[0]

    def search(self, scores: np.ndarray, pauses: np.ndarray, config: SearchConfig) -> tuple[list[PathSegment], float]:
        """Return what `find_best_path` does for `scores`, `pauses` and `config`, and that path's log score."""
        return self._decoder.decode(scores, LENGTHS, pauses, config)

    def count_neighbours(self, word: int, phones: Pronunciation, phone_count: int) -> np.ndarray:
        """Count the other words that are at most one edit away from one pronunciation.

        Args:
            word: The index of the word that has the pronunciation.
            phones: The pronunciation.
            phone_count: The size of the phone set.

        Returns:
            Shape `(2 * len(phones) + 1, phone_count)`: the substitutions and then the insertions, arranged as by
            `ctc_alternative_log_likelihoods`. Homophones are counted once, in the last row's column of silence.
        """
        if (word, phones) not in self._neighbour_counts:
            owners, counts = self._words_by_pronunciation, np.zeros((2 * len(phones) + 1, phone_count), np.int32)
            contexts = [(phones[:index], phones[index + 1 :]) for index in range(len(phones))]
            contexts += [(phones[:index], phones[index:]) for index in range(len(phones) + 1)]
            for row, (before, after) in enumerate(contexts):
                for phone in range(phone_count):
                    edited = before + after if phone == SILENCE else (*before, phone, *after)
                    if edited in owners and (edited != phones or row == len(contexts) - 1):
                        counts[row, phone] = len(owners[edited] - {word})
            self._neighbour_counts[word, phones] = counts
        return self._neighbour_counts[word, phones]

    @cached_property
    def _words_by_pronunciation(self) -> dict[Pronunciation, set[int]]:
        owners: dict[Pronunciation, set[int]] = {}
        for index, word in self.words.items():
            for phones in self._sources[0].get(word):
                owners.setdefault(phones, set()).add(index)
        return owners


def build_lexicon(words: LexiconSource, language: Language) -> Lexicon:
    """Return the lexicon of `words`. Words without phones get those of `language`, guessed where it has none."""
    if isinstance(words, str | Path):
        return _parse_word_lines(read_lexicon_lines(words), words, language)  # in one pass, since it may be a pipe
    transcriptions = words if isinstance(words, Mapping) else dict.fromkeys(words)
    _check_guess_limit((w for w, phones in transcriptions.items() if phones is None and isinstance(w, str)), language)
    entries = []
    for word, phones in transcriptions.items():
        try:
            if not isinstance(word, str) or not isinstance(phones, str | None):
                raise InputError("words and their phones must be strings")
            if phones is None:
                variants = pronounce_entry(word, language)
            else:
                variants = language.phones.parse_variants(phones, partial(language.find_variants, word))
            entries.append((_GIVEN_PHONES_SUFFIX.sub("", word), variants))
        except InputError as error:
            raise UsageError(f"the lexicon's word {word!r:.60}: {error}") from None
    if not entries:
        raise UsageError("the lexicon has no words")
    return Lexicon(entries)


def parse_word_list(text: str, language: Language) -> Lexicon:
    """Return what `build_lexicon` does with `language` for a file that holds `text`."""
    return _parse_word_lines(split_lexicon_lines(text, "lexicon"), "lexicon", language)


def _parse_word_lines(lines: dict[int, str], path: str | Path, language: Language) -> Lexicon:
    """Parse the numbered `lines` of a pronouncing dictionary or a word list, which messages call `path`."""
    # A spreadsheet quotes cells and pads rows with separators.
    entries = [line.strip(" \t,;").strip('"').strip() for line in lines.values()]
    fields = [re.split(r'[\s,;"]+', _GIVEN_PHONES_SUFFIX.sub("", entry))[1:] for entry in entries]
    has_ipa = any(_is_ipa(symbols, language.phones) for symbols in fields)
    if has_ipa or _has_phone_names(fields, language.phones):

        def is_phrase(line: str) -> bool:
            """Whether `line` is text such as "ice cream", whose second word would parse as IPA."""
            is_text = not has_ipa and _PHRASE.fullmatch(line.translate(TO_PLAIN_PUNCTUATION))
            return bool(is_text) and not any(map(language.phones.parser.find_name, line.split()[1:]))

        pairs = zip(entries, fields, strict=True)
        _check_guess_limit((entry for entry, symbols in pairs if not symbols or is_phrase(entry)), language)
        pronounce = partial(pronounce_entry, language=language)
        return parse_lexicon(lines, path, language.phones, language.find_variants, pronounce, is_phrase)
    if invalid := next((entry for entry in entries if re.match(r"\d+[.)]\s|.*[,;\t]", entry)), None):
        raise UsageError(f"{path}: {invalid[:60]!r} is neither a word or phrase alone, nor a word and its phones")
    numbered_words = {entry.split()[0] for entry in entries if re.fullmatch(r"\S+ +\d+", entry)}
    if len(numbered_words) == len(entries) > 2:
        raise UsageError(
            f"{path}: every word has a number after it, as in '{entries[0]}'. Remove the numbers or, if they are "
            "spoken, write them as words"
        )
    return build_lexicon([" ".join(entry.split()) for entry in entries], language)


def _is_ipa(symbols: list[str], phones: PhoneSet) -> bool:
    """Whether `symbols` are a transcription with an IPA letter, unlike "don’t" or "café"."""
    transcription = " ".join(symbol for symbol in symbols if not symbol[:1].isdigit())
    try:
        return not transcription.translate(TO_PLAIN_PUNCTUATION).isascii() and bool(
            phones.parser.parse_variants(transcription)
        )
    except InputError:
        return False


def _has_phone_names(fields: list[list[str]], phones: PhoneSet) -> bool:
    """Whether the `fields` after each line's first word are phones, unlike those of "plan B" and "say ah"."""
    names = set(phones.names)
    vowels = {name for name, is_vowel in zip(phones.names, phones.is_vowel, strict=True) if is_vowel} or names
    single_vowel_count = 0
    for symbols in fields:
        named = [name for symbol in symbols if (name := symbol.upper().rstrip("012")) in names]
        is_syllable = 2 * len(named) > len(symbols) and not vowels.isdisjoint(named)
        if is_syllable and len(symbols) > 1:
            return True
        single_vowel_count += is_syllable and symbols[0].isupper()
    return single_vowel_count == len(fields)


def _check_guess_limit(entries: Iterable[str], language: Language) -> None:
    try:
        language.check_guess_limit(entry for entry in entries if not GIVEN_PHONES.search(entry))
    except InputError as error:
        raise UsageError(f"the word list: {error}") from None


def pronounce_entry(text: str, language: Language) -> Variants:
    """Return the variants in `language` of the entry `text`, which may be several words: "25", or "thank you"."""
    return concatenate_variants((word.get_variants() for word in language.parse(text)), _MAX_VARIANT_COUNT)


def _warn_unrecognizable(words: list[str], cause: str) -> None:
    if words:
        log.warning("%d word(s) of %s, and cannot be recognised: %s", len(words), cause, ", ".join(words[:5]))


def read_arpa(path: Path) -> str:
    """Return the text of the language model file `path`, which may be gzipped."""
    if path.suffix.lower() != ".gz":
        return read_text(path)
    try:
        with gzip.open(path, "rt", encoding="utf-8-sig") as file:
            text = file.read(MAX_MEGABYTES * 10**6 + 1)
    except (OSError, EOFError, ZlibError, UnicodeDecodeError) as error:
        raise UsageError(f"{path}: {describe_os_error(error) if isinstance(error, OSError) else error}") from None
    if len(text) > MAX_MEGABYTES * 10**6:
        raise UsageError(f"{path}: larger than the limit of {MAX_MEGABYTES} MB for a text file")
    return text
