"""Gives the quantities of a prompt tokens of their own, since one such as "1 000 €" spans several."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from heapq import merge
from itertools import chain, islice, zip_longest
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from pyframe._utils.errors import InputError
from pyframe.language.lexicon import TO_PLAIN_PUNCTUATION
from pyframe.language.tokens import Token
from pyframe.language.transcription import MAX_PRONUNCIATION_COUNT
from pyframe.language.variants import Variants, concatenate_variants, merge_variants
from pyframe.language.words import Pronouncer, Word

if TYPE_CHECKING:
    from pyframe.language.quantities import QuantityReader

#: Each has several forms, which may all have to be guessed. A book has far fewer.
MAX_QUANTITY_COUNT = 2_000
_SOFT_HYPHEN = "\xad"
#: Unicode classes these as punctuation or as other symbols, although people say them.
_SPOKEN_SYMBOLS = "%‰&@§#°№©®™"
#: Unicode classes these as mathematical, although a text mostly uses them as markup.
_MARKUP_SYMBOLS = "<>|~"


class QuantityTokenizer:
    """Finds the quantities and symbols of prompts.

    Args:
        code: The BCP 47 code whose CLDR data reads them; empty for none.
        rules: The [numbers] table of reading.toml.
        listed_symbols: The keys of its [symbols] table.
    """

    def __init__(self, code: str, rules: Mapping[str, Any], listed_symbols: Collection[str]) -> None:
        self._code, self._rules, self._listed_symbols = code, rules, listed_symbols

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_reader"}

    def split_quantities(self, text: str, tokens: list[Token], is_excluded: list[bool]) -> list[Token]:
        """Return `tokens`, with one that has a `reading` for each quantity. Raises InputError for an unread symbol.

        Args:
            text: The normalized prompt.
            tokens: Its tokens.
            is_excluded: Whether each is kept whole, as one with given phones is.
        """
        searched = [token for token, excluded in zip(tokens, is_excluded, strict=True) if not excluded]
        if not any(c.isdecimal() or _is_spoken_symbol(c) for c in set("".join(token.text for token in searched))):
            return tokens
        digits = {ord(c): str(int(c)) for c in set(text) if c.isdecimal()}
        characters, shapes = [c if c.isspace() else "\0" for c in text], [" "] * len(text)
        for token in searched:
            span = slice(token.start, token.start + len(token.text))
            characters[span], shapes[span] = token.text.translate(TO_PLAIN_PUNCTUATION | digits), token.shape
        quantities: list[Token] = []
        readings = self._reader.find_readings("".join(characters), self._listed_symbols) if self._reader else ()
        for start, end, reading in readings:
            if len(quantities) == MAX_QUANTITY_COUNT:
                raise InputError(f"the text is over the limit of {MAX_QUANTITY_COUNT:,} numbers and symbols")
            quantities.append(Token(text[start:end], "0", start, reading=reading))
            shapes[start:end] = " " * (end - start)
        pieces = [Token(text[m.start() : m.end()], m[0], m.start()) for m in re.finditer("[^ ]+", "".join(shapes))]
        for piece in pieces:
            self._check_symbols(piece.text)
        kept = (token for token, excluded in zip(tokens, is_excluded, strict=True) if excluded)
        return list(merge(kept, quantities, pieces, key=attrgetter("start")))

    def _check_symbols(self, text: str) -> None:
        remainder = text
        for symbol in sorted(self._listed_symbols, key=len, reverse=True):
            remainder = remainder.replace(symbol, "")
        for symbol in filter(_is_spoken_symbol, remainder):
            raise InputError(
                f"the model's language cannot read the symbol '{symbol}' in '{text[:40]}'; write it in words"
            )

    @cached_property
    def _reader(self) -> QuantityReader | None:
        from pyframe.language.cldr import load_locale_data
        from pyframe.language.quantities import QuantityReader

        data = load_locale_data(self._code) if self._code else None
        return QuantityReader(data, self._rules) if data else None


def pronounce_quantity(token: Token, pronouncer: Pronouncer) -> list[Word]:
    """Return a word for each item of `token.reading`, which accepts the pronunciations of all its phrases."""
    words = []
    for phrases in token.reading or ():
        pronounced = [_pronounce_phrase(phrases[0], pronouncer)]
        for phrase in phrases[1:MAX_PRONUNCIATION_COUNT]:
            try:
                pronounced.append(_pronounce_phrase(phrase, pronouncer))
            except InputError:  # an alternative in letters that the lexicon lacks
                continue
        sources = [variants for variants, _ in pronounced]
        if len(token.reading or ()) == 1:
            sources.append(pronouncer.find_variants(token.text))  # a lexicon's own "911"
        # In turns, so that the limit keeps the first pronunciation of every phrase.
        items = filter(None, chain.from_iterable(zip_longest(*(source.items() for source in sources))))
        merged = merge_variants([dict([item]) for item in items])
        variants = dict(islice(merged.items(), MAX_PRONUNCIATION_COUNT))
        guessed_forms = tuple(dict.fromkeys(form for _, forms in pronounced for form in forms))
        word = Word.from_variants(phrases[0].replace(_SOFT_HYPHEN, ""), variants, bool(guessed_forms))
        words.append(replace(word, guessed_forms=guessed_forms))
    return words


def _pronounce_phrase(phrase: str, pronouncer: Pronouncer) -> tuple[Variants, list[str]]:
    """Return the variants of `phrase`, and its guessed words. A compound may be listed whole or by its parts."""
    words: list[Word] = []
    for compound in phrase.split():
        for text in [compound] if pronouncer.find_variants(compound) else compound.split("-"):
            parts, whole = text.split(_SOFT_HYPHEN), text.replace(_SOFT_HYPHEN, "")
            is_split = not pronouncer.find_variants(whole) and all(map(pronouncer.find_variants, parts))
            words += map(pronouncer.pronounce_word, parts if is_split else filter(None, [whole]))
    guessed_forms = [word.text for word in words if word.guessed]
    return concatenate_variants(word.get_variants() for word in words), guessed_forms


def _is_spoken_symbol(character: str) -> bool:
    is_symbol = unicodedata.category(character) in ("Sc", "Sm", "No") and character not in _MARKUP_SYMBOLS
    return is_symbol or character in _SPOKEN_SYMBOLS
