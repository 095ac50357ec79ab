"""Times calls to servers, in shuffled rounds so that a noisy moment favours nobody. Linux only."""

import ctypes
import json
import os
import random
import time
from collections.abc import Callable, Hashable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPConnection
from statistics import median, quantiles
from typing import Any

from tests.rigs.servers import Server

FEWEST_CALLS = 3  # in a turn, however slow the server


@dataclass(frozen=True)
class Call:
    path: str
    body: bytes
    is_right: Callable[[Any], bool]
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    """`finish` waits for the work that follows the replies, and raises if it is not done."""

    server: Server
    next_call: Callable[[], Call]
    finish: Callable[[], None]
    at_once: int = 1


@dataclass
class Timing:
    cpu_ms_by_round: list[float] = field(default_factory=list)
    latencies_ms: list[float] = field(default_factory=list)

    @property
    def cpu_ms(self) -> float:
        return median(self.cpu_ms_by_round)

    @property
    def cpu(self) -> str:
        half_range = (max(self.cpu_ms_by_round) - min(self.cpu_ms_by_round)) / 2
        return f"{self.cpu_ms:.2f} ± {half_range / self.cpu_ms:.0%}"

    @property
    def latency(self) -> str:
        percentiles = quantiles(self.latencies_ms, n=100, method="inclusive")
        return f"{percentiles[49]:.1f} / {percentiles[98]:.1f}"


def cpu_ms(pid: int) -> float:
    """User and system time of all the process's threads. /proc counts only in steps of 10 ms."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value) * 1000


def _cpu_ms_once_idle(pid: int) -> float:
    """Waits first, so that work done after a reply is charged to its call."""
    before, now = float("-inf"), cpu_ms(pid)
    while now - before > 0.5:
        time.sleep(0.05)
        before, now = now, cpu_ms(pid)
    return now


def _send(connection: HTTPConnection, call: Call) -> float:
    """The call's latency in ms. A wrong reply ends the benchmark."""
    headers = {"Content-Type": "application/json", **call.headers}
    start = time.perf_counter()
    connection.request("POST", call.path, call.body, headers)
    response = connection.getresponse()
    reply = response.read()
    latency_ms = (time.perf_counter() - start) * 1000
    assert response.status == 200 and call.is_right(json.loads(reply)), (response.status, reply)
    return latency_ms


def take_turn(case: Case, seconds: float, timing: Timing) -> None:
    latencies_ms = []
    with closing(HTTPConnection("127.0.0.1", case.server.port, timeout=30)) as connection:
        cpu_before = _cpu_ms_once_idle(case.server.pid)
        end = time.monotonic() + seconds
        while time.monotonic() < end or len(latencies_ms) < FEWEST_CALLS:
            # Made ahead, so that the server does not stand idle while each chart is written.
            calls = [case.next_call() for _ in range(case.at_once)]
            latencies_ms += [_send(connection, call) for call in calls]
        case.finish()
        cpu_spent = _cpu_ms_once_idle(case.server.pid) - cpu_before
    timing.cpu_ms_by_round.append(cpu_spent / len(latencies_ms))
    timing.latencies_ms += latencies_ms


def measure(cases: Mapping[Hashable, Case], rounds: int, seconds: float) -> dict[Hashable, Timing]:
    for case in cases.values():
        take_turn(case, seconds / 2, Timing())  # to warm up
    timings = {name: Timing() for name in cases}
    shuffler = random.Random(0)
    for _ in range(rounds):
        for name in shuffler.sample(list(cases), len(cases)):
            take_turn(cases[name], seconds, timings[name])
    return timings
