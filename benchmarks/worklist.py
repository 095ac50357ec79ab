"""Times the worklist: python -m benchmarks.worklist [--quick]

A few patients come by hook calls, and SQL copies them up to each size. The service, its EHR and
the client share one process, so the CPU time is of all three.
"""

import argparse
import json
import random
import statistics
import time
from collections.abc import Callable
from tempfile import TemporaryDirectory

from sqlalchemy import Table, func, insert, select, update

from benchmarks.report import print_machine, print_table
from cds_service.assessing import Recorded
from cds_service.ledger import Book
from cds_service.ledger.schema import chains, records
from cds_service.ledger.worklist import worklist
from cds_service.worklist.index import catch_up
from cds_service.worklist.tracking import track
from mappings.fhir.reader import Record
from tests.cds_service.hooks.clinic import PATIENT, START
from tests.cds_service.hooks.records import MEDIUM, ordered, scan, smoker
from tests.cds_service.pages.ward import Ward, open_ward
from tests.cds_service.worklist.desk import SITE, Desk, named, view

SEEDS = 50


def _median_ms(action: Callable[[], object], rounds: int = 9) -> float:
    spent = []
    for _ in range(rounds):
        start = time.process_time()
        action()
        spent.append(1000 * (time.process_time() - start))
    return statistics.median(spent)


def _seed(ward: Ward) -> None:
    chance = random.Random(1)
    for number in range(SEEDS):
        day, size = -chance.randrange(5, 500), chance.choice([4, 5, 7, 7, 9, 12, 25])
        more = chance.choice([[], scan(day - 200, size), ordered("ct", day + 1, day + 300)])
        name = [{"text": f"Synthetic {number}"}]
        ward.ehr.add(*named(smoker() + scan(day, size) + more, f"n{number}", name=name))
        view(ward, f"n{number}")


def _grow(ward: Ward, rows: int) -> None:
    """The copies' hashes do not verify, which the list never asks."""
    with ward.runtime.ledger.database.transaction() as connection:
        while (has := connection.scalar(select(func.count()).select_from(worklist))) < rows:
            shift = connection.scalar(select(func.max(chains.c.id)))
            some = select(worklist.c.chain).order_by(worklist.c.chain).limit(rows - has)
            tables: list[tuple[Table, str, dict[str, object]]] = [
                (chains, "id", {"patient": func.printf("c%d", chains.c.id + shift)}),
                (records, "chain", {"key": None}),
                (worklist, "chain", {}),
            ]
            for table, key, changed in tables:
                changed[key] = table.c[key] + shift
                copy = select(*(changed.get(it.name, it) for it in table.c))
                copy = copy.where(table.c[key].in_(some))
                connection.execute(insert(table).from_select(table.c.keys(), copy))


def _pages(desk: Desk) -> dict[str, float]:
    home = desk.entry.path

    def get(path: str) -> object:
        return desk.http.get(path, headers=desk.entry.headers).raise_for_status()

    def filtered(**typed: str) -> str:
        path, values = desk.home().form(".filter")
        return desk.http.post(path, data=values | typed, headers=desk.entry.headers).headers[
            "location"
        ]

    paths = {
        "The first page": home,
        "The last page": f"{home}?page=99999",
        "A search by name": filtered(text="synthetic 49"),
        "One patient": desk.home().page.css_first("tbody th a").attrs["href"],
    }
    return {name: _median_ms(lambda it=path: get(it)) for name, path in paths.items()}


def _derive_ms(ward: Ward) -> float:
    ledger, [site] = ward.runtime.ledger, ward.runtime.settings.sites

    def again() -> None:
        with ledger.database.transaction() as connection:
            connection.execute(update(worklist).values(until=0))
        ward.portal.call(catch_up, ledger, site, ward.now, 600)

    return _median_ms(again, 3) / SEEDS


def _track_ms(ward: Ward) -> float:
    chart = named(MEDIUM)
    ward.ehr.add(*chart)
    view(ward)
    care, patient = Record(PATIENT, chart, as_of=START.date()).care(), json.dumps(chart[0]).encode()

    def job(book: Book) -> float:
        recorded = Recorded(book.last_complete().assessment, {})
        return _median_ms(lambda: track(book, recorded, care, patient, ward.now), 999)

    return ward.ledger(job)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    sizes = (1_000, 10_000 if parser.parse_args().quick else 100_000)
    print_machine()
    with TemporaryDirectory() as folder, open_ward(folder, **SITE) as ward:
        _seed(ward)
        print(f"Deriving one row again: {_derive_ms(ward):.2f} ms of CPU")
        print(f"What a hook call adds for an unchanged nodule: {_track_ms(ward):.3f} ms of CPU\n")
        desk, columns = Desk(ward), []
        for size in sizes:
            _grow(ward, size)
            columns.append(_pages(desk))
    small, large = columns
    rows = [
        [it, f"{small[it]:.0f}", f"{large[it]:.0f}", f"{large[it] / small[it]:.1f}"] for it in small
    ]
    print_table(["CPU, ms", *(f"{it:,} patients" for it in sizes), "Ratio"], rows)


if __name__ == "__main__":
    main()
