"""After finish a row's children go where it goes, with foreign keys on or off. Its old table is the oracle."""

import json
import sqlite3
from contextlib import closing

import duckdb
import pytest

import unjoin
from tests.migration.support import apply, every_way, finish, on_duckdb, on_sqlite, revert, rows, state, status
from tests.migration.test_exceptions import create_offers

SETTINGS = ("foreign_keys = OFF", "foreign_keys = ON", "recursive_triggers = ON")
WRITES = (
    "DELETE FROM t WHERE id = 30; INSERT INTO t (code) VALUES ('new')",
    "DELETE FROM t; INSERT INTO t (code) VALUES ('a'), ('b'), ('c'), ('d')",
    "UPDATE t SET id = id + 100 WHERE id < 6; INSERT INTO t (id, code) VALUES (4, 'new')",
    "UPDATE t SET rowid = 99 WHERE id = 4",
    "UPDATE t SET id = id, code = code || '!'",
    "REPLACE INTO t (id, code) VALUES (4, 'new')",
    "REPLACE INTO t (id, code) VALUES (40, 'c4'), (41, 'c5'); INSERT INTO t (id) VALUES (4); "
    "UPDATE t SET id = 5 WHERE id = 40",
    "INSERT OR IGNORE INTO t (id, code) VALUES (4, 'new'), (40, 'c5')",
    "INSERT OR REPLACE INTO t (id, code) VALUES (4, 'new') ON CONFLICT (id) DO UPDATE SET code = excluded.code",
    "INSERT OR ABORT INTO t (id, code) VALUES (4, 'new') ON CONFLICT (id) DO UPDATE SET id = 50",
    "UPDATE OR REPLACE t SET id = 4 WHERE id = 5",
    "INSERT INTO t (id) VALUES (40); UPDATE OR REPLACE t SET id = 4 WHERE id = 40",
    "UPDATE OR IGNORE t SET id = 4 WHERE id = 5",
)


def create(site):
    """With an exception in row 4, a repeating group, and grandchildren."""

    def row(n):
        lines = json.dumps([{"n": n + i, "marks": [n, i + 1]} for i in range(n % 2 + 1)])
        return n, f"c{n}", "a,b" if n == 4 else "a, b" if n % 2 else "c, a", lines, f"p{n}", f"q{n}" if n % 3 else None

    columns = {"id": "INTEGER PRIMARY KEY", "code": "TEXT UNIQUE"}
    columns |= {"tags": "TEXT DEFAULT ''", "doc": "TEXT DEFAULT '[]'", "p1": "TEXT", "p2": "TEXT"}
    site.create("t", columns, [row(n) for n in range(1, 31)])


def planned(site, *tables, assume=("unnest(tags)", "unnest(doc)", "unpivot(p1, p2)"), **options):
    with site.connect() as db:
        plan = db.plan(*tables, assume=assume, **options)
        assert not plan.skipped
        return plan.write(site.folder / "migrations")


def answers(site, setting, writes, *queries):
    """What each statement counts, and the rows of some queries afterwards. Nothing is kept."""
    with closing(sqlite3.connect(site.path, isolation_level=None)) as driver:
        driver.executescript(f"PRAGMA {setting}; BEGIN")
        counts = [driver.execute(each).rowcount for each in writes.split("; ")]
        return counts, *(sorted(driver.execute(query), key=repr) for query in queries)


@on_sqlite
def test_each_write_does_to_the_flat_view_what_it_did_to_the_table(site):
    create(site)
    expected = [answers(site, SETTINGS[0], each, "SELECT * FROM t", "PRAGMA foreign_key_check") for each in WRITES]
    apply(site, planned(site, without="split"), finish=True)
    for setting in SETTINGS:
        for writes, wanted in zip(WRITES, expected, strict=True):
            found = answers(site, setting, writes, "SELECT * FROM t_flat", "PRAGMA foreign_key_check")
            assert found == wanted, (setting, writes)


@on_sqlite
def test_a_child_that_comes_before_its_parent_is_refused_and_not_lost(site):
    create(site)
    apply(site, planned(site, without="split"), finish=True)
    for statement in (
        "INSERT INTO t_exceptions (id, column_name) VALUES (40, 'p1')",
        "UPDATE t_exceptions SET id = 40",
    ):
        with pytest.raises(sqlite3.IntegrityError, match="write to t first"):
            site.run(statement)


