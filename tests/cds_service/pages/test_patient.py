"""What the patient's page shows, and its what-if."""

import json
from collections import OrderedDict

import pytest

from cds_service.pages import view
from mappings.fhir.person import Person, read_person
from tests import charts
from tests.cds_service.hooks.clinic import COLLEAGUE, PATIENT, START
from tests.cds_service.hooks.records import MEDIUM, dictated, ordered, scan, smoker
from tests.cds_service.pages.ward import REPORT, fitted_site, many_nodules, mayo, measured


def test_the_papers_patient_has_the_decision_and_all_of_its_basis(ward_with):
    tab = ward_with(charts.lions_prey_patient(PATIENT, START.date())).tab()
    decision = tab.words("#decision")
    for told in ("21 mm part-solid RUL", "81.6% LIONS PREY", "PET/CT Due by 8 Jul 2026"):
        assert told in decision
    assert "has grown, which the headline risk does not count" in decision
    assert "17 mm 9 Mar 2026 21 mm 8 Jun 2026" in tab.words(".growth")
    # Schwartz: 91.3 × ln 2 / (3 × ln(21 / 17))
    assert "by diameters100 days" in tab.words(".figures")
    assert "Herder Does not apply. No PET/CT." in tab.words(".model")
    states = [tab.words(f"#state-{it}") for it in ("smoking", "emphysema", "solid_part_mm")]
    assert states == ["Result, 9 Mar 2026", "Assumed no", "Unknown"]
    assert "The spot has grown" in tab.follow("Patient sheet").words("main")


def test_the_missing_input_that_matters_is_first_and_answering_it_ends_the_range(ward_with):
    tab = ward_with([charts.patient(PATIENT, "1981-01-01"), *scan(-10, 9)]).tab()
    assert tab.page.css_first(".field").id == "field-smoking"
    assert f"{mayo(45, 9, smoked=False)} to {mayo(45, 9)}" in tab.words(".headline")
    assert tab.submit(smoking="never").words(".headline b") == mayo(45, 9, smoked=False)
    assert "ever smoked" not in tab.words("#decision")


def test_a_chart_past_the_limit_is_explained_on_a_page(ward_with):
    tab = ward_with(many_nodules(3), limits={"findings": 2}).tab()
    assert (tab.status, "Review this patient's nodules" in tab.words(".message")) == (413, True)


def test_a_what_if_stores_nothing_asks_nothing_of_the_ehr_and_says_what_it_is(ward_with):
    ward = ward_with(MEDIUM)
    tab = ward.tab()
    before = ward.ledger(lambda book: book.chain.length), ward.ehr.count()
    tab.submit(long_axis_mm="2 cm", spiculated="yes")
    assert tab.words(".headline b") == mayo(66, 20, spiculated=True)
    assert f"On record: {mayo(66, 12)}" in tab.words("#brief")
    assert tab.words("#state-long_axis_mm") == "Changed was 12 mm"
    assert tab.words("#note").startswith("What-if")
    assert (ward.ledger(lambda book: book.chain.length), ward.ehr.count()) == before


def test_a_what_if_works_on_another_replica_and_tells_of_news(ward_with, monkeypatch):
    first, second = ward_with(MEDIUM), ward_with(MEDIUM)
    tab = first.tab()
    first.tab(COLLEAGUE).save(age="70")
    tab.http = second.http
    monkeypatch.setattr(view, "_kept", OrderedDict())  # the two share this process
    assert tab.submit(spiculated="yes").words(".headline b") == mayo(70, 12, spiculated=True)
    assert f"{COLLEAGUE} saved a correction" in tab.words("#outcome")


def test_a_mistake_gives_no_result_and_nothing_to_sign(ward_with):
    tab = ward_with(MEDIUM).tab().submit(short_axis_mm="15")
    assert "Short axis is more than the nodule's size" in tab.words("#decision")
    assert not tab.page.css(".risk, .model, #signing button")


def test_a_text_finding_shows_its_sentence_and_opens_the_report_at_it(ward_with):
    tab = ward_with(smoker() + dictated(-10, REPORT)).tab()
    sentence = "14 x 11 mm spiculated solid nodule in the left upper lobe"
    assert sentence in tab.words("blockquote mark")
    assert "Long axis: 14 mm" in tab.words("blockquote small")
    tab.follow("Open the report of 5 Jun 2026")
    assert sentence in tab.words(".report mark")
    assert "The heart" in tab.words(".report") and "The heart" not in tab.words("mark")


