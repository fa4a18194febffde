"""`pyframe.benchmark`: runs each experiment of a suite."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, make_dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tomli_w

from pyframe._utils.cache import retain_entries
from pyframe._utils.errors import InputError, UsageError, format_unknown_name
from pyframe._utils.parallel import check_device, check_threads, limit_threads
from pyframe._utils.progress import log
from pyframe.comparison.leakage import check_leakage
from pyframe.comparison.output_directory import check_output_directory
from pyframe.comparison.report import Comparison
from pyframe.comparison.suites import assembled_protocol, comparison_protocols, summary_protocols, verdict_protocols
from pyframe.comparison.suites.figures import Figure
from pyframe.comparison.suites.prompt_edits import ScoringSystem
from pyframe.comparison.suites.prosody_protocol import measure_prosody
from pyframe.comparison.suites.results import Benchmark, ExperimentResult
from pyframe.comparison.suites.schema import Experiment, Suite, find_suite
from pyframe.comparison.tasks import compare
from pyframe.corpora import read_corpus
from pyframe.model.model import Model, load
from pyframe.plugin.recipe import Recipe
from pyframe.plugin.recipe_schema import convert_table
from pyframe.plugin.registry import Plugins, Registry
from pyframe.records.utterance import Utterance
from pyframe.training.api import train
from pyframe.training.model_settings import FITTING_SETTINGS
from pyframe.training.pipeline import select_held_out
from pyframe.training.speakers import index_speakers

#: These protocols are tasks of `compare`, which fits every scorer anew. The others measure a finished model.
_COMPARISON_PROTOCOLS: dict[str, Callable[..., Iterator[Figure]]] = {
    "verify": comparison_protocols.extract_verification_figures,
    "recognize": comparison_protocols.extract_recognition_figures,
}
#: The keyword-only parameters of each function are the `settings` of an experiment.
PROTOCOLS: dict[str, Callable[..., Iterator[Figure]]] = {
    **_COMPARISON_PROTOCOLS,
    "sentences": verdict_protocols.measure_sentences,
    "prosody": measure_prosody,
    "words": verdict_protocols.measure_words,
    "non-speech": verdict_protocols.measure_non_speech,
    "word-boundaries": verdict_protocols.measure_word_boundaries,
    "assembled": assembled_protocol.measure_assembled_recordings,
    "summaries": summary_protocols.measure_summaries,
    "all-others": comparison_protocols.measure_all_others,
    "search": comparison_protocols.count_search_choices,
}


def benchmark(
    suite: str | Path,
    corpora: str | Path,
    output: str | Path | None = None,
    *,
    model: str | Path | None = None,
    scorers: Iterable[str] = (),
    raters: Iterable[str] = (),
    experiments: Iterable[str] = (),
    quick: bool = False,
    validation: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    plugins: Plugins = (),
) -> Benchmark:
    """Run a suite of experiments, and set their figures beside the published ones.

    Args:
        suite: The name of a shipped suite or of a plugin's, or a TOML file.
        corpora: The directory that the suite's corpus paths are relative to.
        output: A directory for the tables, as CSV, Markdown and LaTeX.
        model: A model directory, or "default", in place of the model that the suite names or trains.
        scorers: The names of scorers to measure besides the suite's.
        raters: The names of raters to measure besides the suite's.
        experiments: The names of the experiments to run. By default, all.
        quick: Whether to run on a fraction of each corpus, as a smoke test.
        validation: Whether to measure on the model's held-out training speakers, and read no test corpus.
        threads: The thread limit. By default, one for each core.
        device: "cuda" runs the networks on a GPU.
        plugins: Python files of plugins that are not installed, or a dict of scorer and rater objects by name.

    Returns:
        The figures and their tables.
    """
    registry = Registry(plugins)
    path = find_suite(suite, registry)
    definition = Suite.read(path)
    selected = _select_experiments(definition, _to_names(experiments), validation)
    settings = {name: _read_settings(f"{path}: experiment '{name}'", item) for name, item in selected.items()}
    source_files = [path, *registry.files]
    if output is not None:
        check_output_directory(Path(output), source_files)
    with TemporaryDirectory(prefix="pyframe-") as directory, limit_threads(check_threads(threads)), retain_entries():
        run = _SuiteRun(
            suite=definition,
            corpora=Path(corpora),
            model=model or definition.model or None,
            scorers=_to_names(scorers),
            raters=_to_names(raters),
            step=definition.quick_step if quick else 1,
            validation=validation,
            options={"device": check_device(device), "plugins": registry.files or plugins},
            directory=Path(directory),
        )
        tests = {name: run.read_test_corpus(item) for name, item in selected.items()}  # a missing one fails at once
        results = {}
        for name, experiment in selected.items():
            log.info("Running %s: %s.", path.stem, name)
            results[name] = run.run_experiment(experiment, tests[name], settings[name])
    notes = ["--validation: measured on held-out training speakers, on which the model was calibrated"] * validation
    notes += [f"--quick: measured on 1 in {definition.quick_step} recordings, so no figure is comparable"] * quick
    if model and str(model) != definition.model:
        notes.append(f"--model: measured with the model {model}")
    result = Benchmark(path.stem, definition.description, results, notes, source_files)
    if output is not None:
        result.write(output)
    return result


@dataclass(frozen=True)
class _SuiteRun:
    """The arguments of `benchmark`, and what its experiments share.

    Attributes:
        model: None where the suite's recipe is trained.
        step: Every corpus is reduced to every n-th recording.
        options: The arguments that `load`, `train` and `compare` all take.
        directory: A temporary directory.
    """

    suite: Suite
    corpora: Path
    model: str | Path | None
    scorers: Sequence[str]
    raters: Sequence[str]
    step: int
    validation: bool
    options: dict[str, Any]
    directory: Path
    _extended_models: dict[tuple[tuple[str, ...], ...], Model] = field(default_factory=dict)

    def read_test_corpus(self, experiment: Experiment) -> list[Utterance]:
        """Return all the entries of the test corpus of `experiment`, or of its validation corpus."""
        names = _to_names(experiment.validation if self.validation else experiment.test)
        return [utterance for name in names for utterance in read_corpus(self.corpora / name)]

    def run_experiment(
        self, experiment: Experiment, test: list[Utterance], settings: dict[str, Any]
    ) -> ExperimentResult:
        """Run the protocol of `experiment` with its validated `settings`, on the result of `read_test_corpus`."""
        if self.validation:
            test = select_held_out(self._base_model.checkpoint, test)
        step = self.step * (experiment.validation_step if self.validation else experiment.test_step)
        if experiment.protocol == "assembled":  # it needs whole speakers
            test = list(compress(test, index_speakers(test) % step == 0))
        else:
            test = test[::step]
        measure = PROTOCOLS[experiment.protocol]
        if experiment.protocol in _COMPARISON_PROTOCOLS:
            comparison = self._compare_scorers(experiment, test)
            return ExperimentResult(experiment, list(measure(comparison, **settings)), len(test), comparison)
        systems = self._load_systems(experiment)
        if not self.validation:
            check_leakage([], test, list(systems.values())[-1].model.checkpoint, allowed=False)
        figures = [
            figure._replace(system=name) for name, item in systems.items() for figure in measure(item, test, **settings)
        ]
        return ExperimentResult(experiment, figures, len(test))

    @cached_property
    def _train_corpus(self) -> list[Utterance]:
        if not self.suite.train:
            raise UsageError("the suite has no `train` corpora to fit on: add them, or name a model that is fitted")
        corpora = (read_corpus(self.corpora / name, training=True) for name in self.suite.train)
        return [utterance for corpus in corpora for utterance in corpus[:: self.step]]

    @cached_property
    def _model_path(self) -> str | Path:
        if self.model:
            return self.model
        train(self._train_corpus, self.directory / "model", recipe=self.suite.recipe or None, **self.options)
        return self.directory / "model"

    @cached_property
    def _base_model(self) -> Model:
        return load(self._model_path, **self.options)

    @cached_property
    def _fitting_recipe(self) -> Path | None:
        """The scorers and raters of the suite's recipe, and how they are fitted, for use on a model's detectors."""
        if not self.suite.recipe:
            return None
        tables = Recipe.read(self.suite.recipe, self._base_model.registry).to_dict()
        recipe: dict[str, Any] = {name: tables[name] for name in ("scorers", "raters") if name in tables}
        recipe["training"] = {name: value for name, value in tables["training"].items() if name in FITTING_SETTINGS}
        path = self.directory / "recipe.toml"
        path.write_text(tomli_w.dumps(recipe), "utf-8")
        return path

    def _compare_scorers(self, experiment: Experiment, test: list[Utterance]) -> Comparison:
        is_verification = experiment.protocol == "verify"
        has_marks = any(utterance.marks for utterance in test)
        comparison = compare(
            self._train_corpus,
            test,
            task=experiment.protocol,
            scorers=[*(experiment.scorers or self._list_recipe_scorers(is_verification)), *self.scorers],
            raters=[*experiment.raters, *(self.raters if is_verification and has_marks else ())],
            model=self._model_path if is_verification else self.model,
            recipe=self._fitting_recipe if is_verification else self.suite.recipe or None,
            **self.options,
        )
        if comparison.left_out:
            raise InputError(f"{comparison.left_out[0]}: the recording cannot be used, so the test set is incomplete")
        return comparison

    def _list_recipe_scorers(self, is_verification: bool) -> list[str]:
        """Return the scorers or anti-phoneme models that `compare` takes by default. `scorers` adds to them."""
        if self.suite.recipe:
            recipe = Recipe.read(self.suite.recipe, Registry(self.options["plugins"]))
        elif is_verification or self.model:
            recipe = self._base_model.checkpoint.recipe
        else:
            raise UsageError("the protocol 'recognize' needs a `recipe` or a `model` in its suite")
        return list(recipe.scorers if is_verification else recipe.anti_phonemes)

    def _load_systems(self, experiment: Experiment) -> dict[str, ScoringSystem]:
        """Return the experiment's systems by name. A scorer or rater that the model lacks is fitted, and is last."""
        base = self._base_model
        scorers = [*(experiment.scorers or base.scorers[:1]), *self.scorers]
        raters = [*experiment.raters, *self.raters]
        missing = tuple(n for n in scorers if n not in base.scorers), tuple(n for n in raters if n not in base.raters)
        if any(missing) and missing not in self._extended_models:
            self._extended_models[missing] = train(
                self._train_corpus,
                model=self._model_path,
                recipe=self._fitting_recipe,
                scorers=missing[0],
                raters=missing[1],
                **self.options,
            )
        extended = self._extended_models.get(missing, base)
        systems = {name: ScoringSystem(extended, scorer=name) for name in scorers}
        return systems | {f"rater {name}": ScoringSystem(extended, rater=name) for name in raters}


