"""Finds plugins through the entry-point group `pyframe`, and creates them by name."""

import annotationlib
import copy
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import cloudpickle
import pluggy

from pyframe._utils.cache import digest
from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe._utils.module_reload import unload_edited_modules
from pyframe._utils.progress import log
from pyframe.plugin import hooks
from pyframe.plugin.interfaces import Detector, Feature, Rater, Scorer
from pyframe.plugin.one_class import EstimatorScorer

KINDS = {"feature": Feature, "detector": Detector, "scorer": Scorer, "rater": Rater}
OWN_PACKAGE = "pyframe-speech"
#: The `package` of a plugin that was passed as an object.
FROM_PYTHON = "Python"
#: A name is also the name of a file in a model directory.
NAME_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")

Plugins = Iterable[str | Path] | Mapping[str, Any]


@dataclass(frozen=True)
class RegistryEntry:
    """One feature, detector, scorer or rater.

    Attributes:
        kind: One of `KINDS`.
        name: Its name, which is unique within `kind`.
        factory: Takes its settings as keyword arguments, and returns the plugin.
        package: The distribution or file that it came from, or `FROM_PYTHON`.
        version: The distribution's version, or else a digest of the plugin's code.
    """

    kind: str
    name: str
    factory: Callable[..., Any]
    package: str
    version: str

    @property
    def summary(self) -> str:
        """The first line of its documentation."""
        return (inspect.getdoc(self.factory) or "").partition("\n")[0]

    @property
    def parameters(self) -> dict[str, Any]:
        """The default of each keyword parameter of its constructor, or `inspect.Parameter.empty`."""
        parameters = self._signature.parameters.values()
        return {p.name: p.default for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}

    @property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self.factory, annotation_format=annotationlib.Format.FORWARDREF)

    def validate_settings(self, settings: Mapping[str, Any]) -> None:
        """Raise UsageError if the plugin lacks one of `settings`, or its default has another type."""
        parameters = self._signature.parameters
        for name, value in settings.items():
            if name == "trusted_types":
                raise UsageError("trusted_types is set by a plugin's code, never by a recipe or a model")
            if name in parameters:
                _validate_type(f"{name} of the {self.kind} '{self.name}'", value, parameters[name].default)
            elif (self.kind, name) == ("detector", "stream"):
                if not isinstance(value, str):
                    raise UsageError(f"stream of the detector '{self.name}' must name a feature, not {value!r:.80}")
            elif not any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values()):
                raise UsageError(
                    f"the {self.kind} '{self.name}' has an {format_unknown_name('parameter', name, parameters)}"
                )

    def create_plugin(self, settings: Mapping[str, Any], defaults: Mapping[str, Any] | None = None) -> Any:
        """Return a new, unfitted plugin.

        Args:
            settings: Keyword arguments, which are validated.
            defaults: Values in place of the constructor's defaults.
        """
        self.validate_settings(settings)
        arguments = {**(defaults or {}), **settings}
        # Any detector may be pointed at any feature, whether or not its constructor knows the setting.
        stream = arguments.pop("stream", None) if self.kind == "detector" and "stream" not in self.parameters else None
        plugin = self.factory(**arguments)
        if stream:
            plugin.stream = stream
        if not isinstance(plugin, KINDS[self.kind]):
            base = KINDS[self.kind].__name__
            raise UsageError(f"the {self.kind} '{self.name}' of {self.package} must inherit from pyframe.plugin.{base}")
        return plugin


def _validate_type(setting: str, value: Any, default: Any) -> None:
    """Raise UsageError if the `value` of `setting` has another type than its `default`, such as text for a number."""
    expected = {bool: (bool,), int: (int,), float: (int, float), tuple: (list, tuple)}.get(type(default))
    if expected and type(value) not in expected:
        example = list(default) if isinstance(default, tuple) else str(default).lower()
        raise UsageError(f"{setting} must be a value like {example}, not {value!r:.80}")


def describe_installation(name: str, package: str = "its package", version: str = "") -> str:
    """Return the instruction for obtaining a model's missing plugin.

    Args:
        name: The plugin's name.
        package: Its `RegistryEntry.package` at training time.
        version: Its `RegistryEntry.version` at training time.
    """
    if package == FROM_PYTHON:
        return f"pass the object again in Python, as pyframe.load(MODEL, plugins={{'{name}': plugin}})"
    return f"add --plugin {package}" if package.endswith(".py") else f"install {package} {version}".rstrip()


