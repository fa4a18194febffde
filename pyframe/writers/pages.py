"""Self-contained HTML pages, from the templates in `pyframe/templates`. A page extends `base.html`."""

from base64 import b64encode
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # only HTML output pays for the import
    from jinja2 import Environment

_SCRIPT_DIRECTORY = Path(__file__).parent.parent / "templates" / "scripts"


def render_page(template: str, **values: Any) -> Iterator[str]:
    """Return the chunks of `template`, rendered with the escaped `values`. The filter `data_url` embeds bytes."""
    return _get_environment().get_template(template).generate(values)


def render_macro(template: str, macro: str, argument: object, **values: Any) -> str:
    """Return the HTML of `macro` in `template` for `argument`, with the globals `values`. It is inserted unescaped."""
    html: str = getattr(_get_environment().get_template(template).make_module(values), macro)(argument)
    return html


@cache
def read_scripts(*directories: str) -> dict[str, bytes]:
    """Return the JavaScript modules in `directories` of `templates/scripts`, by names such as "shared/dom.js"."""
    return {
        f"{directory}/{path.name}": path.read_bytes()
        for directory in directories
        for path in sorted((_SCRIPT_DIRECTORY / directory).glob("*.js"))
    }


def build_import_map(*directories: str) -> dict[str, dict[str, str]]:
    """Return an import map that embeds the modules of `directories` in a page.

    A data: URL is no base for a relative import, so these modules import each other as "pyframe/shared/dom.js".
    """
    scripts = read_scripts(*directories).items()
    return {"imports": {f"pyframe/{name}": _format_data_url(script, "text/javascript") for name, script in scripts}}


def format_script_json(value: object) -> str:
    """Return `value` as JSON that is inserted unescaped into a script element. It has no "<", so it cannot end one."""
    from jinja2.utils import htmlsafe_json_dumps

    return htmlsafe_json_dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False)


def _format_data_url(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(data).decode()}"


@cache
def _get_environment() -> Environment:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("pyframe"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_url"] = _format_data_url
    environment.filters["script_json"] = format_script_json
    return environment
