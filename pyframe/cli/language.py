"""`pyframe language init` and `pyframe language check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from pyframe.cli.options import Lexicon
from pyframe.cli.terminal import escape_unprintable

if TYPE_CHECKING:
    from pyframe.language import Language

app = typer.Typer(help="Start a language directory from an IPA lexicon, or check one.", no_args_is_help=True)

#: A phone with fewer occurrences in a corpus is reported as too rare to learn. A heuristic.
_MIN_PHONE_COUNT = 10
_MAX_LISTED_COUNT = 20


@app.command("init")
def create_directory(
    code: Annotated[str, Argument(metavar="CODE", help="The language's BCP 47 code, such as de or pt-BR.")],
    lexicon: Annotated[Path, Option(metavar="FILE", help="A word and its IPA on each line.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIRECTORY", help="The directory to write.")],
    ignore_marks: Annotated[
        str, Option(metavar="MARKS", help="Diacritics and tone marks that do not distinguish phones.")
    ] = "",
) -> None:
    """Write a language directory: phones, attributes and confusable pairs come from the lexicon's IPA symbols."""
    from pyframe.language.scaffold import create_language

    lines = _describe_language(create_language(code, lexicon, output, ignore_marks))
    _print_lines([*lines, "", f"Wrote {output}. Next: pyframe train CORPUS --language {output} -o MODEL"])


@app.command("check")
def check_directory(
    directory: Annotated[Path, Argument(metavar="DIRECTORY", help="A language directory, or a model.")],
    corpora: Annotated[list[str] | None, Argument(metavar="[CORPUS]...", help="Report their coverage.")] = None,
    lexicon: Lexicon = None,
    list_missing: Annotated[
        bool, Option("--list-missing", help="Print only the words that the lexicon lacks, one on each line.")
    ] = False,
) -> None:
    """Validate a language directory, and report how much of a corpus's text it covers. No audio is read."""
    from pyframe._utils.errors import InputError, UsageError
    from pyframe.corpora import read_corpus
    from pyframe.language import Language
    from pyframe.language.coverage import measure_coverage

    if list_missing and not corpora:
        raise UsageError("--list-missing needs a CORPUS")
    language = Language.load(directory / "language" if (directory / "model.json").is_file() else directory)
    language = language.with_lexicon(lexicon) if lexicon else language
    language.validate()
    coverage = measure_coverage(language, [utterance for corpus in corpora or () for utterance in read_corpus(corpus)])
    if list_missing:
        _print_lines([word for word, _ in coverage.missing_counts.most_common()])
        return
    lines = [f"{directory} is valid.", *_describe_language(language)]
    if corpora:
        names, counts = language.phones.names, coverage.phone_counts
        rare = [f"{names[p]} ({counts[p]})" for p in range(1, len(names)) if counts[p] < _MIN_PHONE_COUNT]
        lines += [
            f"coverage: {coverage.describe_guesses(_MAX_LISTED_COUNT)}",
            f"phones with under {_MIN_PHONE_COUNT} occurrences: {', '.join(rare) or 'none'}",
            f"unreadable texts: {len(coverage.errors):,} of {coverage.text_count:,}",
            *(f"  {error}" for error in coverage.errors[:_MAX_LISTED_COUNT]),
        ]
    _print_lines(lines)
    if problem := coverage.find_problem():
        raise InputError(f"training would be refused: {problem}")


def _describe_language(language: Language) -> list[str]:
    phones = language.phones
    vowels = [name for name, is_vowel in zip(phones.names, phones.is_vowel, strict=True) if is_vowel]
    consonants = [name for name in phones.names[1:] if name not in vowels]
    return [
        f"code: {language.code or 'none'}; feedback: {language.messages.language}; words: {language.word_count:,}",
        f"{len(vowels)} vowels: {' '.join(vowels)}",
        f"{len(consonants)} consonants: {' '.join(consonants)}",
        f"{len(phones.attribute_names)} attributes, {len(phones.substitutions)} substitutions",
    ]


def _print_lines(lines: list[str]) -> None:
    for line in lines:
        typer.echo(escape_unprintable(line))
