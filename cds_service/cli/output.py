"""How the commands print, and their exit statuses."""

import click
import msgspec

from mappings.assessment_text import printable

ALL_READ, SOME_REFUSED, UNUSABLE = 0, 1, 2


def emit(text: str) -> None:
    """In UTF-8 whatever the locale, which may lack a character of the input."""
    click.echo(text.encode(errors="replace"))


def emit_json(data: object) -> None:
    click.echo(msgspec.json.encode(data))


def warn(place: object, message: object) -> None:
    click.echo(printable(f"{place}: {message}"), err=True)
