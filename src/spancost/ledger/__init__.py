"""The ledger: one row for each call, in SQLite or PostgreSQL, and the questions that it answers."""
