"""Synthesizes speech with Piper's voices on ONNX Runtime. Text becomes IPA through the `espeak-ng` program."""

import hashlib
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime

from pyframe.builtin.features.hub import find_model_files

REPOSITORY = "rhasspy/piper-voices"
#: Piper's symbols for the start and the end of an utterance, and the padding that follows every other symbol.
START, END, PADDING = "^", "$", "_"
#: Silence on each side of a clip, as a recording has. Piper starts speaking at its first sample.
MARGIN_SECONDS = 0.25


class PiperVoice:
    """The voice `name`, such as "en_GB-cori-high". Its audio is cached in `cache_directory`."""

    def __init__(self, name: str, cache_directory: Path) -> None:
        self.name, self._cache_directory = name, cache_directory
        self._model_file = f"{name[:2]}/{name.replace('-', '/')}/{name}.onnx"
        self._config = json.loads(find_model_files(REPOSITORY, [f"{self._model_file}.json"])[0].read_bytes())
        self.sampling_rate: int = self._config["audio"]["sample_rate"]

    def transcribe_text(self, text: str) -> str:
        """Return the IPA of the sentence or word `text`, in the eSpeak dialect that the voice was trained on."""
        command = ["espeak-ng", "-q", "--ipa", "-v", self._config["espeak"]["voice"]]
        output = subprocess.run(command, input=text, capture_output=True, check=True, encoding="utf-8").stdout
        return re.sub(r"\s*\n\s*", ", ", output.strip()) + "."  # eSpeak prints one clause per line

    def synthesize_clips(self, transcriptions: list[str]) -> list[np.ndarray]:
        """Return the samples, shape (samples,) at `sampling_rate`, of each IPA string in `transcriptions`."""
        key = hashlib.sha256(json.dumps([transcriptions, MARGIN_SECONDS]).encode()).hexdigest()[:16]
        path = self._cache_directory / f"{self.name}-{key}.npz"
        if not path.exists():
            onnxruntime.set_seed(0)  # the model draws noise, from a generator that is seeded with its session
            options = onnxruntime.SessionOptions()
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            session = onnxruntime.InferenceSession(find_model_files(REPOSITORY, [self._model_file])[0], options)
            clips = [self._synthesize_clip(session, transcription) for transcription in transcriptions]
            self._cache_directory.mkdir(parents=True, exist_ok=True)
            np.savez(partial_path := path.with_suffix(".partial.npz"), *clips)
            partial_path.replace(path)
        with np.load(path) as archive:
            return list(archive.values())

    def _synthesize_clip(self, session: onnxruntime.InferenceSession, transcription: str) -> np.ndarray:
        symbols = PADDING.join([START, *transcription, END])
        ids = [symbol_id for symbol in symbols for symbol_id in self._config["phoneme_id_map"][symbol]]
        scales = [self._config["inference"][name] for name in ("noise_scale", "length_scale", "noise_w")]
        inputs = {
            "input": np.array([ids], np.int64),
            "input_lengths": np.array([len(ids)], np.int64),
            "scales": np.array(scales, np.float32),
        }
        return np.pad(session.run(None, inputs)[0].ravel(), round(MARGIN_SECONDS * self.sampling_rate))
