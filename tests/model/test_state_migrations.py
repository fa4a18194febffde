"""Anti-phoneme model files and third-party scorers that commit c050f08 saved give the outputs that it computed."""

import json
import shutil

import numpy as np
import pytest

import pyframe
from pyframe.plugin.components import ComponentId, Role
from tests.model.format_2_plugins import (
    ANTI_PHONEME_SETTINGS,
    FIXTURES,
    MODELS,
    create_plugins,
    score_pattern,
    score_spans,
)

EXPECTED = json.loads((FIXTURES / "expected.json").read_text())
#: skops records an estimator's scikit-learn version, and warns when another one loads it.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.mark.parametrize("name", ANTI_PHONEME_SETTINGS)
def test_anti_phoneme_file_matches_its_pins_before_and_after_saving_again(name, tmp_path):
    model = pyframe.AntiPhonemeModel.load(FIXTURES / f"{name}.safetensors", create_plugins())
    model.save(tmp_path / "current.safetensors")
    for loaded in (model, pyframe.AntiPhonemeModel.load(tmp_path / "current.safetensors", create_plugins())):
        np.testing.assert_allclose(score_spans(loaded), EXPECTED[name], rtol=1e-4, atol=1e-5)


def test_third_party_scorers_match_their_pins_before_and_after_saving_again(tmp_path):
    shutil.copytree(MODELS / "format-2", tmp_path / "released")
    shutil.copytree(FIXTURES / "model", tmp_path / "released", dirs_exist_ok=True)
    pyframe.load(tmp_path / "released", plugins=create_plugins()).checkpoint.write(tmp_path / "current")
    for directory in ("released", "current"):
        model = pyframe.load(tmp_path / directory, plugins=create_plugins())
        for component in (ComponentId(r, name) for r in (Role.SCORER, Role.ANTI_PHONEME) for name in create_plugins()):
            raw_scores = score_pattern(model.checkpoint.load_plugin(component, model.registry), model.language.phones)
            np.testing.assert_allclose(raw_scores, EXPECTED[component.path], rtol=1e-4, err_msg=component.path)
