"""Every plan is lossless and reaches its form, by brute force on random tables and random empty schemes."""

import itertools
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unjoin import theory
from unjoin.planning import design_tables
from unjoin.planning.options import steering_from
from unjoin.theory import FD, MVD, Form, Scheme

COLUMNS = tuple("abcde")
pytestmark = pytest.mark.engines("sqlite", reason="no engine plays a part in it")


@st.composite
def tables(draw):
    """The join of small random relations, so that FDs and MVDs abound."""
    value = st.sampled_from([0, 1, 2, None])
    shapes = draw(st.sampled_from([("ab", "bc", "bde"), ("abc", "cd", "de"), ("abc", "abd", "ae"), ("abcde",)]))
    relations = [draw(st.sets(st.tuples(*[value] * len(shape)), min_size=3, max_size=9)) for shape in shapes]
    rows = [{}]
    for shape, relation in zip(shapes, relations, strict=True):
        more = [dict(zip(shape, row, strict=True)) for row in sorted(relation, key=repr)]
        rows = joined(rows, more) or [new | old for old, new in zip(rows, itertools.cycle(more))]
    return [tuple(row[name] for name in COLUMNS) for row in rows]


def joined(left, right):
    return [a | b for a in left for b in right if all(a[name] == b[name] for name in a.keys() & b.keys())]


def projected(rows, columns):
    return [tuple(row[COLUMNS.index(name)] for name in columns) for row in rows]


def designed(site, rows, **options):
    site.run("DROP TABLE IF EXISTS t")
    site.create("t", dict.fromkeys(COLUMNS, "INTEGER"), rows)
    with site.connect() as db:
        designs = design_tables(db.engine, (), steering_from(options))
    parts = designs.split[0].decomposition.parts if designs.split else ()
    return [replace(part, columns=tuple(name for name in part.columns if name in COLUMNS)) for part in parts]


def rebuilt(rows, parts):
    result = [{}]
    for part in parts:
        stored = projected(rows, part.columns)
        result = joined(
            result,
            [dict(zip(part.columns, row, strict=True)) for row in (stored if part.role == "main" else set(stored))],
        )
    return Counter(tuple(row[name] for name in COLUMNS) for row in result)


def is_in_4nf(rows, columns):
    def distinct(names):
        return set(projected(rows, names))

    for size in range(len(columns)):
        for lhs in itertools.combinations(columns, size):
            rest = [name for name in columns if name not in lhs]
            if len(distinct(lhs)) == len(distinct(columns)):
                continue
            for side in (s for n in range(1, len(rest)) for s in itertools.combinations(rest, n)):
                other = tuple(name for name in rest if name not in side)
                ours, theirs = (Counter(row[:size] for row in distinct(lhs + each)) for each in (side, other))
                if sum(ours[group] * theirs[group] for group in ours) == len(distinct(columns)):
                    return False
    return True


@settings(max_examples=40)
@given(tables(), st.integers(0, 2), st.booleans(), st.sampled_from(["3nf", "bcnf", "4nf", "5nf"]))
def test_every_plan_is_lossless(site, rows, repeated, strict, form):
    rows += rows[:repeated]
    parts = designed(site, rows, strict=strict, form=form)
    assert not parts or rebuilt(rows, parts) == Counter(rows)


@settings(max_examples=40)
@given(tables())
def test_strict_reaches_4nf(site, rows):
    parts = designed(site, rows, strict=True)
    assert all(is_in_4nf(rows, columns) for columns in [part.columns for part in parts] or [COLUMNS])


sides = st.lists(st.sampled_from(COLUMNS), min_size=1, max_size=2, unique=True).map(tuple)
fds = st.builds(FD, sides, sides)
mvds = st.builds(lambda lhs, side: MVD(lhs, (side,)), sides, sides)


@settings(max_examples=50)
@given(st.lists(fds | mvds, max_size=4))
def test_an_empty_table_reaches_4nf(site, assumed):
    scheme = Scheme.of(COLUMNS, assumed)
    parts = [part.columns for part in designed(site, [], assume=assumed)] or [COLUMNS]
    assert theory.is_lossless(scheme, parts)
    assert all(theory.normal_form(scheme, part) is Form.FOURTH for part in parts)


@settings(max_examples=80)
@given(st.lists(fds, max_size=5))
def test_third_normal_form_preserves_every_fd(site, assumed):
    scheme = Scheme.of(COLUMNS, assumed)
    parts = [part.columns for part in designed(site, [], assume=assumed, form="3nf")] or [COLUMNS]
    assert theory.is_lossless(scheme, parts)
    assert all(theory.preserves(scheme, parts, fd) for fd in assumed)
    assert all(theory.normal_form(scheme, part) not in (Form.FIRST, Form.SECOND) for part in parts)
    assert len(parts) == 1 or theory.normal_form(scheme) in (Form.FIRST, Form.SECOND)
