"""Tables as people save and type them."""

import datetime as dt

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mappings.tables.errors import RowError, TableError
from mappings.tables.layout import Layout
from mappings.tables.reader import open_table
from mappings.tables.rows import read_object
from scoring.facts import Source
from scoring.vocabulary import INPUTS

AS_OF = dt.date(2027, 1, 2)
CLEAN = {"age": 56, "pack_years": 42.5, "long_axis_mm": 12, "spiculated": True}


@pytest.fixture
def notes():
    return []


@pytest.fixture
def read(tmp_path, notes):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        if isinstance(content, openpyxl.Workbook):
            content.save(path := path.with_suffix(".xlsx"))
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_table(path, AS_OF, note=notes.append, layout=Layout(**options)) as table:
            return list(table.rows)

    return read


def facts_of(row):
    return row.chart.facts | row.chart.findings[0].facts


def values_of(row):
    return {name: fact.value for name, fact in facts_of(row).items()}


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def test_a_row_is_a_chart_with_one_finding(read):
    first, second = read("patient,nodule,scan_date,age,lobe\n007,a,2026-03-04,56,RUL\n,,,60,\n")

    (finding,) = first.chart.findings
    assert (first.chart.patient, finding.id, finding.at.date()) == ("007", "a", dt.date(2026, 3, 4))
    assert (list(first.chart.facts), list(finding.facts)) == (["age"], ["lobe"])
    assert first.chart.facts["age"].sources == (Source("row 2"),)
    (finding,) = second.chart.findings
    assert (second.chart.patient, finding.id, finding.at.date()) == ("3", "n1", AS_OF)
    assert finding.facts == {}


@pytest.mark.parametrize(
    "text",
    [
        "age,pack_years,long_axis_mm,spiculated\n56,42.5,12,yes",
        "\ufeffage;pack_years;long_axis_mm;spiculated\r\n56;42,5;12,0;Y\r\n",
        "age\tpack_years\tlong_axis_mm\tspiculated\r56\t42.5\t12\tTRUE\r",
        " Age (years) , Pack-Years,Long axis [cm],SPICULATION\n56 y, 42.5 ,1.2,1\n",
        "Nodule clinic, March\n\nage,packyears,size,spiculated\n\n56,42.5,1.2 cm,yes\n,,,\n",
        'sep=;\nage;pack_years;long_axis_mm;spiculated;lobe\n56;"42,5";12mm;yes\n',
        '\n{"age": 56, "pack_years": 42.5, "long_axis_mm": "12 mm", "spiculated": true}\n\n',
    ],
)
def test_every_way_of_saving_gives_the_same_facts(read, text):
    assert [values_of(row) for row in read(text)] == [CLEAN]


@pytest.mark.parametrize(
    ("name", "cell", "value"),
    [
        ("sex", "F", "female"),
        ("smoking", "Ex-smoker", "former"),
        ("smoking", "yes", "ever"),
        ("composition", "Part solid", "part-solid"),
        ("composition", "non-solid", "ground-glass"),
        ("lobe", "right upper lobe", "RUL"),
        ("reported_category", "4a", "4A"),
        ("emphysema", "0", False),
        ("volume_mm3", "0.5 ml", 500),
        ("volume_mm3", "1,234.5 mm³", 1234.5),
        ("volume_mm3", "1.234,5", 1234.5),
        ("volume_mm3", "1 234", 1234),
        ("volume_mm3", "1.2E+03", 1200),
        ("long_axis_mm", "1,250", 1.25),
        ("days_since_prior", "2 years", 730.5),
    ],
)
def test_cells_are_read_as_typed(read, name, cell, value):
    (row,) = read(f'{name},age\n"{cell}",50')
    assert values_of(row)[name] == value


@pytest.mark.parametrize(
    ("name", "cell", "within"),
    [
        ("long_axis_mm", "<6", (0.5, 5.9)),
        ("long_axis_mm", "≤ 0.6 cm", (0.5, 6)),
        ("long_axis_mm", "6-8 mm", (6, 8)),
        ("pack_years", ">30", (30.1, 100)),
        ("pack_years", ">=120", (120, 400)),
        ("nodule_count", ">3", (4, 10)),
        ("spiculated", "unknown", ()),
        ("spiculated", "n/a", ()),
    ],
)
def test_a_bound_or_a_doubt_is_unknown(read, name, cell, within):
    (row,) = read(f"{name},age\n{cell},50")
    fact = facts_of(row)[name]
    assert (fact.state, fact.value, fact.within) == ("unknown", None, within)


