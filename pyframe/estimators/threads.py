"""Thread limits for the Rust core and faiss."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from threadpoolctl import ThreadpoolController

from pyframe._utils.parallel import get_thread_count


@cache
def _find_openmp_runtimes() -> ThreadpoolController:
    """Scan the loaded libraries once, which takes milliseconds. scikit-learn's runtime is loaded by then."""
    return ThreadpoolController().select(user_api="openmp")


def get_native_thread_count() -> int:
    """Return pyframe's thread limit, or OpenMP's if that is lower, as in joblib's workers and `threadpool_limits`."""
    return min([get_thread_count(), *(runtime["num_threads"] for runtime in _find_openmp_runtimes().info())])


def call_faiss[Result](function: Callable[..., Result], *arguments: object) -> Result:
    """Return `function(*arguments)`, computed on a new thread with `get_native_thread_count()` OpenMP threads.

    GNU OpenMP keeps a pool for each calling thread. After `fork` the main thread's pool has no workers, and its next
    parallel region deadlocks. A new thread gets a new pool, and its thread limit does not affect the caller.
    """
    import faiss

    thread_count = get_native_thread_count()
    with ThreadPoolExecutor(1, initializer=faiss.omp_set_num_threads, initargs=(thread_count,)) as executor:
        return executor.submit(function, *arguments).result()
