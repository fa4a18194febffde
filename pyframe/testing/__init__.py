"""For the tests of a plugin: the checks of `pyframe plugins check`, and small synthetic data.

>>> check_plugin("gop")
>>> len(make_segments(utterances=2))
40
"""

from pyframe.testing.checks import Outcome, check_plugin, run_checks
from pyframe.testing.data import make_audio, make_frames, make_rated_utterances, make_segments

__all__ = [
    "Outcome",
    "check_plugin",
    "make_audio",
    "make_frames",
    "make_rated_utterances",
    "make_segments",
    "run_checks",
]
