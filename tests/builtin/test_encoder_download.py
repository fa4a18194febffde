"""Pinning and downloading the encoder, against a mock of the hub on the loopback interface."""

import hashlib
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import pyframe
from pyframe.builtin.features.hub import find_model_files

SUN = Path(__file__).parents[2] / "examples" / "sun.wav", "sun"
PINNED, LATEST = "a" * 40, "b" * 40
WEIGHTS = {PINNED: b"pinned" * 1000, LATEST: b"latest" * 1000}
CLIENT = f"""
import resource, sys, time
from pyframe.builtin.features.hub import find_snapshot
from pyframe import ModelError
time.sleep = lambda seconds: None  # between the client's retries
if max_bytes := int(sys.argv[1]):
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))
try:
    checksums = {{"weights": "{hashlib.sha256(WEIGHTS[PINNED]).hexdigest()}"}}
    print(find_snapshot("mock/encoder", ["weights"], "{PINNED}", checksums).files[0].read_text()[:6])
except ModelError as error:
    print(error)
"""


class MockHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.path, self.headers["User-Agent"]))
        commit = self.server.revisions.get(self.path.split("/")[-2])
        self.send_response(200 if commit else 404)
        body = WEIGHTS.get(commit, b"")
        self.send_header("Content-Length", str(len(body)))
        if commit:
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), MockHub) as server:
        server.requests, server.revisions = [], {"main": LATEST, PINNED: PINNED, LATEST: LATEST}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def download(hub, tmp_path):
    def run_client(scheme="http", max_bytes=0, **variables):
        environment = {"HOME": str(tmp_path), "HF_ENDPOINT": f"{scheme}://127.0.0.1:{hub.server_port}"} | variables
        command = [sys.executable, "-B", "-c", CLIENT, str(max_bytes)]
        return subprocess.check_output(command, env=environment, cwd=tmp_path, text=True).strip()

    return run_client


def test_recorded_revision_is_fetched_once_without_telemetry(hub, download, tmp_path):
    (tmp_path / "mock" / "encoder").mkdir(parents=True)  # a directory of the same name is ignored
    assert download(AI_AGENT="some-agent", HF_HUB_ETAG_TIMEOUT="2000000000") == "pinned"
    assert {path for path, _ in hub.requests} == {f"/mock/encoder/resolve/{PINNED}/weights"}
    assert not any("agent/" in user_agent or "torch/" in user_agent for _, user_agent in hub.requests)
    hub.requests.clear()
    assert download() == "pinned" and not hub.requests


@pytest.mark.parametrize(("main", "expected"), [(PINNED, "pinned"), (LATEST, "is not the encoder that the model")])
def test_mirror_of_the_main_branch_is_used_only_if_the_checksum_matches(hub, download, main, expected):
    hub.revisions = {"main": main}
    assert expected in download()


def test_error_names_a_full_disk(download):
    assert "File too large" in download(max_bytes=1000)


def test_error_names_the_proxy_but_not_its_password(download):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        message = download(HTTP_PROXY=f"http://user:secret@127.0.0.1:{closed.getsockname()[1]}")
    assert "refused" in message and "proxy" in message and "secret" not in message


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_error_names_an_untrusted_certificate(hub, download, tmp_path):
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -keyout key.pem -out certificate.pem"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate.pem", tmp_path / "key.pem")
    hub.get_request = lambda: (context.wrap_socket(hub.socket.accept()[0], server_side=True), ("", 0))
    assert "certificate verify failed" in download("https")


@pytest.mark.parametrize("edited", ["config.json", "model.safetensors"])
def test_shipped_model_refuses_another_encoder_on_disk(edited, tmp_path, monkeypatch):
    files = find_model_files("openai/whisper-base", ["config.json", "model.safetensors"])
    monkeypatch.setenv("PYFRAME_CACHE", str(tmp_path))
    (directory := tmp_path / "encoders" / "openai" / "whisper-base").mkdir(parents=True)
    for file in files:
        (directory / file.name).symlink_to(file if file.name != edited else SUN[0])
    with pytest.raises(pyframe.ModelError, match=f"{edited} is not the encoder that the model was trained with"):
        pyframe.load()


def test_directory_named_like_the_hub_model_is_ignored(shipped, tmp_path, monkeypatch):
    (tmp_path / "openai" / "whisper-base").mkdir(parents=True)
    (tmp_path / "openai" / "whisper-base" / "config.json").write_text("{}")
    monkeypatch.chdir(tmp_path)
    assert pyframe.load().score(*SUN) == shipped.score(*SUN)
