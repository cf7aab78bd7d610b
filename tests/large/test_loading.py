import gc
import weakref

import pytest

import unjoin
from tests.sites import FIXTURES
from unjoin.discovery import loading
from unjoin.discovery.large import store
from unjoin.discovery.large.relation import SqlRelation
from unjoin.discovery.large.store import Store
from unjoin.discovery.large.summaries import Summary
from unjoin.engines import open_engine
from unjoin.engines.sqlite.engine import SqliteEngine
from unjoin.runtime.memory import Lengths

ROWS = 20_000


@pytest.mark.engines("sqlite", "duckdb", reason="only a file's table is read on trial")
@pytest.mark.parametrize(
    ("values", "peaks", "is_sampled", "is_counted"),
    [(10, [], False, False), (10, [0, 1e12], False, True), (ROWS, [], True, True)],
    ids=["fits", "given up", "too many values"],
)
def test_a_trial_read_saves_the_counts_and_never_changes_the_answer(
    site, monkeypatch, values, peaks, is_sampled, is_counted
):
    site.create("t", {"id": "INTEGER", "note": "TEXT"}, [(n, f"{n % values:0200}") for n in range(ROWS)])
    readings, stores = iter(peaks), []
    monkeypatch.setattr(loading, "peak_memory", lambda: next(readings, 0))
    monkeypatch.setattr(Store, "fits", lambda *given, fits=Store.fits: stores.append(given) or fits(*given))
    with open_engine(site.target, memory_limit=30_000_000) as engine, engine.snapshot():
        relation = loading.relation_of(engine, engine.catalog.table("t"))
        assert (bool(relation.caveat), bool(stores), relation.counts) == (is_sampled, is_counted, [ROWS, values])


@pytest.mark.parametrize("rows", [1100, 9000], ids=["few rows", "many rows"])
def test_long_values_count_wherever_they_stand(site, monkeypatch, rows):
    """The last hundred rows take 2 MB, and all the others have one short value."""
    monkeypatch.setattr(store, "LEAST_BYTES", 1_000_000)
    notes = ["x"] * (rows - 100) + [f"{n:020000}" for n in range(100)]
    site.create("t", {"id": "INTEGER", "note": "TEXT"}, list(enumerate(notes)))
    with unjoin.connect(site.target, memory_limit="16MB") as db, db.engine.snapshot():
        relation = loading.relation_of(db.engine, db.engine.catalog.table("t"))
        assert (relation.rows, relation.counts) == (rows, [rows, 101])
        assert sum(map(len, relation.held.columns[1].dictionary.values())) < 1_000_000


@pytest.mark.engines("duckdb", reason="no other engine records the lengths of values")
def test_statistics_bound_a_row_after_an_update_but_not_a_nested_value(site):
    site.run("CREATE TABLE t AS SELECT 'ab' AS code, 'x' AS note, ['a'] AS tags FROM range(3)")
    site.run("UPDATE t SET note = repeat('y', 500) WHERE rowid = 2")
    with open_engine(site.target) as engine:
        table = engine.catalog.table("t")
        assert [engine.longest_row(table, table.columns[:n]) for n in (2, 3)] == [502, float("inf")]


@pytest.mark.engines("duckdb", reason="the only engine that keeps much memory in this process")
def test_a_query_gets_more_than_a_low_limit_only_if_it_needs_more(site):
    site.create("t", {"id": "INTEGER"})
    limit = "parse_formatted_bytes(current_setting('memory_limit'))"
    with open_engine(site.target, memory_limit=300_000_000) as engine:
        assert engine.scalar(f"SELECT {limit}") < 100e6
        unspillable = "SELECT list(range) AS numbers FROM range(12_000_000)"
        [(count, needed)] = engine.query(f"SELECT len(numbers), {limit} FROM ({unspillable})")
        assert count == 12_000_000
        assert needed > 100e6


@pytest.mark.parametrize("command", ["plan", "audit"])
def test_rows_are_freed_without_a_garbage_collection(monkeypatch, command):
    held = []

    def remembered(engine, *given, read=SqliteEngine.read):
        coded = read(engine, *given)
        held.append(weakref.ref(coded.codes))
        return coded

    monkeypatch.setattr(SqliteEngine, "read", remembered)
    gc.disable()
    try:
        with unjoin.connect(FIXTURES / "shop.sqlite") as db:
            getattr(db, command)()
        assert {each() is None for each in held} == {True}
    finally:
        gc.enable()


def test_each_column_is_summarized_alone_or_with_others(site):
    rows = [(3, "abc", 0.5), (3, None, 0.5), (-7, "abc", None), (None, "z", 0.5), (3, None, 2.0)]
    site.create("t", {"n": "INTEGER", "word": "TEXT", "x": "REAL"}, rows)
    expected = [
        Summary(3, 6, 3, 1, Lengths(32, 8), (-7, 3)),
        Summary(3, 4, 2, 2, Lengths(7, 3), ()),
        Summary(3, 6, 3, 1, Lengths(32, 8), ()),
    ]
    with site.connect() as db, db.engine.snapshot():
        table = db.engine.catalog.table("t")
        alone, together = (Store(db.engine, table, len(rows), table.column_names) for _ in range(2))
        assert together.summaries(table.column_names) == list(map(alone.summary, table.column_names)) == expected


@pytest.mark.engines("postgresql", reason="it groups these types by an expression")
def test_a_column_of_any_type_is_summarized(site):
    site.run("CREATE TABLE t (a bpchar, b text COLLATE \"POSIX\", c point); INSERT INTO t VALUES ('x', 'y', '(0,0)')")
    with site.connect() as db, db.engine.snapshot():
        found = Store(db.engine, db.engine.catalog.table("t"), 1, ("a", "b", "c")).summaries("abc")
        assert [(own.nulls, own.lengths.total) for own in found] == [(0, 1), (0, 1), (0, 5)]


@pytest.mark.not_on("spark", reason="its first scan hashes whole rows")
@pytest.mark.parametrize(("differing", "hashed"), [(0, 4), (5, 12), (19, 20)])
def test_the_rows_of_a_wide_table_are_told_apart_by_a_few_columns_if_they_can_be(site, differing, hashed):
    rows = [(n % 29, n % 31, n % 37, n % 41, *[n % 3] * 16) for n in range(100)]
    rows.append(tuple(int(column == differing) for column in range(20)))
    site.create("t", {f"c{n}": "INTEGER" for n in range(20)}, rows)
    with site.connect() as db, db.engine.snapshot():
        table = db.engine.catalog.table("t")
        relation = SqlRelation(Store(db.engine, table, len(rows), table.column_names), table.column_names)
        assert (relation.distinct(range(20)), len(relation.sampler.identifying)) == (len(rows), hashed)


@pytest.mark.engines("sqlite", reason="it allows a query the fewest aggregates")
def test_a_thousand_columns_can_be_counted_by_sql(site):
    names = [f"c{n}" for n in range(1003)]
    site.create("t", dict.fromkeys(names, "TEXT"), [("a",) * 1003, ("a",) * 1002 + ("b",), ("c",) * 1003])
    with unjoin.connect(site.target, memory_limit=1) as db, db.engine.snapshot():
        table = db.engine.catalog.table("t")
        counts = Store(db.engine, table, 3, table.column_names)
        assert counts.determined(frozenset(names[:1]), frozenset(names[1:])) == {*names[1:-1]}
        assert [own.longest for _, own in loading._measured(db.engine, table, table.columns)] == [1] * 1003
