import json
import pickle

import pytest

from mappings.terminology import STANDARD, VERSION, Code, Coding, Concept, LocalCodesError
from mappings.terminology.tables import _ROWS, TABLES, normalise
from scoring.vocabulary import INPUTS
from tests.charts import ICD9, ICD10, LOINC, SNOMED

HEADER = "system,code,standard_system,standard_code\n"


def concept(system, code):
    return Concept((Coding(system, code),))


@pytest.mark.parametrize("table", TABLES)
def test_each_row_has_a_source_and_no_code_is_listed_twice(table):
    assert all(row["source"] and row["display"] and row["meaning"] for row in _ROWS[table])
    keys = [normalise(row.code.system, row.code.code) for row in TABLES[table]]
    assert len(keys) == len(set(keys))


def test_check_digits_hold():
    step = (1, 5, 7, 6, 2, 8, 3, 0, 9, 4)

    def verhoeff(code):
        total = 0
        for place, digit in enumerate(map(int, reversed(code))):
            for _ in range(place % 8):
                digit = step[digit]
            turn = (total + digit if total < 5 else total - digit) % 5
            total = turn + 5 * ((total < 5) != (digit < 5))
        return total == 0

    def luhn(code):
        digits = map(int, reversed(code.replace("-", "")))
        return sum(sum(divmod(it * (1 + i % 2), 10)) for i, it in enumerate(digits)) % 10 == 0

    codes = [row.code for rows in TABLES.values() for row in rows]
    assert not verhoeff("427359006")
    assert not luhn("72166-3")
    assert [it for it in codes if it.system == SNOMED and not verhoeff(it.code)] == []
    loinc = [it for it in codes if it.system == LOINC and it.code[0].isdigit()]
    assert [it for it in loinc if not luhn(it.code)] == []


def test_answers_state_facts_of_the_vocabulary():
    rows = TABLES["nodule_answers"] + TABLES["calcification_answers"]
    for name, _, text in (word.partition("=") for row in rows for word in row.meaning):
        if name != "nothing" and text != "?" and INPUTS[name].kind == "choice":
            assert set(text.split("|")) <= set(INPUTS[name].choices)


@pytest.mark.parametrize(
    ("system", "code", "meaning"),
    [
        (ICD10, "C34.11", "cancer lung"),
        (ICD10, "C3411", "cancer lung"),
        ("urn:oid:2.16.840.1.113883.6.90", "C50.911", "cancer extrathoracic"),
        ("http://hl7.org/fhir/sid/icd-10", "C7A.090", "cancer lung"),
        (ICD10, "C44.91", "not-counted"),
        (ICD10, "C4A.9", "cancer extrathoracic"),
        (ICD10, "Z85.820", "cancer extrathoracic history"),
        (ICD10, "Z85.828", "not-counted"),
        (ICD10, "Z85.21", "cancer extrathoracic history"),
        (ICD10, "J44.9", ""),
        (ICD10, "Z94.5", ""),
        (ICD9, "162.5", "cancer lung"),
        (f"{SNOMED}/731000124108", "87433001", "emphysema"),
        ("urn:oid:2.16.840.1.113883.6.96", "162573006", "not-counted"),
        (LOINC, "87433001", ""),
    ],
)
def test_a_diagnosis_is_known_by_system_and_code(system, code, meaning):
    assert STANDARD.meaning("conditions", concept(system, code)) == tuple(meaning.split())


def test_icd_comes_before_snomed():
    both = Concept((Coding(SNOMED, "363346000"), Coding(ICD10, "C34.90")))
    assert STANDARD.meaning("conditions", both) == ("cancer", "lung")


def test_follow_up_is_a_diagnostic_ct_and_not_the_screening_code():
    assert STANDARD.code_to_place("ct")[:2] == (LOINC, "29252-4")
    assert STANDARD.code_to_place("optional-ct") == STANDARD.code_to_place("ct")
    assert STANDARD.code_to_place("screening-ct").code == "79086-5"
    assert STANDARD.code_to_place("none") is None
    for action in ("pet-ct", "biopsy", "resection", "mdt", "specialist"):
        assert STANDARD.code_to_place(action) in STANDARD.order_codes(action)


def test_local_codes_from_csv(tmp_path):
    path = tmp_path / "codes.csv"
    path.write_text(f"{HEADER}urn:site,IMG200,{LOINC},29252-4\n")
    site = STANDARD.with_local_codes(path)
    assert site.meaning("orders", concept("urn:site", "IMG200"))[0] == "ct"
    assert Code("urn:site", "IMG200") in site.order_codes("ct")
    assert STANDARD.meaning("orders", concept("urn:site", "IMG200")) == ()
    assert STANDARD.version == VERSION != site.version
    assert pickle.loads(pickle.dumps(site)).version == site.version  # noqa: S301


def test_a_concept_map_counts_only_where_the_local_code_implies_the_standard_one(tmp_path):
    elements = [
        {"code": word, "target": [{"code": "8517006", "equivalence": word}]}
        for word in ("wider", "narrower")
    ]
    group = {"source": "urn:site", "target": SNOMED, "element": elements}
    path = tmp_path / "map.json"
    path.write_text(json.dumps({"resourceType": "ConceptMap", "group": [group]}))
    site = STANDARD.with_local_codes(path)
    assert site.meaning("smoking_statuses", concept("urn:site", "wider")) == ("former",)
    assert site.meaning("smoking_statuses", concept("urn:site", "narrower")) == ()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n", "needs the columns"),
        (f"{HEADER}urn:site,,{LOINC},29252-4\n", "line 2: code is empty"),
        (f"{HEADER}urn:site,X,{LOINC},29252-5\n", "29252-5, which is in none of our tables"),
        ('{"resourceType": "Patient"}', "resourceType"),
        (None, "No such file"),
    ],
)
def test_a_bad_file_of_local_codes_is_refused_by_name(tmp_path, text, cause):
    path = tmp_path / "codes.csv"
    if text:
        path.write_text(text)
    with pytest.raises(LocalCodesError, match=f"codes.csv.*{cause}"):
        STANDARD.with_local_codes(path)
