"""Version 2: what processes share of their budgets."""

from alembic.operations import Operations
from sqlalchemy import Column, Double, Text


def upgrade(op: Operations) -> None:
    op.create_table(
        "spancost_budgets",
        Column("pool", Text, primary_key=True),
        Column("state", Text, nullable=False),
        Column("expires", Double),
    )
    op.create_index("spancost_budgets_expires", "spancost_budgets", ["expires"])
