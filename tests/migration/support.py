"""Decompositions drawn by hand, and what a database holds, read without unjoin."""

import sqlite3
from functools import partial

import duckdb
import pytest

from unjoin.migration import prepare
from unjoin.planning.design import Design, Designs
from unjoin.planning.steering import OldName
from unjoin.schema import Decomposition, Part, Role, Shared

migrating = pytest.mark.not_on("spark", reason="unjoin only reads there")
writing = pytest.mark.engines("sqlite", "postgresql", reason="nothing follows a table on the others")
on_files = pytest.mark.engines("sqlite", "duckdb", reason="it reads, copies or breaks a database file")
on_sqlite = pytest.mark.engines("sqlite", reason="it is about SQLite's own features")
on_duckdb = pytest.mark.engines("duckdb", reason="it is about DuckDB's own features")
each_name = pytest.mark.parametrize(
    ("old_name", "rows_in", "flat"), [("table", "orders", "orders_flat"), ("view", "sales", "orders")]
)

TABLES_AND_VIEWS = ("table", "view")
ROW_IDS = {"sqlite": "rowid", "duckdb": "rowid", "postgresql": "ctid"}
COLLATIONS = {"sqlite": "NOCASE", "duckdb": "NOCASE", "postgresql": '"C"'}


def _part(role, name, columns, key, refers, options):
    return Part(name, tuple(columns.split()), tuple(key.split()), role, 1, tuple(refers.split()), **options)


def main(name, columns, key="", refers="", **options):
    return _part(Role.MAIN, name, columns, key, refers, options)


def entity(name, columns, key, refers="", **options):
    return _part(Role.ENTITY, name, columns, key, refers, options)


def role(name, columns, table, **options):
    """An entity whose key is its first column. Its table calls the columns k and v, and the surrogate n."""
    names = dict(zip(columns.split(), "kv", strict=False)) | {options.get("surrogate", ""): "n"}
    return entity(name, columns, columns[0], shared=Shared(table, (), names, 1), **options)


def factor(name, columns, refers="", **options):
    return _part(Role.FACTOR, name, columns, columns, refers, options)


ORDERS = (
    main("sales", "id cust qty", "id", "customers"),
    entity("customers", "cust name zip", "cust", "towns"),
    entity("towns", "zip city", "zip"),
)
ORDER_ROWS = """INSERT INTO orders (id, cust, qty, name, zip, city) VALUES
  (1, 10, 1, 'Ann', 'z1', 'Bonn'), (2, 10, 2, 'Ann', 'z1', 'Bonn'), (3, 11, 3, 'Bob', 'z1', 'Bonn'),
  (5, 12, 4, 'Cy', 'z2', 'Kiel');"""


def create_orders(site, more="", options="", after="", **definitions):
    """The table that ORDERS splits. Keywords replace the definitions of its columns."""
    columns = {"id": "INTEGER PRIMARY KEY", "cust": "INTEGER", "qty": "INTEGER"}
    columns |= dict.fromkeys(("name", "zip", "city"), "TEXT") | definitions
    items = ", ".join([*(f"{name} {text}" for name, text in columns.items()), *filter(None, [more])])
    site.run(f"CREATE TABLE orders ({items}) {options}; {ORDER_ROWS} {after}")


def planned(db, splits, old_name=None, **losses):
    """The plan that divides each table of `splits` into the parts given. A main part's name counts beside a view."""
    catalog = db.engine.catalog
    designs = (Design(Decomposition(catalog.table(name), parts, **losses), 0, ()) for name, parts in splits.items())
    with db.engine.snapshot():
        return prepare(db.engine, Designs(tuple(designs), old_name=old_name and OldName(old_name)))


def written(site, splits=None, **options):
    """The folder of a migration for which nothing is skipped."""
    with site.connect() as db:
        plan = planned(db, splits or {"orders": ORDERS}, **options)
        assert not plan.skipped
        return plan.write(site.folder / "migrations")


def why_skipped(site, splits=None, **options):
    with site.connect() as db:
        [skipped] = planned(db, splits or {"orders": ORDERS}, **options).skipped
    return skipped.reason


def apply(site, folder, **options):
    with site.connect() as db:
        return db.apply(folder, **options)


def finish(site, folder):
    with site.connect() as db:
        return db.finish(folder)


def revert(site, folder, **options):
    with site.connect() as db:
        return db.revert(folder, **options)


def status(site, folder):
    with site.connect() as db:
        return db.status(folder).migrations[-1]


def migrated(site, splits=None, **options):
    """Applied and then finished."""
    folder = written(site, splits, **options)
    apply(site, folder)
    finish(site, folder)
    return folder


