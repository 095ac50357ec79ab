"""The manual's commands work, and its links lead somewhere.

tests/end_to_end/test_imaging_tutorial.py runs the tutorial, and tests/deploy/ the deployment.
"""

import asyncio
import datetime as dt
import json
import os
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import click
import httpx
import pytest

from cds_service.cli import main
from cds_service.ledger import Ledger
from mappings.fhir.reader import Record
from tests import charts, visits
from tests.rigs.bulk_ehr import BulkEhr, ndjson, write_config
from tests.rigs.servers import NODULE_CDS, run_server

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
PATIENT = "synthetic-1"
CHART = [it["resource"] for it in json.loads((ROOT / "examples/bundle.json").read_bytes())["entry"]]
SCHEDULER = "tcp://scheduler:8786"
# These need scans, and the tutorial's test runs their like. Here only their options are checked.
NEEDS_SCANS = re.compile(r"nodule-cds (measure|phantoms) |\blibra\b")


def commands_of(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    text = "".join(blocks).replace("\\\n", " ")
    curl = r"curl http://127\S+(?: --json '[^']*')?|curl .*'https://cds\.example/.*"
    return re.findall(rf"^(?:nodule-cds .*|{curl})", text, re.M)


@pytest.fixture(scope="module")
def dev_url(tmp_path_factory):
    command, folder = [NODULE_CDS, "serve", "--dev"], tmp_path_factory.mktemp("dev")
    with run_server(command, cwd=folder, stderr=subprocess.DEVNULL) as server:
        yield server.url


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """A folder with each file that the manual names, for a site whose EHR is running."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "export").mkdir()
    (tmp_path / "export/all.ndjson").write_bytes(ndjson(CHART))
    (tmp_path / "registry.csv").write_text(f"patient,cancer,outcome_date\n{PATIENT},yes,2025-06-01")

    then = dt.datetime(2024, 3, 1, tzinfo=dt.UTC)  # long enough ago for `validate` to count it
    monkeypatch.setattr(visits, "TODAY", day := then.date())

    async def fill(ledger):
        for patient in (PATIENT, "synthetic-2"):
            chart = Record(patient, charts.lions_prey_patient(patient, day), as_of=day).chart()
            await visits.visit(ledger, chart, site="north", now=then, write_back="off", timeout=60)

    with closing(Ledger.open(f"sqlite:///{tmp_path}/ledger.db")) as ledger:
        asyncio.run(fill(ledger))
    shutil.copy(tmp_path / "ledger.db", tmp_path / "nodule-cds.db")
    with BulkEhr(CHART).serve() as ehr:
        config = write_config(tmp_path, ehr)
        for name in ("cds.toml", "site.toml"):
            shutil.copy(config, tmp_path / name)
        yield tmp_path


@contextmanager
def scheduler_in(folder):
    distributed = pytest.importorskip("distributed", reason="needs the extra `cohort`")
    with distributed.LocalCluster(
        n_workers=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        local_directory=folder,
    ) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize("page", [it for it in PAGES if commands_of(it)], ids=lambda it: it.name)
def test_the_commands_run(page, desk, dev_url):
    for command in commands_of(page):
        if command.startswith("nodule-cds"):
            assert_options_exist(command)
        if NEEDS_SCANS.search(command):
            continue
        if command.startswith("nodule-cds serve"):
            with run_server([NODULE_CDS, *shlex.split(command)[1:]], cwd=desk) as server:
                assert httpx.get(f"{server.url}/healthz", trust_env=False, timeout=60).is_success
            continue
        line = re.sub(r"TEST-PATIENT-ID|PATIENT", PATIENT, command).replace("/shared/", f"{desk}/")
        line = re.sub(r"http://127.0.0.1:8000|https://cds\.example", dev_url, line)
        with ExitStack() as stack:
            if SCHEDULER in line:
                line = line.replace(SCHEDULER, stack.enter_context(scheduler_in(desk)))
            assert_succeeds(line.replace("curl ", "curl --fail "), desk)


def assert_succeeds(line, folder):
    """A question, such as whether to erase, is answered with yes."""
    path = f"{NODULE_CDS.parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-c", line],
        cwd=folder,
        env=os.environ | {"PATH": path, "no_proxy": "127.0.0.1"},
        input="y\n",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{line}\n{done.stdout}\n{done.stderr}"


def assert_options_exist(line):
    words = shlex.split(re.sub(r"[\[\]]", "", line), comments=True)[1:]
    command = main
    while isinstance(command, click.Group):
        try:
            command = command.get_command(click.Context(command), words.pop(0))
        except click.ClickException as missing_extra:
            pytest.skip(missing_extra.message)
        assert command, line
    known = {name for it in command.params for name in (*it.opts, *it.secondary_opts)}
    assert {it for it in words if it.startswith("--")} <= known, line


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)
def test_links_lead_somewhere(page):
    links = re.findall(r'(?:\]\(|src=")(?!https?:)([^)"\s]+)', page.read_text("utf-8"))
    for link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [it.name for it in ROOT.glob("docs/*.md") if f"docs/{it.name}" not in readme] == []
