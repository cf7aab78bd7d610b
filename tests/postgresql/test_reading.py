from decimal import Decimal

import pytest

from unjoin.engines.postgresql import reading
from unjoin.schema import ForeignKey, Kind, TableName, UniqueKey

pytestmark = pytest.mark.engines("postgresql", reason="about PostgreSQL's catalog and types")


def read(site, name):
    with site.connect() as db:
        coded = db.engine.read(db.engine.catalog.table(name))
    return coded.columns, [
        column.dictionary.values(own) for column, own in zip(coded.columns, coded.codes, strict=True)
    ]


def test_the_catalog_keeps_what_reflection_loses(site):
    site.run("""
        CREATE SCHEMA "Other one";
        CREATE TYPE mood AS ENUM ('sad', 'glad');
        CREATE DOMAIN price AS numeric(8, 2);
        CREATE TABLE "Other one"."pa""rent (x)" ("a, b" int, "c) %s" int, PRIMARY KEY ("c) %s", "a, b"));
        CREATE TABLE child (
          id bigint GENERATED ALWAYS AS IDENTITY CONSTRAINT own PRIMARY KEY, gone int, "x, y" int, "z:z" int,
          mood mood DEFAULT 'sad', cost price CHECK (cost > 0), tags text[], name text COLLATE "C" UNIQUE,
          twice int GENERATED ALWAYS AS ("x, y" * 2) STORED,
          CONSTRAINT up FOREIGN KEY ("x, y", "z:z") REFERENCES "Other one"."pa""rent (x)"
            ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED);
        ALTER TABLE child DROP gone;
        CREATE INDEX some_names ON child (lower(name), cost DESC) INCLUDE (tags) WHERE mood = 'sad';
        COMMENT ON COLUMN child.cost IS 'In euros';
        CREATE MATERIALIZED VIEW later AS SELECT id FROM child WITH NO DATA;
        CREATE TABLE events (day date) PARTITION BY RANGE (day);
        CREATE TABLE events_rest PARTITION OF events DEFAULT""")
    with site.connect() as db:
        catalog = db.engine.catalog
    child, parent = catalog.table("child"), TableName('pa"rent (x)', "Other one")
    assert [table.name for table in catalog.select()] == [child.name, TableName("events"), parent]
    assert child.primary_key == UniqueKey(("id",), "own")
    assert child.uniques == (UniqueKey(("name",), "child_name_key"),)
    assert child.foreign_keys == (
        ForeignKey(("x, y", "z:z"), parent, ("c) %s", "a, b"), "up", on_delete="CASCADE", deferred=True),
    )
    assert [(column.type, column.kind) for column in child.columns[3:6]] == [
        ("mood", Kind.TEXT),
        ("price", Kind.DECIMAL),
        ("text[]", Kind.OTHER),
    ]
    assert (child.column("name").collation, child.column("twice").generated) == ('"C"', '("x, y" * 2)')
    assert (child.column("cost").comment, child.checks[0].columns) == ("In euros", ("cost",))
    [index] = child.indexes
    assert (index.terms, index.columns) == (("lower(name)", "cost DESC"), (None, "cost"))
    assert set(index.mentions) == {"name", "cost", "tags", "mood"}
    assert catalog.table("later").unreadable == "it has never been refreshed"


def test_values_that_the_server_calls_equal_differ_and_cannot_be_keys(site):
    site.run("""
        CREATE EXTENSION citext;
        CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE DOMAIN span AS interval;
        CREATE DOMAIN code AS bpchar;
        CREATE TYPE pair AS (a int, b int);
        CREATE TABLE t (k int, a citext, b text COLLATE caseless, c span, d code, e numeric, f pair, g float8);
        INSERT INTO t VALUES (1, 'a', 'a', '1 day', 'a', 1.0, NULL, '0'),
          (1, 'A', 'A', '24 hours', 'a ', 1.00, (NULL, NULL), '-0')""")
    with site.connect() as db:
        assert [len(db.check("t", f"k -> {name}").witnesses) for name in "abcdefg"] == [2] * 7
    columns, _ = read(site, "t")
    assert [(len(column.dictionary), column.exact) for column in columns[1:]] == [(2, False)] * 7
    site.run("DELETE FROM t WHERE e::text = '1.00'")
    assert [column.name for column in read(site, "t")[0] if not column.exact] == ["f"]


def test_values_survive_the_copy_in_any_batch_size(site, monkeypatch):
    monkeypatch.setattr(reading, "_BATCH_BYTES", 1)
    texts = ["\ufeffa", "", None, 'a,"b"\r\nc', "\\.", "\\N", "NULL", "\n"]
    rows = [(text, Decimal(n).scaleb(-n), bytes(n), n / 3, n % 2 == 0, 2**63 - 1 - n) for n, text in enumerate(texts)]
    site.create("t", dict(zip("abcdef", ["TEXT", "NUMERIC", "BLOB", "DOUBLE", "BOOLEAN", "BIGINT"], strict=True)), rows)
    lossy = site.role("SET extra_float_digits = -5", "SET bytea_output = escape", "SUPERUSER")
    site.target, own = lossy.url, site.target
    _, values = read(site, "t")
    site.target = own
    assert list(zip(*values, strict=True)) == rows


def test_joins_on_nullable_columns_are_not_nested_loops(site):
    site.run("""CREATE TABLE t AS SELECT nullif(n % 500, 0) AS a, nullif(n % 7, 0)::text AS b, to_json(n % 11) AS c
        FROM generate_series(1, 20000) n; ANALYZE t""")
    with site.connect() as db:
        for dependency in ("a ->> b", "a, c -> b"):
            plan = db.engine.query(f"EXPLAIN {db.check_sql('t', dependency)}")
            assert "Join" in str(plan)
            assert "Nested Loop" not in str(plan)
