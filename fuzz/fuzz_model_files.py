"""Fuzzes the parsers of recipes, `model.json` and saved states. Only `PyframeError` is a valid refusal.

    python fuzz/fuzz_model_files.py -max_total_time=600

Every argument goes to libFuzzer. An input's first byte selects the parser. The seeds are built from the built-in
recipes and `tests/models`.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import atheris
import numpy as np
from runner import run_fuzzer
from safetensors.numpy import save

os.environ["HF_HUB_OFFLINE"] = "1"  # a mutated model.json may name any encoder

with atheris.instrument_imports(include=["pyframe", "tomllib"]):
    from pyframe._utils.errors import PyframeError
    from pyframe._utils.serialization import LAYOUT, dump_state, restore_state
    from pyframe.assessment.verification import UtteranceVerifier
    from pyframe.model.checkpoint import ModelCheckpoint
    from pyframe.model.directory import MANIFEST_NAME
    from pyframe.plugin.recipe import RECIPE_DIRECTORY, Recipe
    from pyframe.plugin.registry import Registry

MODELS = Path(__file__).parent.parent / "tests" / "models"
RECIPE, MODEL, STATE, STATE_LAYOUT = range(4)


def build_seeds(model_directory: Path) -> Iterator[tuple[int, bytes]]:
    """Yield each seed's parser and data. `model_directory` is a copy of the format 2 model."""
    for path in RECIPE_DIRECTORY.glob("*.toml"):
        yield RECIPE, path.read_bytes()
    manifest = json.loads((model_directory / MANIFEST_NAME).read_bytes())
    settings = ModelCheckpoint.read(model_directory).settings
    manifest["files"] = {name: checksum for name, checksum in manifest["files"].items() if "language/" in name}
    for update in ({"format": 1}, {"format": 2}, {"format": 3, "settings": settings}):
        yield MODEL, json.dumps(manifest | update, separators=(",", ":")).encode()
    for path in MODELS.rglob("*.safetensors"):
        if path.stat().st_size < 2000:
            yield STATE, path.read_bytes()
    yield STATE, dump_state(SimpleNamespace(ensemble_={"mean": np.ones(2), 1: [(None, 0.5)]}))
    yield STATE_LAYOUT, b'{"speech_":{"dict":[["a",{"tuple":[1,{"array":"x","shape":[2]}]}]]},"ensemble_":[null]}'


def parse_input(data: bytes, directory: Path, registry: Registry) -> None:
    """Run the parser that `data[0]` selects on the rest of `data`, with scratch files in `directory`."""
    parser, content = data[0] % 4 if data else RECIPE, data[1:]
    with suppress(PyframeError):
        if parser == RECIPE:
            (directory / "recipe.toml").write_bytes(content)
            recipe = Recipe.read(directory / "recipe.toml", registry)
            for component in recipe.plugin_configs:
                recipe.create_plugin(component, registry)
        elif parser == MODEL:
            (directory / "model" / MANIFEST_NAME).write_bytes(content)
            checkpoint = ModelCheckpoint.read(directory / "model")
            for component in checkpoint.recipe.plugin_configs:
                with suppress(PyframeError):
                    checkpoint.load_plugin(component, registry)
        elif parser == STATE:
            restore_state(UtteranceVerifier(), content)
        else:
            restore_state(UtteranceVerifier(), save({LAYOUT: np.frombuffer(content, np.uint8), "x": np.ones(2)}))


def main() -> None:
    """Copy a model to a temporary directory, and start libFuzzer."""
    with tempfile.TemporaryDirectory(prefix="pyframe-fuzz-") as name:
        directory, registry = Path(name), Registry()
        os.environ["PYFRAME_CACHE"] = str(directory / "cache")
        seeds = build_seeds(shutil.copytree(MODELS / "format-2", directory / "model"))
        run_fuzzer(
            lambda data: parse_input(data, directory, registry), [bytes([parser]) + data for parser, data in seeds]
        )


if __name__ == "__main__":
    main()
