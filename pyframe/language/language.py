"""A language directory: everything between a prompt and its phones."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from pyframe._utils.cache import cached_file, digest
from pyframe._utils.code_hash import hash_code
from pyframe._utils.errors import InputError, UsageError, format_unknown_name
from pyframe.language.accents import Accent
from pyframe.language.compiled import CompiledLexicon
from pyframe.language.lexicon import Lexicon, parse_lexicon, split_lexicon_lines
from pyframe.language.phones import PHONE_FILES, PhoneSet
from pyframe.language.prompt import PromptReader
from pyframe.language.settings import (
    ALL_DIACRITICS,
    FEEDBACK,
    SETTINGS,
    LanguageSettings,
    normalize_language_tag,
    read_messages,
)
from pyframe.language.spelling import SpellingRules
from pyframe.language.tables import open_table
from pyframe.language.variants import Variants, create_unstressed_variants
from pyframe.language.words import Pronouncer, Word
from pyframe.records.messages import Messages
from pyframe.records.utterance import Utterance

if TYPE_CHECKING:
    from pyframe.language.guesser import Guesser

ENGLISH = Path(__file__).parent.parent / "default_model" / "language"

READING, LICENSE, LEXICON = "reading.toml", "LICENSE", "lexicon.txt"
COMPILED_LEXICON, GUESSER = "lexicon.bin", "guesser.safetensors"
ACCENT_DIRECTORY, ACCENT_SUFFIX = "accents", ".toml"
#: Every file that a language directory may hold, besides its accents.
LANGUAGE_FILES = (SETTINGS, *PHONE_FILES, READING, FEEDBACK, LICENSE, LEXICON, COMPILED_LEXICON, GUESSER)

_STRINGS = {str: str}
_NUMBERS_SCHEMA = {
    **dict.fromkeys(("locale", "group", "decimal", "point", "minus", "range", "ordinal_endings", "months"), str),
    **dict.fromkeys(("plural", "scales", "before", "also", "openings"), _STRINGS),
    "clock": dict.fromkeys(("whole", "zero", "halves"), str),
    **{key: {str: [str]} for key in ("currencies", "units")},
}
READING_SCHEMA = {
    **dict.fromkeys(("vowel_letters", "heteronyms", "default_accent"), str),
    **dict.fromkeys(("respell", "abbreviations", "symbols"), _STRINGS),
    "endings": {str: _STRINGS},
    "elisions": {str: dict.fromkeys(("spelling", "phone", "becomes"), str)},
    "extra_readings": {str: dict.fromkeys(("phones", "words"), str)},
    "addresses": {"domains": str, "readings": _STRINGS},
    "numbers": _NUMBERS_SCHEMA,
}


def list_accent_files(directory: Path) -> list[Path]:
    """Return the accent files of the language directory `directory`, sorted by name."""
    return sorted((directory / ACCENT_DIRECTORY).glob(f"[!.]*{ACCENT_SUFFIX}"))


def _check_file_names(directory: Path) -> None:
    """Raise UsageError for a TOML file whose name is a misspelling of one that would be read."""
    absent = [name.removesuffix(".toml") for name in LANGUAGE_FILES if not (directory / name).exists()]
    for path in directory.glob("*.toml"):
        if path.name not in LANGUAGE_FILES and (nearest := get_close_matches(path.stem.lower(), absent, 1, 0.8)):
            raise UsageError(f"{path} is not a file of a language directory. Did you mean '{nearest[0]}.toml'?")


class Language:
    """Turns prompts into words with pronunciations. Threads can share one.

    Args:
        directory: The language directory.

    Attributes:
        phones: Its phone set.
        code: Its BCP 47 code; empty if the directory declares none.
        messages: The templates of its feedback and reports.
        default_accent: The name of the accent that assessment uses unless another is selected, or None.
        accent: The accent that `parse` applies. None until `with_accent` selects one.

    >>> english = Language.load(ENGLISH)
    >>> [english.phones.spell(word.pronunciations[0]) for word in english.parse("2 wugs/wʌɡz/")]
    ['T UW', 'W AH G Z']
    """

    def __init__(self, directory: Path) -> None:
        if not directory.is_dir():
            raise UsageError(f"{directory} is not a language directory; `pyframe language init` creates one")
        self._directory = directory
        self._settings = settings = LanguageSettings.read(directory)
        if not settings.is_legacy:
            _check_file_names(directory)
        self.phones = PhoneSet.load(directory)
        with open_table(directory / READING, READING_SCHEMA, ignore_unknown_keys=settings.is_legacy) as rules:
            locale = "" if settings.is_legacy else rules.get("numbers", {}).get("locale", "")
            self.code = settings.code or (locale and normalize_language_tag(locale))
            if not settings.code and self.code.partition("-")[0] == "en":  # English without language.toml
                settings = replace(settings, ignored_diacritics=settings.ignored_diacritics or ALL_DIACRITICS)
            settings = replace(settings, code=self.code)
            self._reader = PromptReader(rules, self.phones, settings)
            self._spelling_rules = SpellingRules(rules, self.phones, settings)
            self.default_accent: str | None = rules.get("default_accent")
            if self.default_accent is not None and self.default_accent not in self.accents:
                raise ValueError(format_unknown_name("default_accent", self.default_accent[:40], self.accents))
        self.messages = Messages() if settings.is_legacy else read_messages(directory, self.code)
        self.accent: Accent | None = None
        self._user_lexicon = Lexicon()
        if (directory / COMPILED_LEXICON).exists():
            self._lexicon = CompiledLexicon.read(directory / COMPILED_LEXICON, self.phones)
            if (directory / LEXICON).exists():
                user_lexicon = Lexicon.read(directory / LEXICON, self.phones, self._lexicon.get_variants)
                self._user_lexicon = self._spelling_rules.normalize_lexicon(user_lexicon)
        else:
            lexicon = self._spelling_rules.normalize_lexicon(Lexicon.read(directory / LEXICON, self.phones))
            self._lexicon = CompiledLexicon.build(lexicon, self.phones)

    @classmethod
    def load(cls, directory: str | Path) -> Language:
        """Open a `directory` that `save` wrote, or one that holds just phones.toml and lexicon.txt."""
        return cls(Path(directory).absolute())

    def save(self, directory: str | Path) -> None:
        """Write a complete `directory` that loads fast, with the words of `with_lexicon` and a trained guesser.

        Every accent file of the language is copied. The selection of `with_accent` is not saved.
        """
        directory = Path(directory)
        if not self._directory.is_dir():
            raise UsageError(f"the language directory {self._directory} is no longer there")
        copied = [self._directory / name for name in LANGUAGE_FILES if name not in (LEXICON, COMPILED_LEXICON)]
        copied += list_accent_files(self._directory)
        files = {str(path.relative_to(self._directory)): path.read_bytes() for path in copied if path.exists()}
        files[COMPILED_LEXICON] = (
            self._lexicon.replace_words(self._user_lexicon) if self._user_lexicon else self._lexicon
        ).data
        if not self._settings.is_legacy:
            files.setdefault(SETTINGS, b"")  # its absence marks a legacy directory
        if GUESSER not in files:
            files[GUESSER] = self._guesser.to_bytes()
        for name, content in files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_bytes(content)

    def with_lexicon(self, path: str | Path) -> Language:
        """Return a copy in which the words of the lexicon file `path` have only that file's pronunciations."""
        return self._add_words(Lexicon.read(path, self.phones, self._lexicon.get_variants))

    def with_lexicon_text(self, text: str) -> Language:
        """Return what `with_lexicon` does for a file that holds `text`."""
        lines = split_lexicon_lines(text, "lexicon")
        return self._add_words(parse_lexicon(lines, "lexicon", self.phones, self._lexicon.get_variants))

    def _add_words(self, added: Lexicon) -> Language:
        added = self._spelling_rules.normalize_lexicon(added)
        language = copy.copy(self)
        language._user_lexicon = Lexicon(
            [*(entry for entry in self._user_lexicon.list_variants() if entry[0] not in added), *added.list_variants()]
        )
        return language

    def with_accent(self, accent: str | Path | None) -> Language:
        """Return a copy whose `parse` also accepts the forms of an accent, in place of any accent selected before.

        Args:
            accent: One of `accents` in either case, the path of an accent file, or None for no accent.

        Raises:
            UsageError: The name is unknown, or the file is invalid.

        >>> british = Language.load(ENGLISH).with_accent("en-GB")
        >>> [british.phones.spell(phones) for phones in british.parse("car")[0].pronunciations]
        ['K AA R', 'K AA']
        """
        if not isinstance(accent, str | Path | None):
            raise UsageError(f"the accent is a name or the path of a file, not a {type(accent).__name__}")
        language = copy.copy(self)
        language.accent = None
        if accent is not None:
            language.accent = Accent(self._find_accent_file(accent), self.phones, self._accent_files)
        return language

    @property
    def accents(self) -> tuple[str, ...]:
        """The names that `with_accent` takes. A directory with English's phones and no accents has English's."""
        return tuple(self._accent_files)

    @property
    def word_count(self) -> int:
        """The number of words in its lexicons."""
        return len(self._lexicon) + sum(not self._lexicon.get(word) for word, _ in self._user_lexicon)

    def validate(self) -> None:
        """Read what loading defers: accents, compiled entries and the guesser. Raises UsageError for a fault."""
        for name in self.accents:
            self.with_accent(name)
        for word, pronunciations in chain(self._lexicon, self._user_lexicon):
            try:
                Word.from_variants(word, create_unstressed_variants(pronunciations))
            except InputError as error:
                raise UsageError(f"{self._directory}: {error}") from None
        if (self._directory / GUESSER).exists():
            _ = self._guesser

    @property
    def key(self) -> str:
        """A key that changes with anything that decides how a prompt is read."""
        files = sorted(filter(Path.is_file, self._directory.iterdir()))
        contents = [file.read_bytes() for file in (*files, *list_accent_files(self._directory))]
        return digest(*contents, repr(self._user_lexicon.list_variants()), self.accent.key if self.accent else "")

    def parse(self, text: str, phones: Sequence[str] | None = None) -> list[Word]:
        """Return the words to be said, in order. Raises InputError for a text that cannot be read aloud.

        Args:
            text: The prompt. `wug/W AH G|W UH G/` or `/wʌɡ/` gives a word's phones in place.
            phones: One string for each word between spaces, in place of the lexicon's pronunciations.
        """
        if not isinstance(text, str):
            raise InputError(f"the text must be a string, not {type(text).__name__}")
        words = self._reader.read_words(text, phones, self._create_pronouncer(text), self.accent)
        if len(words) == 1:
            return self._reader.read_words(text, phones, self._create_pronouncer(text, is_isolated=True), self.accent)
        return words

    def parse_utterance(self, utterance: Utterance) -> list[Word]:
        """Return the prompt of `utterance`. Raises InputError, naming the entry, where it has none that can be read."""
        if utterance.problem:
            raise InputError(utterance.problem)
        try:
            if utterance.text is None:
                raise InputError("it has no text")
            return self.parse(utterance.text, utterance.phones)
        except InputError as error:
            raise InputError(f"{utterance.origin or utterance.id}: {error}") from None

    def find_variants(self, word: str) -> Variants:
        """Return the lexicon's pronunciations of `word` with their stress patterns; none if it is absent."""
        return self._create_pronouncer(word).find_variants(word)

    def check_guess_limit(self, texts: Iterable[str]) -> None:
        """Raise InputError if `texts` together have more unknown words than one prompt may."""
        self._create_pronouncer("").check_guess_limit(texts)

    def _create_pronouncer(self, text: str, *, is_isolated: bool = False) -> Pronouncer:
        return Pronouncer(
            self._user_lexicon,
            self._lexicon,
            lambda: self._guesser,
            self._spelling_rules,
            not text.isupper(),
            is_isolated,
        )

    def _find_accent_file(self, accent: str | Path) -> Path:
        if isinstance(accent, str):
            for name, path in self._accent_files.items():
                if name.lower().replace("_", "-") == accent.lower().replace("_", "-"):
                    return path
            if not accent.lower().endswith(ACCENT_SUFFIX) and Path(accent).name == accent:
                raise UsageError(format_unknown_name("accent", accent[:80], self.accents))
        return Path(accent)

    @cached_property
    def _accent_files(self) -> dict[str, Path]:
        paths = list_accent_files(self._directory)
        if not paths and self.phones.names == PhoneSet.load(ENGLISH).names:  # as in a model of format 1 or 2
            paths = list_accent_files(ENGLISH)
        return {path.stem: path for path in paths}

    @cached_property
    def _guesser(self) -> Guesser:
        from pyframe.language.guesser import Guesser

        path = self._directory / GUESSER
        if path.exists():
            return Guesser.read(path, self.phones)
        key = digest(GUESSER, self._lexicon.data, self.phones.names)
        file = cached_file(
            digest(key, hash_code([Guesser], imports_only=True)),
            lambda output: output.write(Guesser.train(self._lexicon, self.phones).to_bytes()),
        )
        return Guesser.read(file, self.phones)
