"""Ways to ask for a table's nests."""

import numpy as np
import pyarrow as pa

from unjoin.discovery.large.relation import SqlRelation
from unjoin.discovery.large.store import Store
from unjoin.discovery.loading import relation_of
from unjoin.discovery.memory import MemoryRelation
from unjoin.discovery.nested import nests_of
from unjoin.engines.arrow import code
from unjoin.engines.coded import CodedTable
from unjoin.schema import Column, DataType, Family, Table, TableName
from unjoin.theory.requests import parse_statement

FAMILIES = {"string": Family.TEXT, "null": Family.TEXT, "int64": Family.INTEGER, "double": Family.FLOAT}


def held(columns):
    """A table and its rows, from a list of values for each name."""
    data = pa.table(columns)
    kinds = [FAMILIES[str(field.type)] for field in data.schema]
    described = tuple(
        Column.of(name, DataType(kind, text=kind.name)) for name, kind in zip(columns, kinds, strict=True)
    )
    codes = np.empty((len(columns), data.num_rows), np.int32)
    arrays = (own.cast(pa.string()) if own.type == pa.null() else own for own in data.columns)
    coded = tuple(code(*each, exact=True) for each in zip(described, arrays, codes, strict=True))
    return Table(TableName("t"), described), MemoryRelation.of(CodedTable(coded, codes))


def in_columns(columns, *statements):
    return nests_of(*held(columns), assumed=[parse_statement(text)[1] for text in statements])


def in_table(site, *, in_sql=False):
    with site.connect() as db:
        table = db.engine.catalog.table("t")
        if not in_sql:
            return nests_of(table, relation_of(db.engine, table))
        rows = db.engine.count(table)
        store = Store(db.engine, table, rows, table.column_names)
        return nests_of(table, SqlRelation(store, table.column_names))
