"""A private PostgreSQL server, reached through a socket in its own temporary folder."""

import itertools
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest


class Postgres:
    def __init__(self, programs: Path, folder: Path, account: str | None) -> None:
        self._programs, self._folder, self._account = programs, folder, account
        self._numbers = itertools.count()

    def run(self, program: str, *arguments: str, stdin: bytes = b"") -> bytes:
        done = subprocess.run(
            [self._programs / program, *arguments],
            input=stdin,
            capture_output=True,
            cwd=self._folder,
            user=self._account,
            check=False,
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def start(self) -> None:
        options = f"-c listen_addresses='' -k {self._folder} -p 5432"
        self.run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def stop(self) -> None:
        """As in a crash: no shutdown checkpoint, and every connection is cut."""
        self.run("pg_ctl", "stop", "-w", "-D", "data", "-m", "immediate")

    def url(self, name: str) -> str:
        return f"postgresql://postgres@/{name}?host={self._folder}&port=5432"

    def new_database(self) -> str:
        """The URL of an empty database."""
        import psycopg

        name = f"test{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@contextmanager
def run_postgres() -> Iterator[Postgres]:
    """Start a server, or skip the test and say what is missing."""
    pytest.importorskip("psycopg", reason="needs the extra: pip install '.[postgres]'")
    # Debian keeps the server's programs off PATH.
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=0
    )
    if not found:
        pytest.skip("needs the PostgreSQL server (`initdb`), such as Debian's package postgresql")
    account = "postgres" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="pg-") as folder:
        if account:
            shutil.chown(folder, account)
        server = Postgres(Path(found).resolve().parent, Path(folder), account)
        server.run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N")
        server.start()
        try:
            yield server
        finally:
            server.stop()
