"""Runs the command in this process."""

import json
from pathlib import Path

from click.testing import CliRunner, Result

from cds_service.cli import main

EXAMPLES = Path(__file__).parents[3] / "examples"


def run(command: str, *arguments: object) -> Result:
    words = [command, "--as-of", "2027-01-02", *map(str, arguments)]
    return CliRunner().invoke(main, words, catch_exceptions=False)


def json_lines(result: Result) -> list[dict]:
    return [json.loads(line) for line in result.stdout.splitlines()]
