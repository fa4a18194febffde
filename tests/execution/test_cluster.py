"""Against a real scheduler and two worker processes. They start in another directory, with another cache."""

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest
from distributed import Client
from typer.testing import CliRunner

import pyframe
from pyframe._utils.progress import log
from pyframe.cli import app
from pyframe.execution import cluster
from pyframe.execution.cluster import distributed_map, on_cluster
from pyframe.frontend import Frontend
from pyframe.testing.scaffold import create_plugin_package

EXAMPLES = Path(__file__).parents[2] / "examples"
PLUGIN = """
import os, pathlib, typing
from pyframe.plugin import Scorer

if typing.TYPE_CHECKING:
    from pyframe.plugin import Segments

class Long(Scorer):
    def prepare(self):
        self.handle = open(os.devnull)  # cannot be pickled

    def score(self, segments: Segments):
        pathlib.Path(f"{os.getpid()}.scored").touch()
        return segments.length
"""


class Cluster:
    def __init__(self, directory):
        self.directory, self.processes, file = directory, [], directory / "scheduler.json"
        self.start_process("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file)
        self.client = Client(scheduler_file=str(file), set_as_default=False, timeout=120)
        self.address = self.client.scheduler.address

    def start_process(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        environment = os.environ | {"PYFRAME_CACHE": str(self.directory / "unused")}
        self.processes.append(subprocess.Popen(command, cwd=self.directory, env=environment, stderr=subprocess.DEVNULL))

    def add_worker(self, threads=1):
        self.start_process(
            "worker", self.address, "--nthreads", str(threads), "--no-nanny", "--dashboard-address", "127.0.0.1:0"
        )

    @property
    def workers(self):
        return {process.pid: process for process in self.processes[1:] if process.poll() is None}


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    local_cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        local_cluster.add_worker()
        local_cluster.add_worker(threads=2)
        local_cluster.client.wait_for_workers(2, timeout=120)
        yield local_cluster
    finally:
        local_cluster.client.close()
        for process in local_cluster.processes:
            process.kill()
            process.wait()


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    """Eight recordings and two invalid entries, by paths that are relative to the working directory."""
    monkeypatch.chdir(tmp_path)
    Path("clips").symlink_to(EXAMPLES / "corpus/clips")
    lines = (EXAMPLES / "corpus/manifest.jsonl").read_text().splitlines()[:8]
    lines.insert(3, json.dumps({"audio": "gone.wav", "text": "sun"}))
    lines.append(json.dumps({"id": "no-text", "audio": "clips/s09.opus"}))
    Path("all.jsonl").write_text("\n".join(lines))
    Path("lexicon.txt").write_text("boy B OY IY\ncoin K OY N\n")
    return "all.jsonl"


def run_cli(*arguments):
    result = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
    return result.exit_code, result.stdout


@pytest.mark.parametrize("task", ["score", "align", "recognize"])
def test_cluster_results_equal_local_results(task, dask, corpus, monkeypatch):
    arguments = task, corpus, "--lexicon", "lexicon.txt", "-o"
    local = run_cli(*arguments, "local.jsonl")
    monkeypatch.setattr(Frontend, "build_streams", None)  # so that this process cannot do the work
    assert run_cli(*arguments, "remote.jsonl", "--scheduler", dask.address) == local and local[0] == 1
    assert Path("remote.jsonl").read_text() == Path("local.jsonl").read_text()


def test_train_and_compare_give_the_same_with_a_plugin_file_that_workers_cannot_import(
    dask, corpus, monkeypatch, caplog
):
    Path("mine.py").write_text(PLUGIN)
    entries = pyframe.read_corpus(corpus)
    splits = [[e for e in entries if (e.speaker in ("synthetic-low", "synthetic-high")) == half] for half in (0, 1)]

    def train_and_compare(cache):
        monkeypatch.setenv("PYFRAME_CACHE", cache)
        options = {"model": "default", "plugins": ["mine.py"]}
        model = pyframe.train(splits[0], scorers=["Long"], **options)
        table = pyframe.compare(*splits, scorers=["gop", "Long"], **options).tables["segments"]
        return model, repr({name: column.tolist() for name, column in table.columns.items()})

    def pop_scorer_pids():
        return {int(file.stem) for file in Path().glob("*.scored") if not file.unlink()}

    local, local_table = train_and_compare("local-cache")
    assert pop_scorer_pids() == {os.getpid()}
    caplog.clear()
    monkeypatch.setattr("pyframe.training.recordings._extract_features", None)
    with on_cluster(dask.address):
        remote, remote_table = train_and_compare("shared-cache")
        assert pop_scorer_pids() & set(dask.workers)
        results = list(remote.score_corpus(entries, scorer="Long"))
        assert pop_scorer_pids() <= set(dask.workers)
    assert remote.checkpoint.key == local.checkpoint.key and remote_table == local_table
    assert results == list(local.score_corpus(entries, scorer="Long"))
    assert "left out gone" in caplog.text and not (dask.directory / "unused").exists()


def test_training_with_variations_gives_the_same_model(dask, corpus, monkeypatch):
    plugin = create_plugin_package("gauss", "detector")[2]
    tables = (
        '[feature]\nplugin = "mfcc"\n[detectors.phones]\nplugin = "gauss"\n[scorers.gop]\n[training]\nvariations = 2'
    )
    Path("recipe.toml").write_text(tables)
    arguments = "train", corpus, "--recipe", "recipe.toml", "--plugin", str(plugin), "-o"
    monkeypatch.setenv("PYFRAME_CACHE", "local-cache")
    run_cli(*arguments, "local")
    monkeypatch.setenv("PYFRAME_CACHE", "shared-cache")
    monkeypatch.setattr("pyframe.training.recordings._extract_features", None)
    run_cli(*arguments, "remote", "--scheduler", dask.address)
    assert Path("remote/model.json").read_text() == Path("local/model.json").read_text()


def get_stored_function_count(dask):
    return dask.client.run_on_scheduler(
        lambda dask_scheduler: sum(
            value is not None
            for jobs in dask_scheduler.task_metadata.get("pyframe", {}).values()
            for value in jobs.values()
        )
    )


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_prefetch_is_bounded_and_a_closed_run_releases_its_function(dask, tmp_path):
    with on_cluster(dask.address):
        outputs = distributed_map(lambda number: (tmp_path / f"{number}.done").touch(), range(100_000))
        next(outputs)
        wait_until(lambda: not any(dask.client.processing().values()))
        assert get_stored_function_count(dask) == 1
        outputs.close()
        assert get_stored_function_count(dask) == 0
    assert len(list(tmp_path.glob("*.done"))) <= 3 * cluster._PREFETCH_PER_THREAD * cluster._MAX_BATCH_SIZE


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_client_leaves_no_data_in_the_cache_or_on_the_scheduler(dask, tmp_path, signal_number):
    program = f"""
import time
from pyframe.execution.cluster import distributed_map, on_cluster
with on_cluster({dask.address!r}):
    for output in distributed_map(abs, range(1000)):
        print(output, flush=True)
        time.sleep(600)
"""
    environment = os.environ | {"PYFRAME_CACHE": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", program], env=environment, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"0\n" and get_stored_function_count(dask) == 1
        finally:
            process.send_signal(signal_number)
    wait_until(lambda: get_stored_function_count(dask) == 0)
    assert [path.stat().st_size for path in tmp_path.rglob("*")] == [0]  # the cache's marker


def test_cache_contents_cannot_change_what_a_worker_runs(dask, tmp_path, monkeypatch):
    monkeypatch.setenv("PYFRAME_CACHE", str(tmp_path))
    with on_cluster(dask.address):
        outputs = distributed_map(abs, range(-500, 0))
        assert next(outputs) == 500
        for path in filter(Path.is_file, tmp_path.rglob("*")):
            path.write_bytes(pickle.dumps((str, None)))
        dask.client.run(lambda: cluster._fetch_function.cache_clear())  # as on a worker that joins now
        assert list(outputs) == list(range(499, 0, -1))


def test_tasks_of_different_clients_run_in_their_own_working_directory(dask, tmp_path):
    def submit_tasks(name):
        (tmp_path / name).mkdir()
        environment = cluster._ClientEnvironment(tmp_path / name, tmp_path, None, "")

        def get_directory_name(_):
            with cluster._worker_state.enter_environment(environment):
                time.sleep(0.02)
                return Path.cwd().name

        return dask.client.map(get_directory_name, range(12), pure=False)

    tasks = dict(zip("ab", map(submit_tasks, "ab"), strict=True))
    assert {name: set(dask.client.gather(futures)) for name, futures in tasks.items()} == {"a": {"a"}, "b": {"b"}}


def test_errors_and_warnings_propagate_to_the_client(dask, caplog, monkeypatch, tmp_path):
    def raise_error(error):
        log.warning("about to raise %r", error)
        if error:
            raise error

    with on_cluster(dask.address):
        for error in pyframe.UsageError("invalid"), TimeoutError("invalid"):
            with pytest.raises(type(error), match="invalid"):
                list(distributed_map(raise_error, [None, error]))
        assert "about to raise None" in caplog.text
        monkeypatch.setattr(cluster, "_ensure_cache_marker", lambda directory: tmp_path / "on-another-disk")
        with pytest.raises(pyframe.UsageError, match="set PYFRAME_CACHE to a directory that the machines share"):
            list(distributed_map(raise_error, [None]))


def test_an_address_with_no_scheduler_is_a_usage_error(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(pyframe.UsageError, match="cannot reach a Dask scheduler"):
            run_cli("score", "a.wav", "sun", "--scheduler", f"127.0.0.1:{closed.getsockname()[1]}")


def test_tasks_of_killed_workers_are_rerun_on_a_new_worker(dask):
    model, entries = pyframe.load(), pyframe.read_corpus(EXAMPLES / "corpus")
    expected, workers = list(model.score_corpus(entries)), list(dask.workers.values())
    with on_cluster(dask.address):
        results = model.score_corpus(entries)
        actual = [next(results)]
        workers[0].kill()
        actual += [next(results) for _ in range(3)]
        workers[1].kill()
        dask.add_worker()
        assert [*actual, *results] == expected


def test_the_death_of_the_last_worker_is_logged_once_and_the_run_resumes(dask, caplog, monkeypatch):
    monkeypatch.setattr(cluster, "_POLL_INTERVAL_SECONDS", 0.1)

    def add_worker_after_warning():
        try:
            wait_until(lambda: "waiting for workers" in caplog.text)
        finally:
            dask.add_worker()

    with on_cluster(dask.address), ThreadPoolExecutor(1) as pool:
        outputs = distributed_map(abs, range(1000))
        assert next(outputs) == 0 and "waiting for workers" not in caplog.text
        for worker in dask.workers.values():
            worker.kill()
        restart = pool.submit(add_worker_after_warning)
        assert list(outputs) == list(range(1, 1000))
        restart.result()
    assert caplog.text.count("waiting for workers") == 1


def test_worker_death_during_result_transfer_is_logged(caplog, monkeypatch):
    """The scheduler still lists the dead worker at the first poll, and the task as finished."""
    monkeypatch.setattr(cluster, "_POLL_INTERVAL_SECONDS", 0)
    client = Mock(status="running", **{"nthreads.side_effect": [{"worker": 1}, {}]})
    future = Mock(status="finished", **{"result.side_effect": [TimeoutError, TimeoutError, b"result"]})
    assert cluster._WorkerMonitor(client).wait_for_result(future) == b"result"
    assert "waiting for workers" in caplog.text


def test_lost_scheduler_raises_usage_error(dask):
    def kill_scheduler_during_run():
        with on_cluster(dask.address):
            for _ in distributed_map(time.sleep, [0.01] * 1000):
                dask.processes[0].kill()

    with ThreadPoolExecutor(1) as pool, pytest.raises(pyframe.UsageError, match="lost the Dask scheduler"):
        pool.submit(kill_scheduler_during_run).result(timeout=120)
