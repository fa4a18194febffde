"""`compare`: checks its arguments, runs one task, and writes the result."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from pyframe._utils.cache import retain_entries
from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe._utils.output_guard import select_paths
from pyframe._utils.parallel import check_device, limit_threads
from pyframe.comparison.output_directory import check_output_directory
from pyframe.comparison.report import Comparison
from pyframe.comparison.request import ComparisonRequest
from pyframe.corpora import read_corpus
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.model.directory import list_model_files
from pyframe.model.jobs import Corpus
from pyframe.plugin.registry import Plugins, Registry
from pyframe.records.utterance import Utterance
from pyframe.training.api import PluginSelection, read_training_corpora, register_selection

#: The module of each task. It has a function `run(request: Request) -> Comparison`.
TASKS = {"verify": "pyframe.comparison.verification", "recognize": "pyframe.comparison.recognition"}
#: The trials of all test recordings are held in memory. This is 40 times speechocean762's test set.
MAX_TEST_RECORDING_COUNT = 100_000
#: scikit-learn's seeds have 32 bits, and some stages add to the seed.
MAX_SEED = 2**31 - 1
#: The most seeds, and the most folds. Papers report 3 to 10 of either; this allows leaving out one speaker at a time.
MAX_REPETITION_COUNT = 1000


def compare(
    train: Corpus | Iterable[str | Path],
    test: Corpus | None = None,
    output: str | Path | None = None,
    *,
    task: str = "verify",
    scorers: PluginSelection = (),
    raters: PluginSelection = (),
    features: PluginSelection = (),
    detectors: PluginSelection = (),
    grid: Mapping[str, Sequence[Any]] | None = None,
    scores: Mapping[str, str | Path] | None = None,
    model: str | Path | None = None,
    recipe: str | Path | None = None,
    lexicon: str | Path | None = None,
    lm: str | Path | None = None,
    seed: int | None = None,
    seeds: int | Iterable[int] | None = None,
    folds: int | None = None,
    group_by: str | Iterable[str] = (),
    allow_overlap: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    plugins: Plugins = (),
    allow_commands: bool = False,
) -> Comparison:
    """Fit scorers on `train`, measure them on `test`, and write the tables, plots and a page.

    Args:
        train: One corpus or several. Of one that has official splits, only the training split is taken.
        test: A corpus of other speakers. Of one that has official splits, only the test split is taken. It is omitted
            with `folds`.
        output: The directory to write.
        task: "verify" or "recognize".
        scorers: Names, `Scorer` objects or scikit-learn style one-class estimators, or a dict of objects under the
            names to give them. By default, the recipe's.
        raters: Names or `Rater` objects. One that `model` holds is used as it is, and any other is fitted.
        features: Names or `Feature` objects. Each replaces the recipe's `[feature]` in turn.
        detectors: Names or `Detector` objects. Each replaces the recipe's `[detectors.phones]` in turn.
        grid: The values to try for settings of the recipe, such as `{"scorers.gmm.parts": [1, 3]}`.
        scores: Outside systems by name, each a table of the `id` and `score` of exported segments.
        model: Take the detectors of this model, or with "default" of the shipped one, in place of training them.
        recipe: The name of a built-in recipe, or a TOML file. It may not contradict `model`.
        lexicon: A file of further pronunciations.
        lm: For the task "recognize": an ARPA file, in place of a trigram of the training texts.
        seed: In place of the recipe's.
        seeds: How many seeds to run, counting from `seed`, or a list of them.
        folds: Cross-validate over the speakers of `train`, in this many folds.
        group_by: "age", "age:8,12" for bands with those lower bounds, "speaker", "corpus", or keys of
            `Utterance.metadata` such as "sex" and "first_language".
        allow_overlap: Go on although test speakers were trained on. The figures are then too good.
        threads: The most cores to take. By default, all.
        device: "cuda" trains and runs the encoder on a GPU.
        plugins: Python files of plugins that are not installed.
        allow_commands: Whether a Kaldi `wav.scp` may hold commands.

    Returns:
        The tables and plots.
    """
    if task not in TASKS:
        raise UsageError(format_unknown_name("task", task, TASKS))
    if lm is not None and task != "recognize":
        raise UsageError("a language model is for the task 'recognize'")
    seeds = list(seeds) if isinstance(seeds, Iterable) else seeds
    group_by = list(dict.fromkeys([group_by] if isinstance(group_by, str) else group_by))
    options = {"feature": features, "detector": detectors, "grid": grid, "seeds": seeds, "folds": folds}
    for name, value in (options | {"group-by": group_by}).items():
        if value and task != "verify":
            raise UsageError(f"--{name} is for the task 'verify'")
    _check_repetitions(seed, seeds, folds)
    if (test is None) == (folds is None):
        raise UsageError("give either a TEST corpus, or --folds to cross-validate over the speakers of TRAIN")
    if output is not None:
        check_output_directory(Path(output))
    registry = Registry(plugins, reload_edited=True)

    def register_plugins(kind: str, selection: PluginSelection) -> list[str]:
        selection = selection if isinstance(selection, Iterable) else [selection]
        return list(dict.fromkeys(register_selection(kind, selection, registry)))

    corpora: list[Any] = [train] if isinstance(train, str | Path) else list(train)
    arguments = [str(corpus) for corpus in corpora if not isinstance(corpus, Utterance)] or ["TRAIN"]
    arguments += [] if test is None else [str(test) if isinstance(test, str | Path) else "TEST"]
    arguments += ["--task", task, *["--allow-commands"] * allow_commands]
    with limit_threads(threads):
        train_utterances = read_training_corpora(corpora, allow_commands)
        test_utterances = _read_test_corpus(train_utterances if test is None else test, allow_commands)
        request = ComparisonRequest(
            train=train_utterances,
            test=test_utterances,
            index_by_id={utterance.id: index for index, utterance in enumerate(test_utterances)},
            registry=registry,
            pretrained_model=None if model is None else ModelCheckpoint.read(model),
            command_arguments=arguments,
            scorers=register_plugins("scorer", scorers),
            raters=register_plugins("rater", raters),
            scores={name: Path(file) for name, file in (scores or {}).items()},
            model=model,
            recipe=recipe,
            lexicon=lexicon,
            lm=None if lm is None else Path(lm),
            seed=seed,
            allow_overlap=allow_overlap,
            device=check_device(device),
            feature_names=register_plugins("feature", features),
            detector_names=register_plugins("detector", detectors),
            grid=grid or {},
            seeds=seeds,
            fold_count=folds,
            group_by=group_by,
        )
        source_files = [*select_paths(*corpora, test, recipe, lexicon, lm, *request.scores.values())]
        source_files += [*list_model_files(model), *registry.files]
        for utterance in (*request.train, *request.test):
            source_files += (Path(utterance.audio), *utterance.source_files)
        source_files = [path.absolute() for path in dict.fromkeys(source_files)]
        if output is not None:
            check_output_directory(Path(output), source_files)
        with retain_entries():
            comparison: Comparison = replace(import_module(TASKS[task]).run(request), source_files=source_files)
    if output is not None:
        comparison.write(output)
    return comparison


def _check_repetitions(seed: int | None, seeds: int | list[int] | None, fold_count: int | None) -> None:
    listed_seeds = seeds if isinstance(seeds, list) else []
    ranges = [("the seed", value, 0, MAX_SEED) for value in (seed, *listed_seeds)]
    ranges.append(("the number of seeds", len(seeds) if isinstance(seeds, list) else seeds, 1, MAX_REPETITION_COUNT))
    ranges.append(("the number of folds", fold_count, 2, MAX_REPETITION_COUNT))
    for name, value, minimum, maximum in ranges:
        if value is not None and not (isinstance(value, int) and minimum <= value <= maximum):
            raise UsageError(f"{name} must be a whole number from {minimum} to {maximum}, not {value!r:.80}")
    if listed_seeds and seed is not None:
        raise UsageError("--seed would have no effect beside a list of --seeds: give one of them")


def _read_test_corpus(corpus: Corpus, allow_commands: bool) -> list[Utterance]:
    utterances = None if isinstance(corpus, str | Path) else list(corpus)
    if utterances is None and Path(str(corpus)).is_dir():
        with suppress(UsageError):  # it has no official splits
            utterances = read_corpus(f"{corpus}:test", allow_commands=allow_commands)
    if utterances is None:
        utterances = read_corpus(str(corpus), allow_commands=allow_commands)
    if len(utterances) > MAX_TEST_RECORDING_COUNT:
        raise UsageError(f"the test corpus has more recordings than the limit of {MAX_TEST_RECORDING_COUNT:,}")
    if len({utterance.id for utterance in utterances}) < len(utterances):
        raise UsageError("the test recordings need ids that all differ")
    return utterances
