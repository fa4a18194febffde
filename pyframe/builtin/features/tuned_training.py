"""Fine-tunes the `tuned-encoder` feature, in stages that are cached, so that a run that was stopped resumes.

The loss is CTC, plus half of the ticks' cross-entropy, plus the divergence from each of the teacher's streams. Each
has a linear layer of its own, which is then dropped. Importing this module imports torch.
"""

import io
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from pyframe.builtin.detectors.network_training import compute_phone_loss, compute_sequence_loss, select_device
from pyframe.builtin.features.spectra import compute_power_spectrum
from pyframe.builtin.features.tuned_network import Encoder
from pyframe.builtin.features.whisper import add_log_mel
from pyframe.builtin.onnx_graph import compile_graph
from pyframe.plugin import UNLABELLED, AlignedAudio, UsageError, cached_bytes, digest, track

# These constants are conventional values in fine-tuning and distillation, and were not tuned.
#: A batch holds 60 s, with its padding. Its length is rounded up to a multiple, since oneDNN caches a kernel a shape.
_BATCH_TICKS, _PADDING_MULTIPLE = 6000, 20
_WARMUP_FRACTION, _OUTPUT_RATE = 0.08, 1e-3
_TICK_LOSS_WEIGHT, _TEACHER_TEMPERATURE = 0.5, 2.0
#: A run that is stopped loses at most a tenth of its steps, or 100 of them. A stage's state takes about 100 MB.
_MAX_STAGE_COUNT, _MIN_STAGE_STEPS = 10, 100


class TuningSettings(Protocol):
    """The settings of the feature that is trained."""

    layers: Sequence[int]
    pool_after: int
    epochs: float
    rate: float
    teacher_streams: Sequence[str]
    head_count_: int
    hop: int
    seed: int
    device: str


def tune_encoder(
    pretrained: Mapping[str, np.ndarray], data: AlignedAudio, settings: TuningSettings
) -> dict[str, np.ndarray]:
    """Fine-tune the weights `pretrained` on `data` with `settings`. Returns those of the layers in use, as float16."""
    trainer = _Trainer(pretrained, data, settings)
    key = digest(repr(settings), settings.seed, settings.device, data.key, *pretrained.values())

    def load_or_train(stage: int) -> bytes:
        return cached_bytes(
            digest(key, stage), lambda: trainer.run_stage(stage, load_or_train(stage - 1) if stage else None)
        )

    trainer.restore_state(load_or_train(trainer.stage_count - 1))
    return {name: value.cpu().numpy().astype(np.float16) for name, value in trainer.encoder.state_dict().items()}


