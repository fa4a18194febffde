"""Trains the network that `network` describes. Importing it imports torch."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Protocol

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from pyframe.builtin.detectors.muon import Muon
from pyframe.builtin.detectors.network import Weights, get_context_radius
from pyframe.plugin import SILENCE, UNLABELLED, AlignedFrames, UsageError, track

#: The loss of logits `[ticks, outputs]` for phone labels `[ticks]`, of which some are `UNLABELLED`.
Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

#: A batch is windows of at most `_WINDOW_FRAMES` frames end to end, with empty frames between that stand for padding.
#: The sizes were chosen for speed on two cores, and the gap is the largest context radius.
_BATCH_FRAMES, _WINDOW_FRAMES, _GAP_FRAMES = 4096, 100, 3
#: A corpus of a few minutes still gets enough steps to leave the initial weights behind.
_MIN_STEP_COUNT = 60


class NetworkSettings(Protocol):
    """The settings of the detector that is trained."""

    width: int
    depth: int
    epochs: float
    dropout: float
    rate: float
    decay: float
    seed: int
    device: str


class Network(nn.Module):
    """The network of `settings` with `outputs` for each frame. It standardizes its input by the frames `sample`."""

    def __init__(self, sample: torch.Tensor, outputs: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.mean = nn.Buffer(sample.mean(dim=0))
        self.scale = nn.Buffer(1 / (sample.std(dim=0) + 1e-3))
        self.first = nn.Linear(sample.shape[1], settings.width)
        self.blocks = nn.ModuleList(nn.Linear(3 * settings.width, settings.width) for _ in range(settings.depth))
        self.last = nn.Linear(settings.width, outputs)
        # Drawing dropout masks afresh would cost as much as the layers do, so they are cut from one long one.
        is_kept = torch.rand(2 * _BATCH_FRAMES * max(sample.shape[1], settings.width)) > settings.dropout
        self.masks = nn.Buffer((is_kept / (1 - settings.dropout)).bfloat16(), persistent=False)

    def apply_dropout(self, x: torch.Tensor) -> torch.Tensor:
        """Return `x` with the fraction `dropout` of its values set to zero."""
        offset = int(torch.randint(len(self.masks) - x.numel(), ()))
        return x * self.masks[offset : offset + x.numel()].view_as(x)

    def forward(self, frames: torch.Tensor, frame_mask: torch.Tensor) -> torch.Tensor:
        """Map `frames`, shape `(frame_count, width)`, to outputs. `frame_mask` is 0 in the gaps between windows."""
        x = self.first(self.apply_dropout((frames - self.mean.to(frames.dtype)) * self.scale.to(frames.dtype)))
        for index, block in enumerate(self.blocks):
            normalized, step = (
                self.apply_dropout(functional.layer_norm(x, x.shape[1:]) * frame_mask),
                get_context_radius(index),
            )
            x = x + functional.gelu(
                block(torch.cat([normalized.roll(step, 0), normalized, normalized.roll(-step, 0)], dim=1))
            )
        return self.last(functional.layer_norm(x, x.shape[1:]))


def train_network(data: AlignedFrames, outputs: int, loss: Loss, settings: NetworkSettings, task: str) -> Weights:
    """Train a network.

    Args:
        data: The examples.
        outputs: The number of logits for each tick.
        loss: The loss of a batch.
        settings: The size of the network and of the run.
        task: The label of the progress bar.

    Returns:
        The weights, as float16.
    """
    if settings.width < 1 or not 0 <= settings.dropout < 1 or not 0 < settings.rate < 1:
        raise UsageError("a detector needs a width of 1 or more, and a dropout and a rate from 0 to below 1")
    torch.manual_seed(settings.seed)
    rng = np.random.default_rng(settings.seed)
    device, precision = select_device(settings.device)
    sample = np.concatenate([data.frames[index][:50] for index in rng.integers(len(data.frames), size=300).tolist()])
    network = Network(torch.from_numpy(sample).float(), outputs * data.hop, settings).to(device)
    steps = max(_MIN_STEP_COUNT, round(settings.epochs * sum(map(len, data.labels)) / data.hop / _BATCH_FRAMES))
    hidden = [network.first, *network.blocks]
    muon = Muon([layer.weight for layer in hidden], settings.decay, precision)
    other_parameters = [*(layer.bias for layer in hidden), *network.last.parameters()]
    adam = torch.optim.AdamW(other_parameters, betas=(0.9, 0.98), weight_decay=settings.decay, fused=True)
    batches = _generate_batches(data, rng)
    for step in track(range(steps), task, steps):
        rate = adam.param_groups[0]["lr"] = settings.rate * min(20 * (step + 1) / steps, 1 - step / steps)
        frames, frame_mask, labels = (torch.from_numpy(array).to(device) for array in next(batches))
        with torch.autocast(device.type, torch.bfloat16, enabled=precision == torch.bfloat16):
            logits = network(frames.to(precision), frame_mask.to(precision))
        if (labels != UNLABELLED).any():
            adam.zero_grad()
            loss(logits.view(-1, outputs).float(), labels).backward()
            adam.step()
            muon.step(rate)
    return {name: value.cpu().numpy().astype(np.float16) for name, value in network.state_dict().items()}


def compute_phone_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Return the cross-entropy of `logits`, shape `(ticks, phones)`, for the phone `labels`, shape `(ticks,)`."""
    return functional.cross_entropy(logits, labels, ignore_index=UNLABELLED)


