from collections import Counter
from dataclasses import replace

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unjoin
from tests import awkward
from tests.sites import DuckdbSite, SqliteSite
from unjoin.checks import comparison
from unjoin.checks.matching import match_by_key

files = pytest.mark.engines("sqlite", "duckdb", reason="needs a second database")


def test_where_and_flowers_rebuild_the_garden_but_not_its_misprint(site, cli):
    site.load("garden")
    site.run(f"CREATE TABLE {site.quote('Where')} AS SELECT DISTINCT plant, location FROM garden")
    site.run(f"CREATE TABLE {site.quote('Flowers')} AS SELECT DISTINCT plant, colour, scent FROM garden")
    assert cli("verify", site.target, "--table", "garden", "--parts", "Where,Flowers").status == 0
    printed = cli("verify", site.target, "--table", "garden_as_printed", "--parts", "Where,Flowers", "--format", "json")
    [table] = printed.json["tables"]
    assert (printed.status, table["lost_rows"], table["invented_rows"]) == (1, 2, 2)
    assert {row["scent"] for row in table["lost"]} == {"scented"}
    assert {row["scent"] for row in table["invented"]} == {"unscented"}
    assert "only in scent" in cli("verify", site.target, "--table", "garden_as_printed", "--parts", "garden").out
    assert "no part has colour and scent" in cli("verify", site.target, "--table", "garden", "--parts", "Where").out


@given(st.data())
def test_comparison_agrees_with_counting(site, data):
    table = data.draw(awkward.tables(site.name))
    cut = data.draw(st.integers(0, len(table.rows)))
    ours, theirs = table.rows[:cut], table.rows[data.draw(st.integers(0, cut)) :]
    site.clear()
    replace(table, rows=ours).create(site, "ours")
    replace(table, rows=theirs).create(site, "theirs")
    with site.connect() as db:
        [result] = db.verify_parts("ours", ["theirs"]).tables
    lost, invented = Counter(ours) - Counter(theirs), Counter(theirs) - Counter(ours)
    assert (result.lost_rows, result.invented_rows) == (lost.total(), invented.total())
    assert (len(result.lost), result.identical) == (min(len(lost), 5), not lost and not invented)


ROWS = "('a', 0.0, 1), ('a', 0.0, 1), ('b', 1.5, NULL)"


@files
@pytest.mark.parametrize(
    ("alteration", "verdict"),
    [
        ("SELECT 1", "identical"),
        ("DELETE FROM t WHERE n IS NULL", "1 lost, 0 invented"),
        ("DELETE FROM t WHERE rowid = (SELECT min(rowid) FROM t)", "1 lost, 0 invented"),
        ("INSERT INTO t VALUES ('a', 0.0, 1)", "0 lost, 1 invented"),
        ("UPDATE t SET s = upper(s)", "3 lost, 3 invented"),
        (
            "INSERT INTO t SELECT s, x * -1, n FROM t WHERE n = 1; DELETE FROM t WHERE rowid < 3 AND n = 1",
            "2 lost, 2 in",
        ),
        ("UPDATE t SET n = 0 WHERE n IS NULL", "1 lost, 1 invented"),
        pytest.param("ALTER TABLE t DROP COLUMN n", "lacks n", marks=pytest.mark.needs_sqlite("3.35")),
        ("ALTER TABLE t ADD COLUMN more INTEGER", "also has more"),
        ("ALTER TABLE t RENAME TO u; CREATE VIEW t AS SELECT x, s, n FROM u", "another order"),
        ("ALTER TABLE t RENAME TO u; CREATE VIEW t AS SELECT * FROM u", "identical"),
        ("DROP TABLE t", "no table or view"),
    ],
)
def test_each_kind_of_altered_copy(site, cli, alteration, verdict):
    copy = site.sibling("copy")
    for each in (site, copy):
        each.create("t", {"s": "TEXT COLLATE NOCASE", "x": {"sqlite": "", "duckdb": "DOUBLE"}[site.name], "n": "INT"})
        each.run(f"INSERT INTO t VALUES {ROWS}")
    copy.run(alteration)
    printed = cli("verify", site.target, copy.target)
    assert printed.status == (verdict != "identical")
    assert verdict in " ".join(printed.out.split())


