"""Our cookies: each for one path, and out of any script's reach."""

from fastapi import Response


def set_cookie(
    response: Response,
    name: str,
    value: str,
    path: str,
    seconds: float | None,
    url: str,
    framed: bool,
) -> None:
    """`url` is the service's own. Zero `seconds` remove it; with None, it goes with the browser.

    A browser that blocks third-party cookies still keeps a partitioned one for a `framed` page.
    """
    if framed:
        reach = "; SameSite=None; Secure; Partitioned"
    else:  # Safari refuses a secure cookie over plain HTTP, even on loopback.
        reach = "; SameSite=Lax" + "; Secure" * url.startswith("https:")
    life = "" if seconds is None else f"; Max-Age={seconds:.0f}"
    # Starlette can write `Partitioned` only from Python 3.14 on.
    cookie = f"{name}={value}; Path={path}{life}; HttpOnly{reach}"
    response.headers.append("set-cookie", cookie)
