import re
from pathlib import Path

ROOT = Path(__file__).parents[3]


def test_each_threat_names_tests_that_exist():
    section = (ROOT / "docs" / "threats.md").read_text().partition("## Threats")[2]
    rows = [it for it in section.splitlines() if it.startswith("| ")][1:]
    named = [re.findall(r"`(tests/\S+)::(\w+)`", it) for it in rows]
    assert rows and all(named)
    for file, name in (it for row in named for it in row):
        assert f"def {name}(" in (ROOT / file).read_text(), name
