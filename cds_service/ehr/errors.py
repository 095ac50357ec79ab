"""Why a request failed, by what the caller can do about it.

    EhrError
    ├── TemporaryError      try again later
    └── FatalError          the same request will fail again
        └── OutOfBoundsError    we refuse it: a URL that is not the server's, or too much data

No message holds a URL, a token or the server's own words, so each can be logged.
"""

import datetime as dt
from email.utils import parsedate_to_datetime

TEMPORARY_STATUSES = (408, 425, 429, 500, 502, 503, 504)


class EhrError(Exception):
    """`status` is the HTTP status of the reply, if that was the failure."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class TemporaryError(EhrError):
    """`retry_after` is the server's wish, in seconds. A write that failed so may have arrived."""

    def __init__(
        self, message: str, status: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message, status)
        self.retry_after = retry_after


class FatalError(EhrError):
    pass


class OutOfBoundsError(FatalError):
    pass


def error_for(status: int, retry_after: str | None) -> EhrError:
    message = f"the server answered HTTP {status}"
    if status in TEMPORARY_STATUSES:
        return TemporaryError(message, status, _seconds(retry_after or ""))
    return FatalError(message, status)


def _seconds(retry_after: str) -> float | None:
    """The header holds either seconds or an HTTP date."""
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        wait = parsedate_to_datetime(retry_after) - dt.datetime.now(dt.UTC)
    except (ValueError, TypeError):
        return None
    return max(0.0, wait.total_seconds())
