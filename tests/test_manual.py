"""The manual's commands work, and its links lead somewhere.

tests/end_to_end/test_imaging_tutorial.py runs the tutorial, and tests/deploy/ the deployment.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import click
import httpx
import pytest

from cds_service.cli import main
from tests.rigs.servers import NODULE_CDS, run_server
from tests.rigs.service import PATIENT_VIEW, patient_view

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
PATIENT = "synthetic-1"
# A command with one of these needs a site or a person, so only its options are checked.
NEEDS_A_SITE = re.compile(
    r"--config|--scheduler|--model-file libra|measure|phantoms|serve|fit libra|erase"
)


def commands_of(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    text = "".join(blocks).replace("\\\n", " ")
    return re.findall(r"^(?:nodule-cds .*|curl http://127\S+(?: --json '[^']*')?)", text, re.M)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """A folder with the examples, an export and a ledger of one patient, and that ledger's URL."""
    folder = tmp_path_factory.mktemp("desk")
    shutil.copytree(ROOT / "examples", folder / "examples")
    bundle = json.loads((ROOT / "examples/bundle.json").read_text("utf-8"))
    (folder / "export").mkdir()
    lines = [json.dumps(entry["resource"]) + "\n" for entry in bundle["entry"]]
    (folder / "export/all.ndjson").write_text("".join(lines), "utf-8")
    command = [NODULE_CDS, "serve", "--dev", "--no-write-back"]
    with run_server(command, cwd=folder, stderr=subprocess.DEVNULL) as server:
        request = patient_view(PATIENT, "") | {"prefetch": {"chart": bundle}}
        del request["fhirServer"], request["fhirAuthorization"]
        for _ in range(20):  # A busy machine can miss the deadline.
            if httpx.post(server.url + PATIENT_VIEW, json=request, trust_env=False).is_success:
                break
        yield folder, server.url


@pytest.mark.parametrize("page", [it for it in PAGES if commands_of(it)], ids=lambda it: it.name)
def test_the_commands_run(page, desk):
    folder, url = desk
    path = f"{NODULE_CDS.parent}{os.pathsep}{os.environ['PATH']}"
    for command in commands_of(page):
        if command.startswith("nodule-cds"):
            assert_options_exist(command)
        if NEEDS_A_SITE.search(command) or page.name == "imaging-tutorial.md":
            continue
        line = command.replace("PATIENT", PATIENT).replace("http://127.0.0.1:8000", f"--fail {url}")
        done = subprocess.run(
            ["sh", "-c", line],
            cwd=folder,
            env=os.environ | {"PATH": path, "no_proxy": "127.0.0.1"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{command}\n{done.stderr}"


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
