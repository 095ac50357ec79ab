"""What the tables of the configuration file share."""

import re
from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, Struct

from cds_service.urls import check_private

Text = Annotated[str, Meta(min_length=1)]
# Some go into a header, so nothing but a host and a port may follow the scheme.
_ORIGIN = re.compile(r"https?://(\*\.)?([\w.-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]+)?", re.ASCII)


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the file. A misspelt key is an error."""


def one_of(table: Table, *keys: str) -> None:
    if sum(getattr(table, key) is not None for key in keys) != 1:
        raise ValueError(f"give exactly one of {', '.join(f'`{key}`' for key in keys)}")


def is_base(url: str) -> bool:
    return "?" not in url and "#" not in url


def check_base(key: str, url: str) -> None:
    check_private(key, url)
    if not is_base(url):
        raise ValueError(f"`{key}` must be a base URL, without a query")


def check_origins(key: str, origins: Iterable[str], *, wildcards: bool = False) -> None:
    for origin in origins:
        check_private(key, origin)
        if not _ORIGIN.fullmatch(origin):
            raise ValueError(f"`{key}` must hold origins, such as https://host, with no path")
        if "*" in origin and not wildcards:
            raise ValueError(f"`{key}` must name each host, without *")
