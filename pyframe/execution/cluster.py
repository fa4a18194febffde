"""Runs work on a Dask cluster whose machines share a file system.

Without one, `distributed_map` is `parallel_map`.

The function, with its model, is pickled once and stored in the scheduler's memory, where a worker fetches it whenever
it joins. A task is a batch of items, so any worker can redo it. No pickle is written to disk or read from it: a cache
entry cannot change what a worker runs, and a killed client leaves no file.
"""

import annotationlib
import io
import logging
import os
import pickle
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, chdir, contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple

from pyframe._utils.cache import cache_folder
from pyframe._utils.errors import UsageError
from pyframe._utils.parallel import limit_threads, parallel_map
from pyframe._utils.progress import log
from pyframe._utils.serialization import UNPREPARED, prepare_plugin

if TYPE_CHECKING:  # Dask is optional, and slow to import
    from distributed import Client, Future

#: Items per task: enough to amortise Dask's overhead per task.
_MAX_BATCH_SIZE = 16
#: Tasks submitted per worker thread ahead of the consumer.
_PREFETCH_PER_THREAD = 4
#: A third of Dask's default, so that a mistyped address is reported sooner.
_CONNECT_TIMEOUT_SECONDS = 10
#: A choice: the longest delay before the loss of all workers is logged.
_POLL_INTERVAL_SECONDS = 2
#: The scheduler's metadata holds each pickled function under (_METADATA_KEY, client id, job id).
_METADATA_KEY = "pyframe"
_client: ContextVar[Client | None] = ContextVar("client", default=None)


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Send the corpus runs, feature extraction and comparisons of this block to a Dask cluster.

    Args:
        address: The scheduler's address, such as "127.0.0.1:8786".

    Raises:
        UsageError: Dask is not installed, or the scheduler cannot be reached.
    """
    try:
        from distributed import Client, Scheduler, SchedulerPlugin
    except ImportError:
        raise UsageError("a cluster needs Dask: pip install distributed, which is pyframe's extra 'dask'") from None

    class JobCleanup(SchedulerPlugin):
        """Deletes a client's pickled functions when its connection closes, however its process ended."""

        name, idempotent = "pyframe-job-cleanup", True

        def remove_client(self, scheduler: Scheduler, client: str) -> None:
            scheduler.task_metadata.get(_METADATA_KEY, {}).pop(client, None)

    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at '{address}': {error}") from None
    token = _client.set(client)
    try:
        client.register_plugin(JobCleanup())
        yield
    finally:
        _client.reset(token)
        client.close()


def distributed_map[Item, Output](
    function: Callable[[Item], Output], items: Sequence[Item], threads: int | None = None, *, serial: bool = False
) -> Iterator[Output]:
    """Map `function` over `items`: on the cluster inside `on_cluster`, and on local threads otherwise.

    Args:
        function: Must be picklable and idempotent, since an item is run again if its worker dies.
        items: The inputs.
        threads: Without a cluster, the total thread count, as for `parallel_map`.
        serial: Without a cluster, run one item at a time, which may use all of the caller's threads.

    Returns:
        The outputs, in the order of `items`.
    """
    if client := _client.get():
        return _map_on_workers(client, function, items)
    if serial:
        return (output for item in items for output in parallel_map(function, [item], threads))
    return parallel_map(function, items, threads)


class _ClientEnvironment(NamedTuple):
    """What a worker adopts from the client, so that every path resolves to the same file for both."""

    working_directory: Path
    cache_directory: Path
    #: A file that a worker must see in the cache. None if the cache is not writable.
    cache_marker: Path | None
    version: str


def _ensure_cache_marker(cache_directory: Path) -> Path | None:
    """Return the empty, randomly named file that distinguishes this cache from one at the same path on another disk."""
    try:
        marker = min(cache_directory.glob("cluster-*.id"), default=None)
        if marker is None:
            cache_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            marker = cache_directory / f"cluster-{uuid.uuid4().hex}.id"
            marker.touch(0o600)
    except OSError:
        return None
    return marker


class _WorkerMonitor:
    """Polls the cluster's thread count, and logs a warning each time that it drops to zero."""

    def __init__(self, client: Client) -> None:
        self._client, self._next_poll_time = client, 0.0
        self._thread_count: int | None = None

    def get_thread_count(self) -> int:
        """Return the workers' total thread count, as of at most `_POLL_INTERVAL_SECONDS` ago."""
        if self._thread_count is None or time.monotonic() >= self._next_poll_time:
            if self._client.status != "running":
                raise CancelledError
            thread_count = sum(self._client.nthreads().values())
            if thread_count == 0 and self._thread_count != 0:
                log.warning("The Dask cluster has no workers. The run is waiting for workers to join.")
            self._thread_count, self._next_poll_time = thread_count, time.monotonic() + _POLL_INTERVAL_SECONDS
        return self._thread_count

    def wait_for_result(self, future: Future) -> bytes:
        """Return the result of `future`, polling the cluster while it is pending."""
        timeout = _POLL_INTERVAL_SECONDS
        while True:
            try:
                return future.result(timeout=timeout)
            except TimeoutError:
                if future.status == "error":  # the task may have raised TimeoutError itself
                    return future.result()
                # A transfer may need longer than an interval. The wait stays bounded, because its worker can die.
                timeout = 2 * timeout if self.get_thread_count() and future.done() else _POLL_INTERVAL_SECONDS


