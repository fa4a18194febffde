"""Decoding and resampling, by FFmpeg through PyAV. Error messages leave the file name to the caller."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import IO

import av
import numpy as np

from pyframe._utils.errors import InputError
from pyframe.audio.containers import (
    NOT_AUDIO_MESSAGE,
    AnonymousFile,
    open_container,
    scan_packet_times,
    select_audio_stream,
)
from pyframe.audio.rates import check_sampling_rate
from pyframe.audio.truncation import has_frame_count, is_truncated

#: Formats whose header states the exact sample count.
_EXACT_LENGTH_FORMATS = ("flac", "nistsphere", "aiff", "au", "wv")
#: Formats of bare frames, whose duration FFmpeg estimates from the first frames' bit rate.
_ESTIMATED_LENGTH_FORMATS = ("mp3", "aac", "amr")
#: Formats that store timestamps, which can have gaps. The others' timestamps are derived from the sample count.
_TIMESTAMPED_FORMATS = ("matroska", "mov", "ogg")
#: Formats in which a seek reads all that precedes its target, unless the file has an index or was read before.
_UNINDEXED_FORMATS = (*_ESTIMATED_LENGTH_FORMATS, "matroska")
#: A smaller lag of the samples behind the timestamps is jitter or rounding. This is the default `min_hard_comp` of
#: FFmpeg's resampler, above which it too inserts silence.
_MIN_GAP_SECONDS = 0.1
#: Longer than any readable time, and short enough to be the length of an array view.
_MAX_GAP_SECONDS = 1e10
#: Seconds decoded before an interval, for the codec and the resampler to converge.
_PREROLL_SECONDS = 1.0
#: A smaller file that states no duration is not scanned for one: 4 hours of Opus at 6 kbit/s take 11 MB.
_MIN_SCAN_BYTES = 2**19


class Decoder:
    """Decodes the default audio track of a file, on the time axis that a player shows.

    Args:
        file: A seekable binary file, which the caller closes.
        is_complete: False for a prefix of a longer stream, which is not checked for truncation.
    """

    def __init__(self, file: IO[bytes], is_complete: bool = True) -> None:
        self._file, self._file_size = file, file.seek(0, io.SEEK_END)
        if self._file_size == 0:
            raise InputError("the file is empty")
        if is_complete and is_truncated(file):
            raise InputError("cut short: the file ends before its audio does")
        self._has_stated_length, self._reader = has_frame_count(file), AnonymousFile(file)
        self._open_stream()
        stream, container = self._stream, self._container
        #: The duration in seconds, from the header or estimated from the file size.
        self.duration: float | None = None
        if stream.duration and stream.time_base:
            self.duration = float(stream.duration * stream.time_base)
        elif container.duration and len(container.streams) == 1:
            self.duration = container.duration / av.time_base
        self._format = container.format.name.partition(",")[0]
        self._has_stated_length |= self._format in (*_EXACT_LENGTH_FORMATS, "mov")
        #: The timestamp of time 0, and the time at which the next samples begin, in seconds.
        self._origin: float | None = None
        self._position = 0.0

    def _open_stream(self) -> None:
        self._file.seek(0)
        header = self._file.read(1024)
        self._file.seek(0)
        if header.startswith(b"NIST_1A") and b"law,embedded-shorten" in header:
            raise InputError("SPHERE with µ-law or A-law samples in shorten is not read; convert it with sph2pipe")
        try:
            self._container = open_container(self._reader)
        except av.FFmpegError:
            raise InputError("cut short or damaged" if header[4:8] == b"ftyp" else NOT_AUDIO_MESSAGE) from None
        try:
            self._stream = select_audio_stream(self._container)
            if self._stream.codec_context is None:
                raise InputError("the audio track has an unsupported codec, or its header is damaged")
        except InputError:
            self.close()
            raise
        self._frames = self._decode_frames()
        self._last_frame: av.AudioFrame | None = None
        self._has_seeked = False

    def close(self) -> None:
        """Release FFmpeg's buffers. The file stays open."""
        self._container.close()

    def suspend(self) -> bool:
        """Note the file's offset before it is closed. Return whether a seek has built an index worth keeping."""
        self._byte_offset = self._file.tell()
        return self._has_seeked and self._format in _UNINDEXED_FORMATS

    def resume(self, file: IO[bytes]) -> None:
        """Continue after `suspend` with `file`, the same file opened again. `seek` must come next."""
        self._file = self._reader.file = file
        self._position = 0.0
        file.seek(self._byte_offset)

    def is_longer_than(self, seconds: float) -> bool:
        """Return whether the audio is known, without decoding, to be longer than `seconds`."""
        if self.duration is None:
            return self._file_size >= _MIN_SCAN_BYTES and self._scan_past(seconds)
        is_estimate = self._format in _ESTIMATED_LENGTH_FORMATS and not self._has_stated_length
        return self.duration > seconds and (not is_estimate or self._scan_past(seconds))

    def _scan_past(self, seconds: float) -> bool:
        byte_offset = self._file.tell()
        self._file.seek(0)
        try:
            with open_container(AnonymousFile(self._file)) as container:
                return any(time > seconds for time in scan_packet_times(container))
        except av.FFmpegError:
            return False  # decoding reports the damage
        finally:
            self._file.seek(byte_offset)

    def seek(self, time: float) -> float:
        """Skip to shortly before `time` seconds, and return the time at which the samples will begin."""
        stream = self._stream
        target = min(time, self.duration or time) - _PREROLL_SECONDS
        can_seek = stream.time_base and stream.codec_context.name != "shorten"  # it has no frame boundaries to find
        if target <= _PREROLL_SECONDS or not can_seek:
            if self._has_seeked:
                self.close()
                self._open_stream()
            return 0.0
        if (origin := self._origin) is None:
            if (frame := next(self._frames, None)) is None:
                return 0.0
            origin = self._get_origin(frame)
        timestamp, self._has_seeked = int((origin + target) / (stream.time_base or 1)), True
        try:
            self._container.seek(timestamp, stream=stream)
        except av.FFmpegError, OverflowError:
            raise InputError(f"nothing can be read at {time:g} s: it is past the end, or the file is damaged") from None
        # Where a seek lands depends on the index so far, and the samples must not.
        frames = self._decode_frames(timestamp if self._format in _UNINDEXED_FORMATS else None)
        frame = next(frames, None)
        if frame is None and self._format not in _TIMESTAMPED_FORMATS:
            self._frames, self._position = frames, target
        elif frame is None or not 0 <= (frame.time or 0.0) - origin <= time:
            # The seek missed, as it can in a gap or without an index. Decode from the beginning.
            self.close()
            self._open_stream()
        else:
            self._frames, self._position = chain([frame], frames), (frame.time or 0.0) - origin
        return self._position

    def _get_origin(self, frame: av.AudioFrame) -> float:
        """Return the timestamp of time 0: that of the first `frame` passed in, or of a video that starts before it."""
        if self._origin is None:
            self._origin = frame.time or 0.0
            if self._container.streams.video and self._container.start_time is not None:
                video_start = self._container.start_time / av.time_base
                if self._format in _TIMESTAMPED_FORMATS and self._origin - video_start > _MIN_GAP_SECONDS:
                    self._origin = video_start
        return self._origin

    def read_blocks(self, sampling_rate: int) -> Iterator[np.ndarray]:
        """Yield the remaining audio at `sampling_rate` Hz, in blocks of shape `(samples, channels)`.

        A gap in the timestamps is one block of zeros: a view that takes no memory, however long it is.
        """
        has_timestamps, gap_seconds = self._format in _TIMESTAMPED_FORMATS, 0.0

        def get_run_key(frame: av.AudioFrame) -> tuple[int, str, str, float]:
            """One resampler takes one run of frames. A gap ends a run, and so does a change of format in mid-file."""
            nonlocal gap_seconds
            if has_timestamps and frame.rate:
                if (time := frame.time) is not None:
                    lag = time - self._get_origin(frame) - self._position
                    if lag > _MIN_GAP_SECONDS:
                        gap_seconds += lag
                        self._position += lag
                self._position += frame.samples / frame.rate
            return frame.rate, frame.format.name, frame.layout.name, gap_seconds

        inserted_count = 0
        for (frame_rate, _, layout_name, total_gap), frames in groupby(self._frames, get_run_key):
            check_sampling_rate(frame_rate)
            if count := round(min(total_gap, _MAX_GAP_SECONDS) * sampling_rate) - inserted_count:
                yield np.broadcast_to(np.float32(0), (count, av.AudioLayout(layout_name).nb_channels))
                inserted_count += count
            yield from _resample_frames(frames, sampling_rate)

    def check_complete(self, end_time: float) -> None:
        """Raise InputError if the audio, which ended at `end_time` seconds, was empty or shorter than stated."""
        if self._last_frame is None:
            raise InputError("empty: there are no samples")
        # A lossy codec's stated duration includes its delay and padding.
        tolerance = 0.002 if self._format in _EXACT_LENGTH_FORMATS else max(0.1, 4096 / (self._last_frame.rate or 1))
        if self._format == "mov":  # its timestamps include gaps that were too short to fill
            end_time = max(end_time, self._last_frame.time or 0.0)
        if self._has_stated_length and self.duration and end_time < self.duration - tolerance:
            raise InputError(f"cut short: it ends at {end_time:.2f} s of {self.duration:.2f} s")

    def _decode_frames(self, first_timestamp: int | None = None) -> Iterator[av.AudioFrame]:
        """Decode the remaining packets, or those from the last one at or before `first_timestamp`.

        A damaged packet is an error, unless it is the last: a recorder may stop, or a tag begin, in mid-packet.
        """
        is_damaged, packets = False, self._container.demux(self._stream)
        try:
            for packet in packets if first_timestamp is None else _skip_packets(packets, first_timestamp):
                try:
                    frames = packet.decode()
                except av.FFmpegError:
                    is_damaged = self._last_frame is not None
                    continue
                if frames and is_damaged and packet.size:
                    raise InputError("damaged: a part of the audio cannot be decoded")
                self._last_frame = frames[-1] if frames else self._last_frame
                yield from frames
        except av.FFmpegError as error:
            raise InputError(f"cut short or damaged: {error.strerror}") from None


