"""Fits, tunes and runs the recognisers of a comparison. Each gets the same speakers, seeds and number of trials."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, Protocol, runtime_checkable

import numpy as np

from pyframe._utils.errors import InputError
from pyframe._utils.progress import log, track
from pyframe.comparison.request import ComparisonRequest
from pyframe.language import Lexicon, Word
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.plugin.components import ComponentId, Role
from pyframe.plugin.interfaces import Scorer
from pyframe.plugin.recipe import NO_ANTI_PHONEME, Recipe
from pyframe.plugin.recipe_schema import PluginConfig
from pyframe.plugin.segments import Segments
from pyframe.recognition.acoustics import Weights
from pyframe.recognition.anti_phoneme import CalibratedAntiPhoneme
from pyframe.recognition.decoding import DEFAULT_BEAM
from pyframe.recognition.vocabulary import Vocabulary, build_lexicon, read_arpa
from pyframe.records.utterance import Utterance
from pyframe.training.aligned_corpus import align_corpus
from pyframe.training.pipeline import align_train_split
from pyframe.training.recognizer import RecognizerTrainer
from pyframe.training.recognizer_anti_phonemes import calibrate_anti_phoneme
from pyframe.training.recognizer_tuning import (
    TUNING_BEAM,
    RecognitionTask,
    build_closed_vocabulary,
    collect_lexicon,
    count_word_errors,
    list_initial_weights,
)

#: Each figure is the mean over this many seeds, as the manual says.
SEED_COUNT = 3
#: The test set is scored this many ticks at a time, which bounds the memory of its lattices.
_BATCH_TICKS = 50_000


@runtime_checkable
class SweepableScorer(Protocol):
    """A scorer that declares two settings to be selected by held-out word accuracy.

    Attributes:
        swept_settings: The default values of each of the two settings.
    """

    swept_settings: Mapping[str, Sequence[float]]

    def fit_grid(self, segments: Segments) -> Iterator[tuple[dict[str, Any], Scorer]]:
        """Yield each combination of settings, with a copy of the scorer that was fitted on `segments` under it."""


@dataclass(frozen=True)
class Sweep:
    """The result of sweeping one anti-phoneme model's settings.

    Attributes:
        plugin: The name of its plugin.
        setting_names: The two settings.
        accuracies: The held-out word accuracy of each pair of values.
    """

    plugin: str
    setting_names: tuple[str, ...]
    accuracies: dict[tuple[float, ...], float]

    @property
    def best_settings(self) -> dict[str, float]:
        """The value of each setting at the highest accuracy."""
        return dict(zip(self.setting_names, max(self.accuracies, key=self.accuracies.__getitem__), strict=True))


@dataclass
class Outcome:
    """The results of one system. Each attribute has an entry for each seed.

    Attributes:
        weights: The tuned weights.
        texts: The hypothesis of each test recording.
        errors: The `count_word_errors` of each.
    """

    weights: list[Weights] = field(default_factory=list)
    texts: list[list[str]] = field(default_factory=list)
    errors: list[list[np.ndarray]] = field(default_factory=list)


class RecognizerEvaluator:
    """Evaluates a recogniser with each anti-phoneme model of a recipe, and with none.

    Args:
        request: The corpora, the plugins and the language model.
        recipe: The recogniser and its anti-phoneme models.
        checkpoint: The model whose features and detectors are used.
        held_out: Speakers that those detectors were not trained on.
    """

    def __init__(
        self, request: ComparisonRequest, recipe: Recipe, checkpoint: ModelCheckpoint, held_out: Sequence[Utterance]
    ) -> None:
        self._recipe, self._registry = recipe, request.registry
        self.seeds = [recipe.training.seed + index for index in range(SEED_COUNT)]
        arpa = None if request.lm is None else read_arpa(request.lm)
        checkpoint = replace(checkpoint, recipe=replace(checkpoint.recipe, recognizer=recipe.recognizer))
        self._held_out = align_corpus(checkpoint, held_out, request.registry, request.device)
        self._train_split = align_train_split(checkpoint, request.train, request.registry, request.device)
        self.test = align_corpus(checkpoint, request.test, request.registry, request.device)
        self._texts: dict[Utterance, Sequence[Word]] = {}
        for utterance in request.train:
            with suppress(InputError):
                self._texts[utterance] = checkpoint.language.parse_utterance(utterance)
        texts, references = list(self._texts.values()), [recording.words for recording in self.test.recordings]
        self._user_vocabulary = None
        if arpa is not None:
            user_lexicon = build_lexicon(request.lexicon, checkpoint.language) if request.lexicon else ()
            self._user_vocabulary = Vocabulary(
                Lexicon([*collect_lexicon([*texts, *references]), *user_lexicon]), arpa, str(request.lm)
            )
        self._vocabulary = self._user_vocabulary or build_closed_vocabulary(texts, references)
        self.language_model = (
            f"the language model {request.lm}" if self._user_vocabulary else "a trigram of the training texts"
        )

    def evaluate_systems(self) -> tuple[dict[str, Outcome], Sweep | None]:
        """Return the outcome of each system by name, and the sweep of the first `SweepableScorer` if there is one."""
        configs, sweep = dict(self._recipe.anti_phonemes), None
        for name, config in configs.items():
            if isinstance(scorer := self._create_scorer(config, self.seeds[0]), SweepableScorer):
                sweep = self._sweep_settings(config, scorer.swept_settings)
                best_settings = {setting: [value] for setting, value in sweep.best_settings.items()}
                configs[name] = PluginConfig(config.plugin, {**config.settings, **best_settings})
                break
        outcomes = {name: Outcome() for name in (NO_ANTI_PHONEME, *configs)}
        for seed in self.seeds:
            trainer = self._create_trainer(seed)
            models: dict[str, CalibratedAntiPhoneme | None] = {}
            for name, outcome in outcomes.items():
                log.info("Fitting and tuning %s, with the seed %d.", name, seed)
                model = trainer.fit_anti_phoneme(self._create_scorer(configs[name], seed)) if name in configs else None
                # Later seeds start from the first one's weights, and so need fewer trials.
                initial_weights = outcome.weights[:1] or list_initial_weights(trainer.config, name in configs)
                trial_count = trainer.config.trials // (4 if outcome.weights else 1)
                outcome.weights.append(trainer.task.build_system(model).tune_weights(initial_weights, trial_count))
                models[name] = model
            self._recognize_test_set(trainer, models, outcomes)
        return outcomes, sweep

    def _create_trainer(self, seed: int) -> RecognizerTrainer:
        return RecognizerTrainer(
            self._recipe.recognizer, self._held_out, self._train_split, seed, self._texts, self._user_vocabulary
        )

    def _create_scorer(self, config: PluginConfig, seed: int) -> Any:
        recipe = replace(
            self._recipe, anti_phonemes={"evaluated": config}, training=replace(self._recipe.training, seed=seed)
        )
        return recipe.create_plugin(ComponentId(Role.ANTI_PHONEME, "evaluated"), self._registry)

    def _sweep_settings(self, config: PluginConfig, defaults: Mapping[str, Sequence[float]]) -> Sweep:
        """All pairs share one set of weights, tuned for the middle pair: their scores are calibrated alike."""
        settings, accuracies, weights = {**defaults, **config.settings}, defaultdict(list), None
        for seed in self.seeds:
            trainer, scorer = (
                self._create_trainer(seed),
                self._create_scorer(PluginConfig(config.plugin, settings), seed),
            )
            if weights is None:
                middle = {name: [settings[name][len(settings[name]) // 2]] for name in defaults}
                model = trainer.fit_anti_phoneme(
                    self._create_scorer(PluginConfig(config.plugin, settings | middle), seed)
                )
                initial_weights = list_initial_weights(trainer.config, True)
                weights = trainer.task.build_system(model).tune_weights(initial_weights, trainer.config.trials)
            fitted = scorer.fit_grid(trainer.training.phones.remove_prompt())
            label = f"Sweeping {' and '.join(defaults)} with the seed {seed}"
            for pair, fitted_scorer in track(fitted, label, prod(len(settings[name]) for name in defaults)):
                system = trainer.task.build_system(calibrate_anti_phoneme(fitted_scorer, trainer.held_out, seed))
                word_count = max(sum(len(text.split()) for text in system.references), 1)
                error_rate = system.count_errors(weights, TUNING_BEAM).sum() / word_count
                accuracies[tuple(pair[name] for name in defaults)].append(1 - error_rate)
        means = {pair: float(np.mean(values)) for pair, values in accuracies.items()}
        return Sweep(config.plugin, tuple(defaults), means)

    def _recognize_test_set(
        self,
        trainer: RecognizerTrainer,
        models: Mapping[str, CalibratedAntiPhoneme | None],
        outcomes: Mapping[str, Outcome],
    ) -> None:
        for outcome in outcomes.values():
            outcome.texts.append([])
            outcome.errors.append([])
        batch = self.test.offsets[:-1] // _BATCH_TICKS
        for batch_index in np.unique(batch):
            task = RecognitionTask(
                self.test, np.flatnonzero(batch == batch_index).tolist(), trainer.acoustic_model, self._vocabulary
            )
            for name, outcome in outcomes.items():
                system = task.build_system(models[name])
                texts = system.recognize_texts(outcome.weights[-1], DEFAULT_BEAM)
                outcome.texts[-1] += texts
                outcome.errors[-1] += map(np.array, map(count_word_errors, system.references, texts, strict=False))
