"""From one written word to its pronunciations: the lexicon first, then suffixes and acronyms, then a guess."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING

from pyframe._utils.errors import InputError
from pyframe.language.compiled import CompiledLexicon
from pyframe.language.lexicon import Lexicon
from pyframe.language.spelling import SpellingRules
from pyframe.language.transcription import MAX_PRONUNCIATION_COUNT, MAX_WORD_PHONE_COUNT
from pyframe.language.variants import (
    MAX_COMBINATION_COUNT,
    Pronunciations,
    StressPattern,
    Variants,
    concatenate_variants,
    create_unstressed_variants,
    has_known_stress,
    merge_variants,
)

if TYPE_CHECKING:
    from pyframe.language.guesser import Guesser

MAX_LETTER_COUNT = 100
#: Summed over a text's distinct unknown words: about 12,000 words of ordinary length.
MAX_GUESSED_LETTER_COUNT = 100_000
_MAX_ACRONYM_LENGTH = 6
_REPEATED_LETTER = re.compile(r"(.)\1{2,}")  # "sssss", "mooo"
_LETTER_RUN = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*")


@dataclass(frozen=True, slots=True)
class Word:
    """A word of a prompt.

    Attributes:
        text: Its spelling, without the punctuation around it.
        pronunciations: Phone ids. Any one of them is correct.
        guessed: Whether the pronunciations come from the letter-to-sound model instead of a lexicon.
        is_heteronym: Whether the pronunciations belong to different words, as for "live", and none was selected.
        character_span: Start and end offsets in the text as given. The words of one number or symbol share its span.
        stress: For each pronunciation, one value per phone: 1 primary, 2 secondary, 0 unstressed, and -1 for a
            consonant or where unknown. Empty if no stress is known.
        stress_variants: For each pronunciation, all of its stress patterns, of which `stress` has the first. The
            noun and the verb "insult" are one pronunciation with two. Empty if `stress` is.
        guessed_forms: For a word of a number or symbol, the words of its accepted readings that the lexicon lacks.
    """

    text: str
    pronunciations: Pronunciations
    guessed: bool = False
    is_heteronym: bool = False
    character_span: tuple[int, int] | None = None
    stress: tuple[StressPattern, ...] = ()
    stress_variants: tuple[tuple[StressPattern, ...], ...] = ()
    guessed_forms: tuple[str, ...] = ()

    @classmethod
    def from_variants(cls, text: str, variants: Variants, guessed: bool = False, is_heteronym: bool = False) -> Word:
        """Create the word `text` from `variants`. Raises InputError if they exceed the aligner's limits."""
        if len(variants) > MAX_PRONUNCIATION_COUNT:
            raise InputError(
                f"'{text[:40]}' has {len(variants):,} pronunciations, over the limit of {MAX_PRONUNCIATION_COUNT}"
            )
        if sum(map(len, variants)) > MAX_WORD_PHONE_COUNT:
            raise InputError(
                f"the pronunciations of '{text[:40]}' are over the limit of {MAX_WORD_PHONE_COUNT:,} phones"
            )
        stress = tuple(patterns[0] for patterns in variants.values())
        if not any(map(has_known_stress, stress)):
            return cls(text, tuple(variants), guessed, is_heteronym)
        return cls(text, tuple(variants), guessed, is_heteronym, None, stress, tuple(variants.values()))

    def get_variants(self) -> Variants:
        """Return each pronunciation with its stress patterns."""
        if not self.stress_variants:
            return create_unstressed_variants(self.pronunciations)
        return dict(zip(self.pronunciations, self.stress_variants, strict=True))

    def copy_with_span(self, span: tuple[int, int] | None) -> Word:
        """Return a copy whose `character_span` is `span`. Several times faster than `dataclasses.replace`."""
        return Word(
            self.text,
            self.pronunciations,
            self.guessed,
            self.is_heteronym,
            span,
            self.stress,
            self.stress_variants,
            self.guessed_forms,
        )


@lru_cache(maxsize=4096)  # a corpus's prompts mostly repeat its few thousand frequent words
def _search_lexicon(lexicon: CompiledLexicon, text: str, is_isolated: bool) -> Variants:
    return lexicon.get_variants(text, is_isolated=is_isolated)


