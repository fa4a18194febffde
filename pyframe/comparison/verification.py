"""The task `verify`: how well does each scorer tell correct phones from wrong ones?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from pyframe._utils.errors import UsageError
from pyframe._utils.progress import log
from pyframe.comparison.experiments import Experiment, format_system_name, plan_experiments
from pyframe.comparison.groups import Population, group_recordings
from pyframe.comparison.labelling import label_trials
from pyframe.comparison.outcomes import Outcome, System, SystemOutput, TrialLabels, pool_folds
from pyframe.comparison.outside import OutsideScores
from pyframe.comparison.plots import build_plots
from pyframe.comparison.report import Comparison
from pyframe.comparison.request import ComparisonRequest
from pyframe.comparison.result_tables import build_tables
from pyframe.comparison.systems import SystemEvaluator
from pyframe.comparison.trials import Trials
from pyframe.execution.cluster import distributed_map
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.plugin.components import ComponentId, Role
from pyframe.plugin.recipe import Recipe
from pyframe.records.utterance import Utterance
from pyframe.training.aligned_corpus import AlignedCorpus, align_corpus
from pyframe.training.scorers import ScorerTrainer
from pyframe.training.speakers import compute_speaker_quantiles, index_speakers, list_speakers

#: The name of the scorer that knows nothing, and its name where the user has a system of that name.
FLOOR_NAME, FALLBACK_FLOOR_NAME = "floor", "(floor)"
#: As for the names of plugins.
_MAX_NAME_LENGTH = 64


@dataclass(frozen=True)
class _FoldResult:
    """One experiment with one seed, on one split of the speakers. `outputs` holds one for each of `systems`."""

    labels: TrialLabels
    systems: list[System]
    outputs: list[SystemOutput]
    checkpoint: ModelCheckpoint
    fitted_on: Sequence[Utterance]
    warnings: list[str]


def run(request: ComparisonRequest) -> Comparison:
    """Fit the scorers of `request` on speakers that the detectors did not train on, and run each possible protocol."""
    request = _resolve_raters(request)
    recipe = request.resolve_recipe()
    experiments = plan_experiments(request, recipe)
    outside = _read_outside_scores(request, experiments[0].recipe)
    groups = {attribute: group_recordings(request.test, attribute) for attribute in request.group_by}
    seeds = request.list_seeds(recipe.training.seed)
    splits = {seed: list(_split_speakers(request, seed)) for seed in seeds}
    checked_splits = splits[seeds[0]] if not request.fold_count else [s for folds in splits.values() for s in folds]
    warnings = [warning for split in checked_splits for warning in split.check_leakage()]

    systems_by_name: dict[str, System] = {}
    fitted_on: dict[Utterance, None] = {}
    checkpoints: list[ModelCheckpoint] = []
    for experiment in experiments:
        for seed in seeds:
            # An outside file holds the trials of segments.csv, which are those of the first experiment and seed.
            outside_scores = outside if experiment is experiments[0] and seed == seeds[0] else []
            folds = [_run_fold(split, experiment, seed, outside_scores, i) for i, split in enumerate(splits[seed])]
            labels = pool_folds([fold.labels for fold in folds])
            for index, system in enumerate(folds[0].systems):
                outcome = Outcome(seed, labels, pool_folds([fold.outputs[index] for fold in folds]))
                earlier = systems_by_name.get(system.name, system)
                systems_by_name[system.name] = replace(earlier, outcomes=[*earlier.outcomes, outcome])
            warnings += [warning for fold in folds for warning in fold.warnings]
            fitted_on |= dict.fromkeys(utterance for fold in folds for utterance in fold.fitted_on)
            checkpoints = checkpoints or [folds[0].checkpoint]
    systems = sorted(systems_by_name.values(), key=lambda system: system.is_floor)
    warnings += _find_identical_variants(systems)

    is_tested = np.zeros(len(request.test), bool)
    for system in systems:
        is_tested[system.outcomes[0].labels.recording_index] = True
    speaker_indices = index_speakers(request.test)
    populations = {
        (attribute, group): Population.select(speaker_indices, mask & is_tested, seeds[0])
        for attribute, masks in groups.items()
        for group, mask in masks.items()
        if (mask & is_tested).any()
    }
    tables = build_tables(systems, Population.select(speaker_indices, is_tested, seeds[0]), populations, recipe)
    speakers = {"fitted_on": list_speakers(fitted_on), "tested": list_speakers(compress(request.test, is_tested))}
    fitted_count, tested_count = (sum(map(len, corpora.values())) for corpora in speakers.values())
    summary = (
        f"Speakers: {tested_count} tested, in {is_tested.sum():,} recordings; {fitted_count} for fitting the scorers."
    )
    summary += f" Pooled over {request.fold_count} folds, which share no test speaker." if request.fold_count else ""
    summary += f" Figures are means over {len(seeds)} seeds, ± their standard deviation." if len(seeds) > 1 else ""
    return Comparison(
        "verify",
        request.describe_run(recipe, checkpoints[0]) | {"speakers": speakers, "seeds": seeds},
        summary,
        tables,
        build_plots(systems, tables),
        list(dict.fromkeys(warnings)),
        [utterance.id for utterance in compress(request.test, ~is_tested)],
    )


def _resolve_raters(request: ComparisonRequest) -> ComparisonRequest:
    """Move the raters among `request.scorers` to `request.raters`. With no name at all, a model's own are compared."""
    model_raters = list(request.pretrained_model.recipe.raters) if request.pretrained_model else []
    scorer_plugins = {entry.name for entry in request.registry if entry.kind == "scorer"}
    rater_plugins = {entry.name for entry in request.registry if entry.kind == "rater"}
    named_raters = [name for name in request.scorers if name in {*model_raters, *rater_plugins} - scorer_plugins]
    raters = list(dict.fromkeys([*named_raters, *request.raters]))
    has_marks = any(utterance.marks for utterance in request.test)
    if raters and not has_marks:
        raise UsageError(f"the rater '{raters[0]}' is measured against marks, and the test corpus has none")
    raters = raters or (model_raters if has_marks and not request.scorers else [])
    return replace(request, scorers=[name for name in request.scorers if name not in named_raters], raters=raters)


