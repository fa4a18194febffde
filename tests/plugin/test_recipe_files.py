import pytest

from pyframe._utils.errors import UsageError
from pyframe.plugin.recipe import Recipe
from pyframe.plugin.registry import Registry

PARENT = """
language = "de"
feature = { plugin = "mfcc", deltas = 1 }
detectors = { phones = { width = 32, depth = 1 }, attributes = {} }
scorers = { gop = {}, gmm = { components = [2] } }
training = { seed = 3 }
"""


def read_child(directory, content):
    (directory / "base").mkdir(exist_ok=True)
    (directory / "base/parent.toml").write_text(PARENT)
    (directory / "child.toml").write_text(content)
    return Recipe.read(directory / "child.toml", Registry())


@pytest.mark.parametrize(("line", "parent"), [("", "new-language"), ('extends = "default"', "default")])
def test_recipe_with_only_a_language_extends_a_built_in_one(tmp_path, line, parent):
    content = f'language = "de"\n{line}'
    recipe = read_child(tmp_path, content)
    assert recipe.to_dict() == Recipe.read(parent, Registry()).to_dict() and recipe.language == tmp_path / "de"


def test_child_overrides_adds_and_removes_tables(tmp_path):
    recipe = read_child(
        tmp_path,
        """
        extends = "base/parent.toml"
        feature = { plugin = "fbank" }
        detectors = { phones = { depth = 2 }, attributes = false }
        scorers = { gmm = false, default = {} }
        training = { budget = 5 }
        """,
    )
    tables = recipe.to_dict()
    assert tables["feature"] == {"plugin": "fbank"} and list(recipe.scorers) == ["gop", "default"]
    assert tables["detectors"] == {"phones": {"plugin": "phones", "width": 32, "depth": 2}}
    assert (recipe.training.seed, recipe.training.budget, recipe.language) == (3, 5, tmp_path / "base/de")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('extends = "defualt"', "Did you mean 'default'"),
        ('extends = "child.toml"', "makes a cycle"),
        ("extends = 3", "extends must name a recipe"),
        ('extend = "default"', "Did you mean 'extends'"),
        ('extends = "base/parent.toml"\nscorers = { gmn = false }', "Did you mean 'gmm'"),
        ('extends = "default"\n[detectors.phones]\nwidht = 3', "Did you mean 'width'"),
    ],
)
def test_invalid_extension_is_rejected(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        read_child(tmp_path, content)
