"""The service on loopback with an EHR and a clock, and the patient's page as a browser works it."""

import datetime as dt
import json
import math
import socket
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import uvicorn
from anyio.from_thread import start_blocking_portal
from selectolax.lexbor import LexborHTMLParser

from cds_service.app import create_app
from cds_service.auth.signing import client_jwt, jwk_set
from cds_service.config import settings_from
from mappings.fhir.measurements import measurement_observation
from scoring.chart import Measured
from scoring.model_file import NomogramClinical
from scoring.models import MODELS
from tests import charts
from tests.cds_service.hooks.clinic import DOCTOR, ISSUER, KEY, PATIENT, START, VIEW
from tests.cds_service.hooks.records import on, pet, scan, smoker
from tests.rigs.mock_ehr import BASE, TOKEN, MockEhr
from tests.rigs.servers import wait_for
from tests.rigs.service import patient_view
from tests.rigs.sessions import make_session

REPORT = """CT CHEST WITHOUT CONTRAST

FINDINGS: There is a 14 x 11 mm spiculated solid nodule in the left upper lobe. Mild centrilobular \
emphysema. No pleural effusion. The heart is of normal size.

IMPRESSION: Indeterminate left upper lobe nodule.
"""


def mayo(age, size_mm, *, smoked=True, spiculated=False):
    """For an upper lobe, by Swensen et al., Arch Intern Med 1997;157:849."""
    x = -6.8272 + 0.0391 * age + 0.7917 * smoked + 0.1274 * size_mm + 1.0407 * spiculated + 0.7838
    return f"{1 / (1 + math.exp(-x)):.1%}"


class Tab:
    """What one browser tab shows, without its script."""

    def __init__(self, http, entry):
        self.http, self.entry = http, entry
        self.go(entry.path)

    def go(self, path):
        return self._show(self.http.get(path, headers=self.entry.headers))

    def follow(self, text):
        return self.go(next(it for it in self.page.css("a") if text in it.text()).attrs["href"])

    def words(self, selector):
        return " ".join(" ".join(it.text() for it in self.page.css(selector)).split())

    def form(self, selector="#inputs"):
        """Its address, and what a browser would send of it."""
        form = self.page.css_first(selector)
        inputs = form.css("input:not([type=radio]), input[checked]")
        values = {it.attrs["name"]: it.attrs.get("value") or "" for it in inputs}
        for menu in form.css("select"):
            chosen = menu.css_first("[selected]") or menu.css_first("option")
            values[menu.attrs["name"]] = chosen.attrs["value"] or ""
        return form.attrs["action"], values

    def submit(self, selector="#inputs", **typed):
        path, values = self.form(selector)
        response = self.http.post(path, data=values | typed, headers=self.entry.headers)
        return (
            self.go(response.headers["location"]) if response.is_redirect else self._show(response)
        )

    def save(self, **typed):
        return self.submit(act="save", **typed)

    def act(self, name, option=None, **typed):
        """`option` is part of the text of the one to choose from its menu."""
        if option:
            options = self.page.css(f"#act-{name} option")
            typed["choice"] = next(it for it in options if option in it.text()).attrs["value"]
        return self.submit(f"#act-{name} form", **typed)

    def _show(self, response):
        self.status, self.page = response.status_code, LexborHTMLParser(response.text)
        return self


class Ward:
    def __init__(self, ehr, url):
        self.ehr, self.url, self.now = ehr, url, START
        self.runtime = self.portal = self.http = None

    def wait(self, days):
        self.now += dt.timedelta(days=days)

    def session(self, user=DOCTOR, **more):
        return self.portal.call(partial(make_session, self.runtime, PATIENT, user, TOKEN, **more))

    def tab(self, user=DOCTOR, **more):
        return Tab(self.http, self.session(user, **more))

    def browse(self, page, user=DOCTOR, **more):
        entry = self.session(user, **more)
        page.context.add_cookies([entry.cookie(self.url)])
        page.goto(self.url + entry.path)

    def card(self):
        """The summary of the card that the chart shows now, or None."""
        request = patient_view(PATIENT, BASE)
        request["fhirAuthorization"]["access_token"] = TOKEN
        headers = {"authorization": f"Bearer {client_jwt(KEY, ISSUER, self.url + VIEW)}"}
        cards = self.http.post(VIEW, json=request, headers=headers).json()["cards"]
        return cards[0]["summary"] if cards else None

    def written(self, model="mayo"):
        """The EHR's RiskAssessments of one model, oldest first."""
        self.portal.call(self.runtime.write_back.drain)
        found = self.ehr.all("RiskAssessment")
        return [it for it in found if it["method"]["coding"][0]["code"] == model]

    def ledger(self, read):
        """What `read` finds in the patient's Book."""
        job = partial(self.runtime.ledger.for_patient, "north", PATIENT, read, timeout=60)
        return self.portal.call(job)

    def corrections(self):
        return self.ledger(lambda book: book.corrections())


