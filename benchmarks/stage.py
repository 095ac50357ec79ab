"""The servers of the hook benchmark. Each starts when it is first asked for."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from benchmarks.stub_ehr import run_stub_ehr
from cds_service.auth.signing import SigningKey
from tests.rigs.servers import Server, run_server
from tests.rigs.service import run_service

ROOT = Path(__file__).parents[1]
KEYS = {algorithm: SigningKey.generate(algorithm) for algorithm in ("RS384", "ES384")}
QUIET = {"stderr": subprocess.DEVNULL}  # Ours logs every request.
UVICORN = "-m uvicorn --loop uvloop --http httptools --no-access-log --no-proxy-headers"


class Stage:
    """The servers share the last core. The client and the stub EHR have the others."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._servers: dict[str, Server] = {}
        *others, last = sorted(os.sched_getaffinity(0))
        self._server_cores = {last}
        stack.enter_context(_on_cores({*others} or {last}))
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.ehr = stack.enter_context(run_stub_ehr())

    def server(self, name: str) -> Server:
        if name not in self._servers:
            with _on_cores(self._server_cores):  # A child inherits them.
                self._servers[name] = self._stack.enter_context(self._run(name))
        return self._servers[name]

    def _run(self, name: str) -> AbstractContextManager[Server]:
        database = f"sqlite:///{self._folder / name}.db"
        dev = [sys.executable, "-m", "benchmarks.serve_dev", "--dev", "--database", database]
        match name:
            case "open":
                return run_server([*dev, "--no-write-back"], cwd=ROOT, **QUIET)
            case "writing":
                return run_server(dev, cwd=ROOT, **QUIET)
            case "signed":
                return run_service(
                    self._folder, self.ehr.url, [*KEYS.values()], write_back="off", **QUIET
                )
            case "floor":
                return _run_peer(sys.executable, "floor")
            case "fhir-resources":
                return _run_peer(sys.executable, "with_fhir_resources")
            case "healthchain":
                return _run_peer(_healthchain_python(), "with_healthchain")
        raise LookupError(name)


@contextmanager
def _on_cores(cores: set[int]) -> Iterator[None]:
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def _run_peer(python: str | Path, module: str) -> AbstractContextManager[Server]:
    app = f"benchmarks.peers.{module}:app"
    command = [python, *UVICORN.split(), "--no-server-header", "--log-level", "warning", app]
    return run_server(command, cwd=ROOT, stdout=subprocess.DEVNULL)


def _healthchain_python() -> Path:
    """In a venv of its own, since HealthChain pins an older FastAPI than ours."""
    pins, venv = ROOT / "benchmarks/peers/healthchain.txt", ROOT / ".venv-healthchain"
    python, installed = venv / "bin/python", venv / "installed.txt"
    if not installed.exists() or installed.read_text() != pins.read_text():
        print(f"Installing HealthChain in {venv} ...", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", venv], check=True)
        install = ["pip", "install", "--quiet", "--disable-pip-version-check", "-r", pins]
        subprocess.run([python, "-m", *install], check=True, stdout=sys.stderr)
        installed.write_text(pins.read_text())
    return python
