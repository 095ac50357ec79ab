"""The service, the demo EHR and its page, as one app."""

from pathlib import Path

from fastapi import FastAPI

from cds_service.app import create_app
from cds_service.auth.signing import SigningKey, jwk_set
from cds_service.config import Settings, site_from
from cds_service.demo.client import ISSUER
from cds_service.demo.clinic import Clinic
from cds_service.demo.fhir_server import fhir_router
from cds_service.demo.page import page_router
from cds_service.demo.sign_in import APP, BACKEND, SITE, STAFF, SignIn


def create_demo(url: str, folder: Path) -> tuple[FastAPI, Clinic]:
    """The demo EHR is a site like any other. Its ledger is in `folder`."""
    clinic = Clinic(url)
    sign_in, keys = SignIn(url, clinic), jwk_set(clinic.client.key)
    site = site_from(
        {
            "id": SITE,
            "fhir_servers": [clinic.client.fhir_url],
            "client": {"issuer": ISSUER, "jwks": keys},
            "backend": {
                "client_id": BACKEND,
                "private_key": SigningKey.generate("ES384").pem(),
                "token_url": f"{sign_in.issuer}/token",
            },
            "smart": {"client_id": APP},
            "identity": {
                "issuer": sign_in.issuer,
                "audience": "audit",
                "jwks": keys,
                "sign_in": {"client_id": STAFF},
            },
            "no_real_data": True,
            "deadline_ms": 5000,  # a laptop may be busy
        }
    )
    database = f"sqlite:///{folder / 'demo.db'}"
    settings = Settings(public_url=url, database=database, sites=(site,))
    app = create_app(settings, home=page_router(clinic, sign_in))
    app.include_router(sign_in.router())
    app.include_router(fhir_router(clinic.store))
    return app, clinic
