"""The vocabulary files, as one tree of phrases for each use."""

import tomllib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from itertools import product
from typing import Any

Meaning = tuple[str, str]  # a kind of term, and its value


class Node(dict[str, "Node"]):
    """The words that can come next, and what the phrase means if it ends here."""

    __slots__ = ("meanings",)

    def __init__(self) -> None:
        self.meanings: tuple[Meaning, ...] = ()


@cache
def load(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "vocabulary" / f"{name}.toml").read_text("utf-8"))


def spellings(pattern: str) -> Iterator[tuple[str, ...]]:
    """Every phrase that a pattern stands for: "a|b c?" gives "a c", "a", "b c" and "b"."""
    slots = [
        [*slot[:-1].split("|"), ""] if slot.endswith("?") and slot != "?" else slot.split("|")
        for slot in pattern.split()
    ]
    for words in product(*slots):
        yield tuple(filter(None, words))


def entries(*names: str) -> Iterator[tuple[tuple[str, ...], Meaning]]:
    for name in names:
        for kind, values in load(name).items():
            for value, patterns in values.items():
                for pattern in patterns:
                    for words in spellings(pattern):
                        yield words, (kind, value)


def tree(phrases: Iterable[tuple[tuple[str, ...], Meaning]]) -> Node:
    root = Node()
    for words, meaning in phrases:
        node = root
        for word in words:
            node = node.setdefault(word, Node())
        if meaning not in node.meanings:
            node.meanings += (meaning,)
    return root
