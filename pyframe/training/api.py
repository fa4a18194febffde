"""`pyframe.train`: checks its arguments, runs a driver of `pipeline`, and writes the model."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pyframe._utils.cache import retain_entries
from pyframe._utils.errors import UsageError
from pyframe._utils.parallel import check_device, limit_process_threads
from pyframe.corpora import read_corpus
from pyframe.language import ENGLISH, Language
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.model.directory import check_destination
from pyframe.model.jobs import Corpus
from pyframe.model.model import Model
from pyframe.plugin.recipe import Recipe
from pyframe.plugin.recipe_files import select_default_recipe
from pyframe.plugin.recipe_schema import PluginConfig
from pyframe.plugin.registry import Plugins, Registry
from pyframe.plugin.speaker_feature import SPEAKER_STREAM
from pyframe.records.utterance import Utterance
from pyframe.training.diarizer import add_diarizer
from pyframe.training.model_settings import check_model_settings, read_recipe_for_model
from pyframe.training.pipeline import extend_model, train_model
from pyframe.training.preconditions import check_coverage, check_recipe
from pyframe.training.recognizer import select_anti_phonemes

#: Plugins by name, as objects, or as a dict of objects under the names to give them.
type PluginSelection = Iterable[Any] | Mapping[str, Any]


def train(
    corpora: Corpus | Iterable[str | Path],
    output: str | Path | None = None,
    *,
    recipe: str | Path | None = None,
    language: str | Path | None = None,
    model: str | Path | None = None,
    scorers: PluginSelection = (),
    raters: PluginSelection = (),
    diarizer: bool = False,
    non_speech: Corpus | Iterable[str | Path] = (),
    synthetic: Corpus | Iterable[str | Path] = (),
    lexicon: str | Path | None = None,
    threads: int | None = None,
    device: str = "cpu",
    plugins: Plugins = (),
    allow_commands: bool = False,
) -> Model:
    """Train a model on recordings of correct speech and their texts.

    Args:
        corpora: One corpus or several. Of one that has official splits, only the training split is taken.
        output: The model directory to write.
        recipe: The name of a built-in recipe, or a TOML file. By default "default", or "new-language" with `language`.
        language: A language directory, in place of the recipe's or US English.
        model: Keep this model, or with "default" the shipped one, and only add `scorers`, `raters` or a `diarizer`.
        scorers: Scorers besides the recipe's: names, `Scorer` objects, or scikit-learn style one-class estimators.
        raters: Raters besides the recipe's: names or `Rater` objects.
        diarizer: Whether to train a speaker feature and a diarizer, also where the recipe has no `[features.speaker]`.
        non_speech: Recordings of coughs, rooms and other sounds, which need no text, for the `speech` detector.
        synthetic: Synthetic speech with its texts. The detectors learn from it, and no threshold is set on it.
        lexicon: A file of further pronunciations. The model keeps them.
        threads: The thread limit, for torch and scikit-learn too. By default, one for each core.
        device: "cuda" trains on a GPU.
        plugins: Python files of plugins that are not installed.
        allow_commands: Whether a Kaldi `wav.scp` may hold commands.

    Returns:
        The trained model.
    """
    registry = Registry(plugins, reload_edited=True)
    check_device(device)
    if output is not None:
        check_destination(Path(output))
    scorer_names, rater_names = (
        register_selection("scorer", scorers, registry),
        register_selection("rater", raters, registry),
    )
    base = None if model is None else ModelCheckpoint.read(model)
    if base and not (scorer_names or rater_names or diarizer):
        raise UsageError("with a model to start from, name what to add: --scorer NAME, --rater NAME or --diarizer")
    if base:  # its own `[training]` table stays in force
        chosen = read_recipe_for_model(recipe, base, registry, applied_settings=())
    else:
        chosen = Recipe.read(recipe or select_default_recipe(language is not None), registry)
    if diarizer:
        chosen = replace(chosen, features={**chosen.features, **select_configs([SPEAKER_STREAM], chosen.features)})
    if language is not None:
        chosen = replace(chosen, language=Path(language))
        if base:
            check_model_settings(replace(base.recipe, language=chosen.language), base)
    loaded_language = base.language if base else Language.load(chosen.language or ENGLISH)
    loaded_language = loaded_language.with_lexicon(lexicon) if lexicon else loaded_language
    if not base:
        check_recipe(chosen, loaded_language, registry)
    utterances = read_training_corpora(corpora, allow_commands)
    sounds = read_training_corpora(non_speech, allow_commands)
    synthetic_speech = read_training_corpora(synthetic, allow_commands)
    if base and (sounds or synthetic_speech):
        raise UsageError(
            "non-speech sounds and synthetic speech train detectors, and a model that is extended keeps its detectors"
        )
    if output is not None:
        language_files = chosen.language.rglob("*") if chosen.language and not base else ()
        corpus_files = (
            path
            for utterance in utterances + sounds + synthetic_speech
            for path in (utterance.audio, *utterance.source_files)
        )
        check_destination(
            Path(output), filter(None, [recipe, lexicon, *registry.files, *language_files, *corpus_files])
        )

    added_scorers, added_raters = (
        select_configs(scorer_names, chosen.scorers),
        select_configs(rater_names, chosen.raters),
    )
    with retain_entries(), limit_process_threads(threads):
        if not base or scorer_names or rater_names:  # a diarizer reads no text
            check_coverage(loaded_language, utterances, is_default_language=not (base or chosen.language))
        if base:
            additions = replace(chosen, scorers=added_scorers, raters=added_raters)
            checkpoint = replace(base, language=loaded_language)
            if diarizer:
                checkpoint = add_diarizer(checkpoint, chosen.features[SPEAKER_STREAM], utterances, registry, device)
            if scorer_names or rater_names:
                checkpoint = extend_model(checkpoint, additions, utterances, registry, device)
        else:
            if rater_names and not (chosen.training.use_marks and any(utterance.marks for utterance in utterances)):
                raise UsageError("a rater learns from human scores, and no recording has marks")
            chosen = replace(
                chosen, scorers={**chosen.scorers, **added_scorers}, raters={**chosen.raters, **added_raters}
            )
            anti_phonemes = {**chosen.anti_phonemes, **select_anti_phonemes(chosen, scorer_names, registry)}
            checkpoint = train_model(
                replace(chosen, anti_phonemes=anti_phonemes),
                loaded_language,
                utterances,
                registry,
                device,
                sounds,
                synthetic_speech,
            )
        if output is not None:
            checkpoint.write(output)
    return Model(replace(checkpoint, name=str(output or "MODEL")), registry)


def register_selection(kind: str, selection: PluginSelection, registry: Registry) -> list[str]:
    """Return the names of the plugins of one `kind` in `selection`. Those that are objects are added to `registry`."""
    if isinstance(selection, Mapping):
        return [
            name if plugin == name else registry.add_object(plugin, name, kind) for name, plugin in selection.items()
        ]
    several = [selection] if isinstance(selection, str) or hasattr(selection, "fit") else selection
    return [plugin if isinstance(plugin, str) else registry.add_object(plugin, kind=kind) for plugin in several]


def select_configs(names: Iterable[str], configs: Mapping[str, PluginConfig]) -> dict[str, PluginConfig]:
    """Return for each of `names` its table in `configs`, or else the plugin of that name at its defaults."""
    return {name: configs.get(name, PluginConfig(name)) for name in names}


def read_training_corpora(corpora: Corpus | Iterable[str | Path], allow_commands: bool) -> list[Utterance]:
    """Return the distinct entries of the training splits of `corpora`. `allow_commands` is as for `read_corpus`."""
    utterances: list[Utterance] = []
    for corpus in [corpora] if isinstance(corpora, str | Path) else corpora:
        if isinstance(corpus, Utterance):
            utterances.append(corpus)
        else:
            utterances += read_corpus(corpus, training=True, allow_commands=allow_commands)
    return list(dict.fromkeys(utterances))
