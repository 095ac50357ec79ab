"""Runs the outside programs that these tests need."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm" / "nodule-cds"


class FailedError(AssertionError):
    """A program's status was not 0. The message has what it printed."""


def need(*programs: str) -> None:
    if missing := [it for it in programs if not shutil.which(it)]:
        pytest.skip(f"needs {', '.join(missing)} on PATH: see .ci/tools")


def run(*command: str | Path, **options) -> str:
    """What the command printed on stdout."""
    done = subprocess.run(
        command, capture_output=True, text=True, check=False, timeout=600, **options
    )
    if done.returncode:
        raise FailedError(f"Status {done.returncode}:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
    return done.stdout
