"""Decodes a recording into phone tokens, without a prompt. `find_attempts` searches these in place of the ticks.

A wrong sound then costs the same however long it is held, and an hour of speech is only about 40,000 tokens.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pyframe._utils.spans import find_runs
from pyframe.language import SILENCE
from pyframe.plugin.streams import PHONE_STREAM, Streams

#: A detector of this name has a CTC spike for each phone. Without one, tokens are runs of the likeliest phone.
SEQUENCE_STREAM = "sequence"

# These constants were chosen on held-out training speakers.
#: A spike is a token from this probability of any phone.
_MIN_SPIKE_PROBABILITY = 0.1
#: Without CTC, a token is a run of at least 30 ms.
_MIN_RUN_TICKS = 3
#: A silence of 150 ms separates two utterances. A shorter one may be the closure of a stop.
_MIN_PAUSE_TICKS = 15
#: The weight of the frame-level posteriors in those of a spike.
_FRAME_WEIGHT = 0.3


@dataclass(frozen=True)
class Tokens:
    """The phones that were heard, in order of time.

    Attributes:
        posteriors: Shape `(token_count, phones)`. The column of silence is the probability that there is no phone.
        start: Shape `(token_count,)`: the first tick.
        end: Shape `(token_count,)`: the tick after the last.
        pause_ticks: Shape `(token_count + 1,)`: the length of the silence before each token, and after the last. It
            includes what preprocessing removed, and is infinite at both ends.
        tick_count: The number of rows in the recording's streams.
    """

    posteriors: np.ndarray
    start: np.ndarray
    end: np.ndarray
    pause_ticks: np.ndarray
    tick_count: int

    def __len__(self) -> int:
        return len(self.start)

    @property
    def is_clear(self) -> np.ndarray:
        """Shape `(token_count,)`: whether the token is more likely a phone than none."""
        return self.posteriors[:, SILENCE] < 0.5

    def detect_adjacent_pauses(self, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return for the spans of whole tokens `start:end`, in ticks, whether a pause precedes and follows each."""
        is_pause = self.pause_ticks >= _MIN_PAUSE_TICKS
        return is_pause[np.searchsorted(self.start, start)], is_pause[np.searchsorted(self.start, end)]


def select_token_stream(kinds: Mapping[str, str]) -> str:
    """Return the name of the stream that `decode_tokens` reads beside the phone posteriors, among those of `kinds`."""
    return SEQUENCE_STREAM if kinds.get(SEQUENCE_STREAM) == "log_posteriors" else PHONE_STREAM


def decode_tokens(streams: Streams, tick_indices: np.ndarray) -> Tokens:
    """Decode `streams` greedily. `tick_indices`, shape `(tick_count,)`, is the time in ticks of each of their rows."""
    frames, spikes = streams[PHONE_STREAM], streams[select_token_stream(streams.kinds)]
    if spikes is frames or spikes.shape != frames.shape:
        spikes, label, min_ticks = frames, frames.argmax(axis=1), _MIN_RUN_TICKS
    else:
        is_spike = spikes[:, SILENCE] < np.log1p(-_MIN_SPIKE_PROBABILITY)
        label, min_ticks = np.where(is_spike, 1 + spikes[:, 1:].argmax(axis=1), SILENCE), 1
    boundaries = np.flatnonzero(np.diff(label, prepend=-1, append=-1))
    run_length = np.diff(boundaries)
    is_token = (label[boundaries[:-1]] != SILENCE) & (run_length >= min_ticks)
    first, last = boundaries[:-1][is_token], boundaries[1:][is_token]
    if not len(first):
        return Tokens(frames[:0], first, last, np.full(1, np.inf), len(frames))

    in_token, offsets = np.repeat(is_token, run_length), np.cumsum(last - first) - (last - first)
    token_spikes, token_frames = spikes[in_token], frames[in_token]
    log_spike_peak = np.maximum.reduceat(token_spikes, offsets)
    log_frame_peak = np.maximum.reduceat(token_frames, offsets)
    spike_peak, frame_peak = np.exp(log_spike_peak), np.exp(log_frame_peak)
    spike_peak[:, SILENCE] = frame_peak[:, SILENCE] = 0
    presence = spike_peak.sum(axis=1, keepdims=True).clip(max=1)
    posteriors = (1 - _FRAME_WEIGHT) * spike_peak + _FRAME_WEIGHT * frame_peak
    posteriors *= presence / posteriors.sum(axis=1, keepdims=True)
    posteriors[:, SILENCE] = 1 - presence[:, 0]

    start, end = _extend_spikes(frames, label[first], first, last, in_token)
    previous_row, next_row = end[:-1] - 1, start[1:]
    pause_ticks = tick_indices[next_row] - tick_indices[previous_row] - 1
    return Tokens(posteriors, start, end, np.concatenate([[np.inf], pause_ticks, [np.inf]]), len(frames))


def _extend_spikes(
    frames: np.ndarray, phone: np.ndarray, first: np.ndarray, last: np.ndarray, in_token: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Extend the spikes `first:last` to the nearest silence, or else to where the next `phone` becomes the likelier."""
    ticks = np.flatnonzero(~in_token)
    following = np.searchsorted(first, ticks)
    padded_phone = np.pad(phone, 1)
    previous_phone, next_phone = padded_phone[following], padded_phone[following + 1]
    is_previous = frames[ticks, previous_phone] > frames[ticks, next_phone]
    crossing = last[:-1] + np.bincount(following[is_previous], minlength=len(phone) + 1)[1:-1]

    silence_start, silence_end = find_runs((frames[:, SILENCE] > np.log(0.5)) & ~in_token)
    end = np.append(silence_start, len(frames))[np.searchsorted(silence_start, last)]
    start = np.append(0, silence_end)[np.searchsorted(silence_end, first, "right")]
    is_connected = end[:-1] > first[1:]
    end[:-1][is_connected] = start[1:][is_connected] = crossing[is_connected]
    return start, end
