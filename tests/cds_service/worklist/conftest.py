from contextlib import ExitStack

import pytest

from cds_service.auth.signing import jwk_set
from tests.cds_service.hooks.clinic import KEY
from tests.cds_service.pages.ward import open_ward
from tests.cds_service.worklist.desk import SITE, Desk, named, view


@pytest.fixture
def seen(tmp_path):
    """A ward where this chart has been opened once, and a navigator. All share one ledger."""

    def start(resources, **site):
        ward = stack.enter_context(open_ward(tmp_path, named(resources), **SITE | site))
        ward.ehr.register("backend", jwk_set(KEY))
        if resources:
            view(ward)
        return ward, Desk(ward, site=site.get("id", "north"))

    with ExitStack() as stack:
        yield start
