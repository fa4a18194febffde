import subprocess
import sys
from pathlib import Path

import pytest
from pyframe_pyod import DETECTORS, PyodScorer
from pyod.models.ecod import ECOD
from pyod.models.knn import KNN

import pyframe
from pyframe.testing import check_plugin

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("name", DETECTORS)
def test_detector_passes_checks(name):
    check_plugin(f"pyod-{name.lower()}", most_vectors=200)


def test_batch_dependent_detector_fails_check():
    with pytest.raises(AssertionError, match="depends on the rest of the batch"):
        check_plugin(PyodScorer(ECOD()))


def test_unwrapped_detector_is_rejected():
    with pytest.raises(pyframe.UsageError, match="PyodScorer"):
        check_plugin(KNN())


def test_loaded_model_matches_trained_model(tmp_path):
    trained = pyframe.train(EXAMPLES / "corpus", tmp_path / "model", model="default", scorers=["pyod-knn"])
    before, after = (
        model.score(EXAMPLES / "wabbit.wav", "the red rabbit runs fast", scorer="pyod-knn")
        for model in (trained, pyframe.load(tmp_path / "model"))
    )
    assert before == after and before.status == "ok"


def test_registering_does_not_import_pyod():
    code = "import sys, pyframe_pyod; pyframe_pyod.pyframe_scorers(); assert 'pyod' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
