"""`pyframe train`, recipes and model directories, on small recipes."""

import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import pyframe
from pyframe import ModelError, UsageError
from pyframe.builtin.detectors.convolutional import PhoneDetector
from pyframe.plugin.interfaces import UNLABELLED
from pyframe.records.utterance import Interval

EXAMPLES = Path(__file__).parents[2] / "examples"
MANIFEST = EXAMPLES / "corpus" / "manifest.jsonl"
CORPUS = pyframe.read_corpus(MANIFEST)
RABBIT = EXAMPLES / "rabbit.wav", "the red rabbit runs fast"
SMALL = '[feature]\nplugin = "mfcc"\n[detectors.phones]\nwidth = 48\ndepth = 2\n[scorers.gop]\n'


@pytest.fixture(scope="module", autouse=True)
def isolate_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYFRAME_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    (path := tmp_path_factory.mktemp("recipe") / "small.toml").write_text(SMALL + "[training]\nvariations = 1\n")
    return path


@pytest.fixture(scope="module")
def trained(recipe):
    pyframe.train(MANIFEST, recipe.with_name("model"), recipe=recipe)
    return recipe.with_name("model")


@pytest.fixture
def model_copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy")


def read_files(directory):
    return {file.relative_to(directory): file.read_bytes() for file in directory.rglob("*") if file.is_file()}


class TrainingStopped(Exception):
    pass


def capture_detector_labels(monkeypatch, corpus, recipe):
    def stop_training(_, data):
        raise TrainingStopped(data)

    monkeypatch.setattr(PhoneDetector, "fit", stop_training)
    with pytest.raises(TrainingStopped) as stopped:
        pyframe.train(corpus, recipe=recipe)
    data = stopped.value.args[0]
    return np.concatenate(data.labels), data.phone_set


def test_model_trained_on_audio_and_text_rejects_substitutions(corpora, tmp_path):
    (tmp_path / "recipe.toml").write_text(SMALL.replace("48", "96\nepochs = 8"))
    an4 = pyframe.read_corpus(corpora / "an4", training=True)[::3]
    model, test = pyframe.train(an4, recipe=tmp_path / "recipe.toml"), pyframe.read_corpus(corpora / "an4:test")[::3]
    results = list(model.score_corpus(test))
    assert np.mean([phone.accepted for result in results for phone in result.phones]) > 0.85
    assert all(phone.rating is None for phone in results[0].phones), "there were no marks"
    swapped = [replace(e, phones=tuple(word.replace("IY", "AA") for word in e.phones)) for e in test]
    substituted_verdicts = [
        p.accepted for result in model.score_corpus(swapped) for p in result.phones if p.phone == "AA"
    ]
    assert np.mean(substituted_verdicts) < 0.3


def test_retraining_uses_the_cache_and_keeps_user_files(run_cli, trained, model_copy, recipe, monkeypatch):
    monkeypatch.setattr(PhoneDetector, "fit", None)
    (model_copy / "notes.txt").write_text("mine")
    status, out, err = run_cli("train", MANIFEST, "-o", model_copy, "--recipe", recipe)
    assert (status, out) == (0, "") and "held out" in err
    assert read_files(model_copy) == read_files(trained) | {Path("notes.txt"): b"mine"}


def test_failed_write_leaves_the_earlier_model_and_other_directories_unchanged(
    trained, model_copy, recipe, monkeypatch, tmp_path
):
    with pytest.raises(UsageError, match="is not a model"):
        pyframe.train(MANIFEST, tmp_path, recipe=recipe)
    monkeypatch.setattr(Path, "write_text", lambda *_: (_ for _ in ()).throw(OSError(28, "No space left on device")))
    with pytest.raises(UsageError, match=r"(?i)no space"):
        pyframe.train(MANIFEST, model_copy, model=model_copy, scorers=["default"])
    assert read_files(model_copy) == read_files(trained) and list(tmp_path.iterdir()) == [model_copy]


