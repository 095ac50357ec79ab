"""Coded nodules, in each dialect."""

import datetime as dt

import pytest

from mappings.terminology import STANDARD
from tests import charts as c
from tests.mappings.fhir.reading import TODAY, P, chart, record, resource, values

SCAN = c.study(P, "2026-01-10T23:30:00-05:00")


def facts_of(*components, size_mm=None, **more):
    more = {"composition": None, "lobe": None} | more
    (finding,) = chart(c.nodule(P, SCAN, size_mm, components=components, **more)).findings
    return values(finding.facts)


def member(name, part, **more):
    return c.observation(P, name, part["code"], None) | part | more


def structure(site, uid="urn:oid:2.25.1"):
    identifier = [{"type": c.imaging_code("112040"), "value": uid}]
    return resource("BodyStructure", "b", location=c.imaging_code(site), identifier=identifier)


@pytest.mark.parametrize(("shape", "size"), [("A", "mean_diameter_mm"), ("E", "long_axis_mm")])
def test_a_nodule_in_one_observation(shape, size):
    more = {"lobe": "LLL", "composition": "part-solid", "margin": "spiculated", "solid_part_mm": 4}
    assert facts_of(size_mm=12, shape=shape, **more) == {
        size: 12,
        "solid_part_mm": 4,
        "lobe": "LLL",
        "composition": "part-solid",
        "spiculated": True,
    }


def test_the_study_dates_a_finding_with_its_time():
    found = c.nodule(P, SCAN, 8, effectiveDateTime="2026-01-14")
    (finding,) = chart(SCAN, found).findings
    assert finding.at.isoformat() == SCAN["started"]
    first, second = chart(*c.lions_prey_patient(P, TODAY)).findings
    assert (second.at - first.at) / dt.timedelta(days=1) == pytest.approx(91.3)


def test_an_undated_finding_asks_for_its_study():
    found = c.nodule(P, SCAN, 8, effectiveDateTime=None)
    assert record(found).missing_references() == [c.reference(SCAN)["reference"]]


@pytest.mark.parametrize(
    ("part", "facts"),
    [
        (c.measured("103339001", 1.2, "cm"), {"long_axis_mm": 12}),
        (c.measured("81827009", 7), {"long_axis_mm": 7}),
        (c.measured("118565006", 0.25, "mL"), {"volume_mm3": 250}),
        (c.measured("103339001", 5, comparator="<"), {"long_axis_mm": (0.5, 4.9)}),
        (c.measured("103339001", 5, comparator="<="), {"long_axis_mm": (0.5, 5)}),
        (c.coded("RDE1304", "RDE1304.5"), {"lobe": ("RUL", "RML", "RLL")}),
        (c.coded("RID5196", "RID5741"), {"calcification": "benign"}),
        (c.coded("RID5196", "RID5747"), {"calcification": ("benign", "other")}),
        (c.coded("RDE1307", "RDE1307.0"), {"vacuole": True}),
        (c.coded("RDE1301", "RID0"), {"composition": ()}),
        (c.coded("999", "RID5713"), {"spiculated": True}),
    ],
)
def test_one_answer(part, facts):
    assert facts_of(part) == facts


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (c.measured("103339001", 6705), "implausible"),
        (c.measured("103339001", -3), "implausible"),
        (c.measured("103339001", 12, "kg"), "'kg'"),
        ({"code": c.imaging_code("103339001"), "valueQuantity": {"value": 4.6}}, "no unit"),
    ],
)
def test_a_bad_size_is_refused_by_name_and_the_nodule_is_kept(part, cause):
    found = chart(c.nodule(P, SCAN, components=[part]))
    assert values(found.findings[0].facts) == {
        "long_axis_mm": (),
        "composition": "solid",
        "lobe": "RUL",
    }
    (problem,) = found.problems
    assert problem.message.startswith("long_axis_mm: ")
    assert cause in problem.message


