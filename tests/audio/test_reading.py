"""Decoding. The files are made by libsndfile or FFmpeg's encoders from a known signal."""

import io
import struct
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyframe._utils.errors import InputError, UsageError
from pyframe.audio.reading import RATE, read_audio, read_utterance
from pyframe.records.utterance import Interval, Utterance
from tests.audio.audio_files import EXAMPLES, LOSSY, SPEECH, encode_lossy, encode_pcm


def make_tones(rate, seconds=1.0):
    time = np.arange(round(rate * seconds)) / rate
    return sum(0.2 * np.sin(2 * np.pi * hertz * time) for hertz in (220, 1370, 3100))


def compute_max_correlation(samples, expected, lags=range(1)):
    size = min(len(samples), len(expected)) - max(lags)
    return max(np.corrcoef(samples[lag : lag + size], expected[:size])[0, 1] for lag in lags)


@pytest.mark.parametrize(
    "kind",
    [f"WAV {subtype}" for subtype in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")]
    + [f"{format} PCM_16" for format in ("RF64", "W64", "FLAC", "NIST", "AIFF", "CAF", "AU")]
    + ["WAVEX PCM_24", "FLAC PCM_24"],
)
def test_lossless_copies_give_the_same_samples_for_any_suffix(kind, tmp_path):
    path = tmp_path / "café 100%d.MP3"
    path.write_bytes(encode_pcm(SPEECH, RATE, *kind.split()))
    samples = read_audio(path)
    assert samples.dtype == np.float32 and samples.flags.writeable
    np.testing.assert_array_equal(samples, SPEECH)


@pytest.mark.parametrize("kind", ["WAV PCM_U8", "WAV ULAW", "WAV IMA_ADPCM", "NIST ULAW", "OGG VORBIS"])
def test_low_bit_depth_copies_correlate_with_the_source(kind):
    assert compute_max_correlation(read_audio(encode_pcm(SPEECH, RATE, *kind.split())), SPEECH) > 0.98


@pytest.mark.parametrize("kind", LOSSY)
def test_lossy_copies_correlate_with_the_source(kind):
    samples = read_audio(encode_lossy(SPEECH, *LOSSY[kind]))
    states_delay = kind in ("mp3", "m4a", "opus", "webm", "browser webm")
    assert abs(len(samples) - len(SPEECH)) < 0.06 * RATE
    assert compute_max_correlation(samples, SPEECH, range(1) if states_delay else range(335, 405)) > 0.9


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 48000, 96000])
def test_resampling_preserves_the_waveform(rate):
    for samples in read_audio(encode_pcm(make_tones(rate), rate)), read_audio(make_tones(rate), rate):
        assert len(samples) == RATE
        np.testing.assert_allclose(samples[200:-200], make_tones(RATE)[200:-200], atol=2e-3)


def test_resampling_does_not_alias():
    tone = np.sin(2 * np.pi * 11000 * np.arange(48000) / 48000)
    assert np.abs(read_audio(tone, 48000)[200:-200]).max() < 1e-3


@pytest.mark.parametrize("gains", [(1, 1), (1, 0), (0, 1), (1, -1), (0, 0, 1, 0, 0, 0), (1,) * 10])
def test_channels_mix_to_the_mono_recording(gains):
    channels = SPEECH[:, None] * np.float32(gains)
    for samples in read_audio(encode_pcm(channels)), read_audio(channels, RATE), read_audio(channels.T, RATE):
        np.testing.assert_allclose(samples, SPEECH, atol=1e-6)


def test_one_speaker_on_each_channel_keeps_both():
    silence = np.zeros_like(SPEECH)
    samples = read_audio(np.stack([np.r_[SPEECH, silence], np.r_[silence, SPEECH]]), RATE)
    np.testing.assert_allclose(samples, np.r_[SPEECH, SPEECH] / 2, atol=1e-6)


def test_concatenated_files_with_different_rates_are_fully_decoded():
    bare = {"write_xing": "0", "id3v2_version": "0"}
    data = encode_lossy(SPEECH, "mp3", "libmp3lame", 44100, bare) + encode_lossy(
        SPEECH, "mp3", "libmp3lame", 32000, bare, "stereo"
    )
    assert len(read_audio(data)) == pytest.approx(2 * len(SPEECH), rel=0.05)


