"""The search for join dependencies against brute force, and on tables that have none by design."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.discovery.relations import relation_of
from tests.joins import join_of, joined_at_random
from unjoin.discovery import loading, tries
from unjoin.discovery.columns.traits import traits_of
from unjoin.discovery.joins import join_dependency
from unjoin.discovery.large import store
from unjoin.discovery.large.relation import SqlRelation
from unjoin.theory.hypergraph import cyclic_core, maximal

NAMES = ("c0", "c1", "c2", "c3")
SHAPES = ["ab bc ac", "ab bc cd ad", "ab ac ad bc bd cd", "abd bcd acd", "abc abd acd bcd"]
hypergraphs = st.lists(st.frozensets(st.integers(0, 3), min_size=1, max_size=3), min_size=1, max_size=5)


class Plain:
    """The traits of columns that say nothing about themselves."""

    shapes, declared = dict.fromkeys((f"c{n}" for n in range(9)), 0), frozenset()
    position = {name: n for n, name in enumerate(shapes)}  # noqa: RUF012
    rank = position.get

    @staticmethod
    def ordered(names):
        return tuple(sorted(names))


def searched(rows):
    relation = relation_of(np.array(rows))
    return join_dependency(relation, Plain, frozenset(relation.names))


@settings(max_examples=50)
@given(st.sets(st.tuples(*[st.integers(0, 3)] * 4), min_size=1, max_size=30), hypergraphs, st.integers(1, 300))
def test_the_count_of_a_join_is_exact_up_to_its_bound(rows, parts, most):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tries, "_AT_ONCE", 8)
        counted = relation_of(np.array(list(rows))).joined_rows(parts, most)
    assert counted == min(most, len(join_of(rows, range(4), parts)))


@settings(max_examples=50)
@given(st.sampled_from(SHAPES), st.integers(0, 999), st.integers(0, 1))
def test_what_is_found_holds_and_no_triangle_is_missed(shape, seed, removed):
    sizes = dict.fromkeys(sorted(set(shape) - {" "}), 4)
    rows, names = joined_at_random(sizes, shape.split(), 0.7, seed)[removed:], NAMES[: len(sizes)]

    def holds(parts):
        return join_of(rows, names, parts) == set(rows)

    found = searched(rows) if rows else None
    if found:
        assert holds(found.dependency.parts) and cyclic_core(found.dependency.parts)
    if len(names) == 3 and rows:
        pairs = list(itertools.combinations(names, 2))
        has_mvd = any(holds(two) for two in itertools.combinations(pairs, 2))
        all_repeat = all(len(join_of(rows, names, [pair])) < len(rows) for pair in pairs)
        assert bool(found) == (holds(pairs) and all_repeat and not has_mvd)
    if found and len(names) == 3:
        others = ([other for other in rows if other != row] for row in rows)
        forced = sum(row in join_of(rest, names, pairs) for row, rest in zip(rows, others, strict=True))
        assert found.evidence.supporting_rows == forced


@pytest.mark.parametrize("shape", SHAPES)
def test_a_designed_join_is_recovered_with_evidence(shape):
    columns = sorted(set(shape) - {" "})
    found = searched(joined_at_random(dict.fromkeys(columns, 10), shape.split()))
    parts = {"".join(columns[int(name[1])] for name in part) for part in maximal(found.dependency.parts)}
    assert found.is_supported and set(map(frozenset, parts)) == set(map(frozenset, shape.split()))


def test_a_sample_nominates_the_parts_of_a_long_table():
    generator = np.random.default_rng(0)
    ab, bc, cd, ad = (generator.random((40, 40)) < 0.35 for _ in range(4))
    rows = np.argwhere(ab[:, :, None, None] & bc[:, :, None] & cd & ad[:, None, None])
    found = searched(rows)
    assert len(rows) > 30_000 and found.is_supported
    assert str(found.dependency) == "join(c0, c1 | c0, c3 | c1, c2 | c2, c3)"
    assert searched(np.delete(rows, np.flatnonzero(rows[:, 0] == 1)[0], axis=0)) is None


def test_random_tables_satisfy_many_by_chance_and_none_has_evidence():
    generator = np.random.default_rng(0)
    shapes = itertools.product((3, 4, 5), (2, 3, 5, 12), (6, 12, 25, 60), range(2))
    found = [searched(np.unique(generator.integers(0, n, (rows, width)), axis=0)) for width, n, rows, _ in shapes]
    assert sum(map(bool, found)) > 5
    assert not any(each and each.is_supported for each in found)


@pytest.mark.not_on("spark", reason="each of its queries takes seconds there")
def test_a_table_that_stays_in_its_database_gives_the_same(site, monkeypatch):
    monkeypatch.setattr(store, "LEAST_ROWS", 100)
    site.create("t", dict.fromkeys("abc", "INTEGER"), joined_at_random(dict.fromkeys("abc", 12), SHAPES[0].split()))
    with site.connect() as db, db.engine.snapshot():
        table = db.engine.catalog.table("t")
        held = loading.relation_of(db.engine, table)
        monkeypatch.setattr(store.Store, "fits", lambda *_: False)
        kept = store.Store(db.engine, table, held.rows, table.column_names)
        ours, theirs = (
            join_dependency(each, traits_of(held, table), frozenset("abc"))
            for each in (held, SqlRelation(kept, table.column_names))
        )
    assert ours.is_supported and ours == theirs
