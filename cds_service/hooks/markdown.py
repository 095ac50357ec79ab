"""Text for a card's detail, which is GitHub Markdown and admits HTML."""

import re

_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "\\`*_[]~|#$"} | {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
)
# GitHub Markdown makes links of bare addresses, escaped or not. A word joiner breaks them.
_ADDRESS = re.compile(r"@|:(?=//)|www(?=\.)", re.IGNORECASE)
_UNPRINTED = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_HARMLESS = re.compile(r"(?:[A-VX-Za-vx-z0-9,.;%()/–-]++|[Ww](?![Ww]{2})| (?! )|:(?!//))*+")


def plain(text: str) -> str:
    """Stays text anywhere but at the very start of a line."""
    if _HARMLESS.fullmatch(text):
        return text
    return _ADDRESS.sub("\\g<0>\u2060", _UNPRINTED.sub(" ", text)).translate(_ESCAPES)


def table(header: list[str], rows: list[list[str]]) -> str:
    """Of cells that are already Markdown."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join([f"| {' | '.join(cells)} |" for cells in lines])
