"""`Model`, and the functions that open one."""

from pathlib import Path
from typing import Any, cast

from pyframe.model.assessment_methods import AssessmentMethods
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.model.directory import list_model_files
from pyframe.model.jobs import Audio, Corpus
from pyframe.model.recognition_methods import RecognitionMethods
from pyframe.plugin.registry import Plugins, Registry
from pyframe.recognition.vocabulary import LexiconSource
from pyframe.records.results import Result


def load(
    model: str | Path | None = None,
    *,
    lexicon: str | Path | None = None,
    threads: int | None = None,
    device: str = "cpu",
    plugins: Plugins = (),
    accent: str | Path | None = None,
) -> Model:
    """Open a model.

    Args:
        model: A model directory. None or "default" is the one that ships with pyframe.
        lexicon: A file of pronunciations that replace the model's for the words in it.
        threads: The most cores that one call takes. By default, all.
        device: "cuda" runs the encoder on a GPU.
        plugins: Python files of plugins that are not installed, or a dict of scorer and rater objects by name.
        accent: The accent whose forms `score` and `align` accept: a name such as "en-GB", or the path of an accent
            file. By default, the language's own, which is "en-US" in the shipped model.

    Returns:
        The model.
    """
    checkpoint = ModelCheckpoint.read(model)
    return Model(checkpoint, Registry(plugins), lexicon, threads, device, list_model_files(model), accent)


def recognize(
    source: Audio | Corpus,
    lexicon: LexiconSource,
    *,
    model: str | Path | None = None,
    threads: int | None = None,
    plugins: Plugins = (),
    **settings: Any,
) -> Result | list[Result]:
    """Load a model, and recognise a recording or a corpus.

    Args:
        source: A recording or a corpus.
        lexicon: As for `Model.recognize`.
        model: As for `load`.
        threads: As for `load`.
        plugins: As for `load`.
        **settings: The other arguments of `Model.recognize`.

    Returns:
        The result of a recording, or a list of results for a corpus.
    """
    from pyframe.corpora import is_corpus

    loaded = load(model, threads=threads, plugins=plugins)
    if isinstance(source, list) or (isinstance(source, str | Path) and is_corpus(source)):
        return list(loaded.recognize_corpus(source, lexicon, **settings))
    return loaded.recognize(cast(Audio, source), lexicon, **settings)


class Model(AssessmentMethods, RecognitionMethods):
    """Scores, aligns and recognises recordings. Threads may share one. `pyframe.load` and `pyframe.train` make them.

    Attributes:
        language: Its phones, lexicon and accent.
        recognizer: Its `names` are the model's anti-phoneme models.
    """
