"""Fits the confidence of recognised words, and the drill's probabilities, on speakers held out of the detectors."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain

import numpy as np

from pyframe._utils.clock import SAMPLES_PER_TICK
from pyframe._utils.parallel import parallel_map
from pyframe._utils.progress import log
from pyframe.audio.preprocessing import PreprocessedAudio
from pyframe.audio.reading import read_utterance
from pyframe.frontend import compute_streams
from pyframe.language import SILENCE, Lexicon, PhoneSet, Word
from pyframe.language.variants import Pronunciation
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.model.recognizer import CONFIDENCE_COMPONENT, Recognizer
from pyframe.plugin.registry import Registry
from pyframe.plugin.streams import PHONE_STREAM
from pyframe.recognition.candidates import Candidates
from pyframe.recognition.confidence import DrillCalibration, WordConfidence, split_path
from pyframe.recognition.decoding import Decoder, Lattice, build_lattice, collect_evidence
from pyframe.recognition.drill import compile_choice, compile_phone_loop, score_choices
from pyframe.recognition.pipeline import pad_short_recording
from pyframe.recognition.vocabulary import Vocabulary
from pyframe.training.aligned_corpus import AlignedCorpus
from pyframe.training.recognizer_tuning import Prompt, build_closed_vocabulary, collect_lexicon, normalize_prompt

# These constants are heuristics, but for the one that says otherwise.
#: The most ticks of sentences, the most in any one of them, and the most single words, which are encoded again.
_SENTENCE_TICKS, _MAX_RECORDING_TICKS, _MAX_CLIP_COUNT = 60_000, 4000, 800
#: A word that is cut out stands for one said alone if it has these many ticks and phones.
_MIN_CLIP_TICKS, _CLIP_PHONE_RANGE = 30, range(2, 7)
#: The sizes of the word lists without a language model.
_LIST_SIZES = 10, 30, 100, 300
#: The fraction of the spoken words that are left out of such a list. The confidence is calibrated for this prior.
_UNKNOWN_WORD_FRACTION = 0.05
#: The fewest right words, and wrong words, that a regression is fitted on; and the fewest clips for a drill's.
_MIN_CLASS_COUNT, _MIN_CLIP_COUNT = 10, 100
#: The fraction of other words that a drill rejects. It keeps the training split of Speech Commands above 90%.
_REJECTED_FRACTION = 0.925
#: Minimal pairs are short words, which are harder to tell from others than long ones are.
_MAX_DRILL_PHONE_COUNT = 4


@dataclass(frozen=True)
class _Example:
    """The `lattice` of a recording of `words`."""

    lattice: Lattice
    words: Prompt


def add_word_confidence(checkpoint: ModelCheckpoint, held_out: AlignedCorpus, registry: Registry) -> ModelCheckpoint:
    """Fit the `WordConfidence` of a model's recogniser.

    Args:
        checkpoint: A model with a recogniser and its default anti-phoneme model.
        held_out: Speakers that its detectors were not trained on.
        registry: Where its plugins are looked up.

    Returns:
        A copy of `checkpoint` with the component, or `checkpoint` itself if there are too few words.
    """
    log.info("Fitting the confidence of recognised words.")
    rng, recognizer = np.random.default_rng(checkpoint.recipe.training.seed), Recognizer(checkpoint, registry)
    decoder = recognizer.build_decoder(compile_phone_loop(len(held_out.phone_set)), None, {})
    order, ticks = rng.permutation(len(held_out.recordings)), np.diff(held_out.offsets)
    order = order[ticks[order] <= _MAX_RECORDING_TICKS]
    # The other recordings' texts make the language model, so at least half of them are left.
    selected = order[np.cumsum(ticks[order]) <= min(_SENTENCE_TICKS, ticks.sum() // 2)].tolist()
    prompts = [recording.words for recording in held_out.recordings]
    if not selected:
        return checkpoint

    def load_sentence(index: int) -> _Example:
        start, end = held_out.offsets[index : index + 2].tolist()
        candidates = Candidates.from_rows(held_out.streams, held_out.phone_set, start, end)
        return _Example(build_lattice(decoder, candidates), prompts[index])

    sentences, clips = list(parallel_map(load_sentence, selected)), _cut_words(held_out, order.tolist(), decoder)
    lexicon, texts = collect_lexicon(prompts), [prompts[i] for i in sorted(set(range(len(prompts))) - set(selected))]
    trigram = build_closed_vocabulary(texts, [example.words for example in sentences])
    trials = [(example, trigram) for example in sentences]
    trials += [(example, _draw_word_list(example.words, lexicon, rng)) for example in (*sentences, *clips, *clips)]
    outcomes = [
        outcome
        for outcome in parallel_map(lambda t: _label_words(recognizer.build_decoder(t[1], None, {}), t[0]), trials)
        if outcome is not None
    ]
    is_correct = np.concatenate([np.empty(0, bool), *(labels for _, labels in outcomes)])
    if min(is_correct.sum(), (~is_correct).sum()) < _MIN_CLASS_COUNT:
        log.info("There is too little held-out speech, so recognised words will have no confidence.")
        return checkpoint
    confidence = WordConfidence().fit(np.vstack([evidence for evidence, _ in outcomes]), is_correct)
    calibration = _fit_drill(clips, decoder, rng)
    confidence.drill_ = asdict(calibration) if calibration else {}
    return checkpoint.add_components({CONFIDENCE_COMPONENT: confidence}, registry)


def _cut_words(corpus: AlignedCorpus, indices: Sequence[int], decoder: Decoder) -> list[_Example]:
    """Cut correctly spoken words out of the recordings `indices` of `corpus`, and encode each as a recording."""

    def list_spans(index: int) -> Iterator[tuple[Word, int, int]]:
        recording, alignment = corpus.recordings[index], corpus.contexts[index].alignment
        first_segment, end_segment = corpus.segment_offsets[index], corpus.segment_offsets[index + 1]
        is_correct = corpus.is_correct[first_segment:end_segment]
        boundaries = alignment.word_boundaries.tolist()
        for word, first, end in zip(recording.words, boundaries, boundaries[1:], strict=False):
            start_row, end_row = alignment.start[first], alignment.end[end - 1]
            if (
                end_row - start_row >= _MIN_CLIP_TICKS
                and end - first in _CLIP_PHONE_RANGE
                and is_correct[first:end].all()
            ):
                yield word, recording.tick_indices[start_row], recording.tick_indices[end_row - 1] + 1

    def encode_words(index: int) -> list[_Example]:
        samples, examples = read_utterance(corpus.recordings[index].utterance), []
        for word, start_tick, end_tick in spans[index]:
            audio = PreprocessedAudio.from_samples(samples[start_tick * SAMPLES_PER_TICK : end_tick * SAMPLES_PER_TICK])
            if audio.chunk_count:
                streams = compute_streams(corpus.frontend, pad_short_recording(decoder, audio)[0])
                candidates = Candidates.from_rows(streams, corpus.phone_set, 0, len(streams[PHONE_STREAM]))
                examples.append(_Example(build_lattice(decoder, candidates), [word]))
        return examples

    spans, clip_count = {}, 0
    for index in indices:
        if clip_count < _MAX_CLIP_COUNT and (word_spans := list(list_spans(index))):
            spans[index], clip_count = word_spans, clip_count + len(word_spans)
    return [example for examples in parallel_map(encode_words, spans) for example in examples]


def _draw_word_list(spoken: Prompt, lexicon: Lexicon, rng: np.random.Generator) -> Vocabulary:
    """Return a word loop of most of the `spoken` words, and of others that are drawn from `lexicon`."""
    keys = sorted(set(normalize_prompt(spoken).split()))
    others = [word for word, _ in lexicon.list_variants()]
    words = [key for key in keys if rng.random() >= _UNKNOWN_WORD_FRACTION]
    words += [others[index] for index in rng.permutation(len(others))[: rng.choice(_LIST_SIZES)]]
    return Vocabulary(Lexicon((word, lexicon.get_variants(word)) for word in words))


def _label_words(decoder: Decoder, example: _Example) -> tuple[np.ndarray, np.ndarray] | None:
    """Recognise `example`, and return the evidence of its words and whether each is right. None if it has none."""
    from jiwer import process_words

    lattice, vocabulary = example.lattice, decoder.vocabulary
    if not (path := vocabulary.find_best_path(lattice.scores, lattice.pause_scores, decoder.search_config)):
        return None
    hypothesis = [vocabulary.words[word[-1][3] or 0] for word in split_path(path)]
    is_correct = np.zeros(len(hypothesis), bool)
    for chunk in process_words(normalize_prompt(example.words), " ".join(hypothesis)).alignments[0]:
        is_correct[chunk.hyp_start_idx : chunk.hyp_end_idx] = chunk.type == "equal"
    return collect_evidence(decoder, lattice, path), is_correct


def _fit_drill(clips: Sequence[_Example], decoder: Decoder, rng: np.random.Generator) -> DrillCalibration | None:
    """Drill each short one of `clips` with its own word and a neighbour, and with pairs of other words."""
    from sklearn.linear_model import LogisticRegression

    clips = [clip for clip in clips if len(clip.words[0].pronunciations[0]) <= _MAX_DRILL_PHONE_COUNT]
    words = sorted({clip.words[0].pronunciations[0] for clip in clips})
    if len(clips) < _MIN_CLIP_COUNT:
        return None
    leads, spoken_fits, other_fits = list[float](), list[float](), list[float]()
    for clip in clips:
        own, drawn = clip.words[0].pronunciations, [words[index] for index in rng.permutation(len(words))[:3]]
        pairs = [(own, (_draw_neighbour(own[0], decoder.phone_set, rng),))]
        pairs += [((phones,), (_draw_neighbour(phones, decoder.phone_set, rng),)) for phones in drawn]
        pairs[1:] = [pair for pair in pairs[1:] if set(own).isdisjoint(chain(*pair))]
        scores = score_choices(clip.lattice, decoder.weights.lm_weight, list(map(compile_choice, chain(*pairs))))
        fits = [replace(scores, ratios=ratios).fit for ratios in scores.ratios.reshape(-1, 2)]
        leads.append(scores.ratios[0] - scores.ratios[1])
        spoken_fits, other_fits = spoken_fits + fits[:1], other_fits + fits[1:]

    def fit_slope(positives: list[float], negatives: list[float]) -> float:
        labels = np.repeat([True, False], [len(positives), len(negatives)])
        return float(LogisticRegression().fit(np.array(positives + negatives)[:, None], labels).coef_[0, 0])

    if len(other_fits) < _MIN_CLIP_COUNT:
        return None
    choice_slope, slope = fit_slope(leads, [-lead for lead in leads]), fit_slope(spoken_fits, other_fits)
    if min(choice_slope, slope) <= 0:  # the detectors have learned nothing
        return None
    return DrillCalibration(1 / choice_slope, float(np.quantile(other_fits, _REJECTED_FRACTION)), slope)


def _draw_neighbour(phones: Pronunciation, phone_set: PhoneSet, rng: np.random.Generator) -> Pronunciation:
    """Return `phones` with one vowel replaced by another, or one consonant by another."""
    index = int(rng.integers(len(phones)))
    others = [phone for phone in range(len(phone_set)) if phone not in (SILENCE, phones[index])]
    similar = [phone for phone in others if phone_set.is_vowel[phone] == phone_set.is_vowel[phones[index]]]
    return (*phones[:index], int(rng.choice(similar or others)), *phones[index + 1 :])