def _to_names(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _select_experiments(suite: Suite, names: Sequence[str], validation: bool) -> dict[str, Experiment]:
    for name in names:
        if name not in suite.experiments:
            raise UsageError(format_unknown_name("experiment", name, suite.experiments))
    selected = {name: item for name, item in suite.experiments.items() if not names or name in names}
    if not validation:
        return selected
    validated = {name: item for name, item in selected.items() if item.validation}
    if not validated:
        raise UsageError(f"--validation needs an experiment with a `validation` corpus: {', '.join(selected)} has none")
    if skipped := [name for name in selected if name not in validated]:
        log.info("Skipping %s: no validation corpus.", ", ".join(skipped))
    return validated


def _read_settings(origin: str, experiment: Experiment) -> dict[str, Any]:
    """Validate the settings of `experiment` against the signature of its protocol. An error begins with `origin`."""
    try:
        if experiment.protocol not in PROTOCOLS:
            raise UsageError(format_unknown_name("protocol", experiment.protocol, PROTOCOLS))
        if experiment.validation and experiment.protocol in _COMPARISON_PROTOCOLS:
            raise UsageError(f"the protocol '{experiment.protocol}' fits on the held-out speakers: remove `validation`")
        parameters = inspect.signature(PROTOCOLS[experiment.protocol]).parameters.values()
        fields = [(p.name, p.annotation, None) for p in parameters if p.kind == p.KEYWORD_ONLY]
        converted: Any = convert_table(experiment.settings, make_dataclass("Settings", fields), "protocol setting")
    except UsageError as error:
        raise UsageError(f"{origin}: {error}") from None
    return {name: getattr(converted, name) for name in experiment.settings}