def test_contradictions_are_unknown():
    assert facts_of(c.measured("103339001", 14), size_mm=9) == {"long_axis_mm": (9, 14)}
    assert facts_of(c.coded("RDE1304", "RDE1304.4"), lobe="RUL") == {"lobe": ()}
    assert facts_of(c.coded("RID5972", "RID5713"), margin="smooth", shape="A")["spiculated"] == ()
    assert facts_of(size_mm=6, solid_part_mm=9) == {"long_axis_mm": 6, "solid_part_mm": ()}


def test_sites_narrow_each_other():
    assert facts_of(c.coded("RDE1304", "RDE1304.3"), lobe="LUL") == {"lobe": "lingula"}
    upper_lobe = c.imaging_code("45653009")
    assert facts_of(c.coded("999", "24028007"), bodySite=upper_lobe) == {"lobe": "RUL"}


def test_a_mean_suv_is_no_maximum():
    assert facts_of(suv_max=3.1) == {"suv_max": 3.1}
    assert facts_of(c.measured("126401", 2, "g/ml{SUVbw}"), c.coded("121401", "373098007")) == {}


def test_a_dicom_measurement_group():
    size, site = member("m", c.measured("103339001", 12)), structure("42400003")
    links = {"hasMember": [c.reference(size)], "focus": [c.reference(site)]}
    group = member("g", c.coded("241053004", "427359005"), partOf=[c.reference(SCAN)], **links)
    (finding,) = chart(SCAN, group, size, site).findings
    assert values(finding.facts) == {"long_axis_mm": 12, "lobe": "RUL"}
    assert (finding.tracking, finding.complete) == (("2.25.1",), True)

    alone = record(SCAN, group)
    assert alone.missing_references() == ["BodyStructure/b", "Observation/p-m"]
    assert not alone.chart().findings[0].complete


def test_a_reference_that_could_leave_the_server_is_not_to_be_fetched():
    links = [{"reference": it} for it in ("Observation/..", "Observation/a?b=c")]
    assert record(c.nodule(P, SCAN, hasMember=links)).missing_references() == []


def test_members_in_a_cycle_end():
    root = c.nodule(P, SCAN, 8)
    loop = member("m", c.coded("RID5972", "RID5713"), hasMember=[c.reference(root)])
    (finding,) = chart(root | {"hasMember": [c.reference(loop)]}, loop).findings
    assert finding.facts["spiculated"].value is True


def test_an_absent_nodule_is_none_unless_it_is_a_tracked_one():
    absent = member("a", c.coded("705057003", "272519000"))
    root = c.nodule(P, SCAN, shape="A", hasMember=[c.reference(absent)])
    assert chart(root, absent).findings == ()
    assert facts_of(c.coded("RDE1717", "RDE1717.0"), tracking="n1") == {"resolved": True}


def test_a_tumour_size_needs_a_lung_and_no_specimen():
    parts = [
        {"code": c.concept(c.LOINC, code), "valueQuantity": c.quantity(cm, "cm")}
        for code, cm in (("33728-7", 1.2), ("33729-5", 0.8), ("33729-5", 0.9))
    ]
    focus = [{"reference": "BodyStructure/b"}]
    size = c.observation(P, "t", c.concept(c.LOINC, "21889-1"), None, component=parts, focus=focus)
    (finding,) = chart(size, structure("266005")).findings
    assert values(finding.facts) == {"long_axis_mm": 12, "short_axis_mm": 9, "lobe": "RLL"}
    assert chart(size, structure("76752008")).findings == ()
    assert (
        chart(size | {"specimen": {"reference": "Specimen/s"}}, structure("266005")).findings == ()
    )


def test_a_contained_nodule_takes_its_report_s_date():
    inner = c.nodule(P, None, 9, id="n")
    report = c.report(P, SCAN, contained=[inner], result=[{"reference": "#n"}])
    (finding,) = chart(report).findings
    assert finding.at.isoformat() == SCAN["started"]
    assert finding.facts["long_axis_mm"].sources[0].reference == c.reference(report)["reference"]


