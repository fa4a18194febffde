"""The checks of a scorer."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from pyframe._utils.errors import UsageError
from pyframe.plugin.segments import Segments
from pyframe.plugin.streams import Streams
from pyframe.testing.checker import (
    MIN_AUC,
    Checker,
    ContractError,
    are_close,
    compute_separation,
    list_context_arrays,
    require_condition,
)
from pyframe.testing.data import make_segments
from pyframe.training.substitutions import relabel_segments


class ScorerChecker(Checker):
    """Fits a scorer on synthetic correct segments, and runs `score`."""

    check_names = (
        *("shapes", "finite", "direction", "rare_phones", "without_phone", "context"),
        *("seed", "batch", "input", "saving"),
    )
    method_name = "score"

    def make_training_data(self) -> tuple[Segments]:
        return (make_segments(extra_streams=self.extra_streams),)

    def make_input(self, seed: int = 1, **options: Any) -> Segments:
        return make_segments(3, seed=seed, extra_streams=self.extra_streams, **options)

    def make_wrong_input(self) -> Segments:
        """Return garbled segments."""
        return self.make_input(seed=3, wrong=True)

    def list_input_arrays(self, argument: Segments) -> list[np.ndarray]:
        context_arrays = (array for context in argument.contexts for array in list_context_arrays(context))
        return [*argument.streams.values(), argument.start, argument.end, argument.phone, *context_arrays]

    def check_shapes(self) -> None:
        for segments in (self.make_input(), self.make_input()[:1]):
            shape = self.compute_output(segments).shape
            require_condition(
                shape == (len(segments),),
                f"score gave the shape {shape} for {len(segments)} segments: return one number for each. "
                "segments.average reduces a number for each frame, and segments.map_contexts one for each phone",
            )

    def check_finite(self) -> None:
        correct = self.make_input()
        one_tick = replace(correct, end=correct.start + 1)
        for description, segments in {
            "correct": correct,
            "wrong": self.make_wrong_input(),
            "one-tick": one_tick,
        }.items():
            require_condition(
                np.isfinite(self.compute_output(segments)).all(),
                f"score gave NaN or infinity for {description} segments: add a small floor before log or /",
            )

    def check_direction(self) -> None:
        auc = self._compute_wrong_auc()
        require_condition(
            auc > 1 - MIN_AUC, f"wrong segments score higher (AUC {auc:.2f}): return minus a distance or loss"
        )
        require_condition(
            auc >= MIN_AUC, f"garbled segments score like correct ones (AUC {auc:.2f}): higher must mean more normal"
        )

    def check_rare_phones(self) -> None:
        advice = "a phone may have no training example: fall back on a model of all phones"
        try:
            scores = self.compute_output(self.make_input(phones=["ZH"]))
        except LookupError as error:
            raise ContractError(f"{advice} ({error!r})") from error
        require_condition(np.isfinite(scores).all(), advice)

    def check_without_phone(self) -> None:
        """A scorer that declares no need of a prompt must work as an anti-phoneme model."""
        if self.fitted_plugin.needs_prompt:
            return

        def remove_phones(segments: Segments) -> Segments:  # `check_context` removes the contexts
            return replace(segments, phone=np.zeros_like(segments.phone))

        advice = "when every segments.phone is 0, it cannot tell phones from garbled sound: set needs_phone = True"
        try:
            plugin = self.fit_plugin(remove_phones(*self.make_training_data()), per_phone=False)
            positives = self.compute_output(remove_phones(self.make_input()), plugin)
            negatives = self.compute_output(remove_phones(self.make_wrong_input()), plugin)
        except (LookupError, ValueError) as error:
            raise ContractError(f"{advice} ({error!r})") from error
        # If the direction is wrong with phones too, `check_direction` reports it.
        require_condition(compute_separation(positives, negatives) >= min(MIN_AUC, self._compute_wrong_auc()), advice)

    def check_context(self) -> None:
        """A scorer that declares `needs_context` must follow a changed prompt. Any other must not read contexts."""
        if not self.fitted_plugin.needs_context:
            self._check_context_is_unread()
            return
        original, changed = self.reference_output, self.compute_output(_change_prompts(self.make_input()))
        require_condition(
            not (self.fitted_plugin.needs_phone and are_close(original, changed)),
            "the score is the same when the prompt expects another phone: read the phones from each segment's context",
        )
        auc = compute_separation(original, changed)
        require_condition(
            auc > 1 - MIN_AUC,
            f"the score rises when the prompt expects a phone that was not said (AUC {auc:.2f}): it must fall",
        )

    def check_batch(self) -> None:
        super().check_batch()
        segments, expected = self.make_input(), self.compute_output()
        sample = np.random.default_rng(0).permutation(len(segments))[:7]
        is_last = segments.utterance == segments.utterance[-1]
        first = segments[segments.utterance == 0]
        row_count = (first.end[-1] + segments.start[len(first)]) // 2
        first_streams = cast("Streams", segments.streams).slice_rows(0, row_count)
        advice = "a segment's score depends on the rest of the batch: take means, scales and ranks in fit, not in score"
        for batch, selection in (
            (segments[sample], sample),
            (segments[:1], slice(1)),
            (replace(first, streams=first_streams, contexts=first.contexts[:1]), slice(len(first))),
            (Segments.from_context(segments.contexts[-1]), is_last),
        ):
            require_condition(are_close(expected[selection], self.compute_output(batch), scale=expected), advice)
        if self.fitted_plugin.needs_context:
            changed = _change_prompts(segments)
            separate = np.concatenate([self.compute_output(changed), expected])
            require_condition(
                are_close(separate, self.compute_output(Segments.concatenate([changed, segments]))),
                "a score depends on the other contexts in the batch, where one recording may have several prompts: "
                "compute each context by itself, with segments.map_contexts",
            )

    def _check_context_is_unread(self) -> None:
        def remove_contexts(segments: Segments) -> Segments:
            return replace(segments.remove_prompt(), phone=segments.phone)

        advice = "it reads segments.contexts, context_index or phone_index: set needs_context = True"
        try:
            plugin = self.fit_plugin(remove_contexts(*self.make_training_data()))
            actual = self.compute_output(remove_contexts(self.make_input()), plugin)
        except (AttributeError, LookupError, TypeError, UsageError, ValueError) as error:
            raise ContractError(f"{advice} ({error!r})") from error
        # One plugin scores both inputs, so that an unseeded `fit` is left to `check_seed`.
        with_contexts = self.compute_output(plugin=plugin)
        is_repeatable = are_close(with_contexts, self.compute_output(plugin=plugin))
        require_condition(are_close(with_contexts, actual) or not is_repeatable, advice)

    def _compute_wrong_auc(self) -> float:
        return compute_separation(self.reference_output, self.compute_output(self.make_wrong_input()))


def _change_prompts(segments: Segments) -> Segments:
    """Return `segments`, each in a prompt that expects another of their phones."""
    phone_ids = np.unique(segments.phone)
    return relabel_segments(segments, np.roll(phone_ids, 1)[np.searchsorted(phone_ids, segments.phone)])
