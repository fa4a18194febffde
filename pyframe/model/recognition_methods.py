"""The methods of `Model` that recognise words and score candidate segments."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pyframe._utils.cache import digest
from pyframe._utils.errors import UsageError
from pyframe._utils.output_guard import select_paths
from pyframe._utils.parallel import limit_threads
from pyframe.model.base import ModelBase
from pyframe.model.jobs import Audio, Corpus, DrillJob, RecognitionJob, load_utterances, read_samples
from pyframe.recognition.drill import compile_choices
from pyframe.recognition.pipeline import score_candidates
from pyframe.recognition.vocabulary import LexiconSource, Vocabulary, build_lexicon, read_arpa
from pyframe.records.results import Result, ResultStream


class RecognitionMethods(ModelBase):
    """Checks the arguments of a recognition or a drill, and runs its `RecognitionJob`."""

    def vocabulary(self, lexicon: LexiconSource | Vocabulary, lm: str | Path | None = None) -> Vocabulary:
        """Compile a lexicon and a language model once.

        Args:
            lexicon: As for `recognize`.
            lm: As for `recognize`.

        Returns:
            What to pass as the `lexicon` of many calls of `recognize`.
        """
        if isinstance(lexicon, Vocabulary):
            if lm is not None:
                raise UsageError("a compiled vocabulary has its language model already: leave out lm")
            return lexicon
        entries = build_lexicon(lexicon, self.language.with_accent(None))
        if isinstance(lm, str) and "\n" in lm:
            vocabulary = Vocabulary(entries, lm)
        else:
            vocabulary = Vocabulary(entries, None if lm is None else read_arpa(Path(lm)), str(lm))
        vocabulary.source_files = select_paths(lexicon, lm)
        return vocabulary

    def recognize(
        self,
        audio: Audio,
        lexicon: LexiconSource | Vocabulary,
        rate: int | None = None,
        *,
        lm: str | Path | None = None,
        anti_phoneme: str | None = None,
        **search: float | None,
    ) -> Result:
        """Find which words were said in a recording, and when.

        Args:
            audio: A path, the bytes of a file, an open file, or an array.
            lexicon: A file, a list of words, or a dict of each word's phones.
            rate: The sampling rate of an array, in Hz.
            lm: An ARPA file, or its text. Without one, any word may follow any other.
            anti_phoneme: One of `recognizer.names`. The first is the default.
            **search: `lm_weight`, `insertion_penalty` or `beam`, in place of the tuned values.

        Returns:
            A result with the recognised `text` and its timed `words`.

        Examples:
            >>> import pyframe
            >>> pyframe.load().recognize("examples/sun.wav", ["moon", "sun", "star"]).text
            'sun'
        """
        job = self._build_recognition_job(self.vocabulary(lexicon, lm), anti_phoneme, search)
        with limit_threads(self.threads):
            return job.process_recording(audio, rate)

    def recognize_corpus(
        self,
        corpus: Corpus,
        lexicon: LexiconSource | Vocabulary,
        *,
        lm: str | Path | None = None,
        anti_phoneme: str | None = None,
        **search: float | None,
    ) -> ResultStream:
        """Run `recognize` on each entry of a corpus. The entries need no text.

        Args:
            corpus: A path, or a list of `Utterance`.
            lexicon: As for `recognize`.
            lm: As for `recognize`.
            anti_phoneme: As for `recognize`.
            **search: As for `recognize`.

        Returns:
            The results in order, computed on demand.
        """
        job = self._build_recognition_job(self.vocabulary(lexicon, lm), anti_phoneme, search)
        return self._recognize_entries(job, corpus)

    def drill(self, audio: Audio, choices: Sequence[str], rate: int | None = None) -> Result:
        """Decide which of a few similar words was said in a recording, or neither.

        Args:
            audio: A path, the bytes of a file, an open file, or an array.
            choices: From 2 to 20 words or phrases. `wug/W AH G/` gives a word's phones.
            rate: The sampling rate of an array, in Hz.

        Returns:
            A result whose `text` is the choice that was said, or "" for neither, with each of `choices`' probability.

        Examples:
            >>> import pyframe
            >>> pyframe.load().drill("examples/sun.wav", ["sun", "fun"]).text
            'sun'
        """
        with limit_threads(self.threads):
            return self._build_drill_job(choices).process_recording(audio, rate)

    def drill_corpus(self, corpus: Corpus, choices: Sequence[str]) -> ResultStream:
        """Run `drill` with `choices` on each entry of `corpus`, a path or a list of `Utterance`, in order."""
        return self._recognize_entries(self._build_drill_job(choices), corpus)

    def phone_log_probability(
        self,
        audio: Audio,
        start: ArrayLike,
        end: ArrayLike,
        rate: int | None = None,
        *,
        anti_phoneme: str | None = None,
        prior: float = 0.5,
    ) -> np.ndarray:
        """Compute the calibrated log probability that each candidate segment of a recording is one whole phone.

        Args:
            audio: A path, the bytes of a file, an open file, or an array.
            start: Shape `(n,)`, in seconds. The candidates may overlap, and come in any order.
            end: Shape `(n,)`, in seconds.
            rate: The sampling rate of an array, in Hz.
            anti_phoneme: One of `recognizer.names`, other than "none".
            prior: The fraction of such candidates that are phones.

        Returns:
            Shape `(n,)`.
        """
        samples, model = read_samples(audio, rate), self.recognizer.get_anti_phoneme(anti_phoneme)
        with limit_threads(self.threads):
            return score_candidates(self.frontend, self.language.phones, model, samples, start, end, prior)

    def _build_recognition_job(
        self, vocabulary: Vocabulary, anti_phoneme: str | None, search: Mapping[str, float | None]
    ) -> RecognitionJob:
        decoder = self.recognizer.build_decoder(vocabulary, anti_phoneme, search)

        def compute_key() -> str:
            return self._compute_key({}, self.recognizer.compute_key(decoder, anti_phoneme))

        source_files = self.source_files + vocabulary.source_files
        return RecognitionJob(compute_key, source_files, self.frontend, self.speech_detector, decoder)

    def _build_drill_job(self, choices: Sequence[str]) -> DrillJob:
        compiled = compile_choices(choices, self.language)
        job = self._build_recognition_job(compiled[choices[0]], None, {})

        def compute_key() -> str:
            return digest(job.key, [(text, vocabulary.key) for text, vocabulary in compiled.items()])

        return DrillJob(compute_key, job.source_files, self.frontend, self.speech_detector, job.decoder, compiled)

    def _recognize_entries(self, job: RecognitionJob, corpus: Corpus) -> ResultStream:
        # Without their texts, no result can show a corpus's text as if it had been recognised.
        utterances = [replace(utterance, text=None, phones=None, marks=None) for utterance in load_utterances(corpus)]
        return self._run_on_corpus(job, corpus, utterances, "Recognising")
