"""Tells an object whose members are all NULL from no object at all, which its columns alone cannot do."""

from dataclasses import replace

from sqlglot import exp

from unjoin import sql
from unjoin.changes.split.queries import row
from unjoin.changes.unnest import Flatten, Path, objects
from unjoin.discovery.relation import Relation
from unjoin.planning.unfolding import Unfolding
from unjoin.schema import Column
from unjoin.schema.nesting import Scalar
from unjoin.text.members import member_words
from unjoin.text.words import words

_FEW = 2
_FEW_SHARE = 0.02
"""Up to so many rows, or this share of them, are better kept as exceptions than told apart by a column."""


def flag_blank_objects(unfolding: Unfolding, relation: Relation) -> bool:
    """Give each `Flatten` the flags that it needs, given the wide table's rows, and say if that adds columns."""
    for place, flatten in enumerate(unfolding.conversions):
        if isinstance(flatten, Flatten):
            for path in objects(flatten.record):
                unfolding.conversions[place] = flatten = _flagged(unfolding, relation, flatten, path)
    return len(unfolding.wide.columns) > len(relation.names)


def _flagged(unfolding: Unfolding, relation: Relation, flatten: Flatten, path: Path) -> Flatten:
    if not all(relation.null_rows(relation.positions([column.name])) for column in flatten.scalars(path)):
        return flatten
    blank, missing = _counts(unfolding, flatten, path)
    if min(blank, missing) <= max(_FEW, _FEW_SHARE * relation.rows):
        return replace(flatten, flags={**flatten.flags, path: None}) if blank > missing else flatten
    own = (*words(flatten.column.name), *(word for name in path for word in member_words(name)))
    flag = Column.of(unfolding.names.claim(("has", *own)), unfolding.ddl.cells.type_of(Scalar.BOOLEAN))
    return replace(flatten, flags={**flatten.flags, path: flag})


def _counts(unfolding: Unfolding, flatten: Flatten, path: Path) -> tuple[int, int]:
    """The rows whose object none of the new columns shows, and those that have no object."""
    ddl = unfolding.ddl
    values = flatten.forward(ddl, row("t"))
    is_shown = sql.any_of(flatten.signs(lambda name: values[name].copy(), path))
    objects_there = exp.Count(this=sql.case(flatten.is_there(ddl.cells, row("t"), path), sql.literal(1)))
    query = sql.rows_of(sql.source(unfolding.source, "t"), sql.negated(is_shown), objects_there, sql.count())
    [(blank, rows)] = ddl.engine.query(query)
    return blank, rows - blank