def test_all_source_types_give_the_same_samples():
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    path, whole = EXAMPLES / "rabbit.wav", (SPEECH * 32768).astype(np.int16)
    used = io.BytesIO()
    used.write(path.read_bytes())
    with path.open("rb") as file:
        for source in str(path), path.read_bytes(), file, used, Pipe(path.read_bytes()):
            np.testing.assert_array_equal(read_audio(source), SPEECH)
        assert not file.closed
    for array in whole, whole.astype(np.int32) << 16, whole.tolist(), SPEECH.astype(">f8"), SPEECH[None]:
        np.testing.assert_array_equal(read_audio(array, RATE), SPEECH)
    assert read_audio(np.uint8([0, 128, 192]), RATE).tolist() == [-1, 0, 0.5]


def test_invalid_arguments_are_rejected():
    with pytest.raises(UsageError, match="needs its rate"):
        read_audio(SPEECH)
    with pytest.raises(UsageError, match="not NoneType"):
        read_audio(None)
    with (EXAMPLES / "sun.wav").open() as file, pytest.raises(UsageError, match="'rb'"):
        read_audio(file)
    with pytest.raises(InputError, match="sample rate of 16 "):
        read_audio(SPEECH, 16)
    with pytest.raises(InputError, match="shape"):
        read_audio(np.zeros((80, 300)), RATE)


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize("count", [1, 5])
def test_a_few_samples_are_no_error(rate, count):
    for samples in read_audio(encode_pcm(np.zeros((count, 2)), rate)), read_audio(np.zeros(count), rate):
        assert len(samples) <= 2 * count


@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_a_streamed_wav_needs_no_length(length):
    data = bytearray(encode_pcm(SPEECH))
    data[4:8] = data[40:44] = struct.pack("<I", length)
    np.testing.assert_array_equal(read_audio(data), SPEECH)


def test_tags_in_any_encoding_are_skipped():
    data = encode_pcm(SPEECH)
    tag = b"LIST" + struct.pack("<I", 18) + b"INFOINAM" + struct.pack("<I", 6) + b"caf\xe9\0\0"
    np.testing.assert_array_equal(read_audio(data[:36] + tag + data[36:]), SPEECH)
    np.testing.assert_array_equal(read_audio(encode_pcm(SPEECH, format="FLAC") + b"TAG" + bytes(125)), SPEECH)
    mp3 = encode_lossy(SPEECH, "mp3", "libmp3lame", 44100, {"id3v2_version": "0"})
    two_megabytes = b"ID3\3\0\0\1\0\0\0" + bytes(1 << 21)
    np.testing.assert_array_equal(read_audio(two_megabytes + mp3 + b"TAG" + bytes(125)), read_audio(mp3))


@pytest.mark.parametrize(
    "kind", ["WAV", "WAVEX", "RF64", "W64", "CAF", "AU", "FLAC", "NIST", "AIFF", "mp3", "m4a", "opus", "webm"]
)
def test_a_truncated_file_is_an_error(kind):
    data = encode_lossy(SPEECH, *LOSSY[kind]) if kind in LOSSY else encode_pcm(SPEECH, format=kind)
    with pytest.raises(InputError, match="cut short"):
        read_audio(data[: len(data) * 2 // 3])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (encode_pcm(SPEECH[:0]), "empty"),
        (encode_pcm(SPEECH, 3), "sample rate of 3 "),
        (encode_pcm(SPEECH)[:30], "cut short"),
        (encode_pcm(SPEECH)[:44], "cut short"),
        (b"the red rabbit runs fast\n" * 50, "not audio"),
        (np.random.default_rng(0).bytes(20000), "not audio"),
        (encode_pcm(np.r_[SPEECH, np.nan], subtype="FLOAT"), "NaN"),
        (encode_pcm(np.r_[SPEECH, np.inf, SPEECH], 44100, subtype="FLOAT"), "NaN"),
    ],
    ids=range(9),
)
def test_errors_name_the_file_and_the_cause(data, cause, tmp_path):
    (tmp_path / "clip.wav").write_bytes(data)
    with pytest.raises(InputError, match=rf"clip\.wav: .*{cause}"):
        read_audio(tmp_path / "clip.wav")


def test_missing_files_and_directories_are_errors(tmp_path):
    with pytest.raises(InputError, match=r"gone\.wav: no such file"):
        read_audio(tmp_path / "gone.wav")
    with pytest.raises(InputError, match="a directory"):
        read_audio(tmp_path)


