"""The checks of a feature."""

from typing import Any

import numpy as np

from pyframe._utils.cache import digest
from pyframe._utils.clock import SAMPLES_PER_TICK, TICKS_PER_SECOND
from pyframe.audio.preprocessing import CHUNK_STEP_TICKS, MAX_CHUNK_TICKS
from pyframe.plugin.speaker_feature import SpeakerFeature
from pyframe.plugin.trainable_feature import AlignedAudio, TrainableFeature
from pyframe.testing.checker import Checker, require_condition
from pyframe.testing.data import make_audio, make_frames


class FeatureChecker(Checker):
    """Runs `extract` on synthetic audio."""

    check_names = ("shapes", "finite", "seed", "batch", "input", "saving")
    method_name = "extract"

    def make_training_data(self) -> tuple[Any, ...]:
        if isinstance(self.create_plugin(), TrainableFeature):
            data = make_frames(4, hop=1)
            labels = [np.resize(row, TICKS_PER_SECOND) for row in data.labels]
            samples = [make_audio(seed=seed).reshape(-1, SAMPLES_PER_TICK) for seed in range(len(labels))]
            return (AlignedAudio(samples, labels, data.phone_set, digest(*samples, *labels)),)
        is_trained = isinstance(self.create_plugin(), SpeakerFeature)
        return ([(make_audio(seed=seed), seed // 2) for seed in range(6)],) if is_trained else ()

    def make_input(self, seed: int = 1) -> np.ndarray:
        return make_audio(seed=seed)

    def check_shapes(self) -> None:
        hop = self.fitted_plugin.hop
        require_condition(hop in (1, 2, 4), f"hop must be 1, 2 or 4 ticks of 10 ms, not {hop!r}")
        for seconds in (1, CHUNK_STEP_TICKS / TICKS_PER_SECOND, MAX_CHUNK_TICKS / TICKS_PER_SECOND):
            audio = make_audio(seconds)
            shape, row_count = self.compute_output(audio).shape, len(audio) // (SAMPLES_PER_TICK * hop)
            require_condition(
                len(shape) == 2 and shape == (row_count, self.reference_output.shape[1]) and shape[1],
                f"extract gave the shape {shape} for {seconds:g} s: with hop = {hop} it must give {row_count} rows, "
                "always of one width. Pad the audio, or drop the last frames",
            )

    def check_finite(self) -> None:
        audio = self.make_input()
        audio[len(audio) // 2 :] = 0
        require_condition(
            np.isfinite(self.compute_output(audio)).all(),
            "extract gave NaN or infinity for audio that ends in digital silence: add a small floor before log or /",
        )
