"""Pipes, FIFOs and commands as audio: the same samples and the same limits as a file."""

import io
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, repeat
from pathlib import Path

import numpy as np
import pytest

from pyframe._utils.errors import InputError
from pyframe.audio import pipes
from pyframe.audio.reading import RATE, read_audio, read_utterance
from pyframe.records.utterance import Utterance
from tests.audio.audio_files import LOSSY, SPEECH, encode_lossy, encode_pcm

PCM = encode_pcm(SPEECH)[44:]
STREAMED_WAV_HEADER = encode_pcm(SPEECH)[:40] + b"\xff" * 4
MP3_FRAMES = encode_lossy(SPEECH, "mp3", "libmp3lame", 44100, {"write_xing": "0", "id3v2_version": "0"})
requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs FIFOs, a POSIX shell and RLIMIT_DATA")


class Pipe(io.RawIOBase):
    """Gives `header`, then `body` without end. Reads may be short, as they are from a real pipe."""

    def __init__(self, header, body=b""):
        self.chunks, self.chunk, self.byte_count = chain([header], repeat(body)), io.BytesIO(), 0

    def read(self, size):
        if size and not (data := self.chunk.read(size)):
            self.chunk = io.BytesIO(next(self.chunks))
            data = self.chunk.read(size)
        self.byte_count += len(data) if size else 0
        assert self.byte_count < 2**27
        return data if size else b""


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(pipes, "_MAX_IN_MEMORY_BYTES", 1000)
    monkeypatch.setattr(pipes, "MAX_BYTES_WITHOUT_PACKET", 2**21)
    monkeypatch.setattr(pipes, "MAX_PIPE_BYTES", 2**24)
    monkeypatch.setattr("pyframe.audio.reading.MAX_HOURS", 60 / 3600)


@pytest.mark.parametrize("kind", ["WAV", "RF64", "W64", "CAF", "AU", "FLAC", "NIST", "AIFF", *LOSSY])
def test_a_pipe_spooled_to_disk_gives_the_samples_of_the_file(kind, small_limits):
    speech = np.tile(SPEECH, 4)
    data = encode_lossy(speech, *LOSSY[kind]) if kind in LOSSY else encode_pcm(speech, format=kind)
    np.testing.assert_array_equal(read_audio(Pipe(data)), read_audio(data))


@pytest.mark.parametrize(
    ("header", "body", "cause"),
    [
        (STREAMED_WAV_HEADER, PCM, "longer than the limit"),
        (MP3_FRAMES, MP3_FRAMES, "longer than the limit"),
        (encode_lossy(SPEECH, *LOSSY["aac"]),) * 2 + ("longer than the limit",),
        (encode_lossy(SPEECH, *LOSSY["opus"]), bytes(2**16), "not audio"),
        (encode_lossy(SPEECH, *LOSSY["browser webm"]), bytes(2**16), "not audio"),
        (encode_pcm(SPEECH), b"y\n" * 2**15, "not audio"),
        (MP3_FRAMES, bytes(2**16), "not audio"),
        (b"y\n", b"y\n" * 2**15, "not audio"),
        (encode_lossy(SPEECH, *LOSSY["m4a"]), bytes(2**16), "larger than the limit"),
    ],
    ids=range(9),
)
@pytest.mark.parametrize("end", [None, 1e6])
def test_an_endless_pipe_is_rejected(header, body, cause, end, small_limits):
    with pytest.raises(InputError, match=cause):
        read_audio(Pipe(header, body), end=end)


def test_an_interval_of_a_pipe_over_the_limit_is_read(small_limits):
    samples = read_audio(Pipe(STREAMED_WAV_HEADER, PCM), start=100, end=101)
    np.testing.assert_array_equal(samples, np.tile(SPEECH, 50)[100 * RATE : 101 * RATE])


def test_a_read_error_of_a_pipe_is_not_its_end(small_limits):
    class FailingPipe(Pipe):
        def read(self, size):
            if self.byte_count > 200_000:
                raise OSError(5, "Input/output error")
            return super().read(size)

    with pytest.raises(InputError, match="input/output error"):
        read_audio(FailingPipe(STREAMED_WAV_HEADER, PCM))


@requires_linux
def test_a_fifo_is_read(tmp_path):
    os.mkfifo(path := tmp_path / "fifo.wav")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(path.write_bytes, STREAMED_WAV_HEADER + PCM)
        np.testing.assert_array_equal(read_audio(path), SPEECH)


@requires_linux
def test_only_the_end_of_a_commands_standard_error_is_kept():
    command = "head -c 50000000 /dev/zero >&2; printf '\\nthe cause\\n' >&2; exit 3"
    with pytest.raises(InputError, match=r"status 3: the cause\Z"):
        read_utterance(Utterance("u", Path("unused"), command=command))


@requires_linux
def test_endless_sources_are_rejected_at_the_real_limits_under_a_memory_cap(tmp_path):
    (header := tmp_path / "header").write_bytes(encode_pcm(SPEECH, 8000, subtype="PCM_U8")[:40] + b"\xff" * 4)
    program = """
import resource, sys
from pathlib import Path
from pyframe._utils.errors import InputError
from pyframe.audio.reading import read_utterance
from pyframe.records.utterance import Utterance

resource.setrlimit(resource.RLIMIT_DATA, (400_000_000, 400_000_000))
for command in None, "yes", sys.argv[1]:
    try:
        read_utterance(Utterance("u", Path("/dev/zero"), command=command))
    except InputError as error:
        print(error)
"""
    arguments = [sys.executable, "-c", program, f"cat {shlex.quote(str(header))} /dev/zero"]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.run(arguments, env=environment, capture_output=True, text=True, check=True, timeout=120).stdout
    device, text, wav = output.splitlines()
    assert "not audio" in device and "not audio" in text and "limit of 4 hours" in wav
