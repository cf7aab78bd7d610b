"""A plan that can also be written into an Alembic project or a Django app."""

from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Self

from unjoin.errors import UnjoinError
from unjoin.exports.django.project import App
from unjoin.exports.hosting import Draft, require_none_pending
from unjoin.migration import Plan
from unjoin.migration.moved_columns import moved_columns_of
from unjoin.schema import Family
from unjoin.text import listed, resolve

STYLES = ("sql", "alembic", "django")


def style_of(name: str) -> str:
    return resolve(name, STYLES, "migration style", "unjoin")


@dataclass(frozen=True, repr=False)
class StyledPlan(Plan):
    app: App | None = field(default=None, repr=False, compare=False)
    """The Django app that it was planned for."""

    @classmethod
    def of(cls, plan: Plan, app: App | None = None) -> Self:
        return cls(**{each.name: getattr(plan, each.name) for each in fields(Plan)}, app=app)

    def write(self, folder: str | PathLike[str], *, name: str | None = None, style: str = "sql") -> Path:
        """Write `folder/NNNN_name/` or, in another style, two migrations of the Alembic project or Django app there."""
        if (style := style_of(style)) == "sql":
            return super().write(folder, name=name)
        ddl, slug, manifest = self.life.ddl, self.slug(name), self.scripts.manifest
        if not ddl.is_transactional:
            raise UnjoinError(f"{style.capitalize()} cannot migrate {ddl.engine.name}; leave out --style")
        require_none_pending(Path(folder), self.catalog, self.life)
        with self.reopened(), ddl.hosted():
            draft = self._draft(Path(folder), slug, style)
        return draft.write(slug, self.to_document() | manifest)

    def _draft(self, folder: Path, slug: str, style: str) -> Draft:
        if style == "alembic":
            from unjoin.exports.alembic import revisions

            return revisions(folder, slug, self.life)
        from unjoin.exports.django.migrations import migrations

        if self.app is None and (times := self._retyped_times()):
            raise UnjoinError(f"the type of {listed(times)} depends on the project's time zone; give plan() the app")
        return migrations(self.app if self.app and self.app.given == folder else App.at(folder), slug, self.life)

    def _retyped_times(self) -> list[str]:
        datatype = self.life.ddl.engine.datatype
        return [each.column for each in moved_columns_of(self.life) if datatype(each.type).family is Family.TIMESTAMP]
