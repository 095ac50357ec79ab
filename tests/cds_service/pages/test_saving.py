"""Each signed act, and what it does to the ledger, the EHR and later cards."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from cds_service.pages import form
from scoring.vocabulary import INPUTS
from tests import charts
from tests.cds_service.hooks.clinic import COLLEAGUE, DOCTOR, PATIENT, START
from tests.cds_service.hooks.records import MEDIUM, dictated, on, scan, smoker
from tests.cds_service.pages.ward import REPORT, many_nodules, mayo

WRITING = {"write_back": "risk-assessment"}
GROWN = smoker() + scan(-200, 9) + scan(-10, 12)


def test_a_save_is_signed_makes_the_risk_final_and_holds_until_newer_evidence(ward_with):
    ward = ward_with(smoker() + dictated(-10, REPORT), **WRITING)
    assert mayo(66, 12.5, spiculated=True) in ward.card()
    assert [it["status"] for it in ward.written()] == ["preliminary"]

    tab = ward.tab().save(spiculated="no", pack_years="55")
    assert tab.words("#outcome").startswith("Saved")
    assert tab.words("#state-spiculated") == "Correction 2, 15 Jun 2026"
    assert {(it.by, it.on) for it in ward.corrections()} == {(DOCTOR, START.date())}
    assert mayo(66, 12.5, spiculated=True) in tab.words("#earlier")
    old, new = ward.written()
    assert "Do not act on it" in old["note"][0]["text"] and old["status"] != "final"
    assert new["status"] == "final"
    assert f"{new['prediction'][0]['probabilityDecimal']}%" == mayo(66, 12.5)
    ward.wait(5)
    assert mayo(66, 12.5) in ward.card()

    ward.ehr.add(*dictated(4, REPORT), charts.pack_years(PATIENT, 60, on(3)))
    assert mayo(66, 12.5, spiculated=True) in ward.card()
    tab = ward.tab()
    assert tab.form()[1]["pack_years"] == "60"
    assert "Pack-years was set to 55 Overtaken" in tab.words("#corrections")


def test_a_reading_or_an_assumption_can_be_confirmed_as_it_is(ward_with):
    ward = ward_with(smoker() + dictated(-10, REPORT), **WRITING)
    tab = ward.tab()
    assert tab.words("#signing button") == "Confirm the reading"
    assert not tab.save().page.css("#signing button")
    assert ward.written()[-1]["status"] == "final"
    assert tab.save(cancer_history="no").words("#state-cancer_history").startswith("Correction 2")


def test_a_nodule_is_added_and_the_addition_withdrawn(ward_with):
    ward = ward_with(smoker())
    tab = ward.tab().act("add", date=on(-5), long_axis_mm="15", lobe="RUL", composition="solid")
    assert tab.words("#decision h2") == "15 mm solid RUL nodule"
    assert mayo(66, 15) in ward.card()
    assert tab.submit("#corrections form", choice="1").page.css(".empty")
    assert ward.card() is None


def test_a_rejected_nodule_is_withdrawn_from_the_ehr_and_the_other_is_shown(ward_with):
    ward = ward_with(smoker() + scan(-10, 14, 4), **WRITING)
    tab = ward.tab()
    ward.written()
    assert tab.act("reject", comment="A rib").words("#decision h2") == "4 mm solid LLL nodule"
    (gone,) = (it for it in ward.written() if "14 mm" in it["code"]["text"])
    assert gone["status"] == "entered-in-error"
    assert "14 mm" not in (ward.card() or "")


def test_scans_are_unlinked_and_linked_again(ward_with):
    tab = ward_with(GROWN).tab()
    assert "has grown" in tab.words(".step")
    tab.act("unlink", "5 Jun 2026")
    assert len(tab.page.css(".nodules a")) == 2
    assert not tab.follow("12 mm").page.css(".growth")
    tab.act("link", "9 mm")
    assert "has grown" in tab.words(".step") and not tab.page.css(".nodules")


def test_an_earlier_size_is_corrected(ward_with):
    tab = ward_with(GROWN).tab().act("resize", "27 Nov 2025", long_axis_mm="12")
    assert tab.words(".growth .size") == "12 mm 12 mm"
    assert "scan of 27 Nov 2025" in tab.words("#corrections")
    assert "has grown" not in tab.words("#decision")


def test_a_corrected_size_or_lobe_does_not_split_the_nodule(ward_with):
    tab = ward_with(GROWN).tab().save(long_axis_mm="3", lobe="LLL")
    assert tab.words(".growth .size") == "9 mm 3 mm" and not tab.page.css(".nodules")


def test_a_scan_done_elsewhere_can_end_follow_up(ward_with):
    ward = ward_with(MEDIUM)
    tab = ward.tab().act("scan", date=on(-900), long_axis_mm="12", comment="St Elsewhere")
    assert tab.words(".action") == "No follow-up"
    assert ward.card() is None


def test_closing_stops_cards_until_it_is_reopened_or_a_new_scan_comes(ward_with):
    ward = ward_with(MEDIUM)
    tab = ward.tab().act("close", "declines")
    assert "the patient declines" in tab.words(".step") and ward.card() is None
    assert not ward.tab().follow("Patient sheet").page.css(".crowd")
    assert tab.act("reopen").words(".action") == "PET/CT" and ward.card()
    tab.act("close", "declines")
    ward.wait(100)
    ward.ehr.add(*scan(99, 16))
    assert "16 mm" in ward.card()


def test_what_cannot_be_saved_says_why_and_keeps_what_was_typed(ward_with):
    ward = ward_with(MEDIUM)
    tab = ward.tab()
    for act, typed, why in (
        ("scan", {"date": on(9), "long_axis_mm": "9"}, "cannot be in the future"),
        ("scan", {"date": on(-10), "long_axis_mm": "9"}, "already has a scan on that day"),
        ("add", {"date": on(-3), "long_axis_mm": "900"}, "Long axis must be"),
        ("add", {"date": on(-3), "long_axis_mm": ""}, "Give the long axis"),
        ("reject", {}, "Say why"),
        ("close", {"choice": "other"}, "Give the reason"),
        ("close", {"choice": "benign", "comment": "x" * 301}, "300 characters"),
    ):
        assert tab.act(act, **typed).status == 422
        assert why in tab.words("#outcome")
        assert tab.form(f"#act-{act}[open] form")[1].items() >= typed.items()
    for typed in ({}, {"age": "560"}):
        assert tab.save(**typed).status == 422
    assert tab.submit(act="erase").status == 422
    assert ward.corrections() == ()


def test_a_save_over_a_newer_one_is_caught_and_can_be_repeated(ward_with):
    ward = ward_with(MEDIUM)
    mine = ward.tab()
    ward.tab(COLLEAGUE).save(age="70")
    assert mine.save(spiculated="yes").status == 409
    assert f"{COLLEAGUE} saved a correction" in mine.words("#outcome")
    assert len(ward.corrections()) == 1
    assert mine.save().words(".headline b") == mayo(70, 12, spiculated=True)


def test_a_save_over_a_newer_scan_is_caught(ward_with):
    ward = ward_with(MEDIUM)
    tab = ward.tab()
    ward.ehr.add(*scan(-1, 16))
    assert tab.act("close", "benign").status == 409
    assert "The chart has changed" in tab.words("#outcome") and ward.corrections() == ()


def test_of_saves_at_the_same_moment_one_wins(ward_with):
    ward = ward_with(MEDIUM)
    tabs = [ward.tab() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        statuses = pool.map(lambda it: it.save(age=str(50 + tabs.index(it))).status, tabs)
    assert sorted(statuses) == [200, 409, 409, 409]
    assert len(ward.corrections()) == 1


def test_a_save_needs_this_sessions_cookie_and_token_and_cannot_choose_its_author(ward_with):
    ward = ward_with(MEDIUM)
    tab, other = ward.tab(), ward.session(COLLEAGUE)
    path, values = tab.form()
    values |= {"act": "save", "age": "70", "by": COLLEAGUE, "user": COLLEAGUE}
    for csrf, headers in (
        ("", tab.entry.headers),
        (other.csrf, tab.entry.headers),
        (tab.entry.csrf, {}),
        (other.csrf, other.headers),
        (tab.entry.csrf, tab.entry.headers | {"sec-fetch-site": "cross-site"}),
    ):
        response = ward.http.post(path, data=values | {"csrf": csrf}, headers=headers)
        assert response.status_code == 403 and "Synthetic" not in response.text
    assert ward.corrections() == ()
    ward.http.post(path, data=values, headers=tab.entry.headers)
    assert [it.by for it in ward.corrections()] == [DOCTOR]


@pytest.mark.parametrize(
    "resources",
    [GROWN, [charts.patient(PATIENT), *dictated(-10, REPORT)], many_nodules(3)],
    ids=["coded", "text", "several"],
)
def test_whatever_is_tried_is_what_is_saved(ward_with, resources):
    tab, chance, saved = ward_with(resources).tab(), random.Random(6), 0

    def anything(name):
        spec = INPUTS[name]
        if spec.kind in ("flag", "choice"):
            return chance.choice(form.options(name))[0]
        return chance.choice([*map(str, spec.probes), "5", "", form.UNKNOWN])

    for _ in range(25):
        names = chance.sample([it.id.removeprefix("field-") for it in tab.page.css(".field")], 2)
        tab.submit(**{name: anything(name) for name in names})
        assert tab.status == 200
        if not tab.page.css(".what-if"):
            tab.go(tab.form()[0])
            continue
        tried = tab.words("#decision h2, .verdict, .model")
        assert tab.save().words("#outcome").startswith("Saved"), names
        assert tab.words("#decision h2, .verdict, .model") == tried, names
        saved += 1
    assert saved > 10
