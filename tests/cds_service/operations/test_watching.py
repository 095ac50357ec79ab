"""Metrics, alerts and the log."""

import json
import logging
import os
import re
from pathlib import Path

import pytest
import yaml
from prometheus_client import REGISTRY
from prometheus_client.parser import text_string_to_metric_families

from cds_service.config.limits import Limits
from cds_service.monitoring import logs
from tests import charts
from tests.cds_service.hooks.clinic import KEY, PATIENT, VIEW
from tests.cds_service.hooks.records import MEDIUM, on

pytestmark = pytest.mark.anyio
ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/operations.md").read_text()
[GROUP] = yaml.safe_load((ROOT / "helm/nodule-cds/files/alerts.yaml").read_text())["groups"]


async def scrape(clinic):
    response = await clinic.http.get("/metrics")
    assert PATIENT not in response.text
    return [it for family in text_string_to_metric_families(response.text) for it in family.samples]


def total(samples, name, **labels):
    named = (it for it in samples if it.name == f"nodule_cds_{name}")
    return sum(it.value for it in named if labels.items() <= it.labels.items())


async def test_the_metrics_count_what_happened_and_have_all_that_the_alerts_name(clinic_with):
    local = charts.condition(PATIENT, "77", system="urn:site", display="Adenocarcinoma of stomach")
    scanned = {"contentType": "image/tiff", "data": "AAAA"}
    study = charts.study(PATIENT, on(-400))
    unreadable = charts.report(PATIENT, study, presentedForm=[scanned])
    backend = {"client_id": "us", "private_key": KEY.pem()}
    clinic = await clinic_with(
        [*MEDIUM, local, study, unreadable], id="watched", write_back="note", backend=backend
    )
    before = await scrape(clinic)
    await clinic.override(await clinic.view())
    clinic.ehr.fail("GET FamilyMemberHistory", 500)
    await clinic.send(clinic.request() | {"prefetch": {}})
    await clinic.http.post(VIEW)
    await clinic.http.get(f"/no/such/{PATIENT}")
    after = await scrape(clinic)

    def rise(name, **labels):
        labels = {"site": "watched"} | labels
        return total(after, name, **labels) - total(before, name, **labels)

    assert rise("requests_total", route=VIEW, status="200") == 2
    assert rise("request_seconds_count", route=VIEW) == 2
    assert rise("requests_total", site="", route=VIEW, status="401") == 1
    assert rise("cards_total", hook="patient-view", indicator="warning") == 1
    assert rise("feedback_total", outcome="overridden", reason="unstated") == 1
    assert rise("ehr_requests_total", outcome="failed") >= 1
    assert (rise("charts_total"), rise("charts_total", read="incomplete")) == (2, 1)
    assert (rise("unread_reports_total"), rise("unmapped_codes_total")) == (2, 2)
    assert rise("outbox_patients", state="waiting") == 1  # The EHR does not know our client.
    assert rise("outbox_oldest_seconds") > 0
    assert total(after, "ledger_up") == 1
    for rule in GROUP["rules"]:
        used = re.findall(r"(nodule_cds_\w+)(?:\{([^}]*)\})?", rule["expr"])
        assert used
        for name, selector in used:
            labels = {key for it in after if it.name == name for key in (*it.labels, name)}
            assert {name, *re.findall(r"(\w+)[!=]", selector)} <= labels, rule["alert"]


def test_the_page_has_each_alert_metric_and_limit():
    assert re.findall(r"^### (NoduleCds\w+)$", PAGE, re.M) == [it["alert"] for it in GROUP["rules"]]
    names = [
        it.name.removeprefix("nodule_cds_") for it in REGISTRY.collect() if "nodule" in it.name
    ]
    assert [it for it in names if not re.search(rf"`{it}(_total)?`", PAGE)] == []
    assert all(f"`limits.{it}`" in PAGE for it in Limits.__struct_fields__)


async def test_metrics_are_hidden_from_what_comes_through_a_proxy(clinic_with):
    clinic = await clinic_with()
    proxied = await clinic.http.get("/metrics", headers={"X-Forwarded-For": "192.0.2.1"})
    assert proxied.status_code == 404


async def test_a_callers_request_id_is_kept_only_if_it_is_a_uuid(clinic_with):
    clinic = await clinic_with()

    async def id_for(given):
        response = await clinic.http.post(VIEW, headers={"X-Request-ID": given})
        return response.headers["x-request-id"]

    assert await id_for(name := "3f2b8c1e-7d4a-4b6f-9c0e-5a1d2e3f4a5b") == name
    assert re.fullmatch("[0-9a-f]{32}", await id_for(PATIENT))


def test_a_librarys_words_and_an_exceptions_message_stay_out_of_the_log(tmp_path):
    with (tmp_path / "log").open("wb") as file:
        handler = logs.JsonLog(file.fileno())
        error = (KeyError, KeyError(PATIENT), None)
        for name, message in (("pypdf", PATIENT), ("cds_service.x", 'two\n"lines" \ud800')):
            handler.handle(logging.LogRecord(name, 40, "a.py", 7, message, (), error))
        handler.close()
    text = (tmp_path / "log").read_text()
    messages = [json.loads(it)["message"] for it in text.splitlines()]
    assert messages == ["Withheld, from a.py:7", 'two\n"lines" ?']
    assert (PATIENT in text, "KeyError" in text) == (False, True)


def test_a_log_that_nobody_reads_drops_lines_and_holds_up_nothing():
    reading, writing = os.pipe()
    handler, name = logs.JsonLog(writing), "nodule_cds_log_lines_dropped_total"
    before = REGISTRY.get_sample_value(name)
    for _ in range(3 * logs.MAX_WAITING_LINES):
        handler.line("info", {"padding": "x" * 100})
    assert REGISTRY.get_sample_value(name) > before
    os.close(reading)
    handler.close()
    os.close(writing)
