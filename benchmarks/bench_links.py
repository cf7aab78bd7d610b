"""How often a foreign key that a plan would declare is one that the database's designer declared.

The foreign keys of sound databases are hidden from the catalog, and the others are judged by them. `hidden` does no
more. `orphaned` also hides one parent table at a time, so that any parent found for its children is wrong. `pooled`
puts the tables of all the databases in one, where every column has many more keys to fit by chance. A column that the
designer left without a foreign key is not scored, unless it is given a parent from another database.
"""

import functools
import sqlite3
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace

import unjoin
from benchmarks.harness import Result, cached, data
from unjoin.discovery.foreign.inclusion import foreign_keys
from unjoin.discovery.foreign.undeclared import undeclared_among
from unjoin.discovery.loading import relation_of
from unjoin.schema import Catalog

DATABASES = (
    *(f"databases/{name}" for name in ("chinook", "employees", "northwind", "sakila", "university", "world")),
    *(f"designed/{name}" for name in ("bikes", "gravity", "gtfs")),
    "applications/mendeleev",
)


def sure_links(engine, tables, relations):
    engine.catalog = Catalog(engine.label, tuple(replace(table, foreign_keys=()) for table in tables))
    found = undeclared_among(foreign_keys(engine, relations=relations), engine.catalog.by_name)
    return {(each.table.name, frozenset(each.columns)): each.parent.name for each in found if each.is_sure}


def declared_links(tables, relations):
    """Those whose columns are in use."""
    return {
        (table.name.name, frozenset(key.columns)): key.parent.name
        for table in tables
        for key in table.foreign_keys
        if relations[table.name].null_rows(relations[table.name].positions(key.columns)) < relations[table.name].rows
    }


def scored(path, case):
    with unjoin.connect(path) as db, db.engine.snapshot():
        tables = db.engine.catalog.select()
        relations = {table.name: relation_of(db.engine, table) for table in tables}
        truth, counts = declared_links(tables, relations), Counter()
        for hidden in sorted({*truth.values()}) if case == "orphaned" else [None]:
            found = sure_links(db.engine, [table for table in tables if table.name.name != hidden], relations)
            asked = [place for place, parent in truth.items() if hidden in (None, parent) and place[0] != hidden]
            counts["asked"] += len(asked)
            counts.update("right" if found[each] == truth[each] else "wrong" for each in asked if each in found)
            strangers = (each for each in found.keys() - truth.keys() if case == "pooled")
            counts["wrong"] += sum(origins()[each[0]] != origins()[found[each]] for each in strangers)
    return counts


@functools.cache
def origins():
    """The database of each pooled table. One is left out if an earlier one has a table of the same name."""
    known = {}
    for name in DATABASES:
        with closing(sqlite3.connect(f"{data(f'{name}.sqlite').as_uri()}?mode=ro", uri=True)) as database:
            tables = [table for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        if not {*map(str.lower, tables)} & {*map(str.lower, known)}:
            known |= {table: name for table in tables if not table.startswith("sqlite_")}
    return known


def pool(path):
    with closing(sqlite3.connect(path.as_uri(), uri=True, isolation_level=None)) as database:
        for table, name in origins().items():
            database.execute("ATTACH ? AS old", [f"{data(f'{name}.sqlite').as_uri()}?mode=ro"])
            database.execute(
                database.execute("SELECT sql FROM old.sqlite_master WHERE name = ?", [table]).fetchone()[0]
            )
            database.execute(f'INSERT INTO main."{table}" SELECT * FROM old."{table}"')
            database.execute("DETACH old")


def run(*cases):
    for case in cases or ("hidden", "orphaned", "pooled"):
        paths = [cached("pooled.sqlite", pool)] if case == "pooled" else [data(f"{name}.sqlite") for name in DATABASES]
        start = time.perf_counter()
        counts = sum((scored(path, case) for path in paths), Counter())
        note = f"of {counts['asked']} foreign keys, {counts['right']} right; {counts['wrong']} wrong"
        yield Result(case, time.perf_counter() - start, note=note)
