"""The plugins in examples/, tested through the public API with few training steps."""

import ast
import importlib.util
import json
import sys
from pathlib import Path

import numpy as np
import pytest

import pyframe
from pyframe.plugin import Ratings
from pyframe.testing import check_plugin, make_rated_utterances, make_segments

pytest.importorskip("torch")

EXAMPLES = Path(__file__).parent.parent / "examples"


def import_example(name):
    spec = importlib.util.spec_from_file_location(name, EXAMPLES / f"{name}.py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


DeepSVDD = import_example("deep_svdd").DeepSVDD
TransformerRater = import_example("transformer_rater").TransformerRater


@pytest.mark.parametrize("name", ["deep_svdd.py", "transformer_rater.py"])
def test_example_is_under_150_lines_and_imports_only_the_plugin_api(name):
    source = (EXAMPLES / name).read_text("utf-8")
    nodes = list(ast.walk(ast.parse(source)))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    third_party = {module for module in modules if module.split(".")[0] not in sys.stdlib_module_names}
    assert {module for module in third_party if module.split(".")[0] not in ("torch", "numpy")} == {"pyframe.plugin"}
    assert len(source.splitlines()) < 150


def test_deep_svdd_passes_the_plugin_checks():
    check_plugin(DeepSVDD, step_count=10)


def test_transformer_rater_passes_the_plugin_checks():
    check_plugin(TransformerRater, step_count=30, depth=1, learning_rate=0.02)


def test_deep_svdd_training_contracts_held_out_inliers_without_collapse():
    random = np.random.default_rng(0)
    basis = random.normal(size=(2, 20))
    training, inliers = (3 + random.normal(size=(2, 200, 2))) @ basis
    outliers = inliers + 2 * random.normal(size=inliers.shape)
    scorer = DeepSVDD()
    initial, trained = DeepSVDD(step_count=0).fit_model(training), scorer.fit_model(training)
    inlier_distance = -scorer.score_model(trained, inliers).mean()
    assert inlier_distance < 0.5 * -scorer.score_model(initial, inliers).mean()
    assert -scorer.score_model(trained, outliers).mean() > 3 * inlier_distance


def test_deep_svdd_reads_only_its_stream():
    segments = make_segments(utterances=4, extra_streams={"fbank": "features"})
    scorer = DeepSVDD(stream="fbank", step_count=2).fit(segments)
    scorer.prepare()
    scores = scorer.score(segments)
    for name in set(segments.streams) - {"fbank"}:
        segments.streams[name][:] = 0
    np.testing.assert_array_equal(scorer.score(segments), scores)
    segments.streams["fbank"][:] = 0
    assert not np.allclose(scorer.score(segments), scores)


def test_transformer_rater_learns_each_aspect_and_ignores_nan_targets():
    utterances, _ = make_rated_utterances(6)
    ratings = []
    for index, utterance in enumerate(utterances):
        offset = np.nan if index % 2 else 0.0
        words = np.full(len(utterance.context.words), offset)
        phones = np.full(len(utterance.scores), offset + 1)
        totals = {"fluency": offset + 7, "prosody": np.nan}
        ratings.append(Ratings(phones, {"accuracy": words + 3, "stress": words + 9}, totals))
    rater = TransformerRater(step_count=80, depth=1, learning_rate=0.02).fit(utterances, ratings)
    rater.prepare()
    predicted = rater.predict(utterances[0])
    assert predicted.phones.mean() == pytest.approx(1, abs=0.1)
    word_means = {name: values.mean() for name, values in predicted.words.items()}
    assert word_means == pytest.approx({"accuracy": 3, "stress": 9}, abs=0.5)
    assert predicted.utterance == pytest.approx({"fluency": 7}, abs=0.5)


def test_examples_train_load_score_and_appear_in_compare(tmp_path, shipped):
    """Uses synthetic speech, in which each prompt's first phone is replaced by one that was not said and marked 0."""
    rows = {"train": [], "test": []}
    for entry in pyframe.read_corpus(EXAMPLES / "corpus"):
        phones = [[phone.phone for phone in word.phones] for word in shipped.align(entry.audio, entry.text).words]
        marks = [[2] * len(word) for word in phones]
        phones[0][0], marks[0][0] = "ZH", 0
        row = {"id": entry.id, "audio": str(entry.audio), "text": entry.text, "speaker": entry.speaker, "marks": marks}
        row |= {"phones": [" ".join(word) for word in phones], "sentence_scores": {"fluency": 8}}
        rows["test" if entry.speaker == "synthetic-high" else "train"].append(json.dumps(row))
    train, test = tmp_path / "train.jsonl", tmp_path / "test.jsonl"
    train.write_text("\n".join(rows["train"]))
    test.write_text("\n".join(rows["test"]))
    scorers, raters = {"svdd": DeepSVDD(step_count=5)}, {"transformer": TransformerRater(step_count=5, depth=1)}

    trained = pyframe.train(train, tmp_path / "model", model="default", scorers=scorers, raters=raters)
    loaded = pyframe.load(tmp_path / "model", plugins=scorers | raters)
    expected, actual = (
        model.score(EXAMPLES / "sun.wav", "sun", scorer="svdd", rater="transformer") for model in (trained, loaded)
    )
    assert actual.score == expected.score
    assert actual.aspect_scores == expected.aspect_scores and set(actual.aspect_scores) == {"fluency"}

    comparison = pyframe.compare(train, test, model="default", scorers=["ctc-gop", scorers["svdd"]], raters=raters)
    marks = comparison.to_dataframe().query("protocol == 'marks'").dropna(subset="PCC")
    assert {"ctc-gop", "DeepSVDD", "transformer"} <= set(marks.scorer)