class Registry:
    """The installed plugins. One that is broken, or reuses a name, is named in a warning and left out.

    Args:
        plugins: Further ones that are not installed: Python files, or scorers, estimators and raters by name.
        reload_edited: Whether to import again the plugins' local modules that were edited in this process's lifetime.
            A caller that caches results under a hash of that code needs this.

    Attributes:
        files: The Python files among `plugins`.
        suites: The file of each benchmark suite of the plugins, by name.
    """

    def __init__(self, plugins: Plugins = (), *, reload_edited: bool = False) -> None:
        self.files = (
            []
            if isinstance(plugins, Mapping)
            else list(map(Path, [plugins] if isinstance(plugins, str | Path) else plugins))
        )
        if reload_edited:
            unload_edited_modules(self.files)
        self._entries: dict[str, dict[str, RegistryEntry]] = {kind: {} for kind in KINDS}
        self.suites: dict[str, Path] = {}
        entry_point_records = [
            (point.dist.name, point.dist.version, point) for point in entry_points(group="pyframe") if point.dist
        ]
        for package, version, point in sorted(entry_point_records, key=lambda item: (item[0] != OWN_PACKAGE, item[0])):
            try:
                self.register_hooks(point.load(), package, version)
            except (Exception, SystemExit) as error:
                log.warning("the plugin '%s' of %s failed to load: %r", point.name, package, error)
        if isinstance(plugins, Mapping):
            for name, plugin in plugins.items():
                self.add_object(plugin, name, find_plugin_kind(plugin))
        for path in self.files:
            self._add_file(path)

    def add_object(self, plugin: Any, name: str | None = None, kind: str = "scorer") -> str:
        """Register a plugin that was passed in Python.

        Args:
            plugin: An object or a class of that `kind`. A scorer may be a one-class estimator.
            name: By default, that of its class.
            kind: One of `KINDS`.

        Returns:
            Its name.
        """
        name = name or (plugin if isinstance(plugin, type) else type(plugin)).__name__
        if name in self._entries[kind]:
            raise UsageError(f"there is already a {kind} '{name}': give this one another name, in a dict")
        if kind == "scorer" and not (hasattr(plugin, "get_params") or hasattr(plugin, "score")):
            raise UsageError(f"{plugin!r} is neither a pyframe.plugin.Scorer nor a scikit-learn style estimator")
        if find_plugin_kind(plugin) != kind:
            raise UsageError(f"{plugin!r} is not a pyframe.plugin.{KINDS[kind].__name__}")
        # The pickle holds every setting, and the code of a class from a notebook, so no cached result outlives an edit.
        self.add_entry(kind, name, plugin, FROM_PYTHON, digest(cloudpickle.dumps(plugin)))
        return name

    def _add_file(self, path: Path) -> None:
        """Register the results of a file's hooks or, if it has none, its plugin classes under their own names."""
        name = f"pyframe_plugin_{path.stem}"
        spec = spec_from_file_location(name, path)
        if not path.is_file() or spec is None or spec.loader is None:
            raise UsageError(f"{path}: " + ("a plugin file's name ends in .py" if path.is_file() else "no such file"))
        module = sys.modules[name] = module_from_spec(spec)
        cloudpickle.register_pickle_by_value(module)  # a cluster's workers cannot import it
        initial_count, initial_suite_count = len(list(self)), len(self.suites)
        try:
            source = path.read_bytes()
            version = digest(source)
            # Python's cache of byte code would miss an edit that was made within a second.
            exec(compile(source, str(spec.origin), "exec", dont_inherit=True), vars(module))
            self.register_hooks(module, path.name, version)
        except Exception as error:
            lines = [
                frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == spec.origin
            ]
            location = f" at line {lines[-1]}" if lines else ""
            raise UsageError(
                f"the plugin file {path} failed to load{location}: {type(error).__name__}: {error}"
            ) from error
        if len(list(self)) == initial_count:
            for class_name, member in inspect.getmembers(module, inspect.isclass):
                for kind, base in KINDS.items():
                    if issubclass(member, base) and member.__module__ == name and not inspect.isabstract(member):
                        self.add_entry(kind, class_name, member, path.name, version)
        if len(list(self)) == initial_count and len(self.suites) == initial_suite_count:
            raise UsageError(f"{path} offers no plugin: it needs a hook such as pyframe_scorers, or a Scorer class")

    def register_hooks(self, plugin: object, package: str, version: str = "") -> None:
        """Register every plugin that the hooks of a module return.

        Args:
            plugin: A module or object with `hookimpl` functions.
            package: The distribution or file that it came from.
            version: The version of `package`.
        """
        manager = pluggy.PluginManager("pyframe")
        manager.add_hookspecs(hooks)
        manager.register(plugin)
        manager.check_pending()
        for suites in manager.hook.pyframe_suites():
            self.suites = {name: Path(file) for name, file in suites.items()} | self.suites
        for kind in KINDS:
            for factories in getattr(manager.hook, f"pyframe_{kind}s")():
                for name, factory in factories.items():
                    self.add_entry(kind, name, factory, package, version)

    def add_entry(self, kind: str, name: str, factory: Any, package: str, version: str = "") -> None:
        """Register one plugin, unless its name is in use.

        Args:
            kind: One of `KINDS`.
            name: Its name.
            factory: A class or callable that creates it, an object to copy, or a one-class estimator.
            package: The distribution or file that it came from.
            version: The version of `package`.
        """
        if not NAME_PATTERN.fullmatch(name):
            raise UsageError(f"the {kind} name '{name}' may hold only letters, digits, '-', '_' and '.'")
        if existing := self._entries[kind].get(name):
            log.warning("the %s '%s' of %s is left out: %s has that name", kind, name, package, existing.package)
            return
        if isinstance(factory, KINDS[kind]):
            factory = _create_copy_factory(factory)
        elif kind == "scorer" and _is_estimator(factory):
            factory = EstimatorScorer.of(_validate_estimator(factory() if isinstance(factory, type) else factory))
        self._entries[kind][name] = RegistryEntry(kind, name, factory, package, version)

    def get_entry(self, kind: str, name: str) -> RegistryEntry:
        """Return the plugin of this `kind` and `name`, or raise a UsageError that lists the known names."""
        if name not in self._entries[kind]:
            raise UsageError(format_unknown_name(kind, name, self._entries[kind]))
        return self._entries[kind][name]

    def find_entries(self, name: str) -> list[RegistryEntry]:
        """Return the plugins called `name`, of any kind, or raise a UsageError that lists the known names."""
        if entries := [entry for entry in self if entry.name == name]:
            return entries
        raise UsageError(format_unknown_name("plugin", name, {entry.name for entry in self}))

    def __iter__(self) -> Iterator[RegistryEntry]:
        return (entries[name] for entries in self._entries.values() for name in sorted(entries))


