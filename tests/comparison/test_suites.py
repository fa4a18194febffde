"""`pyframe benchmark`: suites, their protocols and their tables."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import pearsonr
from sklearn.metrics import roc_auc_score

import pyframe
from pyframe import UsageError
from pyframe.comparison.suites import comparison_protocols, runner, schema, verdict_protocols
from pyframe.comparison.suites.prompt_edits import PromptEditor, ScoringSystem

ROOT = Path(__file__).parents[2]
SUITE_FILES = [*sorted(Path(schema.__file__).parent.glob("*.toml")), ROOT / "plugins/pyod/pyod.toml"]
TINY_RECIPE = """
feature.plugin = "mfcc"
detectors.phones.width = 32
detectors.attributes.width = 16
scorers.gop = {}
scorers.ocsvm = { kernels = ["rbf"], nu = [0.1], gamma = [0.1], pool = "share" }
recognizer = { trials = 1, epochs = 1, hidden = 16 }
anti_phonemes.gmm.components = [1]
"""
PLUGIN = """
from pathlib import Path
from pyframe.plugin import Scorer, hookimpl

class Duration(Scorer):
    def score(self, segments):
        return (segments.end - segments.start).astype("float32")

@hookimpl
def pyframe_scorers():
    return {"duration": Duration}

@hookimpl
def pyframe_suites():
    return {"own": Path(__file__).with_name("suite.toml")}