def compute_sequence_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """CTC (Graves et al., 2006): the phones of each labelled run must come in their order, but at any time in it.

    `logits` has shape `(ticks, phones)` and `labels` `(ticks,)`. A step is two ticks, and silence is the blank.
    """
    steps = labels.view(-1, 2).cpu().numpy()
    labelled = (steps != UNLABELLED).any(axis=1)
    starts, ends = np.flatnonzero(np.diff(labelled, prepend=False, append=False)).reshape(-1, 2).T
    runs = (steps[start:end].ravel() for start, end in zip(starts, ends, strict=True))
    phones = [run[(np.diff(run, prepend=SILENCE) != 0) & (run > SILENCE)] for run in runs]
    offsets, last_row = np.arange((ends - starts).max())[:, None], len(steps) - 1
    rows = np.minimum(starts + offsets, last_row)
    log_posteriors = logits.view(len(steps), 2, -1).mean(dim=1).log_softmax(dim=1)[torch.from_numpy(rows)]
    targets = torch.from_numpy(np.concatenate(phones)).to(logits.device)
    lengths, counts = torch.from_numpy(ends - starts), torch.tensor(list(map(len, phones)))
    total = functional.ctc_loss(log_posteriors, targets, lengths, counts, SILENCE, "sum", zero_infinity=True)
    return total / labelled.sum()


def build_attribute_loss(table: np.ndarray, weights: np.ndarray, device: str) -> Loss:
    """Return binary cross-entropy on `device`, for a membership `table` and `weights`, each `(phones, attributes)`."""
    targets, scale = (torch.tensor(array, dtype=torch.float32, device=device) for array in (table, weights))

    def compute_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        is_labelled = labels != UNLABELLED
        return functional.binary_cross_entropy_with_logits(
            logits[is_labelled], targets[labels[is_labelled]], scale[labels[is_labelled]]
        )

    return compute_loss


def select_device(name: str) -> tuple[torch.device, torch.dtype]:
    """Return the device called `name`, and the floating-point type that it is fastest with."""
    if name == "cuda" and not torch.cuda.is_available():
        raise UsageError("cannot train on 'cuda': torch finds no GPU on this machine")
    device = torch.device(name)
    return device, torch.bfloat16 if _has_bfloat16(device) else torch.float32


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported()
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _generate_batches(
    data: AlignedFrames, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Frames, whether each is present, and tick labels, for ever. One shape lets torch reuse its kernels."""
    windows = _generate_windows(data, rng)
    first = data.frames[0]
    while True:
        frames = np.zeros((_BATCH_FRAMES, first.shape[1]), first.dtype)
        frame_mask = np.zeros((_BATCH_FRAMES, 1), np.float32)
        labels = np.full((_BATCH_FRAMES, data.hop), UNLABELLED)
        row = _GAP_FRAMES
        while row < _BATCH_FRAMES:
            index, start, end = next(windows)
            end = min(end, start + _BATCH_FRAMES - row)
            rows = slice(row, row + end - start)
            frames[rows], frame_mask[rows] = data.frames[index][start:end], 1
            labels[rows] = data.labels[index].reshape(-1, data.hop)[start:end]
            row = rows.stop + _GAP_FRAMES
        yield frames, frame_mask, labels.ravel()


def _generate_windows(data: AlignedFrames, rng: np.random.Generator) -> Iterator[tuple[int, int, int]]:
    """Every frame once an epoch, in random order, cut at other offsets each time."""
    while True:
        windows = []
        for index, labels in enumerate(data.labels):
            frames = len(labels) // data.hop
            boundaries = [
                0,
                *range(int(rng.integers(_WINDOW_FRAMES // 2, _WINDOW_FRAMES + 1)), frames - 10, _WINDOW_FRAMES),
                frames,
            ]
            windows += [(index, start, end) for start, end in pairwise(boundaries)]
        yield from (windows[index] for index in rng.permutation(len(windows)))
