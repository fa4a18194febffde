"""Sphinx configuration. The source directory is the repository, so that a relative link works here as on GitHub.

sphinx-build --fail-on-warning --conf-dir docs . target/site
"""

import inspect
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from bs4 import BeautifulSoup
from sphinx.application import Sphinx
from sphinx.pycode import ModuleAnalyzer
from sphinx.util.logging import getLogger

project = html_title = "pyframe"
release = metadata.version("pyframe-speech")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

root_doc = "README"
include_patterns = ["*.md", "docs/**", "examples/README.md", "plugins/*/README.md", "pyframe/default_model/README.md"]
exclude_patterns = [".*", "target", "fuzz", "tests"]
myst_heading_anchors = 4  # GitHub's anchors, down to this heading level
smartquotes = False  # it would turn the `--` of an option into a dash

default_role = "py:obj"  # a `name` in a docstring is code, and a link where it resolves
autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
napoleon_use_ivar = True  # or a dataclass's attribute is described twice
python_use_unqualified_type_names = True
maximum_signature_line_length = 100
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_show_copyright = html_copy_source = False

#: A Markdown link: its text, and its target without the anchor.
_LINK = re.compile(r"\[([^\]]+)\]\(([^)#\s]+)[^)\s]*\)")


def format_toctree(paths: list[str], option: str) -> str:
    """Return a MyST `toctree` directive of the pages at `paths`, with one `option` block."""
    return "\n\n```{toctree}\n" + option + "\n\n" + "\n".join(paths) + "\n```\n"


def build_navigation(readme: str) -> str:
    """Return a `toctree` for each table under "Manual" in `readme`. A page that no table lists fails the build."""
    navigation = ""
    for section in readme.partition("\n## Manual\n")[2].split("\n### ")[1:]:
        caption, *lines = section.splitlines()
        first_cells = " ".join(line.split("|")[1] for line in lines if line.startswith("|"))
        paths = [path for _, path in _LINK.findall(first_cells)]
        navigation += format_toctree(paths, f":hidden:\n:caption: {caption}")
    return navigation


def expand_page(app: Sphinx, docname: str, source: list[str]) -> None:
    """Add the generated parts to the page `docname`, and unlink directories, which the site has no listing of."""
    directory = (app.srcdir / docname).parent
    source[0] = _LINK.sub(lambda link: link[1] if (directory / link[2]).is_dir() else link[0], source[0])
    if docname == root_doc:
        source[0] += build_navigation(source[0])
    elif docname == "docs/reference":
        source[0] += "\n## Generated reference" + format_toctree(["api/*"], ":glob:\n:maxdepth: 1")
    elif docname == "docs/api/commands":
        command = ["typer", "pyframe.cli", "utils", "docs", "--name", "pyframe", "--title", "Command line"]
        source[0] = subprocess.check_output([sys.executable, "-X", "utf8", "-m", *command], encoding="utf-8")


def find_doc_comment(name: str) -> list[str]:
    """Return the lines of the `#:` comment of the constant `name`, from the module of pyframe that defines it."""
    for module_name, module in list(sys.modules.items()):
        is_source = module_name.startswith("pyframe.") and module_name != "pyframe._core"
        comments = ModuleAnalyzer.for_module(module_name).find_attr_docs() if is_source and name in vars(module) else {}
        if ("", name) in comments:
            return comments["", name]
    return []


def add_constants(app: Sphinx, kind: str, name: str, module: object, options: object, lines: list[str]) -> None:
    """Append the constants of `module.__all__` to its docstring `lines`. autodoc omits those that it imports."""
    for member in getattr(module, "__all__", ()) if kind == "module" else ():
        value = getattr(module, member)
        if not (inspect.isclass(value) or inspect.isroutine(value)):
            lines += [
                "",
                f".. py:data:: {member}",
                *([f"   :value: {value}"] if isinstance(value, int | float) else []),
            ]
            lines += ["", *(f"   {line}" for line in find_doc_comment(member))]


def finish_site(app: Sphinx, exception: Exception | None) -> None:
    """Make the README the start page, and warn of each resource that a page would fetch from another host."""
    if exception or app.builder.name != "html":
        return
    shutil.copyfile(app.outdir / "README.html", app.outdir / "index.html")
    for page in Path(app.outdir).rglob("*.html"):
        for element in BeautifulSoup(page.read_bytes(), "html.parser").select('[src*="//"], link[href*="//"]'):
            getLogger(__name__).warning("%s fetches an external resource: %s", page, element)


def setup(app: Sphinx) -> None:
    """Register the hooks."""
    app.connect("source-read", expand_page)
    app.connect("autodoc-process-docstring", add_constants)
    app.connect("build-finished", finish_site)
