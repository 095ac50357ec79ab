"""Builds the Containerfile without a registry, on a base made from this machine's Python."""

import json
import os
import re
import shutil
import ssl
import sys
import sysconfig
from pathlib import Path

import httpx
import pip
import pytest

from tests.deploy.programs import ROOT, FailedError, need, run
from tests.rigs.deployment import Deployment, hook_header
from tests.rigs.servers import run_server
from tests.rigs.service import PATIENT_VIEW

# In a mount namespace of its own, all is read-only but the two folders that the chart mounts.
READ_ONLY = """
root=$0 user=$1 && shift
mount --rbind "$root" "$root" && mount -o remount,bind,ro "$root"
mount -t tmpfs tmpfs "$root/tmp" && mount -t tmpfs tmpfs "$root/var/lib/nodule-cds"
mount -t proc -o ro proc "$root/proc"
exec chroot --userspec="$user" "$root" "$@"
"""


def make_base(root: Path) -> None:
    """Python with pip, a shell, and the libraries that they and compiled wheels load."""

    def copy(file: str | Path, place: str | Path | None = None) -> None:
        target = root / Path(place or file).relative_to("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target)

    python, library = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    home = root / "usr/local/lib" / library.name
    unused = ("site-packages", "test", "config-*", "idlelib", "_tkinter*", "*.opt-?.pyc")
    shutil.copytree(library, home, ignore=shutil.ignore_patterns(*unused))
    shutil.copytree(Path(pip.__file__).parent, home / "site-packages" / "pip")
    copy(python, "/usr/local/bin/python")
    programs = [shutil.which(it) for it in ("sh", "env", "install", "uname")]
    for program in programs:
        copy(program, f"/bin/{Path(program).name}")
    loaded = run("ldd", python, *programs, *home.glob("lib-dynload/*.so"))
    for file in set(re.findall(r"(/\S+) \(0x", loaded)):
        copy(file, None if "/ld-" in file else f"/usr/lib/{Path(file).name}")
    for_wheels = r"=> (\S+/lib(?:stdc\+\+|gcc_s|pthread|dl|rt|util|resolv)\.so\.\d+)"
    for file in re.findall(for_wheels, run("ldconfig", "--print-cache")):
        copy(file, f"/usr/lib/{Path(file).name}")
    copy(ssl.get_default_verify_paths().cafile, "/etc/certificates.pem")
    (root / "tmp").mkdir()
    (root / "proc").mkdir()
    for name, line in (("passwd", "root:x:0:0::/:/bin/sh\n"), ("group", "root:x:0:\n")):
        (root / "etc" / name).write_text(line)


@pytest.fixture
def buildah(tmp_path):
    need("buildah", "unshare", "chroot", "ldd", "ldconfig")
    if os.geteuid():
        pytest.skip("needs root, to build and to mount")
    store = tmp_path / "store"
    options = ("--storage-driver=vfs", f"--root={store}", f"--runroot={store}/run")
    yield lambda *arguments: run("buildah", *options, *arguments).strip()
    shutil.rmtree(store)


def test_the_image_serves_without_root_on_a_read_only_file_system(buildah, tmp_path):
    base = buildah("from", "scratch")
    make_base(Path(buildah("mount", base)))
    buildah("config", "--env=PATH=/usr/local/bin:/bin", base)
    buildah("commit", "--rm", base, "localhost/base")
    (tmp_path / "pip.conf").write_text("[global]\ncert = /etc/certificates.pem\n")
    buildah(
        "build",
        "--isolation=chroot",
        "--pull-never",
        "--build-arg=BASE=localhost/base",
        f"--secret=id=pip,src={tmp_path / 'pip.conf'}",
        "--tag=localhost/nodule-cds",
        ROOT,
    )
    image = json.loads(buildah("inspect", "localhost/nodule-cds"))["OCIv1"]["config"]
    root = Path(buildah("mount", buildah("from", "--pull-never", "localhost/nodule-cds")))
    assert not (root / "source").exists()
    assert not (root / "etc/pip.conf").exists()

    (root / "etc/nodule-cds").mkdir()
    sites = Deployment(root / "etc/nodule-cds", "sqlite:///nodule-cds.db")
    sites.config.rename(sites.config.with_name("config.toml"))
    inside = ["unshare", "--mount", "sh", "-ec", READ_ONLY, root, image["User"]]
    inside += ["/bin/env", "--ignore-environment", f"--chdir={image['WorkingDir']}", *image["Env"]]
    who = "import getpass, os, distributed, duckdb, psycopg; print(os.getuid(), getpass.getuser())"
    assert run(*inside, "python", "-c", who) == "10001 nodule-cds\n"
    with pytest.raises(FailedError, match="Read-only file system"):
        run(*inside, "sh", "-c", ": >/opt/file")

    command = [*inside, *image["Entrypoint"], *image["Cmd"], "--host=127.0.0.1"]
    with run_server(command) as server:
        url, body = server.url + PATIENT_VIEW, sites.call("synthetic")
        answer = httpx.post(url, json=body, headers=hook_header(), timeout=60)
        assert answer.json()["cards"][0]["indicator"] == "warning"