def _skip_packets(packets: Iterator[av.Packet], timestamp: int) -> Iterator[av.Packet]:
    """Yield `packets` from the last one at or before `timestamp`."""
    previous: list[av.Packet] = []
    for packet in packets:
        if packet.pts is None or packet.pts > timestamp:
            yield from chain(previous, [packet], packets)
            return
        previous = [packet]


def resample_blocks(blocks: Iterable[np.ndarray], source_rate: int, target_rate: int) -> Iterator[np.ndarray]:
    """Resample one mono signal.

    Args:
        blocks: Its consecutive parts, as float32 arrays of shape `(samples,)`.
        source_rate: The sampling rate of `blocks`, in Hz.
        target_rate: The sampling rate of the output, in Hz.

    Returns:
        Blocks of shape `(samples, 1)`.
    """

    def make_frame(block: np.ndarray) -> av.AudioFrame:
        frame = av.AudioFrame.from_ndarray(block[None], format="flt", layout="mono")
        frame.sample_rate = source_rate
        return frame

    return _resample_frames(map(make_frame, blocks), target_rate)


def _resample_frames(frames: Iterable[av.AudioFrame], target_rate: int) -> Iterator[np.ndarray]:
    resampler = av.AudioResampler(format="flt", rate=target_rate)
    try:
        for frame in chain(frames, [None]):
            if frame is not None and frame.rate == target_rate and not frame.format.is_planar:
                outputs = [frame]  # already interleaved, and at the target rate
            else:
                outputs = resampler.resample(frame)
            for output in outputs:
                yield output.to_ndarray().reshape(output.samples, -1)
    except av.FFmpegError as error:
        raise InputError(f"its samples cannot be converted: {error.strerror}") from None
