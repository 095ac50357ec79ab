"""Remembers what codes mean, since every chart of a site repeats the same ones."""

from collections.abc import Callable
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")

MAX_KEY_CHARS = 2_000
MAX_CHARS = 5_000_000  # of all its keys: some 15,000 usual codes
_ENTRY_CHARS = 100  # what any entry costs, however short its key


class Memo(dict[K, V]):
    """`memo[key]` is `function(key)`. Unlike `lru_cache`, it is bounded by its keys' size."""

    def __init__(self, function: Callable[[K], V]) -> None:
        self._function, self._chars = function, 0

    def __missing__(self, key: K) -> V:
        value = self._function(key)
        if (chars := len(repr(key)) + _ENTRY_CHARS) <= MAX_KEY_CHARS:
            self._chars += chars
            if self._chars > MAX_CHARS:
                self.clear()
                self._chars = chars
            self[key] = value
        return value
