"""The settings of the service. This module imports no web framework, so that they are checked without the extra."""

import re
import secrets
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path

from pyframe._utils.errors import UsageError

#: A host name, an IPv4 address, or an IPv6 address in brackets, and an optional port (RFC 3986, section 3.2).
_AUTHORITY = r"(?P<host>[\w.-]+|\[[0-9a-f:.]+\])(?::(?P<port>\d{1,5}))?"
_HOST = re.compile(_AUTHORITY, re.ASCII)
_ORIGIN = re.compile(rf"(?P<scheme>[a-z][a-z0-9+.-]*)://{_AUTHORITY}/?", re.ASCII)
#: The characters of a bearer token (RFC 6750, section 2.1).
_TOKEN = re.compile(r"[\w.~+/-]+=*", re.ASCII)
_DEFAULT_PORTS = {"http": "80", "https": "443"}


@dataclass
class ServiceConfig:
    """Where the service listens, whom it answers, and its limits. Invalid settings raise `UsageError`.

    Attributes:
        host: The address to listen on.
        port: The TCP port. 0 takes a free one.
        token: What clients of `/v1/` must send as a bearer token. Off the loopback, one is generated if none is given.
        allowed_origins: The other sites whose pages may call it, such as "https://app.example".
        allowed_hosts: Further names that clients may reach it by, such as "speech.example".
        certificate_file: A PEM certificate chain. With it, the service speaks HTTPS.
        key_file: Its private key, unless `certificate_file` holds that too.
        max_megabytes: The largest request body. 100 MB is 17 minutes of a browser's 48 kHz WAV, or 100 of MP3.
        max_minutes: The longest recording.
        max_queue: The most requests that are arriving, waiting or running at once. 64 is two school classes.
        upload_timeout: The seconds for which an upload may send nothing.
        is_token_generated: Whether `token` was not given. Only such a token is ever printed.
    """

    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = field(default=None, repr=False)
    allowed_origins: tuple[str, ...] = ()
    allowed_hosts: tuple[str, ...] = ()
    certificate_file: Path | None = None
    key_file: Path | None = None
    max_megabytes: float = 100
    max_minutes: float = 30
    max_queue: int = 64
    upload_timeout: float = 30
    is_token_generated: bool = field(init=False)

    def __post_init__(self) -> None:
        self.host = self.host.strip("[]")
        self.is_token_generated = not (self.token or is_loopback(self.host))
        self.token = secrets.token_urlsafe(24) if self.is_token_generated else self.token or None
        if self.token and not _TOKEN.fullmatch(self.token):
            raise UsageError("the token may hold only ASCII letters, digits and the characters - . _ ~ + /")
        self.allowed_origins = tuple(map(_normalize_origin, self.allowed_origins))
        self.allowed_hosts = tuple(map(_normalize_host, self.allowed_hosts))
        if self.key_file and not self.certificate_file:
            raise UsageError("a key needs its certificate: give --cert too")
        # The upper bounds are those of `read_audio`, and of a 32-bit WAV file.
        for name, maximum in ("max_megabytes", 4000), ("max_minutes", 240), ("max_queue", 10_000):
            if not 0 < (value := getattr(self, name)) <= maximum:
                raise UsageError(f"--{name.replace('_', '-')} must be above 0 and at most {maximum}, got {value}")

    @property
    def max_bytes(self) -> int:
        """`max_megabytes`, in bytes."""
        return round(self.max_megabytes * 10**6)


def parse_host(authority: str) -> str | None:
    """Return the lower-case host of `authority`, such as "[::1]:8000", without brackets. None if it is invalid."""
    match = _HOST.fullmatch(authority.lower())
    return match["host"].strip("[]").removesuffix(".") if match else None


def is_ip_address(host: str) -> bool:
    """Return whether `host` is an IP address, as opposed to a name."""
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def is_loopback(host: str) -> bool:
    """Return whether only this machine can reach `host`, a name or an IP address."""
    return host.lower() == "localhost" or (is_ip_address(host) and ip_address(host).is_loopback)


def _normalize_origin(origin: str) -> str:
    """Return `origin` as a browser writes it in the `Origin` header."""
    if not (match := _ORIGIN.fullmatch(origin.lower())):
        raise UsageError(f"an allowed origin is a scheme and a host, such as https://app.example:3000, got {origin!r}")
    has_port = match["port"] not in (None, _DEFAULT_PORTS.get(match["scheme"]))
    return f"{match['scheme']}://{match['host']}" + (f":{match['port']}" if has_port else "")


def _normalize_host(authority: str) -> str:
    if not (host := parse_host(authority)):
        raise UsageError(f"an allowed host is one name, such as speech.example, got {authority!r}")
    return host
