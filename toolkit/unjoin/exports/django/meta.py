"""The options in the Meta of a model that changes. Each follows the fields that it names."""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from unjoin.exports.django.accessors import way_to
from unjoin.exports.django.models import DjangoModel, extend
from unjoin.exports.django.remodelling import Remodelling
from unjoin.schema import TableName

_ORDERS = ("ordering", "get_latest_by")
_FIELD_IN_TEXT = re.compile(r"'(-?)(\w+?)((?:__\w+)?)'")


def _tuple(items: Iterable[str]) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"


def _respelled(source: str, names: Mapping[str, str]) -> str:
    return _FIELD_IN_TEXT.sub(lambda match: f"'{match[1]}{names.get(match[2], match[2])}{match[3]}'", source)


@dataclass(frozen=True)
class Meta:
    plan: Remodelling
    table: TableName

    @cached_property
    def _model(self) -> DjangoModel:
        return self.plan.modelling.models[self.plan.now(self.table).name]

    @cached_property
    def _names(self) -> dict[str, str]:
        """That of each column's old field."""
        return {column: name for column, (name, _) in self.plan.fields(self.table).items()}

    @cached_property
    def _gone(self) -> set[str]:
        return {name for column, name in self._names.items() if column not in self._model.by_column}

    @cached_property
    def _renamed(self) -> dict[str, str]:
        return {self._names[column]: now for column, now in self.plan.renamed(self.table).items()}

    @cached_property
    def _lookups(self) -> dict[str, str]:
        moved = (
            each for each in self.plan.moved_columns if each.source == str(self.table) and each.column in self._names
        )
        return {self._names[each.column]: way for each in moved if (way := way_to(self.plan, each, is_lookup=True))}

    def _mentioned(self, source: str) -> set[str]:
        return {match[2] for match in _FIELD_IN_TEXT.finditer(source)} & {*self._names.values()}

    def carry(self) -> None:
        """Give the model the options that must change."""
        facts, options = self.plan.known[self.table], self._model.options
        for option in (*_ORDERS, "unique_together"):
            if self._mentioned(source := facts["options"].get(option, "")) & {*self._gone, *self._renamed}:
                options[option] = self._followed(source, self._lookups if option in _ORDERS else {})
        kept = {option: self._kept(entries) for option, entries in facts["entries"].items()}
        options |= {option: _tuple(own.values()) for option, own in kept.items()}
        self._declare({name for own in kept.values() for name in own})
        for option, entries in facts["entries"].items():
            if options[option] == _tuple(source for _, source in entries):
                del options[option]
        for name, source in facts["entries"]["constraints"]:
            if name not in kept["constraints"]:
                self._move_check(name, source)

    def _followed(self, source: str, lookups: Mapping[str, str]) -> str:
        """Without the items whose fields are out of reach."""
        value = ast.parse(source, mode="eval").body
        items = map(ast.unparse, getattr(value, "elts", [value]))
        reached = (item for item in items if self._mentioned(item) & self._gone <= lookups.keys())
        return _tuple(_respelled(item, {**lookups, **self._renamed}) for item in reached)

    def _kept(self, entries: Iterable[Sequence[str]]) -> dict[str, str]:
        """The indexes or constraints that stay, by name."""
        old, now = self.plan.old(self.table), self.plan.now(self.table)
        lost = {index.name for index in old.indexes} - {index.name for index in now.indexes}
        staying = (each for each in entries if each[0] not in lost and not self._mentioned(each[1]) & self._gone)
        return {name: _respelled(source, self._renamed) for name, source in staying}

    def _declare(self, kept: set[str]) -> None:
        """The keys and indexes that the table gains."""
        old, now, modelled = self.plan.old(self.table), self.plan.now(self.table), self._model.by_column.keys()
        keys, indexes = {each.columns for each in old.uniques}, {(each.name, each.columns) for each in old.indexes}
        new = (each for each in now.indexes if (each.name, each.columns) not in indexes and each.name not in kept)
        self.plan.modelling.declare(
            self._model,
            now,
            (each for each in now.uniques if each.columns not in keys and {*each.columns} <= modelled),
            (each for each in new if {*each.columns} <= modelled),
        )

    def _move_check(self, name: str, source: str) -> None:
        """To the new model whose table has it."""
        fields = {old: way.rpartition("__")[2] for old, way in self._lookups.items()}
        for model in (each for each in self.plan.modelling.models.values() if not each.is_existing):
            has_it = any(check.name == name for check in self.plan.schema.tables[model.table].checks)
            if has_it and self._mentioned(source) <= fields.keys():
                extend(model, "constraints", [_respelled(source, fields)])
                return
