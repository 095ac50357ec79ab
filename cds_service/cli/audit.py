"""`nodule-cds audit`: the questions. What looks after the ledger is in audit_upkeep.py."""

import asyncio
import sys
from collections import Counter
from typing import get_args

import click

from cds_service.audit.auditor import Auditor
from cds_service.audit.parameters import PARAMETERS
from cds_service.audit.rates import Rate, monthly_rates
from cds_service.audit.replay import Aspect, Difference, replayed
from cds_service.audit.rows import COLUMNS, row_of
from cds_service.audit.searches import read_search
from cds_service.audit.story import story_of
from cds_service.audit.syntax import periods
from cds_service.cli import audit_upkeep
from cds_service.cli.audit_options import patient_id, with_auditor
from cds_service.cli.audit_output import Printer, form
from cds_service.cli.errors import UnusableError
from cds_service.cli.output import emit, emit_json
from cds_service.ledger.search import Scope
from mappings.assessment_text import printable

_LISTED = "\n".join(f"{kind}: {', '.join(names)}" for kind, names in PARAMETERS.items())
_since = click.option("--since", metavar="DATE", help="The first year, month or day, in UTC.")
_until = click.option("--until", metavar="DATE", help="The last one, which is included.")


@click.group(commands=audit_upkeep.COMMANDS)
def audit() -> None:
    """Query the ledger. What is shown of a patient is recorded in their history."""


@audit.command(epilog=f"\b\n{_LISTED}")
@click.argument("kind", type=click.Choice(list(PARAMETERS)))
@click.argument("terms", nargs=-1, metavar="[NAME=VALUE]...")
@form
@with_auditor
def search(auditor: Auditor, kind: str, terms: tuple[str, ...], form: str) -> None:
    """Every match of a FHIR search. NDJSON has the whole resources.

    Example: audit search RiskAssessment method=mayo probability=gt65 date=2027 _sort=-date
    """
    pairs = [(name, value) for name, _, value in (it.partition("=") for it in terms)]
    query = read_search(auditor.site, kind, pairs, auditor.clock())
    printer = Printer(form, COLUMNS[kind])

    async def run() -> None:
        async for matches in auditor.export(query):
            if form == "ndjson":
                for match in matches:
                    emit_json(match.resource)
            else:
                printer.print([row_of(it) for it in matches])

    asyncio.run(run())


@audit.command()
@click.argument("patient", type=patient_id)
@with_auditor
def story(auditor: Auditor, patient: str) -> None:
    """All that happened for one patient, and who looked."""
    scope = _scope(auditor, patient=patient)

    async def run() -> bool:
        told = False
        async for event, detail in story_of(auditor, scope):
            told, user = True, f"{event.user}: " if event.user else ""
            emit(printable(f"{event.at:%Y-%m-%d %H:%M:%SZ}  {event.code}  {user}{event.text}"))
            for line in detail:
                emit(f"    {printable(line)}")
        return told

    if not asyncio.run(run()):
        raise UnusableError(f"Site {auditor.site} has no record of that patient")


@audit.command()
@click.option("--patient", type=patient_id, metavar="ID")
@_since
@_until
@click.option("--advice-only", is_flag=True, help="List only advice that would change or fail.")
@form
@with_auditor
def replay(auditor: Auditor, advice_only: bool, form: str, **limits: str | None) -> None:
    """Recompute stored assessments. Exits 1 if it lists a difference."""
    scope, printer = _scope(auditor, **limits), Printer(form, Difference._fields)
    listed = {"advice", "failure"} if advice_only else set(get_args(Aspect))
    counts: Counter[str] = Counter()

    async def run() -> None:
        async for differences in replayed(auditor, scope):
            counts.update({"all", *(it.aspect for it in differences)})
            printer.print([it for it in differences if it.aspect in listed])

    asyncio.run(run())
    changed = ", ".join(f"{aspect} {counts[aspect]:,}" for aspect in get_args(Aspect))
    click.echo(f"Charts recomputed: {counts['all']:,}. With a difference: {changed}.", err=True)
    sys.exit(int(any(counts[it] for it in listed)))


@audit.command()
@_since
@_until
@form
@with_auditor
def rates(auditor: Auditor, form: str, **limits: str | None) -> None:
    """Alert, acceptance and override rates, by month and reason."""
    found = asyncio.run(monthly_rates(auditor, _scope(auditor, **limits)))
    Printer(form, Rate._fields).print(found)


def _scope(
    auditor: Auditor, patient: str | None = None, since: str | None = None, until: str | None = None
) -> Scope:
    try:
        start = None if since is None else periods(f"ge{since}")[0].since
        end = auditor.clock() if until is None else periods(f"le{until}")[0].until
    except ValueError:
        raise UnusableError("--since and --until take 2027, 2027-01 or 2027-01-02") from None
    return Scope(site=auditor.site, patient=patient, since=start, until=end)
