"""Make the synthetic recordings in examples/ with Piper's public-domain voice en_US-ljspeech-medium.

Piper is no dependency of pyframe, so run this in an environment of its own:

    uv run --no-project --with piper-tts --with av --with huggingface-hub scripts/make_examples.py
"""

import json
import os
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import av
import numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

EXAMPLES = Path(__file__).parent.parent / "examples"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SAMPLING_RATE = 16000
MARGIN_SECONDS = 0.2  # seconds of silence on each side

#: Four variants of one voice: Piper's `length_scale`, and the factor on pitch and formants.
SPEAKERS = {
    "synthetic-plain": (1.1, 1.0),
    "synthetic-slow": (1.35, 0.96),
    "synthetic-low": (1.1, 0.88),
    "synthetic-high": (1.1, 1.12),
}

#: Together they contain all 39 phones of US English.
SENTENCES = [
    "The boy found a shiny coin under the bridge.",
    "She usually chooses yellow shoes.",
    "Three thin goats jumped over the gate.",
    "My brother took a good look at the map.",
    "We saw five ducks swimming in the pool.",
    "Please pour the orange juice into a jug.",
    "The teacher will measure each child.",
    "A brown cow is eating behind the house.",
    "Thank you both for the birthday present.",
    "Her voice was very soft and calm.",
    "The zebra ran through the long grass.",
    "Put the wooden toys back in the box.",
    "They found the treasure on the beach.",
    "I think the judge has a huge dog.",
    "Father should wash the dirty dishes.",
    "How much noise does a lion make?",
    "The young king sang a happy song.",
    "Seven children watch television together.",
    "Joy could push the heavy wagon.",
    "Your mouth and teeth are clean now.",
    "It was a pleasure to catch that fish.",
    "The small bird flew south in June.",
    "George baked a chocolate cake for us.",
    "Show me how you boil an egg.",
]


def synthesize_speech(voice: PiperVoice, text: str, length_scale: float, pitch: float = 1.0) -> av.AudioFrame:
    """Synthesize `text` deterministically. `pitch` scales the playback rate, and the duration is compensated."""
    settings = SynthesisConfig(length_scale=length_scale * pitch, noise_scale=0.0, noise_w_scale=0.0, volume=0.7)
    speech = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text, settings)])
    rate = round(voice.config.sample_rate * pitch / 50) * 50
    samples = np.pad(speech, round(MARGIN_SECONDS * rate)).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate = rate
    return frame


def write_audio(frame: av.AudioFrame, path: Path) -> None:
    """Write a 16-bit WAV or an Opus file, by the suffix of `path`."""
    with av.open(path, "w", options={"fflags": "+bitexact"}) as container:
        if path.suffix == ".wav":
            stream = container.add_stream("pcm_s16le", rate=SAMPLING_RATE, layout="mono")
        else:
            stream = container.add_stream("libopus", rate=SAMPLING_RATE, layout="mono", bit_rate=32000)
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def main() -> None:
    model, config = (hf_hub_download("rhasspy/piper-voices", name) for name in (VOICE, f"{VOICE}.json"))
    voice = PiperVoice.load(model, config)
    write_audio(synthesize_speech(voice, "The red rabbit runs fast.", 1.15), EXAMPLES / "rabbit.wav")
    # Phones, not spelling. Asked for æ here, this voice says a high vowel (F1 near 450 Hz); asked for a, it says æ.
    write_audio(synthesize_speech(voice, "[[ðə ɹˈɛd wˈabɪt ɹˈʌnz fˈaæst.]]", 1.15), EXAMPLES / "wabbit.wav")
    write_audio(synthesize_speech(voice, "Sun.", 1.15), EXAMPLES / "sun.wav")

    corpus = EXAMPLES / "corpus"
    (corpus / "clips").mkdir(parents=True, exist_ok=True)
    with (corpus / "manifest.jsonl").open("w", encoding="utf-8", newline="") as manifest:
        for index, text in enumerate(SENTENCES):
            name, speaker = f"s{index + 1:02}", list(SPEAKERS)[index % len(SPEAKERS)]
            audio = f"clips/{name}.opus"
            write_audio(synthesize_speech(voice, text, *SPEAKERS[speaker]), corpus / audio)
            print(json.dumps({"id": name, "audio": audio, "text": text, "speaker": speaker}), file=manifest)


if __name__ == "__main__":
    main()
