"""Runs a web server as a child process on a free loopback port."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

NODULE_CDS = Path(sys.executable).with_name("nodule-cds")


@dataclass(frozen=True)
class Server:
    port: int
    pid: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(probe: Callable[[], Any], what: str, seconds: float = 30) -> Any:
    """The probe's first true result."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.02)
    return result


@contextmanager
def run_server(
    command: Sequence[str | Path], *, port: int | None = None, **popen_options: Any
) -> Iterator[Server]:
    """Start the command with `--port` added, and wait until it listens."""
    port = port or free_port()

    def listening() -> bool:
        assert process.poll() is None, f"{command} ended with status {process.returncode}"
        with socket.socket() as connection:
            return connection.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([*command, "--port", str(port)], **popen_options) as process:
        try:
            wait_for(listening, f"{command} to listen")
            yield Server(port, process.pid)
        finally:
            process.terminate()
