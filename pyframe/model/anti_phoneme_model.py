"""An anti-phoneme model on its own, over a caller's feature vectors. `pyframe.fit_anti_phoneme` makes one."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from safetensors import SafetensorError

from pyframe._utils.errors import ModelError, UsageError
from pyframe._utils.filesystem import open_atomic_file
from pyframe._utils.serialization import dump_state, restore_state
from pyframe.language import ENGLISH, PhoneSet
from pyframe.model.migrations import upgrade_scorer
from pyframe.model.state_migrations import upgrade_own_state
from pyframe.plugin.interfaces import Scorer
from pyframe.plugin.recipe import configure_anti_phoneme
from pyframe.plugin.recipe_schema import PluginConfig, RecognizerConfig
from pyframe.plugin.registry import OWN_PACKAGE, Plugins, Registry
from pyframe.plugin.segments import Segments
from pyframe.plugin.settings import create_plugin, get_settings, record_settings
from pyframe.recognition.anti_phoneme import CalibratedAntiPhoneme, IsotonicCalibrator, validate_spans
from pyframe.recognition.candidates import build_unlabelled_segments

_STREAM = "features"
#: Format 2 records every setting, and holds states as format 3 of a model does.
_FORMAT = 2
#: Squares of larger values overflow in single precision.
_MAX_VALUE = 1e15


@dataclass(frozen=True)
class AntiPhonemeModel:
    """Gives the probability that a span of frames is one whole phone. Threads may share one.

    Attributes:
        model: The fitted scorer and its calibration.
        config: The scorer's name and explicit settings.
        width: The number of values in a frame.
    """

    model: CalibratedAntiPhoneme
    config: PluginConfig
    width: int

    @property
    def held_out_auc(self) -> float | None:
        """The AUC of real phones against two joined ones, on the held-out speakers. None if an old file lacks it."""
        return self.model.calibrator.auc_

    def log_probability(self, frames: ArrayLike, start: ArrayLike, end: ArrayLike, prior: float = 0.5) -> np.ndarray:
        """Compute the calibrated log probability that each `frames[start[i]:end[i]]` is one whole phone.

        Args:
            frames: One recording, shape `(frame_count, width)`.
            start: Shape `(n,)`, in frames.
            end: Shape `(n,)`, in frames.
            prior: The fraction of such candidates that are phones.

        Returns:
            Shape `(n,)`.
        """
        rows = validate_frames(frames, self.width)
        return self.model.compute_log_probability(
            build_frame_segments(rows, *validate_frame_spans(start, end, len(rows))), prior
        )

    def save(self, path: str | Path) -> None:
        """Write the model to the safetensors file `path`, whole or not at all."""
        states = [np.frombuffer(dump_state(part), np.uint8) for part in (self.model.scorer, self.model.calibrator)]
        config = [self.config.plugin, dict(self.config.settings)]
        settings = get_settings(self.model.scorer)
        with open_atomic_file(Path(path), "wb") as file:
            file.write(
                dump_state(
                    SimpleNamespace(
                        format_=_FORMAT, choice_=config, width_=self.width, parts_=states, settings_=settings
                    )
                )
            )

    @classmethod
    def load(cls, path: str | Path, plugins: Plugins = ()) -> AntiPhonemeModel:
        """Return the model that `save` wrote to `path`. `plugins` are as for `pyframe.load`."""
        saved, calibrator, registry = SimpleNamespace(), IsotonicCalibrator(), Registry(plugins)
        try:
            try:
                restore_state(saved, Path(path).read_bytes())
            except ModelError as error:
                raise ModelError(f"cannot read {path} as an anti-phoneme model: {error}") from None
            if saved.format_ > _FORMAT:
                raise ModelError(f"{path} was saved by a newer pyframe: upgrade it")
            config = PluginConfig(*saved.choice_)
            if not any(entry.kind == "scorer" and entry.name == config.plugin for entry in registry):
                raise ModelError(
                    f"{path} needs the scorer '{config.plugin}': install it or, if it was an object, pass one like it "
                    f"as plugins={{'{config.plugin}': scorer}}"
                )
            scorer_state, calibrator_state = (data.tobytes() for data in saved.parts_)
            if saved.format_ == 1:
                table, is_built_in = (
                    config.to_table(),
                    registry.get_entry("scorer", config.plugin).package == OWN_PACKAGE,
                )
                saved.settings_, scorer_state = upgrade_scorer(
                    table, scorer_state, is_built_in, {"stream": _STREAM, "parts": 3}
                )
                saved.settings_["stream"] = table.get("stream", _STREAM)
                config, calibrator_state = (
                    PluginConfig.from_table(config.plugin, table),
                    upgrade_own_state(calibrator_state),
                )
            scorer = cls.create_scorer(config, registry, saved.settings_)
            restore_state(scorer, scorer_state)
            restore_state(calibrator, calibrator_state)
        except (OSError, SafetensorError, LookupError, AttributeError, TypeError) as error:
            raise ModelError(f"cannot read {path} as an anti-phoneme model: {error}") from None
        scorer.prepare()
        return cls(CalibratedAntiPhoneme(scorer, calibrator), config, saved.width_)

    @staticmethod
    def create_scorer(config: PluginConfig, registry: Registry, recorded: Mapping[str, Any] | None = None) -> Scorer:
        """Create an unfitted scorer that reads the caller's frames.

        Args:
            config: Its name and explicit settings.
            registry: Where it is looked up.
            recorded: The settings that a saved model was fitted with. They replace the plugin's defaults.

        Returns:
            The scorer, configured as an anti-phoneme model.
        """
        scorer, settings = create_plugin(registry.get_entry("scorer", config.plugin), config.settings, recorded or {})
        explicit = PluginConfig(config.plugin, {**(recorded or {}), **config.settings})
        record_settings(
            scorer, settings | configure_anti_phoneme(scorer, explicit, RecognizerConfig(stream=_STREAM), [_STREAM])
        )
        return scorer


def build_frame_segments(frames: np.ndarray, start: np.ndarray, end: np.ndarray) -> Segments:
    """Return the spans `start[i]:end[i]` of `frames`, shape `(frame_count, width)`, as the input of a scorer."""
    return build_unlabelled_segments({_STREAM: frames}, _load_placeholder_phone_set(), start, end)


@cache
def _load_placeholder_phone_set() -> PhoneSet:
    """`Segments` requires a phone set, although an anti-phoneme model gets no expected phone."""
    return PhoneSet.load(ENGLISH)


def validate_frames(frames: ArrayLike, width: int | None) -> np.ndarray:
    """Return `frames` as float32. Raise `UsageError` unless they are finite, and have `width` columns if given."""
    try:
        rows = np.asarray(frames, np.float32)
    except TypeError, ValueError:
        raise UsageError("the frames must be an array of numbers") from None
    if rows.ndim != 2 or not rows.shape[1] or rows.shape[1] != (width or rows.shape[1]):
        raise UsageError(f"the frames must have the shape [frames, {width or 'width'}], not {list(rows.shape)}")
    if not (np.abs(rows) < _MAX_VALUE).all():
        raise UsageError(f"the frames hold NaN, or a value beyond ±{_MAX_VALUE:g}")
    return rows


def validate_frame_spans(start: ArrayLike, end: ArrayLike, frame_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `start` and `end` as int64. Raise `UsageError` unless they are spans within `frame_count` frames."""
    start_array, end_array = validate_spans(start, end, frame_count, "frames")
    if (start_array % 1).any() or (end_array % 1).any():
        raise UsageError("start and end count frames here, not seconds, and must be whole numbers")
    return start_array.astype(np.int64), end_array.astype(np.int64)