_DUCKDB_SCHEMA = """
SELECT 'table', schema_name, table_name, concat(sql, comment) FROM duckdb_tables()
UNION ALL SELECT 'view', schema_name, view_name, sql FROM duckdb_views() WHERE NOT internal
UNION ALL SELECT 'index', schema_name, index_name, concat(sql, comment) FROM duckdb_indexes()
UNION ALL SELECT 'trigger', schema_name, trigger_name, sql FROM duckdb_triggers()
UNION ALL SELECT 'sequence', schema_name, sequence_name, '' FROM duckdb_sequences()
UNION ALL SELECT 'comment', table_name, column_name, comment FROM duckdb_columns() WHERE comment IS NOT NULL
"""
_POSTGRESQL_SCHEMA = """
SELECT CASE relkind WHEN 'r' THEN 'table' WHEN 'v' THEN 'view' WHEN 'i' THEN 'index' ELSE 'sequence' END, nspname,
  relname, concat(pg_get_viewdef(c.oid), pg_get_indexdef(c.oid), relacl, obj_description(c.oid, 'pg_class'),
    ARRAY(SELECT concat_ws(' ', attname, format_type(atttypid, atttypmod), attcollation, attnotnull, attgenerated,
        attidentity, pg_get_expr(adbin, adrelid), col_description(c.oid, attnum))
      FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
      WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
    ARRAY(SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid ORDER BY 1),
    ARRAY(SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal ORDER BY 1))
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname !~ '^pg_|^information_schema$'
UNION ALL SELECT 'function', 'public', proname, prosrc FROM pg_proc WHERE pronamespace = 'public'::regnamespace
"""
_SCHEMAS = {
    "sqlite": "SELECT type, 'main', name, sql FROM sqlite_master",
    "duckdb": _DUCKDB_SCHEMA,
    "postgresql": _POSTGRESQL_SCHEMA,
}
_EXACT_ROW = {
    "sqlite": "*",
    "duckdb": "to_json(t)::VARCHAR, COLUMNS(*)::VARCHAR, typeof(COLUMNS(*))",
    "postgresql": "ROW(t.*)::text",
}


def _schema(site, driver):
    return sorted(driver.execute(_SCHEMAS[site.name]).fetchall(), key=repr)


def _rows(site, driver, table):
    """`repr` tells 1 from 1.0 and the two zeros apart, and so does an engine's text for its own types."""
    return sorted(map(repr, driver.execute(f"SELECT {_EXACT_ROW[site.name]} FROM {table} AS t").fetchall()))


def enforcing(site, script):
    """SQLite's foreign keys are off until a connection asks for them."""
    return "PRAGMA foreign_keys = ON;\n" * (site.name == "sqlite") + script


def refused(site, statement, naming=None):
    """A constraint or a trigger refuses the statement."""
    errors = (sqlite3.IntegrityError, duckdb.ConstraintException)
    if site.name == "postgresql":
        errors = pytest.importorskip("psycopg").IntegrityError
    with pytest.raises(errors, match=naming):
        site.run(enforcing(site, statement))


def schema(site):
    with site.briefly() as driver:
        return _schema(site, driver)


def rows(site, table, columns=()):
    """Some columns, or all."""
    source = (
        f"(SELECT {', '.join(map(site.quote, columns))} FROM {site.quote(table)})" if columns else site.quote(table)
    )
    with site.briefly() as driver:
        return _rows(site, driver, source)


def state(site, kinds=("table",)):
    """The schema, and the rows of each table."""
    with site.briefly() as driver:
        objects = _schema(site, driver)
        names = [f"{site.quote(owner)}.{site.quote(name)}" for kind, owner, name, _ in objects if kind in kinds]
        return objects, {name: _rows(site, driver, name) for name in names}


def answers_alike(before, now):
    """Whether every old table and view has its rows still, under its own name or in its flat view."""
    names = (name for name in before if "sqlite_s" not in name)
    return all(before[name] in (now.get(name), now.get(name[:-1] + '_flat"')) for name in names)


def round_trip(site, splits=None, when_finished=lambda: None, **options):
    every_way(site, written(site, splits, **options), when_finished)


def every_way(site, folder, when_finished=lambda: None):
    """Take every way through a migration's life. The old rows are there throughout, and at the end all is as it was."""
    before = state(site, TABLES_AND_VIEWS)
    for steps in ([apply], [apply, finish], [partial(apply, finish=True)]):
        for step in steps:
            step(site, folder)
            assert answers_alike(before[1], state(site, TABLES_AND_VIEWS)[1])
        if steps != [apply]:
            when_finished()
        revert(site, folder)
        assert state(site, TABLES_AND_VIEWS) == before
