"""language.toml and feedback.toml: a language's code, what its spelling ignores, and the sentences of its feedback."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from string import Formatter
from typing import Any, Self

from pyframe._utils.errors import format_unknown_name
from pyframe.language.tables import open_table
from pyframe.records.messages import SOURCE_LANGUAGE, Messages, Template, list_translations, read_translation

SETTINGS, FEEDBACK = "language.toml", "feedback.toml"
ALL_DIACRITICS = "all"

SETTINGS_SCHEMA = dict.fromkeys(("code", "ignored_diacritics", "elided_prefixes"), str)
_LANGUAGE_TAG = re.compile(r"[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{1,8}){0,4}")
_PLURAL_CATEGORIES = ("zero", "one", "two", "few", "many", "other")


def is_legacy_directory(directory: Path) -> bool:
    """Return whether `directory` is the language of a model that was saved before language.toml existed.

    Its checksums forbid edits, so it is read by the lenient rules that it was trained with.
    """
    return _is_model_language(directory) and not (directory / SETTINGS).exists()


def _is_model_language(directory: Path) -> bool:
    has_manifest = (directory.parent / "model.json").is_file()
    return directory.name == "language" and has_manifest and (directory / "lexicon.bin").exists()


def normalize_language_tag(tag: str) -> str:
    """Return the BCP 47 form of `tag`, such as "pt-BR" for "pt_br". Raises ValueError if it is malformed."""
    if not _LANGUAGE_TAG.fullmatch(tag):
        raise ValueError(f"{tag!r:.40} is not a BCP 47 language code, such as 'de' or 'pt-BR'")
    language, *subtags = re.split("[-_]", tag.lower())
    return "-".join([language, *({2: s.upper(), 4: s.title()}.get(len(s), s) for s in subtags)])


@dataclass(frozen=True)
class LanguageSettings:
    """The keys of language.toml, which the manual's page on languages describes."""

    code: str = ""
    ignored_diacritics: str = ""
    elided_prefixes: str = ""
    #: The result of `is_legacy_directory`.
    is_legacy: bool = False

    @classmethod
    def read(cls, directory: Path) -> Self:
        """Read language.toml in `directory`. Every key has a default, so the file may be absent."""
        if is_legacy_directory(directory):
            return cls(ignored_diacritics=ALL_DIACRITICS, is_legacy=True)
        with open_table(directory / SETTINGS, SETTINGS_SCHEMA) as table:
            if "code" in table:
                table["code"] = normalize_language_tag(table["code"])
            if (listed := table.get("ignored_diacritics", "")) != ALL_DIACRITICS:
                for item in listed.split():
                    marks = unicodedata.normalize("NFD", item.removeprefix("◌"))
                    if not (len(marks) == 1 or item[0] != "◌") or not unicodedata.combining(marks[-1]):
                        raise ValueError(
                            f"ignored_diacritics has {item!r:.40}; expected '{ALL_DIACRITICS}', "
                            "or letters with diacritics and combining marks between spaces"
                        )
            return cls(**table)


def read_messages(directory: Path, code: str) -> Messages:
    """Read feedback.toml in `directory`, for the language `code`, which may be empty.

    Without that file, sentences come from the built-in translation of `code`, or else from the English one.
    """
    default = code if code.partition("-")[0] in list_translations() else SOURCE_LANGUAGE
    if not (directory / FEEDBACK).exists():
        return Messages(default, code)
    source = read_translation(SOURCE_LANGUAGE)
    schema: dict[str, Any] = {"language": str}
    for key in source:
        table_name, _, name = key.partition(".")
        schema.setdefault(table_name, {})[name] = object
    # A model cannot be edited, so a template whose key or fields a later release has changed is left out.
    is_in_model = _is_model_language(directory)
    with open_table(directory / FEEDBACK, schema, ignore_unknown_keys=is_in_model) as tables:
        language = normalize_language_tag(tables.pop("language", code or default))
        templates = {
            key: template
            for table_name in tables.keys() & schema.keys()
            for name, template in tables[table_name].items()
            if (key := f"{table_name}.{name}") in source
        }
        for key, template in list(templates.items()):
            try:
                check_template(key, template, source[key])
            except ValueError:
                if not is_in_model:
                    raise
                del templates[key]
        return Messages(language, code, templates)


def check_template(key: str, template: object, source: Template) -> None:
    """Raise ValueError unless `template` can replace the English template `source`, whose name is `key`."""
    source_forms = [source] if isinstance(source, str) else source.values()
    fields = {field[1] for form in source_forms for field in Formatter().parse(form) if field[1]}
    if not isinstance(source, str):
        fields.add("count")
    forms = [template]
    if isinstance(template, Mapping) and "count" in fields:
        for category in template.keys() - set(_PLURAL_CATEGORIES):
            raise ValueError(f"{key}: {format_unknown_name('plural category', category[:40], _PLURAL_CATEGORIES)}")
        if "other" not in template:
            raise ValueError(f"{key} needs the plural category 'other'")
        forms = list(template.values())
    for form in forms:
        if not isinstance(form, str):
            raise ValueError(f"{key!r} has the wrong type; expected a string")
        for _, name, specification, conversion in Formatter().parse(form):
            if name is not None and (name not in fields or specification or conversion):
                allowed = ", ".join(f"{{{field}}}" for field in sorted(fields)) or "none"
                raise ValueError(f"{key} has the field {{{name[:40]}}}; its fields take no format, and are: {allowed}")
