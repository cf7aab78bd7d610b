import itertools
import random
import time
from unittest import mock

import pytest
from hypothesis import given, settings

from tests.discovery.mvd_oracle import planted_tables, relation_of, subsets, true_basis
from unjoin.discovery.complete.cover import mvd_cover
from unjoin.discovery.limits import Limits


def implied_basis(lhs, varying, listed, fds):
    """By Sagiv's theorem: two columns are in one block if some two-row model of the dependencies varies in both."""

    def is_model(differing):
        return all(left & differing or not closure & differing for left, closure in fds.items()) and all(
            left & differing or any(differing <= block for block in blocks) for left, blocks in listed
        )

    models = [differing for differing in subsets(varying) if differing and is_model(differing)]
    return {model for model in models if not any(model < other for other in models)}


def brute_force_cover(rows, width):
    every = frozenset(range(width))
    bases = {lhs: true_basis(rows, width, lhs) for lhs in subsets(every)}
    fds = {lhs: every.difference(*blocks) for lhs, blocks in bases.items()}
    listed = []
    for lhs, blocks in bases.items():
        if implied_basis(lhs, every - lhs, listed, fds) != blocks:
            listed.append((lhs, blocks))
    return listed


@pytest.mark.parametrize("small_level", [0, 300], ids=["with zones", "without"])
@settings(max_examples=120)
@given(planted_tables())
def test_the_cover_equals_brute_force(small_level, table):
    with mock.patch("unjoin.discovery.complete.cover._SMALL_LEVEL", small_level):
        cover = mvd_cover(relation_of(*table))
    assert [(basis.lhs, set(basis.blocks)) for basis in cover.bases] == brute_force_cover(*table)
    assert cover.unsearched is None


@given(planted_tables(widest=5))
def test_max_lhs_keeps_the_short_left_sides_and_admits_to_the_rest(table):
    whole, short = mvd_cover(relation_of(*table)), mvd_cover(relation_of(*table), Limits(max_lhs=1))
    assert short.bases == tuple(basis for basis in whole.bases if len(basis.lhs) <= 1)
    assert short.bases == whole.bases or "2 or more columns" in short.unsearched


def test_a_search_out_of_time_says_so():
    rows = list(itertools.product(range(2), repeat=4))[1:]
    assert "time limit" in mvd_cover(relation_of(rows, 4), Limits(deadline=time.monotonic())).unsearched


@pytest.mark.parametrize("seed", range(6))
def test_zones_and_levels_agree_on_wider_tables(seed, monkeypatch):
    chance = random.Random(seed)
    rows = [tuple(chance.choices(range(3), [6, 3, 1], k=9)) for _ in range(14)]
    rows += [(*ours[:4], *theirs[4:]) for ours, theirs in itertools.product(rows[: seed % 4], repeat=2)]
    covers = []
    for small_level in (10**9, 20, 0):
        monkeypatch.setattr("unjoin.discovery.complete.cover._SMALL_LEVEL", small_level)
        covers.append(mvd_cover(relation_of(rows, 9)))
    assert covers[0].bases
    assert covers[0] == covers[1] == covers[2]


@pytest.mark.parametrize("small_level", [0, 300], ids=["with zones", "without"])
def test_the_search_stops_by_itself_unless_it_is_given_time(small_level, monkeypatch):
    chance = random.Random(0)
    relation = relation_of([tuple(chance.choices(range(2), k=9)) for _ in range(14)], 9)
    whole = mvd_cover(relation)
    monkeypatch.setattr("unjoin.discovery.complete.cover._SMALL_LEVEL", small_level)
    monkeypatch.setattr("unjoin.discovery.complete.cover.MOST_STEPS", 500)
    short = mvd_cover(relation)
    assert "500 steps" in short.unsearched
    assert short.bases == whole.bases[: len(short.bases)]
    assert all(len(basis.lhs) >= int(short.unsearched.split()[2]) for basis in whole.bases[len(short.bases) :])
    assert mvd_cover(relation, Limits.of(time_limit=60)) == whole


def test_more_than_64_columns():
    rows = [
        (*[0] * 60, x, *[(x + a) % 5] * 5, *[(2 * x + b) % 5] * 5) for x in range(5) for a in (0, 1) for b in (0, 2)
    ]
    first = mvd_cover(relation_of(rows, 71)).bases[0]
    assert (first.lhs, first.blocks) == ({60}, (set(range(61, 66)), set(range(66, 71))))
