"""A site's own export, its ledger and its write-back."""

import asyncio
import datetime as dt
import os
import sqlite3
import time
from collections import Counter
from contextlib import closing

import pytest

from cds_service.assessing import assess_and_record
from cds_service.config import load_settings
from cds_service.ledger import Ledger
from mappings.fhir.reader import read_chart
from scoring.care import Shown
from scoring.chart import Correction
from scoring.facts import recorded
from tests import charts
from tests.cds_service.cohort.sweep.sweeping import TODAY, sweep, write_export
from tests.cds_service.hooks.records import dictated, smoker
from tests.rigs.bulk_ehr import BulkEhr, write_config

PAPER = charts.lions_prey_patient("p1", TODAY)
ERROR = {"resourceType": "OperationOutcome", "issue": [{"severity": "error", "code": "timeout"}]}


def at_site(folder, ehr, *options, source="north", day=None, **lines):
    return sweep(folder, source, "--config", write_config(folder, ehr, **lines), *options, day=day)


def kinds_in_ledger(folder):
    with closing(sqlite3.connect(folder / "ledger.db")) as connection:
        return Counter(kind for (kind,) in connection.execute("SELECT kind FROM records"))


def in_ledger(folder, job):
    with closing(Ledger.open(f"sqlite:///{folder}/ledger.db")) as ledger:
        return asyncio.run(ledger.for_patient("north", "p1", job, timeout=60))


def test_an_export_is_swept_into_the_ledger_and_freed(tmp_path, ehr):
    ehr.add(*PAPER, *smoker())
    swept = at_site(tmp_path, ehr)
    assert (swept.row["patient"], swept.row["complete"]) == ("p1", True)
    (nodule,) = in_ledger(tmp_path, lambda it: it.last_complete()).assessment.nodules
    assert round(nodule.scores["lions-prey"].probability, 3) == 0.816
    assert kinds_in_ledger(tmp_path) == {"evaluation": 1, "assessment": 1, "access": 1}
    assert (ehr.exports, ehr.count("DELETE"), ehr.count(r"patient=")) == (1, 1, 0)
    assert not ehr.all("RiskAssessment")
    assert not (tmp_path / "list.ndjson.work").exists()


def test_write_back_is_on_request_and_once(tmp_path, ehr):
    ehr.add(*PAPER)
    for _ in range(2):
        assert at_site(tmp_path, ehr, "--write-back").status == 0
        methods = [it["method"]["coding"][0]["code"] for it in ehr.all("RiskAssessment")]
        assert sorted(methods) == ["brock", "lions-prey"]
    refused = at_site(tmp_path, ehr, "--write-back", site="silent = true")
    assert (refused.status, ehr.exports) == (2, 2)


def test_write_back_that_fails_is_told_and_kept(tmp_path, ehr):
    ehr.add(*PAPER)
    ehr.fail("POST RiskAssessment", 503)
    swept = at_site(tmp_path, ehr, "--write-back")
    assert (swept.status, len(swept.rows)) == (1, 1)
    assert "still in the outbox: 1." in swept.said


def test_corrections_and_overrides_count(tmp_path, ehr):
    ehr.add(*PAPER)
    first = at_site(tmp_path, ehr).row
    now = dt.datetime.now(dt.UTC)

    def answer(book):
        book.record_correction(Correction("family_lung_cancer", recorded(True)), "dr", now)
        shown = Shown(first["nodule"], "dr", now, "warning", "a", "b", first["urgency"],
                      outcome="overridden", reason="declined")  # fmt: skip
        book.record_card("card", shown, hook="patient-view", hook_instance="1", card={})

    in_ledger(tmp_path, answer)
    second = at_site(tmp_path, ehr).row
    assert (first["held"], second["held"]) == (None, "declined")
    assert second["probability"] > first["probability"]

    before = kinds_in_ledger(tmp_path)
    earlier = at_site(tmp_path, ehr, day=TODAY - dt.timedelta(days=30)).row
    assert (earlier["description"][:5], earlier["held"]) == ("17 mm", None)
    assert kinds_in_ledger(tmp_path) == before


def test_a_nodule_that_the_chart_has_lost_is_withdrawn(tmp_path, ehr):
    ehr.add(*PAPER)
    at_site(tmp_path, ehr)
    ehr.resources = {"Patient/p1": ehr.resources["Patient/p1"]}
    assert at_site(tmp_path, ehr).rows == []
    assert kinds_in_ledger(tmp_path)["retirement"] == 1


@pytest.mark.parametrize("can_fetch", [True, False])
def test_an_old_export_does_not_supersede_what_a_hook_has_read_since(tmp_path, ehr, can_fetch):
    folder = write_export(tmp_path / "export", PAPER)
    os.utime(folder / "Patient.ndjson", (time.time() - 3600,) * 2)
    newer = [*PAPER, charts.family("p1")]
    ehr.add(*newer)
    config = write_config(tmp_path, ehr)
    if not can_fetch:
        config.write_text(config.read_text().replace("backend = ", "# "))
    (site,), now = load_settings(config).sites, dt.datetime.now(dt.UTC)

    def as_a_hook(book):
        book.record_access("dr", "patient-view", "ok", now)
        return assess_and_record(book, read_chart("p1", newer, as_of=TODAY), site, now)

    (nodule,) = in_ledger(tmp_path, as_a_hook).assessment.nodules
    row = sweep(tmp_path, folder, "--config", config, "--site", "north", day=None).row
    assert (row["probability"], row["complete"]) == (nodule.scores["brock"].probability, can_fetch)
    assert kinds_in_ledger(tmp_path)["assessment"] == 1


