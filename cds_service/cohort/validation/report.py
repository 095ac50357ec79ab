"""Writes a study as one self-contained page, and the same figures as JSON."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import msgspec

from cds_service.cohort.validation import analysis, wording
from cds_service.cohort.validation.study import Section, Study

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("cds_service.cohort.validation"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "number": wording.number,
    "percent": wording.percent,
    "p_value": wording.p_value,
    "count": "{:,}".format,
}
_TEMPLATES.globals |= {
    "wording": wording,
    "zip": zip,
    "ENOUGH": analysis.ENOUGH_EVENTS,
    "FEWEST": analysis.FEWEST_EVENTS,
}


def write_report(study: Study, out: Path) -> dict[str, Any]:
    """Writes report.html and report.json, and gives what the latter holds. Raises OSError."""
    results = analysis.analyse(study)
    page = _TEMPLATES.get_template("report.html").render(
        results=results,
        sections=[(it, _picture(it)) for it in study.sections],
    )
    data = msgspec.json.format(msgspec.json.encode(results, enc_hook=_plain), indent=1)
    out.mkdir(parents=True, exist_ok=True)
    (out / "report.html").write_text(page, encoding="utf-8")
    (out / "report.json").write_bytes(data + b"\n")
    return msgspec.json.decode(data, type=dict[str, Any])


def _plain(value: Any) -> object:
    """NumPy's numbers and arrays."""
    return value.tolist()


def _picture(section: Section) -> str | None:
    if section.figure is None:
        return None
    picture = io.BytesIO()
    section.figure.savefig(picture, format="svg", bbox_inches="tight", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
