"""models."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from unjoin.api.base import Verbs

if TYPE_CHECKING:
    from unjoin.exports.models import Models


class Exporting(Verbs):
    def models(self, migration: str | PathLike[str] | None = None, *, style: str | None = None) -> Models:
        """Write [models or a diagram](applications.md) of the tables, as they are or as a migration will leave them.

        `style` is `"sqlalchemy"`, `"django"`, `"dbml"` or `"mermaid"`. The result has the `text`, and `write(path)`
        saves it. `migration` may be an Alembic project or a Django app. For an app the default style is `"django"`,
        and the text is the app's own models with the migration's changes.
        """
        from unjoin.exports.models import models

        return models(self.engine, Path(migration) if migration else None, style)
