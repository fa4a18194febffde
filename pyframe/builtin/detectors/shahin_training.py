"""Trains the networks of `shahin` with torch: mini-batch SGD, with a validation set steering the learning rate."""

import copy
from itertools import pairwise
from typing import Protocol

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from pyframe.builtin.detectors.network_training import select_device
from pyframe.builtin.detectors.stacking import Layers, stack_frames
from pyframe.estimators.scaling import fit_standardization
from pyframe.plugin import UNLABELLED, AlignedFrames, UsageError, track

# These constants are heuristics that bound the time and the memory: no tuning of them is recorded.
_BATCH_SIZE, _VALIDATION_FRAME_COUNT = 256, 8192
#: The validation loss is computed after each round. Unless it fell by this fraction, the learning rate is halved.
_ROUND_COUNT, _MIN_IMPROVEMENT, _MAX_HALVING_COUNT = 12, 0.02, 6
_MAX_EPOCH_COUNT = 20
#: The frames are held in memory. A corpus with more values than this (35 hours of `fbank`) is sampled.
_MAX_VALUE_COUNT = 10**9


class StackedSettings(Protocol):
    """The settings of the detector that is trained."""

    width: int
    depth: int
    context: int
    frames: int
    rate: float
    seed: int
    device: str


class StackedTrainer:
    """Trains networks of `settings` on the standardized frames of `data`. A tenth of the speakers validate them."""

    def __init__(self, data: AlignedFrames, settings: StackedSettings) -> None:
        self._settings, self._rng = settings, np.random.default_rng(settings.seed)
        self._device, self._precision = select_device(settings.device)
        torch.manual_seed(settings.seed)
        context, width = settings.context, data.frames[0].shape[1]
        order = self._rng.permutation(len(data.frames))
        sizes = np.array([len(data.labels[index]) // data.hop + 2 * context for index in order.tolist()])
        order = order[sizes.cumsum() * width <= _MAX_VALUE_COUNT].tolist()
        sample = np.concatenate([data.frames[index] for index in order[:300]], dtype=np.float32)
        self.mean, std = fit_standardization(sample, 1e-3)
        self.scale = 1 / std

        def pad_frames(index: int) -> np.ndarray:
            frames = ((data.frames[index] - self.mean) * self.scale).astype(np.float16)
            return np.pad(frames, ((context, context), (0, 0)), mode="edge")

        self._inputs = stack_frames(np.concatenate(list(map(pad_frames, order))), context)
        labels = (data.labels[index][data.hop // 2 :: data.hop] for index in order)
        self._labels = np.concatenate([np.pad(part, (0, 2 * context), constant_values=UNLABELLED) for part in labels])
        speakers = np.unique(data.speakers[order], return_inverse=True)[1]
        group = speakers if speakers.max() >= 9 else np.arange(len(order))
        self._is_validation = np.repeat(group % 10 == 9, sizes[: len(order)])
        if (self._labels == UNLABELLED).all():
            raise UsageError("there is no correctly said frame to train on")

    def train_networks(self, classes: np.ndarray, task: str, *, balanced: bool) -> list[Layers]:
        """Return the layers of each network. The arguments are as for `StackedDetector.train_networks`."""
        return [self._train_network(row, balanced) for row in track(classes, task, len(classes))]

    def _train_network(self, class_of_phone: np.ndarray, balanced: bool) -> Layers:
        settings, count = self._settings, max(int(class_of_phone.max()) + 1, 2)
        target, is_labelled = class_of_phone[self._labels], self._labels != UNLABELLED
        groups = [is_labelled & (target == class_index) for class_index in range(count)] if balanced else [is_labelled]
        training, validation = (
            self._select_pools(groups, part) for part in (~self._is_validation, self._is_validation)
        )
        sizes = [self._inputs.shape[1], *[settings.width] * settings.depth, count]
        layers = [nn.Linear(*pair) for pair in pairwise(sizes)]
        for layer in layers[1:-1]:
            nn.init.kaiming_normal_(layer.weight)  # with the default, activations vanish over six layers
        network = nn.Sequential(*[part for layer in layers for part in (layer, nn.ReLU())][:-1]).to(self._device)
        optimiser = torch.optim.SGD(network.parameters(), settings.rate, momentum=0.9, fused=True)

        def compute_loss(rows: np.ndarray) -> torch.Tensor:
            inputs, targets = (torch.from_numpy(array[rows]).to(self._device) for array in (self._inputs, target))
            with torch.autocast(self._device.type, torch.bfloat16, enabled=self._precision == torch.bfloat16):
                return functional.cross_entropy(network(inputs.to(self._precision)).float(), targets)

        validation_rows = self._sample_rows(validation, min(_VALIDATION_FRAME_COUNT, 2 * sum(map(len, validation))))
        steps = min(settings.frames, _MAX_EPOCH_COUNT * sum(map(len, training))) // (_ROUND_COUNT * _BATCH_SIZE) + 1
        best_loss, best_state, halving_count = np.inf, copy.deepcopy(network.state_dict()), 0
        for _ in range(_ROUND_COUNT):
            for _ in range(steps):
                optimiser.zero_grad()
                compute_loss(self._sample_rows(training, _BATCH_SIZE)).backward()
                optimiser.step()
            with torch.no_grad():
                validation_loss = float(compute_loss(validation_rows))
            if not validation_loss < (1 - _MIN_IMPROVEMENT) * best_loss:
                halving_count += 1
                optimiser.param_groups[0]["lr"] /= 2
            if validation_loss < best_loss:
                best_loss, best_state = validation_loss, copy.deepcopy(network.state_dict())
            else:  # revert the round
                network.load_state_dict(best_state)
                optimiser.state.clear()
            if halving_count > _MAX_HALVING_COUNT:
                break
        return [(_convert_to_float16(layer.weight), _convert_to_float16(layer.bias)) for layer in layers]

    def _select_pools(self, groups: list[np.ndarray], part: np.ndarray) -> list[np.ndarray]:
        """The rows of each group that lie in `part` or, where it has none there, anywhere."""
        return [np.flatnonzero(group & part if (group & part).any() else group) for group in groups if group.any()]

    def _sample_rows(self, pools: list[np.ndarray], count: int) -> np.ndarray:
        return np.concatenate([pool[self._rng.integers(len(pool), size=count // len(pools))] for pool in pools])


def _convert_to_float16(weights: torch.Tensor) -> np.ndarray:
    return weights.detach().cpu().numpy().astype(np.float16)
