"""A site's own titles and words, through a mapping file."""

import datetime as dt
import math

import openpyxl
import pytest

from mappings.tables.cells import read_number
from mappings.tables.errors import RowError, TableError
from mappings.tables.layout import load_layout
from mappings.tables.reader import open_table

MAPPING = """
ignore = ["age"]
[columns]
"Âge au scanner" = "age"
Taille = "long_axis (cm)"
tabac.statut = "smoking"
Bord = "spiculated"
[values.smoking]
"-1" = "unknown"
1 = "never"
[values.Bord]
1 = false
2 = true
"" = "unknown"
[constants]
setting = "screening"
"""
TITLES = ["age", "Âge au scanner", "TAILLE", "tabac.statut", "Bord"]
FACTS = {
    "age": 60,
    "long_axis_mm": 12,
    "smoking": "never",
    "spiculated": False,
    "setting": "screening",
}


@pytest.fixture
def read(tmp_path):
    def read(content, mapping=MAPPING, name="table.csv", **options):
        (tmp_path / "mapping.toml").write_text(mapping, encoding="utf-8-sig")
        if isinstance(content, openpyxl.Workbook):
            content.save(tmp_path / name)
        else:
            (tmp_path / name).write_text(content, encoding="utf-8")
        layout = load_layout(tmp_path / "mapping.toml")
        day = dt.date(2027, 1, 2)
        with open_table(tmp_path / name, day, note=print, layout=layout, **options) as table:
            return list(table.rows)

    return read


def values_of(row):
    facts = row.chart.facts | row.chart.findings[0].facts
    return {name: fact.value for name, fact in facts.items()}


def test_text_workbooks_and_json_lines_are_mapped_alike(read):
    book = openpyxl.Workbook()
    for row in (["Audit"], TITLES, [70, 60, 1.2, 1, 1.0]):
        book.active.append(row)
    line = '{"age": 70, "Âge au scanner": 60, "taille": 1.2, "tabac.statut": 1, "Bord": "1"}'

    (text,) = read(f"Audit\n\n{';'.join(TITLES)}\n70;60;1,2;1,0;1\n")
    (sheet,) = read(book, name="table.xlsx")
    (json,) = read(line, name="table.jsonl")

    assert values_of(text) == values_of(sheet) == values_of(json) == FACTS
    assert text.cells == ["70"]


def test_a_sign_and_an_empty_cell_are_codes_too_and_an_unlisted_code_is_refused(read):
    first, second = read(f"{','.join(TITLES)}\n70,60,1.2,-1,\n70,60,1.2,3,2\n")

    assert values_of(first) == FACTS | {"smoking": None, "spiculated": None}
    assert "smoking: must be one of" in str(second.chart)


@pytest.mark.parametrize("content", ["age,x\n60,1\n", '{"age": 60, "x": 1}\n'])
@pytest.mark.parametrize(
    ("mapping", "cause"),
    [
        ('[columns]\ny = "spiculated"', "no column 'y'"),
        ('[values.smoking]\n1 = "never"', "no column 'smoking'"),
        ('[colums]\nx = "sex"', "unknown field `colums`"),
        ("[columns]\nx = 1", "Expected `str`"),
        ("x: sex", "not a mapping in TOML"),
        ('[values.age]\nOld = 80\n"old " = 90', "read alike"),
    ],
)
def test_a_mapping_that_does_not_fit_stops_the_table(read, content, mapping, cause):
    with pytest.raises(TableError, match=cause):
        read(content, mapping)


@pytest.mark.parametrize(
    ("mapping", "cause"),
    [
        ('[columns]\nx = "spiculatd"', "did you mean spiculated"),
        ('[constants]\nspiculatd = "yes"', "did you mean spiculated"),
        ("[constants]\nage = 50", "given twice"),
    ],
)
def test_our_side_of_a_mapping_is_checked_as_a_header_is(read, mapping, cause):
    with pytest.raises(TableError, match=cause):
        read("age,x\n60,1\n", mapping)


def test_constants_do_not_make_a_nodule_of_a_footnote(read):
    _, footnote = read(f"{','.join(TITLES)}\n70,60,1.2,1,1\nExported on Monday\n")

    assert str(footnote.chart) == "no fact is given"


def test_extra_columns_need_no_facts_beside_them(read):
    content = "Features\nshape_max_diameter,Label\n-1.5,1\n"

    (row,) = read(content, '[values.label]\n1 = "benign"', extra=["shape_*", "label"])

    assert row.extra == {"shape_max_diameter": "-1.5", "label": "benign"}


def test_an_extra_number():
    cells = ["-1.5e-3", "−2", "1,5", "Yes", 7.25]
    assert [read_number("x", it) for it in cells] == [-0.0015, -2, 1.5, 1, 7.25]
    assert read_number("x", "1,234", ",") == 1.234
    assert [read_number("x", it) for it in ("-1,234.5", "1.234,5")] == [-1234.5, 1234.5]
    assert all(math.isnan(read_number("x", it)) for it in ("", None, "NA"))
    for cell in ("inf", "1e999", "1,234", "+1,234", "-1,234", "<6", "1.2.3", "1_0", [1]):
        with pytest.raises(RowError, match="x: "):
            read_number("x", cell)
