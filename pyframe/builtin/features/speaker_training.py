"""Trains the `speaker` feature with an additive-margin softmax (Wang et al., 2018). Importing it imports torch.

A corpus has few speakers, each with one microphone. So every example is changed in the spectrum: scaling the formants
makes further speakers, and another pitch, equalizer, room and noise leave only the voice to tell them apart by.
The ranges were chosen on held-out training speakers.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from pyframe.builtin.detectors.muon import Muon
from pyframe.builtin.detectors.network import Weights
from pyframe.builtin.detectors.network_training import Network, NetworkSettings, select_device
from pyframe.builtin.features.speaker_input import (
    BIN_COUNT,
    FREQUENCIES,
    POWER_FLOOR,
    compute_frame_powers,
    compute_network_input,
)
from pyframe.plugin import UsageError, track

#: An example is 480 ms, the length of a word. Empty frames of the largest context radius separate the examples.
_EXAMPLE_COUNT, _EXAMPLE_FRAMES, _GAP_FRAMES = 128, 24, 3
#: Each of these scales of the formants makes a speaker of its own. The pitch is scaled further within a speaker.
_FORMANT_SCALES, _PITCH_SCALES = 1.065 ** np.arange(-2, 3), 2 ** (np.arange(-3, 4) / 12)
#: Cepstra up to 1.5 ms, which is below the pitch period of a child, are the spectral envelope.
_ENVELOPE_CEPSTRUM_COUNT = 24
#: An example is centred on a frame with a power above this: 15 dB below speech at the standard loudness.
_MIN_SPEECH_POWER = 15.0
_LOGIT_SCALE, _COSINE_MARGIN = 16.0, 0.1


class Spectra(NamedTuple):
    """The float16 `log_power` of all frames end to end, and for each speaker the `speech_rows` of it."""

    log_power: np.ndarray
    speech_rows: list[np.ndarray]


def collect_spectra(recordings: Iterable[tuple[np.ndarray, int]]) -> Spectra:
    """Compute the spectra of `recordings`, which are as for `SpeakerFeature.fit`."""
    blocks, rows_by_speaker, offset = [], dict[int, list[int]](), 0
    padding = np.full((_EXAMPLE_FRAMES // 2, len(FREQUENCIES)), POWER_FLOOR)
    for samples, speaker in recordings:
        power = np.vstack([padding, compute_frame_powers(samples), padding])
        rows_by_speaker.setdefault(speaker, []).extend(offset + np.flatnonzero(power.sum(axis=1) > _MIN_SPEECH_POWER))
        blocks.append(np.log(power).astype(np.float16))
        offset += len(power)
    return Spectra(np.concatenate(blocks), [np.array(rows) for rows in rows_by_speaker.values() if rows])


def train_embedding(spectra: Spectra, dimension: int, settings: NetworkSettings) -> Weights:
    """Train a network with `dimension` outputs and the size in `settings`, and return its weights as float16."""
    if min(dimension, settings.width) < 1 or not 0 <= settings.dropout < 1 or not 0 < settings.rate < 1:
        raise UsageError("the speaker feature needs sizes of 1 or more, and a dropout and a rate from 0 to below 1")
    torch.manual_seed(settings.seed)
    device, precision = select_device(settings.device)
    batches = _generate_batches(spectra, np.random.default_rng(settings.seed))
    network = Network(torch.from_numpy(next(batches)[0]).flatten(0, 1), dimension, settings).to(device)
    class_count = len(spectra.speech_rows) * len(_FORMANT_SCALES)
    prototypes = (0.05 * torch.randn(class_count, dimension)).to(device).requires_grad_()
    hidden = [network.first, *network.blocks]
    muon = Muon([layer.weight for layer in hidden], settings.decay, precision)
    other_parameters = [*(layer.bias for layer in hidden), *network.last.parameters(), prototypes]
    adam = torch.optim.AdamW(other_parameters, betas=(0.9, 0.98), weight_decay=settings.decay, fused=True)
    frame_mask = functional.pad(torch.ones(_EXAMPLE_COUNT, _EXAMPLE_FRAMES), (0, _GAP_FRAMES)).view(-1, 1)
    frame_mask = frame_mask.to(device, precision)
    speech_frame_count = sum(map(len, spectra.speech_rows))
    step_count = max(1, round(settings.epochs * speech_frame_count / _EXAMPLE_COUNT / _EXAMPLE_FRAMES))
    for step in track(range(step_count), "Training the speaker feature", step_count):
        rate = adam.param_groups[0]["lr"] = settings.rate * min(20 * (step + 1) / step_count, 1 - step / step_count)
        inputs, labels = (torch.from_numpy(array).to(device) for array in next(batches))
        inputs = functional.pad(inputs, (0, 0, 0, _GAP_FRAMES)).flatten(0, 1)
        with torch.autocast(device.type, torch.bfloat16, enabled=precision == torch.bfloat16):
            frames = network(inputs.to(precision), frame_mask) * frame_mask
        embeddings = frames.float().view(_EXAMPLE_COUNT, -1, dimension).sum(dim=1)
        cosines = functional.normalize(embeddings) @ functional.normalize(prototypes).T
        logits = _LOGIT_SCALE * (cosines - _COSINE_MARGIN * functional.one_hot(labels, class_count))
        adam.zero_grad()
        functional.cross_entropy(logits, labels).backward()
        adam.step()
        muon.step(rate)
    return {name: value.cpu().numpy().astype(np.float16) for name, value in network.state_dict().items()}


def _generate_batches(spectra: Spectra, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield inputs, shape `(_EXAMPLE_COUNT, _EXAMPLE_FRAMES, width)`, and their classes, for ever."""
    warps = [[_build_warp(formant, formant * pitch) for pitch in _PITCH_SCALES] for formant in _FORMANT_SCALES]
    noise_pool = rng.standard_exponential((20 * _EXAMPLE_COUNT, _EXAMPLE_FRAMES, BIN_COUNT), np.float32)
    while True:
        speakers = rng.integers(len(spectra.speech_rows), size=_EXAMPLE_COUNT)
        formant_indices = rng.integers(len(_FORMANT_SCALES), size=_EXAMPLE_COUNT)
        pitch_indices = rng.binomial(len(_PITCH_SCALES) - 1, 0.5, _EXAMPLE_COUNT)
        log_power = np.empty((_EXAMPLE_COUNT, _EXAMPLE_FRAMES, BIN_COUNT), np.float32)
        for index, speaker in enumerate(speakers.tolist()):
            rows = spectra.speech_rows[speaker]
            start = rows[rng.integers(len(rows))] - _EXAMPLE_FRAMES // 2
            example = spectra.log_power[start : start + _EXAMPLE_FRAMES].astype(np.float32)
            formant_index, pitch_index = formant_indices[index], pitch_indices[index]
            log_power[index] = example @ warps[formant_index][pitch_index]
        noise = noise_pool[rng.integers(len(noise_pool), size=_EXAMPLE_COUNT)]
        inputs = compute_network_input(_simulate_recording(log_power, noise, rng).reshape(-1, BIN_COUNT))
        yield inputs.reshape(_EXAMPLE_COUNT, _EXAMPLE_FRAMES, -1), speakers * len(_FORMANT_SCALES) + formant_indices


