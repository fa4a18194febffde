"""The base of one-class scorers: vectors, their scaling, a model for each phone, and a parameter search.

The default vector of a segment is `sqrt(softmax(posterior_scale * mean log posteriors))`. It has unit length, and the
Euclidean distance between two is proportional to the Hellinger distance between their posteriors. It is not
standardized, because that would amplify the columns of improbable phones, which are noise. It is rotated by a cosine
transform, which preserves distances, so that a model that reads one column at a time finds the phone in every column.
"""

import functools
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe._utils.parallel import multiply_serially, parallel_map
from pyframe._utils.progress import log, track
from pyframe.estimators.boundaries import compute_boundary_vectors, fit_boundary_detector, project_spans
from pyframe.estimators.metrics import compute_auc
from pyframe.estimators.mlp import propagate_interrupt
from pyframe.estimators.scaling import fit_standardization
from pyframe.plugin.interfaces import Scorer
from pyframe.plugin.segments import Segments
from pyframe.plugin.streams import PHONE_STREAM

type Settings = dict[str, Any]

#: A phone with fewer segments than this is scored by the model of all phones' deviations from their own centres.
MIN_SEGMENT_COUNT = 12
#: The key in `models_` of the model of all phones. It is the id of silence, which is never scored.
_SHARED_MODEL = 0
#: One speaker in this many validates the search.
_VALIDATION_STRIDE = 4
#: The search validates on at most this many of a phone's own vectors, which are 30% of its set (Shahin et al., 2018).
_MAX_POSITIVE_COUNT = 600
#: A median of this many scores is precise enough to scale a model's scores by.
_SCALING_SAMPLE_SIZE = 200
_AUTO = "auto"
_CHOICES: dict[str, tuple[str, ...]] = {
    "vectors": (_AUTO, "posteriors", "frames", "segments", "boundaries"),
    "pool": ("mean", "share"),
    "criterion": ("auc", "f1"),
}


class _StreamSetting:
    """The descriptor of `OneClassScorer.stream`. It stores "auto" as given, and reads as the name of a real stream."""

    def __get__(self, scorer: OneClassScorer | None, owner: type | None = None) -> str:
        return _AUTO if scorer is None else scorer._resolve_stream()

    def __set__(self, scorer: OneClassScorer, value: str) -> None:
        vars(scorer)["stream"] = value


