"""The result of one check."""

from typing import Literal, NamedTuple


class Check(NamedTuple):
    """Anything but "ok" comes with a `fix`."""

    status: Literal["ok", "warn", "fail", "skip"]
    name: str
    found: str
    fix: str = ""

    def __str__(self) -> str:
        line = f"{self.status:<5} {self.name}: {self.found}"
        return f"{line}\n      Fix: {self.fix}" if self.fix else line
