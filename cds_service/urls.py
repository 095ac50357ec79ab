"""Which URLs are safe to send a token to."""

import ipaddress
import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

_PORTS = {"http": 80, "https": 443}
# Parsers disagree about where the host ends in a URL that has one of these.
_AMBIGUOUS = re.compile(r"[\x00-\x20\x7f]|^[^?]*\\")


class Place(NamedTuple):
    """A URL without its query, its trailing slash, or a difference between `:443` and no port."""

    scheme: str
    host: str
    port: int
    path: str
    is_loopback: bool

    def holds(self, other: "Place") -> bool:
        """Whether `other` is this place, or lies below it."""
        return self[:3] == other[:3] and f"{other.path}/".startswith(f"{self.path}/")


@lru_cache(maxsize=64)  # A site's base URL is asked about in every request.
def place_of(url: str) -> Place | None:
    """None unless it is a plain HTTP URL: one without credentials, whose path cannot climb."""
    try:
        parts = urlsplit(url)
        port = parts.port or _PORTS[parts.scheme]
    except (ValueError, KeyError):
        return None
    if parts.scheme not in _PORTS or not parts.hostname or "@" in parts.netloc:
        return None
    # Java servers read "..;x" as "..".
    if _AMBIGUOUS.search(url) or {".", ".."} & {*re.split(r"[/\\;]", unquote(parts.path))}:
        return None
    host = parts.hostname
    return Place(parts.scheme, host, port, parts.path.rstrip("/"), _is_loopback(host))


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def check_private(key: str, url: str) -> None:
    """Raise ValueError, naming `key`, unless nobody on the network can read what is sent there."""
    place = place_of(url)
    if place is None:
        raise ValueError(f"`{key}` must be a full URL with no password, such as https://host/path")
    if place.scheme != "https" and not place.is_loopback:
        raise ValueError(f"`{key}` must use https, unless it is on loopback")
