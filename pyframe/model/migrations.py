"""Upgrades a model of an earlier format in memory, when it is loaded. Its directory is never changed.

Every table here is a literal copy of what a release did, and must not follow later changes to the code.
"""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from pyframe._utils.serialization import dump_state
from pyframe.model.state_migrations import is_one_class_state, split_state, upgrade_one_class_state, upgrade_own_state
from pyframe.plugin.registry import OWN_PACKAGE

type Manifest = dict[str, Any]
type States = dict[str, bytes]

_NETWORK = {"width": 256, "depth": 3, "epochs": 3.0, "dropout": 0.15, "rate": 0.003, "decay": 0.1}
_STACKED = {"depth": 2, "width": 256, "context": 4, "frames": 1_000_000, "rate": 0.05}
_ONE_CLASS = {
    "stream": "attributes",
    "logits": True,
    "vectors": "frames",
    "parts": 3,
    "strongest": 0,
    "pool": "mean",
    "criterion": "auc",
    "most_vectors": 2000,
}
#: Format 3 added posterior vectors. With this setting, each "auto" of a `OneClassScorer` resolves to its default at
#: c050f08, while a subclass's own defaults and an object's own settings, which no model recorded, stay in force.
_NO_POSTERIOR_VECTORS = {"posterior_scale": 0.0}
#: The defaults of the built-in plugins at commit c050f08. Those of format 1 were the same.
FORMAT_2_DEFAULTS: dict[str, dict[str, Any]] = {
    "encoder": {"model": "openai/whisper-base", "layers": [4, 6]},
    "fbank": {"bands": 26, "deltas": 2},
    "mfcc": {"coefficients": 13, "bands": 26, "deltas": 2},
    "phones": _NETWORK,
    "sequence": _NETWORK,
    "attributes": _NETWORK,
    "stacked-phones": _STACKED,
    "attribute-bank": _STACKED,
    "default": {"stream": "phones", "softness": 0.5, "length_weight": 0.2},
    "gop": {"stream": "phones"},
    "phone-loop": {"stream": "phones", "switch": [4.0, 0.0, 1.0, 2.0, 8.0, 16.0], "prior": [1.0, 0.5, 0.0]},
    "gmm": _ONE_CLASS | {"components": [10, 1, 2, 4, 15, 20], "floor": [0.1, 0.01, 1.0]},
    "ocsvm": _ONE_CLASS
    | {"most_vectors": 1000, "kernels": ["rbf"], "nu": [0.1, 0.03, 0.3], "gamma": [0.01, 0.001, 0.003, 0.03, 0.1]},
    "counter-example": _ONE_CLASS
    | {"dist": [1.5, 3.0], "curv": [0.0], "k": 30, "dimensions": 10, "hidden": 100, "epochs": 10},
    "segment-sampling": {
        "stream": "phones",
        "parts": 3,
        "shift": 3,
        "slack": 1,
        "strays": 4,
        "hidden": 100,
        "epochs": 10,
        "most_segments": 20_000,
    },
}
#: Formats 1 and 2 were trained while this was the encoder's main branch. Other encoders' revisions are unknown.
_FORMAT_2_ENCODERS = {
    "openai/whisper-base": SimpleNamespace(
        revision_="e37978b90ca9030d5170a5c07aadb050351a65bb",
        checksums_={
            "config.json": "a153c53883a6799b6f056b4a8d1a515c9926d03994682ba88a7616618d7da0c1",
            "model.safetensors": "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
        },
    )
}
#: The settings that format 3 renamed.
_RENAMED_SETTINGS = {
    "strongest": "top_k",
    "slack": "boundary_jitter",
    "strays": "random_negative_count",
    "softness": "acoustic_scale",
}
#: The rater of formats 1 and 2, which was no plugin yet.
_FORMAT_2_RATER = {"plugin": "rating", "stream": "phones", "ensemble_size": 6, "hidden_size": 48}


