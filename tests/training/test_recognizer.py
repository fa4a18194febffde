"""Training of the recogniser and of its anti-phoneme models."""

import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

import pyframe
from pyframe import UsageError
from pyframe.plugin.recipe_schema import RecognizerConfig
from pyframe.training.aligned_corpus import align_corpus
from pyframe.training.recognizer import fit_acoustic_model
from pyframe.training.recognizer_anti_phonemes import PhoneExamples
from tests.recognition.inputs import BARE_RECIPE, MANIFEST, RABBIT, SENTENCE, WORDS, write_file


def test_added_scorer_is_also_an_anti_phoneme_model(tmp_path):
    plugins = {"mixture": GaussianMixture(2)}
    with pytest.raises(UsageError, match="--model default --scorer mixture"):
        pyframe.recognize(RABBIT, WORDS, plugins=plugins, anti_phoneme="mixture")
    pyframe.train(pyframe.read_corpus(MANIFEST)[:8], tmp_path / "m", model="default", scorers=plugins)
    recognized = pyframe.recognize(RABBIT, WORDS, model=tmp_path / "m", plugins=plugins, anti_phoneme="mixture")
    assert recognized.text == SENTENCE


@pytest.mark.parametrize("formula", ["discriminative", "generative"])
def test_acoustic_model_classifies_held_out_phones(formula, shipped):
    corpus = align_corpus(shipped.checkpoint, pyframe.read_corpus(MANIFEST), shipped.registry)
    acoustic_model = fit_acoustic_model(
        RecognizerConfig(formula=formula, hidden=40), PhoneExamples.from_corpus(corpus, range(20)), seed=0
    )
    phones = PhoneExamples.from_corpus(corpus, range(20, 24)).phones
    assert np.mean(acoustic_model.classify_segments(phones)[:, 1:].argmax(axis=1) + 1 == phones.phone) > 0.5


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("[recognizer]\nformula = 'generativ'", "Did you mean 'generative'"),
        ("[recognizer]\nstream = 'attributes'", "unknown stream"),
        ("[recognizer]\nsequence = 'features'", "sequence must name a table"),
        ("[recognizer]\nmargin = 12", "margin cannot be 12.*<= 1"),
        ("[recognizer]\ntrails = 3", "Did you mean 'trials'"),
        ("[anti_phonemes.gop]", "needs the expected phone"),
    ],
)
def test_invalid_recognizer_recipe_fails_before_training(table, message, tmp_path):
    recipe = write_file(tmp_path / "r.toml", BARE_RECIPE + table)
    with pytest.raises(UsageError, match=message):
        pyframe.train(MANIFEST, recipe=recipe)
