"""Numbers, money and times as the words that a person reads aloud, by the grammar of English."""

import re
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from pyframe._utils.errors import InputError, UsageError

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

YEARS = range(1100, 2100)
MAX_DIGIT_COUNT, MAX_UNGROUPED_DIGIT_COUNT = 15, 9  # longer numbers are read digit by digit


class SpokenWord(NamedTuple):
    """A word to say, and the phrases that may be said in its place."""

    text: str
    alternatives: tuple[str, ...] = ()


def parse_reading(reading: str) -> list[SpokenWord]:
    """The words of a data file's "reading|alternative|...". Alternatives replace the first word."""
    main, *others = reading.split("|")
    return [SpokenWord(word, () if i else tuple(others)) for i, word in enumerate(main.split())]


def check_number_rules(rules: Mapping[str, Any]) -> None:
    """Raise ValueError for an invalid value in `rules`, the [numbers] table of reading.toml."""
    separators = [rules[key] for key in ("group", "decimal") if key in rules]
    if any(len(separator) != 1 or separator.isdecimal() for separator in separators):
        raise ValueError("[numbers] group and decimal must each be one character that is not a digit")
    if any(not sign or len(names) < 2 for key in ("currencies", "units") for sign, names in rules.get(key, {}).items()):
        raise ValueError("each currency and unit of [numbers] needs a symbol, a singular and a plural")


