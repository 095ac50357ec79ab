"""The tables. They hold only integers, floats and text, so both databases store the same values.

Times are microseconds since 1970 in UTC. Change a table only together with a migration.
"""

import datetime as dt

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_MICROSECOND = dt.timedelta(microseconds=1)


def to_micros(time: dt.datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> dt.datetime:
    return _EPOCH + micros * _MICROSECOND


metadata = MetaData()

# One hash chain for each patient of each site: how long it is, and its last hash.
chains = Table(
    "chains",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("site", Text, nullable=False),
    Column("patient", Text, nullable=False),
    Column("length", Integer, nullable=False),
    Column("head", Text, nullable=False),
    UniqueConstraint("site", "patient", name="chains_by_patient"),
)

# The history: never updated, and deleted only by whole chains. `summary` is the little that
# every call reads back, and `body` is the rest. Both are JSON, as records.py defines it.
records = Table(
    "records",
    metadata,
    Column("chain", BigInteger, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("site", Text, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("key", Text),
    Column("actor", Text),
    Column("summary", Text, nullable=False),
    Column("hash", Text, nullable=False),
    Column("body", Text),
    Index("records_by_time", "site", "at", "chain", "seq", "kind"),
    Index(
        "records_by_key",
        "key",
        "kind",
        unique=True,
        sqlite_where=text('"key" IS NOT NULL'),
        postgresql_where=text('"key" IS NOT NULL'),
    ),
)

# One row for each RiskAssessment, to search by. `chain` and `seq` name its assessment's record,
# from which it is derived. `low` and `high` are percentages, equal for a point estimate.
# Rows lie in order of time. An index on probability would add a quarter to a call's ledger work.
risks = Table(
    "risks",
    metadata,
    Column("site", Text, primary_key=True),
    Column("at", BigInteger, primary_key=True),
    Column("chain", BigInteger, primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("low", Double, nullable=False),
    Column("high", Double, nullable=False),
    Column("band", Text),
    sqlite_with_rowid=False,
)

# The patients whose EHR lags behind the ledger. What to send is read from their history.
# No `due_at` means a dead letter. `tried` says that the EHR may hold a copy we have no record of.
outbox = Table(
    "outbox",
    metadata,
    Column("chain", BigInteger().with_variant(Integer, "sqlite"), primary_key=True,
           autoincrement=False),
    Column("site", Text, nullable=False),
    Column("queued_at", BigInteger, nullable=False),
    Column("due_at", BigInteger),
    Column("attempts", Integer, nullable=False),
    Column("tried", Integer, nullable=False),
    Column("lease", Text),
    Column("error", Text),
    Index("outbox_by_due", "site", "due_at"),
)  # fmt: skip

# Digests of the client JWTs that have been seen and have not yet expired.
jtis = Table(
    "jtis",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("expires_at", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# What the readiness check writes, to learn that there is still room.
probes = Table(
    "probes",
    metadata,
    Column("at", BigInteger, nullable=False),
    Column("filler", Text, nullable=False),
)

# Launches under way and browsers' sessions. `sealed` opens only with a secret in the browser's
# cookie. A row ends with its `parent`, and one replica renews its token until `busy_until`.
sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("parent", Text),
    Column("expires_at", BigInteger, nullable=False),
    Column("busy_until", BigInteger, nullable=False),
    Column("sealed", Text, nullable=False),
    Index("sessions_by_expiry", "expires_at", "kind"),
)

# The sites' model files, once each. An evaluation names those that it used by their digests.
model_files = Table(
    "model_files",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("content", Text, nullable=False),
)
