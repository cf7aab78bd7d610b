"""plan and normalize."""

from __future__ import annotations

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack, get_type_hints

from unjoin.api.arguments import require
from unjoin.api.base import Verbs
from unjoin.errors import UnjoinError

if TYPE_CHECKING:
    from unjoin.exports.styles import StyledPlan
    from unjoin.migration import Normalized
    from unjoin.planning import Steering
    from unjoin.planning.options import Options
    from unjoin.theory import Dependency


class Planning(Verbs):
    def plan(self, *tables: str, app: str | PathLike[str] | None = None, **options: Unpack[Options]) -> StyledPlan:
        """Design some tables, or all, and prepare the migration. SQL confirms each split; nothing is written.

        Where several tables are in play, begin each dependency, group and name with its table: `"orders: zip -> city"`.

        - `form`: `"3nf"`, `"bcnf"`, `"4nf"`, which is the default, or `"5nf"`.
        - `strict`: split on every dependency that holds, coincidences included.
        - `exact`: split only on dependencies that hold in every row, and so make no exceptions for odd cells.
        - `assume`, `reject`: dependencies to split on, or not to. One that the rows break raises `BrokenAssumption`.
        - `together`: groups of columns to keep in one table, such as `["zip, city"]`.
        - `lookup`: columns whose values move to a table of their own, to be referred to by number.
        - `names`: new tables' names, each with columns that single it out, such as `{"Where": "location"}`.
        - `keys`: `"natural"`, the default, or `"surrogate"`.
        - `skip`: tables to leave alone.
        - `only`, `without`: the [kinds of change](planning.md) to plan, or not to, such as `"split"` and `"key"`.
        - `reuse`: existing tables that may become the only store of values which another table repeats.
        - `old_name`: whether the `"table"` or its flat `"view"` keeps a split table's name. The default is the table
          here, and the view for `normalize`.
        - `drop_surrogate`, `drop_duplicates`, `drop_spelling`: allow the steps that lose data.
        - `config`: the path of an unjoin.toml. None is read unless it is given here.

        `app` is the folder of a Django app. The default is then that app's tables, with surrogate keys.

        The result's `write(folder)` writes the migration, in the `style` `"sql"`, `"alembic"` or `"django"`.
        """
        from unjoin.exports.django.project import App
        from unjoin.exports.styles import StyledPlan
        from unjoin.migration import prepare
        from unjoin.planning import design_tables

        steering, django = self._steering(options), App.at(Path(app)) if app else None
        with self.engine.snapshot():
            if django:
                steering = django.steered(steering, self.engine.catalog)
            return StyledPlan.of(prepare(self.engine, design_tables(self.engine, tables, steering)), django)

    def normalize(
        self, output: str | PathLike[str], *tables: str, force: bool = False, **options: Unpack[Options]
    ) -> Normalized:
        """Write a normalized copy of the database, which appears only once every row is verified.

        Takes the options of `plan`. An existing file is replaced only with `force`.
        """
        from unjoin.migration import normalize
        from unjoin.planning import design_tables

        steering = self._steering(options)
        # The migration proves its own result row for row, so the splits need no proof of their own.
        return normalize(
            self.engine, Path(output), lambda engine: design_tables(engine, tables, steering, prove=False), force=force
        )

    def _steering(self, options: Options) -> Steering:
        from unjoin.sources.options import covers

        if self._options is None:
            return _steering(options)
        columns = [(table.name.name, name) for table in self.engine.catalog.tables for name in table.column_names]
        for pattern, _ in self._options.types if self.reading is None else ():
            if not any(covers(pattern, *column) for column in columns):
                raise UnjoinError(f'{self.engine.label} has no column "{pattern}" to give a type; check its name')
        settled, tables = self._options.settled(), self.reading.tables if self.reading else ()
        # The option may have used the file's own name for a column.
        texts = ((f"{t.table}.{c.name}", "text") for t in tables for c in t.columns if c.is_kept_as_text)
        return replace(_steering(options), reading=replace(settled, types=(*settled.types, *texts)))

    def repair_sql(self, table: str, *dependencies: str | Dependency) -> str:
        """A script, not run, that gives each group breaking an FD its most common value and lists what is left."""
        from unjoin.planning.majorities import repair_script
        from unjoin.theory import parse

        if not self.engine.is_database:
            place = "in the file itself" if self.engine.files else "where they come from"
            raise UnjoinError(f"no script can change {self.engine.label}; correct the rows {place}")
        with self.engine.snapshot():
            parsed = [parse(each) if isinstance(each, str) else each for each in dependencies]
            return repair_script(self.engine, self.engine.catalog.table(table), parsed)


def _steering(options: Options) -> Steering:
    from unjoin.planning.options import Options, steering_from

    hints = get_type_hints(Options)
    for name, value in options.items():
        require(name, value, hints.get(name, object))
    return steering_from(options)
