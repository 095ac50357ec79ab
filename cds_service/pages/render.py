"""Every page leaves through here: escaped, uncached, and allowed to load nothing but our files."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import jinja2
from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from cds_service.errors import RefusalError
from scoring.care import day_in_words

# Each package keeps its own `templates` and `static` folders. Their files share one set of names.
_PACKAGES = Path(__file__).parents[1]
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_STATIC = {it.name: it.read_bytes() for it in _PACKAGES.glob("*/static/*")}
# No inline script or style either, so a chart is SVG, drawn with attributes.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'"
)

TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(sorted(_PACKAGES.glob("*/templates"))),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters["day"] = day_in_words
# An address changes with its file's content, so a browser may keep the file for good.
TEMPLATES.globals["static"] = {
    name: f"/static/{name}?v={hashlib.sha256(content).hexdigest()[:10]}"
    for name, content in _STATIC.items()
}

router = APIRouter(include_in_schema=False)


def page(
    template: str, status: int = 200, frame_ancestors: Sequence[str] = (), **context: object
) -> Response:
    """`frame_ancestors` are the origins that may show the page in an iframe."""
    ancestors = " ".join(frame_ancestors) or "'none'"
    headers = {
        "content-security-policy": f"{_POLICY}; frame-ancestors {ancestors}",
        "cache-control": "no-store",
        "referrer-policy": "same-origin",
        "x-content-type-options": "nosniff",
    }
    return HTMLResponse(TEMPLATES.get_template(template).render(context), status, headers)


@router.get("/static/{name}")
async def static_file(name: str) -> Response:
    if name not in _STATIC:
        raise RefusalError(404, "Not Found")
    headers = {"cache-control": "max-age=31536000, immutable", "x-content-type-options": "nosniff"}
    return Response(_STATIC[name], 200, headers, _MEDIA_TYPES[Path(name).suffix])
