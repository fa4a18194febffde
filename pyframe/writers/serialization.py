"""Isolates a failure to serialize one result, so that the other results are still written."""

from collections.abc import Callable, Iterator
from typing import Protocol

from pyframe._utils.exception_messages import describe_exception
from pyframe.records.results import Result


class ResultMapper(Protocol):
    """The input of a writer. Called once with a function, it yields that function's value for each result, in order."""

    def __call__[Serialized](self, serialize: Callable[[Result], Serialized], /) -> Iterator[Serialized]: ...


def serialize_result[Serialized](
    serialize: Callable[[Result], Serialized], result: Result
) -> tuple[Result, Serialized]:
    """Apply `serialize` to `result`, or, if that raises, to a result with the status `error` that names the cause.

    Returns:
        The result that was serialized, and its serialized form.
    """
    try:
        return result, serialize(result)
    except Exception as error:
        failure = Result(str(result.id), "error", f"cannot write its result: {describe_exception(error)}")
        return failure, serialize(failure)
