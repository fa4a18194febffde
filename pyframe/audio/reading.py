"""Reads recordings as mono samples at 16 kHz."""

import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from pyframe._utils.clock import RATE
from pyframe._utils.errors import InputError, UsageError
from pyframe._utils.exception_messages import describe_os_error
from pyframe.audio.rates import check_sampling_rate
from pyframe.records.utterance import Utterance

#: The longest recording or interval: 0.9 GB of samples.
MAX_HOURS = 4

type Samples = NDArray[np.float32]
type Source = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | np.ndarray

#: The limit of FFmpeg's resampler.
_MAX_CHANNELS = 64
#: The latest start or end: 32 years, which keeps every sample index and timestamp far below 2**63.
_MAX_TIME_SECONDS = 1e9
#: How far an interval may end past the audio: the default `--max-overshoot` of Kaldi's `extract-segments`.
_MAX_INTERVAL_OVERSHOOT_SECONDS = 0.5
#: How far a word or phone label may end past the audio, since label times are rounded.
_MAX_LABEL_OVERSHOOT_SECONDS = 0.05
#: Channels are mixed in blocks of this many samples, so that they are never all in memory.
_BLOCK_SIZE = 30 * RATE


class DurationLimitError(InputError):
    """The audio is longer than the `max_seconds` of `read_audio`."""


def to_samples(seconds: float) -> int:
    """Return the index of the sample nearest to the time `seconds`."""
    return round(seconds * RATE)


@dataclass(frozen=True)
class _Selection:
    """The validated interval, in seconds, and channel to read."""

    start: float
    end: float | None
    channel: int | None
    max_seconds: float

    def __post_init__(self) -> None:
        for name, time in ("start", self.start), ("end", self.start if self.end is None else self.end):
            if not isinstance(time, float | Real):
                raise UsageError(f"{name} must be a number of seconds, got {type(time).__name__}")
            if not 0 <= time <= _MAX_TIME_SECONDS:  # also false for NaN
                raise InputError(f"the interval's {name} must be from 0 to {_MAX_TIME_SECONDS:g} s, got {time!s:.30}")
        if self.end is not None and self.end <= self.start:
            raise InputError(f"the interval {_format_interval(self.start, self.end)} must end after it starts")
        if self.channel is not None and not (isinstance(self.channel, Integral) and self.channel >= 0):
            raise UsageError(f"channel must be None or an index from 0, got {self.channel!r}")

    @property
    def time_limit(self) -> float:
        """The latest time that may be read, in seconds."""
        return self.start + self.max_seconds

    @property
    def can_exceed_limit(self) -> bool:
        """Whether the interval is longer than `max_seconds` if the audio is."""
        return self.end is None or self.end > self.time_limit


def read_audio(
    source: Source,
    rate: int | None = None,
    *,
    start: float = 0.0,
    end: float | None = None,
    channel: int | None = None,
    max_seconds: float | None = None,
) -> Samples:
    """Read a recording, or an interval of it.

    Args:
        source: A path, the bytes of a file, a file or pipe open in binary mode, or an array of shape `(samples,)`,
            `(samples, channels)` or `(channels, samples)`. Integers are scaled by the range of their type.
        rate: The sampling rate of an array, in Hz.
        start: The start of the interval, in seconds.
        end: The end of the interval, in seconds, at most 0.5 s past the audio. None is the end of the audio.
        channel: The 0-based index of the only channel to read. None mixes all channels.
        max_seconds: The longest audio to accept, in place of 4 hours. Decoding stops there with an error.

    Returns:
        Mono float32 samples at `RATE`, of shape `(samples,)`.

    Raises:
        InputError: The audio is unreadable, exceeds a limit, or lacks the interval or the channel.
    """
    with _prefix_errors(_get_source_name(source)):
        selection = _Selection(start, end, channel, max_seconds or MAX_HOURS * 3600)
        if isinstance(source, str | os.PathLike):
            with Path(source).open("rb") as file:
                # A device such as /dev/zero accepts a seek, but has no end.
                is_regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
                return _read_file(file, selection, path=source) if is_regular else _read_pipe(file, selection)
        if isinstance(source, bytes | bytearray | memoryview):
            return _read_file(io.BytesIO(source), selection)
        if hasattr(source, "read"):
            return _read_open_file(source, selection)  # type: ignore[arg-type]
        return _read_array(source, rate, selection)


