"""Whether the server can hold the locks of a migration's largest transaction, which is that of its revert."""

from collections.abc import Mapping

from unjoin.engines import Engine
from unjoin.errors import UnjoinError

_LOCKS = {"link": 6, "key": 3, "index": 2, "table": 10}
"""Each object that is created or dropped is locked, and a foreign key is a constraint, four triggers and an index."""
_LOCKS_OF_A_MOVE = 18
"""Its triggers, routines and views."""
_SLACK = 1.5
"""The table of locks grows into spare shared memory. PostgreSQL 15 held 1.53 to 1.75 times its size, in five trials."""
_SIZE = """
SELECT current_setting('max_locks_per_transaction')::int, sum(setting::int) FROM pg_settings WHERE name IN (
  'max_connections', 'max_prepared_transactions', 'max_worker_processes', 'max_wal_senders', 'autovacuum_max_workers')
"""


def require_room(engine: Engine, name: str, counts: Mapping[str, int]) -> None:
    [(each, sessions)] = engine.query(_SIZE)
    locks = sum(count * _LOCKS.get(kind, _LOCKS_OF_A_MOVE) for kind, count in counts.items())
    if locks > _SLACK * each * sessions:
        raise UnjoinError(
            f"{name} needs about {round(locks, -2):,} locks in one transaction to be reverted, which is more than "
            f"{engine.label} has; set max_locks_per_transaction to {locks // sessions + 1} or more, "
            "or plan fewer tables at a time"
        )
