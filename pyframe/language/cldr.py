"""A locale's words for numbers, units, currencies and symbols, from the Unicode CLDR through unicode-rbnf and Babel."""

import re
from contextlib import suppress
from decimal import Decimal
from functools import cache, cached_property

from babel import Locale, UnknownLocaleError, numbers, units
from babel.core import get_global
from babel.lists import format_list
from unicode_rbnf import FormatOptions, FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

#: Stands for the amount in the reading of a unit, which some languages put last: Turkish "yüzde 5".
AMOUNT = "{0}"

#: The CLDR units that have a reading, by international symbol. A locale's own abbreviation is added.
_UNITS = {
    "%": "concentr-percent",
    "‰": "concentr-permille",
    "°": "angle-degree",
    "°C": "temperature-celsius",
    "°F": "temperature-fahrenheit",
    "mm": "length-millimeter",
    "cm": "length-centimeter",
    "m": "length-meter",
    "km": "length-kilometer",
    "m²": "area-square-meter",
    "km²": "area-square-kilometer",
    "km/h": "speed-kilometer-per-hour",
    "mg": "mass-milligram",
    "g": "mass-gram",
    "kg": "mass-kilogram",
    "ml": "volume-milliliter",
    "l": "volume-liter",
    "h": "duration-hour",
    "min": "duration-minute",
}
_CURRENCIES = {"€": "EUR", "$": "USD", "£": "GBP", "¥": "JPY", "₹": "INR", "₽": "RUB", "₺": "TRY", "₴": "UAH"}
#: Currencies with the same noun, which is then the part that their names share.
_SIBLING_CURRENCIES = {"USD": "CAD", "GBP": "EGP", "INR": "PKR", "RUB": "BYN"}
#: Their CLDR names end in a possessive suffix that an amount lacks: "Türk lirası", but "5 lira".
_POSSESSIVE_CURRENCY_LANGUAGES = ("tr", "az")
#: This rule set counts in the abstract: German "eins", which is "ein" or "eine" before a noun.
_COUNTING_RULESET = "spellout-numbering"


