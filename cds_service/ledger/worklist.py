"""The table of the worklist: one row for each patient who has had a nodule.

Nothing in it is history. It holds the part of the last read that the chain does not, and what
`cds_service.worklist` last derived to sort, filter and count by. Days are ordinals.
"""

from sqlalchemy import BigInteger, Column, Index, Integer, Table, Text, bindparam, update

from cds_service.ledger.chain import Chain
from cds_service.ledger.schema import metadata

worklist = Table(
    "worklist",
    metadata,
    Column("chain", BigInteger().with_variant(Integer, "sqlite"), primary_key=True,
           autoincrement=False),
    Column("site", Text, nullable=False),
    # Derived under these `rules`, and true before the day `until`.
    Column("state", Text, nullable=False),
    Column("rank", BigInteger, nullable=False),
    Column("owner", Text),
    Column("step", Text),
    Column("words", Text),
    Column("on_time", Integer),
    Column("counted", Integer),
    Column("rules", Text, nullable=False),
    Column("until", Integer, nullable=False),
    # A digest of the last read, and the day and the latest evaluation of the last complete one.
    Column("mark", Text, nullable=False),
    Column("read_on", Integer),
    Column("settled", Integer),
    # JSON. `care` is of the last complete read, and `partial_care` of an incomplete one since.
    Column("contact", Text),
    Column("care", Text),
    Column("partial_care", Text),
    Index("worklist_by_rank", "site", "rank", "chain", "state", "owner", "step", "words"),
    Index("worklist_by_state", "site", "state", "on_time", "counted"),
    Index("worklist_by_change", "site", "rules", "until"),
)  # fmt: skip

IS_ROW = worklist.c.chain == bindparam("chain_id")
_EXPIRE = update(worklist).where(IS_ROW).values(until=0)


def expire_row(chain: Chain) -> None:
    """Has the patient's row derived again before the list is next read."""
    chain.cursor.run(_EXPIRE, chain_id=chain.id)
