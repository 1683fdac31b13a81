"""The ledger: one row for each call, in SQLite or PostgreSQL, and the questions that it answers.

A `writer` queues what the core emits. `batch` matches it to stored rows by the rules in `once`, and `store`
saves rows together with their roll-ups. `Ledger`, in `queries`, is the way to read them.
"""

from spancost.ledger.queries import Ledger

__all__ = ["Ledger"]
