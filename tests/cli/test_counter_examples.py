"""`pyframe counter-examples`."""

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from pyframe._utils.errors import UsageError
from pyframe.cli.counter_examples import counter_examples
from pyframe.estimators import CounterExampleGenerator

X = np.random.default_rng(0).normal(size=(100, 3)).astype(np.float32)


def test_output_equals_generator_result(tmp_path):
    app = typer.Typer()
    app.command()(counter_examples)
    np.save(tmp_path / "X.npy", X)
    files = [str(tmp_path / "X.npy"), "-o", str(tmp_path / "Y.npy")]
    result = CliRunner().invoke(app, [*files, "--k", "7", "--dist", "2", "--curv", "0.1", "--exact", "--svm"])
    assert result.exit_code == 0
    expected = CounterExampleGenerator(7, boundary_test="svm").fit(X).generate(2, 0.1)
    np.testing.assert_array_equal(np.load(tmp_path / "Y.npy"), expected, strict=True)


def write_truncated_table(path):
    np.save(path, X)
    path.write_bytes(path.read_bytes()[:-9])


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.touch(), "not a whole .npy"),
        (lambda path: path.write_text("1,2\n3,4\n5,6\n"), "not a whole .npy"),
        (write_truncated_table, "not a whole .npy"),
        (lambda path: np.save(path, X.astype(object)), "not a whole .npy"),
        (lambda path: np.save(path, X[0]), "2-D"),
        (lambda path: np.save(path, X.astype(str)), "real numbers"),
        (lambda path: np.save(path, X[:0]), "0 sample"),
        (lambda path: np.save(path, np.vstack([X, [0, np.nan, 0]])), "NaN or infinity in row 100"),
        (lambda path: np.save(path, X * 0), "are equal"),
    ],
)
def test_invalid_table_is_one_line_error_and_keeps_earlier_output(tmp_path, write, message):
    write(tmp_path / "X.npy")
    (tmp_path / "Y.npy").write_text("earlier")
    with pytest.raises(UsageError, match=message) as raised:
        counter_examples(tmp_path / "X.npy", tmp_path / "Y.npy")
    assert "X.npy" in str(raised.value) and "\n" not in str(raised.value)
    assert (tmp_path / "Y.npy").read_text() == "earlier"


def test_input_is_not_overwritten(tmp_path):
    np.save(tmp_path / "X.npy", X)
    with pytest.raises(UsageError, match="is the input"):
        counter_examples(tmp_path / "X.npy", tmp_path / "X.npy")


def test_text_suffix_is_refused_for_output(tmp_path):
    np.save(tmp_path / "X.npy", X)
    with pytest.raises(UsageError, match=r"name it Y\.npy"):
        counter_examples(tmp_path / "X.npy", tmp_path / "Y.CSV")
