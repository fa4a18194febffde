"""The methods of `Model` that score and align."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from pyframe._utils.errors import InputError, UsageError
from pyframe._utils.parallel import limit_threads
from pyframe.assessment.attempt_selection import Selection
from pyframe.assessment.calibration import DEFAULT_STRICTNESS, check_strictness
from pyframe.assessment.config import ScoringConfig
from pyframe.language import SILENCE
from pyframe.model.base import ModelBase
from pyframe.model.jobs import AssessmentJob, Audio, Corpus, load_utterances
from pyframe.plugin.components import ComponentId, Role
from pyframe.records.results import Result, ResultStream


class AssessmentMethods(ModelBase):
    """Checks the arguments of an assessment, and runs its `AssessmentJob`."""

    def score(
        self,
        audio: Audio,
        text: str,
        rate: int | None = None,
        *,
        phones: Sequence[str] | None = None,
        scorer: str | None = None,
        rater: str | None = None,
        strictness: float = DEFAULT_STRICTNESS,
        only: str | Iterable[str] | None = None,
        attempt: Literal["first", "last"] | None = None,
        select_speaker: str | None = None,
    ) -> Result:
        """Judge each phone of a text in a recording.

        Args:
            audio: A path, the bytes of a file, an open file, or an array.
            text: What should have been said.
            rate: The sampling rate of an array, in Hz.
            phones: One string of phones for each word, in place of the lexicon's.
            scorer: One of `scorers`.
            rater: One of `raters`.
            strictness: From 0, which rejects least, to 1.
            only: The phones to judge, such as "R,S". The others are accepted.
            attempt: Which complete attempt at a word to assess. By default, the last that is no imitation, or else
                the last.
            select_speaker: The `speaker_label` of whom to assess, such as "B", or "all". By default, whoever answers.

        Returns:
            The times, scores and verdicts of the words and phones.

        Raises:
            InputError: The audio or the text cannot be used.

        Examples:
            >>> import pyframe
            >>> result = pyframe.load().score("examples/wabbit.wav", "the red rabbit runs fast")
            >>> [(phone.phone, phone.heard) for phone in result.phones if phone.sure]
            [('R', 'W')]
        """
        job = self._build_assessment_job(
            self.configure_scoring(scorer, rater, strictness, only), attempt, select_speaker
        )
        with limit_threads(self.threads):
            return job.process_recording(audio, rate, text, self.language.parse(text, phones))

    def align(
        self,
        audio: Audio,
        text: str,
        rate: int | None = None,
        *,
        phones: Sequence[str] | None = None,
        attempt: Literal["first", "last"] | None = None,
        select_speaker: str | None = None,
    ) -> Result:
        """Find the times of the words and phones, as `score` does, and judge nothing.

        Args:
            audio: A path, the bytes of a file, an open file, or an array.
            text: What was said.
            rate: The sampling rate of an array, in Hz.
            phones: One string of phones for each word, in place of the lexicon's.
            attempt: As for `score`.
            select_speaker: As for `score`.

        Returns:
            A result without scores.
        """
        job = self._build_assessment_job(None, attempt, select_speaker)
        with limit_threads(self.threads):
            return job.process_recording(audio, rate, text, self.language.parse(text, phones))

    def score_corpus(
        self,
        corpus: Corpus,
        *,
        scorer: str | None = None,
        rater: str | None = None,
        strictness: float = DEFAULT_STRICTNESS,
        only: str | Iterable[str] | None = None,
        attempt: Literal["first", "last"] | None = None,
        select_speaker: str | None = None,
    ) -> ResultStream:
        """Run `score` on each entry of a corpus. One that fails has the status `error`.

        Args:
            corpus: A path, or a list of `Utterance`.
            scorer: As for `score`.
            rater: As for `score`.
            strictness: As for `score`.
            only: As for `score`.
            attempt: As for `score`.
            select_speaker: As for `score`.

        Returns:
            The results in order, computed on demand. Pass them straight to `write_results` for a run that can resume.
        """
        job = self._build_assessment_job(
            self.configure_scoring(scorer, rater, strictness, only), attempt, select_speaker
        )
        return self._run_on_corpus(job, corpus, load_utterances(corpus), "Scoring")

    def align_corpus(
        self, corpus: Corpus, *, attempt: Literal["first", "last"] | None = None, select_speaker: str | None = None
    ) -> ResultStream:
        """Run `align` on each entry of a corpus. One that fails has the status `error`.

        Args:
            corpus: A path, or a list of `Utterance`.
            attempt: As for `score`.
            select_speaker: As for `score`.

        Returns:
            The results in order, computed on demand.
        """
        job = self._build_assessment_job(None, attempt, select_speaker)
        return self._run_on_corpus(job, corpus, load_utterances(corpus), "Aligning")

    def configure_scoring(
        self,
        scorer: str | None = None,
        rater: str | None = None,
        strictness: float = DEFAULT_STRICTNESS,
        only: str | Iterable[str] | None = None,
    ) -> ScoringConfig:
        """Check `scorer`, `rater`, `strictness` and `only`, which are as for `score`, and load what they need."""
        check_strictness(strictness)
        rater = rater or next(iter(self._raters), None)
        return ScoringConfig(
            self._get_component("scorer", scorer or self.scorers[0], self._scorers),
            self._get_component("rater", rater, self._raters) if rater else None,
            strictness,
            None if only is None else self._parse_phone_ids(only),
        )

    def _build_assessment_job(
        self, config: ScoringConfig | None, attempt: Literal["first", "last"] | None, select_speaker: str | None
    ) -> AssessmentJob:
        # An alignment assesses nobody, so it times the whole of a dialogue.
        selection = Selection(attempt, select_speaker) if config else Selection(attempt, select_speaker, 2)

        def compute_key() -> str:
            settings = self.language.key, attempt, select_speaker
            if config is None:
                return self._compute_key({}, *settings)
            components: dict[ComponentId, object] = {ComponentId(Role.SCORER, config.scorer.name): config.scorer.scorer}
            if config.rater:
                components[ComponentId(Role.RATER, config.rater.name)] = config.rater.rater
            return self._compute_key(components, *settings, config.strictness, config.only)

        return AssessmentJob(compute_key, self.source_files, self.assessor, config, self.language, selection)

    def _get_component[Component](self, kind: str, name: str, components: Mapping[str, Component]) -> Component:
        if name not in components:
            self.registry.get_entry(kind, name)
            raise UsageError(
                f"the model has no {kind} '{name}', only {', '.join(components) or 'none'}. Add it with: "
                f"pyframe train CORPUS --model {self.checkpoint.name} --{kind} {name} -o NEW_MODEL"
            )
        return components[name]

    def _parse_phone_ids(self, only: str | Iterable[str]) -> list[int]:
        symbols = only.replace(",", " ").split() if isinstance(only, str) else list(only)
        try:
            phone_ids = [self.language.phones.index(symbol) for symbol in symbols]
        except InputError as error:
            raise UsageError(f"only: {error}") from None
        if not set(phone_ids) - {SILENCE}:
            raise UsageError("only: name at least one phone, such as R,S")
        return phone_ids
