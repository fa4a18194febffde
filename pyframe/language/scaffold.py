"""Writes a language directory from an IPA lexicon alone."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

import tomli_w

from pyframe._utils.errors import UsageError
from pyframe._utils.filesystem import open_atomic_directory
from pyframe._utils.progress import log
from pyframe.language import ipa, phonetics
from pyframe.language.cldr import load_locale_data, shorten_language_code
from pyframe.language.inventory import SegmentedLexicon, is_vowel_symbol, segment_lexicon
from pyframe.language.language import LEXICON, READING, Language
from pyframe.language.lexicon import word_key
from pyframe.language.settings import FEEDBACK, SETTINGS, normalize_language_tag
from pyframe.records.messages import SOURCE_LANGUAGE, Messages, list_translations, read_translation

#: The letter-to-sound model's tables are quadratic in the phone count. Tonal inventories have about 200.
MAX_PHONE_COUNT = 400
#: An onset must start this fraction of the words, so that loanwords do not decide the syllables.
_MIN_ONSET_FRACTION = 0.001
#: An entry up to this length that ends in an apostrophe is an elided word, such as "l'", "dell'" or "lorsqu'".
_MAX_PREFIX_LENGTH = 7
#: In these languages an acute accent is no part of the spelling: dictionaries and readers add it to mark stress.
_STRESS_ACCENT_LANGUAGES = ("be", "bg", "ru", "uk")
_HEADER = "# Written by `pyframe language init`. The manual's page on languages describes each key.\n"


def create_language(code: str, lexicon: str | Path, output: str | Path, ignored_marks: str = "") -> Language:
    """Write a language directory whose phones, attributes and confusable pairs come from a lexicon's IPA symbols.

    Args:
        code: The language's BCP 47 code. It selects the readings of numbers, and the translation of feedback.
        lexicon: A file with a word and its IPA on each line, with or without spaces between the phones.
        output: The directory to write. It must be absent or empty.
        ignored_marks: Diacritics and tone marks that do not distinguish phones.

    Returns:
        The language, loaded from `output`.
    """
    output = Path(output)
    try:
        code = shorten_language_code(normalize_language_tag(code))
    except ValueError as error:
        raise UsageError(str(error)) from None
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise UsageError(f"{output} exists and is not an empty directory: name a new one")
    ignored_marks = ipa.normalize_ipa("".join(ignored_marks.replace("◌", "").split()))
    if not all(map(ipa.is_mark, ignored_marks)):
        raise UsageError(f"the ignored marks must be diacritics and tones, not {ignored_marks!r:.40}")
    segmented = segment_lexicon(Path(lexicon), phonetics.is_ipa_letter, ignored_marks)
    if segmented.skipped:
        line_number, cause = next(iter(segmented.skipped.items()))
        log.warning("left out %d lines of %s, such as line %d, %s", len(segmented.skipped), lexicon, line_number, cause)
    if not load_locale_data(code):
        log.warning("CLDR has no number rules for the code '%s', so prompts must have their numbers in words", code)
    files = _build_files(code, segmented, ignored_marks)
    with open_atomic_directory(output) as staging:
        for name, content in files.items():
            (staging / name).write_text(unicodedata.normalize("NFC", content), "utf-8")
        Language.load(staging)  # an invalid directory is never published
    return Language.load(output)


def _build_files(code: str, lexicon: SegmentedLexicon, ignored_marks: str) -> dict[str, str]:
    # A phone that is written both with and without a tie is one phone, under its most frequent spelling.
    names_by_letters = {ipa.remove_ties(symbol): symbol for symbol, _ in reversed(lexicon.phone_counts.most_common())}
    names = sorted(names_by_letters.values(), key=lambda symbol: (not is_vowel_symbol(symbol), symbol))
    if len(names) > MAX_PHONE_COUNT:
        raise UsageError(
            f"the lexicon has {len(names):,} distinct phones, over the limit of {MAX_PHONE_COUNT}; "
            "drop the marks that do not distinguish phones with --ignore-marks"
        )
    descriptions = {name: phonetics.describe_phone(name) for name in names}
    replacements = {
        symbol: _find_native_phones(symbol, names_by_letters, descriptions)
        for symbol in {symbol for _, symbols in lexicon.entries for symbol in symbols}
    }
    entries = [(word, [name for s in symbols for name in replacements[s]]) for word, symbols in lexicon.entries]

    translation = code if code.partition("-")[0] in list_translations() else SOURCE_LANGUAGE
    messages = Messages(translation, code)
    prefixes = [word_key(word) for word, _ in entries if 1 < len(word) <= _MAX_PREFIX_LENGTH]
    tables: dict[str, Mapping[str, Any]] = {
        SETTINGS: {
            "code": code,
            "ignored_diacritics": "◌\u0301" if code.partition("-")[0] in _STRESS_ACCENT_LANGUAGES else "",
            "elided_prefixes": " ".join(sorted({prefix for prefix in prefixes if prefix.endswith("'")})),
        },
        "phones.toml": _build_phone_table(names, [symbols for _, symbols in entries], ignored_marks),
        "attributes.toml": _build_attribute_table(descriptions, messages),
        "substitutions.toml": _build_substitution_table(descriptions, messages),
        READING: {"vowel_letters": _find_vowel_letters(entries)},
    }
    if translation == SOURCE_LANGUAGE and code.partition("-")[0] != SOURCE_LANGUAGE:
        tables[FEEDBACK] = _build_feedback_table()
    files = {name: _HEADER + tomli_w.dumps(table) for name, table in tables.items()}
    lines = dict.fromkeys(f"{word}\t{_format_transcription(symbols)}\n" for word, symbols in entries)
    return files | {LEXICON: "".join(lines)}


def _find_native_phones(
    symbol: str, names_by_letters: Mapping[str, str], descriptions: Mapping[str, phonetics.Description]
) -> list[str]:
    """Return the name of `symbol` or, for one that only another language's words have, the nearest phones."""
    if symbol in ipa.STRESS_MARKS:
        return [symbol]
    if name := names_by_letters.get(ipa.remove_ties(symbol)):
        return [name]
    parts = map(phonetics.describe_phone, ipa.split_clusters(ipa.remove_ties(symbol)))
    return [min(descriptions, key=lambda name: phonetics.compute_distance(part, descriptions[name])) for part in parts]


