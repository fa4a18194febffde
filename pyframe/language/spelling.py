"""A language's rules for the spelling of single words: case, diacritics, suffixes and abbreviations."""

import unicodedata
from collections.abc import Mapping
from typing import Any

from pyframe.language.lexicon import Lexicon, word_key
from pyframe.language.phones import PhoneSet
from pyframe.language.settings import ALL_DIACRITICS, LanguageSettings
from pyframe.language.variants import Variants

#: The languages in which Unicode's SpecialCasing.txt pairs I with ı, and İ with i.
_DOTLESS_I_LANGUAGES = ("tr", "az")
_DOTLESS_I_CASES = str.maketrans("Iİ", "ıi")


class SpellingRules:
    """The rules for single words.

    Args:
        rules: The table of reading.toml.
        phones: The phone set.
        settings: The content of language.toml.
    """

    def __init__(self, rules: Mapping[str, Any], phones: PhoneSet, settings: LanguageSettings) -> None:
        self.is_legacy = settings.is_legacy
        self.elided_prefixes = frozenset(map(word_key, settings.elided_prefixes.split()))
        self.ignores_all_diacritics = settings.ignored_diacritics == ALL_DIACRITICS
        ignored = [] if self.ignores_all_diacritics else settings.ignored_diacritics.replace("◌", "").lower().split()
        self._ignored_diacritics = [unicodedata.normalize("NFD", item) for item in ignored]
        self._has_dotless_i = settings.code.partition("-")[0] in _DOTLESS_I_LANGUAGES
        self.vowel_letters = frozenset(rules.get("vowel_letters", ""))
        self._respellings = str.maketrans(dict(rules.get("respell", {})))
        self.abbreviations: dict[str, str] = dict(rules.get("abbreviations", {}))
        self.heteronyms = frozenset(rules.get("heteronyms", "").split())
        self.suffixes = {
            suffix: [(phones.parse(after), phones.parse_variants(added)) for after, added in cases.items()]
            for suffix, cases in rules.get("endings", {}).items()
        }
        if "" in self.suffixes:
            raise ValueError("[endings] has an empty key")
        self.elisions = {
            suffix: (rule["spelling"], phones.index(rule["phone"]), phones.index(rule["becomes"]))
            for suffix, rule in rules.get("elisions", {}).items()
        }
        self.extra_readings: dict[str, tuple[Variants, list[str]]] = {
            word: (phones.parse_variants(rule["phones"]) if "phones" in rule else {}, rule.get("words", "").split("|"))
            for word, rule in rules.get("extra_readings", {}).items()
        }

    def compute_key(self, word: str) -> str:
        """Return the lookup key of `word`: `word_key` by the language's case pairs, without invisible characters."""
        if self._has_dotless_i:
            word = unicodedata.normalize("NFC", word).translate(_DOTLESS_I_CASES)
        if not (self.is_legacy or word.isprintable()):  # joiners and soft hyphens, which prompts lose too
            word = "".join(character for character in word if unicodedata.category(character) != "Cf")
        return word_key(word)

    def normalize_lexicon(self, lexicon: Lexicon) -> Lexicon:
        """Return `lexicon` with each word stored under its `compute_key`."""
        entries = lexicon.list_variants()
        if not self._has_dotless_i and all(word.isprintable() for word, _ in entries):
            return lexicon
        return Lexicon((self.compute_key(word), variants) for word, variants in entries)

    def strip_diacritics(self, key: str) -> str:
        """Return the lookup key `key` without any diacritic, and respelled."""
        base_letters = (c for c in unicodedata.normalize("NFKD", key) if not unicodedata.combining(c))
        return "".join(base_letters).translate(self._respellings)

    def strip_ignored_diacritics(self, key: str) -> str:
        """Return the lookup key `key` without the diacritics that the language ignores, and respelled."""
        if self.ignores_all_diacritics:
            return self.strip_diacritics(key)
        key = unicodedata.normalize("NFD", key.translate(self._respellings))
        for item in self._ignored_diacritics:
            key = key.replace(item, "".join(c for c in item if not unicodedata.combining(c)))
        return unicodedata.normalize("NFC", key)
