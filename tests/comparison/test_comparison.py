"""`compare` on the synthetic examples, and on real speech."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import pearsonr
from sklearn.decomposition import PCA
from sklearn.metrics import f1_score, mean_squared_error, precision_recall_fscore_support, roc_auc_score

import pyframe
from pyframe._utils.errors import UsageError
from pyframe.plugin import Scorer
from pyframe.training.aligned_corpus import AlignedCorpus
from tests.comparison.examples import EXAMPLES, MANIFEST, TEST, TRAIN, compare, index_rows, read_rows, write_manifest

COUNTING_SCORER_SOURCE = """
from pathlib import Path
from pyframe.plugin import Scorer

class Counting(Scorer):
    def fit(self, segments):
        with Path(__file__).with_suffix(".log").open("a") as log:
            log.write("x")
        return self

    def score(self, segments):
        return segments.pooled("phones")[range(len(segments)), segments.phone]
"""


class Arbitrary(Scorer):
    def score(self, segments):
        return np.sin(segments.start * 1.7 + segments.phone * 12.9)


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    directory = tmp_path_factory.mktemp("compared")
    return compare(directory, scorers=["gop", Arbitrary()]), directory


def test_gop_outperforms_a_scorer_that_ignores_the_audio(compared):
    results, differences = index_rows(compared[0]), index_rows(compared[0], "differences")
    assert {protocol for protocol, _ in results} == {"others", "swaps"}
    assert results["others", "gop"]["AUC"] > 0.9
    assert 0.4 < results["others", "Arbitrary"]["AUC"] < 0.65
    difference = differences["others", "Arbitrary"]
    expected = results["others", "Arbitrary"]["AUC"] - results["others", "gop"]["AUC"]
    assert difference["AUC"] == pytest.approx(expected, abs=1e-5)
    assert difference["AUC_low"] <= difference["AUC"] <= difference["AUC_high"] < 0


def test_the_exported_segments_give_the_figures(compared):
    segments = read_rows(compared[1] / "segments.csv")
    assert len({row["id"] for row in segments}) == len(segments)
    assert all((row["said"] == row["phone"]) == (row["label"] == "correct") for row in segments)
    results = [row for row in read_rows(compared[1] / "results.csv") if row["scorer"] != "floor"]
    assert len(results) == 4
    for result in results:
        trials = [row for row in segments if result["protocol"] in row["protocols"].split()]
        correct = [row["label"] == "correct" for row in trials]
        score, accepted = ([float(row[f"{k}_{result['scorer']}"]) for row in trials] for k in ("score", "accepted"))
        assert float(result["AUC"]) == pytest.approx(roc_auc_score(correct, score), abs=1e-6)
        raw_scores = [float(row[f"raw_{result['scorer']}"]) for row in trials]
        assert float(result["raw_AUC"]) == pytest.approx(roc_auc_score(correct, raw_scores), abs=1e-6)
        assert float(result["F1"]) == pytest.approx(f1_score(correct, accepted), abs=1e-6)


def test_exported_times_are_those_of_align(compared):
    aligned = pyframe.load().align(TEST[0].audio, TEST[0].text)
    exported = {row["id"]: row for row in read_rows(compared[1] / "segments.csv")}
    phone = aligned.words[1].phones[1]
    row = exported[f"{TEST[0].id}/w2p2-{phone.phone}"]
    assert row["word"] == aligned.words[1].text
    assert [float(row["start"]), float(row["end"])] == pytest.approx([phone.start, phone.end], abs=0.035)


def test_estimators_are_scorers_and_tables_are_dataframes():
    pytest.importorskip("pandas")
    comparison = compare(scorers={"pca": PCA(5)}, threads=1)
    frame = comparison.to_dataframe()
    assert list(frame.scorer) == ["pca", "floor"] * 2 and frame.supervision[::2].str.startswith("one-class").all()
    assert len(comparison.to_dataframe("attributes")) == 26
    with pytest.raises(UsageError, match="Did you mean 'phones'"):
        comparison.to_dataframe("phone")


def test_one_more_scorer_repeats_no_work_and_a_changed_one_is_fitted_again(tmp_path, monkeypatch, compared):
    plugin = tmp_path / "counting.py"
    plugin.write_text(f"{COUNTING_SCORER_SOURCE}# {tmp_path} {tmp_path.stat().st_mtime_ns}")
    monkeypatch.setattr(AlignedCorpus, "compute_emissions", None)
    monkeypatch.setattr(AlignedCorpus, "_compute_stream", None)
    monkeypatch.setattr("pyframe.training.recordings.read_utterance", None)
    first = compare(scorers=["Counting"], plugins=[plugin])
    second = compare(scorers=["gop", "Counting"], plugins=[plugin])
    assert plugin.with_suffix(".log").read_text() == "x"
    assert index_rows(second)["swaps", "Counting"] == index_rows(first)["swaps", "Counting"]
    assert index_rows(second)["swaps", "gop"] == index_rows(compared[0])["swaps", "gop"]
    plugin.write_text(plugin.read_text().replace("return segments.", "return -segments."))
    assert index_rows(compare(scorers=["Counting"], plugins=[plugin]))["others", "Counting"]["AUC"] < 0.7


def test_replacing_an_audio_file_invalidates_the_cache(tmp_path):
    entry, scores = replace(TEST[0], audio=tmp_path / "clip.opus"), []
    for source in TEST[:2]:
        entry.audio.write_bytes(source.audio.read_bytes())
        scores.append(compare(test=[entry, TEST[2]]).tables["segments"].to_columns()["score_gop"])
    assert scores[0] != scores[1]


def test_speakers_and_recordings_that_were_trained_on_are_refused():
    with pytest.raises(UsageError, match=r"in the training corpus too \(synthetic-plain\).*--allow-overlap"):
        compare(test=[*TEST, TRAIN[0]])
    with pytest.raises(UsageError, match=r"test recordings are in the training corpus too \(again\b"):
        compare(test=[replace(TRAIN[0], id="again", speaker="somebody")])
    corpus, speakers = next(iter(pyframe.load().checkpoint.trained_on["detector_speakers"].items()))
    training_speaker_entries = [replace(entry, corpus=corpus, speaker=speakers[0]) for entry in TEST[:4]]
    with pytest.raises(UsageError, match="that the model was trained on"):
        compare(test=training_speaker_entries)
    with pytest.raises(UsageError, match="trained on every speaker"):
        compare(train=training_speaker_entries, test=TRAIN)
    assert "Warning: test speakers are among" in str(compare(test=training_speaker_entries, allow_overlap=True))


def test_outside_scores_join_the_table(compared, tmp_path):
    segments = read_rows(compared[1] / "segments.csv")
    lines = [f"{row['id']};{int(row['label'] == 'correct')},5" for row in segments if "swaps" in row["protocols"]]
    (tmp_path / "oracle.csv").write_text("\n".join(["My scores", "ID;Score", *reversed(lines)]))
    (tmp_path / "copy.csv").write_text(
        (compared[1] / "segments.csv").read_text("utf-8").replace("_gop", "_copy"), "utf-8"
    )
    comparison = compare(scores={name: tmp_path / f"{name}.csv" for name in ("oracle", "copy")})
    results = index_rows(comparison)
    assert results["swaps", "oracle"]["AUC"] == 1 and results["swaps", "oracle"]["FA"] is None
    assert results["swaps", "oracle"]["supervision"] == "outside: not stated"
    assert ("others", "oracle") not in results
    copy_difference = next(row for row in comparison.tables["differences"].to_records() if row["scorer"] == "copy")
    assert {copy_difference[f"{metric}{end}"] for metric in ("FA", "EER") for end in ("", "_low", "_high")} == {0}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "need a heading"),
        ("id,score\n", "no scores"),
        ("id,score\na,inf", "line 2: the score 'inf'"),
        ("id,score\na,0,5", "line 2: more cells"),
        ("id;score\na;1,234", "thousands or decimals"),
        ("id,score\na,1\na,2", "line 3: the id 'a' is repeated"),
        ("id,score,accepted\na,1,maybe", "not 'maybe'"),
        ("id,score_a,score_b\na,1,2", "the scores of a, b"),
        ("id,score\na,1", r"no score for \d+ of the \d+ trials"),
    ],
)
def test_bad_outside_scores_are_named(tmp_path, text, message):
    (tmp_path / "scores.csv").write_text(text)
    with pytest.raises(UsageError, match=message):
        compare(scores={"theirs": tmp_path / "scores.csv"})


def test_rewriting_the_output_preserves_user_files(compared, tmp_path):
    comparison, directory = replace(compared[0], plots={}), tmp_path / "out"
    replace(comparison, tables={**comparison.tables, "stale": comparison.tables["results"]}).write(directory)
    (directory / "notes").mkdir()
    (directory / "notes" / "results.csv").write_text("mine")
    (directory / "segments.csv").write_text("edited")
    (directory / "segments-edited.csv").write_text("earlier")
    comparison.write(directory)
    assert not (directory / "stale.csv").exists()
    assert (directory / "segments.csv").read_bytes() == (compared[1] / "segments.csv").read_bytes()
    preserved_names = ("notes/results.csv", "segments-edited.csv", "segments-edited-edited.csv")
    assert [(directory / name).read_text() for name in preserved_names] == ["mine", "earlier", "edited"]
    with pytest.raises(UsageError, match="is not a comparison"):
        compare(directory / "notes")


def test_an_interrupted_write_preserves_the_earlier_output(compared, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = {file.name: file.read_bytes() for file in compared[1].iterdir()}
    monkeypatch.setattr(pyframe.Comparison, "_render_page", interrupt)
    with pytest.raises(KeyboardInterrupt):
        replace(compared[0], plots={}).write(compared[1])
    assert {file.name: file.read_bytes() for file in compared[1].iterdir()} == before


@pytest.mark.parametrize("width", [1100, 360])
def test_the_page_shows_its_tables_and_plots(compared, visit, width):
    page = visit(compared[1] / "report.html", width)
    assert f"{index_rows(compared[0])['swaps', 'gop']['AUC']:.3f}" in page.inner_text("main")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5


def test_the_command_skips_an_unreadable_recording_and_is_reproducible(tmp_path, run_cli, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")  # so that it is put back
    unusual_entries = [
        replace(TEST[0], id="=1+1", speaker="<b>"),
        replace(TEST[1], id="<i>gone", audio=tmp_path / "gone.wav"),
    ]
    train, test = (
        write_manifest(tmp_path / "train.jsonl", TRAIN),
        write_manifest(tmp_path / "my test.jsonl", unusual_entries + TEST[2:]),
    )
    output_directory = tmp_path / "out"
    status, printed, messages = run_cli(
        "compare", train, test, "--model", "default", "--scorer", "gop", "--seed", 3, "-j", 2, "-o", output_directory
    )
    assert status == 1 and "gone.wav" in messages and "supervision" in printed
    assert read_rows(output_directory / "segments.csv")[0]["id"].startswith("'=1+1/w1p1-")
    assert "<i>" not in (output_directory / "report.html").read_text("utf-8")
    first = json.loads((output_directory / "comparison.json").read_text())
    assert first["seed"] == 3 and first["left_out"] == ["<i>gone"]
    run_cli(*shlex.split(first["command"])[1:])
    assert json.loads((output_directory / "comparison.json").read_text()) == first


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scorers": ["gpo"]}, "Did you mean 'gop'"),
        ({"task": "verfy"}, "Did you mean 'verify'"),
        ({"scores": {"gop": "x.csv"}}, "that no scorer has"),
        ({"seed": -1}, "the seed"),
        ({"threads": 0}, "threads"),
        ({"seeds": 0}, "number of seeds"),
        ({"seeds": [1, 2], "seed": 3}, "no effect"),
        ({"folds": 2}, "either a TEST corpus, or --folds"),
        ({"test": None}, "either a TEST corpus, or --folds"),
        ({"test": None, "folds": 3}, "3 folds need as many speakers, and the corpus has 2"),
        ({"group_by": "sex"}, "no test recording has that attribute"),
        ({"group_by": "age:old"}, "lower bounds"),
        ({"task": "recognize", "seeds": 2}, "--seeds is for the task 'verify'"),
        ({"grid": {"scorers.gmm.parts": [1]}}, "of something that is compared"),
        ({"grid": {"scorers.gop.parts": [1]}}, "unknown parameter 'parts'"),
        ({"grid": {"training.seed": [1]}}, "use --seeds"),
        ({"grid": {"training.budget": 3}}, "a list of values"),
        ({"grid": {"training.budget": list(range(1, 300))}}, "the limit is 200"),
        ({"grid": {"detectors.phones.width": [7]}}, r"\[detectors.phones\] width = 7 differs from the model's"),
        ({"features": ["mfcc"]}, r"\[feature\] plugin = 'mfcc' differs from the model's"),
        ({"test": []}, "none of the recordings"),
    ],
)
def test_invalid_arguments_are_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        compare(**settings)


def test_one_speaker_to_fit_on_and_one_word_to_test_give_figures_without_intervals(tmp_path):
    word = pyframe.Utterance("007", MANIFEST.parent.parent / "sun.wav", "sun")
    comparison = compare(tmp_path, TRAIN[:6:2], [word], scorers=["gop", "ocsvm"])
    assert all(row["AUC"] is not None and row["AUC_low"] is None for row in index_rows(comparison).values())
    assert read_rows(tmp_path / "segments.csv")[0]["id"] == "007/w1p1-S"


def test_without_a_model_the_detectors_are_trained_once(tmp_path, monkeypatch):
    recipe = tmp_path / "small.toml"
    network = "width = 32\ndepth = 1\nframes = 30000"
    recipe.write_text(
        f'[feature]\nplugin = "mfcc"\n[detectors.phones]\nplugin = "stacked-phones"\n{network}\n[scorers.gop]'
    )
    train, test = [entry for entry in EXAMPLES if entry.speaker != "synthetic-slow"], EXAMPLES[1::4]
    first = compare(None, train, test, model=None, recipe=recipe, scorers=())
    assert index_rows(first)["others", "gop"]["AUC"] > 0.6
    assert not set(first.run["speakers"]["fitted_on"][""]) & set(first.run["model"]["detector_speakers"][""])
    monkeypatch.setattr("pyframe.comparison.request.train_model", None)
    second = compare(None, train, test, model=None, recipe=recipe, scorers=["gop", "phone-loop"])
    assert index_rows(second)["swaps", "gop"] == index_rows(first)["swaps", "gop"]


def test_a_models_ratings_are_a_row_where_a_manifest_has_marks():
    model = pyframe.load()
    clip, phones = MANIFEST.parent.parent / "wabbit.wav", ("DH AH", "R EH D", "R AE B AH T", "R AH N Z", "F AE S T")
    marks = (2, 2), (2, 2, 2), (0, 2, 2, 2, 1), (2, 2, 2, 2), (2, 2, 2, 2)
    entry = pyframe.Utterance("w", clip, "the red rabbit runs fast", phones, marks)
    comparison = compare(test=[entry], scorers=["gop", "rating"])
    assert index_rows(comparison)["marks", "rating"]["supervision"] == "trained on marks"
    assert ("swaps", "rating") not in index_rows(comparison)
    counts = comparison.tables["protocols"].to_records()[-1]
    assert [counts[label] for label in ("correct", "wrong", "unclear")] == [16, 1, 1]
    ratings = [phone.rating / 2 for phone in model.score(clip, entry.text, phones=phones).phones]
    assert comparison.tables["segments"].to_columns()["score_rating"][:18] == pytest.approx(ratings, abs=0.03)


def test_real_marks_and_corpus_phone_times(corpora):
    learners = pyframe.read_corpus(f"{corpora}/speechocean762:test")
    train, test = learners[:160:4], learners[200::20]
    # Not every copy of the corpus has word scores for its test split, so these are made from the marks.
    test = [replace(entry, word_scores=tuple({"accuracy": 5 * min(word)} for word in entry.marks)) for entry in test]
    comparison = compare(None, train, test)
    marked = [row for row in comparison.tables["segments"].to_records() if "marks" in row["protocols"]]
    marks, scores = (np.array([row[column] for row in marked]) for column in ("mark", "score_gop"))
    assert marks == pytest.approx([mark for entry in test for word in entry.marks for mark in word], abs=1e-3)
    result = index_rows(comparison)["marks", "gop"]
    assert result["PCC"] == pytest.approx(pearsonr(marks, scores)[0], abs=1e-4)
    assert result["AUC"] == pytest.approx(roc_auc_score(marks >= 0.5, scores), abs=1e-6)
    assert result["FR"] == pytest.approx(1 - np.mean([r["accepted_gop"] for r in marked if r["mark"] >= 1.8]), abs=1e-6)
    assert 0.2 < result["PCC_low"] < result["PCC"] < result["PCC_high"]
    assert result["MSE"] == pytest.approx(mean_squared_error(marks, 2 * scores), abs=1e-4)
    assert result["raw_PCC"] == pytest.approx(pearsonr(marks, [row["raw_gop"] for row in marked])[0], abs=1e-4)
    floor = index_rows(comparison)["marks", "floor"]
    assert floor["raw_PCC"] is None and floor["raw_AUC"] == 0.5 and 0.1 < floor["PCC"] < result["PCC"]
    clear = [row for row in marked if row["label"] != "unclear"]
    is_wrong, is_rejected = [row["label"] == "wrong" for row in clear], [not row["accepted_gop"] for row in clear]
    detection = index_rows(comparison, "diagnosis")["marks", "gop"]
    expected = precision_recall_fscore_support(is_wrong, is_rejected, average="binary")[:3]
    assert [detection[name] for name in ("precision", "recall", "F1")] == pytest.approx(expected, abs=1e-6)
    word_means = [
        10 * part.mean() for part in np.split(scores, np.cumsum([len(w) for e in test for w in e.marks])[:-1])
    ]
    human_scores = [word["accuracy"] for entry in test for word in entry.word_scores]
    words = next(row for row in comparison.tables["words"].to_records() if row["aspect"] == "accuracy")
    assert words["PCC"] == pytest.approx(pearsonr(human_scores, word_means)[0], abs=1e-5)
    assert words["MSE"] == pytest.approx(mean_squared_error(human_scores, word_means), abs=1e-5)
    phone_rows = [row for row in comparison.tables["phones"].to_records() if row["protocol"] == "marks"]
    rare_rows = [row for row in phone_rows if 0 < row["wrong"] < 10]
    assert rare_rows and all(row["AUC"] is not None and row["AUC_low"] is row["FA_low"] is None for row in rare_rows)

    natives = pyframe.read_corpus(corpora / "timit-sample")[::10]
    comparison = compare(None, train, natives)
    first, timed_entry = (
        next(row for row in comparison.tables["segments"].to_records() if "/t1-" in row["id"]),
        natives[0],
    )
    assert (first["start"], first["end"]) == pytest.approx(timed_entry.phone_times[0][1:], abs=0.011)
    assert index_rows(comparison)["others", "gop"]["EER"] < 0.15
    assert np.nanmean(np.array(comparison.tables["attributes"].to_columns()["error"], float)) < 0.25
