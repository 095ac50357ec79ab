"""How long write-back tries, and how long it waits."""

import random

from msgspec import Struct


class Timing(Struct, frozen=True, kw_only=True):
    """All in seconds. With the defaults, a patient becomes a dead letter after about 7 hours."""

    # For one copy: to look for it and to write it.
    step: float = 10
    # No step begins later than this in one turn.
    turn: float = 20
    # For a write that went unanswered to land, and for a cached search to lapse (HAPI's last 60).
    settle: float = 65
    first_wait: float = 2
    longest_wait: float = 3600
    longest_retry_after: float = 86_400
    # Turns in a row in which nothing arrived.
    attempts: int = 20
    poll: float = 2
    ledger: float = 5

    @property
    def lease(self) -> float:
        """By then, the last write of a sender that died has settled."""
        return self.ledger + self.turn + self.step + self.settle

    def backoff(self, attempts: int) -> float:
        """Spread out, so that the writes of an outage do not all return at once."""
        wait = min(self.first_wait * 2.0 ** max(attempts - 1, 0), self.longest_wait)
        return wait * random.uniform(0.5, 1)  # noqa: S311 (not a secret)
