"""Every ledger in versions/ must open, for ever. Never edit one: `versions/make.py` adds one."""

import re
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from cds_service.ledger import Ledger, LedgerUnavailableError
from cds_service.ledger.database import Database
from cds_service.ledger.migrations import upgrade
from cds_service.ledger.records import SUMMARIES
from cds_service.ledger.schema import metadata
from cds_service.ledger.search import Scope, find_risks
from cds_service.ledger.verify import verify
from mappings.fhir.risk_assessment import risk_assessment
from tests.visits import SITE, ask, chart_of, standing, stored, visit

pytestmark = pytest.mark.anyio
VERSIONS = sorted((Path(__file__).parent / "versions").glob("*.sql"))


def load(url, file):
    """Makes the tables as they were at the file's revision, and fills them."""
    database = Database(url)
    with database.transaction() as connection:
        upgrade(connection, file.stem)
        for statement in re.findall(r"^INSERT .*", file.read_text(encoding="utf-8"), re.MULTILINE):
            connection.connection.cursor().execute(statement)
        if not database.is_sqlite:
            connection.execute(text("SELECT setval('chains_id_seq', max(id)) FROM chains"))
    database.engine.dispose()


@pytest.mark.parametrize("file", VERSIONS, ids=lambda it: it.name)
async def test_an_earlier_ledger_opens_verifies_and_grows(database_url, file):
    load(database_url, file)
    with closing(Ledger.open(database_url)) as ledger:
        assert list(standing(ledger).values()) == ["rescanned", None, None]
        [shown] = await ask(ledger, lambda book: book.shown())
        assert shown.reason == "later"
        page = await ledger.read(lambda it: find_risks(it, Scope(site=SITE), count=1))
        assert risk_assessment(*page.items[0])["status"] == "cancelled"
        if file == VERSIONS[-1]:
            assert {it.kind for it in stored(ledger)} == set(SUMMARIES)

        await visit(ledger, chart_of(size_mm=25))
        await visit(ledger, chart_of("new"))
        assert await ledger.read(lambda it: list(verify(it))) == []


async def test_the_migrations_make_the_tables_of_the_schema(ledger):
    assert (
        await ledger.read(lambda it: compare_metadata(MigrationContext.configure(it), metadata))
        == []
    )
    revision = await ledger.read(lambda it: MigrationContext.configure(it).get_current_revision())
    assert revision in [file.stem for file in VERSIONS]


def test_a_later_versions_ledger_is_refused(ledger, database_url):
    with ledger.database.transaction() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '999'"))
    with pytest.raises(LedgerUnavailableError, match="a later version"):
        Ledger.open(database_url)
