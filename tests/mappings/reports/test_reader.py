"""The reader's conventions, each on the shortest text that shows it."""

import datetime as dt

import pytest

from mappings.reports.reader import MOST_CHARACTERS, read_report
from scoring.facts import Source

SOURCE = Source("DiagnosticReport/r1", "2", dt.date(2024, 6, 20))
RIGHT = ("RUL", "RML", "RLL")
UNKNOWN = ()


def plain(facts):
    """A recorded fact as its value, and an unknown one as the tuple that narrows it."""
    return {name: it.within if it.value is None else it.value for name, it in facts.items()}


def nodules(text):
    return [plain(facts) for facts in read_report(text, SOURCE).nodules]


def test_states_only_what_the_text_states():
    assert nodules("Lingular nodule, 1.2 x 0.9 cm, without spiculation.") == [
        {"lobe": "lingula", "long_axis_mm": 12, "short_axis_mm": 9, "spiculated": False}
    ]


def test_each_fact_quotes_its_own_sentence():
    reading = read_report("A nodule is in the\nlingula. It measures 7 mm.", SOURCE)
    (facts,) = reading.nodules
    assert facts["lobe"].sources == (
        Source("DiagnosticReport/r1", "2", SOURCE.date, "A nodule is in the lingula."),
    )
    assert facts["long_axis_mm"].sources[0].quote == "It measures 7 mm."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sub-5 mm lung nodule.", {"long_axis_mm": (0.5, 4.9)}),
        ("Lung nodule, 4 mm or less.", {"long_axis_mm": (0.5, 4)}),
        ("Tiny lung nodule.", {"long_axis_mm": (0.5, 5.9)}),
        ("A micronodule in the lingula.", {"long_axis_mm": (0.5, 5.9)}),
        ("Lung nodule of 5-6 mm.", {"long_axis_mm": (5, 6)}),
        ("Lung nodules up to 7 mm.", {"long_axis_mm": 7, "nodule_count": (2, 10)}),
        ("Three 4 mm lung nodules.", {"long_axis_mm": 4, "nodule_count": 3}),
        ("Several lung nodules, including a 6 mm RLL nodule.", {"nodule_count": (2, 10)}),
        ("A 3.9 x 3.1 mass in the lingula.", {"long_axis_mm": UNKNOWN}),
        ("A lung nodule of 7000 mm.", {"long_axis_mm": UNKNOWN}),
        ("RLL nodule, 8 x 12 x 10 mm.", {"long_axis_mm": 12, "short_axis_mm": 10}),
        ("RLL nodule, 1.1 cm x 7 mm.", {"long_axis_mm": 11, "short_axis_mm": 7}),
        ("RLL nodule of 0.25 mL.", {"volume_mm3": 250}),
        ("RLL nodule. Volume 310 mm3.", {"volume_mm3": 310}),
        ("RLL nodule, image 4, 9 mm.", {"long_axis_mm": 9}),
        ("A 6 mm RLL nodule with a 9 mm solid component.", {"solid_part_mm": UNKNOWN}),
        ("CT without contrast shows a 9 mm RLL nodule.", {"long_axis_mm": 9}),
        ("No old scan is at hand to judge a 9 mm RLL nodule.", {"long_axis_mm": 9}),
        ("Lungs: 5 mm nodule just above the diaphragm.", {"long_axis_mm": 5}),
        ("Lungs: With known renal cancer, there is a 7 mm nodule.", {"long_axis_mm": 7}),
        ("RUL nodule 7 x 5 mm, mean 6 mm, was 5 x 3 mm.", {"prior_long_axis_mm": 5}),
        ("RUL nodule 9 mm, was 7 mm on 2024-05-21, 5 mm in 2020.", {"days_since_prior": 30}),
        ("Possible 5 mm RLL nodule.", {"long_axis_mm": (0.5, 5)}),
        ("A 5 mm RLL nodule versus vessel.", {"long_axis_mm": (0.5, 5)}),
        ("A 5 mm nodule in the right lung.", {"lobe": RIGHT}),
        ("A 5 mm upper lobe nodule.", {"lobe": ("RUL", "LUL")}),
        ("A 9 mm RUL nodule, possibly spiculated.", {"spiculated": UNKNOWN}),
        ("A 9 mm irregular RUL nodule.", {"spiculated": UNKNOWN}),
        ("A 9 mm subsolid RUL nodule.", {"composition": ("part-solid", "ground-glass")}),
        ("A 9 mm subsolid RUL nodule with no solid component.", {"composition": "ground-glass"}),
        ("A 9 mm RUL nodule with eccentric calcification.", {"calcification": "other"}),
        ("A 9 mm RUL nodule with laminated calcification.", {"calcification": "benign"}),
        ("A 9 mm RUL nodule is not calcified, with spiculated edges.", {"spiculated": True}),
        ("A 9 mm RUL nodule without fat, spiculation or lobulation.", {"spiculated": False}),
        ("An FDG-avid 9 mm RUL nodule.", {"fdg_uptake": ("faint", "moderate", "intense")}),
        ("No growth of the 9 mm RUL nodule.", {"reported_change": "unchanged", "long_axis_mm": 9}),
        ("The 9 mm RUL nodule has resolved.", {"resolved": True, "lobe": "RUL"}),
        ("The 9 mm RUL nodule has almost resolved.", {"resolved": False}),
        ("The RUL nodule grew from 6 to 8 mm.", {"prior_long_axis_mm": 6, "long_axis_mm": 8}),
        ("RUL nodule, 8 mm, 6 mm on 21 May 2024.", {"days_since_prior": 30}),
        # 4 March or 3 April.
        ("RUL nodule, 8 mm, previously 6 mm on 03/04/2024.", {"days_since_prior": (78, 108)}),
        # From 31 December 2023, the latest day that it can mean.
        ("8 mm RUL nodule, stable since 2023.", {"prior_long_axis_mm": 8, "days_since_prior": 172}),
        ("Findings: 8 mm RUL nodule.\nImpression: 8 cm RUL nodule.", {"long_axis_mm": (8, 80)}),
        ("Findings: 8 mm RUL nodule.\nImpression: 8 mm LUL nodule.", {"lobe": ("RUL", "LUL")}),
        ('Findings: 8 mm RUL nodule.\nAddendum: "8 mm" should read "18 mm".', {"long_axis_mm": 18}),
    ],
)
def test_one_lesion(text, expected):
    (facts,) = nodules(text)
    assert {name: facts.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    "text",
    [
        "Comparison: 2021-01-15\nFindings: Stable 8 mm RUL nodule.",
        "Comparison: 2021-01-15 and 2023-01-15\nFindings: 8 mm RUL nodule, previously 6 mm.",
        "13 mm RLL nodule (previously 10 mm, and 8 mm in 2021).",
        "Stable 8 mm RUL nodule; follow up in 6 months.",
    ],
)
def test_an_interval_is_never_guessed(text):
    (facts,) = nodules(text)
    assert "days_since_prior" not in facts


