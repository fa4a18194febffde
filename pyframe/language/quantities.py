"""Reads numbers, amounts, times and symbols by a locale's CLDR data. English has its own grammar, in `numbers`.

Every gender and case of a number is accepted. A form that has no certain reading is an error, and is never dropped.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from itertools import islice, product
from typing import Any

from pyframe._utils.errors import InputError
from pyframe.language.cldr import AMOUNT, LocaleData
from pyframe.language.numbers import MAX_DIGIT_COUNT, MAX_UNGROUPED_DIGIT_COUNT, YEARS
from pyframe.language.transcription import MAX_PRONUNCIATION_COUNT

#: What is said, in order. Each item lists phrases, any one of which is accepted.
type Reading = list[list[str]]

_SPACE = "[ \u00a0\u2009\u202f]"
_DIGIT_RUN = rf"(?:[1-9]\d{{0,2}}(?:{_SPACE}\d{{3}}(?!\d))+|\d+)(?:[.,:/'–-]\d+)*"
_LETTER = r"[^\s\d\x00-@\[-`{-©«-¹»-¿\u2000-\u2bff।॥]"  # with combining marks and º, which \w lacks
_SUFFIX = re.compile(rf"(?:['-]|\.(?=[ºªᵒᵃᵉ]|er(?!{_LETTER})))?{_LETTER}+")
_NEXT_WORD = re.compile(rf"(\.?){_SPACE}*({_LETTER}*)")
_TIME = re.compile(r"([01]?\d|2[0-4])([:.])([0-5]\d)")
#: After a hyphen, a longer run of letters is a word of its own, as in "20-jährig".
_MAX_SUFFIX_LENGTH = 3


class QuantityReader:
    """Reads by the CLDR `data` of a locale. The keys of `rules`, the [numbers] table of reading.toml, override it."""

    def __init__(self, data: LocaleData, rules: Mapping[str, Any]) -> None:
        self._data, self._rules = data, rules
        self._clock: Mapping[str, str] = rules.get("clock", {})
        self._months = data.months | set(rules.get("months", "").lower().split())
        decimal = rules.get("decimal", data.decimal_symbol)
        group = rules.get("group", data.group_symbol if data.group_symbol != decimal else " ").replace("’", "'")
        separator = f"(?:{re.escape(group)}|{_SPACE})"
        inner_length = "2,3" if data.has_two_digit_groups else "3"
        self._number_pattern = re.compile(
            rf"([1-9]\d{{0,2}}(?:{separator}\d{{{inner_length}}})*{separator}\d{{3}}|\d+)(?:{re.escape(decimal)}(\d+))?"
        )
        currencies = [*data.currency_symbols, *rules.get("currencies", {})]
        symbols = [*currencies, *data.unit_symbols, *rules.get("units", {})]
        prefixes = [*currencies, *(symbol for symbol in symbols if symbol in ("%", "‰"))]
        self._unit_pattern = re.compile(
            rf"(?:{_SPACE}?(?P<scale>(?i:{_join_choices(rules.get('scales', {}))}))\.?(?!{_LETTER}))?"
            rf"(?:{_SPACE}?(?P<unit>{_join_choices(symbols)})(?!{_LETTER}|['/]|-{_LETTER}))?"
        )
        self._pattern = re.compile(
            rf"(?P<minus>(?<![\w%)-])-)?(?:(?<!{_LETTER})(?P<prefix>{_join_choices(prefixes)}){_SPACE}?)?"
            rf"(?P<digits>(?:(?<!\S)[.,])?{_DIGIT_RUN})"
            rf"|(?!(?<={_LETTER})°)"  # French "n° 5" has no degrees
            rf"(?P<symbol>{_join_choices(s for s in [*symbols, '&'] if not s[0].isalnum())})"
        )

    def find_readings(self, text: str, listed: Iterable[str] = ()) -> Iterator[tuple[int, int, Reading]]:
        """Yield the start, end and reading of each quantity and symbol. Raises InputError for one that has none.

        Args:
            text: A prompt with ASCII digits, apostrophes and hyphens.
            listed: The keys of reading.toml's [symbols], which are left alone unless they belong to a number.
        """
        position = 0
        while match := self._pattern.search(text, position):
            position = match.end()
            if match[0] in listed:
                continue
            try:
                reading, position = (self._read_symbol(match[0]), position) if match["symbol"] else self._read(match)
            except LookupError:
                written = re.compile(r"[^\s\0]*").match(text, match.end())
                quoted = (match[0] + (written[0] if written else ""))[:40]
                raise InputError(f"the model's language cannot read '{quoted}'; write it in words") from None
            yield match.start(), position, [slot for phrases in reading for slot in self._split_slots(phrases)]

    def _read_symbol(self, symbol: str) -> Reading:
        if symbol == "&":
            return [_require([self._data.conjunction])]
        return [[name.replace(AMOUNT, "").strip() for n in (5, 1) for name in self._list_unit_names(symbol, n)]]

    def _read(self, match: re.Match[str]) -> tuple[Reading, int]:
        """Return the reading of a match of `_pattern`, and where it ends. Raises LookupError if there is none."""
        text, digits, end = match.string, match["digits"], match.end()
        reading: Reading = [_require([self._rules.get("minus", self._data.minus_word)])] if match["minus"] else []
        if (time := _TIME.fullmatch(digits)) and (time_reading := self._read_time(time, text, end)):
            return time_reading
        if len(limits := re.split("[–-]", digits)) == 2:
            reading += [self._spell_amount(*self._parse_number(limits[0])), _require([self._rules.get("range", "")])]
            digits = limits[1]
        whole, fraction = self._parse_number(digits)
        is_integer = not fraction and len(whole) <= MAX_DIGIT_COUNT
        is_year = is_integer and digits == whole and int(whole) in YEARS

        following = self._unit_pattern.match(text, end)
        scale, unit = following.group("scale", "unit") if following else (None, None)
        if is_year and unit and len(unit) == 1 and unit.isalpha() and not unit.isascii():
            raise InputError(f"'{digits} {unit}' may be a year or a measure; write it in words")  # Russian "1984 г."
        if following and (symbol := match["prefix"] or unit):
            if match["prefix"]:
                end = following.end("scale") if scale else end
            reading += self._read_measure(whole, fraction, symbol, scale)
            if symbol == "°" and is_integer and "º" in "".join(self._data.list_ordinal_abbreviations(int(whole))):
                reading[-1] += self._inflect_number(whole, "º")  # Spanish "1° de mayo" is typed for "1.º"
            return reading, end if match["prefix"] else following.end()

        suffix = _SUFFIX.match(text, end)
        if suffix and not (suffix[0][0] == "-" and len(suffix[0]) > _MAX_SUFFIX_LENGTH + 1):
            return [*reading, _require(self._inflect_number(whole, suffix[0]) if is_integer else [])], suffix.end()
        cardinals = self._spell_amount(whole, fraction)
        if is_integer and not reading:
            cardinals = self._select_forms(int(whole), cardinals, is_year, text, end)
        if " " in digits and not re.search(" 0", digits) and not fraction:  # "5 100" may be two numbers
            cardinals = [*cardinals, " ".join(self._spell_integer(part)[0] for part in digits.split(" "))]
        return [*reading, cardinals], end

    def _parse_number(self, digits: str) -> tuple[str, str]:
        """Return the digits before and after the decimal separator."""
        if not (match := self._number_pattern.fullmatch(digits)):
            raise LookupError(digits)
        return re.sub(r"\D", "", match[1]), match[2] or ""

    def _select_forms(self, number: int, cardinals: list[str], is_year: bool, text: str, end: int) -> list[str]:
        """Return the forms of an integer that ends at `end` of `text`, where it may be an ordinal or a year."""
        following = _NEXT_WORD.match(text, end)
        period, next_word = following.groups() if following else ("", "")
        ordinals = self._data.spell_number(number, "ORDINAL")
        is_day = next_word.lower() in self._months and 1 <= number <= 31
        if period and (self._data.has_period_ordinals or "." in self._rules.get("ordinal_endings", "").split()):
            if is_day or next_word[:1].islower():
                return _require(ordinals)
            cardinals = cardinals if is_year else cardinals + ordinals  # the period may end the sentence
        if (is_day and not period) or (is_year and self._data.has_inflected_dates):
            cardinals = _require(ordinals) + cardinals if self._data.has_inflected_dates else cardinals + ordinals
        return self._data.spell_number(number, "YEAR") + cardinals if is_year else cardinals

    def _inflect_number(self, whole: str, suffix: str) -> list[str]:
        """Return the forms of the integer `whole` that the letters `suffix` select, as in "1er", "2.º" or "3-й"."""
        ordinals = self._data.spell_number(int(whole), "ORDINAL")
        ending = unicodedata.normalize("NFKC", suffix.lstrip("'-.")).lower()  # "ᵉʳ" is "er", and "º" is "o"
        listed = [*self._data.list_ordinal_abbreviations(int(whole)), *self._rules.get("ordinal_endings", "").split()]
        is_listed = ending in (unicodedata.normalize("NFKC", abbreviation.lstrip("-.")) for abbreviation in listed)
        if self._data.has_period_ordinals and suffix[0] != "'" and not is_listed:
            return []  # German "80er" is no ordinal, although "achtzigster" ends in it
        cardinals = self._spell_integer(whole)
        forms = [form for form in ordinals + cardinals * (suffix[0] == "-") if form.endswith(ending)]
        if is_listed and suffix[-1] in "ºª":  # "1.º" is "primer" before a noun
            return forms + ordinals
        if forms or is_listed:
            return forms or ordinals
        return [form + ending for form in cardinals if suffix[0] == "'"]  # a Turkish case ending: "3'te"

    def _read_time(self, time: re.Match[str], text: str, end: int) -> tuple[Reading, int] | None:
        hour, separator, minute = time.groups()
        word = self._clock.get("whole", self._data.clock_word)
        written_word = re.compile(rf"{_SPACE}?{re.escape(word)}(?!{_LETTER})", re.IGNORECASE).match(text, end)
        if not word or not (written_word or separator == ":"):
            return None
        hours = self._spell_integer(str(int(hour)), is_attributive=True)
        end = written_word.end() if written_word else end
        if minute == "00":
            return [hours, [word]], end
        minutes = self._spell_integer(str(int(minute)))
        zero = self._clock.get("zero", self._spell_integer("0")[0])
        minutes += [f"{zero} {form}" for form in minutes if minute[0] == "0"]
        return ([hours, [word], minutes] if written_word else [hours, _join_phrases([word, ""], minutes)]), end

    def _read_measure(self, whole: str, fraction: str, symbol: str, scale: str | None) -> Reading:
        if len(whole + fraction) > MAX_DIGIT_COUNT:
            raise LookupError(whole)
        subunits = self._rules.get("currencies", {}).get(symbol, [])[2:4]
        is_money = symbol in self._data.currency_symbols or symbol in self._rules.get("currencies", {})
        has_cents = is_money and len(fraction) == 2 and not scale
        count = 1_000_000 if scale else Decimal(f"{whole}.{fraction}") if fraction else int(whole)
        amounts = self._spell_amount(whole, fraction, is_attributive=True)
        if scale:
            scales = {written.lower(): reading for written, reading in self._rules["scales"].items()}
            amounts = _join_phrases(amounts, [scales[scale.lower()]])
        phrases = _fill_amounts(self._list_unit_names(symbol, count), amounts)
        if not has_cents:
            return [phrases]
        units = _fill_amounts(self._list_unit_names(symbol, int(whole)), self._spell_integer(whole, True))
        cents = self._spell_integer(str(int(fraction)))
        named_cents = _join_phrases(cents, [subunits[int(fraction) != 1]]) if len(subunits) == 2 else []
        if not int(fraction):
            return [units]
        if not int(whole):  # CLDR has no names for hundredths
            return [_require(named_cents) + phrases]
        return [_interleave(_join_phrases(units, cents), _join_phrases(units, named_cents), phrases)]

    def _list_unit_names(self, symbol: str, count: int | Decimal) -> list[str]:
        """Return the readings of `count` of the unit or currency `symbol`, with AMOUNT in place of the number."""
        if names := self._rules.get("currencies", {}).get(symbol) or self._rules.get("units", {}).get(symbol):
            return [f"{AMOUNT} {names[count != 1]}"]
        if code := self._data.currency_symbols.get(symbol):
            return [f"{AMOUNT} {name}" for name in self._data.spell_currency(code, count)]
        return [self._data.spell_unit(self._data.unit_symbols[symbol], count)]

    def _spell_amount(self, whole: str, fraction: str, is_attributive: bool = False) -> list[str]:
        if not fraction:
            return self._spell_integer(whole, is_attributive)
        point = self._rules.get("point", self._data.point_word)
        zeros = [self._spell_digits(zeros)] if (zeros := fraction.removesuffix(fraction.lstrip("0"))) else [""]
        fractions = [self._spell_digits(fraction)]
        if fraction.strip("0"):
            fractions += _join_phrases(zeros, self._spell_integer(fraction.lstrip("0"))[:1])
        phrases = _join_phrases(self._spell_integer(whole)[:1], [point], fractions) if point else []
        if len(whole + fraction) <= MAX_DIGIT_COUNT and "point" not in self._rules:
            phrases += self._data.spell_number(Decimal(f"{whole}.{fraction}")) if fraction.strip("0") else []
        return _require(phrases)

    def _spell_integer(self, digits: str, is_attributive: bool = False) -> list[str]:
        if len(digits) > MAX_DIGIT_COUNT or (len(digits) > 1 and digits[0] == "0"):
            return [self._spell_digits(digits)]
        forms = _require(self._data.spell_number(int(digits), is_attributive=is_attributive))
        if digits[0] == "1" and len(digits) in (3, 4):  # "hundert" for "einhundert"
            leading_one = re.compile(f"(?:{_join_choices(self._data.spell_number(1))})[ \xad](?=.)")
            forms += [form[match.end() :] for form in forms if (match := leading_one.match(form))]
        return forms + [self._spell_digits(digits)] * (len(digits) > MAX_UNGROUPED_DIGIT_COUNT)

    def _spell_digits(self, digits: str) -> str:
        names = {digit: _require(self._data.spell_number(int(digit)))[0] for digit in set(digits)}
        return " ".join(names[digit] for digit in digits)

    def _split_slots(self, phrases: list[str]) -> Reading:
        """Split the alternatives `phrases` at the word boundaries that they share, so that words keep their times."""
        phrases = phrases + [
            replacement + phrase.removeprefix(opening.split()[0])
            for opening, replacement in self._rules.get("openings", {}).items()
            for phrase in phrases
            if f"{phrase} ".startswith(f"{opening} ")
        ]
        rows = [phrase.split() for phrase in dict.fromkeys(phrases)]
        head: Reading = []
        tail: Reading = []
        if len(set(map(len, rows))) == 1:
            head, rows = [list(column) for column in zip(*rows, strict=True)], []
        for index, slots in ((0, head), (-1, tail)):
            while rows and all(len(row) > 1 and row[index] == rows[0][index] for row in rows):
                slots.append([row.pop(index) for row in rows])
        also: Mapping[str, str] = self._rules.get("also", {})
        return [
            list(dict.fromkeys([*slot, *(other for phrase in slot for other in also.get(phrase, phrase).split("|"))]))
            for slot in [*head, *([list(map(" ".join, rows))] if rows else []), *reversed(tail)]
        ]


def _require(phrases: list[str]) -> list[str]:
    if not any(phrases):
        raise LookupError("no reading")
    return phrases


def _join_choices(symbols: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(filter(None, symbols), key=len, reverse=True))) or "(?!)"


def _join_phrases(*parts: list[str]) -> list[str]:
    return [" ".join(filter(None, choice)) for choice in islice(product(*parts), MAX_PRONUNCIATION_COUNT)]


def _fill_amounts(names: list[str], amounts: list[str]) -> list[str]:
    return [name.replace(AMOUNT, amount) for amount in amounts for name in names]


def _interleave(*groups: list[str]) -> list[str]:
    """Order the phrases so that a limit on their count keeps the first of every group."""
    ranked = sorted((rank, index, phrase) for index, group in enumerate(groups) for rank, phrase in enumerate(group))
    return [phrase for _, _, phrase in ranked]
