"""unpivot: columns that repeat become child rows, each with its number or label. An empty slot makes no row."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from unjoin import sql
from unjoin.changes.steps import ChildRows, Extraction, Values
from unjoin.schema import Column, Kind, Table
from unjoin.schema.nesting import RepeatingGroup, Slot
from unjoin.sql.cells import Named, Spread
from unjoin.sql.dialect import Dialect
from unjoin.text import listed
from unjoin.theory.dependencies import spell


@dataclass(frozen=True)
class Unpivot(Extraction):
    kind = "unpivot"
    source: Table
    group: RepeatingGroup
    label: Column
    fields: tuple[Column, ...]
    """One for each of the group's."""

    @property
    def consumed(self) -> tuple[Column, ...]:
        return tuple(map(self.source.column, self.group.columns))

    @property
    def produced(self) -> tuple[Column, ...]:
        return (self.label, *self.fields)

    @property
    def is_exact(self) -> bool:
        slots = (zip(slot.columns, self.fields, strict=True) for slot in self.group.slots)
        is_one_type = all(self.source.column(name).type == field.type for slot in slots for name, field in slot if name)
        return is_one_type and not self.group.is_blank_if_empty

    @property
    def meaning(self) -> str:
        fields = listed(field.name for field in self.fields)
        return f"Holds one {fields} for each {self.label.name}, in columns of their own (breaks 1NF)"

    def forward(self, dialect: Dialect, source: exp.Expr, row: Values, kept: Named) -> Spread:
        def cell(name: str | None, field: Column) -> exp.Expr:
            value = row(name) if name else exp.Null()
            if not name or self.source.column(name).type != field.type:
                value = dialect.cells.converted(value, field)
            return sql.call("nullif", value, sql.literal("")) if self._is_blank_if_empty(field) else value

        labels = (dialect.cells.cast(each, self.label) if self.group.is_dated else each for each in self._labels())
        columns = {self.label.name: list(labels)}
        for place, field in enumerate(self.fields):
            columns[field.name] = [cell(slot.columns[place], field) for slot in self.group.slots]
        spread = dialect.cells.stacked(source, kept, columns)
        sql.filtered(spread.query, sql.any_of(sql.is_set(spread.values[field.name].copy()) for field in self.fields))
        return spread

    def backward(self, dialect: Dialect, children: ChildRows) -> Named:
        cells = {}
        for slot in self.group.slots:
            for name, field in zip(slot.columns, self.fields, strict=True):
                if name:
                    value, column = children.picked(field.name, _constant(slot)), self.source.column(name)
                    if self._is_blank_if_empty(field):
                        value = sql.call("coalesce", value, sql.literal(""))
                    cells[name] = dialect.cells.converted(value, column, known=field)
        return cells

    def is_read(self, label: exp.Expr) -> exp.Expr:
        return exp.In(this=label, expressions=list(self._labels()))

    def _labels(self) -> Iterator[exp.Expr]:
        return (_constant(slot) for slot in self.group.slots)

    def _is_blank_if_empty(self, field: Column) -> bool:
        return self.group.is_blank_if_empty and field.kind is Kind.TEXT

    def __str__(self) -> str:
        return f"unpivot({spell(self.columns)})"


def _constant(slot: Slot) -> exp.Expr:
    """A date is ISO text, which every engine compares with its dates."""
    return sql.literal(slot.label if isinstance(slot.label, int) else str(slot.label))
