"""The `pyframe` command. Each subcommand imports what it needs when it runs, so that the others start fast."""

import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from pyframe._utils.errors import PyframeError, UsageError
from pyframe._utils.exception_messages import describe_os_error
from pyframe.cli import (
    benchmark,
    cache,
    compare,
    counter_examples,
    language,
    plugins,
    recognize,
    score,
    serve,
    summarize,
    train,
)
from pyframe.cli.options import declare_global_options
from pyframe.cli.streams import check_stdout, guard_standard_streams
from pyframe.cli.terminal import escape_unprintable

app = typer.Typer(
    help="Score stretches of speech with one-class models: which sounds were wrong, and what was said instead.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.callback()(declare_global_options)
app.command()(score.score)
app.command()(score.align)
app.command()(summarize.summarize)
app.command()(recognize.recognize)
app.command()(recognize.drill)
app.command()(serve.serve)
app.command()(train.train)
app.command()(compare.compare)
app.command()(benchmark.benchmark)
app.command()(counter_examples.counter_examples)
app.add_typer(language.app, name="language")
app.add_typer(plugins.app, name="plugins")
app.command()(cache.fetch)
app.command()(cache.cache)


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        typer.echo(prefix + escape_unprintable(record.getMessage()), err=True)


class _Terminated(BaseException):
    """Raised for SIGTERM and SIGHUP. Libraries catch `KeyboardInterrupt` and `SystemExit`, but not this."""


@contextmanager
def _exit_on_signals() -> Iterator[None]:
    """Unwind the stack on SIGTERM and SIGHUP, so that all cleanup runs, and exit with 128 + the signal's number."""

    def raise_terminated(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second signal ends the process at once
        raise _Terminated(number)

    is_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if is_main_thread and hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]  # nohup ignores SIGHUP
    for number in numbers:
        signal.signal(number, raise_terminated)
    try:
        yield
    except _Terminated as terminated:
        sys.exit(128 + terminated.args[0])
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def main() -> None:
    """Run a command. Exits with 1 for an unusable recording, and with 2 for an invalid call or a failed write."""
    log = logging.getLogger("pyframe")
    log.addHandler(_StderrHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    # Work is parallel over recordings or phones, so BLAS needs no threads. OpenBLAS starts them when NumPy is
    # imported, before any `threads=` can apply.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)  # imports make many objects and no garbage, so frequent collections are wasted
    with guard_standard_streams(), _exit_on_signals():
        try:
            try:
                app(prog_name="pyframe")
            except SystemExit:
                check_stdout()
                raise
        except PyframeError as error:
            log.error("%s", error)
            sys.exit(2 if isinstance(error, UsageError) else 1)
        except OSError as error:
            log.error(
                "%s", f"{error.filename}: {describe_os_error(error)}" if error.filename else describe_os_error(error)
            )
            sys.exit(2)