def upgrade_model(manifest: Manifest, states: States) -> None:
    """Upgrade a model to the current format, in place.

    Args:
        manifest: The contents of `model.json`.
        states: The safetensors bytes of each component, under paths such as `detectors/phones`.
    """
    for upgrade in (_upgrade_format_1, _upgrade_format_2)[manifest["format"] - 1 :]:
        upgrade(manifest, states)
        manifest["format"] += 1


def upgrade_scorer(
    table: dict[str, Any], state: bytes, is_built_in: bool, recognizer: Mapping[str, Any] | None
) -> tuple[dict[str, Any], bytes]:
    """Upgrade a scorer of format 2.

    Args:
        table: Its recipe table, whose settings are renamed in place.
        state: Its saved state.
        is_built_in: Whether its plugin is pyframe's. The defaults of another package's own settings are unknown.
        recognizer: For an anti-phoneme model, the recogniser's `stream` and `parts`.

    Returns:
        The settings that were in force, and the upgraded state.
    """
    is_one_class = is_one_class_state(state)
    settings = dict(FORMAT_2_DEFAULTS[table["plugin"]]) if is_built_in else {}
    if is_one_class:
        settings |= _NO_POSTERIOR_VECTORS
    if is_one_class and is_built_in and recognizer:
        settings |= {"stream": recognizer["stream"], "vectors": "segments", "parts": recognizer["parts"]}
    renamed = _RENAMED_SETTINGS if is_built_in else {"strongest": "top_k"} if is_one_class else {}
    for mapping in (table, settings):
        for name in renamed.keys() & mapping.keys():
            mapping[renamed[name]] = mapping.pop(name)
    settings |= {name: value for name, value in table.items() if name != "plugin"}
    if is_built_in:
        return settings, upgrade_own_state(state)
    return settings, upgrade_one_class_state(state) if is_one_class else state


def _upgrade_format_1(manifest: Manifest, states: States) -> None:
    """Format 2 added the recogniser's sequence detector and margin."""
    recipe = manifest["recipe"]
    recipe["recognizer"] = {"sequence": "", "margin": 0.0} | recipe["recognizer"]


def _upgrade_format_2(manifest: Manifest, states: States) -> None:
    """Format 3 added every setting in force and the encoder's checksums, made the rater a plugin, and renamed keys."""
    recipe, packages = manifest["recipe"], manifest["plugins"]
    built_in = {path for path, package in packages.items() if package["package"] == OWN_PACKAGE}
    settings = manifest["settings"] = {}
    frontend = {"feature": recipe["feature"]} | {f"detectors/{name}": t for name, t in recipe["detectors"].items()}
    for path in frontend.keys() & built_in:
        table = frontend[path]
        settings[path] = FORMAT_2_DEFAULTS[table["plugin"]] | {k: v for k, v in table.items() if k != "plugin"}
        if table["plugin"] == "encoder" and settings[path]["model"] in _FORMAT_2_ENCODERS:
            states[path] = dump_state(_FORMAT_2_ENCODERS[settings[path]["model"]])
    for group, recognizer in (("scorers", None), ("anti_phonemes", recipe["recognizer"])):
        for name, table in recipe[group].items():
            if (path := f"{group}/{name}") in states:
                settings[path], states[path] = upgrade_scorer(table, states[path], path in built_in, recognizer)

    for name in recipe["anti_phonemes"]:
        if state := states.pop(f"phone_odds/{name}", None):
            states[f"anti_phoneme_calibrations/{name}"] = upgrade_own_state(state)
    if "recognizer" in states:
        states["recognizer"] = upgrade_own_state(states["recognizer"])
    matcher = upgrade_own_state(states.pop("matcher"))
    states["verifier"], states["speech_detector"] = split_state(matcher, {"speech_": "threshold_"}, {"ensemble_": None})
    recipe["raters"] = {}
    if "rater" in states:
        rater = upgrade_own_state(states.pop("rater"))
        states["raters/rating"], states["rating_calibrations/rating"] = split_state(
            rater, {"sure_": "sure_threshold_"}, {}
        )
        recipe["raters"]["rating"] = dict(_FORMAT_2_RATER)
        packages["raters/rating"] = {"package": OWN_PACKAGE, "version": "0.1.0"}