def _read_outside_scores(request: ComparisonRequest, recipe: Recipe) -> list[OutsideScores]:
    for name in recipe.scorers.keys() & recipe.raters.keys():
        raise UsageError(f"'{name}' is the name of a scorer and of a rater: give one of them another name")
    for name in request.scores:
        is_taken = name in {*recipe.scorers, *recipe.raters, FALLBACK_FLOOR_NAME}
        if is_taken or not (name.strip() and name.isprintable() and len(name) <= _MAX_NAME_LENGTH):
            raise UsageError(
                f"give the outside scores {name!r:.80} a name of 1 to {_MAX_NAME_LENGTH} characters that no scorer has"
            )
    return [OutsideScores.read(name, path) for name, path in request.scores.items()]


def _find_identical_variants(systems: Sequence[System]) -> Iterator[str]:
    """Yield a warning for each variant with the output of an earlier one, which could pass for a null result."""
    names_by_output: dict[tuple[str, ...], str] = {}
    for system in (system for system in systems if system.settings and not system.is_floor):
        first_name = names_by_output.setdefault(tuple(outcome.key for outcome in system.outcomes), system.name)
        if first_name != system.name:
            yield f"{first_name} and {system.name} give identical scores: the setting that differs has no effect there"


def _split_speakers(request: ComparisonRequest, seed: int) -> Iterator[ComparisonRequest]:
    """Yield `request` itself or, for cross-validation, a copy whose `train` and `test` are those of each fold."""
    if not request.fold_count:
        yield request
        return
    speaker_indices = index_speakers(request.test)
    if (speaker_count := speaker_indices.max(initial=-1) + 1) < request.fold_count:
        raise UsageError(f"{request.fold_count} folds need as many speakers, and the corpus has {speaker_count}")
    quantiles = np.zeros(speaker_count)
    quantiles[speaker_indices] = compute_speaker_quantiles(request.test, seed)
    fold_index = (np.argsort(np.argsort(quantiles, kind="stable")) % request.fold_count)[speaker_indices]
    for fold in range(request.fold_count):
        train, test = (list(compress(request.test, mask)) for mask in (fold_index != fold, fold_index == fold))
        yield replace(request, train=train, test=test)


def _run_fold(
    request: ComparisonRequest, experiment: Experiment, seed: int, outside: Sequence[OutsideScores], fold_index: int
) -> _FoldResult:
    recipe = replace(experiment.recipe, training=replace(experiment.recipe.training, seed=seed))
    checkpoint = request.load_or_train_detectors(recipe)
    held_out, warnings = request.select_held_out(checkpoint)

    def align_utterances(utterances: Sequence[Utterance], use_marks: bool) -> AlignedCorpus:
        model_recipe = replace(checkpoint.recipe, training=replace(checkpoint.recipe.training, use_marks=use_marks))
        return align_corpus(replace(checkpoint, recipe=model_recipe), utterances, request.registry, request.device)

    log.info("Fitting on %d recordings, and testing on %d.", len(held_out), len(request.test))
    test_corpus = align_utterances(request.test, use_marks=True)
    trials = Trials(test_corpus, seed, np.array([request.index_by_id[u.id] for u in test_corpus.utterances]))
    if not trials.protocols:
        raise UsageError("no test recording matches its text, so there is nothing to measure: check the texts")
    trainer = ScorerTrainer(align_utterances(held_out, recipe.training.use_marks), seed, recipe.training.f1_thresholds)
    evaluator = SystemEvaluator(recipe, checkpoint, request.registry, request.device, trainer, trials)
    labels = label_trials(trials, trainer, f"-{fold_index + 1}" if request.fold_count else "")
    outside_outputs = [evaluator.evaluate_outside(scores, labels) for scores in outside]
    outputs = list(distributed_map(evaluator.evaluate_scorer, list(recipe.scorers), serial=True))
    outputs += [*map(evaluator.evaluate_rater, recipe.raters), *outside_outputs, evaluator.evaluate_floor()]

    systems = []
    for component in [ComponentId(role, name) for role in (Role.SCORER, Role.RATER) for name in getattr(recipe, role)]:
        name, own_settings = experiment.variants[component]
        settings = {**own_settings, **experiment.settings}
        systems.append(System(format_system_name(name, settings), evaluator.describe_supervision(component), settings))
    for scores, output in zip(outside, outside_outputs, strict=True):
        systems.append(System(scores.name, scores.supervision))
        if not output.is_calibrated:
            warnings.append(
                f"{scores.name} does not score all the calibration trials of segments.csv, so it is compared on its "
                "own numbers: set it beside the other rows' raw figures"
            )
    is_name_taken = FLOOR_NAME in {*request.scores, *(name for name, _ in experiment.variants.values())}
    floor_name = format_system_name(FALLBACK_FLOOR_NAME if is_name_taken else FLOOR_NAME, experiment.settings)
    systems.append(System(floor_name, "knows nothing", experiment.settings, is_floor=True))
    return _FoldResult(labels, systems, outputs, checkpoint, trainer.corpus.utterances, warnings)
