"""The thread limit holds inside pool threads and across nested pools."""

import os
import subprocess
import sys
import threading
import time

import pytest

from pyframe._utils.parallel import get_thread_count, limit_threads, parallel_map
from pyframe.execution.cluster import distributed_map


def get_thread_limit(_):
    return get_thread_count()


@pytest.mark.parametrize("limit", [1, 2, 3, 8])
@pytest.mark.parametrize("item_count", [1, 2, 5])
@pytest.mark.parametrize("inner_threads", [None, 16])
def test_nested_pools_do_not_exceed_the_limit(limit, item_count, inner_threads):
    semaphore = threading.Semaphore(limit)

    def occupy_thread(index):
        assert semaphore.acquire(blocking=False)
        time.sleep(0.002)
        semaphore.release()
        return index

    def run_inner_pool(_):
        return list(parallel_map(occupy_thread, range(10), inner_threads))

    expected = [list(range(10))] * item_count
    assert list(parallel_map(run_inner_pool, range(item_count), limit)) == expected
    with limit_threads(limit):
        assert list(parallel_map(run_inner_pool, range(item_count))) == expected


def test_a_pool_uses_all_threads_of_the_limit():
    barrier = threading.Barrier(4, timeout=60)
    with limit_threads(4):
        assert sorted(parallel_map(lambda _: barrier.wait(), range(4))) == [0, 1, 2, 3]


def test_items_divide_the_limit():
    with limit_threads(6):
        limits = [list(parallel_map(get_thread_limit, range(item_count))) for item_count in (0, 1, 2, 7)]
        assert limits == [[], [6], [3, 3], [1] * 7]
        assert list(distributed_map(get_thread_limit, range(3), serial=True)) == [6] * 3
        assert list(distributed_map(get_thread_limit, range(3), threads=1)) == [1] * 3
        assert get_thread_count() == 6


@pytest.mark.parametrize(("inner_limit", "expected"), [(None, 5), (9, 5), (3, 3)])
def test_an_inner_limit_cannot_raise_the_outer_one(inner_limit, expected):
    with limit_threads(5), limit_threads(inner_limit):
        assert get_thread_count() == expected


def test_the_limit_applies_to_outputs_consumed_after_its_block_and_not_to_the_consumer():
    unlimited = get_thread_count()
    with limit_threads(unlimited + 3):
        outputs = parallel_map(get_thread_limit, [0])
    assert next(outputs) == unlimited + 3 and get_thread_count() == unlimited


PRINT_TORCH_THREAD_COUNTS = """
import os
from pyframe._utils.parallel import get_thread_count, limit_process_threads
for limit in 1, 2:  # torch is imported in the first block, and before the second
    with limit_process_threads(limit):
        import torch
        print(torch.get_num_threads(), get_thread_count(), end=" ")
    print(torch.get_num_threads(), os.environ["OMP_NUM_THREADS"])
"""


def test_process_limit_applies_to_torch_and_is_restored():
    environment = os.environ | {"OMP_NUM_THREADS": "3"}
    environment.pop("MKL_NUM_THREADS", None)
    output = subprocess.check_output([sys.executable, "-c", PRINT_TORCH_THREAD_COUNTS], env=environment, text=True)
    assert output.splitlines() == ["1 1 3 3", "2 2 3 3"]
