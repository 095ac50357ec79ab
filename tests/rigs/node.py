"""Runs this folder's Node scripts, which talk in lines."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

FOLDER = Path(__file__).parent


class NodeScript:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def read_line(self) -> str:
        line = self._process.stdout.readline()
        assert line, f"{self._process.args[-1]} ended without an answer; see its stderr"
        return line.strip()

    def ask(self, question: Any) -> Any:
        self._process.stdin.write(json.dumps(question) + "\n")
        self._process.stdin.flush()
        return json.loads(self.read_line())


@contextmanager
def run_node(script: str) -> Iterator[NodeScript]:
    """Start the script, or skip the test and say what is missing."""
    if not shutil.which("node"):
        pytest.skip("needs Node.js 20.10 or later on PATH")
    if not (FOLDER / "node_modules").is_dir():
        pytest.skip("needs the npm packages: run `npm ci --prefix tests/rigs`")
    # Medplum needs a global WebSocket, which Node 20 has only with this flag.
    command = ["node", "--experimental-websocket", "--no-warnings", script]
    with subprocess.Popen(
        command, cwd=FOLDER, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as process:
        try:
            yield NodeScript(process)
        finally:
            process.terminate()
