"""repair."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from unjoin.api.base import Verbs

if TYPE_CHECKING:
    from unjoin.repair.corrections import Repair


class Repairing(Verbs):
    def repair(
        self,
        *tables: str,
        output: str | PathLike[str] | None = None,
        force: bool = False,
        majority: bool = False,
        assume: str | Sequence[str] = (),
        settle: Literal["first", "last"] | None = None,
        config: str | PathLike[str] | None = None,
    ) -> Repair:
        """Find the mistyped cells of some tables, or all, and return the [corrections](repair.md). Nothing is changed.

        For a database, `output` gets the result's `script`, to review and run. For a data file it gets a mended copy,
        and for several files it is a new folder. `force` replaces an existing file. `config` is an unjoin.toml, whose
        assumed and rejected dependencies apply. With `majority`, a value that could be true is corrected too, where
        at least twice as many rows say otherwise. `assume` has dependencies to vote on besides those that are found.
        `settle` makes those hold in every row: the commonest value wins, and in a tie that of the first or last row.
        """
        from unjoin.planning.options import steering_from
        from unjoin.repair.run import repair

        path = Path(output) if output else None
        steering = steering_from({"config": config, "assume": assume})
        return repair(self.engine, tables, steering, path, force=force, majority=majority, settle=settle)
