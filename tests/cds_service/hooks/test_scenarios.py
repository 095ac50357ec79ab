"""One call each: a chart, perhaps some draft orders, and the card that a clinician should see."""

from dataclasses import dataclass, field

import pytest

from tests import charts
from tests.cds_service.hooks.clinic import PATIENT, START
from tests.cds_service.hooks.records import (
    COLON_CANCER,
    EMBOLISM,
    LARGE,
    MEDIUM,
    SCREENING,
    SMALL,
    SPECK,
    diagnosis,
    dictated,
    done,
    draft,
    never_smoker,
    on,
    ordered,
    pet,
    scan,
    smoker,
)  # fmt: skip

pytestmark = pytest.mark.anyio


@dataclass
class Card:
    """`offers` are the starts of the suggestions' labels, all of them and in order."""

    indicator: str
    summary: str
    detail: str = ""
    offers: list[str] | None = None


@dataclass
class Scenario:
    name: str
    chart: list
    card: Card | None
    drafts: list = field(default_factory=list)
    site: dict = field(default_factory=dict)


def viewing(name, chart, card=None, **site):
    return Scenario(name, chart, card, [], site)


def ordering(name, chart, drafts, card=None, **site):
    return Scenario(name, chart, card, drafts, site)


BTS = {"guideline": "bts-2015"}
IN_ONCOLOGY = diagnosis(COLON_CANCER, -200) + done("chemotherapy", -20, status="in-progress")
SEEN = "FINDINGS: There is a {} mm solid nodule in the right upper lobe.\nIMPRESSION: {}"
OLD_LARGE = smoker() + scan(-60, 25, margin="spiculated")

