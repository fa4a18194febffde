"""Opens a container with FFmpeg, through PyAV. Error messages leave the file name to the caller."""

from collections.abc import Iterator
from typing import IO, Any

import av
from av.container import InputContainer

from pyframe._utils.errors import InputError

#: Names the common formats among those in `_OPTIONS`.
NOT_AUDIO_MESSAGE = "not audio, or damaged (WAV, FLAC, MP3, M4A, Ogg, Opus, WebM, AIFF and SPHERE are read)"

#: The demuxer options, from FFmpeg's manual `ffmpeg-formats`.
_OPTIONS = {
    # FFmpeg also follows playlists and URLs. It is allowed only the containers that hold their own audio.
    "format_whitelist": "wav,w64,aiff,au,caf,nistsphere,flac,mp3,aac,mov,ogg,matroska,asf,amr,wv",
    "protocol_whitelist": "none",
    # By default, FFmpeg spends many times longer probing a short WAV than decoding it.
    "probesize": "32",
    "analyzeduration": "0",
}


class AnonymousFile:
    """A seekable `file` without its name, so that FFmpeg detects the format from the content alone."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file  # it may be replaced by the same file, opened again

    def read(self, size: int = -1) -> bytes:
        """Read up to `size` bytes."""
        return self.file.read(size)

    def tell(self) -> int:
        """Return the byte offset."""
        return self.file.tell()

    def seek(self, offset: int, whence: int = 0) -> int:
        """Seek as a file does, but return -1 for an invalid `offset`, which a damaged header can hold."""
        try:
            self.file.seek(offset, whence)
        except OSError, ValueError, OverflowError:
            return -1
        return self.tell()


def open_container(reader: Any) -> InputContainer:
    """Return the container in `reader`, which has `read` and optionally `seek`. Raises av.FFmpegError otherwise."""
    return av.open(reader, "r", container_options=_OPTIONS)


def select_audio_stream(container: InputContainer) -> av.AudioStream:
    """Return the audio track of `container` that a player selects: the first default one, or else the first."""
    if not (streams := container.streams.audio):
        raise InputError("the file has no audio track")
    if len(streams) == 1:
        return streams[0]
    return next((stream for stream in streams if stream.disposition & av.stream.Disposition.default), streams[0])


def scan_packet_times(container: InputContainer) -> Iterator[float]:
    """Demux `container` without decoding, and yield the seconds of audio so far after each packet of any track."""
    stream = select_audio_stream(container)
    time_base, stream_index = float(stream.time_base or 0), stream.index
    first_timestamp, duration_sum, elapsed = None, 0, 0
    for packet in container.demux():
        if packet.stream_index == stream_index:
            duration_sum += packet.duration or 0
            if first_timestamp is None:
                first_timestamp = packet.pts
            # Timestamps include gaps, and the sum of durations continues where timestamps restart.
            elapsed = max(duration_sum, (packet.pts or 0) - (first_timestamp or 0))
        yield elapsed * time_base
