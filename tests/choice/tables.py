"""Tables written as Python rows, and what the planner makes of them."""

import random

import numpy as np

from unjoin.discovery.memory import MemoryRelation
from unjoin.engines.coded import CodedColumn, CodedTable
from unjoin.engines.sqlite.cells import ListDictionary
from unjoin.planning.choice import choose
from unjoin.planning.outline import Guidance
from unjoin.schema import Catalog, Column, Kind, Table, TableName


def table_of(names, rows, **declared):
    names = names.split()
    columns, codes = [], np.zeros((len(names), len(rows)), np.int32)
    for position, name in enumerate(names):
        seen = {}
        codes[position] = [seen.setdefault(row[position], len(seen)) for row in rows]
        columns.append(CodedColumn(name, ListDictionary(list(seen)), seen.get(None, -1), exact=True))
    table = Table(TableName("t"), tuple(Column(name, "", Kind.ANY) for name in names), **declared)
    return MemoryRelation.of(CodedTable(tuple(columns), codes)), table


def outline_of(names, rows, declared=None, others=(), **guidance):
    relation, table = table_of(names, rows, **declared or {})
    return choose(relation, table, Catalog("test", (table, *others)), Guidance(**guidance))


def layout(outline):
    """Each piece as `key: other columns`."""
    return {
        f"{' '.join(piece.key)}: {' '.join(name for name in piece.columns if name not in piece.key)}".strip()
        for piece in outline.pieces
    }


def reasons(outline):
    return {str(aside.dependency): aside.reason for aside in outline.set_aside}


ORDERS = "order_id quantity customer_id name zip city"


def orders(count=400, customers=60):
    """Rows of `ORDERS`, in which customer_id -> name, zip and zip -> city."""
    draw = random.Random(1)
    zips = [(10_000 + 731 * number, f"Town {'x' * (number % 5)}") for number in range(12)]
    people = [(number + 1, f"Person {number * 7919 % 100_003}", *draw.choice(zips)) for number in range(customers)]
    return [(number + 1, draw.randint(1, 5), *draw.choice(people)) for number in range(count)]


VARIANTS = "product size colour"


def variants():
    """Rows of `VARIANTS`, in which product ->> size | colour."""
    draw = random.Random(2)
    return [
        (f"Product {number}", size, colour)
        for number in range(12)
        for colours in [draw.sample(["red", "green", "blue", "black", "white"], draw.randint(2, 3))]
        for size in draw.sample(["S", "M", "L", "XL", "XXL"], draw.randint(2, 3))
        for colour in colours
    ]
