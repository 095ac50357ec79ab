"""The `audit` commands that look after the ledger."""

import asyncio
import datetime as dt
import sqlite3
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import click
import msgspec

from cds_service.audit.auditor import Auditor
from cds_service.cli.audit_options import patient_id, with_auditor, with_ledger
from cds_service.cli.audit_output import Printer, form
from cds_service.cli.errors import UnusableError
from cds_service.cli.output import emit, emit_json
from cds_service.ledger import Ledger, outbox, retention, verify
from cds_service.ledger.backup import back_up


@click.command("verify")
@click.option("--heads", type=click.File("rb"), help="What `audit heads` printed earlier.")
@with_ledger
def verify_chains(ledger: Ledger, heads: BinaryIO | None) -> None:
    """Look for edited or removed records. Exits 1 if there are any."""
    faults = 0
    with ledger.database.snapshot() as connection:
        for fault in verify.verify(connection, _heads_in(heads) if heads else ()):
            faults += 1
            place = f", record {fault.seq}" if fault.seq else ""
            emit(f"Chain {fault.chain}{place}: {fault.problem}")
        chains = sum(1 for _ in verify.heads(connection))
    emit(f"Chains checked: {chains:,}. Faults: {faults:,}.")
    sys.exit(int(faults > 0))


def _heads_in(file: BinaryIO) -> Iterator[verify.Head]:
    number = 0
    for number, line in enumerate(file, 1):
        try:
            yield msgspec.json.decode(line, type=verify.Head)
        except ValueError:
            raise UnusableError(f"--heads: line {number} is not from `audit heads`") from None
    if not number:  # as a failed export leaves it
        raise UnusableError("--heads: the file is empty, and so proves nothing")


@click.command("heads")
@with_ledger
def export_heads(ledger: Ledger) -> None:
    """Print the end of each chain, to keep elsewhere."""
    with ledger.database.snapshot() as connection:
        for head in verify.heads(connection):
            emit_json(head)


@click.command()
@click.argument("file", type=Path)
@with_ledger
def backup(ledger: Ledger, file: Path) -> None:
    """Copy a SQLite ledger, even one in use, to a new file."""
    try:
        back_up(ledger.database, file)
    except (OSError, ValueError, sqlite3.Error) as error:
        raise UnusableError(f"No backup was made: {error}") from None


@click.command()
@click.option("--before", type=click.DateTime(["%Y-%m-%d"]), required=True, help="A day in UTC.")
@click.option("--yes", is_flag=True, help="Erase them. Without it, they are only counted.")
@with_auditor
def purge(auditor: Auditor, before: dt.datetime, yes: bool) -> None:
    """Erase the patients who have no record since a day."""
    database, before, now = auditor.ledger.database, before.replace(tzinfo=dt.UTC), auditor.clock()
    if before > now:
        raise UnusableError("--before is in the future, so every patient would be erased")
    if yes:
        erased = retention.purge(database, auditor.site, before, auditor.user, now)
        emit(f"Patients erased: {erased:,}.")
    else:
        with database.snapshot() as connection:
            expired = retention.expired(connection, auditor.site, before)
        emit(f"Patients that --yes would erase: {len(expired):,}.")


@click.command()
@click.argument("patient", type=patient_id)
@click.confirmation_option(prompt="Erase this patient's whole history?")
@with_auditor
def erase(auditor: Auditor, patient: str) -> None:
    """Erase one patient's history. The EHR keeps its copies."""
    database = auditor.ledger.database
    if not retention.erase(database, auditor.site, patient, auditor.user, auditor.clock()):
        raise UnusableError(f"Site {auditor.site} has no record of that patient")
    emit("Patients erased: 1.")


@click.command("outbox")
@click.option("--dead", is_flag=True, help="Only dead letters.")
@form
@with_auditor
def show_outbox(auditor: Auditor, dead: bool, form: str) -> None:
    """The patients whose EHR is owed something. Exits 1 for a dead letter."""
    with auditor.ledger.database.snapshot() as connection:
        waiting = outbox.waiting(connection, auditor.site, dead_only=dead)
    asyncio.run(auditor.record("outbox", "The outbox", [it.patient for it in waiting]))
    rows = [("waiting" if it.due_at else "dead", *msgspec.structs.astuple(it)) for it in waiting]
    Printer(form, ("state", *outbox.Waiting.__struct_fields__)).print(rows)
    sys.exit(int(any(it.due_at is None for it in waiting)))


@click.command()
@click.option("--patient", type=patient_id, metavar="ID", help="Only this patient's.")
@with_auditor
def retry(auditor: Auditor, patient: str | None) -> None:
    """Give dead letters a fresh set of attempts."""
    asyncio.run(auditor.record("retry", "A retry of dead letters"))
    with auditor.ledger.database.transaction() as connection:
        revived = outbox.retry_dead(connection, auditor.site, auditor.clock(), patient)
    emit(f"Dead letters queued again: {revived:,}.")


COMMANDS = (verify_chains, export_heads, backup, purge, erase, show_outbox, retry)
