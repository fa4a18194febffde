"""A language's phones: their symbols, their speech attributes and their substitutions."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from string import Formatter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyframe._utils.errors import InputError
from pyframe.language.ipa import is_mark, normalize_ipa
from pyframe.language.settings import is_legacy_directory
from pyframe.language.tables import open_table
from pyframe.language.transcription import SILENCE, STRESS_AND_POSITION, TranscriptionParser
from pyframe.language.variants import Pronunciation, Pronunciations, Variants

PHONE_FILES = ("phones.toml", "attributes.toml", "substitutions.toml")
MAX_DIFFERENCE_COUNT = 3

_STRINGS = {str: str}
PHONES_SCHEMA = dict.fromkeys(("vowels", "onsets", "ignored_marks"), str) | dict.fromkeys(
    ("phones", "ambiguous", "sequences", "labels"), _STRINGS
)
ATTRIBUTES_SCHEMA = {"attributes": _STRINGS, "contrasts": [{"says": str, "classes": _STRINGS}]}
SUBSTITUTIONS_SCHEMA = {
    "swaps": _STRINGS,
    "processes": _STRINGS,
    "inaudible": {"unless_word_initial": str, "after": _STRINGS},
}


class Substitution(NamedTuple):
    """One phone substituted for another, and the phonological process that names it.

    Attributes:
        intended: The id of the expected phone.
        said: The id of the realized phone.
        process: The name of the process, such as "gliding".
    """

    intended: int
    said: int
    process: str


class PhoneSet:
    """The phones of a language directory. A phone's id is its index in `names`, and silence is 0.

    Args:
        directory: The language directory.

    Attributes:
        names: The phones' names, without stress.
        ipa: Their IPA symbols; empty for silence.
        is_vowel: Shape (phones,).
        attribute_names: The speech attributes; none where the directory has no attribute table.
        attributes: Membership, shape (phones, attributes).
        substitutions: The errors that the swap test simulates.
        onsets: The consonant sequences that may start a syllable; none where the language lists none.
        parser: The parser of transcriptions.
    """

    def __init__(self, directory: Path) -> None:
        phones, attributes, substitutions = (directory / name for name in PHONE_FILES)
        self._is_legacy = is_legacy_directory(directory)
        self._read_phones(phones)
        self._read_attributes(attributes)
        self._read_substitutions(substitutions)

    @classmethod
    def load(cls, directory: str | Path) -> PhoneSet:
        """Read phones.toml in `directory` and, where they exist, attributes.toml and substitutions.toml."""
        return cls(Path(directory))

    def __len__(self) -> int:
        return len(self.names)

    def index(self, symbol: str) -> int:
        """Return the id of the phone `symbol`: a name in either case, with or without a stress digit, or IPA."""
        phones = self.parse(symbol)
        if len(phones) != 1:
            raise InputError(f"'{symbol}' is not one phone")
        return phones[0]

    def parse(self, string: str) -> Pronunciation:
        """Return the ids of the space-separated phones in `string`. IPA needs no spaces, and may be in slashes."""
        phones, _ = self.parser.parse_transcription(string)
        self.parser.check_unambiguous(phones)
        return phones

    def parse_variants(self, string: str, find_references: Callable[[], Variants] = dict) -> Variants:
        """Return a word's pronunciations with their stress patterns.

        Args:
            string: Transcriptions as for `parse`, separated by "|" or commas.
            find_references: Returns the word's variants in the lexicon, which resolve ambiguous symbols.
        """
        variants = self.parser.parse_variants(string)
        if any(map(self.parser.is_ambiguous, variants)):
            return self.parser.resolve_variants(variants, find_references())
        return variants

    def alternatives(self, string: str) -> Pronunciations:
        """Return the pronunciations of `parse_variants(string)`, without stress."""
        return tuple(self.parse_variants(string))

    def fold(self, label: str) -> Pronunciation:
        """Return the ids of a corpus's time-aligned `label`: silence if empty, none if it has no single counterpart."""
        label = label.strip()
        phones = self._labels.get(STRESS_AND_POSITION.sub("", label).lower())
        if phones is None:
            phones = self.parser.find_name(label) or self.parser.parse_transcription(label)[0]
        return () if self.parser.is_ambiguous(phones) else phones

    def spell(self, pronunciation: Sequence[int]) -> str:
        """Return the names of the phone ids `pronunciation`, separated by spaces."""
        return " ".join(self.names[phone] for phone in pronunciation)

    def process(self, intended: int, said: int) -> str | None:
        """Look up the phonological process of a substitution.

        Args:
            intended: The id of the expected phone.
            said: The id of the realized phone.

        Returns:
            The name of the process, such as "fronting", or None if the language names none.
        """
        return self._processes.get((intended, said))

    def differences(self, expected: int, heard: int) -> list[str]:
        """Describe the attributes in which two phones differ.

        Args:
            expected: The id of the expected phone.
            heard: The id of the realized phone.

        Returns:
            At most MAX_DIFFERENCE_COUNT phrases such as "voiced, should be voiceless", the most important first.
        """
        return [
            template.format(heard=classes[heard], expected=classes[expected])
            for template, classes in self._contrasts
            if expected in classes and heard in classes and classes[expected] != classes[heard]
        ][:MAX_DIFFERENCE_COUNT]

    def audible_swap(
        self, pronunciation_of_utterance: Sequence[int], position: int, starts_word: bool, partner: int
    ) -> bool:
        """Return whether a simulated substitution would be audible in its context.

        Args:
            pronunciation_of_utterance: The phone ids of the whole utterance.
            position: The index in it of the realized phone.
            starts_word: Whether that phone is word-initial.
            partner: The id of the phone that the changed prompt expects instead.
        """
        realized = pronunciation_of_utterance[position]
        before = pronunciation_of_utterance[position - 1] if position else SILENCE
        after = pronunciation_of_utterance[position + 1] if position + 1 < len(pronunciation_of_utterance) else SILENCE
        return not (
            {before, after} & {realized, partner}
            or (realized in self._audible_only_word_initially and not starts_word)
            or realized in self._inaudible_after.get(before, ())
        )

    def _read_phones(self, path: Path) -> None:
        with open_table(path, PHONES_SCHEMA, required=True, ignore_unknown_keys=self._is_legacy) as data:
            spellings_by_name: dict[str, list[str]] = {"SIL": []}
            spellings_by_name |= {
                name: unicodedata.normalize("NFC", symbols).split() for name, symbols in data["phones"].items()
            }
            self.names: tuple[str, ...] = tuple(spellings_by_name)
            if len(self.names) < 2 or any(len(name.split()) != 1 for name in self.names):
                raise ValueError("[phones] needs at least one phone, and names without spaces")
            self.ipa: tuple[str, ...] = ("", *((spellings_by_name[name] or [name])[0] for name in self.names[1:]))
            self._ids = {name: phone for phone, name in enumerate(self.names)}
            symbols = self._invert_symbol_table(data.get("sequences", {}))
            symbols |= {
                symbol: (self._ids[name],) for name, spellings in spellings_by_name.items() for symbol in spellings
            }
            ambiguous = {symbol: self._parse_names(names) for symbol, names in data.get("ambiguous", {}).items()}
            if not all(
                symbol and 1 < len(phones) < 4 and SILENCE not in phones for symbol, phones in ambiguous.items()
            ):
                raise ValueError("[ambiguous] needs two or three phones for each symbol")
            if not self._is_legacy:
                _check_spellings(data)
            ignored_marks = normalize_ipa("".join(data.get("ignored_marks", "").replace("◌", "").split()))
            if not all(map(is_mark, ignored_marks)):
                raise ValueError(f"ignored_marks must hold only diacritics and tones, not {ignored_marks!r:.40}")
            vowels = set(self._parse_names(data["vowels"]))
            self.parser = TranscriptionParser(self.names, symbols, ambiguous, vowels, ignored_marks, self._is_legacy)
            self.onsets = frozenset(filter(None, map(self._parse_names, data.get("onsets", "").split(","))))
            labels = {symbol.lower(): ids for symbol, ids in self._invert_symbol_table(data.get("labels", {})).items()}
            self._labels = {"": (SILENCE,)} | labels
            self.is_vowel: NDArray[np.bool_] = self._build_membership([data["vowels"]])[:, 0]

    def _read_attributes(self, path: Path) -> None:
        with open_table(path, ATTRIBUTES_SCHEMA, ignore_unknown_keys=self._is_legacy) as data:
            members = data.get("attributes", {})
            self.attribute_names: tuple[str, ...] = tuple(members)
            self.attributes: NDArray[np.bool_] = self._build_membership(list(members.values()))
            self._contrasts: list[tuple[str, dict[int, str]]] = []
            for contrast in data.get("contrasts", []):
                fields = {field[1:] for field in Formatter().parse(contrast["says"]) if field[1] is not None}
                if not fields <= {("heard", "", None), ("expected", "", None)}:
                    raise ValueError("'says' may contain only the fields {heard} and {expected}")
                classes = {
                    phone: words for words, names in contrast["classes"].items() for phone in self._parse_names(names)
                }
                self._contrasts.append((contrast["says"], classes))

    def _read_substitutions(self, path: Path) -> None:
        with open_table(path, SUBSTITUTIONS_SCHEMA, ignore_unknown_keys=self._is_legacy) as data:
            self.substitutions: tuple[Substitution, ...] = tuple(self._parse_substitutions(data.get("swaps", {})))
            named = [*self.substitutions, *self._parse_substitutions(data.get("processes", {}))]
            self._processes = {(intended, said): process for intended, said, process in reversed(named)}
            inaudible = data.get("inaudible", {})
            self._audible_only_word_initially = self._parse_names(inaudible.get("unless_word_initial", ""))
            self._inaudible_after = {
                phone: self._parse_names(names)
                for before, names in inaudible.get("after", {}).items()
                for phone in self._parse_names(before)
            }

    def _parse_names(self, names: str) -> Pronunciation:
        """Return the ids of `names`, a data file's list of phone names."""
        try:
            return tuple(self._ids[name] for name in names.replace(",", " ").split())
        except KeyError as error:
            raise ValueError(f"unknown phone {error}") from None

    def _invert_symbol_table(self, symbols_by_names: Mapping[str, str]) -> dict[str, Pronunciation]:
        return {
            symbol: self._parse_names(names)
            for names, symbols in symbols_by_names.items()
            for symbol in symbols.split()
        }

    def _build_membership(self, classes: Sequence[str]) -> NDArray[np.bool_]:
        members = np.zeros((len(self), len(classes)), dtype=bool)
        for column, names in enumerate(classes):
            members[list(self._parse_names(names)), column] = True
        members.flags.writeable = False
        return members

    def _parse_substitutions(self, rules_by_process: Mapping[str, str]) -> Iterator[Substitution]:
        for process, rules in rules_by_process.items():
            for rule in rules.split():
                left, arrow, right = rule.partition(">")
                if not arrow:
                    raise ValueError(f"'{rule}' should be written intended>said")
                for intended, said in product(
                    *(dict.fromkeys(self._parse_names(side)) for side in (left.removesuffix("<"), right))
                ):
                    if intended != said:
                        yield Substitution(intended, said, process)
                        if left.endswith("<"):
                            yield Substitution(said, intended, process)


def _check_spellings(table: Mapping[str, Any]) -> None:
    """Raise ValueError if a symbol or a label in `table`, the content of phones.toml, has two meanings."""
    if "SIL" in table["phones"]:
        raise ValueError("[phones] must not list SIL, which is added as silence")
    spellings = [(name, name) for name in table["phones"]]
    for key in ("phones", "sequences"):
        spellings += [(symbol, owner) for owner, symbols in table.get(key, {}).items() for symbol in symbols.split()]
    spellings += [(symbol, "[ambiguous]") for symbol in table.get("ambiguous", {})]
    labels = [(label.lower(), owner) for owner, listed in table.get("labels", {}).items() for label in listed.split()]
    for pairs in (spellings, labels):
        owners: dict[str, str] = {}
        for symbol, owner in pairs:
            if (first_owner := owners.setdefault(normalize_ipa(symbol), owner)) != owner:
                raise ValueError(
                    f"the symbol '{symbol[:40]}' is listed under both '{first_owner}' and '{owner}'; "
                    "keep one, or list it only under [ambiguous]"
                )
