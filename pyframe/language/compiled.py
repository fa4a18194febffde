"""A lexicon that is binary-searched in its file format, so that loading it parses nothing.

The first line lists the symbols: a phone's name, or `name/stress`. Each further line is a word, a NUL, and its forms
between spaces, one character per symbol; lines are sorted by their UTF-8 bytes. "!" starts a form that only connected
speech allows. "#" starts the forms of a user's entry, to which no accent adds. A pronunciation with several stress
patterns has a form for each.
"""

from collections.abc import Container, Iterable, Iterator, Set
from itertools import islice
from pathlib import Path

from pyframe._utils.errors import InputError, ModelError
from pyframe._utils.text import read_bytes
from pyframe.language.lexicon import MAX_LEXICON_MEGABYTES, Entry, Lexicon, word_key
from pyframe.language.phones import PhoneSet
from pyframe.language.transcription import MAX_PRONUNCIATION_COUNT, SILENCE
from pyframe.language.variants import UNKNOWN_STRESS, Pronunciation, Pronunciations, Variants, merge_variants

_FIRST_CODE = ord("0")
_REDUCED_PREFIX, _USER_PREFIX = "!", "#"


class CompiledLexicon:
    """An immutable, sorted lexicon.

    Args:
        data: The file's content.
        phones: The phone set.
        name: The file's name, for error messages.
    """

    def __init__(self, data: bytes, phones: PhoneSet, name: str = "the compiled lexicon") -> None:
        self.data = data
        self._phones, self._name = phones, name
        self._start = data.index(b"\n") + 1
        self._segments: dict[str, tuple[int, int]] = {}
        for code, symbol in enumerate(data[: self._start].decode().split(), start=_FIRST_CODE):
            has_stress = symbol not in phones.names and symbol.endswith(("/0", "/1", "/2"))
            phone = phones.index(symbol[:-2] if has_stress else symbol)
            if phone != SILENCE:
                self._segments[chr(code)] = phone, int(symbol[-1]) if has_stress else UNKNOWN_STRESS

    @classmethod
    def read(cls, path: Path, phones: PhoneSet) -> CompiledLexicon:
        """Open the compiled file at `path`, whose symbols are those of `phones`."""
        try:
            data = read_bytes(path, MAX_LEXICON_MEGABYTES)
            if not data.endswith(b"\n"):
                raise InputError("it is truncated")
            return cls(data, phones, str(path))
        except ValueError as error:
            raise ModelError(f"cannot use {path}: {error}") from error

    @classmethod
    def build(cls, lexicon: Lexicon, phones: PhoneSet) -> CompiledLexicon:
        """Compile a language's main `lexicon`, marking the variants that only drop consonants from an earlier one."""
        entries = [(word, variants, _find_reduced(variants, phones)) for word, variants in lexicon.list_variants()]
        return cls(_encode_entries(entries, phones), phones)

    def replace_words(self, lexicon: Lexicon) -> CompiledLexicon:
        """Return a copy in which the words of `lexicon` have its pronunciations, marked as a user's entries."""
        entries = [(word, variants, set[Pronunciation]()) for word, variants in lexicon.list_variants()]
        user_keys = {word_key(word) for word, _, _ in entries}
        for word, forms in self._iterate_lines():
            if word not in lexicon:
                if forms.startswith(_USER_PREFIX):
                    user_keys.add(word)
                variants = self._decode_forms(forms)
                entries.append((word, variants, variants.keys() - self._decode_forms(forms, is_isolated=True).keys()))
        return CompiledLexicon(_encode_entries(entries, self._phones, user_keys), self._phones)

    def get(self, word: str) -> Pronunciations:
        """Return the pronunciations of `word`; none if it is absent."""
        return tuple(self.get_variants(word))

    def get_variants(self, word: str, *, is_isolated: bool = False) -> Variants:
        """Return the variants of `word`; none if it is absent. `is_isolated` leaves out the reduced forms."""
        forms = self._find_forms(word)
        return {} if forms is None else self._decode_forms(forms, is_isolated)

    def is_user_entry(self, word: str) -> bool:
        """Return whether `word` came from the lexicon that was passed to `replace_words`."""
        return (self._find_forms(word) or "").startswith(_USER_PREFIX)

    def __len__(self) -> int:
        return self.data.count(b"\n") - 1

    def __iter__(self) -> Iterator[Entry]:
        return ((word, tuple(self._decode_forms(forms))) for word, forms in self._iterate_lines())

    def _find_forms(self, word: str) -> str | None:
        data, prefix = self.data, word_key(word).encode(errors="replace") + b"\0"
        low, high = self._start, len(data)
        while low < high:
            start = data.rfind(b"\n", 0, (low + high) // 2) + 1
            end = data.index(b"\n", start)
            line = data[start:end]
            if line.startswith(prefix):
                return line[len(prefix) :].decode(errors="replace")
            low, high = (end + 1, high) if line < prefix else (low, start)
        return None

    def _iterate_lines(self) -> Iterator[tuple[str, str]]:
        for line in self.data[self._start :].decode(errors="replace").split("\n")[:-1]:
            word, _, forms = line.rpartition("\0")
            yield word, forms

    def _decode_forms(self, forms: str, is_isolated: bool = False) -> Variants:
        variants: list[Variants] = []
        for form in forms.removeprefix(_USER_PREFIX).split(" "):
            if not (is_isolated and form.startswith(_REDUCED_PREFIX)):
                try:
                    phones, stress = zip(
                        *map(self._segments.__getitem__, form.removeprefix(_REDUCED_PREFIX)), strict=True
                    )
                except KeyError, ValueError:
                    raise ModelError(f"cannot use {self._name}: it has an invalid pronunciation") from None
                variants.append({phones: (stress,)})
        return merge_variants(variants)


def _encode_entries(
    entries: Iterable[tuple[str, Variants, Set[Pronunciation]]], phones: PhoneSet, user_keys: Container[str] = ()
) -> bytes:
    """Encode (word, variants, reduced pronunciations). Only symbols in use get a code, so English needs one byte."""
    codes: dict[tuple[int, int], str] = {}
    lines = []
    for word, variants, reduced in entries:
        forms = []
        for pronunciation, patterns in variants.items():
            for pattern in patterns:
                segments = zip(pronunciation, pattern, strict=True)
                form = "".join(codes.setdefault(segment, chr(_FIRST_CODE + len(codes))) for segment in segments)
                forms.append(_REDUCED_PREFIX + form if pronunciation in reduced else form)
        key = word_key(word)
        lines.append(f"{key}\0{_USER_PREFIX if key in user_keys else ''}{' '.join(forms)}".encode())
    symbols = (phones.names[phone] + ("" if stress == UNKNOWN_STRESS else f"/{stress}") for phone, stress in codes)
    return b"\n".join([" ".join(symbols).encode(), *sorted(lines), b""])


def _find_reduced(variants: Variants, phones: PhoneSet) -> set[Pronunciation]:
    # A word with more pronunciations cannot be aligned, so the quadratic comparison stops there.
    candidates = list(islice(variants, MAX_PRONUNCIATION_COUNT))
    return {
        candidate
        for index, candidate in enumerate(candidates)
        if any(_drops_consonants(full, candidate, phones) for full in candidates[:index])
    }


def _drops_consonants(full: Pronunciation, short: Pronunciation, phones: PhoneSet) -> bool:
    remaining = iter(full)
    return (
        len(short) < len(full)
        and all(phone in remaining for phone in short)
        and phones.is_vowel[list(short)].sum() == phones.is_vowel[list(full)].sum()
    )
