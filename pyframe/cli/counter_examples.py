"""`pyframe counter-examples`: the generator, on a table in a `.npy` file."""

from pathlib import Path
from types import SimpleNamespace
from typing import Annotated

import typer

from pyframe._utils.errors import UsageError
from pyframe._utils.exception_messages import describe_os_error
from pyframe.cli.options import Jobs


def counter_examples(
    table: Annotated[Path, typer.Argument(metavar="X.npy", help="A table of numbers, one point a row.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="Y.npy", help="Where to write the result.")],
    k: Annotated[int, typer.Option("--k", help="The neighbours of the boundary test.")] = 30,
    dist: Annotated[float, typer.Option(help="How far beyond the boundary to go, in the table's units.")] = 1.5,
    curv: Annotated[float, typer.Option(help="How much to bend back towards the boundary.")] = 0.0,
    exact: Annotated[bool, typer.Option("--exact", help="Search for neighbours exactly, at any size.")] = False,
    svm: Annotated[bool, typer.Option("--svm", help="Use the exact boundary test, a linear SVM.")] = False,
    jobs: Jobs = None,
) -> None:
    """Make one point just outside a set of points for each point in it."""
    if output.suffix.lower() in (".csv", ".tsv", ".txt"):
        raise UsageError(f"the output is a NumPy array and no text, so name it {output.stem}.npy")
    import numpy as np

    from pyframe._utils.filesystem import open_atomic_file
    from pyframe._utils.output_guard import check_output_file
    from pyframe._utils.parallel import limit_threads
    from pyframe.estimators.counter_examples import CounterExampleGenerator, check_shape

    check_shape(dist, curv)
    check_output_file(output, [table])
    try:
        # Mapping the file checks its length against its header before anything is allocated, and never unpickles.
        points = np.array(np.lib.format.open_memmap(table, mode="r"), order="C")
    except OSError as error:
        raise UsageError(f"cannot read {table}: {describe_os_error(error)}") from None
    except ValueError as error:
        raise UsageError(f"{table} is not a whole .npy file of numbers: {str(error).splitlines()[0]}") from None
    if points.ndim != 2 or points.dtype.kind not in "biuf":
        raise UsageError(f"{table} must hold a 2-D table of real numbers, not {points.dtype} of shape {points.shape}")
    if len(invalid_rows := np.flatnonzero(~np.isfinite(points).all(axis=1))):
        raise UsageError(f"{table} has NaN or infinity in row {invalid_rows[0]}, counting from 0")

    generator = CounterExampleGenerator(k, exact=exact, boundary_test="svm" if svm else "centre")
    with limit_threads(jobs), open_atomic_file(output, "wb") as file:
        try:
            generated_points = generator.fit(points).generate(dist, curv)
        except ValueError as error:
            raise UsageError(f"{table}: {error}") from None
        # Given a real file, NumPy uses `tofile`, which fails on a FIFO and reports a full disk without an errno.
        np.save(SimpleNamespace(write=file.write), generated_points, allow_pickle=False)
    typer.echo(f"Wrote {len(generated_points):,} counter-examples to {output}", err=True)