class _Trainer:
    def __init__(self, pretrained: Mapping[str, np.ndarray], data: AlignedAudio, settings: TuningSettings) -> None:
        torch.manual_seed(settings.seed)
        self.data, self.settings = data, settings
        self.device, self.precision = select_device(settings.device)
        teacher = data.predict_teacher(0) if data.predict_teacher else None
        if teacher is not None and (missing := set(settings.teacher_streams) - set(teacher)):
            raise UsageError(f"the teacher has no stream {', '.join(sorted(missing))}, only {', '.join(teacher)}")
        self.teacher_streams = settings.teacher_streams if teacher else ()
        self.widths = [len(data.phone_set)] * 2 + [teacher[name].shape[1] for name in self.teacher_streams if teacher]
        weights = {name: torch.from_numpy(value) for name, value in pretrained.items()}
        self.encoder = Encoder(weights, settings.layers, settings.head_count_, settings.pool_after)
        self.output = nn.Linear(self.encoder.output_width, settings.hop * sum(self.widths))
        self.network = nn.ModuleList([self.encoder, self.output]).to(self.device)
        groups = [{"params": list(module.parameters())} for module in self.network]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
        band_count = self.encoder.conv1.in_channels
        self.compute_mel = compile_graph(f"log mel {band_count}", lambda graph: add_log_mel(graph, "input", band_count))
        self.batches = _plan_batches(np.array(list(map(len, data.labels))), settings.epochs, settings.seed)
        self.stage_count = min(-(-len(self.batches) // _MIN_STAGE_STEPS), _MAX_STAGE_COUNT)

    def restore_state(self, state: bytes) -> None:
        network, optimizer = torch.load(io.BytesIO(state), self.device, weights_only=True)
        self.network.load_state_dict(network)
        self.optimizer.load_state_dict(optimizer)

    def run_stage(self, stage: int, previous_state: bytes | None) -> bytes:
        if previous_state:
            self.restore_state(previous_state)
        torch.manual_seed(self.settings.seed * _MAX_STAGE_COUNT + stage)
        step_count = len(self.batches)
        steps = range(step_count * stage // self.stage_count, step_count * (stage + 1) // self.stage_count)
        for step in track(steps, f"Tuning the encoder, stage {stage + 1} of {self.stage_count}", len(steps)):
            factor = min((step + 1) / (_WARMUP_FRACTION * step_count), 1 - step / step_count)
            for group, rate in zip(self.optimizer.param_groups, (self.settings.rate, _OUTPUT_RATE), strict=True):
                group["lr"] = rate * factor
            self.optimizer.zero_grad()
            self._compute_loss(self.batches[step]).backward()
            nn.utils.clip_grad_norm_(self.network.parameters(), 1)
            self.optimizer.step()
        torch.save((self.network.state_dict(), self.optimizer.state_dict()), buffer := io.BytesIO())
        return buffer.getvalue()

    def _stack_clips(self, arrays: Sequence[np.ndarray], padding: int) -> torch.Tensor:
        """Every clip gets some padding, which ends its run of labels."""
        tick_count = (max(map(len, arrays)) // _PADDING_MULTIPLE + 1) * _PADDING_MULTIPLE
        stacked = np.full((len(arrays), tick_count, *arrays[0].shape[1:]), padding, arrays[0].dtype)
        for row, array in zip(stacked, arrays, strict=True):
            row[: len(array)] = array
        return torch.from_numpy(stacked).to(self.device)

    def _compute_loss(self, batch: list[int]) -> torch.Tensor:
        data = self.data
        spectra = (compute_power_spectrum(data.samples[index].astype(np.float32).ravel(), centre=0) for index in batch)
        mel = self._stack_clips([self.compute_mel(spectrum) for spectrum in spectra], 0)
        labels = self._stack_clips([data.labels[index] for index in batch], UNLABELLED).long().ravel()
        tick_mask = self._stack_clips([np.ones(len(data.labels[index]), bool) for index in batch], 0)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == torch.bfloat16):
            logits = self.output(self.encoder(mel, tick_mask))
        sequence, ticks, *students = logits.float().view(len(labels), -1).split(self.widths, dim=1)
        loss = 0 * logits.sum()  # a batch may have no label
        if (labels != UNLABELLED).any():
            loss = compute_sequence_loss(sequence, labels) + _TICK_LOSS_WEIGHT * compute_phone_loss(ticks, labels)
        teachers = list(map(data.predict_teacher, batch)) if data.predict_teacher else []
        for name, student in zip(self.teacher_streams, students, strict=True):
            target = self._stack_clips([streams[name] for streams in teachers], 0)[tick_mask].float()
            loss = loss + _TEACHER_TEMPERATURE**2 * functional.cross_entropy(
                student[tick_mask.ravel()] / _TEACHER_TEMPERATURE, (target / _TEACHER_TEMPERATURE).softmax(dim=1)
            )
        return loss


def _plan_batches(tick_counts: np.ndarray, epochs: float, seed: int) -> list[list[int]]:
    """Return the clips of each step. A batch holds clips of similar length, so that little of it is padding."""
    rng, batches = np.random.default_rng(seed), list[list[int]]()
    for _ in range(epoch_count := int(np.ceil(epochs))):
        jittered_counts = tick_counts * rng.uniform(0.9, 1.1, len(tick_counts))
        epoch: list[list[int]] = [[]]
        for index in np.argsort(jittered_counts).tolist():
            if len(epoch[-1]) * tick_counts[index] >= _BATCH_TICKS:
                epoch.append([])
            epoch[-1].append(index)
        batches += [epoch[index] for index in rng.permutation(len(epoch)).tolist()]
    return batches[: int(np.ceil(len(batches) * epochs / epoch_count))]
