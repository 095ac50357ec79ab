"""Any search of the FHIR API gives a Bundle or a refusal, on both databases."""

import httpx
import pytest

from cds_service.app import create_app
from cds_service.audit.parameters import PARAMETERS
from tests.cds_service.audit.history import write_history
from tests.fuzz.damage import ODD, scratched, seeded
from tests.rigs.deployment import PUBLIC_URL, Deployment, auditor_header

pytestmark = pytest.mark.anyio
PARTS = [
    *(it for it in ODD if isinstance(it, str) and it != "\ud800"),
    *("ge", "ne", "sa", ",", "|", "\\", "-", "e99", "65", "Patient/", "p1", "mayo", "-date", "4"),
    *("2025-01-02T10:00", "+14:00", "99999999999999999-1-1", "probability"),
]


async def test_any_search(ledger, database_url, tmp_path):
    parts = [*PARTS, *(await write_history(ledger)).values()]
    app, statuses = create_app(Deployment(tmp_path, database_url).settings), set()
    options = {"base_url": f"{PUBLIC_URL}/fhir/", "headers": auditor_header()}
    async with (
        app.router.lifespan_context(app),
        httpx.AsyncClient(transport=httpx.ASGITransport(app), **options) as api,
    ):
        links = {it: (await api.get(f"{it}?_count=1")).json()["link"][1] for it in PARAMETERS}
        for seed, rng in seeded(150):
            kind = rng.choice(list(PARAMETERS))
            names = rng.choices([*PARAMETERS[kind], "_sort", "_count"], k=rng.randint(1, 2))
            query = [(it, "".join(rng.choices(parts, k=rng.randint(1, 3)))) for it in names]
            if seed % 5 == 0:
                cursor = httpx.URL(links[kind]["url"]).params["_cursor"].encode()
                query = [("_cursor", scratched(cursor, rng).decode(errors="replace")[:9000])]
            response = await api.get(kind, params=query)
            assert response.status_code in (200, 400), (seed, query)
            statuses.add(response.status_code)
    assert statuses == {200, 400}