@on_sqlite
def test_a_second_migration_takes_the_triggers_along_and_gives_them_back(site):
    create(site)
    apply(site, first := planned(site, assume="unnest(tags)", only="unnest", reject="unnest(doc)"))
    finish(site, first)
    assert status(site, first).state == "finished"
    site.run("DROP VIEW t_flat")
    site.folder = site.folder / "second"
    second = planned(site, "t", assume="unnest(doc)", without="split", old_name="view")
    every_way(site, second)
    apply(site, second, finish=True)
    [(main,)] = site.query("SELECT \"table\" FROM pragma_foreign_key_list('t_exceptions')")
    site.run(f"DELETE FROM {main} WHERE id <= 4")
    assert main != "t"
    assert not site.query("PRAGMA foreign_key_check")


@on_sqlite
def test_a_child_can_be_split_later(site):
    create(site)
    apply(site, first := planned(site, without="split"), finish=True)
    [(child,)] = site.query("SELECT m.name FROM sqlite_master m, pragma_table_info(m.name) c WHERE c.name = 'n'")
    before, site.folder = state(site), site.folder / "second"
    second = planned(site, child, assume=(), lookup="n", old_name="view")
    apply(site, second, finish=True)
    assert answers(site, SETTINGS[0], "DELETE FROM t", f"SELECT * FROM {child}") == ([30], [])
    revert(site, second)
    assert state(site) == before
    revert(site, first)
    assert not site.query("SELECT name FROM sqlite_master WHERE type = 'trigger'")


@on_sqlite
def test_the_children_of_an_entity_go_with_it(site):
    buyers = [(n, n % 10, f"Buyer {n % 10}", f"5{n % 10}x, 6{n % 10}x") for n in range(60)]
    site.create("t", {"id": "INTEGER PRIMARY KEY", "buyer_id": "INTEGER", "buyer": "TEXT", "phones": "TEXT"}, buyers)
    folder = planned(site, assume=("unnest(phones)", "buyer_id -> buyer, phones"), names={"buyers": "buyer"})
    apply(site, folder, finish=True)
    site.run("DELETE FROM t WHERE buyer_id = 9; DELETE FROM buyers WHERE buyer_id = 9")
    site.run("INSERT INTO buyers VALUES (9, 'New'); INSERT INTO t VALUES (99, 9)")
    assert site.query("SELECT buyer, phones FROM t_flat WHERE id = 99") == [("New", None)]


@on_sqlite
def test_an_exception_of_two_factors_follows_them_one_after_the_other(site):
    _, folder = create_offers(site)
    apply(site, folder, finish=True)
    owners = [
        name for (name,) in site.query("SELECT DISTINCT \"table\" FROM pragma_foreign_key_list('offers_exceptions')")
    ]
    writes = "; ".join(f"UPDATE {name} SET product_id = 77 WHERE product_id = 0" for name in owners)
    query = "SELECT count(*) FROM offers_exceptions WHERE product_id = 77"
    assert answers(site, SETTINGS[0], writes, query)[1] == [(1,)]
    assert answers(site, SETTINGS[1], "UPDATE products SET product_id = 77 WHERE product_id = 0", query)[1] == [(1,)]


@pytest.mark.engines("sqlite", "duckdb", reason="a data file becomes one of these")
def test_the_odd_cells_of_a_file_are_not_left_behind(site, tmp_path):
    source, new = tmp_path / "counts.csv", site.sibling("new")
    source.write_text("item_id,amount\n" + "".join(f"{n},{'<10' if n == 30 else n * 7}\n" for n in range(1, 31)))
    with unjoin.connect(source) as db:
        db.normalize(new.path, force=True)
    if site.name == "duckdb":
        with pytest.raises(duckdb.ConstraintException):
            new.run("DELETE FROM counts WHERE item_id = 30")
    else:
        new.run("UPDATE counts SET item_id = 31 WHERE item_id = 30")
        assert new.query("SELECT item_id FROM counts_exceptions") == [(31,)]
        new.run("DELETE FROM counts WHERE item_id = 31")
        assert not rows(new, "counts_exceptions")


@on_duckdb
def test_duckdb_refuses_to_leave_children_behind(site):
    create(site)
    apply(site, planned(site, without="split"), finish=True)
    for statement in ("DELETE FROM t WHERE id = 4", "UPDATE t SET id = 40 WHERE id = 4"):
        with pytest.raises(duckdb.ConstraintException):
            site.run(statement)
