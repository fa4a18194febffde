import doctest
from pathlib import Path

import pytest

import pyframe
from pyframe.model import assessment_methods, recognition_methods


@pytest.mark.parametrize("module", [assessment_methods, recognition_methods], ids=["assessment", "recognition"])
def test_docstring_examples_give_their_output(shipped, monkeypatch, module):
    monkeypatch.chdir(Path(__file__).parents[2])
    monkeypatch.setattr(pyframe, "load", lambda: shipped)
    failed_count, attempted_count = doctest.testmod(module)
    assert attempted_count and not failed_count
