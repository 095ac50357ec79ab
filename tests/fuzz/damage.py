"""Seeded damage to data and to bytes. `FUZZ_ROUNDS=50` makes each test try fifty times as much."""

import copy
import os
import random

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1"))
ODD = [
    None, True, False, 0, -1, 1, 0.5, 1e-320, 1e308, -1e308, 2**63, 10**30, [], {}, [[]], [{}],
    [None], ["x"], {"x": {}}, "", " ", "x", "#", "/", "..", "a/b/c", "\x00", "\n", "é😀", "\ud800",
    "%s{0}", "x" * 3000, "9" * 5000, "²", "٣", "NaN", "1e999", "<", "http://[", "urn:uuid:",
    "0001-01-01", "1801", "2199-12-31T23:59:59-23:59", "9999-12-31", "2026-02-30",
    "2026-06-01T24:00:00Z", "2016-12-31T23:59:60Z", "2026-06", "2026-06-01T08",
]  # fmt: skip
PIECES = [
    b"\x00", b"\xff", b"\xef\xbb\xbf", b"\r", b"\n", b'"', b"'", b",", b";", b"\t", b"\\", b"=",
    b".", b"-", b"e999", b"9" * 400, b"9" * 5000, b"[" * 2000, b'{"a":' * 2000, b"a." * 2000,
    b"\\ud800", b"nan", b"inf", "\u2028".encode(), "²".encode(),
]  # fmt: skip


def seeded(count):
    """Pairs of a seed, which a failure should name, and its generator."""
    seeds = range(count * ROUNDS)
    return ((seed, random.Random(seed)) for seed in seeds)


def places(value):
    """Each container in `value`, at any depth, with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def damaged(value, rng, odd=ODD):
    """A copy in which up to three parts are lost, odd, doubled or taken from elsewhere in it."""
    value = copy.deepcopy(value)
    for _ in range(rng.randint(1, 3)):
        if not (found := list(places(value))):
            break
        holder, key = rng.choice(found)
        old = holder[key]
        alike = [it[name] for it, name in found if name == key]
        same_type = [it for it in odd if isinstance(it, str) == isinstance(old, str)]
        choices = rng.choice([None, odd, same_type, same_type, alike, [[old, old]]])
        if choices:
            holder[key] = copy.deepcopy(rng.choice(choices))
        else:
            del holder[key]
    return value


def scratched(data, rng):
    """The bytes, with up to three runs cut out, repeated, changed or put in."""
    for _ in range(rng.randint(1, 3)):
        start = rng.randint(0, len(data))
        end = start + rng.choice([0, 0, 1, 1, 5, 40, len(data)])
        new = rng.choice([b"", data[start:end] * 2, rng.randbytes(1), *rng.sample(PIECES, 3)])
        data = data[:start] + new + data[end:]
    return data
