"""With a tiny memory limit, the complete searches give what they give in memory."""

import itertools

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import unjoin
from tests import awkward
from unjoin.discovery.loading import relation_of

pytestmark = pytest.mark.usefixtures("tiny_samples")


def assert_same(site, rows, **options):
    with site.connect() as db:
        expected = db.discover("t", complete=True, **options)
    with unjoin.connect(site.target, memory_limit=1) as db:
        relation = relation_of(db.engine, db.engine.catalog.table("t"))
        assert (relation.held is not relation) == (rows > 2)
        found = db.discover("t", complete=True, **options)
    assert found.to_document() == expected.to_document()
    return found


@st.composite
def products(draw):
    """Groups that are products of two blocks, with perhaps a row too few, too many, or twice."""
    values = st.integers(0, 2)
    sides = [st.lists(st.tuples(*[values] * draw(st.integers(1, 2))), min_size=1, max_size=3) for _ in range(2)]
    rows = [(x, *a, *b) for x in range(draw(st.integers(1, 3))) for a, b in itertools.product(*map(draw, sides))]
    stray = draw(st.tuples(*[values] * len(rows[0])))
    return draw(st.sampled_from([rows, rows[1:] or rows, [*rows, stray], [*rows, rows[0]]]))


@settings(max_examples=8, phases=[Phase.generate])
@given(rows=products())
def test_fds_keys_and_mvds_are_those_found_in_memory(site, rows):
    site.clear()
    site.create("t", dict.fromkeys("abcde"[: len(rows[0])], "INTEGER"), rows)
    assert_same(site, len(rows))


@settings(max_examples=6, phases=[Phase.generate])
@given(draws=st.data())
def test_awkward_values_and_names_change_nothing(site, draws):
    table = draws.draw(awkward.tables(site.name, most_columns=3))
    site.clear()
    table.create(site, "t")
    assert_same(site, len(table.rows))


def test_max_lhs_cuts_both_searches_alike(site):
    site.create("t", dict.fromkeys("abc", "INTEGER"), [(a, b, (a + b) % 3) for a in range(3) for b in range(3)])
    assert assert_same(site, 9, max_lhs=1, kinds=["fd", "key"]).unsearched


def test_nothing_unproved_is_given_when_time_runs_out(site):
    site.create("t", dict.fromkeys("ab", "INTEGER"), [*((n, n) for n in range(50)), (0, 1)])
    with unjoin.connect(site.target, memory_limit=1) as db:
        found = db.discover("t", complete=True, kinds=["fd", "key"], time_limit=1e-9)
    assert (len(found.fds), len(found.keys), found.complete) == (0, 0, False)
    assert "the time limit was reached" in found.unsearched[0]
