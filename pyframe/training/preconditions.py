"""The checks of a recipe, a language and a corpus's texts that run before any audio is read."""

from collections.abc import Sequence

from pyframe._utils.errors import UsageError
from pyframe._utils.progress import log
from pyframe.language import Language
from pyframe.language.coverage import measure_coverage
from pyframe.plugin.components import ComponentId, Role
from pyframe.plugin.recipe import Recipe
from pyframe.plugin.registry import Registry
from pyframe.records.utterance import Utterance


def check_recipe(recipe: Recipe, language: Language, registry: Registry) -> None:
    """Raise UsageError if a detector of `recipe`, whose plugins are in `registry`, needs what `language` lacks."""
    for name in recipe.detectors:
        detector = recipe.create_plugin(ComponentId(Role.DETECTOR, name), registry)
        if detector.needs_attributes and not language.phones.attribute_names:
            raise UsageError(
                f"the detector '{name}' needs an attributes.toml in the language directory: create the directory with "
                f"`pyframe language init`, or use a recipe without that detector and the scorers that read it"
            )


def check_coverage(language: Language, utterances: Sequence[Utterance], is_default_language: bool) -> None:
    """Log the fraction of guessed words, and raise UsageError if it is over the limit.

    Args:
        language: Reads the texts.
        utterances: The training corpus.
        is_default_language: Whether no language was selected, which is then the likely cause.
    """
    coverage = measure_coverage(language, utterances)
    if problem := coverage.find_problem():
        cause = (
            "no language was selected, so the texts were read as US English: pass --language DIR, or add the words"
            if is_default_language
            else "the lexicon is incomplete or of another language: `pyframe language check` lists the words to add"
        )
        raise UsageError(f"{problem}; {cause} with --lexicon")
    if coverage.guessed_counts:
        log.info("Guessing pronunciations: %s.", coverage.describe_guesses())
