"""Every awkward value at once, where the random tests can afford only a few."""

import pytest
from sqlglot import exp

from tests import awkward
from unjoin import sql
from unjoin.checks.grouping import Grouping


def test_every_awkward_value_is_told_apart_and_matches_itself(site):
    pools = [["NULL", *pool] for pool in awkward.POOLS[site.name].values()]
    columns = {f"c{number}": declared for number, declared in enumerate(awkward.POOLS[site.name])}
    rows = [tuple(pool[row % len(pool)] for pool in pools) for row in range(12)]
    awkward.AwkwardTable(columns, rows).create(site, "awkward")
    with site.connect() as db, db.engine.snapshot():
        table = db.engine.catalog.table("awkward")
        coded, grouping = db.engine.read(table), Grouping(db.engine, table)
        for name, pool, column in zip(columns, pools, coded.columns, strict=True):
            # A value that GROUP BY changed would no longer find its rows.
            groups = sql.subquery(grouping.grouped(sql.table("awkward", "t"), [name]), "g")
            ours = sql.select(sql.count()).from_(groups)
            joined = ours.join(sql.table("awkward", "t"), on=grouping.same([name], "g", "t"))
            counts = db.engine.query(sql.select(ours.subquery(), joined.subquery()))
            assert (len(column.dictionary), *counts[0]) == (len(pool), len(pool), len(rows)), columns[name]
            assert column.dictionary.values([column.null]) == [None]


def twins(site, declared, ours, theirs):
    """Two databases with a table t that differ in one value."""
    for each, value in ((site, ours), (site.sibling("twin"), theirs)):
        each.run(f"CREATE TABLE t (k INTEGER, v {declared}); INSERT INTO t VALUES (1, {value})")
    return site.target, site.sibling("twin").target


@pytest.mark.engines("sqlite", reason="a value there carries its own type")
@pytest.mark.parametrize(
    ("declared", "pair"),
    [*((declared, awkward.LEAST) for declared in ("INTEGER", "NUMERIC", "DATE", "")), ("BLOB", ["0.0", "-0.0"])],
)
def test_numbers_that_only_type_or_sign_tells_apart(site, cli, declared, pair):
    assert cli("verify", *twins(site, declared, *pair)).status == 1
    site.run(f"INSERT INTO t VALUES (1, {pair[1]})")
    assert cli("check", site.target, "t", "k -> v").status == 1
    with site.connect() as db:
        column = db.engine.read(db.engine.catalog.table("t")).columns[1]
    assert (len(column.dictionary), column.exact) == (2, False)


@pytest.mark.engines("sqlite", reason="its functions depend on how it was built")
@pytest.mark.parametrize("declared", ["", "BLOB", "INTEGER", "NUMERIC", "TEXT"])
def test_a_join_needs_no_optional_function_and_uses_an_index(site, declared):
    site.run(f"CREATE TABLE t (v {declared}); CREATE INDEX by_v ON t (v)")
    with site.connect() as db:
        same = Grouping(db.engine, db.engine.catalog.table("t")).same(["v"], "a", "b")
        query = db.engine.render(sql.select(sql.count()).from_(sql.table("t", "a")).join(sql.table("t", "b"), on=same))
    assert {call.name.lower() for call in same.find_all(exp.Anonymous)} <= {"typeof", "likelihood"}
    assert "INDEX by_v (v=?)" in site.query(f"EXPLAIN QUERY PLAN {query}")[-1][-1]


@pytest.mark.engines("sqlite", reason="only there can another program not see all of a value")
def test_a_script_can_tell_where_it_does_not_see_the_sign_of_a_zero(site):
    site.run("CREATE TABLE t (v); INSERT INTO t VALUES (0), (0.0), (-0.0), ('0'), (1.5), (NULL)")
    with site.connect() as db:
        unseen = db.engine.unseen(db.engine.catalog.table("t").column("v"), sql.column("v", "t"))
        query = db.engine.render(sql.rows_of(sql.table("t"), unseen, sql.count()))
        assert db.engine.query(query) == [(0,)]
    assert site.shell(query).stdout == "2\n"


