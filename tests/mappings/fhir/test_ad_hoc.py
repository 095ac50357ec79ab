"""Charts that follow no guide: names in place of codes, and measurements that stand alone."""

import pytest

from scoring.assess import assess
from scoring.policy import Policy
from tests.charts import ICD10, LOINC, SNOMED, concept, imaging_code, measured, quantity
from tests.mappings.fhir.reading import TODAY, attachment, chart, resource, values

DAY = "2026-05-01"
RUL, LLL, NODULE = (imaging_code(it) for it in ("42400003", "41224006", "427359005"))
SIZE = {"valueQuantity": quantity(14)}


def seen(code, name="o", **fields):
    code = {"text": code} if isinstance(code, str) else code
    return resource("Observation", name, code=code, **{"effectiveDateTime": DAY} | fields)


def part(name, **value):
    return {"code": {"text": name}} | value


def assessed(*resources):
    return assess(chart(*resources), (), Policy(), TODAY)


def only(*resources):
    (nodule,) = assessed(*resources).nodules
    return values(nodule.facts)


@pytest.mark.parametrize(
    "observations",
    [
        [seen("Lung nodule size", bodySite=RUL, **SIZE)],
        [seen("Pulmonary nodule", valueString="14 mm nodule in the right upper lobe")],
        [seen(NODULE, bodySite=RUL, valueString="1.4 cm")],
        [seen(NODULE, note=[{"text": "14 mm nodule, right upper lobe"}])],
        [seen(NODULE, bodySite={"text": "right upper lobe"}, component=[part("Size", **SIZE)])],
        [seen(concept(LOINC, "21889-1"), bodySite={"text": "Right upper lobe of lung"}, **SIZE)],
        [seen(imaging_code("103339001"), bodySite=RUL, **SIZE)],
        [seen(NODULE, "n", bodySite=RUL), seen(imaging_code("103339001"), bodySite=RUL, **SIZE)],
        [seen(NODULE, "n", bodySite=RUL, **SIZE), seen("Lung nodule size", **SIZE)],
        [
            seen("Lung nodule size", **SIZE),
            resource(
                "DiagnosticReport",
                "r",
                code=concept(LOINC, "29252-4"),
                effectiveDateTime=DAY,
                presentedForm=[attachment("There is a 14 mm nodule in the right upper lobe.")],
            ),
        ],
    ],
)
def test_a_nodule_in_words_or_in_loose_parts_is_found_once(observations):
    for resources in (observations, observations[::-1]):
        assert only(*resources).items() >= {"long_axis_mm": 14, "lobe": "RUL"}.items()


def test_a_size_from_words_rests_on_text():
    assert assessed(seen(NODULE, valueString="14 mm")).nodules[0].from_text
    assert not assessed(seen(NODULE, **SIZE)).nodules[0].from_text


@pytest.mark.parametrize(
    ("fields", "name", "value"),
    [
        ({"component": [part("Spiculation", valueBoolean=True)]}, "spiculated", True),
        ({"component": [part("Spiculation", valueBoolean=False)]}, "spiculated", False),
        ({"component": [part("Type", valueString="part-solid")]}, "composition", "part-solid"),
        ({"valueCodeableConcept": {"text": "Ground glass"}}, "composition", "ground-glass"),
        ({"valueCodeableConcept": concept("urn:local", "7")}, "composition", ()),
        ({"note": [{"text": "Spiculated. " * 100}]}, "spiculated", ()),
        ({"note": [{"text": "Measures 9 mm."}]}, "long_axis_mm", 14),
        ({"note": [{"text": "Spiculated nodule in the left lower lobe."}]}, "spiculated", False),
    ],
)
def test_a_sign_in_words_is_not_assumed_away(fields, name, value):
    component = [measured("103339001", 14), *fields.get("component", ())]
    assert only(seen(NODULE, bodySite=RUL, **fields | {"component": component}))[name] == value


@pytest.mark.parametrize(
    "observation",
    [
        seen(NODULE, component=[part("Distance to pleura", **SIZE)]),
        seen("Lung nodule size", valueQuantity={"value": 14}),
    ],
)
def test_what_may_be_no_size_leaves_the_nodule_unmeasured(observation):
    assert only(observation)["long_axis_mm"] == ()


