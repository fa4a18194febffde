"""Raters that are trained on real human scores, and added to a model."""

from dataclasses import replace

import numpy as np
import pytest

import pyframe
from pyframe.plugin import Rater, Ratings


class LinearRater(Rater):
    """A third-party rater: a least-squares line from the default scorer's score to the human score."""

    def fit(self, utterances, ratings):
        scores = np.concatenate([utterance.scores for utterance in utterances])
        targets = np.concatenate([rating.phones for rating in ratings])
        self.coefficients_ = np.polyfit(scores[np.isfinite(targets)], targets[np.isfinite(targets)], 1)
        return self

    def predict(self, utterance):
        phones = np.polyval(self.coefficients_, utterance.scores)
        return Ratings(phones, utterance={"accuracy": 5 * phones.mean()})


@pytest.fixture
def learners(corpora):
    """Training and evaluation entries of different speakers, none of whom the shipped model was trained on."""
    entries = pyframe.read_corpus(corpora / "speechocean762:test")[::40]
    return entries[::2], entries[1::2]


def test_added_rater_predicts_human_scores_and_leaves_the_default_unchanged(shipped, learners, tmp_path):
    training, evaluation = learners
    trained = pyframe.train(training, tmp_path / "model", model="default", raters={"linear": LinearRater()})
    loaded = pyframe.load(tmp_path / "model", plugins={"linear": LinearRater()})
    assert loaded.raters == [*shipped.raters, "linear"]
    results = list(loaded.score_corpus(evaluation, rater="linear"))
    ratings = [phone.rating for result in results for phone in result.phones]
    assert np.corrcoef(ratings, np.concatenate([np.concatenate(entry.marks) for entry in evaluation]))[0, 1] > 0.4
    assert all(0 <= result.aspect_scores["accuracy"] <= 10 for result in results)
    assert list(trained.score_corpus(evaluation[:2], rater="linear")) == results[:2]
    assert list(loaded.score_corpus(evaluation[:2])) == list(shipped.score_corpus(evaluation[:2])) != results[:2]


def test_rater_requires_human_scores(learners):
    unscored = [replace(entry, marks=None) for entry in learners[0][:4]]
    with pytest.raises(pyframe.UsageError, match="learns from human scores"):
        pyframe.train(unscored, model="default", raters={"linear": LinearRater()})
