"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    row_id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "chains",
        sa.Column("id", row_id, primary_key=True),
        sa.Column("site", sa.Text, nullable=False),
        sa.Column("patient", sa.Text, nullable=False),
        sa.Column("length", sa.Integer, nullable=False),
        sa.Column("head", sa.Text, nullable=False),
        sa.UniqueConstraint("site", "patient", name="chains_by_patient"),
    )
    op.create_table(
        "records",
        sa.Column("chain", sa.BigInteger, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("seq", sa.Integer, primary_key=True),
        sa.Column("site", sa.Text, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("key", sa.Text),
        sa.Column("actor", sa.Text),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("hash", sa.Text, nullable=False),
        sa.Column("body", sa.Text),
    )
    op.create_index("records_by_time", "records", ["site", "at", "chain", "seq", "kind"])
    keyed = sa.text('"key" IS NOT NULL')
    op.create_index(
        "records_by_key",
        "records",
        ["key", "kind"],
        unique=True,
        sqlite_where=keyed,
        postgresql_where=keyed,
    )
    op.create_table(
        "risks",
        sa.Column("site", sa.Text, primary_key=True),
        sa.Column("at", sa.BigInteger, primary_key=True),
        sa.Column("chain", sa.BigInteger, primary_key=True),
        sa.Column("seq", sa.Integer, primary_key=True),
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("low", sa.Double, nullable=False),
        sa.Column("high", sa.Double, nullable=False),
        sa.Column("band", sa.Text),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "outbox",
        sa.Column("chain", row_id, primary_key=True, autoincrement=False),
        sa.Column("site", sa.Text, nullable=False),
        sa.Column("queued_at", sa.BigInteger, nullable=False),
        sa.Column("due_at", sa.BigInteger),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("tried", sa.Integer, nullable=False),
        sa.Column("lease", sa.Text),
        sa.Column("error", sa.Text),
    )
    op.create_index("outbox_by_due", "outbox", ["site", "due_at"])
    op.create_table(
        "jtis",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "probes",
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("filler", sa.Text, nullable=False),
    )
