"""`pyframe recognize` and `pyframe drill`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pyframe.cli.options import Accent, Input, Lexicon, RunOptions, add_run_options
from pyframe.cli.terminal import describe_words, escape_unprintable

if TYPE_CHECKING:  # `pyframe --help` imports this module, and needs no record
    from pyframe.records.results import Result


@add_run_options
def recognize(
    options: RunOptions,
    source: Input,
    lexicon: Annotated[
        Path, Option(metavar="FILE", help="The words that may be said: one a line, with or without their phones.")
    ],
    lm: Annotated[
        Path | None, Option(metavar="FILE.arpa", help="A language model. Without one, any word may follow any other.")
    ] = None,
    anti_phoneme: Annotated[
        str | None, Option(metavar="NAME", help="One of the model's anti-phoneme models, or 'none'.")
    ] = None,
    lm_weight: Annotated[float | None, Option(metavar="X", help="In place of the model's tuned weight.")] = None,
    insertion_penalty: Annotated[
        float | None, Option(metavar="X", help="In place of the model's tuned cost of a word. Higher gives fewer.")
    ] = None,
    beam: Annotated[float | None, Option(metavar="X", help="Above 16 searches more widely, and more slowly.")] = None,
) -> None:
    """Find which words of a lexicon were said, and when."""
    from pyframe.cli.corpus_io import load_model, read_input, write_outputs

    utterances = read_input(source, None, options, lexicon, lm)
    settings = {"lm_weight": lm_weight, "insertion_penalty": insertion_penalty, "beam": beam}
    results = load_model(options).recognize_corpus(utterances, lexicon, lm=lm, anti_phoneme=anti_phoneme, **settings)
    write_outputs(results, options, partial(describe_words, include_times=len(utterances) == 1))


@add_run_options
def drill(
    options: RunOptions,
    source: Input,
    choices: Annotated[list[str], Argument(metavar="WORD WORD...", help="The words to choose from: ring wing.")],
    lexicon: Lexicon = None,
    accent: Accent = None,
) -> None:
    """Decide which of a few similar words was said, or neither."""
    from pyframe.cli.corpus_io import load_model, read_input, write_outputs

    utterances = read_input(source, None, options, lexicon)
    write_outputs(load_model(options, lexicon, accent).drill_corpus(utterances, choices), options, _describe_choice)


def _describe_choice(result: Result) -> str:
    """Return one line, such as "clip: ring (ring 0.97, wing 0.02, neither 0.01)"."""
    probabilities = [f"{choice.text} {choice.probability:.2f}" for choice in result.choices or ()]
    details = result.message or ", ".join([*probabilities, f"neither {result.neither_probability:.2f}"])
    return escape_unprintable(f"{result.id}: {result.text or 'neither'} ({details})")
