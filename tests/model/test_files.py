"""Nothing in a model directory or a recipe runs code, or changes a result unnoticed."""

import io
import json
import os
import shutil
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import save
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor

import pyframe
from pyframe import ModelError, UsageError
from pyframe._utils.serialization import dump_state, restore_state
from pyframe.assessment.verification import UtteranceVerifier
from pyframe.builtin.scorers.densities import GaussianMixtureScorer
from pyframe.estimators import OneClassSVM
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.plugin import EstimatorScorer
from pyframe.plugin.components import ComponentId, Role
from pyframe.plugin.recipe import Recipe
from pyframe.plugin.registry import Registry
from pyframe.plugin.settings import get_settings

EXAMPLES = Path(__file__).parents[2] / "examples"
FORMAT_1 = Path(__file__).parents[1] / "models" / "format-1"
SUN = EXAMPLES / "sun.wav", "sun"
RECIPE = '[feature]\nplugin = "mfcc"\n[detectors.phones]\n[scorers.gop]\n'
PLUGIN = """
from pyframe.plugin import Scorer

class Base(Scorer):
    def __init__(self, power=1.0):
        self.power = power

class Scaled(Base):
    needs_phone = True

    def __init__(self, scale=1.5, **settings):
        super().__init__(**settings)
        self._scale = scale

    def score(self, segments):
        return self._scale * segments.pooled("phones")[range(len(segments)), segments.phone] * self.power
"""


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "model")


def edit_manifest(directory, edit):
    manifest = json.loads((directory / "model.json").read_text())
    edit(manifest)
    (directory / "model.json").write_text(json.dumps(manifest))


def make_skops_state(loader, name, arguments=()):
    """A state whose estimator is `name(*arguments)`, or `name` itself for a FunctionNode."""
    import skops.io

    with zipfile.ZipFile(io.BytesIO(skops.io.dumps(tuple(arguments)))) as archive:
        content = json.loads(archive.read("schema.json"))
    module, _, attribute = name.rpartition(".")
    schema = content | {"__module__": module, "__class__": attribute, "__loader__": loader, "__id__": 1}
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("schema.json", json.dumps(schema | {"content": content}))
    arrays = {"estimator": data.getvalue(), "layout.json": json.dumps({"model_": {"skops": "estimator"}}).encode()}
    return save({key: np.frombuffer(value, np.uint8) for key, value in arrays.items()})


@pytest.mark.parametrize("loader", ["ConstructorFromReduceNode", "FunctionNode"])
@pytest.mark.parametrize(
    "name",
    [
        "sklearn.datasets._base.makedirs",  # an imported function
        "sklearn.datasets._base.get_data_home",  # a function that is defined there
        "sklearn.datasets._base.Path",  # an imported class
        "sklearn.utils._testing.TempMemmap",
        "pyframe._utils.cache.Path",
        "os.makedirs",
    ],
)
def test_skops_refuses_functions_and_re_exports(loader, name, tmp_path):
    state = make_skops_state(loader, name, [str(tmp_path / "created")])
    with pytest.raises(ModelError, match=f"{name}.*(trusted_types|only classes)"):
        restore_state(SimpleNamespace(trusted_types=("pyframe.io.",)), state)
    assert not (tmp_path / "created").exists()


@pytest.mark.parametrize(
    "estimator", [IsolationForest(n_estimators=3), LocalOutlierFactor(novelty=True), OneClassSVM()]
)
def test_skops_loads_classes_defined_under_a_trusted_prefix(estimator):
    points = np.random.default_rng(0).normal(size=(60, 3))
    restored = SimpleNamespace(trusted_types=("pyframe.estimators.",))
    restore_state(restored, dump_state(SimpleNamespace(model_=estimator.fit(points))))
    np.testing.assert_array_equal(restored.model_.decision_function(points), estimator.decision_function(points))


class CallsHelper:
    def helper_(self):
        pass


@pytest.mark.parametrize(("component", "name"), [(UtteranceVerifier(), "comittee_"), (CallsHelper(), "helper_")])
def test_state_cannot_set_an_undeclared_attribute_or_replace_a_method(component, name):
    with pytest.raises(ModelError, match=f"'{name}' is not a learned attribute"):
        restore_state(component, dump_state(SimpleNamespace(**{name: 1})))


def test_model_runs_with_the_defaults_that_it_was_trained_with(tmp_path):
    (file := tmp_path / "mine.py").write_text(PLUGIN)
    corpus = [e for e in pyframe.read_corpus(EXAMPLES / "corpus" / "manifest.jsonl") if e.speaker == "synthetic-high"]
    trained = pyframe.train(corpus[:3], tmp_path / "model", model="default", scorers=["Scaled"], plugins=[file])
    expected = trained.score(*SUN, scorer="Scaled")
    file.write_text(PLUGIN.replace("scale=1.5", "scale=9").replace("power=1.0", "power=7.0"))
    assert pyframe.load(tmp_path / "model", plugins=[file]).score(*SUN, scorer="Scaled") == expected
    file.write_text(PLUGIN.replace("power", "exponent"))
    with pytest.raises(ModelError, match="trained with the setting 'power'"):
        pyframe.load(tmp_path / "model", plugins=[file]).score(*SUN, scorer="Scaled")