def test_text_behind_a_binary_is_fetched_with_patience(tmp_path, ehr):
    study, report = dictated(-10, "FINDINGS: A 12 mm solid nodule in the right upper lobe.")
    ehr.add(*smoker(), study, report | {"presentedForm": [{"url": "Binary/b1"}]})
    ehr.add(report["presentedForm"][0] | {"resourceType": "Binary", "id": "b1"})
    ehr.fail("GET Binary", 429, times=2, headers={"Retry-After": "0"})
    assert at_site(tmp_path, ehr).row["description"] == "12 mm solid RUL nodule"
    assert ehr.count("patient=") == 0

    ehr.fail("GET Binary", 500)
    swept = at_site(tmp_path, ehr)
    assert (swept.status, swept.rows[0]["complete"]) == (1, False)
    assert kinds_in_ledger(tmp_path)["retirement"] == 0


def test_what_oracle_health_cannot_export_is_searched_for(tmp_path, ehr):
    ehr.profile = "oracle"
    ehr.add(*PAPER, charts.family("p1"), *smoker())
    with BulkEhr().serve() as ehr.store:
        lacks = 'lacks = ["FamilyMemberHistory", "ServiceRequest"]'
        origin = ehr.store.base.removesuffix("/fhir")
        refused = at_site(tmp_path, ehr, bulk=lacks)
        assert (refused.status, ehr.store.requests) == (2, [])
        assert f"points to {origin};" in refused.said

        ehr.store.fail("signed/Patient", 403, times=1)  # the link has lapsed
        swept = at_site(tmp_path, ehr, bulk=f'{lacks}\norigins = ["{origin}"]')
    assert (swept.row["complete"], ehr.exports, "PARTIAL" in swept.said) == (True, 1, False)
    assert (ehr.count("FamilyMemberHistory.patient=p1"), ehr.count("patient=")) == (1, 2)
    facts = in_ledger(tmp_path, lambda it: it.last_complete()).assessment.facts
    assert facts["family_lung_cancer"].value is True


@pytest.mark.parametrize("kind", ["FamilyMemberHistory", "ServiceRequest"])
def test_a_search_that_fails_is_no_success(tmp_path, ehr, kind):
    ehr.add(*PAPER)
    ehr.fail(f"GET {kind}", 500)
    swept = at_site(tmp_path, ehr, bulk=f'lacks = ["{kind}"]')
    assert (swept.status, swept.rows[0]["complete"]) == (1, False)
    assert "the server did not complete: 1." in swept.said


def test_after_an_error_in_the_export_a_known_nodules_chart_is_read_afresh(tmp_path, ehr):
    ehr.add(*PAPER)
    ehr.outcomes = [ERROR]
    swept = at_site(tmp_path, ehr)
    assert (swept.status, swept.rows[0]["complete"], "PARTIAL" in swept.said) == (1, True, True)
    assert ehr.count("Condition.patient=p1") == 1


def test_passing_faults_cost_no_second_export(tmp_path, ehr):
    ehr.add(*PAPER)
    ehr.fail(r"\$export", 429, times=1, headers={"Retry-After": "0"})
    ehr.fail("bulk/status", 503, times=2)
    ehr.fail("bulk/status", 429, times=4, headers={"Retry-After": "Mon, 01 Jan 2001 00:00:00 GMT"})
    ehr.fail("bulk/files/Patient", 401, times=1)
    outage = ehr.fail("bulk/files/Observation", 500)
    stopped = at_site(tmp_path, ehr, bulk="connections = 1")
    assert (stopped.status, "Run this again to resume" in stopped.said) == (2, True)
    assert (tmp_path / "list.ndjson.work").stat().st_mode & 0o077 == 0
    outage.release()
    assert at_site(tmp_path, ehr).row["complete"]
    assert (ehr.exports, ehr.count("files/ImagingStudy")) == (1, 1)


def test_an_export_that_is_refused_or_has_expired_is_asked_for_on_the_next_run(tmp_path, ehr):
    ehr.add(*PAPER)
    ehr.fail(r"\$export", 429, times=1)
    assert "did not start the export: HTTP 429" in at_site(tmp_path, ehr).said
    ehr.fail("bulk/status", 404, times=1)
    assert "has expired" in at_site(tmp_path, ehr).said
    assert not (tmp_path / "list.ndjson.work").exists()
    assert (at_site(tmp_path, ehr).status, ehr.count(r"\$export")) == (0, 3)


def test_a_request_whose_answer_was_lost_is_not_repeated(tmp_path, ehr):
    ehr.add(*PAPER)
    ehr.fail(r"\$export", 504, times=1, after_handling=True)
    assert at_site(tmp_path, ehr).status == 2
    assert "the answer was lost" in at_site(tmp_path, ehr).said
    assert at_site(tmp_path, ehr, "--export-url", f"{ehr.base}/bulk/status/1").row["complete"]
    assert ehr.exports == 1


@pytest.mark.parametrize(
    ("options", "lines", "cause"),
    [
        ([], {"source": "south"}, "the sites are north"),
        ([], {"bulk": 'origins = ["http://files.example.invalid"]'}, "must use https"),
        ([], {"bulk": 'lacks = ["Order"]'}, "`lacks` must name"),
        (["--guideline", "bts-2015"], {}, "set by the site's configuration"),
        (["--write-back"], {"day": TODAY}, "records nothing"),
        (["--database", "nonsense"], {}, "URL"),
    ],
)
def test_a_mistake_is_named_before_any_export(tmp_path, ehr, options, lines, cause):
    swept = at_site(tmp_path, ehr, *options, **lines)
    assert (swept.status, cause in swept.said, ehr.requests) == (2, True, []), swept.said