@files
@pytest.mark.parametrize("declared", ["TEXT", "DOUBLE"])
def test_a_changed_type_is_a_difference(site, declared):
    copy = site.sibling("copy")
    site.create("t", {"n": "INTEGER"}, [(1,)])
    copy.create("t", {"n": declared}, [(1,)])
    with site.connect() as db:
        assert not db.verify(copy.target).identical
        assert db.verify(site.target).identical


def test_databases_of_two_engines(tmp_path):
    sqlite, duckdb = SqliteSite(tmp_path), DuckdbSite(tmp_path)
    sqlite.load("shop")
    duckdb.load("shop")
    duckdb.run("UPDATE shipments SET grams = grams + 1 WHERE shipment_id = 501")
    with unjoin.connect(sqlite.target) as db:
        result = db.verify(duckdb.target)
    assert {str(table.table): table.lost_rows for table in result.tables} == {
        "orders": 0,
        "shipments": 1,
        "variants": 0,
    }


WIDE = """
CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
SELECT i AS id, 'a' COLLATE NOCASE AS s, nullif(i % 3, 0) AS n FROM n
"""


@files
@pytest.mark.parametrize(
    ("alteration", "differences"),
    [
        ("SELECT 1", (0, 0)),
        ("UPDATE t SET s = 'A' WHERE id = 9000", (1, 1)),
        ("UPDATE t SET n = 0 WHERE id = 9000", (1, 1)),
        ("UPDATE t SET id = 9003 WHERE id = 9000", (1, 1)),
        ("UPDATE t SET id = NULL, s = NULL WHERE id = 9000", (1, 1)),
        ("INSERT INTO t SELECT * FROM t WHERE id = 9000", (0, 1)),
    ],
)
def test_long_tables_are_matched_by_key_and_no_difference_slips_through(site, monkeypatch, alteration, differences):
    copy, verdicts = site.sibling("copy"), []
    site.run(WIDE)
    copy.run(f"{WIDE}; {alteration}")
    monkeypatch.setattr(comparison, "match_by_key", lambda *given: verdicts.append(match_by_key(*given)))
    with site.connect() as db:
        [result] = db.verify(copy.target).tables
    assert (result.lost_rows, result.invented_rows) == differences
    assert verdicts == [result.identical]


@files
def test_parts_with_odd_names(site, cli):
    for name in ("t", "a,b"):
        site.create(name, {"n": "INTEGER"}, [(1,)])
    assert cli("verify", site.target, "--table", "t", "--parts", '"a,b", t').status == 0
    assert cli("verify", site.target, "--table", "t", "--parts", "t\nt").refused("no table")
    assert cli("verify", site.target, "--table", "t", "--parts", "t,").refused("cannot read the list")


@pytest.mark.not_on("spark", reason="it needs a recursive query")
def test_long_parts_are_matched_by_key(site):
    site.run(WIDE.replace(" COLLATE NOCASE", ""))
    site.run("CREATE TABLE a AS SELECT id, s FROM t; CREATE TABLE b AS SELECT id, n FROM t")
    site.run("CREATE TABLE c AS SELECT id, coalesce(n, 0) AS n FROM t")
    with site.connect() as db:
        assert db.verify_parts("t", ["a", "b"]).identical
        assert db.verify_parts("t", ["a", "c"]).tables[0].lost_rows == 3333


@pytest.mark.parametrize("linked", ["old", "new"])
def test_lost_and_invented_rows_are_told_apart_whichever_duckdb_file_is_attached(tmp_path, linked):
    for name, rows in (("old", "(1), (2), (2)"), ("new", "(1), (3)")):
        with duckdb.connect(tmp_path / f"{name}.duckdb") as database:
            database.execute(f"CREATE TABLE t AS FROM (VALUES {rows}) v(a)")
            database.execute("CREATE SCHEMA s; CREATE TABLE s.t AS FROM main.t")
            if name == linked:
                database.execute("CREATE TABLE p (a INT PRIMARY KEY); CREATE TABLE c (a INT REFERENCES p (a))")
    with unjoin.connect(tmp_path / "old.duckdb") as db:
        found = db.verify(tmp_path / "new.duckdb", "main.t", "s.t").tables
    expected = 3, 2, 1, ({"a": 2},), ({"a": 3},)
    assert [(t.rows, t.lost_rows, t.invented_rows, t.lost, t.invented) for t in found] == [expected] * 2
