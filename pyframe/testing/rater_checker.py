"""The checks of a rater."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyframe.plugin.interfaces import ScoredUtterance
from pyframe.records.ratings import Ratings
from pyframe.testing.checker import (
    MIN_AUC,
    Checker,
    ContractError,
    compute_separation,
    list_context_arrays,
    require_condition,
)
from pyframe.testing.data import make_rated_utterances

#: About five minutes of speech, which is beyond the usual tables of positions, of 512 to 2,048 rows.
_LONG_PHONE_COUNT = 2500
#: These have about 40 wrong phones, so that the AUC of a rater at chance is within 0.1 of 0.5.
_TEST_UTTERANCE_COUNT = 8


class RaterChecker(Checker):
    """Fits a rater on synthetic utterances with targets, and runs `predict`."""

    check_names = ("shapes", "finite", "direction", "missing_targets", "lengths", "seed", "batch", "input", "saving")
    method_name = "predict"

    def make_training_data(self) -> tuple[list[ScoredUtterance], list[Ratings]]:
        return make_rated_utterances(extra_streams=self.extra_streams)

    def make_input(self, seed: int = 1, **options: Any) -> ScoredUtterance:
        (utterance,), _ = make_rated_utterances(1, seed=seed, extra_streams=self.extra_streams, **options)
        return utterance

    def list_input_arrays(self, argument: ScoredUtterance) -> list[np.ndarray]:
        return [argument.scores, *list_context_arrays(argument.context)]

    def flatten_output(self, output: Ratings) -> np.ndarray:
        values = [output.phones, *output.words.values(), *output.utterance.values()]
        return np.hstack([np.asarray(value, np.float64) for value in values])

    def check_shapes(self) -> None:
        self._predict_and_check_shapes(self.make_input())

    def check_finite(self) -> None:
        utterance = self.make_input()
        alignment = utterance.context.alignment
        end = np.where(alignment.word_index == 1, alignment.start, alignment.end)
        skipped = replace(utterance, context=replace(utterance.context, alignment=replace(alignment, end=end)))
        cases = {
            "an utterance": utterance,
            "a skipped word": skipped,
            "an unseen phone": self.make_input(phones=["ZH"]),
        }
        for description, case in cases.items():
            require_condition(
                np.isfinite(self.compute_output(case)).all(),
                f"predict gave NaN or infinity for {description}: add a small floor before log or /",
            )

    def check_direction(self) -> None:
        auc = self._compute_phone_auc(self.fitted_plugin)
        require_condition(
            auc >= MIN_AUC,
            f"correct phones are not rated above wrong ones (AUC {auc:.2f}): predict the targets, from 0 up to 2",
        )

    def check_missing_targets(self) -> None:
        """In real training, some targets are NaN, and some utterances have no aspects."""
        utterances, ratings = self.make_training_data()
        rng = np.random.default_rng(0)

        def mask_targets(values: np.ndarray) -> np.ndarray:
            return np.where(rng.random(len(values)) < 0.5, np.nan, values)

        ratings[::4] = [Ratings(mask_targets(targets.phones), is_simulated=True) for targets in ratings[::4]]
        ratings[1::4] = [
            Ratings(
                targets.phones,
                {aspect: mask_targets(values) for aspect, values in targets.words.items()},
                dict.fromkeys(targets.utterance, np.nan),
            )
            for targets in ratings[1::4]
        ]
        advice = "a target may be NaN, and words or utterance may lack an aspect: leave those out of the loss"
        try:
            plugin = self.fit_plugin(utterances, ratings)
            output = self.compute_output(plugin=plugin)
        except (LookupError, ValueError) as error:
            raise ContractError(f"{advice} ({error!r:.200})") from error
        require_condition(np.isfinite(output).all(), advice)
        # If the direction is wrong with all targets too, `check_direction` reports it.
        min_auc = MIN_AUC if self._compute_phone_auc(self.fitted_plugin) >= MIN_AUC else 0
        require_condition(self._compute_phone_auc(plugin) >= min_auc, advice)

    def check_lengths(self) -> None:
        for phone_count in (1, _LONG_PHONE_COUNT):
            advice = (
                f"predict fails with phone_count={phone_count}: it must take from one phone to hours of speech, "
                "so rate a long utterance in windows"
            )
            try:
                ratings = self._predict_and_check_shapes(self.make_input(phone_count=phone_count))
            except (ContractError, LookupError, RuntimeError, ValueError) as error:
                raise ContractError(f"{advice} ({error!r:.200})") from error
            require_condition(np.isfinite(self.flatten_output(ratings)).all(), f"{advice} (it gave NaN or infinity)")

    def _predict_and_check_shapes(self, utterance: ScoredUtterance) -> Ratings:
        ratings, context = self.fitted_plugin.predict(utterance), utterance.context
        if not isinstance(ratings, Ratings):
            raise ContractError(f"predict must return Ratings, got {type(ratings).__name__}")
        fields: list[tuple[str, Any, tuple[int, ...]]] = [("phones", ratings.phones, context.phone.shape)]
        fields += [(f"words['{aspect}']", values, (len(context.words),)) for aspect, values in ratings.words.items()]
        fields += [(f"utterance['{aspect}']", value, ()) for aspect, value in ratings.utterance.items()]
        for name, values, expected in fields:
            shape = tuple(np.shape(values))
            require_condition(shape == expected, f"predict gave the shape {shape} for {name}: it must be {expected}")
        return ratings

    def _compute_phone_auc(self, plugin: Any) -> float:
        utterances, targets = make_rated_utterances(_TEST_UTTERANCE_COUNT, seed=3, extra_streams=self.extra_streams)
        predicted = np.concatenate([plugin.predict(utterance).phones for utterance in utterances])
        is_correct = np.concatenate([ratings.phones for ratings in targets]) > 0
        return compute_separation(predicted[is_correct], predicted[~is_correct])