def _build_warp(formant_scale: float, pitch_scale: float) -> np.ndarray:
    """Return the matrix that scales the frequencies of a log spectrum's envelope and of its harmonics separately."""
    bins, identity = np.arange(len(FREQUENCIES)), np.eye(len(FREQUENCIES))
    orders = np.arange(_ENVELOPE_CEPSTRUM_COUNT)
    angles = np.pi * np.outer(bins + 0.5, orders) / len(bins)
    cosines = np.cos(angles)
    to_envelope = cosines @ np.linalg.pinv(cosines)
    formant_warp, pitch_warp = (
        np.array([np.interp(bins[:BIN_COUNT] / scale, bins, row) for row in identity])
        for scale in (formant_scale, pitch_scale)
    )
    return (to_envelope @ formant_warp + (identity - to_envelope) @ pitch_warp).astype(np.float32)


def _simulate_recording(log_power: np.ndarray, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the power of each example of `log_power` with another channel, onset, offset, room and `noise` level."""

    def draw_uniform(low: float, high: float, probability: float = 1.0) -> np.ndarray:
        values = rng.uniform(low, high, len(noise)) * (rng.random(len(noise)) < probability)
        return values.astype(np.float32)[:, None, None]

    frequencies, frames = FREQUENCIES[:BIN_COUNT].astype(np.float32), np.arange(_EXAMPLE_FRAMES, dtype=np.float32)
    knots = [0, 300, 700, 1400, 2500, 4000, 5500, 7000]
    basis = np.array([np.interp(frequencies, knots, row) for row in np.eye(len(knots))], np.float32)
    # In nepers of power: 1 is 4.3 dB.
    log_gain, noise_log_gain = rng.standard_normal((2, len(noise), 1, len(knots)), np.float32) @ basis
    log_gain = 0.8 * log_gain + draw_uniform(-1, 1) * frequencies / 4000 + draw_uniform(-1.5, 1)
    # A word that is said alone has silence around it.
    onset, offset = draw_uniform(0, 5, 0.5), _EXAMPLE_FRAMES - draw_uniform(0, 5, 0.5)
    is_audible = (frames[:, None] >= onset) & (frames[:, None] < offset)
    # The room's tail decays by 60 dB in 0.1 to 0.6 s, and is 4 to 18 dB below the direct path.
    log_decay = -np.log(1e6) * 0.02 / draw_uniform(0.1, 0.6)
    lag, decay = frames[:, None] - frames, np.exp(log_decay)
    tail = (lag > 0) * (1 - decay) * decay ** np.maximum(lag - 1, 0) * draw_uniform(0.12, 0.63, 0.6) ** 2
    power = ((lag == 0) + tail).astype(np.float32) @ (np.exp(log_power + log_gain) * is_audible)
    # Noise from white to brown, 15 to 50 dB below the speech.
    colour = np.exp(noise_log_gain) * np.maximum(frequencies, 100) ** -draw_uniform(0, 2)
    power += noise * (colour / colour.sum(axis=2, keepdims=True) * 500 * 10 ** -draw_uniform(1.5, 5))
    is_telephone = draw_uniform(1, 1, 0.05) > 0
    return power * ~(is_telephone & (frequencies > draw_uniform(3400, 4000))) + POWER_FLOOR
