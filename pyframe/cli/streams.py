"""Standard streams whose write errors do not end a command, so that its output file is still completed."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

from pyframe._utils.errors import UsageError
from pyframe._utils.exception_messages import describe_os_error


class GuardedStream:
    """Proxies `stream`. The first write error is kept in `error`, and all later text is discarded."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.error: OSError | None = None
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        """Write `text`, and return its length."""
        self._call_guarded(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        """Flush the stream."""
        self._call_guarded(self._stream.flush)

    def _call_guarded(self, method: Callable[..., object], *arguments: str) -> None:
        try:
            method(*arguments)
        except OSError as error:
            self.error = self.error or error
            # Python's "Note on SIGPIPE": otherwise the flush at exit fails again, and changes the exit status.
            with suppress(OSError), open(os.devnull, "wb") as null:  # noqa: PTH123
                os.dup2(null.fileno(), self._stream.fileno())


@contextmanager
def guard_standard_streams() -> Iterator[None]:
    """Replace `sys.stdout` and `sys.stderr` with `GuardedStream`s in this block. A closed one discards its text."""
    with ExitStack() as stack:
        null = stack.enter_context(open(os.devnull, "w", encoding="utf-8"))  # noqa: PTH123
        stack.enter_context(redirect_stdout(GuardedStream(sys.stdout or null)))
        stack.enter_context(redirect_stderr(GuardedStream(sys.stderr or null)))
        yield


def get_stdout_error() -> OSError | None:
    """Return the first write error of standard output, or None."""
    return sys.stdout.error if isinstance(sys.stdout, GuardedStream) else None


def check_stdout() -> None:
    """Raise `UsageError` if standard output lost text. A reader that closed its pipe is no error."""
    sys.stdout.flush()
    if (error := get_stdout_error()) and not isinstance(error, BrokenPipeError):
        raise UsageError(f"cannot write standard output: {describe_os_error(error)}")
