"""Runs the application on uvicorn: the socket, TLS, and the stop on a signal."""

import logging
import os
import signal
import socket
import ssl
from ipaddress import ip_address
from types import FrameType

import uvicorn

from pyframe._utils.errors import UsageError
from pyframe._utils.exception_messages import describe_os_error
from pyframe._utils.progress import log
from pyframe.model.model import Model
from pyframe.service.app import create_app
from pyframe.service.config import ServiceConfig, is_loopback


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Finish the requests that have begun. Unlike the base class, do not raise `sig` again: a stop is no error."""
        self.should_exit = True
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, signal.SIG_DFL)  # a second signal ends the process at once


def create_server(model: Model, config: ServiceConfig) -> uvicorn.Server:
    """Return a server of `model` with the settings `config`. Its `run` takes a list of listening sockets."""
    tls_context = _load_tls_context(config)
    _ = [*model.frontend.features.values(), *model.frontend.detectors.values(), model.configure_scoring()]  # load now
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes bytes of an invalid body
    settings = uvicorn.Config(
        create_app(model, config),
        interface="asgi3",
        lifespan="off",
        ws="none",
        access_log=False,  # a mistaken client may put its text in the URL
        log_level="error",
        proxy_headers=False,
        server_header=False,
        ssl_context_factory=(lambda *_: tls_context) if tls_context else None,
    )
    return _Server(settings)


def open_listener(host: str, port: int) -> socket.socket:
    """Return a socket that listens on `host` and `port`, or raise `UsageError`."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # TypeError is for a name that is no valid IDNA
        errno = getattr(error, "errno", None) or 0
        cause = os.strerror(errno).lower() if errno > 0 else "unknown host name"
        raise UsageError(f"cannot listen on {host} port {port}: {cause}; choose another --host or --port") from None
    # asyncio sets this only on sockets that it makes. Without it, a response waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve_model(model: Model, config: ServiceConfig) -> None:
    """Serve `model` with the settings `config` until SIGINT or SIGTERM, then finish the requests that have begun."""
    server = create_server(model, config)
    with open_listener(config.host, config.port) as listener:
        address, port = listener.getsockname()[:2]
        host = socket.gethostname() if ip_address(address).is_unspecified else config.host
        url = f"{'https' if config.certificate_file else 'http'}://{f'[{host}]' if ':' in host else host}:{port}/"
        # A browser never sends the fragment, so no proxy can log it.
        log.info("Serving at %s%s", url, f"#token={config.token}" if config.is_token_generated else "")
        if config.is_token_generated:
            log.info("Clients send the header 'Authorization: Bearer %s'.", config.token)
        log.info("The API is described at %sdocs. Press Ctrl-C to stop.", url)
        if not (is_loopback(config.host) or config.certificate_file):
            log.warning("without --cert and --key, audio and the token are unencrypted, and no microphone opens")
        server.run([listener])


def _load_tls_context(config: ServiceConfig) -> ssl.SSLContext | None:
    if not config.certificate_file:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    files = " and ".join(str(path) for path in (config.certificate_file, config.key_file) if path)
    try:
        context.load_cert_chain(config.certificate_file, config.key_file)
    except ssl.SSLError:
        raise UsageError(f"{files}: not a PEM certificate with its matching private key") from None
    except OSError as error:
        raise UsageError(f"{files}: {describe_os_error(error)}") from None
    return context
