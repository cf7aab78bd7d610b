"""apply, status, finish and revert."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from unjoin.api.base import Verbs

if TYPE_CHECKING:
    from unjoin.migration import Outcome, Status


class Migrating(Verbs):
    def apply(
        self,
        migration: str | PathLike[str],
        *,
        finish: bool = False,
        dry_run: bool = False,
        backup: str | PathLike[str] | None = None,
    ) -> Outcome:
        """Build a migration's new tables or, given the folder of migrations, those of each pending one in order.

        The old tables keep their columns until `finish`, and `finish=True` does both steps. `dry_run` rehearses on a
        copy. `backup` names a new file for a consistent copy, taken first.
        """
        from unjoin.migration import apply

        self.engine.require_migrations()
        return apply(self.engine, Path(migration), finish=finish, dry_run=dry_run, backup=_path(backup))

    def status(self, migration: str | PathLike[str]) -> Status:
        """Say whether each migration is pending, applied or finished, and find the rows that contradict it."""
        from unjoin.migration.status import status

        return status(self.engine, Path(migration))

    def finish(
        self, migration: str | PathLike[str], *, dry_run: bool = False, backup: str | PathLike[str] | None = None
    ) -> Outcome:
        """Prove an applied migration again, drop the moved columns and declare the keys. Options as for `apply`."""
        from unjoin.migration import finish

        self.engine.require_migrations()
        return finish(self.engine, Path(migration), dry_run=dry_run, backup=_path(backup))

    def revert(
        self,
        migration: str | PathLike[str],
        *,
        drop_unused: bool = False,
        dry_run: bool = False,
        backup: str | PathLike[str] | None = None,
    ) -> Outcome:
        """Undo a migration, applied or finished, or else the last such one in a folder of migrations.

        Rows written since are kept. It refuses if a new table has rows that the old ones have no place for, unless
        `drop_unused` lets those go. Takes the options of `apply`.
        """
        from unjoin.migration import revert

        self.engine.require_migrations()
        return revert(self.engine, Path(migration), drop_unused=drop_unused, dry_run=dry_run, backup=_path(backup))


def _path(given: str | PathLike[str] | None) -> Path | None:
    return Path(given) if given else None
