"""Containers with timestamps: gaps, delayed audio, and several audio tracks."""

import io
import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pytest
from scipy.signal import correlate, resample_poly

from pyframe._utils.errors import InputError
from pyframe.audio.reading import RATE, read_audio
from tests.audio.audio_files import LOSSY, SPEECH, encode_lossy

TRIPLE_SPEECH = np.tile(SPEECH, 3)


def retime_packets(kind, get_shift, samples=TRIPLE_SPEECH, with_video=False):
    """Encode `samples`, adding `get_shift(time)` seconds to the timestamp of each packet."""
    format, _, _, options = LOSSY[kind]
    if format == "ogg":  # one packet per page, since only pages have timestamps
        options = {"page_duration": "20000"}
    file = io.BytesIO()
    with (
        av.open(io.BytesIO(encode_lossy(samples, *LOSSY[kind]))) as source,
        av.open(file, "w", format=format, container_options=options) as target,
    ):
        stream = target.add_stream_from_template(source.streams.audio[0])
        if with_video:
            add_video_track(target, "libvpx" if format == "webm" else "mpeg4")()
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.pts = packet.dts = packet.pts + round(get_shift(packet.pts * packet.time_base) / packet.time_base)
            packet.stream = stream
            target.mux(packet)
    return file.getvalue()


def add_video_track(container, codec):
    """Add the track, and return the function that writes its one frame."""
    stream = container.add_stream(codec, rate=25, width=16, height=16)
    frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
    frame.pts, frame.time_base = 0, Fraction(1, 25)
    return lambda: container.mux([*stream.encode(frame), *stream.encode(None)])


def assert_aligned(samples, expected):
    """Assert a correlation above 0.95 at a lag of up to 2 ms, since WebM's timestamps are in whole milliseconds."""
    # A seek can shift the resampler's phase by part of a sample, so lags are searched in quarter samples.
    samples, expected = (resample_poly(signal, 4, 1) for signal in (samples, expected))
    excerpt = expected[128:-256]
    lag = correlate(samples, excerpt, "valid").argmax()
    assert abs(lag - 128) <= 128 and np.corrcoef(samples[lag : lag + len(excerpt)], excerpt)[0, 1] > 0.95


@pytest.mark.parametrize("kind", ["webm", "browser webm", "m4a", "browser mp4", "opus"])
@pytest.mark.parametrize("gap", [0.25, 20])
def test_a_timestamp_gap_is_silence_in_the_full_decode_and_in_intervals(kind, gap):
    expected = read_audio(retime_packets(kind, lambda time: 0))
    data = retime_packets(kind, lambda time: gap if time >= 3 else 0)
    samples = read_audio(data)
    assert len(samples) - len(expected) == pytest.approx(gap * RATE, abs=32)
    np.testing.assert_array_equal(samples[: 2 * RATE], expected[: 2 * RATE])
    assert not samples[round(3.1 * RATE) : round((3 + gap) * RATE)].any()
    assert_aligned(samples[round((5.5 + gap) * RATE) :][:RATE], expected[round(5.5 * RATE) :][:RATE])
    for start, end in (2.5, 4 + gap), (3 + gap / 2, 4 + gap), (3.2 + gap, 4.2 + gap), (5.5 + gap, 6.5 + gap):
        interval = read_audio(data, start=start, end=end)
        assert len(interval) == round((end - start) * RATE)
        assert_aligned(interval[-RATE // 2 :], samples[: round(end * RATE)][-RATE // 2 :])
    # The timestamps on each side of the gap are rounded separately.
    assert_aligned(read_audio(data, start=2.2, end=4 + gap)[: RATE // 2], samples[round(2.2 * RATE) :][: RATE // 2])
    assert not read_audio(data, start=3.1, end=3 + gap).any()


def test_short_gaps_do_not_accumulate():
    expected = read_audio(retime_packets("browser webm", lambda time: 0))
    samples = read_audio(retime_packets("browser webm", lambda time: 0.04 * int(5 * time)))
    assert (len(samples) - len(expected)) / RATE == pytest.approx(0.04 * int(5 * len(expected) / RATE), abs=0.11)


def test_timestamp_jitter_and_a_constant_offset_change_no_sample():
    generator = np.random.default_rng(0)
    expected = read_audio(retime_packets("browser webm", lambda time: 0))
    for get_shift in (lambda time: generator.uniform(0, 0.018)), (lambda time: 100):
        np.testing.assert_array_equal(read_audio(retime_packets("browser webm", get_shift)), expected)


@pytest.mark.parametrize("gap", [5 * 3600, 10**8])
def test_a_gap_over_the_limit_is_rejected_without_allocating_it(gap):
    data = retime_packets("browser webm", lambda time: gap if time >= 3 else 0)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit of 4 hours"):
            read_audio(data)
        assert read_audio(data, start=gap + 2, end=gap + 4)[RATE:].any()
        assert not read_audio(data, start=100, end=102).any()
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", ["webm", "m4a"])
def test_audio_that_starts_after_its_video_keeps_its_delay(kind):
    samples = read_audio(data := retime_packets(kind, lambda time: 2, with_video=True))
    assert not samples[: round(1.9 * RATE)].any()
    assert_aligned(samples[round(7.5 * RATE) :][:RATE], TRIPLE_SPEECH[round(5.5 * RATE) :][:RATE])
    assert_aligned(read_audio(data, start=7.5, end=8.5), TRIPLE_SPEECH[round(5.5 * RATE) :][:RATE])


@pytest.mark.parametrize("format", ["matroska", "mp4"])
@pytest.mark.parametrize("default_index", [None, 0, 1])
def test_the_default_audio_track_is_read(format, default_index):
    tracks, file = [SPEECH, SPEECH[::-1].copy()], io.BytesIO()
    with av.open(file, "w", format=format) as container:
        write_video = add_video_track(container, "mpeg4")
        streams = [container.add_stream("flac", rate=RATE, layout="mono") for _ in tracks]
        if default_index is not None:
            streams[default_index].disposition = av.stream.Disposition.default
        write_video()
        for stream, samples in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
            frame.sample_rate, frame.pts = RATE, 0
            container.mux([*stream.encode(frame), *stream.encode(None)])
    np.testing.assert_array_equal(read_audio(file.getvalue()), tracks[default_index or 0])