@dataclass(kw_only=True)
class OneClassScorer(Scorer):
    """A scorer made of one-class models of vectors. A subclass gives `fit_model`, `score_model`, and a `grid`.

    Args:
        stream: The stream that the vectors come from. "auto" is "phones" for posterior vectors, or else "attributes".
        vectors: "posteriors" scores one unit vector for each segment, as defined in this module's docstring. "frames"
            scores each tick, and "segments" the means over `parts` parts with the log duration. "boundaries" scores
            two values: the evidence against a phone boundary at the segment's ends, and for one inside it. These
            three kinds are standardized.
            "auto" is "posteriors", unless `logits`, `top_k`, `pool` or a stream other than "phones" is set, or the
            scorer is an anti-phoneme model. Then it is "frames".
        posterior_scale: The factor of the log posteriors in posterior vectors. 0 makes "auto" mean "frames". The
            default had the highest AUC on held-out training speakers.
        logits: For "frames" and "segments", whether to convert a detector's posteriors to logits. None is True.
        parts: The number of equal parts of a segment, for `vectors="segments"`.
        top_k: If above 0, a "segments" vector keeps only that many columns: its highest, in order. Of a detector's
            outputs, that leaves how clearly one phone was detected, and not which.
        pool: A segment's score is its vectors' "mean", or the "share" of them that are in class (score 0 or more).
        criterion: What the search maximises, on 30% of a phone's own vectors and 70% other phones': "auc" or "f1".
        most_vectors: The maximum number of vectors that one model is fitted on.
    """

    stream: str = _StreamSetting()  # type: ignore[assignment]
    vectors: str = _AUTO
    posterior_scale: float = 0.5
    logits: bool | None = None
    parts: int = 3
    top_k: int = 0
    pool: str = "mean"
    criterion: str = "auc"
    most_vectors: int = 2000

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise UsageError(format_unknown_name(name, getattr(self, name), choices))
        if self.logits not in (None, True, False):
            raise UsageError(f"logits must be true or false, got {self.logits!r}")
        if not 0 <= self.posterior_scale < np.inf or (self.vectors == "posteriors" and not self.posterior_scale):
            raise UsageError(f"posterior_scale must be a finite number above 0, got {self.posterior_scale}")

    @property
    def input_streams(self) -> Sequence[str]:
        return [self._resolve_stream()]

    @property
    def vector_kind(self) -> str:
        """The setting `vectors`, with "auto" resolved: "posteriors", "frames", "segments" or "boundaries"."""
        if self.vectors != _AUTO:
            return self.vectors
        has_frame_settings = self.logits is not None or self.top_k or self.pool != "mean"
        reads_phones = self._get_stream_setting() in (_AUTO, PHONE_STREAM)
        is_posteriors = self.per_phone and self.posterior_scale and reads_phones and not has_frame_settings
        return "posteriors" if is_posteriors else "frames"

    @property
    def has_segment_settings(self) -> bool:
        """Whether a setting asks for "segments" vectors, as `posterior_scale=0` does in a model of format 1 or 2."""
        is_customized = self.logits is not None or self.top_k or self.parts != OneClassScorer.parts
        return bool(self.vectors == "segments" or is_customized or not self.posterior_scale)

    @property
    def has_common_scale(self) -> bool:
        """Whether the models of all phones score posterior vectors on one scale.

        If not, each model's scores are mapped so that the median is 0 for its own phone and -1 for the others.
        """
        return False

    def grid(self) -> list[Settings]:
        """Return the settings to search among. The first is used where there is too little data to search."""
        return [{}]

    @abstractmethod
    def fit_model(self, vectors: np.ndarray, **settings: Any) -> Any:
        """Fit one model.

        Args:
            vectors: Shape `(n, width)`: posterior vectors, or else standardized ones.
            **settings: One entry of `grid`.

        Returns:
            The model, in a form that can be saved.
        """

    @abstractmethod
    def score_model(self, model: Any, vectors: np.ndarray) -> np.ndarray:
        """Score with one model.

        Args:
            model: What `fit_model` returned.
            vectors: As for `fit_model`, shape `(n, width)`.

        Returns:
            Shape `(n,)`. Higher is more normal.
        """

    def score_grid(
        self, training: np.ndarray, validation: np.ndarray, grid: Sequence[Settings]
    ) -> Iterator[np.ndarray]:
        """Yield the scores of `validation` under a model of `training`, for each of `grid`. It may share work."""
        return (self.score_model(self.fit_model(training, **settings), validation) for settings in grid)

    def fit(self, segments: Segments) -> Self:
        self.fit_vectors(segments)
        vectors, segment_index = self.extract_vectors(segments)
        phone, group = segments.phone[segment_index], segments.speaker[segment_index]
        if len(np.unique(group)) < _VALIDATION_STRIDE:
            group = segments.utterance[segment_index]
        is_validation = _select_validation(group)
        counts = np.bincount(segments.phone, minlength=len(segments.phone_set))
        frequent = np.flatnonzero(counts >= MIN_SEGMENT_COUNT).tolist() if self.per_phone else []
        rare = [name for index, name in enumerate(segments.phone_set.names) if index and index not in frequent]
        if self.per_phone and rare:
            log.info(
                "Too few examples of %s: %s scores them with the model of all phones.", " ".join(rare), self._title
            )

        def fit_phone(key: int) -> dict[str, Any]:
            if key != _SHARED_MODEL:
                fitted = self._search_and_fit(vectors, phone == key, is_validation, key)
                if self._rescales_scores:
                    fitted |= self._fit_score_scale(fitted["model"], vectors, phone == key)
                return fitted
            centres = self._estimate_centres(vectors, phone, segments)
            shared = self._search_and_fit(vectors - centres[phone], np.ones(len(phone), bool), is_validation, key)
            if self._rescales_scores:
                other_phone = np.random.default_rng(self.seed).permutation(phone)
                residuals = np.vstack([vectors - centres[phone], vectors - centres[other_phone]])
                shared |= self._fit_score_scale(shared["model"], residuals, np.arange(len(residuals)) < len(phone))
            return shared | {"centres": centres}

        keys = sorted({_SHARED_MODEL, *frequent})
        models = track(parallel_map(fit_phone, keys), f"Fitting {self._title}", len(keys))
        self.models_ = dict(zip(keys, models, strict=True))
        return self

    def fit_anti_phoneme(self, segments: Segments, negatives: Segments) -> Self:
        """Fit one model of all `segments`, whose search tells them from `negatives`. A subclass's own `fit` is kept."""
        self.fit_vectors(segments)
        if type(self).fit is not OneClassScorer.fit:
            return self.fit(segments)
        positive_vectors, positive_index = self.extract_vectors(segments)
        negative_vectors, negative_index = self.extract_vectors(negatives)
        positive_speaker, negative_speaker = segments.speaker[positive_index], negatives.speaker[negative_index]
        speaker = np.concatenate([positive_speaker, negative_speaker])
        vectors, is_positive = (
            np.vstack([positive_vectors, negative_vectors]),
            np.arange(len(speaker)) < len(positive_index),
        )
        model = self._search_and_fit(vectors, is_positive, _select_validation(speaker), _SHARED_MODEL)
        self.models_ = {_SHARED_MODEL: model}
        return self

    def score(self, segments: Segments) -> np.ndarray:
        vectors, segment_index = self.extract_vectors(segments)
        phone = segments.phone[segment_index]
        keys = np.where(np.isin(phone, list(self.models_)), phone, _SHARED_MODEL)
        scores = np.empty(len(vectors), np.float32)
        for key in np.unique(keys).tolist():
            fitted, mask = self.models_[key], keys == key
            centres = fitted["centres"][phone[mask]] if "centres" in fitted else 0
            scores[mask] = self.score_model(fitted["model"], (vectors[mask] - centres - fitted["mean"]) / fitted["std"])
            if "score_scale" in fitted:
                scores[mask] = (scores[mask] - fitted["score_median"]) / fitted["score_scale"]
        if self.pool == "share":
            scores = (scores >= 0).astype(np.float32)
        return segments.average(scores) if self.vector_kind == "frames" else scores

    def fit_vectors(self, segments: Segments) -> None:
        """Learn from the real phones `segments` what `extract_vectors` needs. Only "boundaries" needs anything."""
        if self.vector_kind == "boundaries":
            frames = segments.streams[self._resolve_stream()]
            self.boundary_detector_ = fit_boundary_detector(frames, segments.start, segments.end, self.seed)

    def extract_vectors(self, segments: Segments) -> tuple[np.ndarray, np.ndarray]:
        """Compute the vectors of `segments`, before standardization.

        Returns:
            The vectors, shape `(n, width)`, and the index of the segment that each belongs to, shape `(n,)`.
        """
        stream, segment_index = self._resolve_stream(), np.arange(len(segments))
        if self.vector_kind == "boundaries":
            spans = project_spans(self.boundary_detector_, segments.streams[stream], segments.start, segments.end)
            return compute_boundary_vectors(self.boundary_detector_, spans), segment_index
        is_feature = segments.get_stream_kind(stream) == "features"
        if self.vector_kind == "posteriors":
            if is_feature:
                raise UsageError(f"vectors='posteriors' requires a detector's stream, got the feature '{stream}'")
            return _compute_posterior_vectors(self.posterior_scale * segments.pooled(stream)), segment_index

        def transform_rows(values: np.ndarray) -> np.ndarray:
            if is_feature:
                return values
            if self.logits is None or self.logits:
                clipped = np.minimum(values, -1e-7)
                complement = -np.expm1(clipped)
                return values - np.log(complement)
            return np.exp(values)

        compact = segments.compact_stream(stream, transform_rows)
        if self.vector_kind == "frames":
            return compact.frames(stream), np.repeat(segment_index, segments.length)
        vectors = compact.vectors(stream, self.parts)
        if self.top_k:
            means = vectors[:, :-1].reshape(len(vectors), self.parts, compact.streams[stream].shape[1])
            top_columns = np.argsort(-means.sum(axis=1))[:, None, : self.top_k]
            vectors = np.hstack([*np.take_along_axis(means, top_columns, axis=2).swapaxes(0, 1), vectors[:, -1:]])
        return vectors, segment_index

    @property
    def _title(self) -> str:
        return type(self).__name__

    @property
    def _rescales_scores(self) -> bool:
        return self.vector_kind == "posteriors" and self.per_phone and self.pool == "mean" and not self.has_common_scale

    def _fit_score_scale(self, model: Any, vectors: np.ndarray, is_positive: np.ndarray) -> dict[str, float]:
        """Measure the median score of the positive `vectors`, and its margin over that of the others, if it has one."""
        if is_positive.all():
            return {}
        rng = np.random.default_rng(self.seed)
        samples = (rng.permutation(np.flatnonzero(mask))[:_SCALING_SAMPLE_SIZE] for mask in (is_positive, ~is_positive))
        positive, negative = (float(np.median(self.score_model(model, vectors[indices]))) for indices in samples)
        return {"score_median": positive, "score_scale": positive - negative if positive > negative else 1.0}

    def _get_stream_setting(self) -> str:
        return vars(self).get("stream", type(self).stream)

    def _resolve_stream(self) -> str:
        if (stream := self._get_stream_setting()) != _AUTO:
            return stream
        return PHONE_STREAM if self.vector_kind == "posteriors" else "attributes"

    def _estimate_centres(self, vectors: np.ndarray, phone: np.ndarray, segments: Segments) -> np.ndarray:
        """Return each phone's mean vector. That of a phone with no examples is a ridge regression on its attributes."""
        phone_set, observed = segments.phone_set, np.unique(phone)
        if not self.per_phone:
            return np.zeros((len(phone_set), vectors.shape[1]), np.float32)
        means = np.array([vectors[phone == index].mean(axis=0) for index in observed])
        attributes = np.column_stack([phone_set.attributes, phone_set.is_vowel]).astype(float)
        attributes -= attributes[observed].mean(axis=0)
        kernel = attributes @ attributes[observed].T
        regularized_kernel = kernel[observed] + np.eye(len(observed))
        coefficients = np.linalg.solve(regularized_kernel, means)
        centres = means.mean(axis=0) + kernel @ coefficients
        centres[observed] = means
        return centres.astype(np.float32)

    def _search_and_fit(
        self, vectors: np.ndarray, is_positive: np.ndarray, is_validation: np.ndarray, key: int
    ) -> dict[str, Any]:
        rng = np.random.default_rng([self.seed, key])

        def sample_vectors(mask: np.ndarray, count: int) -> np.ndarray:
            return vectors[rng.permutation(np.flatnonzero(mask))[:count]]

        examples = sample_vectors(is_positive, self.most_vectors)
        mean, std = fit_standardization(examples)
        if self.vector_kind == "posteriors":
            mean, std = np.zeros_like(mean), np.ones_like(std)
        grid = self.grid()
        if len(grid) > self.budget:
            grid = [grid[index] for index in np.linspace(0, len(grid) - 1, self.budget).round().astype(int)]
        training = sample_vectors(is_positive & ~is_validation, self.most_vectors)
        positives = sample_vectors(is_positive & is_validation, _MAX_POSITIVE_COUNT)
        negatives = sample_vectors(~is_positive & is_validation, len(positives) * 7 // 3)
        best = grid[0]
        if len(grid) > 1 and min(len(training), len(positives), len(negatives)) >= MIN_SEGMENT_COUNT:
            validation = (np.vstack([positives, negatives]) - mean) / std
            labels = np.arange(len(validation)) < len(positives)
            grid_scores = self.score_grid((training - mean) / std, validation, grid)
            best = grid[int(np.argmax([self._compute_validation_score(labels, scores) for scores in grid_scores]))]
        return {"mean": mean, "std": std, "settings": best, "model": self.fit_model((examples - mean) / std, **best)}

    def _compute_validation_score(self, is_positive: np.ndarray, scores: np.ndarray) -> float:
        if self.criterion == "auc":
            return compute_auc(is_positive, scores)
        from sklearn.metrics import f1_score

        return f1_score(is_positive, scores >= 0)


def _compute_posterior_vectors(logits: np.ndarray) -> np.ndarray:
    """Return the orthonormal DCT-IV of the square root of the softmax of each row of `logits`."""
    log_posteriors = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    roots = np.exp(log_posteriors / 2)
    width = logits.shape[1]
    positions = np.arange(width) + 0.5
    angles = np.pi / width * np.outer(positions, positions)
    rotation = np.sqrt(2 / width) * np.cos(angles)
    return multiply_serially(roots, rotation.astype(np.float32))


def _select_validation(group: np.ndarray) -> np.ndarray:
    return np.unique(group, return_inverse=True)[1] % _VALIDATION_STRIDE == _VALIDATION_STRIDE - 1


@dataclass
class EstimatorScorer(OneClassScorer):
    """A scikit-learn style one-class estimator as a scorer.

    Args:
        estimator: Anything with `fit`, and `decision_function` or `score_samples` in which higher is more normal.
        search: Lists of values to search among, under the names of the estimator's parameters.
    """

    estimator: Any
    search: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, estimator: Any, **settings: Any) -> Callable[..., EstimatorScorer]:
        """Return the factory that a `pyframe_scorers` hook gives for `estimator`, with `settings` as its defaults."""
        factory = functools.partial(cls, estimator, **settings)
        factory.__doc__ = f"The estimator {type(estimator).__name__}."
        return factory

    @property
    def trusted_types(self) -> tuple[str, ...]:  # type: ignore[override]
        candidates = (self.estimator, *self.estimator.get_params().values())
        types = [type(candidate) for candidate in candidates if hasattr(candidate, "get_params")]
        return tuple(f"{estimator_type.__module__}.{estimator_type.__name__}" for estimator_type in types)

    @property
    def _title(self) -> str:
        return type(self.estimator).__name__

    def grid(self) -> list[Settings]:
        from sklearn.model_selection import ParameterGrid

        return list(ParameterGrid(dict(self.search)))

    def fit_model(self, vectors: np.ndarray, **settings: Any) -> Any:
        from sklearn.base import clone

        model = clone(self.estimator).set_params(**settings)
        parameters = model.get_params()
        unseeded = [name for name, value in parameters.items() if name.endswith("random_state") and value is None]
        with propagate_interrupt():
            return model.set_params(**dict.fromkeys(unseeded, self.seed)).fit(vectors)

    def score_model(self, model: Any, vectors: np.ndarray) -> np.ndarray:
        return (getattr(model, "decision_function", None) or model.score_samples)(vectors)