@pytest.mark.parametrize(
    "observation",
    [
        seen("Lung nodule", valueBoolean=False),
        seen("Lung nodule count", valueQuantity={"value": 0}),
        seen("Lung-RADS category", valueQuantity={"value": 1}),
        seen("Thyroid nodule size", **SIZE),
        seen("Lung nodule size", status="entered-in-error", **SIZE),
        seen("Lung nodule size", effectiveDateTime="2027-01-01", **SIZE),
        seen("Lung nodule size", specimen={"reference": "Specimen/s"}, **SIZE),
        seen("Lung nodule size", derivedFrom=[{"reference": "Observation/void"}], **SIZE),
        seen(imaging_code("103339001"), **SIZE),
        seen(concept(LOINC, "21889-1"), bodySite={"text": "Right lobe of liver"}, **SIZE),
        seen(imaging_code("118565006"), bodySite=RUL, valueQuantity=quantity(900, "mL")),
    ],
)
def test_what_is_no_nodule(observation):
    assert not assessed(observation).nodules


def test_a_loose_size_in_another_lobe_is_another_nodule():
    loose = seen(imaging_code("103339001"), bodySite=LLL, **SIZE)
    assert len(assessed(seen(NODULE, "n", bodySite=RUL, **SIZE), loose).nodules) == 2


def test_a_loose_uptake_joins_the_nodule_of_an_earlier_scan():
    earlier = seen(NODULE, "n", bodySite=RUL, effectiveDateTime="2026-04-01", **SIZE)
    uptake = seen(imaging_code("126401"), bodySite=RUL, valueQuantity=quantity(8, "g/ml{SUVbw}"))
    assert only(earlier, uptake)["suv_max"] == 8
    assert not assessed(uptake).nodules


def test_multiple_nodules_with_one_size_are_not_solitary():
    assert only(seen(imaging_code("445249002"), **SIZE))["solitary"] is False


def status(name="s", **value):
    return seen(concept(LOINC, "72166-2"), name, **value)


def problem(code):
    return resource("Condition", "c", code={"text": code} if isinstance(code, str) else code)


@pytest.mark.parametrize(
    ("other", "smoking"),
    [
        (status(valueCodeableConcept={"text": "Current every day smoker"}), ()),
        (status(valueCodeableConcept=concept("urn:local", "3")), ()),
        (seen(concept(SNOMED, "401201003"), valueQuantity={"value": 900}), ()),
        (problem("Heavy smoker"), ()),
        (status(valueCodeableConcept={"text": "Never assessed"}), "never"),
        (problem("Passive smoker"), "never"),
        (problem(concept(ICD10, "Z77.22", "Exposure to tobacco smoke")), "never"),
    ],
)
def test_never_is_unknown_beside_what_may_be_a_smokers_record(other, smoking):
    never = status("never", valueCodeableConcept=concept(SNOMED, "266919005"))
    assert values(assessed(never, other).facts)["smoking"] == smoking


def test_a_smoker_with_no_pack_years_is_a_contradiction():
    current = status(valueCodeableConcept=concept(SNOMED, "449868002"))
    zero = seen(concept(SNOMED, "401201003"), valueQuantity={"value": 0})
    assert values(assessed(current, zero).facts)["pack_years"] == ()


@pytest.mark.parametrize(
    ("name", "fact", "value"),
    [
        ("High risk prostate cancer", "cancer_history", ()),
        ("Screen-detected breast cancer", "cancer_history", ()),
        ("Glioblastoma", "cancer_history", ()),
        ("At high risk for breast cancer", "cancer_history", False),
        ("Colon cancer screening", "cancer_history", False),
        ("Family history of lung cancer", "cancer_history", False),
        ("Family history of lung cancer", "family_lung_cancer", ()),
        ("No family history of lung cancer", "family_lung_cancer", False),
        ("Kidney transplant", "immunocompromised", ()),
        ("Awaiting transplantation of kidney", "immunocompromised", False),
        ("Corneal transplant", "immunocompromised", False),
    ],
)
def test_a_diagnosis_known_only_by_name_is_not_taken_for_no(name, fact, value):
    assert values(assessed(problem(name)).facts)[fact] == value
