"""What spares a large table a scan gives the answer that the scan would."""

from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest

from unjoin import sql
from unjoin.discovery import loading
from unjoin.discovery.large.relation import SqlRelation
from unjoin.discovery.large.store import Store
from unjoin.discovery.large.tallies import Tallies, Tally
from unjoin.discovery.memory import MemoryRelation
from unjoin.engines import open_engine

pytestmark = pytest.mark.usefixtures("small_samples")

SALES = dict.fromkeys(["order_id", "line", "customer_id", "town_id", "zone"], "INTEGER")
ORDER, LINE, CUSTOMER, TOWN, ZONE = range(5)


def sales(orders=1500, customers=100):
    """Each order has two lines, each town ten customers, and each zone five towns."""
    return [(n // 2, n % 2, own, own // 10, own // 50) for n in range(2 * orders) for own in [n // 2 % customers]]


@contextmanager
def stored(site, limit=1):
    """The table t, left in its database, and a list that grows with each query of it."""
    scans = []

    def logged(ask, *given):
        scans.append(given)
        return ask(*given)

    with open_engine(site.target, memory_limit=limit) as engine, engine.snapshot():
        table = engine.catalog.table("t")
        store = Store(engine, table, engine.count(table), table.column_names)
        for name in ("query", "read", "read_with"):
            setattr(store, name, partial(logged, getattr(store, name)))
        yield SqlRelation(store, table.column_names), scans


def test_the_rows_of_an_entity_answer_for_those_inside_it(site):
    site.create("t", SALES, sales())
    with stored(site) as (relation, scans):
        assert relation.determined([CUSTOMER], [ORDER, TOWN, ZONE]) == [TOWN, ZONE]
        scans.clear()
        repeats = relation.repeats([TOWN], [ZONE])
        assert (repeats.groups, repeats.repeating, repeats.rows) == (10, 10, 3000)
        assert relation.determined([TOWN], [CUSTOMER, ZONE]) == [ZONE]
        assert relation.tally([ZONE])[1].tolist() == [1500, 1500]
        assert relation.project([TOWN, ZONE]).rows == 10
        assert not scans


def test_weights_are_those_of_the_relation_that_asks(site):
    site.create("t", SALES, sales())
    with stored(site) as (relation, _):
        assert relation.repeats([CUSTOMER], [TOWN, ZONE]).rows == 3000
        orders = relation.project([ORDER, CUSTOMER, TOWN, ZONE])
        assert orders.repeats(orders.positions(["town_id"]), orders.positions(["zone"])).rows == 1500


def test_one_read_shows_which_column_a_stray_row_breaks(site):
    site.create("t", SALES, [*sales(), (1500, 0, 7, 0, 1)])
    with stored(site) as (relation, scans):
        relation.drawn = relation.sampler.draw(sql.column("order_id", "t") < 400, 800)
        scans.clear()
        assert relation.determined([CUSTOMER], [TOWN, ZONE]) == [TOWN]
        assert sorted(relation.tally([TOWN])[1].tolist()) == [*[300] * 9, 301]
        assert len(scans) == 1


@pytest.mark.parametrize(("customers", "draws"), [(10, 0), (1400, 1)], ids=["enough repeats", "too few"])
def test_an_entity_borrows_the_sample_of_its_table_if_that_is_enough(site, customers, draws):
    site.create("t", SALES, sales(customers=customers))
    with stored(site) as (relation, scans):
        orders = relation.project([ORDER, CUSTOMER])
        scans.clear()
        assert orders.held.distinct([0]) == orders.held.rows
        assert len(scans) == draws
        assert orders.hold_against([(frozenset([1]), frozenset([0]))])
        assert orders.held.closure([1]) == {1}


def test_the_groups_that_test_an_fd_have_only_its_columns(site):
    site.create("t", SALES, sales())
    with stored(site) as (relation, _):
        groups = relation.sampler.groups(frozenset(["order_id"]), frozenset(["line", "zone"]))
        assert groups.names == ("order_id", "line", "zone")
        assert groups.closure([0]) == {0, 2}


@pytest.mark.engines("duckdb", reason="the cells' digests come with the sample only on Spark, unless it is asked")
def test_a_box_is_the_same_from_the_digests_that_came_with_the_sample(site):
    site.create("t", SALES, sales())
    with stored(site) as (relation, scans):
        sampler = relation.sampler
        drawn = sampler.draw(sql.column("order_id", "t") < 50, 100, with_cells=True)
        pairs = sampler.seeds(drawn)[:4]
        expected = sampler.box(pairs)
        scans.clear()
        assert np.array_equal(sampler.box(pairs, drawn).codes, expected.codes)
        assert len(scans) == 1


@pytest.mark.engines("duckdb", reason="the conditions are the same on every engine")
def test_a_box_of_a_wide_table_takes_every_condition_if_a_few_are_not_enough(site):
    rows = [(*[n % 5] * 16, n // 5 % 4, n // 20 % 4, n // 80 % 4, n // 320 % 4, n // 1280) for n in range(5120)]
    site.create("t", {f"c{n}": "INTEGER" for n in range(21)}, rows)
    with stored(site) as (relation, _):
        row = int(relation.drawn.digests[0])
        assert relation.sampler.box([(row, row)]).rows == 1


@pytest.mark.parametrize(
    "value",
    [lambda n: n, lambda n: n * 4096, lambda n: n / 1e9, "key {}".format],
    ids=["counter", "spaced", "tiny", "text"],
)
def test_a_share_of_the_values_is_chosen_evenly(site, value):
    kind = {int: "INTEGER", float: "REAL", str: "TEXT"}[type(value(1))]
    site.create("t", {"a": kind, "b": "INTEGER"}, [(value(n // 2), n % 2 or None) for n in range(4000)])
    with stored(site) as (relation, _):
        whole, single = (relation.sampler.draw(relation.store.by_chance(by, 0.25), 4000).relation for by in ("a", "ab"))
        assert whole.rows == 2 * whole.counts[0] == pytest.approx(1000, rel=0.15)
        assert single.rows == pytest.approx(1000, rel=0.15)
        assert single.rows - single.counts[0] == pytest.approx(125, rel=0.5)


@pytest.mark.engines("sqlite", reason="the only engine that sorts for every count")
def test_columns_that_are_read_to_be_counted_have_the_summaries_that_sql_gives(site):
    kinds = {"n": "INTEGER", "word": "TEXT COLLATE NOCASE", "x": "REAL", "blank": "INTEGER", "note": "TEXT"}
    rows = [(n % 50 - 7 or None, [None, "a", "A"][n % 3], n % 9 / 2, None, f"{n:0200}") for n in range(3000)]
    site.run(f"CREATE TABLE t ({', '.join(f'{name} {kind}' for name, kind in kinds.items())})")
    site.insert("t", rows)
    with stored(site, 4_000_000) as (counted, _):
        read = loading.relation_of(counted.store.engine, counted.store.table)
        assert read.store.summaries(kinds) == counted.store.summaries(kinds)
        assert [read.is_exact([column]) for column in range(5)] == [True, False, True, True, True]
        assert counted.proved_counts([("n",)]) == {("n",): 50}
        assert read.proved_counts([("n",)]) == {}


@pytest.mark.engines("sqlite", reason="the only engine that sorts for every count")
def test_an_entity_whose_columns_fit_is_read_and_not_sorted(site):
    site.create("t", SALES, [*sales(), (1500, 0, 7, 0, 1)])
    with stored(site, 1_500_000) as (relation, scans):
        relation.drawn = relation.sampler.draw(sql.column("order_id", "t") < 400, 800)
        scans.clear()
        assert relation.determined([CUSTOMER], [TOWN, ZONE]) == [TOWN]
        assert sorted(relation.tally([TOWN])[1].tolist()) == [*[300] * 9, 301]
        assert not scans
        assert relation.proved_counts([("customer_id", "town_id")]) == {}


def test_the_tally_that_was_used_longest_ago_goes_first():
    def tally(size):
        return Tally(MemoryRelation((), np.empty((0, size), np.int32)), np.ones(size, np.intp), None, size)

    tallies = Tallies()
    for size in (1, 500, 600, 700):
        tallies.keep(tally(size))
    tallies.shrink_to(1400)
    assert [each.size for each in tallies] == [1, 600, 700]