def test_many_nodules_are_folded_and_the_cards_nodule_comes_first(ward_with):
    ward = ward_with(many_nodules(12))
    tab = ward.tab()
    assert tab.words("#decision h2") == "13 mm solid RUL nodule"
    assert [len(tab.page.css(it)) for it in ("nav > .nodules a", "details .nodules a")] == [4, 12]
    assert "and 7 more" in tab.follow("Tumour-board summary").words("main")
    named = ward.tab(nodule=ward.ledger(lambda it: it.last_complete()).assessment.nodules[-1].id)
    assert named.words("#decision h2").startswith("3 mm")
    assert named.words("nav > .nodules [aria-current]").startswith("3 mm")
    assert not any(PATIENT in it.attrs["href"] for it in named.page.css("a"))


def test_an_order_shows_as_in_hand(ward_with):
    step = ward_with(MEDIUM + ordered("pet", -2)).tab().words(".step")
    assert "In hand" in step and "PET/CT was ordered on 13 Jun 2026" in step


def test_a_chart_that_cannot_be_read_is_not_called_free_of_nodules(ward_with):
    ward = ward_with(smoker())
    assert ward.tab().words(".empty h2") == "No lung nodule is on record"
    ward.ehr.fail("Observation", 403)
    assert "does not rule one out" in ward.tab().words(".empty")


def test_after_a_failed_read_the_last_assessment_is_dated_everywhere_and_locked(ward_with):
    ward = ward_with(MEDIUM)
    before = ward.tab()
    ward.wait(3)
    ward.ehr.fail("Observation", 403)
    tab, dated = ward.tab(), "last complete assessment, of 15 Jun 2026"
    assert tab.words(".headline b") == mayo(66, 12)
    assert dated in tab.words(".unread") and dated in tab.words("#note")
    assert tab.page.css("fieldset[disabled]") and not tab.page.css("#acts")
    assert dated in tab.follow("Tumour-board summary").words("main")
    assert "could not be read completely" in before.save(age="70").words("#outcome")
    assert ward.corrections() == ()


def test_without_a_model_file_there_are_measurements_and_odds_ratios_but_no_risk(ward_with):
    tab = ward_with(MEDIUM + measured(-10, measured_long_axis_mm=12.4, lung_volume_l=5.1)).tab()
    assert "12.4 mm" in tab.words("#measured") and "5.1 L" in tab.words("#measured")
    assert tab.words("#decision h2").startswith("12 mm")
    assert "1.16 (1.13 to 1.19)" in tab.words("#unfitted")  # the Geospatial paper's, for diameter
    assert "%" not in tab.words("#unfitted td")


def test_a_sites_own_models_show_like_any_other(ward_with, tmp_path):
    resources, files = fitted_site(tmp_path, label="<i>Cancer</i>")
    tab = ward_with(resources, model_files=files).tab()
    assert "50.0% Geospatial" in tab.words("#decision")
    assert "recalibrated" in tab.words(".headline")
    assert "<i>Cancer</i>" in tab.words(".model")
    assert "Geospatial" not in tab.words("#unfitted") and "LIBRA" in tab.words("#unfitted")
    assert "Geospatial Test 50.0%" in tab.follow("Tumour-board summary").words("main")


@pytest.mark.parametrize("path", ["/nodules/none/board", "{here}/other", "{here}/reports/none"])
def test_an_address_that_names_nothing_says_so(ward_with, path):
    tab = ward_with(MEDIUM).tab()
    here = tab.form()[0].removeprefix(tab.entry.path)
    assert tab.go(tab.entry.path + path.format(here=here)).status == 404
    assert tab.follow("Back to the patient").status == 200


RECORD_NUMBER = {"type": charts.concept(f"{charts.HL7}/v2-0203", "MR"), "value": "0042"}
NAMES = [{"use": "maiden", "family": "Old"}, {"use": "official", "given": ["Ann"], "family": "New"}]


@pytest.mark.parametrize(
    ("resource", "person"),
    [
        (
            {"name": NAMES, "birthDate": "1960-06-01", "identifier": [{}, RECORD_NUMBER]},
            Person("Ann New", "born 1 Jun 1960 · MRN 0042"),
        ),
        ({"name": [{"text": "A"}], "birthDate": "1960"}, Person("A", "born 1960 · id p1")),
        ({"name": "not a list"}, Person("Patient p1")),
    ],
)
def test_the_banner_says_who_it_is(resource, person):
    assert read_person("p1", json.dumps(resource).encode()) == person
