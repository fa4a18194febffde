"""Fits anti-phoneme models: a scorer on real phones, and its calibration against the search's other candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyframe._utils.errors import UsageError
from pyframe.estimators.metrics import compute_auc
from pyframe.model.anti_phoneme_model import (
    AntiPhonemeModel,
    build_frame_segments,
    validate_frame_spans,
    validate_frames,
)
from pyframe.plugin.interfaces import Scorer
from pyframe.plugin.recipe_schema import PluginConfig
from pyframe.plugin.registry import Plugins, Registry
from pyframe.plugin.scoring import score_segments
from pyframe.plugin.segments import Segments
from pyframe.recognition.anti_phoneme import CalibratedAntiPhoneme, IsotonicCalibrator, validate_anti_phoneme_config
from pyframe.recognition.candidates import STEP, TICKS
from pyframe.training.aligned_corpus import AlignedCorpus

# These constants are heuristics: no tuning of them is recorded.
#: The most real phones that a calibration is fitted on.
_MAX_CALIBRATION_COUNT = 10_000
#: One of a caller's speakers in this many is held out for the calibration.
_HELD_OUT_STRIDE = 4
#: The one-sided 1% point of the normal distribution: an AUC within this many standard errors of 0.5 may be chance.
_CHANCE_Z_SCORE = 2.33


@dataclass(frozen=True)
class PhoneExamples:
    """Real phones, with the rows of their recordings, within which other candidates are sampled.

    Attributes:
        phones: The segments.
        first_row: Shape `(len(phones),)`: the first row of each one's recording.
        end_row: Shape `(len(phones),)`: the row after its last.
    """

    phones: Segments
    first_row: np.ndarray
    end_row: np.ndarray

    @classmethod
    def from_corpus(cls, corpus: AlignedCorpus, recording_indices: Sequence[int]) -> PhoneExamples:
        """Return the realized, correct phones of the recordings `recording_indices` of `corpus`, or else all theirs."""
        is_selected = np.isin(corpus.segments.utterance, recording_indices)
        is_usable = is_selected & corpus.is_correct & corpus.is_realized
        phones = corpus.segments[is_usable if is_usable.any() else is_selected]
        return cls(phones, corpus.offsets[phones.utterance], corpus.offsets[phones.utterance + 1])

    def jitter_boundaries(self, max_shift: int, rng: np.random.Generator) -> Segments:
        """Return the phones with each boundary shifted by `rng`, binomially, by at most `max_shift` ticks."""
        start, end = (
            boundary + rng.binomial(2 * max_shift, 0.5, len(boundary)) - max_shift
            for boundary in (self.phones.start, self.phones.end)
        )
        start = start.clip(self.first_row, self.end_row - 1)
        return replace(self.phones, start=start, end=np.maximum(end, start + STEP).clip(max=self.end_row))

    def shift_phones(self) -> tuple[Segments, Segments]:
        """Return the phones that can be delayed by half their length within their recording, and the delayed spans."""
        shift = self.phones.length // 2
        shifted = replace(self.phones, start=self.phones.start + shift, end=self.phones.end + shift)
        is_valid = (shift > 0) & (shifted.end <= self.end_row)
        return self.phones[is_valid], shifted[is_valid]

    def sample_negatives(self, count: int, rng: np.random.Generator) -> Segments:
        """Return about `count` candidates, sampled uniformly by `rng`, except those within a step of a real phone."""
        phones, indices = self.phones, rng.integers(len(self.phones), size=count)
        min_start, max_end = self.first_row[indices], self.end_row[indices]
        start = rng.integers(min_start, max_end)
        unclipped_end = start + rng.choice(TICKS, count)
        end = np.minimum(unclipped_end, max_end)
        offsets = np.arange(-STEP, STEP + 1)
        key_stride = int(self.end_row.max()) + 2 * STEP
        positive_keys = (
            (phones.start * key_stride + phones.end)[:, None, None] + offsets[:, None] * key_stride + offsets
        )
        is_negative = ~np.isin(start * key_stride + end, positive_keys)
        return replace(phones[indices], start=start, end=end)[is_negative if is_negative.any() else slice(None)]


def fit_anti_phoneme_scorer(
    scorer: Scorer, training: PhoneExamples, held_out: PhoneExamples, seed: int
) -> CalibratedAntiPhoneme:
    """Fit and calibrate an anti-phoneme model.

    Args:
        scorer: The unfitted scorer, which is fitted in place.
        training: The phones that it is fitted on.
        held_out: Other speakers' phones, for the calibration.
        seed: The seed of the sampled candidates.

    Returns:
        The scorer with its calibration.
    """
    candidates = training.sample_negatives(_MAX_CALIBRATION_COUNT // 2, np.random.default_rng(seed))
    negatives = Segments.concatenate([candidates, _subsample(training.phones.join_neighbours())])
    scorer.fit_anti_phoneme(training.phones.remove_prompt(), negatives.remove_prompt())
    scorer.prepare()
    return calibrate_anti_phoneme(scorer, held_out, seed)


def calibrate_anti_phoneme(scorer: Scorer, held_out: PhoneExamples, seed: int) -> CalibratedAntiPhoneme:
    """Return the fitted `scorer`, calibrated on `held_out` against candidates that are sampled using `seed`."""
    rng = np.random.default_rng(seed)
    positives = held_out.jitter_boundaries(STEP, rng)[
        np.sort(rng.permutation(len(held_out.phones))[:_MAX_CALIBRATION_COUNT])
    ]
    negatives = held_out.sample_negatives(2 * max(len(positives), 100), rng)
    negatives = negatives[np.argsort(negatives.start)]
    calibrator = IsotonicCalibrator().fit(_score_spans(scorer, positives), _score_spans(scorer, negatives))
    joined = held_out.phones.join_neighbours() or negatives
    calibrator.auc_ = _compute_score_auc(_score_sample(scorer, held_out.phones), _score_sample(scorer, joined))
    return CalibratedAntiPhoneme(scorer, calibrator)


def fit_anti_phoneme(
    frames: Sequence[ArrayLike],
    segments: Sequence[ArrayLike],
    scorer: Any = "segment-sampling",
    *,
    speakers: Sequence[str | int] | None = None,
    seed: int = 0,
    plugins: Plugins = (),
    **settings: Any,
) -> AntiPhonemeModel:
    """Fit a calibrated anti-phoneme model on your own feature vectors and phone boundaries.

    Args:
        frames: For each recording, an array `[frames, width]`.
        segments: For each recording, its real phones as `[phones, 2]`: the first frame, and the one after the last.
            A flat array is the boundaries of phones that follow one another.
        scorer: A name, a `Scorer`, or a scikit-learn style one-class estimator.
        speakers: Who speaks in each recording. A quarter of them, or else of the recordings, calibrate the scores.
        seed: The seed of every random choice.
        plugins: As for `pyframe.load`.
        **settings: The scorer's. A built-in scorer or an estimator reads boundary vectors, unless these say otherwise.

    Returns:
        The model, which can be saved.

    Raises:
        UsageError: If the model is no better than chance on the held-out speakers, or the input is invalid.
    """
    registry = Registry(plugins)
    config = PluginConfig(scorer if isinstance(scorer, str) else registry.add_object(scorer), settings)
    validate_anti_phoneme_config(config, registry)
    unfitted = AntiPhonemeModel.create_scorer(config, registry)
    unfitted.seed = seed
    if not 2 <= len(frames) == len(segments) == len(frames if speakers is None else speakers):
        raise UsageError("give the frames and the segments of two recordings or more, as lists of equal length")
    frame_arrays: list[np.ndarray] = []
    spans = []
    for index, (rows, boundaries) in enumerate(zip(frames, segments, strict=True)):
        try:
            frame_arrays.append(validate_frames(rows, frame_arrays[0].shape[1] if frame_arrays else None))
            spans.append(_parse_boundaries(boundaries, len(frame_arrays[-1])))
        except UsageError as error:
            raise UsageError(f"recording {index}: {error}") from None
    offsets = np.cumsum([0, *map(len, frame_arrays)])
    utterance = np.repeat(np.arange(len(spans)), [len(start) for start, _ in spans])
    start, end = np.hstack(spans) + offsets[utterance]
    for names in (range(len(frame_arrays)) if speakers is None else speakers, range(len(frame_arrays))):
        speaker = np.unique(np.asarray(names)[utterance], return_inverse=True)[1]
        if speaker.any():
            break
    else:
        raise UsageError("two recordings or more must have phones")
    phones = replace(build_frame_segments(np.vstack(frame_arrays), start, end), utterance=utterance, speaker=speaker)
    is_held_out = speaker % _HELD_OUT_STRIDE == 1
    training, held_out = (
        PhoneExamples(phones[mask], offsets[utterance[mask]], offsets[utterance[mask] + 1])
        for mask in (~is_held_out, is_held_out)
    )
    model = fit_anti_phoneme_scorer(unfitted, training, held_out, seed)
    _check_above_chance(model, held_out, config.plugin)
    return AntiPhonemeModel(model, config, frame_arrays[0].shape[1])


def _check_above_chance(model: CalibratedAntiPhoneme, held_out: PhoneExamples, name: str) -> None:
    """Test `model` against joined phones, and against shifted ones, which duration alone cannot tell from real ones."""
    phones, shifted = (_score_sample(model.scorer, spans) for spans in held_out.shift_phones())
    tests = [("two joined phones", model.calibrator.auc_, min(len(held_out.phones), _MAX_CALIBRATION_COUNT))]
    if not np.array_equal(phones, shifted):  # they are equal for a scorer that reads only the duration
        tests.append(("a shifted span of the same length", _compute_score_auc(phones, shifted), len(phones)))
    for negative_kind, auc, phone_count in tests:
        standard_error = np.sqrt(1 / (6 * phone_count))  # that of the Mann-Whitney test, for classes of equal size
        if auc is None or auc <= 0.5 + _CHANCE_Z_SCORE * standard_error:
            raise UsageError(
                f"the anti-phoneme model '{name}' is no better than chance at telling a phone from {negative_kind}: "
                f"AUC {auc:.2f} on {phone_count} held-out phones. Check that the segments count in the frames' own "
                "rows, give more recordings, or use 'segment-sampling' with its default settings"
            )


def _score_spans(scorer: Scorer, spans: Segments) -> np.ndarray:
    return score_segments(scorer, spans.remove_prompt())


def _score_sample(scorer: Scorer, spans: Segments) -> np.ndarray:
    return _score_spans(scorer, _subsample(spans))


def _subsample(spans: Segments) -> Segments:
    return spans[:: len(spans) // _MAX_CALIBRATION_COUNT + 1]


def _compute_score_auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    scores = np.concatenate([positives, negatives])
    return compute_auc(np.arange(len(scores)) < len(positives), scores)


def _parse_boundaries(boundaries: ArrayLike, frame_count: int) -> tuple[np.ndarray, np.ndarray]:
    table = np.asarray(boundaries, object)
    if table.ndim != 1 and table.shape[1:] != (2,):
        raise UsageError(f"the segments must have the shape [phones, 2] or [phones + 1], not {list(table.shape)}")
    start, end = (table[:-1], table[1:]) if table.ndim == 1 else table.T
    return validate_frame_spans(start, end, frame_count)
