"""What each kind of correction does, and what overtakes it."""

import datetime as dt

import pytest
from msgspec.structs import replace

from scoring.care import Care
from scoring.chart import Cancer, Chart, Correction, SmokingRecord, Span
from scoring.corrections import Standing
from scoring.facts import Source, recorded, value_of
from scoring.follow_up import follow_up, in_cancer_care
from scoring.identity import digest
from scoring.policy import Policy
from tests.scoring.cases import LOW_RISK, NONE, NOON, TODAY, ct, facts, run, seen, step

USER = "Practitioner/synthetic"


def ago(days):
    return TODAY - dt.timedelta(days=days)


def chart_of(*findings, **more):
    return Chart("p1", **{"facts": facts(**LOW_RISK), "findings": findings} | more)


def signed(chart, *corrections, days_ago=20):
    return [Standing(chart, (), TODAY).signed(it, USER, ago(days_ago)) for it in corrections]


def corrected(chart, *corrections, later=None):
    """The nodules of the chart, or of what it `later` became."""
    return run(later or chart, corrections=signed(chart, *corrections)).nodules


def smoked(days_ago, status=None, pack_years=None):
    source = Source(f"Observation/smoking{days_ago}", date=ago(days_ago))
    return SmokingRecord(
        source, status, None if pack_years is None else recorded(pack_years, source)
    )


def smoker(*records):
    return chart_of(seen(30, 10), facts={}, smoking=records)


def test_a_corrected_fact_cites_its_correction():
    (nodule,) = corrected(
        chart_of(seen(30, 10)), Correction("spiculated", recorded(True), ("a30",))
    )
    assert nodule.facts["spiculated"] == recorded(True, Source("Correction 1", date=ago(20)))


def test_the_later_word_wins_until_it_is_withdrawn():
    chart, ages = chart_of(seen(30, 10)), [Correction("age", recorded(it)) for it in (50, 70)]
    withdrawals = [Correction(act="withdraw", withdraws=number) for number in (2, 1)]
    found = [corrected(chart, *ages, *withdrawals[:count])[0] for count in range(3)]
    assert [it.patient_facts["age"].value for it in found] == [70, 50, 60]


def test_a_correction_is_not_read_before_its_day():
    chart = chart_of(seen(30, 10))
    corrections = signed(chart, Correction("age", recorded(70)))
    assert run(chart, corrections=corrections, as_of=ago(21)).facts["age"].value == 60


@pytest.mark.parametrize(
    ("later", "pack_years"),
    [
        ((), 40),
        ((smoked(20, None, 15),), 40),
        ((smoked(5, None, 45),), 45),
        ((smoked(5, None, 0),), 40),
    ],
)
def test_only_a_record_of_a_later_day_overtakes_a_patients_fact(later, pack_years):
    old, correction = smoked(400, "former", 10), Correction("pack_years", recorded(40))
    (nodule,) = corrected(smoker(old), correction, later=smoker(old, *later))
    assert nodule.patient_facts["pack_years"].value == pack_years
    standing = Standing(smoker(old, *later), (), TODAY)
    assert standing.is_overtaken(*signed(smoker(old), correction), TODAY) == (pack_years != 40)


@pytest.mark.parametrize(("ours", "theirs"), [("current", "never"), ("never", "current")])
def test_a_later_never_undoes_no_smoker_but_a_later_smoker_undoes_never(ours, theirs):
    correction = Correction("smoking", recorded(ours))
    (nodule,) = corrected(smoker(), correction, later=smoker(smoked(5, theirs)))
    assert nodule.patient_facts["smoking"].value == "current"


def test_a_denial_takes_with_it_what_would_imply_the_opposite():
    cancer = Cancer(Source("Condition/c", date=ago(300)), "extrathoracic", Span(ago(300), ago(300)))
    chart = replace(smoker(smoked(400, "former", 30)), cancers=(cancer,))
    denials = (
        Correction("smoking", recorded("never")),
        Correction("cancer_history", recorded(False)),
    )
    found = corrected(chart, *denials)[0].patient_facts
    names = ("smoking", "pack_years", "cancer_history", "cancer_active")
    assert [found[it].value for it in names] == ["never", 0, False, False]


def test_a_new_cancer_overtakes_the_date_of_an_old_one_but_a_history_code_does_not():
    def years(cancer):
        chart = chart_of(seen(2, 10), cancers=(cancer,))
        correction = Correction("years_since_cancer", recorded(12))
        return corrected(chart, correction)[0].patient_facts["years_since_cancer"].value

    source = Source("Condition/c", date=ago(5))
    assert years(Cancer(source, "extrathoracic", history_only=True)) == 12
    assert years(Cancer(source, "extrathoracic", Span(ago(5), ago(5)))) == 0


def test_a_corrected_age_goes_on_with_the_scans():
    chart, correction = chart_of(seen(0, 10)), Correction("age", recorded(70), scanned=ago(730))
    assert corrected(chart, correction)[0].patient_facts["age"].value == 72


def test_a_sign_stands_through_a_silent_scan_and_gives_way_to_one_that_speaks():
    first, correction = seen(100, 10), Correction("spiculated", recorded(True), ("a100",))
    for later, spiculated in ((seen(0, 10), True), (seen(0, 10, spiculated=False), False)):
        (nodule,) = corrected(chart_of(first), correction, later=chart_of(first, later))
        assert nodule.facts["spiculated"].value is spiculated


