"""Creates a plugin's package, from the files in `templates/plugin`."""

import re
from pathlib import Path
from string import Template

from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe._utils.filesystem import open_atomic_directory
from pyframe.plugin.registry import KINDS, Registry

_TEMPLATE_DIRECTORY = Path(__file__).parent.parent / "templates" / "plugin"
_PACKAGE_NAME_PATTERN = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")
#: The limit of the registry's `NAME_PATTERN`.
_MAX_NAME_LENGTH = 64
#: The last paragraph of the README, for each kind.
_USAGE_INSTRUCTIONS = {
    "scorer": "To rank it: `pyframe compare TRAIN TEST --model default --scorer gop --scorer $name -o out`.",
    "rater": "To rank it on speech with marks: `pyframe compare TRAIN TEST --model default --rater $name -o out`.",
    "detector": "Add it to a recipe as the table `[detectors.$name]`. Scorers then find its stream under that name.",
    "feature": 'Name it in a recipe, under `[feature]`, as `plugin = "$name"`.',
}


def create_plugin_package(name: str, kind: str) -> list[Path]:
    """Write an installable package with a working plugin and a test.

    Args:
        name: The name of the plugin, and of the new directory.
        kind: "scorer", "rater", "detector" or "feature".

    Returns:
        The paths of `pyproject.toml`, the README, the module and the test.
    """
    if kind not in KINDS:
        raise UsageError(format_unknown_name("kind", kind, KINDS))
    if not _PACKAGE_NAME_PATTERN.fullmatch(name) or len(name) > _MAX_NAME_LENGTH:
        raise UsageError(
            f"'{name}' cannot name a plugin: use up to {_MAX_NAME_LENGTH} letters and digits, as in my-{kind}"
        )
    directory = Path(name)
    if directory.exists() and not (directory.is_dir() and not any(directory.iterdir())):
        raise UsageError(f"{name} already exists: choose another name, or move it away")
    words = re.split("[-_]", name)
    slug = "_".join(words).lower().removeprefix("pyframe_")
    # No distribution may be called pyframe-speech, which the new one depends on.
    module = f"pyframe_{slug}" + f"_{kind}" * (slug == "speech")
    package = module.replace("_", "-")
    for entry in Registry():
        if (entry.kind, entry.name) == (kind, name) and entry.package != package:
            raise UsageError(f"{entry.package} already has a {kind} '{name}': choose another name")
    class_name = "".join(map(str.capitalize, words)).removesuffix(kind.title()) + kind.title()
    class_name = f"My{class_name}" if class_name in (kind.title(), "OneClassScorer") else class_name
    values = {"name": name, "kind": kind, "module": module, "package": package, "title": class_name}
    values["use"] = Template(_USAGE_INSTRUCTIONS[kind]).substitute(values)
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{module}.py": f"{kind}.py",
        f"test_{slug}.py": "test.py",
    }
    with open_atomic_directory(directory) as staging_directory:
        for file, template in files.items():
            text = Template((_TEMPLATE_DIRECTORY / f"{template}.in").read_text("utf-8")).substitute(values)
            (staging_directory / file).write_text(text, "utf-8")
    return [directory / file for file in files]
