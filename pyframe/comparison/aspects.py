"""Pairs the human scores of words and sentences with a system's predictions of them."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pyframe.comparison.trials import Trials
from pyframe.records.ratings import MAX_ASPECT_SCORE, Ratings


def pair_aspect_scores(
    trials: Trials, phone_scores: np.ndarray, predictions: Sequence[Ratings] | None = None
) -> dict[str, np.ndarray]:
    """Predict each rated aspect by a rater's own output where it has one, and otherwise by the mean of the phones.

    Args:
        trials: The test trials.
        phone_scores: From 0 to 1, beginning with a value for each of `trials.corpus.segments`.
        predictions: A rater's output for each recording.

    Returns:
        `SystemOutput.aspect_scores`, on the scale of 0 to 10.
    """
    corpus = trials.corpus
    rows: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    for index, (recording, context) in enumerate(zip(corpus.recordings, corpus.contexts, strict=True)):
        if (human := recording.ratings) is None:
            continue
        start, end = corpus.segment_offsets[index : index + 2].tolist()
        scores = MAX_ASPECT_SCORE * phone_scores[start:end]
        word_means = np.bincount(context.word_index, scores) / np.bincount(context.word_index)
        predicted, mean = predictions[index] if predictions else Ratings(scores), float(scores.mean())
        recording_index = int(trials.recording_indices[index])
        for aspect, human_scores in human.words.items():
            pairs = zip(human_scores.tolist(), predicted.words.get(aspect, word_means).tolist(), strict=True)
            rows[f"words/{aspect}"] += [(recording_index, *pair, aspect in predicted.words) for pair in pairs]
        for aspect, human_score in human.utterance.items():
            prediction = predicted.utterance.get(aspect, mean), aspect in predicted.utterance
            rows[f"sentences/{aspect}"].append((recording_index, human_score, *prediction))
    arrays = {key: np.array(items, float) for key, items in rows.items()}
    # A rater's aspect is measured where the rater gives it: a single word has no fluency.
    return {key: a[np.isfinite(a[:, 1]) & (a[:, 3] == a[:, 3].max())] for key, a in arrays.items()}
