"""The components that a model restores from its checkpoint, and what all of its jobs share."""

import copy
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

from pyframe._utils.cache import digest
from pyframe._utils.errors import UsageError
from pyframe._utils.lazy_mapping import LazyMapping
from pyframe._utils.output_guard import select_paths
from pyframe._utils.parallel import check_device, check_threads
from pyframe.assessment.alignment import ForcedAligner
from pyframe.assessment.config import CalibratedRater
from pyframe.assessment.diarization import Diarizer
from pyframe.assessment.pipeline import Assessor
from pyframe.assessment.verification import UtteranceVerifier
from pyframe.execution.corpus_run import CorpusRun
from pyframe.frontend import SpeechDetector
from pyframe.language import Language
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.model.jobs import Corpus, Job
from pyframe.model.recognizer import Recognizer
from pyframe.plugin.components import ComponentId, Role
from pyframe.plugin.registry import Registry
from pyframe.plugin.streams import MAIN_FEATURE_STREAM
from pyframe.records.results import ResultStream
from pyframe.records.utterance import Utterance


class ModelBase:
    """Loads the components of `checkpoint`. The other arguments are as for `pyframe.load`."""

    def __init__(
        self,
        checkpoint: ModelCheckpoint,
        registry: Registry,
        lexicon: str | Path | None = None,
        threads: int | None = None,
        device: str = "cpu",
        model_files: tuple[Path, ...] = (),
        accent: str | Path | None = None,
    ) -> None:
        if not isinstance(lexicon, str | Path | None):
            raise UsageError(f"the lexicon is the path of a file, not a {type(lexicon).__name__}")
        self.checkpoint, self.registry, self.threads = checkpoint, registry, check_threads(threads)
        language = checkpoint.language.with_lexicon(lexicon) if lexicon else checkpoint.language
        self.language = language.with_accent(accent or language.default_accent)
        self.source_files = model_files + select_paths(lexicon, accent, *registry.files)
        self.frontend = checkpoint.load_frontend(registry, check_device(device))
        self.frontend.features[MAIN_FEATURE_STREAM]  # a missing encoder is an error of loading, not of a recording
        self.speech_detector = checkpoint.restore(ComponentId(Role.SPEECH_DETECTOR), SpeechDetector())
        diarizer = ComponentId(Role.DIARIZER)
        self.assessor = Assessor(
            self.frontend,
            self.speech_detector,
            ForcedAligner(self.language.phones),
            checkpoint.restore(ComponentId(Role.VERIFIER), UtteranceVerifier()),
            checkpoint.restore(diarizer, Diarizer()) if diarizer in checkpoint else None,
            checkpoint.load_stress_model(),
        )
        self.recognizer = Recognizer(checkpoint, registry)
        recipe = checkpoint.recipe
        scorer_loaders = {name: partial(checkpoint.load_scorer, name, registry) for name in recipe.scorers}
        self._scorers = LazyMapping("scorer", scorer_loaders)
        self._raters = LazyMapping("rater", {name: partial(self._load_rater, name) for name in recipe.raters})

    @property
    def scorers(self) -> list[str]:
        """The names of its fitted scorers. The first is the default."""
        return list(self._scorers)

    @property
    def raters(self) -> list[str]:
        """The names of its fitted raters. The first is the default. A model trained without human scores has none."""
        return list(self._raters)

    def with_language(self, language: Language) -> Self:
        """Return a model that shares this one's components, and reads texts with `language`, a copy of its own."""
        model = copy.copy(self)
        model.language = language
        return model

    def _run_on_corpus(self, job: Job, corpus: Corpus, utterances: list[Utterance], task: str) -> ResultStream:
        return CorpusRun(job, utterances, task, self.threads, job.source_files + select_paths(corpus))

    def _compute_key(self, components: Mapping[ComponentId, Any], *settings: Any) -> str:
        """Return a cache key of the model, of the code of its frontend and of `components`, and of `settings`."""
        recipe = self.checkpoint.recipe
        plugins = {ComponentId(Role.FEATURE, name): feature for name, feature in self.frontend.features.items()}
        for name in recipe.detectors:  # not loaded, since a run may not read every stream
            component = ComponentId(Role.DETECTOR, name)
            plugins[component] = recipe.create_plugin(component, self.registry)
        plugins |= components
        plugin_keys = [recipe.compute_plugin_key(*item, self.registry) for item in plugins.items()]
        return digest(self.checkpoint.key, list(plugins), plugin_keys, settings)

    def _load_rater(self, name: str) -> CalibratedRater:
        return self.checkpoint.load_rater(name, self.registry, self._scorers[self.scorers[0]])