def test_screening_comes_from_the_exam_or_a_category():
    screening = c.study(P, "2026-01-10", screening=True)
    found = c.nodule(P, SCAN, 7)
    assert "setting" not in chart(SCAN, found).findings[0].facts
    assert chart(screening, found).findings[0].facts["setting"].value == "screening"
    (finding,) = chart(SCAN, found, c.lung_rads(P, SCAN, "3")).findings
    assert finding.facts["setting"].value == "screening"
    assert values(finding.exam_facts) == {"reported_category": "3"}
    (finding,) = chart(SCAN, found, c.lung_rads(P, SCAN, "4A", found)).findings
    assert finding.facts["reported_category"].value == "4A"


def test_a_suspicious_category_without_a_nodule_is_not_clear():
    assert "Lung-RADS 4B" in chart(c.lung_rads(P, SCAN, "4B")).unread_reports[0].quote
    assert chart(c.lung_rads(P, SCAN, "1")).unread_reports == ()


def test_origins():
    found = chart(c.nodule(P, SCAN, 7, status="preliminary"), c.condition(P, "R91.1", "2020"))
    assert [it.origin for it in found.findings] == ["mention", "preliminary"]
    assert (
        chart(c.condition(P, "R91.1", clinical="resolved"), c.condition(P, "R91.8")).findings == ()
    )


def test_what_is_void_future_or_another_patient_s_is_not_read():
    found = record(
        c.nodule(P, SCAN, 7, status="entered-in-error"),
        c.nodule(P, "2026-06-02", 7),
        c.nodule("q", SCAN, 7),
    )
    assert found.chart().findings == ()
    assert found.foreign == ["Observation/q-nodule-20260110"]


def test_the_latest_version_of_a_resource_counts():
    old = c.nodule(P, SCAN, 7, meta={"versionId": "9"})
    new = c.nodule(P, SCAN, 11, meta={"versionId": "10"})
    for versions in ((old, new), (new, old)):
        assert [it.facts["long_axis_mm"].value for it in chart(*versions).findings] == [11]
    assert chart(old, new | {"status": "entered-in-error"}).findings == ()


def test_a_local_code_is_counted_until_it_is_mapped(tmp_path):
    found = c.nodule(P, SCAN, 7) | {"code": c.concept("urn:site", "N1", "Lung nodule")}
    assert [it.code for it in record(found).unmapped] == ["N1"]
    path = tmp_path / "codes.csv"
    path.write_text(f"system,code,standard_system,standard_code\nurn:site,N1,{c.SNOMED},786838002")
    mapped = record(found, terminology=STANDARD.with_local_codes(path))
    assert (len(mapped.chart().findings), mapped.unmapped) == (1, {})


@pytest.mark.parametrize(("own_mm", "sizes"), [(22, [4, 22]), (None, [4])])
def test_what_lists_a_nodule_is_one_too_if_it_has_a_size(own_mm, sizes):
    satellite = c.nodule(P, SCAN, 4, name="satellite")
    main = c.nodule(P, SCAN, own_mm, name="main", hasMember=[c.reference(satellite)])
    findings = chart(satellite, main).findings
    assert sorted(it.facts["long_axis_mm"].value for it in findings) == sizes


@pytest.mark.parametrize("name", ["a", "z"])
def test_a_category_that_contradicts_itself_hides_no_other(name):
    stated = c.lung_rads(P, SCAN, "4B")
    unclear = stated | {"id": name, "component": [c.coded("RID50134", "RID50139")]}
    (finding,) = chart(SCAN, c.nodule(P, SCAN, 7), stated, unclear).findings
    assert finding.exam_facts["reported_category"].value == "4B"


def test_a_resource_with_an_empty_type_may_hide_a_nodule():
    assert "findings" in chart(c.nodule(P, SCAN, 7) | {"resourceType": ""}).unread