def test_adding_a_scorer_leaves_other_components_unchanged(run_cli, trained, tmp_path):
    assert run_cli("train", MANIFEST, "--model", trained, "--scorer", "default", "-o", tmp_path / "more")[0] == 0
    before, after = read_files(trained), read_files(tmp_path / "more")
    assert {name for name in before if before[name] != after[name]} == {Path("model.json")}
    model = pyframe.load(tmp_path / "more")
    assert model.scorers == ["gop", "default"] and model.score(*RABBIT, scorer="default").words


def test_scorer_is_not_fitted_on_detector_speakers(trained):
    train_speakers = pyframe.load(trained).checkpoint.trained_on["detector_speakers"][""]
    with pytest.raises(UsageError, match="other speakers"):
        pyframe.train(
            [entry for entry in CORPUS if entry.speaker in train_speakers], model=trained, scorers=["default"]
        )


def test_phones_with_low_human_scores_are_unlabelled(monkeypatch, recipe, shipped, tmp_path):
    def add_human_scores(entry):
        words = [word.pronunciations[0] for word in shipped.language.parse(entry.text)]
        marks = [tuple(0.0 if phone == shipped.language.phones.index("S") else 2.0 for phone in w) for w in words]
        return replace(entry, phones=tuple(map(shipped.language.phones.spell, words)), marks=tuple(marks))

    labels, phones = capture_detector_labels(monkeypatch, list(map(add_human_scores, CORPUS)), recipe)
    assert phones.index("S") not in labels and phones.index("Z") in labels and np.mean(labels == UNLABELLED) > 0.02
    (tmp_path / "blind.toml").write_text(SMALL + "[training]\nuse_marks = false\n")
    assert (
        phones.index("S")
        in capture_detector_labels(monkeypatch, list(map(add_human_scores, CORPUS)), tmp_path / "blind.toml")[0]
    )


def test_given_phone_times_are_the_labels(monkeypatch, tmp_path):
    (tmp_path / "plain.toml").write_text(SMALL)
    timed = [replace(entry, text=None, phone_times=(Interval("zh", 0.5, 0.8),)) for entry in CORPUS[:5]]
    labels, phones = capture_detector_labels(monkeypatch, timed, tmp_path / "plain.toml")
    assert set(labels.tolist()) <= {UNLABELLED, 0, phones.index("ZH")} and np.sum(labels > 0) % 30 == 0 < np.sum(
        labels > 0
    )


def test_single_speaker_rare_phones_and_missing_audio_train_with_warnings(tmp_path, caplog):
    (tmp_path / "recipe.toml").write_text(SMALL + '[scorers.gmm]\nstream = "phones"\n')
    corpus = [replace(entry, speaker="ann") for entry in CORPUS[:6]] + [replace(CORPUS[7], audio=tmp_path / "no.wav")]
    with caplog.at_level("INFO", "pyframe"):
        model = pyframe.train(corpus, recipe=tmp_path / "recipe.toml")
    assert all(note in caplog.text for note in ("only one speaker", "Too few examples of", "no.wav: no such file"))
    assert np.isfinite([phone.score for phone in model.score(*RABBIT, scorer="gmm").phones]).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SMALL.replace("mfcc", "mfc"), "Did you mean 'mfcc'"),
        (SMALL.replace("width", "widht"), "Did you mean 'width'"),
        (SMALL.replace("48", '"wide"'), "width of the detector 'phones' must be"),
        (SMALL.replace("[scorers", "[scorer"), "Did you mean 'scorers'"),
        (SMALL + "[training]\nheld_out = 2", "held_out cannot be 2"),
        (SMALL + "[training", "recipe.toml"),
        (SMALL.replace("detectors.phones", "detectors.attributes"), "detectors.phones"),
        (SMALL + '[scorers.gmm]\nstream = "attributes"', "attributes"),
    ],
)
def test_invalid_recipe_names_the_cause(run_cli, tmp_path, text, cause):
    (tmp_path / "recipe.toml").write_text(text)
    status, _, err = run_cli("train", MANIFEST, "-o", tmp_path / "model", "--recipe", tmp_path / "recipe.toml")
    assert status == 2 and cause in err and len(err.splitlines()) == 1 and not (tmp_path / "model").exists()


