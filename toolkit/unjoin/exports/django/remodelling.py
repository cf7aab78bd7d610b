"""An app's models after a migration: which fields go, which come, and the models of the new tables."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

from unjoin import sql
from unjoin.changes.retype import Retype
from unjoin.errors import UnjoinError
from unjoin.exports.django.fields import Field, constant
from unjoin.exports.django.models import DjangoModel, Modelling
from unjoin.exports.django.project import App
from unjoin.exports.schema import Schema
from unjoin.migration.moved_columns import JoinStep, MovedColumn, moved_columns_of
from unjoin.migration.stages import Life
from unjoin.migration.target import finished_tables
from unjoin.schema import Column, ForeignKey, Table, TableName

_KEPT_WHEN_RETYPED = ("verbose_name", "help_text", "editable", "db_index")


@dataclass(frozen=True)
class Remodelling:
    app: App
    life: Life

    @cached_property
    def known(self) -> dict[TableName, dict[str, Any]]:
        """The project's models, by the names that their tables have at planning."""
        return self.app.models(self.life.ddl.engine.catalog)

    @cached_property
    def schema(self) -> Schema:
        prefixes = sorted({f"{each['label']}_" for each in self.known.values()}, key=lambda each: (-len(each), each))
        renamed = self.life.finished.names  # a model stays with its rows, even where a view takes their table's name
        aliases = {now: was for was, now in renamed.items()} | {was: TableName(f"{was.name}_flat") for was in renamed}
        return replace(Schema.of(finished_tables(self.life), self.life.ddl.engine.dialect, prefixes), aliases=aliases)

    def now(self, name: TableName) -> Table:
        """What a model stands for afterwards: its main table, or else the view that has taken its name."""
        return self.schema.tables[self.life.finished.names.get(name, name)]

    def old(self, name: TableName) -> Table:
        return self.life.pending.tables[name]

    def fields(self, name: TableName) -> dict[str, tuple[str, Field]]:
        """For each column of one of the app's tables, its field's name and the field."""
        model = self.known[name]
        return {
            each["column"]: (
                each["name"],
                Field(
                    each["kind"],
                    each["arguments"],
                    (*each["positional"],),
                    (*each["imports"],),
                    (model["name"], each["name"]),
                ),
            )
            for each in model["fields"]
        }

    @cached_property
    def changed(self) -> list[TableName]:
        old, new = self.life.pending.tables, self.life.finished.tables
        sources = self.life.sources
        for name in sources:
            if name not in self.known:
                raise UnjoinError(f"no model has the table {name}; leave it out, or plan it without --style django")
            if (label := self.known[name]["label"]) != self.app.label:
                raise UnjoinError(f"{name} belongs to the app {label}; leave it out, or give -o that app's folder")
        return [name for name in sources if old[name] != new.get(name)]

    @cached_property
    def others(self) -> set[str]:
        """The other apps whose tables the scripts need."""
        tables = [self.now(name) for name in (*self.changed, *self.life.created)]
        needed = {key.parent for table in tables for key in table.foreign_keys if key.is_new}
        needed |= {name for change in self.life.changes for name, _ in change.relies_on()}
        return {self.known[name]["label"] for name in needed if name in self.known} - {self.app.label}

    @cached_property
    def moved_columns(self) -> tuple[MovedColumn, ...]:
        return moved_columns_of(self.life)

    def source_of(self, moved: MovedColumn) -> TableName:
        return next(name for name in self.changed if str(name) == moved.source)

    def steps(self, path: Sequence[JoinStep]) -> Iterator[tuple[Table, ForeignKey, bool] | None]:
        """The foreign key of each hop, with its table and whether the hop goes to the parent."""
        for before, hop in pairwise(path):
            here, there = (self.schema.tables[each.table] for each in (before, hop))
            ours, theirs = ({*side} for side in zip(*hop.pairs, strict=True))
            up = ((here, k, True) for k in here.foreign_keys if k.parent == there.name and {*k.columns} == ours)
            down = ((there, k, False) for k in there.foreign_keys if k.parent == here.name and {*k.columns} == theirs)
            yield next(up, None) or next(down, None)

    def _copies(self) -> Iterator[tuple[tuple[TableName, str], Field]]:
        """A field goes with its column, where that keeps its type and has one value for each old row."""
        for moved in (each for each in reversed(self.moved_columns) if len(each.columns) == 1 and each.path[1:]):
            source, table = self.source_of(moved), self.schema.tables[moved.path[-1].table]
            is_same = table.column(moved.columns[0]).type == self.old(source).column(moved.column).type
            is_single = all(step and step[2] for step in self.steps(moved.path))
            _, own = self.fields(source).get(moved.column, (None, None))
            if is_same and is_single and own and "Auto" not in own.kind:
                yield (table.name, moved.columns[0]), own
        for move, view in self.life.finished.flat_views:
            fields = self.fields(move.source.name).items()
            yield from (((view.name, column), own) for column, (_, own) in fields if "Auto" not in own.kind)

    @cached_property
    def modelling(self) -> Modelling:
        """Every model of the project. One that was there already has only its new fields."""
        changed = self.changed  # which refuses a table that is not the app's
        ours = [each for each in self.app.facts["models"] if each["label"] == self.app.label]
        classes = {name for each in ours for name in (each["name"], *each["globals"]) if name[0].isupper()}
        modelling = Modelling(
            self.schema,
            copies=dict(self._copies()),
            classes=classes,
            unmodelled=self.life.pending.tables.keys() - self.known.keys(),
        )
        for name in self.known:
            modelling.models[self.now(name).name] = self._existing(name)
        for name in changed:
            self._name_fields(modelling, name)
        made = {*self.life.created, *(view.name for _, view in self.life.finished.flat_views)} - modelling.models.keys()
        new = [table for table in self.schema.parents_first if table.name in made]
        modelling.build(new, then=[partial(self._fill, modelling, name) for name in self.changed])
        return modelling

    def _existing(self, name: TableName) -> DjangoModel:
        facts = self.known[name]
        model = DjangoModel(facts["name"], self.now(name).name, taken={*facts["taken"]}, is_existing=True)
        model.by_column = {each["column"]: each["name"] for each in facts["fields"]}
        if facts["label"] != self.app.label:
            model.is_foreign = True
            model.name = (
                f"settings.{facts['setting']}" if facts["setting"] else repr(f"{facts['label']}.{facts['name']}")
            )
        return model

    def _name_fields(self, modelling: Modelling, name: TableName) -> None:
        """No relation takes an old field's name, under which a filter would go on working and mean something else."""
        old, now, fields = self.old(name), self.now(name), self.fields(name)
        model = modelling.models[now.name]
        for column, (own, field) in fields.items():
            key = modelling.relation(now, column) if column in now.column_names else None
            if column not in now.column_names:
                del model.by_column[column]
                model.vacant.add(own)
            elif key and key.is_new and not field.is_relation and "primary_key" not in field.arguments:
                del model.by_column[column]
                model.taken -= {own} if own.endswith("_id") else set()
        unmodelled = [column for column in old.column_names if column not in fields]
        modelling.named(model, replace(now, columns=tuple(c for c in now.columns if c.name not in unmodelled)))

    def _fill(self, modelling: Modelling, name: TableName) -> None:
        old, now, fields = self.old(name), self.now(name), self.fields(name)
        model, key = modelling.models[now.name], self.schema.key_of(now)
        if now.type != "table":
            if not any("primary_key" in fields[each][1].arguments for each in now.column_names if each in fields):
                first = next(each for each in now.column_names if each in fields)
                model.add(fields[first][0], fields[first][1].given(primary_key="True", null=None))
            model.options["managed"] = "False"
            return
        for column in (each for each in now.columns if each.name in model.by_column):
            own, was = model.by_column[column.name], fields.get(column.name)
            if not was or was[0] != own or old.column(column.name).type != column.type:
                made = modelling.field(model, now, column, key if was and "primary_key" in was[1].arguments else ())
                arguments = was[1].arguments if was else {}
                kept: dict[str, str | None] = {
                    each: arguments[each] for each in _KEPT_WHEN_RETYPED if each in arguments
                }
                if made.is_relation:  # which has its index, and takes no text for a default
                    kept.pop("db_index", None)
                elif "default" in arguments:
                    kept["default"], imports = self._default(name, column, arguments["default"])
                    made = replace(made, imports=(*made.imports, *imports))
                model.add(own, made.given(**kept))
        modelling.join(now)
        if now.name != name:
            model.options["db_table"] = repr(now.name.name)

    def _default(self, name: TableName, column: Column, source: str) -> tuple[str | None, tuple[str, ...]]:
        """A field's default in its new type, with its imports. Only a plain text can be converted."""
        moves = (move for move in self.life.moves if move.source.name == name)
        steps = (step for move in moves for step in move.parts if isinstance(step, Retype))
        retype, ddl = next((step for step in steps if step.old.name == column.name), None), self.life.ddl
        if retype is None or not source.startswith(("'", '"')):
            return None, ()
        value = retype.forward(ddl, lambda _: sql.as_text(sql.literal(ast.literal_eval(source))))[retype.new.name]
        text = ddl.engine.scalar(sql.select(ddl.scalars.in_full(value)))
        return (None, ()) if text is None else constant(str(text), column, is_aware=self.app.facts["clock"]["is_aware"])

    def renamed(self, name: TableName) -> dict[str, str]:
        """The columns that stay and whose values are under another attribute."""
        now = self.modelling.models[self.now(name).name].by_column
        own = ((column, was, now.get(column, was)) for column, (was, _) in self.fields(name).items())
        return {column: f"{field}_id" for column, was, field in own if was not in (field, f"{field}_id")}
