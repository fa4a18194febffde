"""Tunes a recogniser's weights for the fewest word errors on held-out speakers."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from pyframe._utils.parallel import parallel_map
from pyframe.language import Lexicon, Word
from pyframe.language.lexicon import word_key
from pyframe.plugin.recipe_schema import RecognizerConfig
from pyframe.recognition.acoustics import AcousticModel, Weights
from pyframe.recognition.anti_phoneme import CalibratedAntiPhoneme
from pyframe.recognition.candidates import Candidates
from pyframe.recognition.decoding import DEFAULT_BEAM, Decoder, build_search_config, score_anti_phoneme, search_lattice
from pyframe.recognition.ngrams import estimate_arpa
from pyframe.recognition.vocabulary import Vocabulary
from pyframe.training.aligned_corpus import AlignedCorpus

Prompt = Sequence[Word]

# These constants are heuristics: no tuning of them is recorded.
#: The tuning vocabulary is the reference words, and the most frequent others up to this size.
_VOCABULARY_SIZE = 2500
#: Tuning uses a narrower beam than recognition, which hardly changes the best weights.
TUNING_BEAM = 11.0
#: A step is added to these weights. The others are multiplied by its exponential.
_ADDITIVE_WEIGHTS = ("insertion_penalty", "phone_bonus")


def normalize_prompt(prompt: Prompt) -> str:
    """Return the words of `prompt` in the form in which they are compared, separated by spaces."""
    return " ".join("_".join(word_key(word.text).split()) for word in prompt)


def collect_lexicon(prompts: Sequence[Prompt]) -> Lexicon:
    """Return the words of `prompts`, with every pronunciation that any of them allows."""
    return Lexicon((normalize_prompt([word]), word.pronunciations) for prompt in prompts for word in prompt)


def build_closed_vocabulary(texts: Sequence[Prompt], references: Sequence[Prompt]) -> Vocabulary:
    """Return a trigram of `texts` that also has the words of `references`, but not their counts or order."""
    sentences, lexicon = list(map(normalize_prompt, texts)), collect_lexicon([*texts, *references])
    words = {word for prompt in references for word in normalize_prompt(prompt).split()}
    frequent = [word for word, _ in Counter(" ".join(sentences).split()).most_common() if word not in words]
    words.update(frequent[: max(_VOCABULARY_SIZE - len(words), 0)])
    return Vocabulary(Lexicon(entry for entry in lexicon if entry[0] in words), estimate_arpa(sentences, 3, words))


def count_word_errors(reference: str, hypothesis: str) -> tuple[int, int, int]:
    """Return the counts of substitutions, deletions and insertions that turn `reference` into `hypothesis`."""
    from jiwer import process_words

    alignment = process_words(reference, hypothesis)
    return alignment.substitutions, alignment.deletions, alignment.insertions


class RecognitionTask:
    """Recordings with known words, whose candidates are scored once so that they can be searched many times.

    Args:
        corpus: The recordings and their streams.
        recording_indices: Those to recognise.
        acoustic_model: The fitted model. Its weights are not read.
        vocabulary: The lexicon and the language model.
    """

    def __init__(
        self,
        corpus: AlignedCorpus,
        recording_indices: Sequence[int],
        acoustic_model: AcousticModel,
        vocabulary: Vocabulary,
    ) -> None:
        self._references = [normalize_prompt(corpus.recordings[index].words) for index in recording_indices]
        self._phone_set, self._acoustic_model, self._vocabulary = corpus.phone_set, acoustic_model, vocabulary
        spans = (corpus.offsets[index : index + 2].tolist() for index in recording_indices)
        self._candidates = [Candidates.from_rows(corpus.streams, corpus.phone_set, *span) for span in spans]
        self._acoustic_scores = list(parallel_map(acoustic_model.compute_scores, self._candidates))

    def build_system(self, anti_phoneme: CalibratedAntiPhoneme | None) -> RecognitionSystem:
        """Score the candidates with `anti_phoneme`, which may be None, and return the resulting recogniser."""
        anti_phoneme_scores = list(
            parallel_map(lambda candidates: score_anti_phoneme(anti_phoneme, candidates), self._candidates)
        )

        def recognize_texts(weights: Weights, beam: float) -> list[str]:
            vocabulary, search_config = self._vocabulary, build_search_config(weights, beam)
            decoder = Decoder(self._phone_set, self._acoustic_model, anti_phoneme, weights, vocabulary, search_config)
            paths = parallel_map(
                lambda pair: search_lattice(decoder, *pair),
                zip(self._acoustic_scores, anti_phoneme_scores, strict=True),
            )
            return [" ".join(word_key(vocabulary.words[w]) for *_, w in path if w is not None) for path in paths]

        return RecognitionSystem(self._references, recognize_texts)


@dataclass(frozen=True)
class RecognitionSystem:
    """A recogniser on a `RecognitionTask`, as a function of its weights.

    Attributes:
        references: The normalized text of each recording.
        recognize_texts: Returns the hypothesis of each, for weights and a beam.
    """

    references: list[str]
    recognize_texts: Callable[[Weights, float], list[str]]

    def count_errors(self, weights: Weights, beam: float = DEFAULT_BEAM) -> np.ndarray:
        """Return `count_word_errors` of each recording under `weights` and `beam`: shape `(recording_count, 3)`."""
        return np.array(
            list(map(count_word_errors, self.references, self.recognize_texts(weights, beam), strict=False))
        )

    def tune_weights(self, initial_weights: Sequence[Weights], trial_count: int) -> Weights:
        """Minimise the word errors by coordinate descent.

        A weight of zero is a factor that the formula lacks, and stays zero. The main factor's weight sets the scale.

        Args:
            initial_weights: The descent starts from the best of these.
            trial_count: The most searches, including those of `initial_weights`.

        Returns:
            The best weights.
        """
        evaluated = ((int(self.count_errors(initial, TUNING_BEAM).sum()), initial) for initial in initial_weights)
        min_error_count, weights = min(evaluated, key=lambda pair: pair[0])
        fixed_name = next(name for name in ("sequence", "frames", "segment") if getattr(weights, name))
        names = [
            name for name, value in vars(weights).items() if name != fixed_name and (value or name in _ADDITIVE_WEIGHTS)
        ]
        steps = {name: weights.lm_weight / 2 if name in _ADDITIVE_WEIGHTS else 0.4 for name in names}
        name_cycle = cycle(names)
        name, has_improved, has_reversed = next(name_cycle), False, False
        for _ in range(trial_count - len(initial_weights)):
            value, step = getattr(weights, name), steps[name]
            trial = replace(
                weights, **{name: float(value + step if name in _ADDITIVE_WEIGHTS else value * np.exp(step))}
            )
            if not min_error_count:
                break
            if (
                error_count := int(self.count_errors(trial, TUNING_BEAM).sum())
            ) < min_error_count - min_error_count // 70:
                weights, min_error_count, has_improved = trial, error_count, True
            elif not (has_improved or has_reversed):
                steps[name], has_reversed = -step, True
            else:
                steps[name] *= 1 if has_improved else 0.6
                name, has_improved, has_reversed = next(name_cycle), False, False
        return weights


def list_initial_weights(config: RecognizerConfig, with_anti_phoneme: bool) -> list[Weights]:
    """List starting points for tuning: near what longer searches found on held-out speakers.

    Args:
        config: The recogniser's formula and factors.
        with_anti_phoneme: Whether it has an anti-phoneme model.

    Returns:
        Weights for weak and for strong models.
    """
    if config.frames:
        formula_weights = {"segment": 0.05} if config.formula == "generative" else {"segment": 0.4, "prior": 0.3}
        initial_weights = [Weights(1, 0.5, anti_phoneme=0.3, duration=0.3, frames=0.2, pause=0.2, **formula_weights)]
    elif config.formula == "generative":
        initial_weights = [Weights(6.5, 0, 3, bonus, duration=3, pause=2) for bonus in (-8, -4)]
    else:
        initial_weights = [Weights(0.5, 0, 0.3, 1, prior=0.4, pause=0.3), Weights(0.7, 0, 2, 1.5, prior=0.7, pause=0.3)]
    if config.sequence:  # the initial weights without it stay, because on little speech it learns nothing
        formula_weights = {"segment": 0.01} if config.formula == "generative" else {"segment": 0.05, "prior": 0.2}
        shared = {"duration": 0.4, "frames": 0.02 * config.frames, "pause": 0.05, "sequence": 0.75}
        initial_weights.insert(0, Weights(1, 0.5, anti_phoneme=0.3, phone_bonus=1.5, **shared, **formula_weights))
    return initial_weights if with_anti_phoneme else [replace(initial, anti_phoneme=0) for initial in initial_weights]
