"""The open-set detector, and its part in the `fusion` scorer."""

from dataclasses import replace

import numpy as np
import pytest

import pyframe
from pyframe.assessment.alignment import align_prompt
from pyframe.assessment.diagnosis import diagnose_errors
from pyframe.audio.preprocessing import PreprocessedAudio
from pyframe.builtin.detectors.prototypes import PrototypeDetector
from pyframe.builtin.scorers.fusion import FusionScorer
from pyframe.estimators.metrics import compute_auc
from pyframe.frontend import compute_streams
from pyframe.plugin import UNLABELLED, AlignedFrames, Segments
from pyframe.plugin.streams import Streams


def read_streams(model, path):
    return compute_streams(model.frontend, PreprocessedAudio.from_samples(pyframe.read_audio(path)))


@pytest.mark.parametrize(("left_out", "neighbour"), [("S", "TH"), ("IY", "IH")])
def test_a_phone_that_was_never_heard_is_far_from_its_neighbour(left_out, neighbour, shipped):
    phone_set = shipped.language.phones
    unseen, seen = phone_set.index(left_out), phone_set.index(neighbour)
    recordings = [read_streams(shipped, utterance.audio) for utterance in pyframe.read_corpus("examples/corpus")]
    frames, labels = [s["features"][::2] for s in recordings], [s["phones"].argmax(axis=1) for s in recordings]
    training_labels = [np.where(row == unseen, UNLABELLED, row)[: len(row) // 2 * 2] for row in labels[:16]]
    detector = PrototypeDetector().fit(AlignedFrames(frames[:16], training_labels, np.arange(16), 2, phone_set))
    log_posteriors = np.vstack([detector.predict(rows) for rows in frames[16:]])
    phones, log_densities = np.concatenate([row[::2] for row in labels[16:]]), log_posteriors - log_posteriors[:, -1:]
    is_trial = np.isin(phones, [seen, unseen])
    assert compute_auc(phones[is_trial] == seen, log_densities[is_trial, seen]) > 0.8
    np.testing.assert_allclose(np.exp(log_posteriors).sum(axis=1), 1, rtol=1e-4)


@pytest.mark.parametrize(("w_log_density", "error"), [(2, "substitution"), (-2, "distortion")])
def test_a_rejected_sound_that_is_far_from_every_phone_is_a_distortion(w_log_density, error, shipped):
    streams, phone_set = read_streams(shipped, "examples/wabbit.wav"), shipped.language.phones
    words = shipped.language.parse("the red rabbit runs fast", None)
    context = align_prompt(shipped.assessor.aligner.compute_emissions(streams), words)
    index = int(np.searchsorted(context.word_index, 2))
    densities = np.zeros((len(streams["phones"]), len(phone_set) + 1), np.float32)
    densities[:, -1] = -4
    ticks = slice(context.alignment.scored_start[index], context.alignment.scored_end[index])
    densities[ticks, :-1], densities[ticks, phone_set.index("W")] = -7, w_log_density - 4
    kinds = {**streams.kinds, "density": "log_posteriors"}
    context = replace(context, streams=Streams(kinds, lambda name: densities if name == "density" else streams[name]))

    scorer, segments = FusionScorer(density_stream="density"), Segments.from_context(context)
    gain = scorer.score(segments) - FusionScorer().score(segments)
    assert gain[index] == pytest.approx(-0.6) and gain[0] == pytest.approx(0.8)
    diagnoses = diagnose_errors(context, np.arange(len(gain)) == index, scorer.compute_alternatives(context))
    assert diagnoses[index].error == error and phone_set.index("W") in diagnoses[index].candidates