class NumberReader:
    """Reads numbers by the [numbers] table of reading.toml."""

    def __init__(self, rules: Mapping[str, Any]) -> None:
        self._locale: str = rules.get("locale", "en")
        self._group, self._decimal = rules.get("group", ","), rules.get("decimal", ".")
        self._operator_words = {name: rules.get(name, "") for name in ("point", "minus", "range")}
        self._openings = dict(rules.get("openings", {}))
        self._ordinal_suffixes = rules.get("ordinal_endings", "").split()
        self._plural = dict(rules.get("plural", {}))
        self._months = rules.get("months", "").split()
        self._clock = dict(rules.get("clock", {}))
        self._alternatives = dict(rules.get("also", {}))
        self._currencies = dict(rules.get("currencies", {}))
        self._units = dict(rules.get("units", {}))
        self._scales = dict(rules.get("scales", {}))

    @property
    def pattern(self) -> str:
        """A regular expression for a time or a number, whose match `read_number` takes."""
        group, decimal = re.escape(self._group), re.escape(self._decimal)
        sign = "|".join(map(re.escape, self._currencies)) or "(?!)"
        return (
            r"(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?!\d)"
            rf"|(?P<minus>(?<![\w%)-])-)?(?P<sign>{sign})?(?=\d|(?<![\w{decimal}]){decimal}\d)"
            rf"(?P<whole>[1-9]\d{{0,2}}(?:{group}\d{{3}}(?!\d))+|\d*)(?:{decimal}(?P<fraction>\d+))?"
            rf"(?:(?P<late_sign>{sign})(?!\d)|(?P<range>-(?=\d)))?"
        )

    def read_number(
        self, match: re.Match[str], previous: str, suffix: str, following: str
    ) -> tuple[list[SpokenWord], str]:
        """Read a match of `pattern`, given the word before, the letters joined to its end, and the word after.

        Returns the words, and which neighbor they include: "suffix", "following" or "".
        """
        after, source = (suffix, "suffix") if suffix else (following, "following")
        if match["hour"]:
            return self._spell_time(match["hour"], match["minute"], after), ""
        whole, fraction = match["whole"], match["fraction"] or ""
        sign = next((s for s in (match["sign"], match["late_sign"], previous, following) if s in self._currencies), "")
        is_plain_integer = not (fraction or sign or match["minus"])
        consumed = ""
        if sign and after in self._scales:
            words, consumed = (
                [*self._spell_amount(whole, fraction), self._scales[after], self._currencies[sign][1]],
                source,
            )
        elif sign:
            words = self._spell_money(whole, fraction, self._currencies[sign])
        elif after in self._units:
            words, consumed = (
                [*self._spell_amount(whole, fraction), *self._units[after][match[0] != "1"].split()],
                source,
            )
        elif is_plain_integer and suffix in self._ordinal_suffixes:
            words, consumed = self._spell_integer(whole, "ORDINAL"), "suffix"
        elif is_plain_integer and len(whole) == 4 and int(whole) in YEARS:
            words = self._spell_integer(whole, "YEAR")
        else:
            words = self._spell_amount(whole, fraction)
        if is_plain_integer and words and suffix and suffix.lstrip("'") == self._plural.get("ending"):
            last = words.pop()
            words.append(last[:-1] + self._plural.get(last[-1], last[-1] + self._plural["ending"]))
            consumed = "suffix"

        spoken_words = self._add_alternatives(words, match)
        if is_plain_integer and not consumed:
            self._accept_reading(spoken_words, self._spell_integer(whole))  # 1984 as a quantity
            if previous in self._months:
                self._accept_reading(spoken_words, self._spell_integer(whole, "ORDINAL"))
        minus = self._operator_words["minus"].split() if match["minus"] else []
        return [SpokenWord(word, self._get_alternatives(word)) for word in minus] + spoken_words, consumed

    def _add_alternatives(self, words: list[str], match: re.Match[str]) -> list[SpokenWord]:
        spoken_words = [SpokenWord(word, self._get_alternatives(word)) for word in words]
        if words and " ".join(words[:2]) in self._openings:
            spoken_words[0] = SpokenWord(words[0], (*spoken_words[0].alternatives, self._openings[" ".join(words[:2])]))
        if words and match["range"] and self._operator_words["range"]:
            spoken_words[-1] = SpokenWord(
                words[-1], (*spoken_words[-1].alternatives, f"{words[-1]} {self._operator_words['range']}")
            )
        return spoken_words

    def _get_alternatives(self, word: str) -> tuple[str, ...]:
        return tuple(self._alternatives[word].split("|")) if word in self._alternatives else ()

    def _accept_reading(self, spoken_words: list[SpokenWord], other: list[str]) -> None:
        """Accept another reading too, if it differs in place of one word only."""
        words = [word.text for word in spoken_words]
        if other == words:
            return
        for i, word in enumerate(spoken_words):
            end = len(other) - (len(words) - i - 1)
            if end > i and words[:i] == other[:i] and words[i + 1 :] == other[end:]:
                lasts = (other[end - 1], *self._get_alternatives(other[end - 1]))
                spoken_words[i] = SpokenWord(
                    word.text, (*word.alternatives, *(" ".join([*other[i : end - 1], last]) for last in lasts))
                )
                return

    def _spell_time(self, hour: str, minute: str, after: str) -> list[SpokenWord]:
        words = self._spell_integer(str(int(hour)))
        if minute == "00":
            words += [] if after in self._clock.get("halves", "").split() else self._clock.get("whole", "").split()
        else:
            words += self._clock.get("zero", "").split() if minute[0] == "0" else []
            words += self._spell_integer(minute.lstrip("0"))
        return [SpokenWord(word) for word in words]

    def _spell_money(self, whole: str, fraction: str, names: list[str]) -> list[str]:
        if fraction and (len(fraction) != 2 or len(names) < 4):
            return [*self._spell_amount(whole, fraction), *names[1].split()]
        units, cents = whole.lstrip("0"), fraction.lstrip("0")
        words = [*self._spell_integer(units or "0"), *names[units != "1"].split()] if units or not cents else []
        return [*words, *self._spell_integer(cents), *names[2 + (cents != "1")].split()] if cents else words

    def _spell_amount(self, whole: str, fraction: str) -> list[str]:
        return self._spell_integer(whole) + (
            self._operator_words["point"].split() + self._spell_digits(fraction) if fraction else []
        )

    def _spell_integer(self, written: str, purpose: str = "CARDINAL") -> list[str]:
        digits = written.replace(self._group, "")
        max_digit_count = (
            MAX_UNGROUPED_DIGIT_COUNT if digits == written and not digits.endswith("000") else MAX_DIGIT_COUNT
        )
        if not digits or len(digits) > max_digit_count or (digits[0] == "0" and purpose == "CARDINAL"):
            return self._spell_digits(digits)
        return _spell_with_cldr(self._locale, int(digits), purpose)

    def _spell_digits(self, digits: str) -> list[str]:
        words = {digit: _spell_with_cldr(self._locale, int(digit), "CARDINAL") for digit in set(digits)}
        return [word for digit in digits for word in words[digit]]


@cache
def _load_engine(locale: str) -> RbnfEngine:
    from unicode_rbnf import RbnfEngine

    try:
        return RbnfEngine.for_language(locale)
    except (ValueError, OSError) as error:
        raise UsageError(f"reading.toml: no rules for spelling numbers in the locale '{locale}'") from error


def _spell_with_cldr(locale: str, number: int, purpose: str) -> list[str]:
    from unicode_rbnf import FormatPurpose
    from unicode_rbnf.engine import RbnfError

    engine = _load_engine(locale)
    try:
        text = engine.format_number(number, FormatPurpose[purpose]).text
    except (RbnfError, ValueError) as error:
        raise InputError(
            f"the locale '{locale}' has no {purpose.lower()} rule for {number}; write it in words"
        ) from error
    return re.findall(r"[^\s,-]+", text)