def test_without_torch_the_error_gives_the_install_command(monkeypatch, recipe):
    monkeypatch.setattr("pyframe.training.pipeline.find_spec", lambda _: None)
    with pytest.raises(UsageError, match=r"pip install .*\[train\]"):
        pyframe.train(MANIFEST, recipe=recipe)


def edit_manifest(directory, edit):
    manifest = json.loads((directory / "model.json").read_text())
    edit(manifest)
    (directory / "model.json").write_text(json.dumps(manifest))


def truncate_array(directory):
    name = "detectors/phones.safetensors"
    arrays = load_file(directory / name)
    save_file(arrays | {"weights_/last.bias": arrays["weights_/last.bias"][:-1]}, directory / name)
    edit_manifest(
        directory, lambda m: m["files"].update({name: hashlib.sha256((directory / name).read_bytes()).hexdigest()})
    )


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (
            lambda f: (f / "detectors/phones.safetensors").write_bytes(b"x"),
            "phones.safetensors does not match its checksum",
        ),
        (lambda f: (f / "verifier.safetensors").unlink(), "damaged.*verifier"),
        (lambda f: (f / "model.json").write_text("{"), "damaged"),
        (lambda f: edit_manifest(f, lambda m: m.update(format=99)), "format 99.*upgrade pyframe"),
        (lambda f: edit_manifest(f, lambda m: m["files"].update({"../x": ""})), "outside"),
        (
            lambda f: edit_manifest(f, lambda m: m["recipe"]["feature"].update(plugin="gone")),
            "needs the feature 'gone'",
        ),
        (truncate_array, "last.bias has the shape"),
    ],
)
def test_damaged_model_names_the_cause(model_copy, damage, cause):
    damage(model_copy)
    with pytest.raises(ModelError, match=cause):
        pyframe.load(model_copy).score(*RABBIT)


def test_training_over_a_model_keeps_the_users_links_and_modes(trained, model_copy):
    (model_copy / "run.sh").write_text("true")
    (model_copy / "run.sh").chmod(0o750)
    (model_copy / "latest").symlink_to("run.sh")
    (model_copy / "empty").mkdir(0o700)
    edit_manifest(model_copy, lambda manifest: manifest["files"].update({"run.sh": ""}))
    pyframe.train(MANIFEST, model_copy, model=trained, scorers=["default"])
    assert pyframe.load(model_copy).scorers == ["gop", "default"] and (model_copy / "latest").readlink() == Path(
        "run.sh"
    )
    assert [(model_copy / name).stat().st_mode & 0o777 for name in ("run.sh", "empty")] == [0o750, 0o700]


def test_training_refuses_to_replace_a_file_that_it_reads(model_copy, tmp_path):
    before = read_files(model_copy)
    (tmp_path / "recipe.toml").write_text('language = "copy/language"\n' + SMALL)
    with pytest.raises(UsageError, match=r"copy/language/.*read"):
        pyframe.train(MANIFEST, model_copy, recipe=tmp_path / "recipe.toml")
    assert read_files(model_copy) == before


def test_corrupt_or_unwritable_cache_gives_the_same_model(trained, tmp_path, monkeypatch):
    def add_scorer(name):
        pyframe.train(CORPUS[:12], tmp_path / name, model=trained, scorers=["default"])
        return read_files(tmp_path / name)

    monkeypatch.setenv("PYFRAME_CACHE", str(tmp_path / "cache"))
    expected = add_scorer("cold")
    entries = sorted((tmp_path / "cache").glob("entries/*/*"))
    assert len(entries) > 3
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:-9])
    assert add_scorer("truncated") == expected
    (tmp_path / "file").touch()
    monkeypatch.setenv("PYFRAME_CACHE", str(tmp_path / "file" / "cache"))  # root cannot write below a file either
    assert add_scorer("unwritable") == expected
