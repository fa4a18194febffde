"""The practice page at `/`, with its styles and scripts. They hold no data, so they need no token."""

from functools import cache

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import HTMLResponse

from pyframe.writers.pages import read_scripts, render_page

#: No inline script or style, and no other origin. Spectrograms are data: URLs, and a drill's recording is a blob: URL.
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; media-src blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

router = APIRouter(include_in_schema=False)


@router.get("/")
async def get_page() -> Response:
    """Return the page."""
    return HTMLResponse(_render_file("practice.html"), headers={"Content-Security-Policy": CONTENT_SECURITY_POLICY})


@router.get("/static/practice.css")
async def get_stylesheet() -> Response:
    """Return the page's styles, which include those of the report's view of a recording."""
    return Response(_render_file("practice.css"), media_type="text/css")


@router.get("/static/{directory}/{name}")
async def get_script(directory: str, name: str) -> Response:
    """Return a JavaScript module. `directory` and `name` are looked up in a dict, and never form a path."""
    if (script := read_scripts("shared", "practice").get(f"{directory}/{name}")) is None:
        raise HTTPException(404)
    return Response(script, media_type="text/javascript")


@cache
def _render_file(template: str) -> str:
    return "".join(render_page(template))
