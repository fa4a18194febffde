"""Minimal valid plugins, which the tests subclass and corrupt."""

import numpy as np
from typer.testing import CliRunner

from pyframe.cli import app
from pyframe.plugin import Detector, Feature, Rater, Ratings, Scorer

SCORER_SOURCE = """
from pyframe.plugin import Scorer

class Brief(Scorer):
    def score(self, segments):
        return -segments.length
"""


def invoke_cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


class CentroidScorer(Scorer):
    def fit(self, segments):
        vectors = segments.pooled("features")
        self.means_ = np.array([vectors[segments.phone == phone].mean(axis=0) for phone in np.unique(segments.phone)])
        return self

    def score(self, segments):
        return -np.linalg.norm(segments.pooled("features")[:, None] - self.means_, axis=2).min(axis=1)


class CentroidDetector(Detector):
    def fit(self, data):
        frames, labels = np.concatenate(data.frames), np.concatenate(data.labels)[:: data.hop]
        phone_ids = np.unique(labels[labels >= 0])
        self.names_ = [data.phone_set.names[phone] for phone in phone_ids]
        self.means_ = np.array([frames[labels == phone].mean(axis=0, dtype=float) for phone in phone_ids])
        return self

    def predict(self, frames):
        return -np.linalg.norm(frames[:, None] - self.means_, axis=2)


class EnergyFeature(Feature):
    def extract(self, audio):
        return audio.reshape(-1, 160).std(axis=1, keepdims=True)


class ContextScorer(Scorer):
    needs_phone = needs_context = True

    def score(self, segments):
        return segments.map_contexts(self.score_context)

    def score_context(self, context):
        alignment = context.alignment
        return context.streams["phones"][(alignment.scored_start + alignment.scored_end) // 2, context.phone]


class LinearRater(Rater):
    def fit(self, utterances, ratings):
        scores, targets = np.concatenate([u.scores for u in utterances]), np.concatenate([r.phones for r in ratings])
        self.slope_ = np.nanmean(targets) / scores.mean()
        return self

    def predict(self, utterance):
        return Ratings(self.slope_ * utterance.scores)
