"""The message templates of feedback and reports, in the language that a language directory selects."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

TRANSLATION_DIRECTORY = Path(__file__).parent.parent / "translations"
#: The translation that has every key, and supplies those that another lacks.
SOURCE_LANGUAGE = "en"

#: A `str.format` string with plain named fields, or one for each CLDR plural category of the field `count`.
type Template = str | Mapping[str, str]


@dataclass(frozen=True)
class Messages:
    """Formats user-facing sentences.

    Attributes:
        language: The BCP 47 tag of the sentences, for a page's `lang` attribute.
        speech_language: The BCP 47 tag of the prompts' words; empty if unknown.
        templates: By `table.key`. They override the built-in translation of `language`.

    >>> Messages().format("feedback.word_omitted", word="red")
    '"red" was left out'
    """

    language: str = SOURCE_LANGUAGE
    speech_language: str = SOURCE_LANGUAGE
    templates: Mapping[str, Template] = field(default_factory=dict)

    def format(self, key: str, /, **values: object) -> str:
        """Return the plain text of the template `key`, with `values` in its fields. `count` selects a plural form."""
        language = self.language
        template = self.templates.get(key) or read_translation(language).get(key)
        if template is None:
            language, template = SOURCE_LANGUAGE, read_translation(SOURCE_LANGUAGE)[key]
        if not isinstance(template, str):
            template = template.get(_select_plural_category(language, values["count"]), template["other"])
        return template.format_map(values)


def list_translations() -> list[str]:
    """Return the language codes of the built-in translations."""
    return sorted(path.stem for path in TRANSLATION_DIRECTORY.glob("*.toml"))


@cache
def read_translation(language: str) -> Mapping[str, Template]:
    """Return the built-in templates for the BCP 47 tag `language` by `table.key`; none if it has no translation."""
    code = language.partition("-")[0].lower()
    if code not in list_translations():
        return {}
    tables = tomllib.loads((TRANSLATION_DIRECTORY / f"{code}.toml").read_text("utf-8"))
    return {f"{name}.{key}": template for name, table in tables.items() for key, template in table.items()}


def _select_plural_category(language: str, count: object) -> str:
    if language == SOURCE_LANGUAGE or not isinstance(count, int):  # English output does not import Babel
        return "one" if count == 1 else "other"
    from babel import Locale, UnknownLocaleError

    try:
        return Locale.parse(language, sep="-").plural_form(count)
    except UnknownLocaleError, ValueError:
        return "other"
