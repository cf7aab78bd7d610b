"""A table that is the join of three pairs, in which no two of them say which rows there are."""

import pytest

from tests.migration.stages import on_postgresql
from tests.migration.support import apply, factor, finish, migrated, migrating, revert, status, writing, written
from unjoin import UnjoinError

PAIRS = {"t": (factor("ab", "a b"), factor("bc", "b c"), factor("ac", "a c"))}
ROWS = [(1, 1, 1), (1, 1, 2), (1, 2, 1), (2, 1, 1), (3, 3, 3)]


@pytest.fixture(autouse=True)
def table(site):
    site.run("CREATE TABLE t (a INTEGER, b INTEGER, c INTEGER, PRIMARY KEY (a, b, c))")
    site.insert("t", ROWS)


@writing
def test_status_shows_the_row_that_the_others_force(site):
    apply(site, folder := written(site, PAIRS))
    site.run("DELETE FROM t WHERE (a, b, c) = (1, 1, 1)")
    [breach] = status(site, folder).breaches
    assert breach.rule == "join(a, b | b, c | a, c)"
    assert breach.examples == ({"a": 1, "b": 1, "c": 1, "is": "missing", "rows": 1},)
    with pytest.raises(UnjoinError):
        finish(site, folder)
    site.run("DELETE FROM t WHERE a = 2")
    finish(site, folder)
    assert sorted(site.rows("t")) == [(1, 1, 2), (1, 2, 1), (3, 3, 3)]


@migrating
def test_revert_keeps_a_pair_that_has_partners_but_is_in_no_row(site):
    folder = migrated(site, PAIRS)
    site.run("INSERT INTO ab VALUES (1, 3)")
    with pytest.raises(UnjoinError, match="ab has rows that are in no row of t"):
        revert(site, folder)
    site.run("INSERT INTO bc VALUES (3, 2)")
    revert(site, folder)
    assert sorted(site.rows("t")) == sorted([*ROWS, (1, 3, 2)])


@on_postgresql
def test_a_direct_write_reaches_the_old_table_once_it_closes_a_cycle(site):
    apply(site, folder := written(site, PAIRS))
    site.run("INSERT INTO ab VALUES (1, 3), (3, 1)")
    assert sorted(site.rows("t")) == ROWS
    site.run("INSERT INTO bc VALUES (3, 2); DELETE FROM ac WHERE a = 2")
    expected = [(1, 1, 1), (1, 1, 2), (1, 2, 1), (1, 3, 2), (3, 3, 3)]
    assert sorted(site.rows("t")) == expected
    site.run("SET unjoin.following = on; INSERT INTO t VALUES (7, 7, 7); RESET unjoin.following")  # finish catches up
    finish(site, folder)
    assert sorted(site.rows("t")) == [*expected, (7, 7, 7)]
    assert (3, 1) in site.rows("ab")


@on_postgresql
def test_a_direct_write_is_kept_when_an_old_row_brings_its_partner(site):
    apply(site, folder := written(site, PAIRS))
    site.run("INSERT INTO ab VALUES (3, 4); INSERT INTO t VALUES (5, 4, 3)")
    with pytest.raises(UnjoinError, match="ab has rows that are in no row of t"):
        revert(site, folder)
    finish(site, folder)
    assert sorted(site.rows("t")) == [*ROWS, (3, 4, 3), (5, 4, 3)]