@pytest.mark.parametrize("group", ["scorers", "anti_phonemes"])
def test_recorded_settings_apply_to_an_object_passed_from_python(group):
    tables = {"feature": {"plugin": "mfcc"}, "detectors": {"phones": {}}, "scorers": {"gop": {}}, group: {"pca": {}}}
    recipe, component = Recipe.from_dict(tables), ComponentId(Role(group), "pca")
    recorded = get_settings(recipe.create_plugin(component, Registry({"pca": EstimatorScorer(PCA(2), top_k=2)})))
    restored = recipe.create_plugin(
        component, Registry({"pca": EstimatorScorer(PCA(2), pool="share")}), recorded=recorded
    )
    assert (restored.top_k, restored.pool) == (2, "mean") and get_settings(restored) == recorded
    assert restored.vector_kind == {"scorers": "frames", "anti_phonemes": "segments"}[group]


def test_migrated_model_keeps_the_defaults_of_its_release(monkeypatch):
    expected = pyframe.load(FORMAT_1).score(*SUN, scorer="gmm")
    monkeypatch.setitem(GaussianMixtureScorer.__init__.__kwdefaults__, "logits", False)
    assert not GaussianMixtureScorer().logits
    assert pyframe.load(FORMAT_1).score(*SUN, scorer="gmm") == expected


def test_migration_renames_state_keys():
    restore_state(original := SimpleNamespace(), (FORMAT_1 / "matcher.safetensors").read_bytes())
    verifier = ModelCheckpoint.read(FORMAT_1).restore(ComponentId(Role.VERIFIER), UtteranceVerifier())
    np.testing.assert_array_equal(verifier.ensemble_["std"], original.committee_["deviation"])


def test_unlisted_language_file_is_refused_and_notes_are_not(model):
    (model / "language" / "notes.txt").write_text("mine")
    pyframe.load(model)
    (model / "language" / "lexicon.txt").write_text("sun M UW N\n")
    with pytest.raises(ModelError, match=r"lexicon\.txt is not listed.*--lexicon"):
        pyframe.load(model)


def test_symlink_loads_only_if_it_is_a_regular_file_with_the_checksum(model, tmp_path):
    link = model / "matcher.safetensors"
    link.symlink_to(target := link.rename(tmp_path / "blob"))
    pyframe.load(model)
    target.unlink()
    os.mkfifo(target)
    with pytest.raises(ModelError, match="not a regular file"):
        pyframe.load(model)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda m: m.update(format="1"), "Expected `int`"),
        (lambda m: m.update(format=0), "format cannot be 0"),
        (lambda m: m.update(phones=3), "phones cannot be 3"),
        (lambda m: m.update(setings={}), "Did you mean 'settings'"),
        (lambda m: m["trained_on"].pop("scorer_speakers"), "scorer_speakers"),
        (lambda m: m["files"].update({"/etc/x.safetensors": ""}), "outside"),
        (lambda m: m["recipe"].update(language="/tmp"), "names a language directory"),
        (lambda m: m["recipe"]["recognizer"].update(parts=10**9), "parts cannot be"),
        (lambda m: m["recipe"]["feature"].update(trusted_types=["os."]), "trusted_types"),
        (lambda m: m.update(format=3, settings={"feature": {"extract": 1}}), "setting 'extract'"),
        (lambda m: m.update(format=3, settings={"feature": {"__class__": 1}}), "setting '__class__'"),
    ],
)
def test_invalid_manifest_is_refused_in_one_line(model, edit, cause):
    edit_manifest(model, edit)
    with pytest.raises(ModelError, match=cause) as refusal:
        pyframe.load(model)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("depth", [30, 10**6])
def test_deeply_nested_manifest_is_refused(model, depth):
    (model / "model.json").write_text("[" * depth + "]" * depth)
    with pytest.raises(ModelError, match="nested deeper than the limit"):
        pyframe.load(model)


def test_oversized_manifest_is_refused(model):
    os.truncate(model / "model.json", 10**10)
    with pytest.raises(ModelError, match="larger than the limit of 50 MB"):
        pyframe.load(model)


INVALID_RECIPES = {
    "nested arrays": ("x = " + "[" * 10**5, "nested deeper"),
    "dotted key": ("a." * 10**5 + "a = 1", "nested deeper"),
    "nested tables": ("a." * 500 + "a = 1", "nested deeper"),
    "oversized": ("#" * 10**6, "limit of 1 MB"),
    "date": ("stream = 2024-01-01", "date"),
    "type": ('[training]\nuse_marks = "no"', "use_marks cannot be 'no': Expected `bool`"),
    "nan": ("[recognizer]\nmargin = nan", "margin cannot be nan"),
    "typo": ("[recognizer]\nmargn = 0", "Did you mean 'margin'"),
    "reserved name": ("[detectors.features]", "another name"),
}


@pytest.mark.parametrize("name", INVALID_RECIPES)
def test_invalid_recipe_is_refused_in_one_line(name, tmp_path):
    text, cause = INVALID_RECIPES[name]
    (path := tmp_path / "recipe.toml").write_text(RECIPE + text)
    with pytest.raises(UsageError, match=cause) as refusal:
        Recipe.read(path, Registry())
    assert "\n" not in str(refusal.value)


def test_pipe_is_refused_as_a_recipe(tmp_path):
    os.mkfifo(tmp_path / "recipe.toml")
    with pytest.raises(UsageError, match="regular file"):
        Recipe.read(tmp_path / "recipe.toml", Registry())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_recipe_saved_on_windows_is_the_same(encoding, tmp_path):
    (tmp_path / "clean.toml").write_text(RECIPE)
    (tmp_path / "windows.toml").write_text(RECIPE, encoding, newline="\r\n")
    assert Recipe.read(tmp_path / "windows.toml", Registry()) == Recipe.read(tmp_path / "clean.toml", Registry())