def test_a_fact_can_be_struck_out():
    chart = chart_of(seen(30, 10, suv_max=9))
    assert run(chart).nodules[0].headline == "herder"
    assert corrected(chart, Correction("suv_max", None, ("a30",)))[0].headline == "mayo"


def test_a_corrected_size_does_not_part_a_finding_from_its_reports_text():
    chart = chart_of(
        *(seen(30, size, name=f"c{size}") for size in (21, 5)),
        *(seen(30, size, name=f"t{size}", origin="text") for size in (21, 5)),
    )
    found = corrected(chart, Correction("long_axis_mm", recorded(12), ("c2130",)))
    assert [it.facts["long_axis_mm"].value for it in found] == [12, 5]


def test_confirming_a_reading_changes_the_assessment_and_not_the_next_scans():
    first = seen(100, 10, origin="text")
    chart, confirm = chart_of(first), Correction(findings=("a100",), act="confirm")
    (before,), (after,) = run(chart).nodules, corrected(chart, confirm)
    assert (before.from_text, after.from_text) == (True, False)
    assert digest("s", "p1", before, Policy()) != digest("s", "p1", after, Policy())
    assert corrected(chart, confirm, later=chart_of(first, seen(0, 10, origin="text")))[0].from_text


def test_a_rejected_nodule_goes_with_its_text_and_leaves_the_other_solitary():
    chart = chart_of(
        seen(30, 12, lobe="RUL"),
        seen(30, 9, name="b", lobe="LLL"),
        seen(30, 9, name="text", lobe="LLL", origin="text"),
    )
    (left,) = corrected(chart, Correction(findings=("b30",), act="reject"))
    assert (left.id, left.facts["nodule_count"].value, left.headline) == ("a30", 1, "mayo")


@pytest.mark.parametrize(
    "later", [(seen(100, 9), seen(0, 9)), (seen(100, 14, lobe="RUL"),)], ids=["scan", "amendment"]
)
def test_newer_evidence_brings_a_rejected_nodule_back(later):
    chart, reject = chart_of(seen(100, 9)), Correction(findings=("a100",), act="reject")
    assert corrected(chart, reject) == ()
    assert len(corrected(chart, reject, later=chart_of(*later))) == 1


def test_an_added_nodule_is_its_own_and_is_followed_on_later_scans():
    added = Correction(act="add", added=seen(60, 7, name="x", lobe="RUL"), links={"x60": "x60"})
    assert step(corrected(chart_of(), added)[0]) == ct(6, 12)
    assert len(corrected(chart_of(seen(200, 7, lobe="RUL")), added)) == 2
    assert corrected(chart_of(seen(0, 7, lobe="RUL")), added)[0].findings == ("x60", "a0")


def test_an_older_scan_from_elsewhere_can_prove_stability_and_keeps_the_id():
    links = {"x900": "a30", "a30": "a30"}
    added = Correction(act="add", added=seen(900, 10, name="x"), links=links)
    (nodule,) = corrected(chart_of(seen(30, 10)), added)
    assert (nodule.id, step(nodule)) == ("a30", NONE)


def test_linking_two_nodules_shows_growth():
    chart = chart_of(seen(120, 6, lobe="RML"), seen(30, 9, lobe="RLL", new=True))
    assert len(run(chart).nodules) == 2
    (nodule,) = corrected(chart, Correction(act="link", links={"a120": "a120", "a30": "a120"}))
    assert (nodule.facts["growth_mm"].value, value_of(nodule.facts, "new")) == (3, None)


def test_unlinking_removes_the_growth_and_the_reports_comparison():
    chart = chart_of(seen(120, 6, lobe="RLL"), seen(30, 9, lobe="RLL", prior_long_axis_mm=6))
    unlink = Correction(findings=("a30",), act="unlink", links={"a120": "a120", "a30": "a30"})
    found = corrected(chart, unlink)
    assert [(it.id, "growth_mm" in it.facts) for it in found] == [("a30", False), ("a120", False)]


CLOSE = Correction("closed", recorded("declined"), ("a100",), "close")


def statuses(chart, *corrections, later=None):
    assessment = run(later or chart, corrections=signed(chart, *corrections))
    return follow_up(assessment, Care(), (), NOON, Policy())


def test_closing_ends_follow_up_until_it_is_withdrawn_or_a_scan_describes_the_nodule():
    chart = chart_of(seen(100, 14))
    (status,) = statuses(chart, CLOSE)
    assert (status.state, status.why) == (
        "closed",
        "A clinician closed follow-up: the patient declines",
    )
    assert status.nodule.recommendation.notes == ("The guideline alone gives PET/CT",)
    assert not in_cancer_care([status])
    assert statuses(chart, CLOSE, Correction(act="withdraw", withdraws=1))[0].state == "overdue"
    assert statuses(chart, CLOSE, later=chart_of(seen(100, 14), seen(0, 14)))[0].open
    assert not statuses(chart, CLOSE, later=chart_of(seen(100, 14), seen(0)))[0].open


def test_closing_a_nodule_does_not_pass_the_radiologists_advice_to_another():
    verdict = {"reported_action": "biopsy"}
    chart = chart_of(seen(100, 14, verdict=verdict), seen(100, 4, name="b", verdict=verdict))
    assert {it.actions for it in statuses(chart, CLOSE)} == {("none",)}
