"""The worklist."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    number = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "worklist",
        sa.Column("chain", number, primary_key=True, autoincrement=False),
        sa.Column("site", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("rank", sa.BigInteger, nullable=False),
        sa.Column("owner", sa.Text),
        sa.Column("step", sa.Text),
        sa.Column("words", sa.Text),
        sa.Column("on_time", sa.Integer),
        sa.Column("counted", sa.Integer),
        sa.Column("rules", sa.Text, nullable=False),
        sa.Column("until", sa.Integer, nullable=False),
        sa.Column("mark", sa.Text, nullable=False),
        sa.Column("read_on", sa.Integer),
        sa.Column("settled", sa.Integer),
        sa.Column("contact", sa.Text),
        sa.Column("care", sa.Text),
        sa.Column("partial_care", sa.Text),
    )
    op.create_index(
        "worklist_by_rank", "worklist", ["site", "rank", "chain", "state", "owner", "step", "words"]
    )
    op.create_index("worklist_by_state", "worklist", ["site", "state", "on_time", "counted"])
    op.create_index("worklist_by_change", "worklist", ["site", "rules", "until"])
