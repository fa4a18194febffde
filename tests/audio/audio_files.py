"""Encodes a known signal with libsndfile or FFmpeg, for the audio tests."""

import io
from pathlib import Path

import av
import soundfile

from pyframe._utils.clock import RATE

EXAMPLES = Path(__file__).parents[2] / "examples"
SPEECH = soundfile.read(EXAMPLES / "rabbit.wav", dtype="float32")[0]

LOSSY = {
    "mp3": ("mp3", "libmp3lame", 44100, {}),
    "m4a": ("ipod", "aac", 44100, {}),
    "opus": ("ogg", "libopus", 48000, {}),
    "webm": ("webm", "libopus", 48000, {}),
    "browser webm": ("webm", "libopus", 48000, {"live": "1"}),
    "browser mp4": ("mp4", "aac", 48000, {"movflags": "frag_keyframe+empty_moov"}),
    "mp3 without a header": ("mp3", "libmp3lame", 44100, {"write_xing": "0"}),
    "aac": ("adts", "aac", 44100, {}),
}


def encode_pcm(samples, rate=RATE, format="WAV", subtype="PCM_16"):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format=format, subtype=subtype)
    return file.getvalue()


def encode_lossy(samples, format, codec, rate, options, layout="mono"):
    file = io.BytesIO()
    with av.open(file, "w", format=format, container_options=options) as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return file.getvalue()
