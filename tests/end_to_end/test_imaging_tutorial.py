"""Runs the commands of docs/imaging-tutorial.md as they are printed, but on a free port."""

import json
import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.rigs.extras import need_imaging
from tests.rigs.servers import NODULE_CDS, free_port

TUTORIAL = Path(__file__).parents[2] / "docs/imaging-tutorial.md"


def test_the_tutorial_ends_in_a_card_with_the_score_that_assess_gave(tmp_path):
    need_imaging()
    script = "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL.read_text("utf-8"), re.DOTALL))
    path = f"{NODULE_CDS.parent}{os.pathsep}{os.environ['PATH']}"

    with (
        (tmp_path / "output").open("w") as output,
        subprocess.Popen(
            ["bash", "-ec", script.replace("8000", str(free_port()))],
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            stdout=output,
            start_new_session=True,
        ) as shell,
    ):
        try:
            assert shell.wait(600) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)

    percent = re.search(r"^ +LIBRA, site fit +([\d.]+%)", (tmp_path / "output").read_text(), re.M)[
        1
    ]
    [card] = json.loads((tmp_path / "card.json").read_text())["cards"]
    assert "15 mm" in card["summary"]
    assert any("LIBRA" in it and percent in it for it in card["detail"].splitlines())
    assert (tmp_path / "check.png").read_bytes().startswith(b"\x89PNG")
