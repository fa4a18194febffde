"""Converts a prompt into the words that are spoken."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from pyframe._utils.errors import InputError
from pyframe.language.lexicon import word_key
from pyframe.language.mojibake import check_encoding
from pyframe.language.numbers import NumberReader, SpokenWord, check_number_rules, parse_reading
from pyframe.language.phones import PhoneSet
from pyframe.language.quantity_tokens import QuantityTokenizer, pronounce_quantity
from pyframe.language.settings import LanguageSettings
from pyframe.language.tokens import GIVEN_PHONES, NormalizedText, Token, split_tokens
from pyframe.language.variants import concatenate_variants, merge_variants
from pyframe.language.words import Pronouncer, Word

if TYPE_CHECKING:
    from pyframe.language.accents import Accent

MAX_WORD_COUNT = 100_000
MAX_CHARACTER_COUNT = 2_000_000

_WORD = re.compile(r"[A-Za-z]+(?:['.-][A-Za-z]+)*")
_SENTENCE_PUNCTUATION = ".,;:!?…()[]\"'“”‘’`´ʼ′«»"
_SUFFIX = re.compile(r"'?[A-Za-z]+")
_OPENING_QUOTE = re.compile(r"\W*'\W*\w")
_SCHEME = re.compile(r"(?:https?|ftp)://", re.IGNORECASE)
_ADDRESS_PART = re.compile(r"[A-Za-z]+(?:'[A-Za-z]+)*|\d+|.")
#: A part of an address up to this length, such as "org" or "uk", may be spelled out.
_MAX_SPELLED_LENGTH = 3

#: A word, and its start and end offsets in a token.
type _LocatedWord = tuple[Word, int, int]


class PromptReader:
    """Reads prompts by `rules`, the table of reading.toml, for the phone set `phones` and its `settings`."""

    def __init__(self, rules: Mapping[str, Any], phones: PhoneSet, settings: LanguageSettings) -> None:
        self._phones = phones
        self._symbols = {symbol: parse_reading(reading) for symbol, reading in rules.get("symbols", {}).items()}
        number_rules = rules.get("numbers", {})
        check_number_rules(number_rules)
        self._prefixes: Mapping[str, str] = number_rules.get("before", {})
        locale = number_rules.get("locale", settings.code).replace("_", "-")
        has_english_grammar = settings.is_legacy or ("numbers" in rules and locale.partition("-")[0] == "en")
        self._numbers = NumberReader(number_rules) if has_english_grammar and "numbers" in rules else None
        self._quantities = None if has_english_grammar else QuantityTokenizer(locale, number_rules, self._symbols)
        self._addresses: Mapping[str, Any] = rules.get("addresses", {})

    def read_words(
        self, text: str, phones: Sequence[str] | None, pronouncer: Pronouncer, accent: Accent | None = None
    ) -> list[Word]:
        """Return the words of a prompt.

        Args:
            text: The prompt.
            phones: One transcription for each word between spaces, or None.
            pronouncer: Pronounces the words whose phones are not given.
            accent: Adds pronunciations to those words, unless they are in a user's lexicon.
        """
        if len(text) > MAX_CHARACTER_COUNT:
            raise InputError(f"the text is over the limit of {MAX_CHARACTER_COUNT:,} characters")
        normalized = NormalizedText(text)
        tokens = _collect_limited(split_tokens(normalized.text, self._address_pattern if "/" in text else None))
        if not tokens:
            raise InputError("the text is empty")
        tokens = [
            token for token in (tokens if phones is None else self._pair_phones(tokens, phones)) if not token.is_tag
        ]
        pronouncer.check_guess_limit(token.text for token in tokens if token.phones is None)
        if self._quantities:
            is_excluded = [self._has_own_reading(token, pronouncer) for token in tokens]
            tokens = self._quantities.split_quantities(normalized.text, tokens, is_excluded)
        pairs = _collect_limited(
            (token, word.copy_with_span(normalized.map_span(token.start + start, token.start + end)))
            for token, located_words in self._read_tokens(tokens, pronouncer)
            for word, start, end in located_words
        )
        if not pairs:
            raise InputError("the text has no words to say")
        words = [word for _, word in pairs]
        if accent is None:
            return words
        return [
            accent.expand_word(word, next_word if next_word and _is_connected(text, word, next_word) else None)
            if token.phones is None and not pronouncer.is_user_entry(word.text)
            else word
            for (token, word), next_word in zip(pairs, [*words[1:], None], strict=True)
        ]

    @cached_property
    def _address_pattern(self) -> re.Pattern[str] | None:
        if not self._addresses:
            return None
        # A capitalized domain is the next sentence after a missing space: "the end.Info follows".
        names = self._addresses.get("domains", "")
        domains = "|".join(map(re.escape, f"{names} {names.upper()}".split())) or "(?!)"
        host = r"[\w-]++(?:\.[\w-]++)"
        # Phones with a space or an IPA letter may follow a host, and are not its path.
        given_phones = rf"(?=/[^/]*?[ \x80-\uffff]){GIVEN_PHONES.pattern}"
        return re.compile(
            rf"(?<![\w.@-])(?<!\w')(?=\w)(?:(?:https?|ftp)://{host}*+|www\.{host}*+|[\w.+'-]++@{host}++"
            rf"|(?:[\w-]++\.)+(?-i:{domains})(?![\w'-]))(?::\d+)?(?:(?!{given_phones})/(?:[\w./~%?=&#+-]*[\w/])?)?",
            re.ASCII | re.IGNORECASE,
        )

    @cached_property
    def _scanner(self) -> re.Pattern[str]:
        # "1/2" is a half, but not inside a date.
        symbols = [
            rf"(?<![\d/]){re.escape(symbol)}(?![\d/])" if symbol[0].isdecimal() else re.escape(symbol)
            for symbol in sorted(filter(None, self._symbols), key=len, reverse=True)
        ]
        number = self._numbers.pattern if self._numbers else r"\d+"
        return re.compile(f"(?P<symbol>{'|'.join(symbols) or '(?!)'})|(?P<word>{_WORD.pattern})|{number}", re.ASCII)

    def _has_own_reading(self, token: Token, pronouncer: Pronouncer) -> bool:
        """Return whether `token` has given phones, or is an address, a prefix or a lexicon's entry such as "R2-D2"."""
        stripped = token.text.strip(_SENTENCE_PUNCTUATION)
        if token.phones is not None or stripped.isalpha():
            return token.phones is not None
        is_address = self._address_pattern and self._address_pattern.search(token.shape)
        is_listed = not stripped.isdecimal() and bool(pronouncer.find_variants(stripped))
        return bool(is_address) or is_listed or token.text.lower() in self._prefixes

    def _pair_phones(self, tokens: list[Token], phones: Sequence[str]) -> list[Token]:
        """Give one string of `phones` to each word. The list may also have strings for symbols or for tags."""
        if isinstance(phones, str) or not isinstance(phones, Sequence) or not all(isinstance(p, str) for p in phones):
            raise InputError("'phones' must be a list with one string for each word")
        with_tags = [token for token in tokens if token.core or token.phones]
        words = [token for token in with_tags if not token.is_tag]
        with_symbols = [t for t in tokens if not t.is_tag and (t.core or t.phones or t.text in self._symbols)]
        for selected in (words, with_symbols, with_tags):
            if len(selected) == len(phones):
                return [
                    token._replace(text=token.text or token.phones or "", phones=given)
                    for token, given in zip(selected, phones, strict=True)
                ]
        raise InputError(f"the text has {len(words)} words, but 'phones' has {len(phones)} entries")

    def _read_tokens(self, tokens: list[Token], pronouncer: Pronouncer) -> Iterator[tuple[Token, list[_LocatedWord]]]:
        empty = Token("", "", 0)
        consumed_end, may_be_quoted = 0, False
        for previous, token, following in zip([empty, *tokens], tokens, [*tokens[1:], empty], strict=False):
            may_be_quoted = may_be_quoted or ("'" in token.shape and bool(_OPENING_QUOTE.match(token.shape)))
            if token.phones is not None:
                yield token, [self._read_given_phones(token, token.phones, pronouncer)]
            elif token.reading:
                yield token, [(word, 0, len(token.text)) for word in pronounce_quantity(token, pronouncer)]
            elif token.start < consumed_end:  # "million" in "$5 million"
                continue
            elif following.shape[:1].isdigit() and token.text.lower() in self._prefixes:
                reading = parse_reading(self._prefixes[token.text.lower()])  # "No." or "#"
                yield token, _pronounce_reading(reading, 0, len(token.text), pronouncer)
            else:
                words = self._scan_token(token, previous, following, pronouncer, may_be_quoted)
                consumed_end = token.start + words[-1][2] if words else 0
                yield token, words

    def _read_given_phones(self, token: Token, phones: str, pronouncer: Pronouncer) -> _LocatedWord:
        start, end = token.find_core_span()
        text = token.text[start:end] or token.text or phones
        try:
            variants = self._phones.parse_variants(phones, lambda: pronouncer.find_variants(token.core))
        except InputError as error:
            raise InputError(f"{error} in the phones given for '{text[:40]}'") from None
        return Word.from_variants(text, variants), start, start + len(text)

    def _scan_token(
        self, token: Token, previous: Token, following: Token, pronouncer: Pronouncer, may_be_quoted: bool
    ) -> list[_LocatedWord]:
        """Return the words of `token`. Their span extends over `following` if they include it."""
        text, shape = token.text, token.shape
        stripped = text.strip(_SENTENCE_PUNCTUATION)
        if not text.isascii() and not (len(stripped) == 1 and pronouncer.is_listed_exactly(stripped)):
            check_encoding(text)
        if not stripped.isalpha() and not _WORD.fullmatch(stripped) and pronouncer.find_variants(stripped):
            start = text.index(stripped)
            return [(pronouncer.pronounce_word(stripped), start, start + len(stripped))]  # a lexicon's "R2-D2" or "C++"
        may_have_address = "." in stripped and self._address_pattern and not pronouncer.find_variants(stripped)
        address = self._address_pattern.search(shape) if self._address_pattern and may_have_address else None
        words: list[_LocatedWord] = []
        position = 0
        while True:
            match = self._scanner.search(shape, position, address.start() if address else len(shape))
            if not match:
                if not address:
                    return words
                words += self._read_address(token, *address.span(), pronouncer)
                position = address.end()
                address = address.re.search(shape, position)
                continue
            start, position = match.span()
            if match["symbol"]:
                words += _pronounce_reading(self._symbols[match[0]], start, position, pronouncer)
            elif match["word"]:
                words += self._read_compound(token, start, position, pronouncer, may_be_quoted)
            elif self._numbers is None:
                if not pronouncer.find_variants(match[0]):
                    raise InputError(f"the model's language cannot read the number in '{text}'; write it in words")
                words.append((pronouncer.pronounce_word(match[0]), start, position))
            else:
                suffix_match = _SUFFIX.match(shape, position)
                suffix = word_key(text[position : suffix_match.end()]) if suffix_match else ""
                next_text = following.core or following.text.strip(_SENTENCE_PUNCTUATION)
                next_word = word_key(next_text) if position == len(shape) and following.phones is None else ""
                reading, consumed = self._numbers.read_number(
                    match, word_key(previous.core or previous.text), suffix, next_word
                )
                prefix = "" if words else self._prefixes.get(text[:start].lower(), "")
                end = position
                if suffix_match and consumed == "suffix":
                    end = position = suffix_match.end()
                elif consumed == "following":
                    end = following.start + following.text.index(next_text) + len(next_text) - token.start
                words += _pronounce_reading(parse_reading(prefix) + reading, 0 if prefix else start, end, pronouncer)

    def _read_compound(
        self, token: Token, start: int, end: int, pronouncer: Pronouncer, may_be_quoted: bool, separators: str = "-."
    ) -> list[_LocatedWord]:
        """Return a word as the lexicon lists it, or else its parts between hyphens, and then between periods."""
        text, shape = token.text[start:end], token.shape[start:end]
        before, after = token.shape[max(start - 1, 0) : start], token.shape[end : end + 1]
        if word := pronouncer.find_listed_word(text, before, after, may_be_quoted):
            return [(word, start, end)]
        for index, separator in enumerate(separators):
            if separator in shape:
                spans = [(start + part.start(), start + part.end()) for part in re.finditer(f"[^{separator}]+", shape)]
                remaining = separators[index + 1 :]
                return [
                    w for span in spans for w in self._read_compound(token, *span, pronouncer, may_be_quoted, remaining)
                ]
        if prefix := pronouncer.find_elided_prefix(text):
            middle = start + len(prefix)
            stem = self._read_compound(token, middle, end, pronouncer, may_be_quoted, separators)
            return [(pronouncer.pronounce_word(prefix), start, middle), *stem]
        return [(pronouncer.pronounce_word(text), start, end)]

    def _read_address(self, token: Token, start: int, end: int, pronouncer: Pronouncer) -> list[_LocatedWord]:
        """Return the words of a web or e-mail address. Its scheme is optional, and joins the first word."""
        scheme = _SCHEME.match(token.shape, start)
        host_start = scheme.end() if scheme else start
        words = self._read_address_parts(token, host_start, len(token.shape[:end].rstrip("/")), pronouncer)
        if scheme and words:
            first = words[0]
            scheme_words = self._read_address_parts(token, start, host_start, pronouncer)
            with_scheme = concatenate_variants(
                [
                    concatenate_variants((word.get_variants() for word in scheme_words), max_count=1),
                    first.get_variants(),
                ]
            )
            words[0] = Word.from_variants(
                first.text, merge_variants([first.get_variants(), with_scheme]), first.guessed
            )
        return [(word, start, end) for word in words]

    def _read_address_parts(self, token: Token, start: int, end: int, pronouncer: Pronouncer) -> list[Word]:
        readings: Mapping[str, str] = self._addresses.get("readings", {})
        words = []
        for match in _ADDRESS_PART.finditer(token.shape, start, end):
            part = token.text[match.start() : match.end()]
            reading = readings.get(part.lower())
            if match[0][0].isalpha() and reading and (variants := pronouncer.pronounce_phrases(reading.split("|"))):
                words.append(Word.from_variants(part, variants))
            elif match[0][0].isalpha():
                word = pronouncer.pronounce_word(part)
                spelled = pronouncer.spell_letters(part) if len(part) <= _MAX_SPELLED_LENGTH else {}
                words.append(Word.from_variants(part, merge_variants([word.get_variants(), spelled]), word.guessed))
            elif reading:
                words += [word for word, _, _ in _pronounce_reading(parse_reading(reading), 0, 0, pronouncer)]
            else:  # digits, or a symbol such as "&"
                empty = Token("", "", 0)
                words += [
                    word for word, _, _ in self._scan_token(Token(part, match[0], 0), empty, empty, pronouncer, False)
                ]
        return words


def _is_connected(text: str, word: Word, next_word: Word) -> bool:
    """Return whether only spaces or a hyphen separate `word` from `next_word` in `text`, so no pause is expected."""
    gap = text[(word.character_span or (0, 0))[1] : (next_word.character_span or (0, 0))[0]]
    return gap == "-" or not gap.strip(" \u00a0")


def _pronounce_reading(reading: list[SpokenWord], start: int, end: int, pronouncer: Pronouncer) -> list[_LocatedWord]:
    words = []
    for text, alternatives in reading:
        word = pronouncer.pronounce_word(text)
        if alternatives or word.is_heteronym:  # the rule has selected the word: "minute" is the unit
            variants = merge_variants([word.get_variants(), pronouncer.pronounce_phrases(alternatives)])
            word = Word.from_variants(text, variants, word.guessed)
        words.append((word, start, end))
    return words


def _collect_limited[Item](items: Iterator[Item]) -> list[Item]:
    collected = list(islice(items, MAX_WORD_COUNT + 1))
    if len(collected) > MAX_WORD_COUNT:
        raise InputError(f"the text is over the limit of {MAX_WORD_COUNT:,} words")
    return collected