@contextmanager
def open_ward(folder, resources=(), **site):
    with socket.create_server(("127.0.0.1", 0)) as listener, start_blocking_portal() as portal:
        ward = Ward(MockEhr(resources), f"http://127.0.0.1:{listener.getsockname()[1]}")
        usual = {
            "id": "north",
            "fhir_servers": [BASE],
            "client": {"issuer": ISSUER, "jwks": jwk_set(KEY)},
            "deadline_ms": 30_000,
            "write_back": "off",
        }
        database = f"sqlite:///{folder}/ledger.db"
        settings = {"public_url": ward.url, "database": database, "sites": [usual | site]}
        app = create_app(
            settings_from(settings), transport=ward.ehr.transport(), clock=lambda: ward.now
        )
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        serving = portal.start_task_soon(server.serve, [listener])
        try:
            wait_for(lambda: server.started, "the service to start")
            ward.runtime, ward.portal = app.state.runtime, portal
            with httpx.Client(base_url=ward.url, trust_env=False, timeout=60) as ward.http:
                yield ward
        finally:
            server.should_exit = True
            serving.result()


def measured(day, features=None, **values):
    """What `measure` found on that day's scan."""
    study = scan(day)[0]["id"]
    found = measurement_observation(
        Measured(values=values, features=features or {}, extraction="test" if features else None),
        patient=PATIENT,
        study=study,
        scanned=dt.date.fromisoformat(on(day)),
        mask="mask",
    )
    return [found | {"id": "measured"}]


def model_file(folder, label="Cancer", **model):
    """With made-up coefficients."""
    data = {"name": "synthetic.csv", "sha256": "0" * 64, "rows": 90, "patients": 90, "events": 9}
    head = {"format": 1, "fitted_on": "2026-01-01", "software": "test", "data": data}
    path = Path(folder) / f"{model['kind']}.json"
    rest = {"label": label, "extraction": "test", "performance": {}, "model": model}
    path.write_text(json.dumps(head | rest))
    return str(path)


def fitted_site(folder, label="Cancer"):
    """A chart and the model files that score it: 50% for the Geospatial Test, by construction."""
    weights = {"long_axis_mm": 0.1, "scaled_height": 0.02, "scaled_radial": -0.04}
    clinical = dict.fromkeys(NomogramClinical.required, 0.01)
    recalibration = {"base": "mayo", "base_version": MODELS["mayo"].version, "intercept": -1}
    files = [
        model_file(folder, label, kind="geospatial", intercept=0, weights=weights, threshold=0.03),
        model_file(folder, kind="nomogram-clinical", intercept=0, weights=clinical, threshold=0.5),
        model_file(folder, kind="recalibration", **recalibration),
    ]
    found = measured(-10, measured_long_axis_mm=12.4, scaled_height=20, scaled_radial=40)
    return smoker() + scan(-110, 9) + scan(-10, 12) + found, files


def crowded_site(folder):
    """Seven models are shown, which is the most that can be, and with long words."""
    label = "Primary lung cancer, on histology or by the tumour board, within two years. " * 2
    _, files = fitted_site(folder, label)
    feature = {"name": "original_firstorder_Mean", "low": -1, "high": 1, "mean": 0, "sd": 1}
    fit = {"intercept": 0, "threshold": 0.4, "features": [feature]}
    leaf = {"feature": [-1], "value": [0.5], "left": [0], "right": [0]}
    libra = {"components": [{"loadings": [1], "weight": 1}], "centres": {"a": 0}, "centre_sd": 1}
    files += [
        model_file(folder, label, kind="nomogram", weights={"rad_score": 1}, trees=[leaf], **fit),
        model_file(folder, label, kind="libra", weights={}, **libra, **fit),
    ]
    sizes = {"measured_long_axis_mm": 14.4, "scaled_height": 20, "scaled_radial": 40}
    scans = scan(-110, 9, 3) + scan(-10, 14, 3) + pet(-5, 14, 6)
    person = charts.patient(PATIENT)  # whose smoking is unknown
    return [person, *scans, *measured(-5, {feature["name"]: 2}, **sizes)], files


def many_nodules(count):
    """Each is tracked over three scans, and the first has grown."""
    resources = smoker()
    for day, largest in ((-380, 8), (-200, 10), (-10, 13)):
        study = charts.study(PATIENT, f"{on(day)}T08:00:00Z")
        found = [
            charts.nodule(
                PATIENT,
                study,
                3 + number % 5 if number else largest,
                name=f"n{number}",
                lobe=[*charts.LOBES][number % 6],
                tracking=f"nodule {number}",
            )
            for number in range(count)
        ]
        resources += [study, *found, charts.report(PATIENT, study, *found)]
    return resources