"""


@pytest.fixture
def directory(tmp_path):
    """Holds the synthetic example corpus, as train.jsonl and test.jsonl, and a tiny recipe."""
    shutil.copytree(ROOT / "examples/corpus", tmp_path, dirs_exist_ok=True)
    lines = (tmp_path / "manifest.jsonl").read_text().splitlines(keepends=True)
    is_test = [json.loads(line)["speaker"] == "synthetic-high" for line in lines]
    for name, expected in ("train", False), ("test", True):
        selected = [line for line, flag in zip(lines, is_test, strict=True) if flag == expected]
        (tmp_path / f"{name}.jsonl").write_text("".join(selected))
    (tmp_path / "tiny.toml").write_text(TINY_RECIPE)
    return tmp_path


def write_suite(directory, text):
    (directory / "suite.toml").write_text(text)
    return directory / "suite.toml"


def index_figures(figures):
    return {figure.metric: figure for figure in figures}


@pytest.mark.parametrize("path", SUITE_FILES, ids=lambda path: path.stem)
def test_shipped_suites_are_valid(path):
    for name, experiment in schema.Suite.read(path).experiments.items():
        assert runner._read_settings(name, experiment).keys() == experiment.settings.keys()
        assert "test" not in experiment.validation and "timit" not in experiment.validation


def test_human_score_metrics_match_scipy_and_scikit_learn(shipped, corpora):
    utterances = pyframe.read_corpus(corpora / "speechocean762:test")[::80]
    figures = index_figures(verdict_protocols.measure_sentences(ScoringSystem(shipped), utterances, swaps=False))
    phones = [phone for result in shipped.score_corpus(utterances) for phone in result.phones]
    marks = np.array([mark for utterance in utterances for word in utterance.marks for mark in word])
    scores = [phone.score for phone in phones]
    assert figures["score: PCC"].value == pytest.approx(pearsonr(marks, scores).statistic)
    assert figures["score: AUC"].value == pytest.approx(roc_auc_score(marks >= 0.5, scores))
    wrong = [phone for phone, mark in zip(phones, marks, strict=True) if mark < 0.5]
    assert figures["FA of phones marked below 0.5"].value == sum(phone.accepted for phone in wrong) / len(wrong)


def test_edited_prompts_reuse_features_and_give_the_same_results(shipped, corpora, monkeypatch):
    (utterance,) = [u for u in pyframe.read_corpus(corpora / "picture-words/test.jsonl") if u.text == "bed"]
    editor, codas = PromptEditor(shipped.language.phones, 0), [shipped.language.phones.parse("N D")]
    feature, chunks = shipped.frontend.features["features"], []
    extract = feature.extract
    monkeypatch.setattr(feature, "extract", lambda chunk: chunks.append(chunk) or extract(chunk))

    def edit_prompt(_, result):
        yield from editor.substitute_phones(result, np.array([True, False, False]))
        yield from editor.remove_consonants(result)
        yield from editor.add_consonants(result, codas)

    (recording,) = ScoringSystem(shipped).score_with_edits([utterance], edit_prompt)
    assert len(chunks) == 1
    prompts = [(edit.error, " ".join(edit.phones[0]), edit.indices) for edit, _ in recording.edits]
    assert prompts[0] in [("substitution", f"{phone} EH D", [0]) for phone in "PV"]
    assert prompts[1:3] == [("insertion", "EH D", []), ("insertion", "B EH", [])]
    assert prompts[3] in [("omission", f"B {phone} EH D", [1]) for phone in "LRWY"]
    assert prompts[4:] == [("omission", "B EH N D", [2])]
    for (_, phones, _), (_, result) in zip(prompts, recording.edits, strict=True):
        assert result.words == next(shipped.score_corpus([replace(utterance, phones=(phones,))])).words


def test_validation_reads_only_held_out_speakers_and_yields_every_target(shipped, corpora, tmp_path, monkeypatch):
    text = (Path(schema.__file__).parent / "verdicts.toml").read_text()
    scored, score_utterances = [], ScoringSystem.score_utterances
    monkeypatch.setattr(
        ScoringSystem, "score_utterances", lambda self, batch: scored.extend(batch) or score_utterances(self, batch)
    )
    result = pyframe.benchmark(write_suite(tmp_path, f"quick_step = 100\n{text}"), corpora, quick=True, validation=True)
    assert list(result.results) == ["learners", "natives", "speech-commands", "sounds"]
    trained = {name for names in shipped.checkpoint.trained_on["detector_speakers"].values() for name in names}
    test_speakers = {utterance.speaker for utterance in pyframe.read_corpus(corpora / "speechocean762:test")}
    assert scored and not {utterance.speaker for utterance in scored} & (trained | test_speakers)
    assert not any("test" in utterance.audio.relative_to(corpora).parts for utterance in scored)
    for outcome in result.results.values():
        assert outcome.experiment.targets.keys() - index_figures(outcome.figures).keys() <= {
            "the same, for the worst word"
        }
    assert index_figures(result.results["speech-commands"].figures)["substitutions rejected"].value > 0.7


def test_the_search_protocol_counts_each_phone_once(shipped):
    figures = list(comparison_protocols.count_search_choices(ScoringSystem(shipped, "ocsvm"), [], parameter="nu"))
    assert all(figure.metric.startswith("phones with nu = ") for figure in figures)
    assert 30 < sum(figure.value for figure in figures) < len(shipped.language.phones)


def test_a_models_training_speakers_are_refused_as_test_speakers(corpora, tmp_path):
    text = 'model = "default"\n[experiments.a]\nprotocol = "sentences"\ntest = "speechocean762:train"'
    with pytest.raises(UsageError, match="that the model was trained on"):
        pyframe.benchmark(write_suite(tmp_path, text), corpora)


def test_a_plugin_brings_a_suite_and_joins_it_as_a_scorer(directory, run_cli):
    (directory / "plugin.py").write_text(PLUGIN)
    write_suite(
        directory,
        """
        model = "default"
        recipe = "tiny.toml"
        train = ["train.jsonl"]
        [experiments.ranking]
        protocol = "verify"
        test = "test.jsonl"
        scorers = ["gop", "ocsvm"]
        settings.raw_thresholds = { ocsvm = 1.0, duration = 0.0 }
        published = [{ metric = "swaps: EER", system = "ocsvm", value = "12%", source = "A_B & C|D" }]
        caveat = "synthetic speech."
        [experiments.verdicts]
        protocol = "sentences"
        test = "test.jsonl"
        scorers = ["gop"]
        """,
    )
    output = directory / "out"
    arguments = "--plugin", directory / "plugin.py", "--scorer", "duration", "-o", output
    status, stdout, stderr = run_cli("benchmark", "own", directory, *arguments)
    assert status == 0, stderr
    assert "Not like for like: synthetic speech." in stdout
    (line,) = [line for line in stdout.splitlines() if "12% (A_B & C|D)" in line]
    assert line.split()[:3] == ["swaps:", "EER", "ocsvm"]

    def read_rows(name):
        return list(csv.DictReader((output / name).read_text("utf-8-sig").splitlines()))

    values = {(row["experiment"], row["system"], row["metric"]): row["value"] for row in read_rows("figures.csv")}
    for row in read_rows("ranking.results.csv"):
        assert values["ranking", row["scorer"], f"{row['protocol']}: EER"] == row["EER"]
    assert ("ranking", "duration", "swaps: EER") in values
    # No fraction of frames exceeds 1, and every duration exceeds 0.
    for scorer, expected in ("ocsvm", [0, 1]), ("duration", [1, 0]):
        rates = [values["ranking", scorer, f"others: {rate} at the raw threshold"] for rate in ("FA", "FR")]
        assert list(map(float, rates)) == expected
    assert float(values["verdicts", "gop", "swap test: EER"]) < 0.2
    assert float(values["verdicts", "duration", "swap test: EER"]) > 0.3
    assert r"A\_B \& C\|D" in (output / "ranking.table.md").read_text()
    latex = (output / "ranking.table.tex").read_text()
    assert r"A\_B \& C\textbar{}D" in latex and "% Not like for like" in latex


def test_the_recognition_protocol_reports_each_anti_phoneme_model(directory):
    text = 'recipe = "tiny.toml"\ntrain = ["train.jsonl"]\n[experiments.a]\nprotocol = "recognize"\ntest = "test.jsonl"'
    result = pyframe.benchmark(write_suite(directory, text), directory)
    values = {(row["system"], row["metric"]): row["value"] for row in result.list_figures()}
    errors = {name: 1 - values[name, "accuracy"] for name in ("none", "gmm")}
    assert values["gmm", "highest RER"] == pytest.approx(1 - errors["gmm"] / errors["none"], abs=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model = ", r"suite\.toml: Invalid value"),
        ('model = "default"', r"needs at least one table \[experiments"),
        ('experiments.a = { protocol = "word", test = "test.jsonl" }', "Did you mean 'words'"),
        ('experiments.a = { protocol = "words", tests = "test.jsonl" }', "experiment 'a'.*Did you mean 'test'"),
        ('experiments.a = { protocol = "words", test = "t", settings.coda = [] }', "Did you mean 'codas'"),
        ('experiments.a = { protocol = "words", test = "t", settings.seed = "x" }', "seed cannot be 'x'"),
        ('experiments.a = { protocol = "words", test = "t", test_step = 0 }', "test_step cannot be 0"),
        ('experiments.a = { protocol = "words", test = "absent" }', "absent: no such file"),
        ('experiments.a = { protocol = "verify", test = "test.jsonl" }', "no `train` corpora"),
        ('experiments.a = { protocol = "verify", test = "t", validation = "t" }', "remove `validation`"),
        ('experiments."../a" = { protocol = "words", test = "t" }', "named with letters"),
    ],
)
def test_an_invalid_suite_names_the_cause(directory, text, message):
    with pytest.raises(UsageError, match=message):
        pyframe.benchmark(write_suite(directory, text), directory)


def test_an_unknown_suite_or_experiment_suggests_the_nearest(tmp_path):
    with pytest.raises(UsageError, match="Did you mean 'verdicts'"):
        pyframe.benchmark("verdict", tmp_path)
    with pytest.raises(UsageError, match="Did you mean 'sounds'"):
        pyframe.benchmark("verdicts", tmp_path, experiments=["sound"])