def _format_transcription(symbols: list[str]) -> str:
    text = " ".join(symbols).replace("ˈ ", "ˈ").replace("ˌ ", "ˌ")
    return f"/{text}/" if len(symbols) == 1 and len(text) > 1 and text.isascii() else text  # "ts" could be a title


def _build_phone_table(names: list[str], transcriptions: list[list[str]], ignored_marks: str) -> dict[str, Any]:
    vowels = dict.fromkeys(filter(is_vowel_symbol, names))
    pronunciations = [[symbol for symbol in symbols if symbol not in ipa.STRESS_MARKS] for symbols in transcriptions]
    onset_counts = Counter(tuple(takewhile(lambda phone: phone not in vowels, phones)) for phones in pronunciations)
    onsets = {onset for onset, count in onset_counts.items() if count >= _MIN_ONSET_FRACTION * len(pronunciations)}
    onsets |= {(name,) for name in names if name not in vowels and name != "ŋ"}
    # Where a lexicon ties "t͡ʃ" and also has t before ʃ, as Polish does, the untied spelling is the two phones.
    untied = {ipa.remove_ties(name) for name in names}.difference(names)
    pairs = {pair for symbols in transcriptions for pair in pairwise(symbols) if "".join(pair) in untied}
    table: dict[str, Any] = {
        "vowels": " ".join(vowels),
        "onsets": ", ".join(" ".join(onset) for onset in sorted(onsets) if onset),
        "ignored_marks": " ".join(f"◌{mark}" for mark in ignored_marks),
        "phones": {name: f"{name} {name.replace('ɡ', 'g')}" if "ɡ" in name else name for name in names},
    }
    return table | ({"sequences": {" ".join(pair): "".join(pair) for pair in sorted(pairs)}} if pairs else {})


def _build_attribute_table(descriptions: Mapping[str, phonetics.Description], messages: Messages) -> dict[str, Any]:
    contrasts = []
    for dimension, classes in phonetics.derive_contrasts(descriptions):
        frame = (
            dimension
            if dimension in ("place", "tone")
            else "tongue"
            if dimension in ("height", "backness")
            else "plain"
        )
        terms = {value: value if dimension == "tone" else messages.format(f"terms.{value}") for value in classes}
        contrasts.append(
            {
                "says": messages.format(f"contrasts.{frame}", heard="{heard}", expected="{expected}"),
                "classes": {terms[value]: " ".join(symbols) for value, symbols in classes.items()},
            }
        )
    attributes = {name: " ".join(symbols) for name, symbols in phonetics.derive_attributes(descriptions).items()}
    return {"attributes": attributes, "contrasts": contrasts}


def _build_substitution_table(descriptions: Mapping[str, phonetics.Description], messages: Messages) -> dict[str, Any]:
    rules: dict[str, list[str]] = {}
    for process, intended, said in phonetics.derive_substitutions(descriptions):
        rules.setdefault(messages.format(f"processes.{process}"), []).append(f"{intended}>{said}")
    return {"swaps": {process: " ".join(pairs) for process, pairs in sorted(rules.items())}}


def _build_feedback_table() -> dict[str, Any]:
    """Return the English sentences, as a starting point for a translation."""
    tables: dict[str, Any] = {"language": SOURCE_LANGUAGE}
    for key, template in read_translation(SOURCE_LANGUAGE).items():
        table_name, _, name = key.partition(".")
        if table_name not in ("contrasts", "terms", "processes"):
            tables.setdefault(table_name, {})[name] = template
    return tables


def _find_vowel_letters(entries: Iterable[tuple[str, list[str]]]) -> str:
    """Return the cased letters that mostly spell a vowel at the start of a word or, if they start none, at its end."""
    initial_balances, final_balances = Counter[str](), Counter[str]()
    letters: set[str] = set()
    for word, symbols in entries:
        key, phones = word_key(word), [symbol for symbol in symbols if symbol not in ipa.STRESS_MARKS]
        letters.update(filter(str.islower, key))
        if len(key) > 1:
            for index, balances in ((0, initial_balances), (-1, final_balances)):
                balances[key[index]] += 1 if is_vowel_symbol(phones[index]) else -1
    # A letter of unknown class counts as a vowel: the error is then an acronym that is read as a word.
    return "".join(sorted(letter for letter in letters if initial_balances.get(letter, final_balances[letter]) >= 0))
