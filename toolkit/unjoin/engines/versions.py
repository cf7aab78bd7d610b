"""The oldest version of each engine that unjoin works on."""

import re

from unjoin.errors import UnjoinError

OLDEST = {"SQLite": "3.26", "DuckDB": "2.0", "PostgreSQL": "13", "Spark": "4.0"}
OLDEST_MIGRATED_SQLITE = "3.35"
"""The first with ALTER TABLE DROP COLUMN."""


def require_version(subject: str, found: str, oldest: str, remedy: str, needer: str = "unjoin") -> None:
    """Refuse an older version, in the words "`subject` `found`, and `needer` needs `oldest` or later"."""
    if _numbers(found) < _numbers(oldest):
        raise UnjoinError(f"{subject} {found}, and {needer} needs {oldest} or later; {remedy}")


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
