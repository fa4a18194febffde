"""Checks an installed pyframe, with no extra and outside the checkout: it scores a clip and scaffolds a plugin.

uv run --no-project --isolated --with WHEEL_OR_SOURCE_OR_GIT_URL scripts/check_install.py
"""

import json
import shutil
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TEXT = "the red rabbit runs fast"

assert ROOT / "pyframe" not in Path(find_spec("pyframe").origin).resolve().parents, "this is the checkout's pyframe"
assert not find_spec("torch"), "torch is installed, so this cannot show that scoring needs none"
with tempfile.TemporaryDirectory() as directory:

    def run_pyframe(*arguments):
        return subprocess.run(["pyframe", *arguments], cwd=directory, stdout=subprocess.PIPE, check=True).stdout

    shutil.copy(ROOT / "examples" / "wabbit.wav", directory)
    result = json.loads(run_pyframe("score", "wabbit.wav", TEXT, "--json", "-o", "report.html"))
    glided = result["words"][2]["phones"][0]
    assert (result["status"], glided["accepted"], glided["heard"]) == ("ok", False, "W"), result
    assert b"data:audio/" in Path(directory, "report.html").read_bytes()
    run_pyframe("plugins", "new", "idea")
    run_pyframe("plugins", "check", "idea", "--plugin", "idea/pyframe_idea.py")
print("The installed pyframe works.")