def find_plugin_kind(plugin: Any) -> str:
    """Return the kind of the object or class `plugin`. One of no plugin class is an estimator, so a scorer."""
    plugin_class = plugin if isinstance(plugin, type) else type(plugin)
    return next((kind for kind, base in KINDS.items() if issubclass(plugin_class, base)), "scorer")


def _is_estimator(candidate: Any) -> bool:
    return hasattr(candidate, "get_params") and not (isinstance(candidate, type) and issubclass(candidate, Scorer))


def _validate_estimator(estimator: Any) -> Any:
    class_name = type(estimator).__name__
    if any(base.__module__.startswith("pyod.") for base in type(estimator).__mro__):
        raise UsageError(f"PyOD's {class_name} scores outliers higher, not lower: wrap it in pyframe_pyod.PyodScorer")
    if not (hasattr(estimator, "decision_function") or hasattr(estimator, "score_samples")):
        hint = ": give it novelty=True" if "novelty" in estimator.get_params() else ""
        raise UsageError(
            f"{class_name} has neither decision_function nor score_samples, so it cannot be a scorer{hint}"
        )
    return estimator


def _create_copy_factory(plugin: Any) -> Callable[[], Any]:
    def copy_plugin() -> Any:
        return copy.deepcopy(plugin)

    copy_plugin.__doc__ = plugin.__doc__
    return copy_plugin
