"""The task `recognize`: the reduction in word errors that each anti-phoneme model gives."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pyframe._utils.errors import UsageError
from pyframe.comparison.intervals import Estimate, Resampling
from pyframe.comparison.recognition_contest import SEED_COUNT, Outcome, RecognizerEvaluator, Sweep
from pyframe.comparison.report import Comparison, Plot
from pyframe.comparison.request import ComparisonRequest
from pyframe.comparison.table import Table
from pyframe.plugin.components import ComponentId, Role
from pyframe.plugin.recipe import NO_ANTI_PHONEME
from pyframe.plugin.recipe_schema import PluginConfig, RecognizerConfig
from pyframe.recognition.anti_phoneme import validate_anti_phoneme_config
from pyframe.training.recognizer_tuning import normalize_prompt
from pyframe.training.speakers import index_speakers, list_speakers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ERROR_KINDS = ("substitutions", "deletions", "insertions")
_NOTE = (
    "Accuracy is (N - S - D - I) / N and correctness (N - S - D) / N. RER is the fraction of the errors of 'none' that "
    f"a model removes. Each is the mean of {SEED_COUNT} seeds. Intervals are 95%, from resampling speakers."
)


def run(request: ComparisonRequest) -> Comparison:
    """Return the test word errors of a recogniser with each anti-phoneme model of `request`, and with none."""
    if request.scores or request.raters:
        raise UsageError(f"{'--scores' if request.scores else '--rater'} is for the task 'verify'")
    recipe = replace(request, scorers=()).resolve_recipe("gosztolya2009")
    if recipe.recognizer.sequence not in ("", *recipe.detectors):
        raise UsageError(
            f"the recipe's recogniser reads the detector '{recipe.recognizer.sequence}', which {request.model} lacks: "
            "leave out --recipe or --model"
        )
    names = [name for name in request.scorers or recipe.anti_phonemes if name != NO_ANTI_PHONEME]
    recipe = replace(recipe, anti_phonemes={name: recipe.anti_phonemes.get(name, PluginConfig(name)) for name in names})
    for name, config in recipe.anti_phonemes.items():
        validate_anti_phoneme_config(config, request.registry)
        recipe.create_plugin(ComponentId(Role.ANTI_PHONEME, name), request.registry)
    warnings = request.check_leakage()
    checkpoint = request.load_or_train_detectors(replace(recipe, recognizer=RecognizerConfig(), anti_phonemes={}))
    held_out, overlap = request.select_held_out(checkpoint)
    evaluator = RecognizerEvaluator(request, recipe, checkpoint, held_out)
    outcomes, sweep = evaluator.evaluate_systems()

    test_utterances = evaluator.test.utterances
    references = [normalize_prompt(recording.words) for recording in evaluator.test.recordings]
    speakers, words = index_speakers(test_utterances), np.array([len(text.split()) for text in references])
    rows = _build_result_rows(outcomes, speakers, words, recipe.training.seed)
    weights = [
        {"anti-phoneme": name, "seed": seed, **{weight: float(value) for weight, value in vars(tuned).items()}}
        for name, outcome in outcomes.items()
        for seed, tuned in zip(evaluator.seeds, outcome.weights, strict=True)
    ]
    transcripts = [
        {
            "id": utterance.id,
            "speaker": utterance.speaker,
            "anti-phoneme": name,
            "seed": seed,
            "reference": reference,
            "heard": text,
        }
        | dict(zip(_ERROR_KINDS, errors.tolist(), strict=True))
        for name, outcome in outcomes.items()
        for seed, texts, counts in zip(evaluator.seeds, outcome.texts, outcome.errors, strict=True)
        for utterance, reference, text, errors in zip(test_utterances, references, texts, counts, strict=True)
    ]
    formats = dict.fromkeys(list(rows[0])[1:], ".1%") | dict.fromkeys(_ERROR_KINDS, ".1f")
    tables = {
        "results": Table.from_rows("Word recognition", rows, note=_NOTE, formats=formats, shown="terminal"),
        "weights": Table.from_rows("Tuned weights", weights, formats=dict.fromkeys(list(weights[0])[2:], ".2f")),
        "transcripts": Table.from_rows("What was heard", transcripts, shown="file"),
    }
    summary = f"Tested on {words.sum():,} words by {speakers.max() + 1} speakers, with {evaluator.language_model}."
    plots = {}
    if sweep:
        pairs = (
            dict(zip(sweep.setting_names, values, strict=True)) | {"accuracy": accuracy}
            for values, accuracy in sweep.accuracies.items()
        )
        title = f"Held-out accuracy of {sweep.plugin}"
        tables["sweep"] = Table.from_rows(title, pairs, formats={"accuracy": ".1%"}, shown="folded")
        plots["sweep"] = _build_heat_map(title, sweep)
        best_settings = " and ".join(f"{name} = {value:g}" for name, value in sweep.best_settings.items())
        summary += f" Held-out speakers chose {best_settings}."
    record = request.describe_run(recipe, checkpoint) | {
        "speakers": {"tuned_on": list_speakers(held_out), "tested": list_speakers(test_utterances)}
    }
    used_ids = {utterance.id for utterance in test_utterances}
    excluded_ids = [utterance.id for utterance in request.test if utterance.id not in used_ids]
    return Comparison("recognize", record, summary, tables, plots, warnings + overlap, excluded_ids)


def _build_result_rows(
    outcomes: Mapping[str, Outcome], speakers: np.ndarray, words: np.ndarray, seed: int
) -> list[dict]:
    resampling = Resampling(int(speakers.max()) + 1, seed)
    total = resampling.compute_sums(speakers, words[:, None])[:, 0]
    sums = {
        name: resampling.compute_sums(speakers, np.mean(outcome.errors, axis=0)) for name, outcome in outcomes.items()
    }
    rows = []
    for name, errors in sums.items():
        row: dict[str, Any] = {"anti-phoneme": name}
        for measure, reduction, kind_count in (("accuracy", "RER", 3), ("correctness", "correctness RER", 2)):
            error_count, baseline_count = (
                counts[:, :kind_count].sum(axis=1) for counts in (errors, sums[NO_ANTI_PHONEME])
            )
            row[measure] = Estimate.from_draws(1 - error_count / total)
            row[reduction] = Estimate.from_draws(
                1 - error_count / np.where((baseline_count > 0) & (name != NO_ANTI_PHONEME), baseline_count, np.nan)
            )
        rows.append(row | dict(zip(_ERROR_KINDS, errors[0].tolist(), strict=True)))
    return rows


def _build_heat_map(title: str, sweep: Sweep) -> Plot:
    def draw_heat_map(figure: Figure) -> None:
        x_values, y_values = (sorted(set(values)) for values in zip(*sweep.accuracies, strict=True))
        grid = 100 * np.array([[sweep.accuracies[x, y] for x in x_values] for y in y_values])
        axes = figure.add_axes((0.11, 0.13, 0.86, 0.77))
        axes.imshow(grid, cmap="Blues", aspect="auto", interpolation="none")
        for (row, column), accuracy in np.ndenumerate(grid):
            colour = "white" if accuracy > grid.min() + 0.6 * np.ptp(grid) else "black"
            weight = "bold" if accuracy == grid.max() else "normal"
            axes.text(column, row, f"{accuracy:.1f}", ha="center", va="center", color=colour, weight=weight)
        axes.set_xticks(range(len(x_values)), [f"{x:g}" for x in x_values])
        axes.set_yticks(range(len(y_values)), [f"{y:g}" for y in y_values])
        axes.set(title=f"{title} (%)", xlabel=sweep.setting_names[0], ylabel=sweep.setting_names[1])

    return Plot(title, draw_heat_map, (5.4, 3.6))
