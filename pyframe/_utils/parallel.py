"""Thread pools under one thread limit. Threads suffice because the expensive steps all release the GIL."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from itertools import chain, islice

import numpy as np

from pyframe._utils.errors import UsageError, format_unknown_name

#: OpenBLAS starts its own threads for a matrix product with more multiplications than this.
_MAX_SERIAL_MULTIPLICATIONS = 2**18
#: Items submitted per thread ahead of the consumer, so that one slow item does not idle the other threads.
_PREFETCH_PER_THREAD = 4
#: The values of `device=` and `--device`, as torch names them.
_DEVICES = ("cpu", "cuda")
_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def get_thread_count() -> int:
    """Return the number of threads that the caller may use: its thread limit, or else the process's CPU count."""
    return _thread_limit.get() or os.process_cpu_count() or 1


def _resolve_thread_count(threads: int | None) -> int:
    """Return `threads`, capped by the enclosing limit. None means `get_thread_count()`."""
    return get_thread_count() if threads is None else min(threads, _thread_limit.get() or threads)


@contextmanager
def limit_threads(threads: int | None) -> Iterator[None]:
    """Limit the total thread count of the work in this block, including nested pools.

    Args:
        threads: The limit. It can only lower an enclosing limit, and None keeps that limit.
    """
    token = _thread_limit.set(_resolve_thread_count(threads) if check_threads(threads) else _thread_limit.get())
    try:
        yield
    finally:
        _thread_limit.reset(token)


@contextmanager
def limit_process_threads(threads: int | None) -> Iterator[None]:
    """Apply `limit_threads`, and limit the OpenMP pools of torch and scikit-learn too, which are per process.

    Args:
        threads: The limit. None changes nothing. After the block, the pools return to `OMP_NUM_THREADS`, or to the
            CPU count, unless they had another size before it.
    """
    if check_threads(threads) is None:
        yield
        return
    from threadpoolctl import ThreadpoolController

    def find_pools() -> dict[str, tuple[int, Callable[[int], object]]]:
        runtimes = ThreadpoolController().select(user_api="openmp").lib_controllers
        torch = sys.modules.get("torch")  # it overwrites OpenMP's setting with its own in each thread
        pools = {"torch": (torch.get_num_threads(), torch.set_num_threads)} if torch else {}
        return pools | {runtime.filepath: (runtime.num_threads, runtime.set_num_threads) for runtime in runtimes}

    earlier_pools, earlier_setting = find_pools(), os.environ.get("OMP_NUM_THREADS", "")
    default_count = int(earlier_setting) if earlier_setting.isdecimal() else os.process_cpu_count() or 1
    with limit_threads(threads):
        os.environ["OMP_NUM_THREADS"] = str(get_thread_count())  # for the libraries that the block imports
        try:
            for _, set_thread_count in earlier_pools.values():
                set_thread_count(get_thread_count())
            yield
        finally:
            os.environ.pop("OMP_NUM_THREADS", None)
            if earlier_setting:
                os.environ["OMP_NUM_THREADS"] = earlier_setting
            for name, (_, set_thread_count) in find_pools().items():
                set_thread_count(earlier_pools[name][0] if name in earlier_pools else default_count)


def check_threads(threads: int | None) -> int | None:
    """Return `threads` if it is None or a positive integer, and raise UsageError otherwise."""
    if threads is not None and not (isinstance(threads, int) and threads > 0):
        raise UsageError(f"the number of threads must be 1 or more, not {threads!r}")
    return threads


def check_device(device: str) -> str:
    """Return `device` if it is "cpu" or "cuda", and raise UsageError otherwise. GPU availability is checked on use."""
    if device not in _DEVICES:
        raise UsageError(format_unknown_name("device", str(device), _DEVICES))
    return device


def parallel_map[Item, Output](
    function: Callable[[Item], Output], items: Iterable[Item], threads: int | None = None
) -> Iterator[Output]:
    """Map `function` over `items` on a thread pool, with bounded prefetch so that memory stays constant.

    Args:
        function: Runs in a copy of the caller's context. Inside it, `get_thread_count()` is that call's
            fraction of `threads`.
        items: The inputs, consumed lazily.
        threads: The total thread count, nested pools included. It is capped by the enclosing limit. None is
            `get_thread_count()`.

    Returns:
        The outputs, in the order of `items`.
    """
    # Not a generator itself: the limit is that of the call, wherever the outputs are consumed.
    return _map_in_context(function, iter(items), _resolve_thread_count(threads), copy_context())


def _map_in_context[Item, Output](
    function: Callable[[Item], Output], items: Iterator[Item], thread_count: int, context: Context
) -> Iterator[Output]:
    first_items = list(islice(items, thread_count))
    worker_count = max(len(first_items), 1)
    context.run(_thread_limit.set, thread_count // worker_count)
    items = chain(first_items, items)
    del first_items

    def call_function(item: Item) -> Output:
        return context.copy().run(function, item)  # a context can be entered by only one thread at a time

    if worker_count == 1:
        yield from map(call_function, items)
        return
    pool = ThreadPoolExecutor(worker_count)
    pending: deque[Future[Output]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(call_function, item))
            if len(pending) > _PREFETCH_PER_THREAD * worker_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def multiply_serially(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Compute `rows @ matrix` on the calling thread only, in blocks too small for OpenBLAS to parallelise.

    Args:
        rows: Shape `(n, k)`.
        matrix: Shape `(k, m)`.

    Returns:
        Shape `(n, m)`.
    """
    block_size = max(1, _MAX_SERIAL_MULTIPLICATIONS // matrix.size)
    blocked_count = len(rows) // block_size * block_size
    blocks = rows[:blocked_count].reshape(-1, block_size, rows.shape[1]) @ matrix
    return np.concatenate([blocks.reshape(blocked_count, matrix.shape[1]), rows[blocked_count:] @ matrix])
