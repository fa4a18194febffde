"""`pyframe score` and `pyframe align`."""

from typing import Annotated

from typer import Option

from pyframe.cli.options import Accent, Attempt, Input, Lexicon, RunOptions, SelectSpeaker, Text, add_run_options


@add_run_options
def score(
    options: RunOptions,
    source: Input,
    text: Text = None,
    scorer: Annotated[str | None, Option(metavar="NAME", help="One of the model's scorers.")] = None,
    rater: Annotated[str | None, Option(metavar="NAME", help="One of the model's raters.")] = None,
    lexicon: Lexicon = None,
    accent: Accent = None,
    strictness: Annotated[
        float, Option(metavar="0..1", help="Higher misses fewer errors, and rejects more correct sounds.")
    ] = 0.5,
    only: Annotated[str | None, Option(metavar="R,S", help="Judge just these phones.")] = None,
    attempt: Attempt = None,
    select_speaker: SelectSpeaker = None,
) -> None:
    """Say which sounds of a recording were wrong, and what was said instead."""
    from pyframe.cli.corpus_io import load_model, read_prompted_input, write_outputs

    utterances = read_prompted_input(source, text, options, lexicon)
    model = load_model(options, lexicon, accent)
    results = model.score_corpus(
        utterances,
        scorer=scorer,
        rater=rater,
        strictness=strictness,
        only=only,
        attempt=attempt,
        select_speaker=select_speaker,
    )
    write_outputs(results, options)


@add_run_options
def align(
    options: RunOptions,
    source: Input,
    text: Text = None,
    lexicon: Lexicon = None,
    accent: Accent = None,
    attempt: Attempt = None,
    select_speaker: SelectSpeaker = None,
) -> None:
    """Find when each word and phone of a text was said."""
    from pyframe.cli.corpus_io import load_model, read_prompted_input, write_outputs

    utterances = read_prompted_input(source, text, options, lexicon)
    model = load_model(options, lexicon, accent)
    write_outputs(model.align_corpus(utterances, attempt=attempt, select_speaker=select_speaker), options)