def test_null_is_never_no_and_never_a_pet(read):
    (row,) = read('{"age": 50, "spiculated": null, "suv_max": null, "fdg_uptake": "unknown"}')
    assert values_of(row) == {"age": 50, "spiculated": None}


@pytest.mark.parametrize(
    ("name", "cell", "cause"),
    [
        ("age", "200", "age: must be a number from 0 to 120 years (found '200')"),
        ("long_axis_mm", "-4", "long_axis_mm: must be a number"),
        ("long_axis_mm", "12 x 8", "long_axis_mm: must be a number"),
        ("long_axis_mm", "12 kg", "long_axis_mm: must be a number"),
        ("long_axis_mm", "8-6", "long_axis_mm: must be a number"),
        ("nodule_count", "1,5", "nodule_count: must be a whole number"),
        ("volume_mm3", "1,234", "volume_mm3: may have a thousands or a decimal mark"),
        ("volume_mm3", "1.234", "volume_mm3: may have a thousands or a decimal mark"),
        ("volume_mm3", "1.234.5", "volume_mm3: must be a number"),
        ("smoking", "no", "smoking: must be one of never, former"),
        ("composition", "solid?", "composition: must be one of"),
        ("spiculated", "2", "spiculated: must be yes or no"),
        ("scan_date", "01/02/2026", "scan_date: must be one certain day"),
        ("scan_date", "2027-01-03", "scan_date: is after the as-of date"),
        ("solid_part_mm", "11", "solid_part_mm: is more than the nodule's size"),
    ],
)
def test_a_bad_cell_names_its_field_and_spoils_only_its_row(read, name, cell, cause):
    rows = read(f"{name};mean_diameter_mm\n{cell};10\n;10")
    assert str(rows[0].chart).startswith(cause)
    assert list(values_of(rows[1]).values()) == [10]


@pytest.mark.parametrize(
    ("delimiter", "cell", "above", "beside", "value"),
    [
        (";", "143.375", "52.5", "9.5", 143.375),
        (";", "143.375", "1,052.5", "9", 143.375),
        (";", "143.375", "52", "9.5", None),  # another column may have been typed by hand
        (";", "143.375", "52.5", "9,5", None),
        (";", "143.375", "52,5", "9", None),
        (";", "143,375", "52", "9,5", 143.375),
        (";", "143,375", "52.5", "9.5", None),
        (",", "143.375", "52", "9", 143.375),
        (",", "143.375", "52.5", "9,5", 143.375),
        (",", "143,375", "52", "9,5", None),
        (",", "143,375", "52,5", "9.5", None),
        ("\t", "143,375", "52,5", "9,5", 143.375),
        ("\t", "143,375", "1\xa0052,5", "9", 143.375),
        ("\t", "1.234", "52", "9,5", None),
        ("\t", "1.234", "1.052,5", "9", None),
    ],
)
def test_other_cells_settle_a_decimal_mark_or_put_it_in_doubt(
    read, delimiter, cell, above, beside, value
):
    rows = [("volume_mm3", "long_axis_mm"), (above, beside), (cell, "")]
    _, row = read("\n".join(f'"{one}"{delimiter}"{other}"' for one, other in rows))
    if value is None:
        assert "may have a thousands or a decimal mark" in str(row.chart)
    else:
        assert values_of(row) == {"volume_mm3": value}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"51,12,5,", "has 4 cells, and the header 3"),
        (b'51,12,"never closed', "quotation mark"),
        (b"51,12,M\xfcller", "save it as UTF-8"),
        (b"51,12," + b"x" * 300_000, "is longer than"),
        (b",,Total", "no fact is given"),
    ],
    ids=range(5),
)
def test_a_broken_line_loses_no_other(read, line, cause):
    rows = read(b"age,long_axis_mm,note\n50,9,\n" + line + b'\n52,9,\n53,9,"two\nlines"\n')
    bad = rows.pop(1)
    assert bad.number == 3
    assert cause in str(bad.chart)
    assert [(row.number, values_of(row)["age"]) for row in rows] == [(2, 50), (4, 52), (5, 53)]


@pytest.mark.parametrize(
    "line", ['{"age": ', "[1]", '{"age": 5, "age": 6}', '{"age": [5]}', '{"spiculatd": true}']
)
def test_a_broken_json_line_loses_no_other(read, line):
    rows = read(f'{{"age": 50}}\n{line}\n{{"age": 52}}', "table.jsonl")
    assert [isinstance(row.chart, RowError) for row in rows] == [False, True, False]


