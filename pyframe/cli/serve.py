"""`pyframe serve`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

from pyframe._utils.errors import UsageError
from pyframe.cli.options import Accent, Device, Jobs, Lexicon, Model, PluginFiles

#: The modules of the extra `serve`.
_EXTRA_MODULES = "fastapi", "fastapi_offline", "python_multipart", "uvicorn"


def serve(
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. Any address but the loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="The port. 0 takes a free one.")] = 8000,
    token: Annotated[
        str | None, Option("--token", metavar="TEXT", envvar="PYFRAME_TOKEN", help="What clients must send.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, Option(metavar="ORIGIN", help="A site whose pages may call the service: https://app.example.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A further name that the service is reached by.")
    ] = None,
    cert: Annotated[Path | None, Option(metavar="FILE", help="A PEM certificate, for HTTPS.")] = None,
    key: Annotated[Path | None, Option(metavar="FILE", help="Its private key.")] = None,
    max_megabytes: Annotated[float, Option(metavar="X", help="The largest request.")] = 100,
    max_minutes: Annotated[float, Option(metavar="X", help="The longest recording.")] = 30,
    max_queue: Annotated[int, Option(metavar="N", help="The most requests at once.")] = 64,
    model: Model = None,
    lexicon: Lexicon = None,
    accent: Accent = None,
    jobs: Jobs = None,
    device: Device = "cpu",
    plugins: PluginFiles = None,
) -> None:
    """Serve an HTTP API, and a page that records from the microphone."""
    from pyframe.service.config import ServiceConfig

    origins, hosts = tuple(allow_origin or ()), tuple(allow_host or ())
    config = ServiceConfig(host, port, token, origins, hosts, cert, key, max_megabytes, max_minutes, max_queue)
    if not all(map(find_spec, _EXTRA_MODULES)):
        raise UsageError(
            'the service needs the extra "serve": in a copy of the source, run "uv run --extra serve pyframe serve" '
            'or pip install ".[serve]"'
        )
    from pyframe.model.model import load
    from pyframe.service.server import serve_model

    serve_model(load(model, lexicon=lexicon, threads=jobs, device=device, plugins=plugins or (), accent=accent), config)