def test_playlists_are_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("real.wav").write_bytes(encode_pcm(SPEECH))
    Path("list.wav").write_text("ffconcat version 1.0\nfile real.wav\n")
    with pytest.raises(InputError, match="not audio"):
        read_audio("list.wav")
    with pytest.raises(InputError, match="no such file"):
        read_audio("concat:real.wav")


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "NIST", "mp3", "m4a", "opus", "webm", "browser webm"])
def test_an_interval_equals_the_slice_of_the_full_decode(kind):
    long = np.tile(SPEECH, 3)
    data = encode_lossy(long, *LOSSY[kind]) if kind in LOSSY else encode_pcm(long, format=kind)
    whole = read_audio(data)
    for start, end in (0.5, 1.5), (5.5, 6.5), (5.5, None):
        part, expected = read_audio(data, start=start, end=end), whole[int(start * RATE) : end and int(end * RATE)]
        if kind in LOSSY:  # WebM's clock ticks in milliseconds
            assert abs(len(part) - len(expected)) <= 16
            assert (
                max(
                    compute_max_correlation(part, expected, range(17)),
                    compute_max_correlation(expected, part, range(17)),
                )
                > 0.97
            )
        else:
            np.testing.assert_array_equal(part, expected)
    for start, end in (7.0, 9.0), (8.5, None), (500.0, 501.0):
        with pytest.raises(InputError, match="past the end"):
            read_audio(data, start=start, end=end)


def write_silent_wav(path, seconds, rate=RATE, channels=1):
    size = seconds * rate * channels * 2
    with path.open("wb") as file:
        file.write(encode_pcm(np.zeros((0, channels)), rate)[:40] + struct.pack("<I", size))
        file.truncate(44 + size)
    return path


def test_a_file_over_the_limit_is_rejected_but_its_intervals_are_read_by_seeking(tmp_path):
    class CountingFile(io.FileIO):
        count = 0

        def read(self, size=-1):
            self.count += len(data := super().read(size))
            return data

    with CountingFile(write_silent_wav(tmp_path / "long.wav", 5 * 3600, 1000)) as file:
        assert len(read_audio(file, start=17000, end=17002)) == 2 * RATE
        with pytest.raises(InputError, match="limit of 4 hours"):
            read_audio(file)
        assert file.count < 1e6


