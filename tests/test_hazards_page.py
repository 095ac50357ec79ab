"""docs/hazards.md must not promise a test that is gone."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/hazards.md").read_text("utf-8")
NAMED = re.compile(r"`([^`]+)::([^`]+)`")


def functions_in(path):
    module = ast.parse((ROOT / path).read_text("utf-8"))
    return {it.name for it in module.body if isinstance(it, ast.FunctionDef | ast.AsyncFunctionDef)}


def test_each_named_test_exists():
    named = NAMED.findall(PAGE)
    assert named
    assert [(path, name) for path, name in named if name not in functions_in(path)] == []


def test_each_hazard_has_a_control_a_residual_risk_and_a_test():
    rows = [it for it in PAGE.splitlines() if it.startswith("| ") and not it.startswith("| Hazard")]
    assert rows
    for row in rows:
        hazard, control, residual, tests = map(str.strip, row.strip("|").split("|"))
        assert all((control, residual, NAMED.search(tests))), hazard
