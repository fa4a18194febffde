"""Progress reports on standard error. They are enabled when the logger `pyframe` has the level INFO."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator

log = logging.getLogger("pyframe")
#: A choice: a log file grows by at most 120 lines an hour.
_LOG_INTERVAL_SECONDS = 30


def track[Item](items: Iterable[Item], task: str, total: int) -> Iterator[Item]:
    """Report the progress of an iteration: as a bar in a terminal, or as periodic log lines elsewhere.

    Args:
        items: The iterable.
        task: The label of the bar.
        total: The number of `items`.

    Yields:
        `items`, unchanged.
    """
    if total < 2 or not log.isEnabledFor(logging.INFO):
        yield from items
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
            yield from bar.track(items, total, description=task)
    else:
        last_log_time = time.monotonic()
        for done_count, item in enumerate(items):
            if time.monotonic() - last_log_time > _LOG_INTERVAL_SECONDS:
                log.info("%s: %d%%", task, 100 * done_count // total)
                last_log_time = time.monotonic()
            yield item
