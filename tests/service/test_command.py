import inspect
import json
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sys
from dataclasses import fields

import httpx
import pytest

from pyframe.cli.serve import serve
from pyframe.service.config import ServiceConfig
from tests.service.servers import CLIENT_SETTINGS, TEXT, WABBIT, encode_form, run_server, start_request, wait_until


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGTERM handler")
def test_sigterm_finishes_an_upload_in_progress_and_exits_with_0(tmp_path):
    command = [sys.executable, "-m", "pyframe", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=tmp_path) as process:
        try:
            url, port = re.search(r"(http://127\.0\.0\.1:(\d+))/$", process.stderr.readline()).groups()
            content_type, body = encode_form(WABBIT.read_bytes(), text=TEXT)
            (upload := start_request(f"{url}/v1/score?text=rabbit", content_type, len(body))).send(body[:1000])
            assert httpx.get(f"{url}/health", **CLIENT_SETTINGS).status_code == 200  # so the upload has been accepted
            process.send_signal(signal.SIGTERM)
            wait_until(lambda: not is_listening(int(port)))
            upload.send(body[1000:])
            assert json.load(upload.getresponse())["status"] == "ok"
            assert process.wait(60) == 0 and "rabbit" not in process.stderr.read() and not list(tmp_path.iterdir())
        finally:
            process.kill()


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_certificate_gives_https(shipped, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    options += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *options.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    with run_server(shipped, certificate_file=certificate, key_file=key) as url:
        context = ssl.create_default_context(cafile=certificate)
        assert url.startswith("https:") and httpx.get(f"{url}/health", verify=context, trust_env=False).is_success


def test_startup_errors_are_one_line(run_cli, shipped, monkeypatch, tmp_path):
    monkeypatch.setattr("pyframe.model.model.load", lambda *_, **__: shipped)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for arguments, cause in [
            (["--port", listener.getsockname()[1]], "already in use"),
            (["--cert", tmp_path / "missing.pem"], "no such file"),
            (["--cert", WABBIT], "not a PEM certificate"),
        ]:
            status, _, error = run_cli("serve", *arguments)
            assert status == 2 and cause in error and error.count("\n") == 1


@pytest.mark.parametrize("arguments", [[], ["--token", "s3cret"]])
def test_token_is_printed_only_if_it_was_generated(run_cli, shipped, monkeypatch, arguments):
    monkeypatch.delenv("PYFRAME_TOKEN", raising=False)
    monkeypatch.setattr("pyframe.model.model.load", lambda *_, **__: shipped)
    monkeypatch.setattr("pyframe.service.server.open_listener", lambda *_: socket.create_server(("127.0.0.1", 0)))
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    status, _, log = run_cli("serve", "--host", "0.0.0.0", *arguments)
    assert status == 0 and "unencrypted" in log and "s3cret" not in log
    assert bool(re.search(r"/#token=[\w-]{32}\n", log)) == (not arguments)


def test_missing_extra_is_named(run_cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    status, _, error = run_cli("serve")
    assert status == 2 and "--extra serve" in error


def test_command_defaults_equal_config_defaults():
    parameters = inspect.signature(serve).parameters
    defaults = {field.name: field.default for field in fields(ServiceConfig) if field.name in parameters}
    assert defaults == {name: parameters[name].default for name in defaults} and len(defaults) == 6