@pytest.mark.parametrize(
    "sentence",
    [
        "Dense calcification of the mitral annulus.",
        "Scattered ground-glass attenuation in both lungs is new.",
        "Bronchomalacia with a 4 mm lumen.",
        "The spleen is enlarged. It measures 15 cm.",
    ],
)
def test_a_sentence_about_something_else_leaves_the_nodule_alone(sentence):
    assert nodules(f"A 6 mm RUL nodule. {sentence}") == [{"lobe": "RUL", "long_axis_mm": 6}]


@pytest.mark.parametrize(
    "text",
    [
        "Calcified granuloma in the lingula.",
        "Lung nodules: None.",
        "No acute cardiopulmonary abnormality identified.",
        "The scan does not show a lung nodule.",
        "CT CHEST NODULE FOLLOW UP\nThe lungs are clear.",
        "Referred with a 9 mm lung nodule.\nFindings: The lungs are clear.",
        "Status post resection of a 12 mm RUL nodule.",
        "The thyroid contains a 9 mm nodule.",
        "Findings: 8 mm RUL nodule.\nAddendum: There is no nodule in the right upper lobe.",
    ],
)
def test_no_lesion(text):
    reading = read_report(text, SOURCE)
    assert (reading.nodules, reading.unread) == ((), None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Advise CT in 6-12 months.", {"reported_action": "ct", "reported_months": (6, 12)}),
        (
            "Lung nodule; repeat CT in three months.",
            {"reported_action": "ct", "reported_months": 3},
        ),
        ("The aortic aneurysm needs a follow-up CT in 6 months.", {}),
        ("Biopsy of the lung nodule is not recommended.", {}),
        ("Hilar lymph nodes are not enlarged.", {"adenopathy": False}),
        ("There is axillary adenopathy.", {}),
        (
            "Lung-RADS 2 (previously Lung-RADS 3).",
            {"reported_category": "2", "setting": "screening"},
        ),
    ],
)
def test_exam_facts(text, expected):
    assert plain(read_report(text, SOURCE).exam_facts) == expected


def test_emphysema_counts_only_if_it_is_seen_in_the_lung():
    text = "History: emphysema.\nFindings: There is subcutaneous emphysema."
    assert read_report(text, SOURCE).patient_facts == {}


@pytest.mark.parametrize(
    ("written", "date"), [("23/04/2024", dt.date(2024, 4, 23)), ("03/04/2024", None)]
)
def test_the_header_dates_an_undated_report_if_it_is_unambiguous(written, date):
    reading = read_report(f"Exam date: {written}\nFindings: 5 mm RUL nodule.", Source("file"))
    assert reading.date == reading.nodules[0]["lobe"].sources[0].date == date


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "empty"),
        ("Nodulo polmonare di 8 mm nel lobo superiore destro.", "not in English"),
        ("No nodule. " * (MOST_CHARACTERS // 10), "longer than"),
        ("A 5 mm RUL nodule. " * 101, "over 100 lesions"),
    ],
    ids=["empty", "Italian", "long", "crowded"],
)
def test_unread_reports_give_their_cause(text, cause):
    reading = read_report(text, SOURCE)
    assert cause in reading.unread
    assert not reading.nodules
