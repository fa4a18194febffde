"""Fuzzes pyframe's audio header parsers, and the code that acts on what FFmpeg reads from a header.

    python fuzz/fuzz_audio_headers.py -max_total_time=600 [CORPUS_DIRECTORY]

Arguments go to libFuzzer. The seeds are encoded at start-up. Any exception other than PyframeError is a failure.
"""

import io
from collections.abc import Iterator
from contextlib import suppress

import atheris
import av
import numpy as np
import soundfile
from runner import run_fuzzer

with atheris.instrument_imports(include=["pyframe"]):
    from pyframe._utils.errors import PyframeError
    from pyframe.audio import decoding, pipes, truncation
    from pyframe.audio import reading as audio

#: Low limits keep each input fast, and send a small pipe through the code for large ones.
audio.MAX_HOURS = 20 / 3600
pipes._MAX_IN_MEMORY_BYTES = 64
decoding._MIN_SCAN_BYTES = 0
SAMPLING_RATE = 8000


class Pipe(io.BytesIO):
    """Bytes that can only be read in order."""

    def seekable(self) -> bool:
        return False


def generate_seeds() -> Iterator[bytes]:
    """Yield a short tone in each container that pyframe parses or treats specially."""
    tone = (0.3 * np.sin(np.arange(800) / 3)).astype(np.float32)
    for format in "WAV", "WAVEX", "RF64", "W64", "CAF", "AU", "AIFF", "NIST", "FLAC":
        soundfile.write(file := io.BytesIO(), tone[:200], SAMPLING_RATE, format=format, subtype="PCM_16")
        yield file.getvalue()
    for format, codec, options in [
        ("mp3", "libmp3lame", {}),
        ("adts", "aac", {}),
        ("ipod", "aac", {}),
        ("mp4", "aac", {"movflags": "frag_keyframe+empty_moov"}),
        ("ogg", "libopus", {}),
        ("webm", "libopus", {}),
        ("webm", "libopus", {"live": "1"}),
    ]:
        with av.open(file := io.BytesIO(), "w", format=format, container_options=options) as container:
            stream = container.add_stream(codec, rate=SAMPLING_RATE, layout="mono")
            frame = av.AudioFrame.from_ndarray(tone[None], format="flt", layout="mono")
            frame.sample_rate, frame.pts = SAMPLING_RATE, 0
            container.mux([*stream.encode(frame), *stream.encode(None)])
        yield file.getvalue()


def fuzz_input(data: bytes) -> None:
    """Parse the headers of `data`, then read it as a file, as an interval and as a pipe."""
    truncation.is_truncated(io.BytesIO(data))
    truncation.has_frame_count(io.BytesIO(data))
    for source, start in (data, 0.0), (data, 3.0), (Pipe(data), 0.0):
        with suppress(PyframeError):
            samples = audio.read_audio(source, start=start)
            assert samples.ndim == 1 and samples.dtype == np.float32 and np.isfinite(samples).all()


if __name__ == "__main__":
    run_fuzzer(fuzz_input, generate_seeds())
