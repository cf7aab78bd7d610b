"""What a migration changes in an app's models. The same edits make its state operations and its new models.py."""

import ast
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

from unjoin.errors import UnjoinError
from unjoin.exports.django.fields import Field
from unjoin.exports.django.models import Model, Modelling, extend, imports_of
from unjoin.exports.django.project import App
from unjoin.exports.schema import Schema
from unjoin.migration.homes import Home, Hop, homes_of
from unjoin.migration.stages import Life
from unjoin.migration.target import finished_tables
from unjoin.schema import ForeignKey, Table, TableName
from unjoin.text import listed

_ORDERS = ("ordering", "get_latest_by")
_KEPT_WHEN_RETYPED = ("verbose_name", "help_text", "editable")
_FIELD_IN_TEXT = re.compile(r"'(-?)(\w+?)((?:__\w+)?)'")


@dataclass(frozen=True)
class Edits:
    app: App
    life: Life

    @cached_property
    def _known(self) -> dict[TableName, dict[str, Any]]:
        """The project's models, by the names that their tables have at planning."""
        return self.app.models(self.life.ddl.engine.catalog)

    @cached_property
    def _schema(self) -> Schema:
        prefixes = sorted({f"{each['label']}_" for each in self._known.values()}, key=lambda each: (-len(each), each))
        renamed = self.life.finished.names  # a model stays with its rows, even where a view takes their table's name
        aliases = {now: was for was, now in renamed.items()} | {was: TableName(f"{was.name}_flat") for was in renamed}
        return replace(Schema.of(finished_tables(self.life), self.life.ddl.engine.dialect, prefixes), aliases=aliases)

    def _now(self, name: TableName) -> Table:
        """What a model stands for afterwards: its main table, or else the view that has taken its name."""
        return self._schema.tables[self.life.finished.names.get(name, name)]

    def _old(self, name: TableName) -> Table:
        return self.life.pending.tables[name]

    def _fields(self, name: TableName) -> dict[str, tuple[str, Field]]:
        """For each column of one of the app's tables, its field's name and the field."""
        model = self._known[name]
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
    def _changed(self) -> list[TableName]:
        old, new = self.life.pending.tables, self.life.finished.tables
        sources = dict.fromkeys(change.source.name for change in self.life.changes)
        for name in sources:
            if name not in self._known:
                raise UnjoinError(f"no model has the table {name}; leave it out, or plan it without --style django")
            if (label := self._known[name]["label"]) != self.app.label:
                raise UnjoinError(f"{name} belongs to the app {label}; leave it out, or give -o that app's folder")
        return [name for name in sources if old[name] != new.get(name)]

    @cached_property
    def others(self) -> set[str]:
        """The other apps whose tables the scripts need."""
        tables = [self._now(name) for name in (*self._changed, *self.life.created)]
        needed = {key.parent for table in tables for key in table.foreign_keys if key.is_new}
        needed |= {name for change in self.life.changes for name, _ in change.relies_on()}
        return {self._known[name]["label"] for name in needed if name in self._known} - {self.app.label}

    @cached_property
    def _homes(self) -> tuple[Home, ...]:
        return homes_of(self.life)

    def _source_of(self, home: Home) -> TableName:
        return next(name for name in self._changed if str(name) == home.source)

    def _steps(self, path: Sequence[Hop]) -> Iterator[tuple[Table, ForeignKey, bool] | None]:
        """The foreign key of each hop, with its table and whether the hop goes to the parent."""
        for before, hop in pairwise(path):
            here, there = (self._schema.tables[each.table] for each in (before, hop))
            ours, theirs = ({*side} for side in zip(*hop.pairs, strict=True))
            up = ((here, k, True) for k in here.foreign_keys if k.parent == there.name and {*k.columns} == ours)
            down = ((there, k, False) for k in there.foreign_keys if k.parent == here.name and {*k.columns} == theirs)
            yield next(up, None) or next(down, None)

    def _copies(self) -> Iterator[tuple[tuple[TableName, str], Field]]:
        """A field goes with its column, where that keeps its type and has one value for each old row."""
        for home in (each for each in reversed(self._homes) if len(each.columns) == 1 and each.path[1:]):
            source, table = self._source_of(home), self._schema.tables[home.path[-1].table]
            is_same = table.column(home.columns[0]).type == self._old(source).column(home.column).type
            is_single = all(step and step[2] for step in self._steps(home.path))
            _, own = self._fields(source).get(home.column, (None, None))
            if is_same and is_single and own and "Auto" not in own.kind:
                yield (table.name, home.columns[0]), own
        for move, view in self.life.finished.flat_views:
            fields = self._fields(move.source.name).items()
            yield from (((view.name, column), own) for column, (_, own) in fields if "Auto" not in own.kind)

    @cached_property
    def _built(self) -> tuple[Modelling, list[Model]]:
        changed = self._changed  # which refuses a table that is not the app's
        ours = [each for each in self.app.facts["models"] if each["label"] == self.app.label]
        classes = {name for each in ours for name in (each["name"], *each["globals"]) if name[0].isupper()}
        modelling = Modelling(
            self._schema,
            copies=dict(self._copies()),
            classes=classes,
            unmodelled=self.life.pending.tables.keys() - self._known.keys(),
        )
        for name in self._known:
            modelling.models[self._now(name).name] = self._existing(name)
        for name in changed:
            self._name_fields(modelling, name)
        made = {*self.life.created, *(view.name for _, view in self.life.finished.flat_views)} - modelling.models.keys()
        new = [table for table in self._schema.parents_first if table.name in made]
        built = modelling.build(new, then=[partial(self._fill, modelling, name) for name in self._changed])
        return modelling, built

    def _existing(self, name: TableName) -> Model:
        facts = self._known[name]
        model = Model(facts["name"], self._now(name).name, taken={*facts["taken"]}, is_existing=True)
        model.by_column = {each["column"]: each["name"] for each in facts["fields"]}
        if facts["label"] != self.app.label:
            model.is_foreign = True
            model.name = (
                f"settings.{facts['setting']}" if facts["setting"] else repr(f"{facts['label']}.{facts['name']}")
            )
        return model

    def _name_fields(self, modelling: Modelling, name: TableName) -> None:
        """No relation takes an old field's name, under which a filter would go on working and mean something else."""
        old, now, fields = self._old(name), self._now(name), self._fields(name)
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
        old, now, fields = self._old(name), self._now(name), self._fields(name)
        model, key = modelling.models[now.name], self._schema.key_of(now)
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
                kept = {each: was[1].arguments[each] for each in _KEPT_WHEN_RETYPED if was and each in was[1].arguments}
                model.add(own, made.given(**kept))
        modelling.join(now)
        if now.name != name:
            model.options["db_table"] = repr(now.name.name)

    # How the new models reach an old column

    def _attribute(self, home: Home, joint: str, *, may_be_many: bool) -> str | None:
        modelling, names = self._built[0], list[str]()
        if not home.path or home.path[0].table != self._now(self._source_of(home)).name:
            return None
        for step in self._steps(home.path):
            if step is None or (step[0].name, step[1].columns) not in modelling.relations:
                return None
            table, key, is_up = step
            if not (is_up or may_be_many):
                return None
            forward, reverse = modelling.relations[table.name, key.columns]
            own = modelling.models[table.name].by_column
            labels = ", ".join(f"{own[name]}={value!r}" for name, value in home.labels.items() if name in own)
            picking = f".get({labels})" if labels else ".all()[n]"
            is_single = len(key.columns) == 1 and self._schema.is_single(table, key)
            names.append(forward if is_up else reverse + picking * (not is_single))
        last = modelling.models[home.path[-1].table].by_column
        return joint.join([*names, last[home.columns[-1]]]) if home.columns[-1] in last else None

    @cached_property
    def homes(self) -> tuple[Home, ...]:
        """With each field that keeps its column and becomes a relation."""

        def instance(name: TableName) -> str:
            return "_".join(self._schema.noun(name))

        homes = []
        for home in self._homes:
            found = self._attribute(home, ".", may_be_many=True)
            homes.append(replace(home, attribute=f"{instance(self._source_of(home))}.{found}" if found else ""))
        for name in self._changed:
            for column, attribute in self._renamed(name).items():
                homes.append(
                    Home(
                        str(name),
                        column,
                        self._now(name).name.name,
                        (column,),
                        attribute=f"{instance(name)}.{attribute}",
                    )
                )
        return tuple(sorted(homes, key=lambda home: home.source))

    def _renamed(self, name: TableName) -> dict[str, str]:
        """The columns that stay and whose values are under another attribute."""
        now = self._built[0].models[self._now(name).name].by_column
        own = ((column, was, now.get(column, was)) for column, (was, _) in self._fields(name).items())
        return {column: f"{field}_id" for column, was, field in own if was not in (field, f"{field}_id")}

    # Meta

    def _options(self, name: TableName, built: Sequence[Model]) -> None:
        """Each option follows the fields that it names. A check goes to the model that has them all."""
        modelling, facts, old, now = self._built[0], self._known[name], self._old(name), self._now(name)
        model, fields = modelling.models[now.name], self._fields(name)
        gone = {own for column, (own, _) in fields.items() if column not in model.by_column}
        renamed = {fields[column][0]: attribute for column, attribute in self._renamed(name).items()}
        homes = (each for each in self._homes if each.source == str(name) and each.column in fields)
        paths = {fields[each.column][0]: self._attribute(each, "__", may_be_many=False) for each in homes}

        def mentioned(source: str) -> set[str]:
            return {match[2] for match in _FIELD_IN_TEXT.finditer(source)} & {own for own, _ in fields.values()}

        def respelled(source: str, names: Mapping[str, str | None]) -> str:
            return _FIELD_IN_TEXT.sub(lambda match: f"'{match[1]}{names.get(match[2]) or match[2]}{match[3]}'", source)

        for option in (
            each
            for each in (*_ORDERS, "unique_together")
            if mentioned(facts["options"].get(each, "")) & {*gone, *renamed}
        ):
            value = ast.parse(facts["options"][option], mode="eval").body
            items = [ast.unparse(each) for each in getattr(value, "elts", [value])]
            moved = paths if option in _ORDERS else {}
            kept = (
                respelled(item, {**moved, **renamed}) for item in items if all(map(moved.get, mentioned(item) & gone))
            )
            model.options[option] = f"({''.join(f'{item}, ' for item in kept)})"
        lost = {index.name for index in old.indexes} - {index.name for index in now.indexes}
        represented = set()
        for option, entries in facts["entries"].items():
            kept_entries = [
                (own, source) for own, source in entries if not mentioned(source) & gone and own not in lost
            ]
            represented |= {own for own, _ in kept_entries}
            model.options[option] = f"({''.join(f'{respelled(source, renamed)}, ' for _, source in kept_entries)})"
            for own, source in (
                each for each in entries if "CheckConstraint" in each[1] and each[0] not in represented
            ):
                owners = (m for m in built if any(check.name == own for check in self._schema.tables[m.table].checks))
                if (owner := next(owners, None)) and all(paths.get(each) for each in mentioned(source)):
                    names = {each: str(paths[each]).rpartition("__")[2] for each in mentioned(source)}
                    extend(owner, option, [respelled(source, names)])
        if now.type == "table":
            had = {each.columns for each in old.uniques}
            uniques = (
                each for each in now.uniques if each.columns not in had and {*each.columns} <= model.by_column.keys()
            )
            was = {(index.name, index.columns) for index in old.indexes}
            indexes = (
                i for i in now.indexes if (i.name, i.columns) not in was and {*i.columns} <= model.by_column.keys()
            )
            modelling.declare(model, now, uniques, (index for index in indexes if index.name not in represented))
        for option, entries in facts["entries"].items():
            if model.options[option] == f"({''.join(f'{source}, ' for _, source in entries)})":
                del model.options[option]

    # The result

    @cached_property
    def document(self) -> list[dict[str, Any]]:
        """One edit for each model, parents first."""
        modelling, built = self._built
        for changed in self._changed:
            self._options(changed, built)
        sources = {self._now(name).name: name for name in self._known}
        imports = {line for name in self._changed for line in self._known[name]["imports"]}
        edits = []
        for table in (each for each in self._schema.parents_first if each.name in modelling.models):
            model, name = modelling.models[table.name], sources.get(table.name)
            facts = self._known[name or self._user_of(table.name)]
            removed = [
                each["name"] for each in facts["fields"] if name and each["name"] not in model.by_column.values()
            ]
            if not model.is_foreign and (model.fields or model.options or removed):
                edits.append(
                    {
                        "model": model.name,
                        "file": os.path.relpath(facts["file"], self.app.facts["history"]).replace(os.sep, "/"),
                        "module": facts["module"],
                        "imports": sorted({*imports_of(model.fields.values()), *(imports if model.options else ())}),
                        "removed": removed,
                        "added": [own for own in model.fields if own not in {each["name"] for each in facts["fields"]}],
                        "fields": {own: _described(field) for own, field in model.fields.items()},
                        "options": model.options,
                        "inherited": facts["options"] if name else None,
                        "about": model.about,
                        "is_guarded": model.is_guarded,
                    }
                )
        return edits

    def _user_of(self, table: TableName) -> TableName:
        """The old table that a new table or view comes of."""
        views = (move for move, view in self.life.finished.flat_views if view.name == table)
        if not (move := next(iter(self.life.users(table)), None) or next(views, None)):
            raise AssertionError(f"{table} comes of none of {listed(self._changed)}")
        return move.source.name


def _described(field: Field) -> dict[str, Any]:
    changed = {name: field.arguments.get(name) for name in field.changed}
    return {"source": field.source} | ({"origin": field.origin, "changed": changed} if field.origin else {})