def test_memory_stays_near_that_of_the_output(tmp_path):
    path = write_silent_wav(tmp_path / "long.wav", 600, channels=2)
    tracemalloc.start()
    samples = read_audio(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(samples) == 600 * RATE and peak < 1.8 * samples.nbytes


def test_an_estimated_duration_does_not_reject_a_file(monkeypatch):
    data = encode_lossy(np.r_[np.zeros(RATE, np.float32), SPEECH], *LOSSY["aac"])
    whole = read_audio(data)
    with av.open(io.BytesIO(data)) as container:
        assert container.duration / av.time_base > 5
    monkeypatch.setattr("pyframe.audio.reading.MAX_HOURS", 5 / 3600)
    assert len(read_audio(data)) == len(whole)
    monkeypatch.setattr("pyframe.audio.reading.MAX_HOURS", 3 / 3600)
    with pytest.raises(InputError, match="limit"):
        read_audio(data)


def test_threads_get_the_same_samples():
    path = EXAMPLES / "corpus" / "clips" / "s01.opus"
    with ThreadPoolExecutor(8) as pool:
        assert {samples.tobytes() for samples in pool.map(read_audio, [path] * 16)} == {read_audio(path).tobytes()}


def test_read_utterance_applies_the_interval_and_checks_labels():
    path = EXAMPLES / "rabbit.wav"
    np.testing.assert_array_equal(read_utterance(Utterance("u", path, start=0.5, end=1.0)), SPEECH[8000:16000])
    with pytest.raises(InputError, match="no good"):
        read_utterance(Utterance("u", path, problem="no good"))
    with pytest.raises(InputError, match=r"'fast'.* 2 to 9 s runs past the end"):
        read_utterance(Utterance("u", path, word_times=(Interval("fast", 2.0, 9.0),)))


SEEDS = [encode_pcm(SPEECH[:4000], format=kind) for kind in ("WAV", "FLAC", "NIST", "AIFF")]
SEEDS += [encode_lossy(SPEECH[:4000], *LOSSY[kind]) for kind in ("mp3", "m4a", "opus", "webm")]


@given(st.sampled_from(SEEDS), st.dictionaries(st.integers(-300, 300), st.integers(0, 255)), st.sampled_from([0, 3]))
def test_damaged_files_give_samples_or_an_input_error(data, changes, start):
    data = bytearray(data)
    for index, byte in changes.items():
        data[index] = byte
    try:
        samples = read_audio(data, start=start)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert samples.ndim == 1 and np.isfinite(samples).all()


def test_real_recordings_are_decoded_at_other_rates_and_depths(corpora):
    directory = corpora / "formats" / "praatio"
    samples = read_audio(directory / "bobby.wav")
    for name in "bobby_16bit_16khz_2ch.wav", "bobby_32bit_48khz.wav":
        assert compute_max_correlation(read_audio(directory / name), samples) > 0.99


def test_a_channel_is_read_alone(tmp_path):
    channels = np.stack([SPEECH, SPEECH[::-1]], axis=1)
    (path := tmp_path / "stereo.wav").write_bytes(encode_pcm(channels))
    for index in 0, 1:
        np.testing.assert_array_equal(read_utterance(Utterance("u", path, channel=index)), channels[:, index])
        np.testing.assert_array_equal(read_audio(channels.T, RATE, channel=index), channels[:, index])
        resampled = read_audio(encode_pcm(channels, 8000), channel=index)
        np.testing.assert_allclose(resampled, read_audio(channels[:, index], 8000), atol=1e-4)
    for source in path, channels:
        with pytest.raises(InputError, match=r"channel 2 .* channel count is 2"):
            read_audio(source, RATE, channel=2)
    with pytest.raises(UsageError, match="channel must be"):
        read_audio(path, channel=-1)
    with pytest.raises(InputError, match="65 channels"):
        read_audio(encode_pcm(np.zeros((100, 65))))


@pytest.mark.parametrize("source", [SPEECH, encode_pcm(SPEECH), encode_pcm(SPEECH, format="FLAC")], ids=range(3))
def test_an_interval_may_end_half_a_second_past_the_audio(source):
    duration = len(SPEECH) / RATE
    np.testing.assert_array_equal(read_audio(source, RATE, start=1, end=duration + 0.5), SPEECH[RATE:])
    with pytest.raises(InputError, match="past the end"):
        read_audio(source, RATE, start=1, end=duration + 0.51)


@pytest.mark.parametrize("time", [1e308, 10**400, 1e15, 9e8, -1, np.nan, np.inf, -np.inf], ids=range(8))
@pytest.mark.parametrize("name", ["start", "end"])
def test_an_out_of_range_time_is_a_one_line_input_error(name, time):
    for source in SPEECH, *SEEDS:
        with pytest.raises(InputError, match=r"\A.{20,150}\Z"):
            read_audio(source, RATE, **{name: time})


def encode_shorten_sphere(samples, coding="pcm"):
    """Encode int16 `(samples, channels)` as shorten version 2 (Robinson, 1994), with first-order prediction."""

    def encode_unsigned(value, width):
        return "0" * (value >> width) + "1" + (f"{value % 2**width:0{width}b}" if width else "")

    def encode_long(value):
        return encode_unsigned(value.bit_length(), 2) + encode_unsigned(value, value.bit_length())

    # The sample type (5 is little-endian int16), channels, block size, LPC order, mean count and skipped bytes.
    bits = [encode_long(value) for value in (5, samples.shape[1], 256, 0, 0, 0)]
    residuals = np.diff(samples.astype(int), axis=0, prepend=0)
    for index in range(0, len(samples), 256):
        block = residuals[index : index + 256]
        if len(block) < 256:
            bits += encode_unsigned(5, 2), encode_long(len(block))  # BLOCKSIZE
        for channel in block.T.tolist():
            bits += encode_unsigned(1, 2), encode_unsigned(9, 3)  # DIFF1, and the Rice parameter minus 1
            bits += [encode_unsigned(2 * value if value >= 0 else -2 * value - 1, 10) for value in channel]
    stream = "".join(bits) + encode_unsigned(4, 2)  # QUIT
    stream += "0" * (-len(stream) % 32)
    header = (
        f"NIST_1A\n   1024\nchannel_count -i {samples.shape[1]}\nsample_count -i {len(samples)}\n"
        f"sample_rate -i {RATE}\nsample_n_bytes -i 2\nsample_byte_format -s2 01\n"
        f"sample_coding -s{len(coding) + 23} {coding},embedded-shorten-v2.00\nend_head\n"
    )
    return header.encode().ljust(1024) + b"ajkg\2" + int(stream, 2).to_bytes(len(stream) // 8)


@pytest.mark.parametrize("channel_count", [1, 2])
def test_sphere_with_shorten_is_lossless(channel_count):
    expected = np.tile(SPEECH, 3)
    channels = (np.stack([expected[::-1], expected], axis=1)[:, -channel_count:] * 32768).astype(np.int16)
    data, channel = encode_shorten_sphere(channels), channel_count - 1
    np.testing.assert_array_equal(read_audio(data, channel=channel), expected)
    np.testing.assert_array_equal(read_audio(data, start=5.5, end=6.5, channel=channel), expected[88000:104000])
    with pytest.raises(InputError, match="cut short"):
        read_audio(data[: len(data) // 2])
    with pytest.raises(InputError, match="sph2pipe"):
        read_audio(encode_shorten_sphere(channels[:300], "ulaw"))
