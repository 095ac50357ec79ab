"""Names the extra that a command needs, when its libraries are not installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from cds_service.cli.errors import UnusableError


@contextmanager
def needing(extra: str | None) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if extra is None:
            raise
        raise UnusableError(
            f"this needs the `{extra}` extra ({error.name} is not installed). "
            f"In the project's folder, run: pip install '.[{extra}]'"
        ) from None
