"""Names the extra that a command needs, when its libraries are not installed."""

from collections.abc import Iterator
from contextlib import contextmanager

import click


class MissingExtraError(click.ClickException):
    exit_code = 2


@contextmanager
def needing(extra: str | None) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if extra is None:
            raise
        raise MissingExtraError(
            f"this needs the `{extra}` extra ({error.name} is not installed). "
            f"In the project's folder, run: pip install '.[{extra}]'"
        ) from None
