"""apply and revert."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from unjoin.api.base import Verbs

if TYPE_CHECKING:
    from unjoin.migration import Outcome


class Migrating(Verbs):
    def apply(
        self, migration: str | PathLike[str], *, dry_run: bool = False, backup: str | PathLike[str] | None = None
    ) -> Outcome:
        """Run a migration's up.sql or, given the folder of migrations, that of each pending one in order.

        `dry_run` rehearses on a copy. `backup` names a new file for a consistent copy, taken first.
        """
        from unjoin.migration import apply

        self.engine.require_migrations()
        return apply(self.engine, Path(migration), dry_run=dry_run, backup=Path(backup) if backup else None)

    def revert(
        self, migration: str | PathLike[str], *, dry_run: bool = False, backup: str | PathLike[str] | None = None
    ) -> Outcome:
        """Run a migration's down.sql or, given the folder of migrations, that of the last one applied.

        Rows written since are kept. Takes the options of `apply`.
        """
        from unjoin.migration import revert

        self.engine.require_migrations()
        return revert(self.engine, Path(migration), dry_run=dry_run, backup=Path(backup) if backup else None)