@pytest.mark.engines("sqlite", reason="it limits the terms of a GROUP BY")
def test_a_table_of_very_many_integers_is_compared(site, cli):
    for each, least in zip((site, site.sibling("twin")), awkward.LEAST, strict=True):
        each.create("t", {f"c{number}": "INTEGER" for number in range(1100)})
        each.run(f"INSERT INTO t (c1099) VALUES ({least})")
    with site.connect() as db:
        [table] = db.verify(site.sibling("twin").target, witnesses=0).tables
    assert (table.lost_rows, table.invented_rows) == (1, 1)


LEAVES = [
    *(f"1::{name}" for name in ("TINYINT", "BIGINT", "UTINYINT", "HUGEINT", "BIGNUM", "FLOAT", "DOUBLE", "VARCHAR")),
    *("1::DECIMAL(2, 1)", "1::DECIMAL(9, 1)", "'1'::BIT", "'1'::BLOB", "0::DOUBLE", "'-0.0'::DOUBLE", "NULL"),
    *(f"'2020-01-01'::{name}" for name in ("DATE", "VARCHAR", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS")),
    *("INTERVAL 1 MONTH", "INTERVAL 30 DAY"),
]


@pytest.mark.engines("duckdb", reason="about its VARIANT")
@pytest.mark.parametrize(
    ("declared", "shape"),
    [
        ("VARIANT", "({})::VARIANT"),
        ("VARIANT", "{{'b': 1, 'a': [{}]}}::VARIANT"),
        ("VARIANT[]", "[({})::VARIANT]"),
        ("STRUCT(a VARIANT)", "{{'a': [{}]::VARIANT}}"),
    ],
)
def test_every_leaf_of_a_variant_keeps_its_type(site, cli, declared, shape):
    values = [shape.format(leaf) for leaf in LEAVES]
    assert cli("verify", *twins(site, declared, *values[:2])).status == 1
    site.run("".join(f"INSERT INTO t VALUES (1, {value});" for value in values))
    with site.connect() as db:
        table = db.engine.catalog.table("t")
        assert Grouping(db.engine, table).distinct(sql.table("t", "t"), ["v"]) == len(LEAVES)
        assert len(db.engine.read(table).columns[1].dictionary) == len(LEAVES)


@pytest.mark.engines("duckdb", reason="about its VARIANT")
def test_a_variant_is_the_same_however_it_is_stored(site, cli):
    rows = "CREATE TABLE t AS SELECT {} AS v FROM range(300) r(i)"
    site.run("SET variant_minimum_shredding_size = 0;" + rows.format("{'b': i, 'a': ['x']}::VARIANT"))
    site.sibling("twin").run(rows.format("variant_extract({'y': 1, 'z': {'b': i, 'a': ['x']}}::VARIANT, 'z')"))
    assert cli("verify", site.target, site.sibling("twin").target).status == 0


@pytest.mark.engines("duckdb", reason="it reads the files")
@pytest.mark.parametrize(("other", "status"), [("1::TINYINT", 0), ("1::BIGINT", 1), ("'1'", 1)])
def test_variants_in_two_data_files_are_compared_by_type(site, cli, other, status):
    files = site.folder / "old.parquet", site.folder / "new.parquet"
    for file, value in zip(files, ("1::TINYINT", other), strict=True):
        site.run(f"COPY (SELECT 7 AS k, ({value})::VARIANT AS v) TO '{file}'")
    result = cli("verify", *files)
    assert (result.status, "inside a VARIANT" in result.out) == (status, bool(status))
    assert cli("verify", *files, "--format", "json").json["tables"][0]["lost"] == [{"k": 7, "v": "1"}] * status
