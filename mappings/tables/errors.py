"""A fault spoils either one row or the whole table."""

_MOST_SHOWN = 60


class TableError(ValueError):
    """No row of the file can be trusted."""


class NoHeaderError(TableError):
    """No row names any of the columns that were looked for."""


class RowError(ValueError):
    """`cause` quotes no value, so that a service can answer with it. `str` adds the value."""

    def __init__(self, cause: str, value: object = None) -> None:
        super().__init__(cause if value is None else f"{cause} (found {shown(value)})")
        self.cause = cause


def shown(value: object) -> str:
    """A user's text, quoted, escaped and short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= _MOST_SHOWN else f"{text[:_MOST_SHOWN]}...")
