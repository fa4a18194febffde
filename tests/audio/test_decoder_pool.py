"""The reuse of a file's decoder across its intervals."""

import numpy as np
import pytest

from pyframe.audio import containers
from pyframe.audio.reading import read_audio
from tests.audio.audio_files import LOSSY, SPEECH, encode_lossy

KINDS = ["mp3", "mp3 without a header", "aac", "webm", "browser webm"]


@pytest.mark.parametrize("kind", KINDS)
def test_interval_does_not_depend_on_earlier_reads(kind, tmp_path):
    data = encode_lossy(np.tile(SPEECH, 5), *LOSSY[kind])
    (path := tmp_path / "long").write_bytes(data)
    for start, end in (7, 8), (3.3, 4), (8.5, None), (5, 5.5), (0.5, 1), (4, None), (0, None), (6.01, 7):
        assert np.array_equal(read_audio(path, start=start, end=end), read_audio(data, start=start, end=end))


@pytest.mark.parametrize("kind", ["mp3", "browser webm"])
def test_later_interval_does_not_read_the_file_again(kind, tmp_path, monkeypatch):
    (path := tmp_path / "long").write_bytes(encode_lossy(np.tile(SPEECH, 30), *LOSSY[kind]))
    sizes, read = [], containers.AnonymousFile.read
    monkeypatch.setattr(containers.AnonymousFile, "read", lambda self, size: sizes.append(size) or read(self, size))
    read_audio(path, start=50, end=51)
    first_size = sum(sizes)
    read_audio(path, start=45, end=46)
    assert sum(sizes) - first_size < first_size / 3


def test_replaced_file_is_read_anew(tmp_path):
    for gain, repeat_count in (1, 4), (-1, 5):
        (path := tmp_path / "long").write_bytes(
            data := encode_lossy(gain * np.tile(SPEECH, repeat_count), *LOSSY["mp3"])
        )
        assert np.array_equal(read_audio(path, start=5, end=6), read_audio(data, start=5, end=6))
