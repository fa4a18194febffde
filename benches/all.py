"""Runs every suite and benchmark script, and prints each figure beside its target. It needs `uv sync --all-groups`."""

import subprocess
import sys
from pathlib import Path

import common

DIRECTORY = Path(__file__).parent
#: The modules here that are no benchmarks.
EXCLUDED_MODULES = ("all", "common", "sphinx_peer")
SUITES = (
    "verdicts",
    "recordings",
    "summaries",
    "speechocean762",
    "shahin2018",
    "gosztolya2009",
    DIRECTORY.parent / "plugins/pyod/pyod.toml",
)


def main():
    common.build_parser(__doc__).parse_args()
    commands = {Path(suite).stem: [*common.PYFRAME, "benchmark", suite] for suite in SUITES}
    scripts = sorted(path for path in DIRECTORY.glob("*.py") if path.stem not in EXCLUDED_MODULES)
    commands |= {script.name: [sys.executable, script] for script in scripts}
    failed_names = []
    for name, command in commands.items():
        print(f"\n{name}", flush=True)
        if subprocess.run([*command, *sys.argv[1:]]).returncode:
            failed_names.append(name)
    sys.exit(f"failed: {', '.join(failed_names)}" if failed_names else 0)


if __name__ == "__main__":
    main()