def read_utterance(utterance: Utterance) -> Samples:
    """Return the samples of the interval and channel of `utterance`, a corpus entry, as `read_audio` does."""
    if utterance.problem:
        raise InputError(utterance.problem)
    if utterance.command is None:
        samples = read_audio(utterance.audio, start=utterance.start, end=utterance.end, channel=utterance.channel)
    else:
        samples = _read_command(utterance.command, utterance)
    for label, start, end in (*(utterance.word_times or ()), *(utterance.phone_times or ())):
        if not end <= len(samples) / RATE + _MAX_LABEL_OVERSHOOT_SECONDS:
            raise InputError(f"{utterance.audio}: {label!r}: {_format_overshoot(len(samples), start, end)}")
    return samples


@contextmanager
def _prefix_errors(source_name: str) -> Iterator[None]:
    """Convert the block's errors about the input to an InputError that begins with `source_name`."""
    try:
        yield
    except UsageError:
        raise
    except DurationLimitError as error:
        raise DurationLimitError(f"{source_name}: {error}") from None
    except FileNotFoundError:
        raise InputError(f"{source_name}: no such file") from None
    except IsADirectoryError:
        raise InputError(f"{source_name}: a directory, not a recording") from None
    except OSError as error:
        raise InputError(f"{source_name}: {describe_os_error(error)}") from None
    except ValueError as error:
        raise InputError(f"{source_name}: {error}") from None
    except MemoryError:
        raise InputError(f"{source_name}: not enough memory for its samples; cut it into parts") from None


def _get_source_name(source: object) -> str:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return os.fsdecode(name) if isinstance(name, str | os.PathLike) else "the recording"


def _format_interval(start: float, end: float | None) -> str:
    return f"from {start:g} s" if end is None else f"{start:g} to {end:g} s"


def _format_overshoot(sample_count: int, start: float, end: float | None) -> str:
    return f"the interval {_format_interval(start, end)} runs past the end of the audio ({sample_count / RATE:.2f} s)"


def _make_length_error(selection: _Selection) -> InputError:
    seconds = selection.max_seconds
    limit = f"{MAX_HOURS} hours" if seconds == MAX_HOURS * 3600 else f"{seconds:g} s"
    return DurationLimitError(f"longer than the limit of {limit}; cut it into parts")


def _read_open_file(file: IO[bytes], selection: _Selection) -> Samples:
    if not isinstance(file.read(0), bytes):
        raise UsageError(f"{_get_source_name(file)} is open as text; open it with mode 'rb'")
    return _read_file(file, selection) if hasattr(file, "seekable") and file.seekable() else _read_pipe(file, selection)


def _read_pipe(pipe: IO[bytes], selection: _Selection) -> Samples:
    from pyframe.audio.pipes import spool_pipe

    with spool_pipe(pipe, selection.time_limit) as (file, is_complete):
        return _read_file(file, selection, is_complete)


def _read_command(command: str, utterance: Utterance) -> Samples:
    from pyframe.audio.pipes import spool_command_output

    with _prefix_errors(f"the output of '{command}'"):
        selection = _Selection(utterance.start, utterance.end, utterance.channel, MAX_HOURS * 3600)
        with spool_command_output(command, selection.time_limit) as (file, is_complete):
            return _read_file(file, selection, is_complete)


def _read_file(
    file: IO[bytes], selection: _Selection, is_complete: bool = True, path: str | os.PathLike[str] | None = None
) -> Samples:
    """Decode a seekable `file`. Unless `is_complete`, it is a prefix of a pipe that exceeds `selection.time_limit`."""
    from pyframe.audio.decoder_pool import open_decoder

    if selection.can_exceed_limit and not is_complete:
        raise _make_length_error(selection)
    with open_decoder(file, is_complete, path) as decoder:
        if selection.can_exceed_limit and decoder.is_longer_than(selection.time_limit):
            raise _make_length_error(selection)
        first_index = to_samples(decoder.seek(selection.start))
        samples, end_index = _extract_interval(decoder.read_blocks(RATE), first_index, selection, selection.channel)
        if selection.end is None or end_index < to_samples(selection.end):
            decoder.check_complete(end_index / RATE)
    _check_overshoot(end_index, selection)
    return samples


def _read_array(source: object, sampling_rate: int | None, selection: _Selection) -> Samples:
    array = np.asarray(source)
    if array.dtype.kind not in "iuf" or array.ndim == 0:
        raise UsageError(f"audio is a path, bytes, an open file or an array of numbers, not {type(source).__name__}")
    if sampling_rate is None:
        raise UsageError("an array of samples needs its rate, such as rate=16000")
    sampling_rate = check_sampling_rate(sampling_rate)
    if array.size == 0:
        raise InputError("empty: there are no samples")
    if array.ndim > 2 or (array.ndim == 2 and min(array.shape) > _MAX_CHANNELS):
        raise InputError(f"an array of shape {array.shape} is not samples in up to {_MAX_CHANNELS} channels")
    array = array.reshape(len(array), -1)
    if array.shape[1] > array.shape[0]:
        array = array.T
    if selection.can_exceed_limit and len(array) / sampling_rate > selection.time_limit:
        raise _make_length_error(selection)
    if array.dtype.itemsize == 8 and array.dtype.kind != "f" and np.abs(array).max() <= 2**31:
        # A list of Python integers has no bit depth of its own.
        array = array.astype(np.int16 if array.min() >= -(2**15) and array.max() < 2**15 else np.int32)
    blocks: Iterable[np.ndarray] = _split_block(_select_channel(array, selection.channel))
    if sampling_rate != RATE:
        from pyframe.audio.decoding import resample_blocks

        blocks = resample_blocks(map(_mix_channels, blocks), sampling_rate, RATE)
    samples, end_index = _extract_interval(blocks, 0, selection, None)
    _check_overshoot(end_index, selection)
    return samples


