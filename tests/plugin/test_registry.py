from pathlib import Path

import pytest
from sklearn.covariance import EmpiricalCovariance
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

import pyframe
from pyframe.plugin.registry import Registry
from tests.testing.sample_plugins import (
    SCORER_SOURCE,
    CentroidScorer,
    invoke_cli,
)

EXAMPLES = Path(__file__).parents[2] / "examples"
CLIP = EXAMPLES / "wabbit.wav", "the red rabbit runs fast"


@pytest.mark.parametrize(
    ("source", "message"),
    [("x = 1", "offers no plugin"), ("\nimport not_there", "at line 2: ModuleNotFoundError"), ("def", "SyntaxError")],
)
def test_invalid_plugin_file_raises_usage_error(source, message, tmp_path):
    (file := tmp_path / "mine.py").write_text(source)
    with pytest.raises(pyframe.UsageError, match=message):
        Registry([file])


def test_an_installed_plugin_that_fails_on_import_is_only_a_warning(tmp_path, monkeypatch, caplog):
    (info := tmp_path / "faulty-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: faulty\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[pyframe]\nfaulty = faulty_plugin\n")
    (tmp_path / "faulty_plugin.py").write_text("1 / 0")
    monkeypatch.syspath_prepend(tmp_path)
    assert Registry().get_entry("scorer", "gop") and "'faulty' of faulty failed to load" in caplog.text


def test_files_objects_and_estimators_train_save_and_load(tmp_path):
    (file := tmp_path / "mine.py").write_text(SCORER_SOURCE)
    objects = {"near": CentroidScorer(), "svm": make_pipeline(StandardScaler(), OneClassSVM())}
    corpus = pyframe.read_corpus(EXAMPLES / "corpus")[:6]
    pyframe.train(corpus, tmp_path / "a", model="default", scorers=["Brief"], plugins=[file])
    trained = pyframe.train(corpus, tmp_path / "b", model=tmp_path / "a", scorers=objects)
    loaded = pyframe.load(tmp_path / "b", plugins=objects)
    for name in objects:
        assert loaded.score(*CLIP, scorer=name) == trained.score(*CLIP, scorer=name) != loaded.score(*CLIP)
    assert invoke_cli("score", *CLIP, "--model", tmp_path / "b", "--scorer", "Brief", "--plugin", file).exit_code == 0
    assert not hasattr(objects["near"], "means_")
    for name, remedy in {"Brief": "add --plugin mine.py", "near": "plugins={'near': plugin}"}.items():
        with pytest.raises(pyframe.ModelError) as error:
            pyframe.load(tmp_path / "b").score(*CLIP, scorer=name)
        assert remedy in str(error.value)


def test_edited_notebook_class_changes_version():
    def compute_version(source):
        exec(source, namespace := {"__name__": "__main__"})
        return Registry({"mine": namespace["Brief"]()}).get_entry("scorer", "mine").version

    assert compute_version(SCORER_SOURCE) != compute_version(SCORER_SOURCE.replace("-segments", "-2 * segments"))


@pytest.mark.parametrize(
    ("scorer", "message"),
    [(LocalOutlierFactor(), "novelty=True"), (EmpiricalCovariance, "neither decision_function"), (len, "neither a")],
)
def test_invalid_scorer_is_rejected_at_registration(scorer, message):
    with pytest.raises(pyframe.UsageError, match=message):
        Registry({"mine": scorer})


def test_list_shows_every_kind():
    rows = {tuple(line.split()[:2]) for line in invoke_cli("plugins", "list").stdout.splitlines()}
    assert {("feature", "mfcc"), ("detector", "phones"), ("scorer", "ctc-gop"), ("rater", "rating")} <= rows
