"""Runs the `python` and `sh` blocks of each page in order, in a temporary directory that holds a copy of examples/.

A page's Python blocks share their variables. One whose first line is a comment such as `# my_scorer.py` is saved as
that file instead. Shell lines that install something or run the tests are skipped.
"""

import os
import re
import shutil
import subprocess
import sys
import textwrap
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
#: Only their links are checked.
OTHER_PAGES = ["CHANGELOG.md", "CONTRIBUTING.md", "examples/README.md", "pyframe/default_model/README.md"]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
SKIPPED = re.compile(r"\b(pip3?|pipx|uv tool|apt(-get)?) install\b|\buv (sync|add|build|venv)\b|\bgit clone\b|pytest")


def get_page_id(page):
    return page.relative_to(ROOT).as_posix()


def find_code_blocks(text):
    for match in FENCE.finditer(text):
        if match[2] in ("python", "sh"):
            yield match[2], text.count("\n", 0, match.start()) + 1, textwrap.dedent(match[3])


def prepare_script(code):
    lines = code.replace("\\\n", "").replace("uv run ", "").splitlines()
    return "\n".join(line for line in lines if not SKIPPED.search(line.partition(" #")[0]))


def run_blocks(page):
    variables = vars(sys.modules.setdefault("page", types.ModuleType("page")))
    for language, line, code in find_code_blocks(page.read_text("utf-8")):
        if language == "sh":
            subprocess.run(["bash", "-euxo", "pipefail", "-c", prepare_script(code)], check=True)
        elif name := re.match(r"# (\w+\.py)\n", code):
            Path(name[1]).write_text(code, "utf-8")
        else:
            exec(compile("\n" * line + code, str(page), "exec"), variables)


def run_page(page, directory):
    shutil.copytree(ROOT / "examples", directory / "examples")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(directory)}
    return subprocess.run([sys.executable, __file__, page], cwd=directory, env=environment, stdin=subprocess.DEVNULL)


@pytest.mark.parametrize("page", [p for p in PAGES if any(find_code_blocks(p.read_text("utf-8")))], ids=get_page_id)
def test_page_examples_succeed(page, tmp_path):
    assert run_page(page, tmp_path).returncode == 0


@pytest.mark.parametrize("block", ["```sh\nuv run false | cat\ntrue\n```", "1. Then:\n   ```python\n   1 / 0\n   ```"])
def test_failing_example_fails_page(block, tmp_path):
    (page := tmp_path / "page.md").write_text(f"```sh\npip install nothing\ntouch started\n```\n{block}\n")
    assert run_page(page, tmp_path).returncode != 0 and (tmp_path / "started").exists()


@pytest.mark.parametrize("page", [*PAGES, *(ROOT / path for path in OTHER_PAGES)], ids=get_page_id)
def test_relative_links_resolve(page):
    def read_prose(path):
        return FENCE.sub("", path.read_text("utf-8"))

    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub("`.*?`", "", read_prose(page))):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall("^#+ (.*)", read_prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_readme_lists_every_page():
    linked = set(re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text("utf-8").partition("## Manual")[2]))
    assert {get_page_id(page) for page in PAGES} - linked == {"README.md"}


if __name__ == "__main__":
    run_blocks(Path(sys.argv[1]))