# fmt: off
SCENARIOS = [
    # The advice
    viewing("no nodule", smoker() + dictated(-10, "FINDINGS: The lungs are clear.")),
    viewing("4 mm in a never-smoker", SPECK),
    viewing("4 mm in a heavy smoker: an optional CT does not interrupt", smoker() + scan(-10, 4),
            Card("info", "Optional chest CT at 12 months")),
    viewing("7 mm solid", SMALL,
            Card("warning", "Chest CT at 6–12 months, by 5 Jun 2027",
                 offers=["Order chest CT for 5 Dec 2026 to 5 Jun 2027"])),
    viewing("two of 7 mm", smoker() + scan(-10, 7, 7), Card("warning", "CT at 3–6 months")),
    viewing("9 mm at low risk", never_smoker("1990-01-01") + scan(-10, 9),
            Card("warning", "Chest CT at 3 months, by 5 Sep 2026")),
    viewing("12 mm at intermediate risk", MEDIUM,
            Card("warning", "12 mm solid RUL nodule: Mayo 24.2%", "PET/CT, due by 5 Jul 2026",
                 ["Order PET/CT by 5 Jul 2026"])),
    viewing("25 mm and spiculated", LARGE, Card("warning", "Mayo 82.6%", "biopsy, resection")),
    viewing("LIONS PREY's own example", charts.lions_prey_patient(PATIENT, START.date()),
            Card("warning", "LIONS PREY 81.6%", "tumour board")),
    viewing("avid on PET", smoker() + scan(-40, 12) + pet(-10, 12, 8), Card("warning", "Herder")),
    viewing("solid growth of 2 mm overrides a low risk",
            never_smoker() + scan(-200, 5) + scan(-10, 7),
            Card("warning", "PET/CT", "grown")),
    viewing("stable for two years", smoker() + scan(-800, 12) + scan(-10, 12)),
    viewing("smoking never recorded", smoker()[:1] + scan(-10, 12),
            Card("warning", "Mayo 12.6% to 24.2%", "not recorded")),
    viewing("a speck beside a likely cancer", smoker() + scan(-10, 25, 4),
            Card("warning", "25 mm solid RUL nodule: Mayo", "Also seen: 4 mm")),
    viewing("the smaller nodule has grown", smoker() + scan(-200, 8, 4) + scan(-10, 8, 7),
            Card("warning", "7 mm solid LLL")),
    viewing("a BTS site", SMALL, Card("warning", "Chest CT at 3 months", "BTS"), policy=BTS),
    viewing("found by screening", smoker() + scan(-10, 7, screening=True),
            Card("warning", "Lung-RADS 3", "at 6 months")),
    viewing("a screening patient's diagnostic CT",
            smoker() + scan(-100, 9, screening=True) + scan(-5, 9),
            Card("warning", "Lung-RADS 3")),
    viewing("the next annual screen", smoker() + scan(-10, 4, screening=True),
            Card("info", "Screening CT at 12 months")),
    viewing("the radiologist asks for more",
            never_smoker() + dictated(-10,
                 SEEN.format(4, "Follow-up CT in 6 months is recommended.")),
            Card("warning", "Chest CT at 6 months", "We follow the radiologist")),
    viewing("only the problem list names a nodule", smoker() + diagnosis("R91.1", -10),
            Card("info", "Its size is needed", offers=[])),
    # Beyond the guidelines
    viewing("aged 28", never_smoker("1998-01-01") + scan(-10, 9),
            Card("warning", "Specialist review", "under 35")),
    viewing("a child gets no probability", never_smoker("2016-01-01") + scan(-10, 9),
            Card("warning", "9 mm solid RUL nodule. Specialist review")),
    viewing("a kidney transplant", MEDIUM + diagnosis("Z94.0", -900),
            Card("warning", "Specialist review", "immunocompromised")),
    viewing("transplant aftercare", MEDIUM + diagnosis("Z48.22", -30)),
    viewing("colon cancer last year", MEDIUM + diagnosis(COLON_CANCER, -400),
            Card("warning", "Specialist review", "active cancer")),
    viewing("under chemotherapy", MEDIUM + IN_ONCOLOGY),
    viewing("a 45 mm mass", smoker() + scan(-10, 45), Card("warning", "mass")),
    viewing("a mass under chemotherapy", smoker() + scan(-10, 45) + IN_ONCOLOGY),
    viewing("known lung metastases", MEDIUM + diagnosis("C78.00", -100)),
    # Due and overdue
    viewing("PET on its last day", smoker() + scan(-30, 12),
            Card("warning", "PET/CT, by 15 Jun 2026")),
    viewing("PET a day late", smoker() + scan(-31, 12),
            Card("warning", "PET/CT overdue since 14 Jun 2026",
                 offers=["Order PET/CT by 15 Jul 2026"])),
    viewing("a CT 30 days past its window", smoker() + scan(-395, 7),
            Card("warning", "by 16 May 2026")),
    viewing("a CT 31 days past its window", smoker() + scan(-396, 7), Card("warning", "overdue")),
    viewing("an optional CT is never overdue", smoker() + scan(-500, 4)),
    viewing("a likely cancer, overdue", OLD_LARGE, Card("critical", "Biopsy overdue")),
    viewing("Lung-RADS 4B, overdue", smoker() + scan(-60, 16, screening=True),
            Card("critical", "4B")),
    viewing("a six-year-old finding", smoker() + scan(-2200, 12),
            Card("warning", "12 mm solid RUL nodule. Chest CT overdue", "CT now",
                 ["Order chest CT by 15 Jul 2026"])),
    viewing("a six-year-old speck", never_smoker() + scan(-2200, 4)),
    # What was ordered and done
    viewing("PET is ordered", MEDIUM + ordered("pet", -5)),
    viewing("a referral is ordered in its place", MEDIUM + ordered("referral", -5)),
    viewing("PET was ordered and cancelled", MEDIUM + ordered("pet", -5, status="revoked"),
            Card("warning", "PET/CT")),
    viewing("PET is ordered, and 30 days past due", smoker() + scan(-60, 12) + ordered("pet", -55)),
    viewing("PET is ordered, and 31 days past due", smoker() + scan(-61, 12) + ordered("pet", -55),
            Card("warning", "overdue", "but not done")),
    viewing("the CT is booked in its window", SMALL + ordered("ct", -5, 200)),
    viewing("the CT is booked early, on purpose", SMALL + ordered("ct", -5, 80)),
    viewing("the CT is booked a year late", SMALL + ordered("ct", -5, 720),
            Card("warning", "Chest CT")),
    viewing("a CT for embolism is no follow-up", SMALL + ordered("ct", -1, reason=EMBOLISM),
            Card("warning", "Chest CT")),
    viewing("the first scan's order was left open", SMALL + ordered("ct", -20),
            Card("warning", "Chest CT")),
    viewing("a later scan does not mention it", smoker() + scan(-450, 7) + scan(-100),
            Card("warning", "overdue", "does not describe this nodule")),
    viewing("a booked CT is no longer needed",
            smoker() + scan(-800, 7) + scan(-10, 7) + ordered("ct", -400, 100),
            Card("info", "No follow-up", "no longer needed")),
    viewing("one nodule is booked, and another was forgotten",
            smoker() + scan(-500, None, 7) + scan(-10, 9, composition="part-solid", solid_part_mm=3)
            + ordered("ct", -5, 100),
            Card("warning", "LLL nodule", "does not describe")),
    viewing("a biopsy last week awaits pathology", OLD_LARGE + done("biopsy", -6)),
    viewing("a nonspecific biopsy", OLD_LARGE + done("biopsy", -30),
            Card("warning", "Chest CT at 3 months, by 16 Aug 2026", "no specific diagnosis")),
    viewing("growth after a nonspecific biopsy",
            smoker() + scan(-150, 12) + done("biopsy", -120) + scan(-10, 15),
            Card("warning", "PET/CT")),
    viewing("avid on PET after a nonspecific biopsy",
            smoker() + scan(-150, 12) + done("biopsy", -120) + pet(-10, 12, 8),
            Card("warning", "Biopsy")),
    viewing("the tumour board met, and the biopsy is still owed", OLD_LARGE + done("board", -5),
            Card("warning", "Biopsy, by 10 Jul 2026", "took place")),
    # Closed
    viewing("resected", OLD_LARGE + done("resection", -20, "RUL")),
    viewing("another lobe was resected", OLD_LARGE + done("resection", -20, "LLL"),
            Card("critical", "Biopsy")),
    viewing("diagnosed as lung cancer", OLD_LARGE + diagnosis("C34.11", -20)),
    viewing("a speck beside a diagnosed cancer",
            smoker() + scan(-60, 25, 4) + diagnosis("C34.11", -20)),
    viewing("lung cancer was suspected and refuted",
            OLD_LARGE + diagnosis("C34.11", -20, verification="refuted"),
            Card("critical", "Biopsy")),
    viewing("resolved", smoker() + scan(-200, 12)
            + dictated(-10, "FINDINGS: The right upper lobe nodule has resolved.")),
    viewing("died", [*OLD_LARGE, charts.patient(PATIENT, deceasedDateTime=on(-3))]),
    viewing("in hospice", OLD_LARGE + ordered("hospice", -20, reason=None)),
    # Going live
    viewing("silent mode", OLD_LARGE, silent=True),
    viewing("scanned before go-live", OLD_LARGE, go_live="2026-06-01"),
    viewing("scanned on the day of go-live", MEDIUM, Card("warning", "PET/CT"),
            go_live="2026-06-05"),
    viewing("a new nodule is not hidden by one in the backlog",
            smoker() + scan(-60, None, 12) + scan(-10, 7), Card("warning", "nodule"),
            go_live="2026-06-01"),
    ordering("an order before go-live", SPECK, [draft("pet")], go_live="2026-07-01"),
    ordering("an order for a patient of the backlog", SPECK, [draft("pet")],
             Card("warning", "not needed"), go_live="2026-06-10"),
    ordering("an order in silent mode", SPECK, [draft("pet")], silent=True),
    # Orders that agree, or are none of our business
    ordering("a blood count", LARGE, [draft("blood count")]),
    ordering("PET where PET is advised", MEDIUM, [draft("pet")]),
    ordering("biopsy where PET is advised", MEDIUM, [draft("biopsy")]),
    ordering("bronchoscopy for a likely cancer", LARGE, [draft("bronchoscopy")]),
    ordering("PET for a likely cancer with a speck beside it", smoker() + scan(-10, 25, 4),
             [draft("pet")]),
    ordering("a CT in its window", SMALL, [draft("ct", 270)]),
    ordering("a CT together with the PET", MEDIUM, [draft("ct"), draft("pet")]),
    ordering("an optional CT", smoker() + scan(-10, 4), [draft("ct", 355)]),
    ordering("PET where the nodule may be 9 mm", smoker() + dictated(-10, SEEN.format("7-9", "")),
             [draft("pet")]),
    ordering("a referral for a speck", SPECK, [draft("referral")]),
    ordering("a CT for embolism", MEDIUM, [draft("ct", reason=EMBOLISM)]),
    ordering("a staging PET", SPECK, [draft("pet", reason=COLON_CANCER)]),
    ordering("PET for a speck in active cancer, at a BTS site",
             SPECK + diagnosis(COLON_CANCER, -100),
             [draft("pet")], policy=BTS),
    ordering("a screening CT with a speck", SPECK, [draft("screening", reason=SCREENING)]),
    ordering("a PET that gives no reason", SPECK, [draft("pet", reason=None)]),
    ordering("the PET that the radiologist advised",
             never_smoker() + dictated(-10, SEEN.format(7, "PET/CT is recommended.")),
             [draft("pet")]),
    ordering("a CT that is early for one nodule and overdue for another",
             smoker() + scan(-500, None, 7) + scan(-10, 9, composition="part-solid",
                  solid_part_mm=3),
             [draft("ct")]),
    ordering("the next CT of a series", SMALL + ordered("ct", -5, 200), [draft("ct", 600)]),
    ordering("a CT in hospice", LARGE + ordered("hospice", -5, reason=None), [draft("ct", 365)]),
    ordering("a patient without a nodule", smoker(), [draft("pet")]),
    # Too much
    ordering("PET for 4 mm", SPECK, [draft("pet")],
             Card("warning", "PET/CT is not needed", offers=["Remove the draft order for PET/CT"])),
    ordering("biopsy for 4 mm", SPECK, [draft("biopsy")], Card("warning", "Biopsy is not needed")),
    ordering("a CT where no follow-up is needed", SPECK, [draft("ct", 365)],
             Card("warning", "Chest CT is not needed", offers=["Remove"])),
    ordering("resection for 7 mm", SMALL, [draft("resection")],
             Card("warning", "Resection is not needed", offers=["Remove", "Order chest CT"])),
    ordering("a CT ten days after the last", SMALL, [draft("ct")],
             Card("warning", "Chest CT is too early", "not due before 5 Dec 2026",
                  ["Remove", "Order chest CT"])),
    ordering("a second order for the same PET", MEDIUM + ordered("pet", -5), [draft("pet")],
             Card("warning", "PET/CT is already ordered", "10 Jun 2026", ["Remove"])),
    ordering("a second PET in a month", smoker() + scan(-40, 12) + pet(-10, 12, 8), [draft("pet")],
             Card("warning", "repeats a recent scan")),
    # Too little
    ordering("a 12-month CT for a likely cancer", LARGE, [draft("ct", 365)],
             Card("warning", "Chest CT is not enough", offers=["Remove", "Order biopsy"])),
    ordering("a CT for a likely cancer that is overdue", OLD_LARGE, [draft("ct", 90)],
             Card("critical", "is not enough")),
    ordering("a CT in two years for 7 mm", SMALL, [draft("ct", 730)],
             Card("warning", "Chest CT is too late", offers=["Remove", "Order chest CT"])),
    ordering("PET in six months", MEDIUM, [draft("pet", 180)],
             Card("warning", "PET/CT is too late")),
    ordering("annual screening in place of work-up", smoker() + scan(-10, 16, screening=True),
             [draft("screening", 355, SCREENING)], Card("warning", "Screening CT is too late")),
]
# fmt: on


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda it: it.name)
async def test_scenario(clinic_with, scenario):
    clinic = await clinic_with(scenario.chart, **scenario.site)
    if scenario.drafts:
        hooks = ("order-select", "order-sign")
        cards = [await clinic.order(*scenario.drafts, hook=hook) for hook in hooks]
    else:
        cards = [await clinic.view()]
    expected = scenario.card
    for card in cards:
        if expected is None:
            assert card is None, card["summary"]
            continue
        assert card is not None
        assert expected.summary in card["summary"]
        assert expected.detail in card["detail"]
        assert card["indicator"] == expected.indicator
        if expected.offers is not None:
            labels = [it["label"] for it in card.get("suggestions", [])]
            assert len(labels) == len(expected.offers), labels
            assert all(map(str.startswith, labels, expected.offers)), labels
