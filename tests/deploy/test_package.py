"""Installs as a user would, outside the checkout, with no extra."""

import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import httpx
import pytest

from cds_service.cli import EXTRAS
from tests.deploy.programs import ROOT, FailedError, need, run
from tests.rigs.servers import run_server, wait_for

PACKAGES = ("cds_service", "mappings", "scoring")
HEAVY = {"dask", "distributed", "duckdb", "matplotlib", "numpy", "pandas", "psycopg", "pydicom"}
HEAVY |= {"scipy", "SimpleITK", "sklearn"}
PIP = (sys.executable, "-m", "pip")


def repository_of_the_source(folder: Path) -> Path:
    """A commit of what is on disk now, which may be ahead of the checkout's own."""
    for name in PACKAGES:
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--message=Source")
    return folder


def assert_the_demo_works(command: Path, folder: Path) -> None:
    output = folder / "output"
    with (
        output.open("w") as file,
        run_server([command, "demo"], cwd=folder, stdout=file, stderr=subprocess.STDOUT) as server,
    ):
        wait_for(lambda: "Ctrl+C" in output.read_text(), "the demo's tour", 120)
        assert "81.6%" in output.read_text()  # the LIONS PREY paper's own example
        for path in ("/", "/calculator", "/readyz"):
            httpx.get(server.url + path, follow_redirects=True, timeout=60).raise_for_status()


def test_the_demo_runs_from_a_wheel_and_from_a_git_url(tmp_path):
    need("git")
    source, home = repository_of_the_source(tmp_path / "source"), tmp_path / "venv"
    venv.create(home, symlinks=True)
    command, pip = home / "bin" / "nodule-cds", (*PIP, "--python", home / "bin" / "python")
    install = (*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt")

    run(*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert set(run("git", "-C", source, "ls-files", *PACKAGES).split()) <= {*archive.namelist()}
    run(*install, wheel, cwd=tmp_path)
    assert_the_demo_works(command, tmp_path)

    assert not HEAVY & {it.name for it in home.glob("lib/*/site-packages/*")}
    for name, extra in EXTRAS.items():
        with pytest.raises(FailedError, match=f"(?s)Status 2:.*needs the `{extra}` extra"):
            run(command, name, wheel, wheel, cwd=tmp_path)  # Any files do: none is read.
    with pytest.raises(FailedError, match=r"(?s)Status 2:.*\[postgres\]"):
        run(command, "serve", "--dev", "--port=0", "--database=postgresql:///none", cwd=tmp_path)

    run(*pip, "uninstall", "--yes", "nodule-cds")
    assert not command.exists()
    run(*install, f"git+{source.as_uri()}", cwd=tmp_path)
    assert_the_demo_works(command, tmp_path)
