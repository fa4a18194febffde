"""The checks of a detector. It receives the same synthetic frames, whichever feature its `stream` names."""

import numpy as np

from pyframe.language import SILENCE
from pyframe.plugin.interfaces import UNLABELLED, AlignedFrames
from pyframe.testing.checker import MIN_AUC, Checker, compute_separation, require_condition
from pyframe.testing.data import make_frames

#: A log softmax in float32 may exceed 0 by rounding.
_MAX_LOG_POSTERIOR = 1e-4


class DetectorChecker(Checker):
    """Fits a detector on synthetic frames, and runs `predict`."""

    check_names = ("shapes", "finite", "direction", "seed", "batch", "input", "saving")
    method_name = "predict"

    def make_training_data(self) -> tuple[AlignedFrames]:
        data = make_frames()
        if not self.create_plugin().needs_non_speech:
            return (data,)
        rng = np.random.default_rng(0)
        sounds = [rng.normal(size=frames.shape).astype(frames.dtype) for frames in data.frames]
        sound_labels = [np.full_like(labels, SILENCE) for labels in data.labels]
        frames, labels = [*data.frames, *sounds], [*data.labels, *sound_labels]
        return (AlignedFrames(frames, labels, np.tile(data.speakers, 2), data.hop, data.phone_set),)

    def make_input(self, seed: int = 1) -> np.ndarray:
        return make_frames(1, seed=seed).frames[0].astype(np.float32)

    def check_shapes(self) -> None:
        has_names = isinstance(getattr(self.fitted_plugin, "names_", None), list | tuple)
        require_condition(has_names, "fit must set self.names_, a list with a name for each column")
        for frames in (self.make_input(), self.make_input()[:1]):
            shape = self.compute_output(frames).shape
            per_frame, per_tick = ((len(frames) * factor, len(self.fitted_plugin.names_)) for factor in (1, 2))
            require_condition(
                shape in (per_frame, per_tick),
                f"predict gave the shape {shape}: it must give a row for each frame, {per_frame}, or for each tick, "
                f"{per_tick}, and a column for each of names_",
            )

    def check_finite(self) -> None:
        output = self.reference_output
        require_condition(np.isfinite(output).all(), "predict gave NaN or infinity: add a small floor before log")
        require_condition(
            output.max() <= _MAX_LOG_POSTERIOR, "predict gave a value above 0: return the log of each posterior"
        )

    def check_direction(self) -> None:
        """Only columns that are named after phones or attributes can be checked."""
        data, output = make_frames(1, seed=1), self.reference_output
        labels, phone_set = data.labels[0], data.phone_set
        is_labelled = labels != UNLABELLED
        rows = np.repeat(output, len(labels) // len(output), axis=0)[is_labelled]
        phone_masks = dict(zip(phone_set.attribute_names, phone_set.attributes.T, strict=True))
        phone_masks |= dict(zip(phone_set.names, np.eye(len(phone_set), dtype=bool), strict=True))
        aucs = []
        for name, column in zip(self.fitted_plugin.names_, rows.T, strict=True):
            if name in phone_masks and 0 < (is_present := phone_masks[name][labels[is_labelled]]).mean() < 1:
                aucs.append(compute_separation(column[is_present], column[~is_present]))
        require_condition(
            not aucs or np.mean(aucs) >= MIN_AUC,
            "a column is no higher where its phone or attribute is present: put the columns in the order of names_, "
            "and note that data.labels has data.hop labels for each frame",
        )
