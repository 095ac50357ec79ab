"""Remembers what codes mean, since every chart of a site repeats the same ones."""

from collections.abc import Callable
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")

MAX_KEYS = 20_000
MAX_KEY_CHARS = 2_000


class Memo(dict[K, V]):
    """`memo[key]` is `function(key)`. Unlike `lru_cache`, it keeps no large key."""

    def __init__(self, function: Callable[[K], V]) -> None:
        self._function = function

    def __missing__(self, key: K) -> V:
        value = self._function(key)
        if len(repr(key)) <= MAX_KEY_CHARS:
            if len(self) >= MAX_KEYS:
                self.clear()
            self[key] = value
        return value