def _select_channel(block: np.ndarray, channel: int | None) -> np.ndarray:
    channel_count = block.shape[1]
    if channel_count > _MAX_CHANNELS:
        raise InputError(f"{channel_count} channels are more than the limit of {_MAX_CHANNELS}")
    if channel is None:
        return block
    if channel >= channel_count:
        raise InputError(f"channel {channel} (counted from 0) does not exist: the channel count is {channel_count}")
    return block[:, channel : channel + 1]


def _check_overshoot(sample_count: int, selection: _Selection) -> None:
    start, end = selection.start, selection.end
    starts_late = start > 0 and to_samples(start) >= sample_count
    if starts_late or (end is not None and to_samples(end - _MAX_INTERVAL_OVERSHOOT_SECONDS) > sample_count):
        raise InputError(_format_overshoot(sample_count, start, end))


def _extract_interval(
    blocks: Iterable[np.ndarray], position: int, selection: _Selection, channel: int | None
) -> tuple[Samples, int]:
    """Return the interval of `channel` in `blocks`, which begin at sample `position`, and the position reached."""
    start_index = to_samples(selection.start)
    end_index = sys.maxsize if selection.end is None else to_samples(selection.end)
    index_limit = to_samples(selection.time_limit) if selection.can_exceed_limit else sys.maxsize

    def slice_blocks() -> Iterator[np.ndarray]:
        nonlocal position
        for block in blocks:
            next_position = position + len(block)
            if next_position > index_limit:  # checked before a gap's samples are allocated
                raise _make_length_error(selection)
            part = block
            if position < start_index or next_position > end_index:
                part = block[max(start_index - position, 0) : max(end_index - position, 0)]
            if len(part) > _BLOCK_SIZE:
                yield from _split_block(part)
            else:
                yield part
            position = next_position
            if position >= end_index:
                return

    buffer = bytearray()  # grows in place, whereas concatenating arrays would need the memory twice
    for block in _merge_blocks(slice_blocks()):
        buffer += _mix_channels(_select_channel(block, channel)).data
    return np.frombuffer(buffer, np.float32), position


def _split_block(block: np.ndarray) -> Iterator[np.ndarray]:
    return (block[index : index + _BLOCK_SIZE] for index in range(0, len(block), _BLOCK_SIZE))


def _merge_blocks(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Concatenate a decoder's small `blocks` into blocks of about `_BLOCK_SIZE` samples."""
    pending: list[np.ndarray] = []
    count, pending_format = 0, None
    for block in filter(len, blocks):
        block_format = block.shape[1], block.dtype
        if pending and (count >= _BLOCK_SIZE or block_format != pending_format):
            yield np.concatenate(pending)
            pending, count = [], 0
        pending.append(block)
        count, pending_format = count + len(block), block_format
    if pending:
        yield np.concatenate(pending)


def _mix_channels(block: np.ndarray) -> Samples:
    """Scale `(samples, channels)` to floats and average the channels that are not silent, inverting opposed ones."""
    with np.errstate(over="ignore"):
        samples = block.astype(np.float32)
    if block.dtype.kind in "iu":
        samples *= 2.0 ** (1 - 8 * block.dtype.itemsize)
        if block.dtype.kind == "u":
            samples -= 1
    elif not np.abs(samples).max() < 1e15:  # the squares of larger values overflow
        raise InputError("it holds samples that are NaN or infinite")
    if samples.shape[1] == 1:
        return samples.ravel()
    covariance = np.cov(samples, rowvar=False, bias=True)
    power = covariance.diagonal()
    loudest = power.argmax()
    is_inverted = covariance[loudest] < -0.1 * np.sqrt(power * power[loudest])  # a correlation below -0.1
    active_count = np.count_nonzero(power >= 0.01 * power[loudest])  # within 20 dB of the loudest channel
    return samples @ (np.where(is_inverted, -1, 1) / active_count).astype(np.float32)