class Pronouncer:
    """Pronounces the words of one prompt, and caches them.

    Args:
        user_lexicon: Entries that replace those of `lexicon`.
        lexicon: The language's built-in lexicon.
        load_guesser: Returns the letter-to-sound model. Called only for an unknown word.
        rules: The language's spelling rules.
        is_case_significant: Whether capitals mark an acronym. False for a prompt written all in capitals.
        is_isolated: Whether the prompt is one word, which has no reduced forms.
    """

    def __init__(
        self,
        user_lexicon: Lexicon,
        lexicon: CompiledLexicon,
        load_guesser: Callable[[], Guesser],
        rules: SpellingRules,
        is_case_significant: bool = True,
        is_isolated: bool = False,
    ) -> None:
        self._user_lexicon, self._lexicon = user_lexicon, lexicon
        self._load_guesser = load_guesser
        self._rules = rules
        self._is_case_significant, self._is_isolated = is_case_significant, is_isolated
        self._word_cache: dict[str, Word] = {}
        self._variant_cache: dict[str, Variants] = {}
        self._user_entry_cache: dict[str, bool] = {}

    def find_variants(self, text: str) -> Variants:
        """Return the lexicon's variants of `text`, as it is spelled or else without the ignored diacritics."""
        if text not in self._variant_cache:
            variants = self._look_up(text)
            if not variants and not text.isascii():
                variants = self._look_up(self._rules.strip_ignored_diacritics(self._rules.compute_key(text)))
            self._variant_cache[text] = variants
        return self._variant_cache[text]

    def find_elided_prefix(self, text: str) -> str:
        """Return the start of `text` that is an elided word, as "l'" is of "l'enfant", or an empty string."""
        prefixes = (text[:end] for end in range(2, len(text)) if self._rules.elided_prefixes)
        return next(
            (prefix for prefix in prefixes if self._rules.compute_key(prefix) in self._rules.elided_prefixes), ""
        )

    def is_listed_exactly(self, text: str) -> bool:
        """Return whether a lexicon has `text` with its diacritics."""
        return bool(self._look_up(text))

    def is_user_entry(self, text: str) -> bool:
        """Return whether the word `text`, or the stem that it is derived from, is pronounced by a user's lexicon."""
        if text not in self._user_entry_cache:
            key = self._rules.compute_key(text)
            sources = [key, self._rules.strip_ignored_diacritics(key), key + "'", key + "."]
            sources += [key.removesuffix(suffix) for suffix in self._rules.suffixes if key.endswith(suffix)]
            for suffix, (spelling, _, _) in self._rules.elisions.items():
                if (key + "'").endswith(suffix):
                    sources.append((key + "'").removesuffix(suffix) + spelling)
            source = next(filter(self._look_up, sources), key)
            self._user_entry_cache[text] = source in self._user_lexicon or self._lexicon.is_user_entry(source)
        return self._user_entry_cache[text]

    def pronounce_word(self, text: str) -> Word:
        """Return the word `text`, which has no punctuation around it, guessing its phones if necessary."""
        if text not in self._word_cache:
            variants = self.find_variants(text)
            self._word_cache[text] = self._create_word(text, variants) if variants else self._pronounce_unknown(text)
        return self._word_cache[text]

    def find_listed_word(self, text: str, before: str, after: str, may_be_quoted: bool) -> Word | None:
        """Return the word `text` if the lexicon, an abbreviation or an elision covers it.

        Args:
            text: The word.
            before: The character before it, or "".
            after: The character after it, or "".
            may_be_quoted: Whether an apostrophe after it may close a quotation.
        """
        variants = plain_variants = self.find_variants(text)
        if after == "'" and (elided := self._pronounce_elided(text, may_be_quoted)):
            return elided
        if before == "'":  # 'cause, 'n'
            variants = merge_variants([variants, self.find_variants(f"'{text}'" if after == "'" else f"'{text}")])
        if not variants and after in ("'", "."):  # ol', a.m.
            variants = self.find_variants(text + after)
        if (after == "." or "." in text) and (readings := self._rules.abbreviations.get(self._rules.compute_key(text))):
            variants = merge_variants([self.pronounce_phrases(readings.split("|")), variants])
        if not variants:
            return None
        return self.pronounce_word(text) if variants is plain_variants else self._create_word(text, variants)

    def pronounce_phrases(self, phrases: Iterable[str]) -> Variants:
        """Return the variants of any one of `phrases`, each concatenated into one word."""
        return merge_variants(
            [
                concatenate_variants(
                    self.find_variants(text) or self.pronounce_word(text).get_variants() for text in phrase.split()
                )
                for phrase in phrases
                if phrase.strip()
            ]
        )

    def spell_letters(self, letters: str) -> Variants:
        """Return the pronunciation of `letters` by their names; none if the lexicon lacks one."""
        names = (self.find_variants(letter + ".") or self.find_variants(letter) for letter in letters)
        return concatenate_variants(names, max_count=1)

    def check_guess_limit(self, texts: Iterable[str]) -> None:
        """Raise InputError, before any guess, if the unknown words in `texts` exceed MAX_GUESSED_LETTER_COUNT."""
        text = " ".join(texts)
        if len(text) <= MAX_GUESSED_LETTER_COUNT:
            return
        letter_count = 0
        for word in dict.fromkeys(_LETTER_RUN.findall(text)):
            letter_count += 0 if self.find_variants(word) else len(word)
            if letter_count > MAX_GUESSED_LETTER_COUNT:
                raise InputError(
                    f"the words that the lexicon lacks, such as '{word[:20]}', are over the limit of "
                    f"{MAX_GUESSED_LETTER_COUNT:,} letters in all; check the language, or list them in a lexicon"
                )

    def _look_up(self, text: str) -> Variants:
        key = self._rules.compute_key(text)
        return self._user_lexicon.get_variants(key) or _search_lexicon(self._lexicon, key, self._is_isolated)

    def _create_word(self, text: str, variants: Variants) -> Word:
        key = self._rules.compute_key(text)
        if key in self._rules.extra_readings and key not in self._user_lexicon:
            extra_variants, phrases = self._rules.extra_readings[key]
            variants = merge_variants([variants, extra_variants, self.pronounce_phrases(phrases)])
        # A user's lexicon that keeps only one of the built-in pronunciations has selected that reading.
        is_heteronym = (
            key in self._rules.heteronyms and len(variants.keys() & self._lexicon.get_variants(key).keys()) > 1
        )
        return Word.from_variants(text, variants, is_heteronym=is_heteronym)

    def _pronounce_elided(self, text: str, may_be_quoted: bool) -> Word | None:
        """Derive "goin'" from "going". Returns None if no elision rule applies."""
        key = self._rules.compute_key(text) + "'"
        suffix = next((suffix for suffix in self._rules.elisions if key.endswith(suffix) and key != suffix), None)
        if suffix is None:
            return None
        if key in self._user_lexicon:
            return Word.from_variants(text, self.find_variants(key))
        spelling, phone, replacement = self._rules.elisions[suffix]
        full_text = key.removesuffix(suffix) + spelling
        listed_variants, plain_variants = self.find_variants(key), self.find_variants(text)
        if not self.find_variants(full_text) and (listed_variants or plain_variants or may_be_quoted):
            return None
        full_word = self.pronounce_word(full_text)
        derived = [
            {(*phones[:-1], replacement): patterns}
            for phones, patterns in full_word.get_variants().items()
            if phones[-1] in (phone, replacement)
        ]
        if not derived:
            return None
        quoted_variants = plain_variants if may_be_quoted and not listed_variants else {}  # 'the basin'
        return Word.from_variants(text, merge_variants([quoted_variants, *derived, listed_variants]), full_word.guessed)

    def _pronounce_unknown(self, text: str) -> Word:
        key = self._rules.compute_key(text)
        if max(len(key), len(text)) > MAX_LETTER_COUNT:
            raise InputError(f"the word '{text[:20]}...' is over the limit of {MAX_LETTER_COUNT} letters")
        for suffix in self._rules.suffixes:
            if key.endswith(suffix) and len(text) > len(suffix):
                return self._append_suffix(text, text[: -len(suffix)], suffix)
        if len(text) > 2 and text[:-1].isupper() and text[-1].islower() and "'" + text[-1] in self._rules.suffixes:
            return self._append_suffix(text, text[:-1], "'" + text[-1])  # PDFs

        guesser = self._load_guesser()
        if not self._rules.ignores_all_diacritics:
            key = self._rules.strip_ignored_diacritics(key)
        letters = "".join(
            c if c in guesser.letters else self._rules.strip_diacritics(c)
            for c in key
            if c != "'" or c in guesser.letters
        )
        if letters.replace("'", "") != key.replace("'", "") and (variants := self.find_variants(letters)):
            return Word.from_variants(text, variants, guessed=True)  # a foreign diacritic, as in German "Café"
        if foreign_letter := next((c for c in letters if c not in guesser.letters), None):
            raise InputError(
                f"the model's language has no phones for '{foreign_letter}' in '{text}'; "
                "respell the word, or give its phones as word/PHONES/"
            )
        vowels = self._rules.vowel_letters
        is_acronym = (self._is_case_significant and text.isupper()) or (vowels and vowels.isdisjoint(letters))
        is_sustained_sound = not text.isupper() and _REPEATED_LETTER.search(letters)
        sources = []
        if is_acronym and 0 < len(letters) <= _MAX_ACRONYM_LENGTH and not is_sustained_sound:
            sources.append(self.spell_letters(letters))
            if not sources[0] and text.isupper() and letters.isalpha() and not self._rules.is_legacy:
                missing_letter = next(letter for letter in letters if not self.spell_letters(letter))
                raise InputError(
                    f"'{text}' may be read letter by letter, and the lexicon has no name for '{missing_letter}'; "
                    "write it in words, or add it or its letters to the lexicon"
                )
        if letters and (guess := guesser.guess(_REPEATED_LETTER.sub(r"\1\1", letters))):
            sources.append(create_unstressed_variants([guess]))
        if not any(sources):
            raise InputError(f"cannot guess how '{text}' is said; give its phones as word/PHONES/")
        return Word.from_variants(text, merge_variants(sources), guessed=True)

    def _append_suffix(self, text: str, stem_text: str, suffix: str) -> Word:
        stem = self.pronounce_word(stem_text)
        sources = []
        for phones, patterns in stem.get_variants().items():
            cases = (added for after, added in self._rules.suffixes[suffix] if not after or phones[-1] in after)
            sources.append(concatenate_variants([{phones: patterns}, next(cases, {(): ((),)})]))
        variants = dict(islice(merge_variants(sources).items(), MAX_COMBINATION_COUNT))
        return Word.from_variants(text, variants, stem.guessed, stem.is_heteronym)
