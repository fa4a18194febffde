"""Any speech encoder that Hugging Face's transformers can load, as a pyframe feature."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pyframe.plugin import RATE, SAMPLES_PER_TICK, Feature, ModelError, UsageError, digest, hash_file, hookimpl

#: wav2vec 2.0 reads 400 samples every 320. This many more at either end centre each frame on its own 20 ms.
_PADDING = 40
#: The files that `from_pretrained` reads besides the weights.
_CONFIG_FILES = ("config.json", "preprocessor_config.json", "processor_config.json", "adapter_config.json")
#: poll(2) takes a 32-bit count of milliseconds, and the hub's client raises OverflowError for a longer timeout.
_MAX_TIMEOUT_SECONDS = 2_000_000


@dataclass
class TransformersEncoder(Feature):
    """Layers of a Hugging Face speech encoder, side by side, every 20 ms.

    Args:
        model: A name on huggingface.co, or a directory. Code that comes with a model is never run.
        layers: The layers to take, counted from 1. 0 is the input of the first. By default, the middle one.
    """

    model: str = "facebook/wav2vec2-base-960h"
    layers: Sequence[int] = ()
    #: The hub commit and each file's SHA-256. They are recorded on first use, and enforced after that.
    revision_: str = field(default="", init=False, repr=False)
    checksums_: Mapping[str, str] = field(default_factory=dict, init=False, repr=False)
    hop = 2

    def prepare(self) -> None:
        import torch
        from huggingface_hub import constants

        os.environ["HF_HUB_DISABLE_TELEMETRY"], constants.HF_HUB_DISABLE_TELEMETRY = "1", True
        os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"  # it would ask the hub to convert the repository
        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
        if self.device == "cuda" and not torch.cuda.is_available():
            raise UsageError("the encoder cannot run on 'cuda': torch finds no GPU on this machine")
        try:
            try:
                self._load_network(local_files_only=True)
            except OSError:
                self._load_network()
        except ModelError:
            raise
        except (OSError, ValueError) as error:
            cause = error
            while cause.__cause__:
                cause = cause.__cause__
            reasons = dict.fromkeys(str(each).strip().partition("\n")[0] for each in (error, cause))
            raise ModelError(f"cannot load the encoder '{self.model}': {' Cause: '.join(reasons)}") from error
        short, long = (self._compute_hidden_states(np.zeros(seconds * RATE, np.float32)) for seconds in (1, 3))
        self._layers = list(self.layers) or [len(short) // 2]
        if not set(self._layers) <= set(range(len(short))):
            raise ModelError(f"'{self.model}' has layers 0 to {len(short) - 1}, not {self._layers}")
        extra_frame_count = len(long[-1]) - len(short[-1])
        # Whisper pads every input to one length, so that a longer one gives no more frames.
        self._stride = 2 * RATE / extra_frame_count if extra_frame_count else self._extractor.n_samples / len(short[-1])

    def extract(self, audio: np.ndarray) -> np.ndarray:
        states, step = self._compute_hidden_states(audio), SAMPLES_PER_TICK * self.hop
        nearest = ((np.arange(len(audio) // step) + 0.5) * step / self._stride).astype(int)
        frames = [states[layer].take(nearest, axis=0, mode="clip") for layer in self._layers]
        return np.hstack([(x - x.mean(1, keepdims=True)) / (x.std(1, keepdims=True) + 1e-5) for x in frames])

    def _load_network(self, **options: Any) -> None:
        from transformers import AutoFeatureExtractor, AutoModel
        from transformers.utils import cached_file

        is_local = Path(self.model).is_dir()
        options["revision"] = self.revision_ or "main"
        directory = Path(self.model) if is_local else Path(cached_file(self.model, "config.json", **options)).parent
        options["trust_remote_code"] = False
        self._extractor = AutoFeatureExtractor.from_pretrained(self.model, **options)
        if getattr(self._extractor, "sampling_rate", None) != RATE:
            raise ValueError(f"it is not a model of speech at {RATE} Hz")
        # Without attn_implementation, config.json could name a kernel to download and run.
        network = AutoModel.from_pretrained(self.model, attn_implementation="eager", **options).float()
        self._verify_files(directory)
        if not is_local:
            self.revision_ = directory.name  # the hub's cache is snapshots/<commit>/<name>
        self._network = (network.get_encoder() if network.config.is_encoder_decoder else network).to(self.device).eval()

    def _verify_files(self, directory: Path) -> None:
        weights = sorted(directory.glob("*model*.safetensors*")) or sorted(directory.glob("*model*.bin*"))
        files = filter(Path.is_file, [*(directory / name for name in _CONFIG_FILES), *weights])
        actual = {file.name: hash_file(file) for file in files}
        if self.checksums_ and actual != self.checksums_:
            name = min(name for name, _ in actual.items() ^ self.checksums_.items())
            raise ModelError(
                f"{directory / name} is not the encoder that the model was trained with: its SHA-256 is "
                f"{actual.get(name)}, expected {self.checksums_.get(name)}"
            )
        self.checksums_, self.source = actual, digest(actual)

    def _compute_hidden_states(self, audio: np.ndarray) -> list[np.ndarray]:
        import torch

        inputs = self._extractor(np.pad(audio, _PADDING), sampling_rate=RATE, return_tensors="pt").to(self.device)
        with torch.inference_mode():
            return [
                state[0].cpu().numpy() for state in self._network(**inputs, output_hidden_states=True).hidden_states
            ]


@hookimpl
def pyframe_features() -> dict[str, type[Feature]]:
    return {"transformers": TransformersEncoder}
