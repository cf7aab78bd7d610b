"""The tables that models are written for, and what their classes and relationships are called."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import Self

from unjoin.schema import Column, ForeignKey, Table, TableName
from unjoin.text.words import KEY_WORDS, Case, Words, plural, singular, words
from unjoin.theory.dependencies import Columns


@dataclass(frozen=True)
class Schema:
    tables: Mapping[TableName, Table]
    dialect: str
    prefixes: tuple[str, ...] = ()
    """What begins the names of an application's tables, and says nothing of their rows."""
    aliases: Mapping[TableName, TableName] = field(default_factory=dict)
    """The names by which the application knows some tables."""

    @classmethod
    def of(cls, tables: Mapping[TableName, Table], dialect: str, prefixes: Iterable[str] = ()) -> Self:
        """A plan knows more of a view's columns than a database will say, and the models of the two must agree."""

        def bare(view: Table) -> Table:
            columns = (Column(each.name, each.type, each.kind, datatype=each.datatype) for each in view.columns)
            return replace(view, columns=tuple(columns))

        return cls({n: t if t.type == "table" else bare(t) for n, t in tables.items()}, dialect, tuple(prefixes))

    def references(self, table: Table) -> list[ForeignKey]:
        """Its foreign keys that lead to a table here, one for each set of columns, in the order of those."""
        sound = (
            key
            for key in table.foreign_keys
            if (parent := self.tables.get(key.parent)) and parent.type == "table" and not key.period
            if len(key.parent_columns) == len(key.columns) and {*key.parent_columns} <= {*parent.column_names}
        )
        keys = {(key.columns, key.parent): key for key in sound}.values()
        return sorted(keys, key=lambda key: ([*map(table.column_names.index, key.columns)], key.parent))

    @cached_property
    def parents_first(self) -> list[Table]:
        """In name order, as far as foreign keys allow, and then the views."""
        ordered: dict[TableName, Table] = {}
        seen: set[TableName] = set()
        stack = sorted(self.tables.values(), key=lambda table: (table.type != "table", table.name), reverse=True)
        while stack:
            table = stack[-1]
            if table.name in seen:
                ordered.setdefault(table.name, stack.pop())
            else:
                seen.add(table.name)
                stack += (self.tables[key.parent] for key in reversed(self.references(table)) if key.parent not in seen)
        return list(ordered.values())

    def key_of(self, table: Table) -> Columns:
        """What tells its rows apart. A flat view has its main table's key, and a table may have a UNIQUE one."""
        if table.type != "table":
            main = self._main_table(table)
            return key if main and {*(key := self.key_of(main))} <= {*table.column_names} else ()
        required = (key for key in table.keys if all(table.column(name).not_null for name in key))
        return table.primary_key.columns if table.primary_key else next(required, ())

    def _main_table(self, view: Table) -> Table | None:
        if main := next((now for now, was in self.aliases.items() if was == view.name), None):
            return self.tables[main]
        if stem := re.fullmatch(r"(?s)(.+)_flat(_\d+)?", view.name.name):
            table = self.tables.get(TableName(stem[1], view.name.schema))
            return table if table and table.type == "table" else None
        return self._by_noun.get((view.name.schema, (*self.noun(view.name), "record")))

    @cached_property
    def _by_noun(self) -> dict[tuple[str, Words], Table]:
        return {(name.schema, self.noun(name)): table for name, table in self.tables.items() if table.type == "table"}

    def is_single(self, table: Table, key: ForeignKey) -> bool:
        """Whether a parent has at most one row of the table."""
        return any({*each} <= {*key.columns} for each in table.keys)

    def order_of(self, table: Table) -> str | None:
        """For a table of child rows, the column that tells those of one parent apart."""
        key = self.key_of(table)
        parents = (each.columns for each in self.references(table) if {*each.columns} == {*key[:-1]})
        return key[-1] if any(parents) and not self.ends(table) else None

    def ends(self, table: Table) -> tuple[ForeignKey, ForeignKey] | None:
        """For a link table, the two foreign keys that make up one of its keys."""
        keys = [key for key in self.references(table) if len(key.columns) == 1]
        for pair in (each for each in table.keys if len(each) == 2):
            if len(found := [key for name in pair for key in keys if key.columns == (name,)]) == 2:
                return (found[0], found[1]) if found[0].columns != found[1].columns else None
        return None

    # Names

    def noun(self, name: TableName) -> Words:
        """What one row is."""
        name = self.aliases.get(name, name)
        prefix = next((each for each in self.prefixes if name.name.startswith(each) and name.name != each), "")
        found = words(name.name.removeprefix(prefix)) or ("table",)
        last = len(found) - 1 - (len(found) > 1 and found[-1] in ("flat", "exceptions"))
        return (*found[:last], *map(singular, found[last:]))

    def class_name(self, name: TableName) -> str:
        return Case.PASCAL.write(self.noun(name))

    def role(self, key: ForeignKey) -> str:
        """What the parent is to the row: `customer` for `customer_id` or `customer_email`."""
        return "_".join(self._role(key))

    def _role(self, key: ForeignKey) -> Words:
        parent = self.noun(key.parent)
        if len(key.columns) > 1:
            own = [words(ours) for ours, theirs in zip(key.columns, key.parent_columns, strict=True) if ours != theirs]
            common = takewhile(lambda each: len({*each}) == 1, zip(*own, strict=False)) if own[1:] else ()
            return _ending_in(tuple(each[0] for each in common), parent)
        ours, theirs = words(key.columns[0]), words(key.parent_columns[0])
        if ours == theirs or not ours:
            return parent
        if ours[-1] in KEY_WORDS:
            stem = self.noun(TableName("_".join(ours[:-1])))
            return parent if stem == parent or not ours[1:] else ours[:-1]
        return _ending_in(ours[: -len(theirs)], parent) if ours[-len(theirs) :] == theirs else ours

    def reverse(self, table: Table, key: ForeignKey, *, is_whole: bool = False) -> str:
        """What the rows are to their parent: `tags` for order_tags, and `billing_orders` where there are two roles.

        `is_whole` keeps the parent's name in it.
        """
        parent, noun = self.noun(key.parent), self.noun(table.name)
        is_prefixed = len(noun) > len(parent) and tuple(map(singular, noun[: len(parent)])) == parent
        noun = noun[len(parent) :] if is_prefixed and not is_whole else noun
        if key.parent == table.name or sum(each.parent == key.parent for each in self.references(table)) > 1:
            role = self._role(key)
            noun = (*(role[: -len(parent)] if role[-len(parent) :] == parent else role), *noun)
        return "_".join(noun if self.is_single(table, key) else _many(noun))

    def members(self, far: ForeignKey) -> str:
        """What the rows at the far end of a link table are."""
        return "_".join(_many(self._role(far)))


def _many(noun: Words) -> Words:
    return (*noun[:-1], plural(noun[-1]))


def _ending_in(role: Words, parent: Words) -> Words:
    return role if role[-1:] == parent[-1:] else (*role, *parent)


def with_parents(tables: Mapping[TableName, Table], wanted: Iterable[TableName]) -> Iterator[Table]:
    """Some tables, and all that they refer to."""
    queue = list(dict.fromkeys(wanted))
    seen = set(queue)
    for name in queue:
        yield tables[name]
        parents = {key.parent for key in tables[name].foreign_keys if key.parent in tables} - seen
        seen |= parents
        queue += sorted(parents)