class LocaleData:
    """The CLDR data of the BCP 47 language `code`. Raises LookupError if it has no rules for spelling numbers.

    In a spelled number, a soft hyphen separates the parts of a compound word.
    """

    def __init__(self, code: str) -> None:
        language = code.partition("-")[0]
        supported = RbnfEngine.get_supported_languages()
        candidates = (code.replace("-", "_"), {"nb": "no"}.get(language, language))
        if not (names := [name for name in candidates if name in supported]):
            raise LookupError(code)
        self._engines = [RbnfEngine.for_language(name) for name in dict.fromkeys(names)]
        try:
            self._locale = Locale.parse(code, sep="-")
        except UnknownLocaleError, ValueError:
            try:
                self._locale = Locale.parse(language)
            except UnknownLocaleError:
                raise LookupError(code) from None
        self.group_symbol: str = numbers.get_group_symbol(self._locale)
        self.decimal_symbol: str = numbers.get_decimal_symbol(self._locale)
        #: Whether digits above the thousands are grouped in twos, as in Hindi's 1,00,000.
        self.has_two_digit_groups = self._locale.decimal_formats[None].grouping[1] == 2
        #: Whether "3." is an ordinal. That is CLDR's default where a locale has no other way to write one in digits.
        self.has_period_ordinals = not any(name.startswith("digits-ordinal") for name in self._engines[-1].rulesets)
        months = self._locale.months
        self.months = frozenset(
            name.lower().rstrip(".")
            for context in ("format", "stand-alone")
            for width in ("wide", "abbreviated")
            for name in months[context][width].values()
        )
        #: Whether a month's name changes in a date. Those languages read days and years as ordinals.
        self.has_inflected_dates = months["format"]["wide"][5].lower() != months["stand-alone"]["wide"][5].lower()

    def spell_number(self, number: int | Decimal, purpose: str = "CARDINAL", is_attributive: bool = False) -> list[str]:
        """Return each gender and case of `number`, with CLDR's default first; none if there is no rule.

        Args:
            number: The value.
            purpose: "CARDINAL", "ORDINAL" or "YEAR".
            is_attributive: Whether a noun follows, which leaves out the form for counting.
        """
        for engine in self._engines:
            with suppress(RbnfError, ValueError):
                result = engine.format_number(number, FormatPurpose[purpose], options=FormatOptions(1))
                forms = {result.text_ruleset: result.text} | result.text_by_ruleset
                if is_attributive and len(forms) > 1:
                    forms.pop(_COUNTING_RULESET, None)
                return [form for form in dict.fromkeys(forms.values()) if not any(map(str.isdecimal, form))]
        return []

    def list_ordinal_abbreviations(self, number: int) -> list[str]:
        """Return what follows the digits when the ordinal `number` is abbreviated, such as ".º"."""
        engine = self._engines[-1]
        names = [name for name, rules in engine.rulesets.items() if name.startswith("digits") and not rules.is_private]
        with suppress(RbnfError, ValueError):
            return [re.sub(r".*\d", "", "".join(engine.iter_format_number(number, name))) for name in names]
        return []

    @cached_property
    def point_word(self) -> str:
        """The word for the decimal separator, or an empty string."""
        matches = (re.fullmatch(r"(.+) (\S+) \1", form) for form in self.spell_number(Decimal("7.7")))
        return next((match[2] for match in matches if match), "")

    @cached_property
    def minus_word(self) -> str:
        """The word before a negative number, or an empty string."""
        negative, positive = (next(iter(self.spell_number(number)), "") for number in (-7, 7))
        return negative.removesuffix(positive).strip() if negative.endswith(positive) else ""

    @cached_property
    def conjunction(self) -> str:
        """The word for "&", or an empty string."""
        match = re.fullmatch(r"1 ([^\d,]+) 2", format_list(["1", "2"], locale=self._locale))
        return match[1] if match else ""

    @cached_property
    def clock_word(self) -> str:
        """The word that follows the hour of a time, such as "Uhr", or an empty string."""
        match = re.fullmatch(r"H+\s'(\w{2,})'", self._locale.datetime_skeletons["H"].pattern)
        return match[1] if match else ""

    @cached_property
    def unit_symbols(self) -> dict[str, str]:
        """The CLDR unit of each symbol that has a reading in this locale."""
        symbols: dict[str, str] = {}
        for symbol, unit in _UNITS.items():
            if re.fullmatch(r"[^\d%‰°²/]*[^\W\d][^\d%‰°²/]*", self.spell_unit(unit, 5).replace(AMOUNT, "")):
                abbreviation = self._format_unit(unit, 5, "short").replace(AMOUNT, "").strip().removesuffix(".")
                is_distinct = abbreviation.lower() not in self.spell_unit(unit, 5).lower().split()
                symbols |= {symbol: unit} | ({abbreviation: unit} if abbreviation and is_distinct else {})
        return symbols

    @cached_property
    def currency_symbols(self) -> dict[str, str]:
        """The ISO 4217 code of each currency symbol. That of the locale's territory takes precedence."""
        likely = get_global("likely_subtags").get(self._locale.language, "")
        territory = self._locale.territory or likely.rpartition("_")[2]
        local = {numbers.get_currency_symbol(c, self._locale): c for c in numbers.get_territory_currencies(territory)}
        symbols = _CURRENCIES | local
        symbols |= {code: code for code in symbols.values()}
        return {symbol: code for symbol, code in symbols.items() if self.spell_currency(code, 5)}

    def spell_unit(self, unit: str, count: int | Decimal) -> str:
        """Return the reading of `count` of the CLDR `unit`, with AMOUNT in place of the number."""
        return self._format_unit(unit, count, "long")

    def spell_currency(self, code: str, count: int | Decimal) -> list[str]:
        """Return the names for `count` of the currency `code`: its common noun ("Dollar"), then its full name."""
        name = numbers.get_currency_name(code, count, self._locale)
        if name == code or self._locale.language in _POSSESSIVE_CURRENCY_LANGUAGES:
            return []
        words = self._split_currency_name(code, count)
        if sibling := _SIBLING_CURRENCIES.get(code):
            nouns = [word for word in words if word in self._split_currency_name(sibling, count)]
        else:
            is_noun_first = self._split_currency_name("CAD", count)[0] in self._split_currency_name("AUD", count)
            nouns = [words[0 if is_noun_first else -1]]
        return list(filter(None, dict.fromkeys([" ".join(nouns), " ".join(name.split())])))

    def _split_currency_name(self, code: str, count: int | Decimal) -> list[str]:
        return re.split(r"[\s-]+", numbers.get_currency_name(code, count, self._locale))

    def _format_unit(self, unit: str, count: int | Decimal, length: str) -> str:
        text = units.format_unit(count, unit, length, "0", self._locale)  # type: ignore[arg-type]
        return " ".join(re.sub("[0-9]+", f" {AMOUNT} ", text, count=1).split())


def shorten_language_code(code: str) -> str:
    """Return the tag `code` with the two-letter language that BCP 47 requires where one exists: "es" for "spa"."""
    language = code.partition("-")[0]
    alias: str = get_global("language_aliases").get(language, "")
    return alias + code.removeprefix(language) if (len(language), len(alias)) == (3, 2) else code


@cache
def load_locale_data(code: str) -> LocaleData | None:
    """Return the data of the BCP 47 language `code`, or None if CLDR has no rules for spelling its numbers."""
    try:
        return LocaleData(code)
    except LookupError:
        return None