def _map_on_workers(client: Client, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    cache_directory = cache_folder().absolute()
    cache_marker = _ensure_cache_marker(cache_directory)
    environment = _ClientEnvironment(Path.cwd(), cache_directory, cache_marker, version("pyframe-speech"))
    job_key = _METADATA_KEY, client.id, uuid.uuid4().hex
    monitor, submitted_count = _WorkerMonitor(client), 0
    pending: deque[Future] = deque()
    try:
        client.set_metadata(list(job_key), _serialize_value(function))
        while submitted_count < len(items) or pending:
            max_pending = _PREFETCH_PER_THREAD * max(monitor.get_thread_count(), 1)
            while submitted_count < len(items) and len(pending) < max_pending:
                batch_size = min(1 + (len(items) - submitted_count) // max_pending, _MAX_BATCH_SIZE)
                batch = items[submitted_count : submitted_count + batch_size]
                arguments = environment, job_key, _serialize_value(batch)
                pending.append(client.submit(_run_task, *arguments, pure=False, priority=-submitted_count))
                submitted_count += len(batch)
            outputs, warnings = pickle.loads(monitor.wait_for_result(pending.popleft()))
            for level, message in warnings:
                log.log(level, "%s", message)
            yield from outputs
    except KilledWorker:
        raise UsageError("the same task killed several workers in turn: give each worker more memory") from None
    except (CancelledError, CommClosedError) as error:
        raise UsageError("lost the Dask scheduler: run the command again, which reuses the finished work") from error
    finally:
        pending.clear()
        if client.status == "running":
            with suppress(OSError, CancelledError):  # a lost scheduler holds nothing
                client.set_metadata(list(job_key), None)


def _serialize_value(value: Any) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, obj: Any) -> Any:
            """Pickle a plugin in its state before `prepare_plugin`, which the worker calls again."""
            if isinstance(obj, FunctionType):
                _stringify_unresolved_annotations(obj)
            unprepared = None if isinstance(obj, type) else getattr(obj, "__dict__", {}).get(UNPREPARED)
            return super().reducer_override(obj) if unprepared is None else (prepare_plugin, (unprepared,))

    Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def _stringify_unresolved_annotations(function: FunctionType) -> None:
    """cloudpickle evaluates deferred annotations, which fails for a name imported only under TYPE_CHECKING."""
    try:
        annotationlib.get_annotations(function)
    except NameError:
        function.__annotations__ = annotationlib.get_annotations(function, format=annotationlib.Format.STRING)


# The rest runs on a worker.


class _WorkerState(logging.Handler):
    """The working directory is per process, so only tasks with the same client environment run concurrently."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.condition, self._thread_local = threading.Condition(), threading.local()
        self._environment: _ClientEnvironment | None = None
        self._task_count, self._exit_stack = 0, ExitStack()

    def emit(self, record: logging.LogRecord) -> None:
        getattr(self._thread_local, "warnings", []).append((record.levelno, record.getMessage()))

    @contextmanager
    def enter_environment(self, environment: _ClientEnvironment) -> Iterator[list[tuple[int, str]]]:
        """Adopt `environment` for one task, and yield the list that collects its warnings as (level, message)."""
        with self.condition:
            self.condition.wait_for(lambda: not self._task_count or self._environment == environment)
            if not self._task_count:
                self._exit_stack.enter_context(chdir(environment.working_directory))
                os.environ["PYFRAME_CACHE"] = str(environment.cache_directory)
                log.addHandler(self)
            self._environment, self._thread_local.warnings = environment, []
            self._task_count += 1
        try:
            yield self._thread_local.warnings
        finally:
            with self.condition:
                self._task_count -= 1
                if not self._task_count:
                    self._exit_stack.close()
                    self.condition.notify_all()


_worker_state = _WorkerState()


def _run_task(environment: _ClientEnvironment, job_key: tuple[str, ...], batch: bytes) -> bytes:
    if not (directory := environment.working_directory).is_dir():
        raise UsageError(f"a worker cannot see {directory}: run pyframe from a directory that the machines share")
    with _worker_state.enter_environment(environment) as warnings, limit_threads(1):
        with _worker_state.condition:
            function = _fetch_function(environment, job_key)
        warnings.clear()  # the client logged the same warnings when it loaded the model
        return _serialize_value(([function(item) for item in pickle.loads(batch)], warnings))


@lru_cache(2)
def _fetch_function(environment: _ClientEnvironment, job_key: tuple[str, ...]) -> Callable[[Any], Any]:
    from distributed import get_client

    if (worker_version := version("pyframe-speech")) != environment.version:
        versions = f"a worker has pyframe {worker_version}, and the client has {environment.version}"
        raise UsageError(f"{versions}: install the same version on every machine")
    if environment.cache_marker and not environment.cache_marker.exists():
        directory = environment.cache_directory
        raise UsageError(f"a worker cannot see {directory}: set PYFRAME_CACHE to a directory that the machines share")
    if (serialized := get_client().get_metadata(list(job_key), None)) is None:
        raise UsageError("the client ended this job before its task started")
    return pickle.loads(serialized)
