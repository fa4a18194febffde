"""Reduces a run's trials to `TrialLabels`, with the columns that an outside system reads in `segments.csv`."""

from collections import Counter

import numpy as np

from pyframe._utils.clock import TICKS_PER_SECOND
from pyframe.comparison.outcomes import TrialLabels
from pyframe.comparison.trials import PROTOCOLS, Trials, TrialTable, build_prompted_trials
from pyframe.language import SILENCE
from pyframe.plugin.interfaces import UNLABELLED
from pyframe.training.aligned_corpus import AlignedCorpus
from pyframe.training.scorers import ScorerTrainer
from pyframe.training.speakers import get_speaker_id

#: The values of the column `split`. A calibration trial's id begins with the second.
TEST_SPLIT, CALIBRATION_SPLIT = "test", "calibration"
#: The stream of the attribute detectors.
_ATTRIBUTE_STREAM = "attributes"
#: A mean of several annotators' marks has more digits than anyone reads.
_MARK_DIGITS = 4


def label_trials(trials: Trials, trainer: ScorerTrainer, fold_name: str) -> TrialLabels:
    """Describe the trials of one run.

    Args:
        trials: The test trials.
        trainer: Holds the calibration trials.
        fold_name: Distinguishes the calibration ids of one fold from another's. Empty without cross-validation.
    """
    table, trial_count = trials.table, len(trials.table.id)
    masks = {name: np.isin(np.arange(trial_count), trials.protocols.get(name, ())) for name in PROTOCOLS}
    protocol_names = np.full(trial_count, "", object)
    for name, mask in masks.items():
        protocol_names[mask] += np.where(protocol_names[mask] == "", name, f" {name}").astype(object)
    test_columns = _export_columns(trials.corpus, table, protocol_names)
    test_columns |= {"split": np.full(trial_count, TEST_SPLIT, object), "fitting_speaker": np.zeros(trial_count, int)}

    splits = np.full(len(trainer.trials.segments), CALIBRATION_SPLIT, object)
    calibration_table = _build_calibration_table(trainer, f"{CALIBRATION_SPLIT}{fold_name}/")
    is_fitting_speaker = trainer.is_fitting_split[trainer.trials.source_index]
    calibration_columns = _export_columns(trainer.corpus, calibration_table, splits)
    calibration_columns |= {"split": splits, "fitting_speaker": is_fitting_speaker.astype(int)}
    return TrialLabels(
        trials.recording_indices[table.segments.utterance],
        np.array(trials.corpus.phone_set.names)[table.segments.phone],
        table.is_correct,
        table.is_wrong,
        table.human_score,
        masks,
        test_columns,
        calibration_columns,
        _count_attribute_ticks(trials),
    )


def _build_calibration_table(trainer: ScorerTrainer, id_prefix: str) -> TrialTable:
    source, trials = build_prompted_trials(trainer.corpus), trainer.trials
    phone_names = np.array(trainer.corpus.phone_set.names, object)[trials.segments.phone]
    ids = id_prefix + source.id[trials.source_index] + np.where(trials.is_correct, "", "/swap-" + phone_names)
    occurrences: Counter[str] = Counter()  # two training corpora may use the same recording id
    for index, trial_id in enumerate(ids.tolist()):
        occurrences[trial_id] += 1
        if occurrences[trial_id] > 1:
            ids[index] = f"{trial_id}#{occurrences[trial_id]}"
    human_score = np.where(trials.is_correct, source.human_score[trials.source_index], np.nan)
    realized_phone = source.segments.phone[trials.source_index]
    return TrialTable(trials.segments, ids, source.word[trials.source_index], realized_phone, human_score)


def _export_columns(corpus: AlignedCorpus, table: TrialTable, protocol_names: np.ndarray) -> dict[str, np.ndarray]:
    """Times are in seconds from the start of the utterance."""
    segments, utterances, phone_names = table.segments, corpus.utterances, np.array(corpus.phone_set.names, object)
    tick_indices = np.concatenate([recording.tick_indices for recording in corpus.recordings])
    return {
        "id": table.id,
        "protocols": protocol_names,
        "recording": np.array([utterance.id for utterance in utterances], object)[segments.utterance],
        "speaker": np.array([get_speaker_id(utterance)[1] for utterance in utterances], object)[segments.utterance],
        "word": table.word,
        "start": tick_indices[segments.start] / TICKS_PER_SECOND,
        "end": (tick_indices[segments.end - 1] + 1) / TICKS_PER_SECOND,
        "phone": phone_names[segments.phone],
        "said": np.where(table.realized_phone == SILENCE, "", phone_names[table.realized_phone]),
        "mark": table.human_score.astype(float).round(_MARK_DIGITS),
        "label": np.select([table.is_correct, table.is_wrong], ["correct", "wrong"], "unclear"),
    }


def _count_attribute_ticks(trials: Trials) -> dict[str, np.ndarray]:
    corpus, recording_count = trials.corpus, len(trials.corpus.recordings)
    log_posteriors = corpus.streams.get(_ATTRIBUTE_STREAM)
    if log_posteriors is None or log_posteriors.shape[1] != len(corpus.phone_set.attribute_names):
        return {}

    def count_outcomes() -> list[np.ndarray]:
        is_labelled = trials.tick_labels != UNLABELLED
        recording = np.repeat(np.arange(recording_count), np.diff(corpus.offsets))[is_labelled]
        is_present = corpus.phone_set.attributes[trials.tick_labels[is_labelled]]
        outcomes = (2 * is_present + (log_posteriors > np.log(0.5))[is_labelled]).T
        return [np.bincount(4 * recording + row, minlength=4 * recording_count).reshape(-1, 4) for row in outcomes]

    counts = corpus.load_or_compute(["attribute counts", trials.key], count_outcomes)
    rows = (np.column_stack([trials.recording_indices, attribute_counts]) for attribute_counts in counts)
    return dict(zip(corpus.phone_set.attribute_names, rows, strict=True))
