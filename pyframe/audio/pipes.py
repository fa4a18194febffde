"""Copies a pipe, or a command's output, to a seekable file. An endless one is refused in bounded time and memory."""

import io
import subprocess
import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import av

from pyframe._utils.errors import InputError
from pyframe.audio.containers import NOT_AUDIO_MESSAGE, open_container, scan_packet_times

#: The largest size that a WAV header can state.
MAX_PIPE_BYTES = 2**32
#: The most consecutive bytes without a packet. Tags with cover art take a few megabytes.
MAX_BYTES_WITHOUT_PACKET = 2**26
#: A shorter pipe, such as 2 minutes of 16 kHz PCM, stays in memory and is not demuxed twice.
_MAX_IN_MEMORY_BYTES = 2**22
#: The capacity of a Linux pipe.
_READ_SIZE = 2**16
#: The most characters of a command's standard error that a message quotes.
_MAX_STDERR_LENGTH = 500


class _PipeCopy:
    """A non-seekable reader of `pipe` that appends all that it reads to `file`, and ends at a limit."""

    def __init__(self, pipe: IO[bytes], file: IO[bytes], prefix: bytes) -> None:
        self._pipe, self._file, self._prefix = pipe, file, io.BytesIO(prefix)
        self.byte_count = 0
        #: The value of `byte_count` at which reading stops, unless the caller raises it first.
        self.byte_limit = 0
        self.has_ended = False
        self.error: OSError | None = None

    def read(self, size: int) -> bytes:
        """Return up to `size` bytes. FFmpeg calls this, so an error is stored and reported as the end of the file."""
        if self.has_ended or self.error or self.byte_count > min(self.byte_limit, MAX_PIPE_BYTES):
            return b""
        try:
            data = self._prefix.read(size) or self._pipe.read(size) or b""
            self._file.write(data)
        except OSError as error:
            self.error = error
            return b""
        self.byte_count += len(data)
        self.has_ended = not data
        return data


@contextmanager
def spool_pipe(pipe: IO[bytes], max_seconds: float) -> Iterator[tuple[IO[bytes], bool]]:
    """Copy `pipe` to memory or to an unnamed temporary file, since decoding needs to seek.

    Args:
        pipe: A binary file that is read once, from its current position.
        max_seconds: Copying stops after this much audio.

    Yields:
        The copy, and whether it holds all of `pipe`.

    Raises:
        InputError: The pipe exceeds `MAX_PIPE_BYTES` or `MAX_BYTES_WITHOUT_PACKET`.
    """
    prefix = bytearray()
    while len(prefix) <= _MAX_IN_MEMORY_BYTES and (data := pipe.read(_READ_SIZE)):
        prefix += data
    if len(prefix) <= _MAX_IN_MEMORY_BYTES:
        yield io.BytesIO(prefix), True
        return
    with tempfile.TemporaryFile() as file:
        # MP4 and CAF may store their packet table after the audio, so a pipe may yield no packet before it ends.
        has_packet_table = prefix[4:8] == b"ftyp" or prefix[:4] == b"caff"
        max_gap_bytes = MAX_PIPE_BYTES if has_packet_table else MAX_BYTES_WITHOUT_PACKET
        yield file, _copy_packets(_PipeCopy(pipe, file, bytes(prefix)), max_seconds, max_gap_bytes)


def _copy_packets(copy: _PipeCopy, max_seconds: float, max_gap_bytes: int) -> bool:
    """Read `copy` to its end and return True, or until its audio exceeds `max_seconds` and return False."""
    copy.byte_limit = max_gap_bytes
    # If demuxing fails, the decoder decides on the complete copy, in which it can seek.
    with suppress(av.FFmpegError), open_container(copy) as container:
        for seconds in scan_packet_times(container):
            if seconds > max_seconds:
                return False
            if copy.byte_count <= copy.byte_limit:  # a parser flushes what it buffered as a packet at the limit
                copy.byte_limit = copy.byte_count + max_gap_bytes
    while copy.read(_READ_SIZE):
        pass
    if copy.error:
        raise copy.error
    if copy.byte_count > MAX_PIPE_BYTES:
        raise InputError(f"larger than the limit of {MAX_PIPE_BYTES / 2**30:g} GiB for a pipe; save it as a file")
    if not copy.has_ended:
        raise InputError(f"{NOT_AUDIO_MESSAGE}: {max_gap_bytes / 2**20:g} MiB of the pipe hold no audio packet")
    return True


@contextmanager
def spool_command_output(command: str, max_seconds: float) -> Iterator[tuple[IO[bytes], bool]]:
    """Run a shell command and copy its standard output, as `spool_pipe` does. It is killed if copying stops early.

    Args:
        command: A command from a Kaldi `wav.scp`.
        max_seconds: Copying stops after this much audio.

    Yields:
        The copy, and whether it holds all of the output.

    Raises:
        InputError: The command fails, or its output exceeds a limit.
    """
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, shell=True, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe)
    assert process.stdout and process.stderr
    stderr_tail: deque[bytes] = deque(maxlen=2)  # the last chunk alone may be short
    stderr_reader = threading.Thread(target=_drain_pipe, args=(process.stderr, stderr_tail), daemon=True)
    stderr_reader.start()
    try:
        with spool_pipe(process.stdout, max_seconds) as (file, is_complete):
            if is_complete and process.wait():
                stderr_reader.join()
                lines = b"".join(stderr_tail).decode(errors="replace").strip().splitlines() or [""]
                last_line = lines[-1][-_MAX_STDERR_LENGTH:]
                raise InputError(f"the command failed with status {process.returncode}: {last_line}")
            yield file, is_complete
    finally:
        process.stdout.close()  # the shell's children get SIGPIPE
        process.kill()
        process.wait()


def _drain_pipe(pipe: IO[bytes], tail: deque[bytes]) -> None:
    with pipe:
        tail.extend(iter(lambda: pipe.read(_READ_SIZE), b""))