@pytest.mark.parametrize(
    ("title", "fact"),
    [
        ("spiculatd", "spiculated"),
        ("Spiculated margin", "spiculated"),
        ("emphysaema", "emphysema"),
        ("COPD", "emphysema"),
        ("lboe", "lobe"),
        ("long_axis_inches", "long_axis_mm"),
    ],
)
def test_a_near_miss_is_refused_unless_it_is_ignored_by_name(read, notes, title, fact):
    text = f"age,{title}\n50,1"
    with pytest.raises(TableError, match=f"'{title}'.*did you mean {fact}"):
        read(text)
    assert values_of(read(text, ignore=[title])[0]) == {"age": 50}
    assert notes == []


def test_other_columns_are_mentioned_once_and_carried(read, notes):
    rows = read("age,malignant,stage\n50,1,IA\n51,0,\n")
    assert [row.cells for row in rows] == [["1", "IA"], ["0", ""]]
    assert [note.split()[0] for note in notes] == ["'malignant'", "'stage'"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("age,sex\n", "has no row of facts"),
        ("56,male\n", "names a fact"),
        ("age,Sex,gender\n1,m,f", "sex: is given twice, as 'Sex' and 'gender'"),
        ('[{"age": 50}]', "is not JSON Lines"),
        ("age\n50".encode("utf-16"), "encoding"),
    ],
)
def test_an_unusable_table_says_why(read, content, cause):
    with pytest.raises(TableError, match=cause):
        read(content, "table.json" if content[:1] == "[" else "table.csv")


def test_another_encoding_can_be_named(read):
    (row,) = read("id,age\nMüller,50".encode("cp1252"), encoding="cp1252")
    assert row.patient == "Müller"


def test_a_workbook_is_read_from_the_sheet_that_has_facts(read):
    rows = [[], [None, "Clinic list"], [None, "id", "scan_date", *CLEAN]]
    rows += [[None, 1001, dt.date(2026, 2, 1), *CLEAN.values()], [None, 2, None, "#DIV/0!", 1]]
    good, bad = read(workbook(Notes=[["Read me"]], Empty=[], Data=rows))

    assert (good.number, good.patient, values_of(good)) == (4, "1001", CLEAN)
    assert good.chart.findings[0].at.date() == dt.date(2026, 2, 1)
    assert str(bad.chart).startswith("age: must be a number")


def test_a_merged_cell_holds_for_each_of_its_rows(read):
    rows = [[], [None, "size", "emphysema"], [None, 9, "yes"], [None, 5], [None, 7]]
    book = workbook(Data=rows)
    book["Data"].merge_cells("C3:C4")
    assert [values_of(row).get("emphysema") for row in read(book)] == [True, True, None]


def test_of_two_sheets_with_facts_one_must_be_named(read):
    book = workbook(A=[["age"], [50]], B=[["age"], [60]])
    with pytest.raises(TableError, match="sheets 'A', 'B'"):
        read(book)
    with pytest.raises(TableError, match="has no sheet 'C'"):
        read(book, sheet="C")
    assert values_of(read(book, sheet="B")[0]) == {"age": 60}


def test_a_far_cell_stops_only_a_sheet_that_is_read_and_only_if_it_is_filled(read):
    book = workbook(Notes=[["Read me"]], Data=[["age"], [50]])
    book["Notes"]["Z1048576"] = "x"
    book["Data"]["Z1048576"].number_format = "0.0"
    with pytest.raises(TableError, match=r"'Notes' is nearly empty.*row 1,048,576 and column Z"):
        read(book)
    assert len(read(book, sheet="Data")) == 1
    book["Notes"].sheet_state = "hidden"
    assert len(read(book)) == 1


def test_a_damaged_workbook_is_refused(read):
    with pytest.raises(TableError, match="not a readable workbook"):
        read("age\n50", "table.xlsx")


@given(st.sampled_from([*INPUTS, "scan_date"]), st.text("0123456789.,<>=-+e mcy/'’", max_size=12))  # noqa: RUF001
def test_any_cell_is_read_or_refused_by_name(name, cell):
    body = f'{{"deceased": false, "{name}": "{cell}"}}'.encode()
    try:
        chart = read_object(body, AS_OF)
    except RowError as error:
        assert error.cause.startswith(f"{name}: ")
    else:
        assert len(chart.findings) == 1
