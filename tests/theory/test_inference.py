"""unjoin.theory against brute force. What FDs and MVDs imply shows in relations of two rows (Sagiv et al. 1981)."""

import doctest
import itertools
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unjoin import UnjoinError, theory
from unjoin.theory import FD, MVD, Form, Key, Scheme

COLUMNS = tuple("abcde")
ALL = frozenset(COLUMNS)


def subsets(columns):
    return [
        frozenset(each) for size in range(len(columns) + 1) for each in itertools.combinations(sorted(columns), size)
    ]


def sides(least, most):
    return st.lists(st.sampled_from(COLUMNS), min_size=least, max_size=most, unique=True).map(tuple)


fds = st.builds(FD, sides(1, 2) | sides(0, 3), sides(1, 2))
mvds = st.builds(lambda lhs, side: MVD(lhs, (side,)), sides(0, 2), sides(1, 3))
schemes = st.lists(fds | mvds | st.builds(Key, sides(2, 3)), max_size=4).map(lambda found: Scheme.of(COLUMNS, found))
parts = st.lists(sides(2, 4), min_size=2, max_size=4)
many = settings(max_examples=150)


def holds(dependency, agreed):
    """In two rows that agree on just these columns."""
    if isinstance(dependency, Key):
        dependency = FD(dependency.columns, COLUMNS)
    if not agreed.issuperset(dependency.lhs):
        return True
    if isinstance(dependency, FD):
        return agreed.issuperset(dependency.rhs)
    return sum(not agreed.issuperset(side) for side in dependency.spelled_out(COLUMNS).blocks) < 2


def models(scheme):
    return [agreed for agreed in subsets(ALL) if all(holds(each, agreed) for each in scheme.dependencies)]


def closures(scheme):
    allowed = models(scheme)
    return {lhs: ALL.intersection(*(agreed for agreed in allowed if lhs <= agreed)) for lhs in subsets(ALL)}


def minimal_keys(scheme, within):
    closure = closures(scheme)
    superkeys = [lhs for lhs in subsets(within) if within <= closure[lhs]]
    return {key for key in superkeys if not any(other < key for other in superkeys)}


@many
@given(schemes, sides(0, 3), sides(1, 2), sides(1, 2))
def test_closure_basis_and_implication(scheme, lhs, one, other):
    allowed = models(scheme)
    assert theory.closure(scheme, lhs) == closures(scheme)[frozenset(lhs)]
    embedded = MVD(lhs, (one, tuple(name for name in other if name not in one)))
    for goal in (FD(lhs, one), Key(lhs), MVD(lhs, (one,)), embedded):
        assert theory.implies(scheme, goal) == all(holds(goal, agreed) for agreed in allowed)
    implied = [s for s in subsets(ALL - set(lhs)) if s and all(holds(MVD(lhs, (tuple(s),)), m) for m in allowed)]
    finest = {side for side in implied if not any(smaller < side for smaller in implied)}
    assert set(map(frozenset, theory.dependency_basis(scheme, lhs))) == finest


@many
@given(schemes, st.just(COLUMNS) | sides(3, 4))
def test_keys_and_normal_form(scheme, columns):
    within, closure, allowed = frozenset(columns), closures(scheme), models(scheme)
    keys = minimal_keys(scheme, within)
    assert sorted(map(sorted, theory.keys(scheme, columns))) == sorted(map(sorted, keys))
    weak = [lhs for lhs in subsets(within) if not within <= closure[lhs]]
    broken = [(lhs, name) for lhs in weak for name in closure[lhs] & within - lhs]
    nonprime = [lhs for lhs, name in broken if not any(name in key for key in keys)]
    cuts = (MVD(tuple(x), (tuple(y), tuple(within - x - y))) for x in weak for y in subsets(within - x)[1:-1])
    faults = [
        any(lhs < key for lhs in nonprime for key in keys),
        bool(nonprime),
        bool(broken),
        any(all(holds(cut, agreed) for agreed in allowed) for cut in cuts),
        True,
    ]
    assert theory.normal_form(scheme, columns) == list(Form)[faults.index(True)]


@many
@given(st.lists(fds, max_size=5))
def test_minimal_cover_is_equivalent_and_has_nothing_to_spare(stated):
    scheme = Scheme.of(COLUMNS, stated)
    cover = [FD(fd.lhs, (name,)) for fd in theory.minimal_cover(scheme) for name in fd.rhs]
    assert models(Scheme.of(COLUMNS, cover)) == models(scheme)
    for fd in cover:
        others = [each for each in cover if each != fd]
        assert models(Scheme.of(COLUMNS, others)) != models(scheme)
        assert all(fd.rhs[0] not in closures(scheme)[frozenset(fd.lhs) - {name}] for name in fd.lhs)


@many
@given(schemes, parts)
def test_the_chase_agrees_with_joining_small_relations(scheme, parts):
    """FDs and MVDs imply a JD only if they do in two rows; and where they do, a real instance joins back."""
    lossless = theory.is_lossless(scheme, parts)
    assert lossless == reaches_the_distinguished_row(scheme, parts)
    for agreed in models(scheme) if lossless else ():
        rows = {(0,) * 5, tuple(int(name not in agreed) for name in COLUMNS)}
        at = [[COLUMNS.index(name) for name in part] for part in parts]
        fits = lambda row, part: any(all(row[i] == known[i] for i in part) for known in rows)  # noqa: B023, E731
        assert {row for row in itertools.product((0, 1), repeat=5) if all(fits(row, part) for part in at)} == rows


def reaches_the_distinguished_row(scheme, parts):
    """The chase as the textbook has it, one cell or row at a time."""
    rows = {tuple((name, 0 if name in part else i) for name in COLUMNS) for i, part in enumerate(parts, 1)}
    while not any(all(number == 0 for _, number in row) for row in rows):
        before = rows
        for ours, theirs in itertools.permutations(before, 2):
            agreed = {name for name, _ in set(ours) & set(theirs)}
            for fd in (fd for fd in scheme.fds if agreed.issuperset(fd.lhs)):
                for kept, lost in zip(ours, theirs, strict=True):
                    if kept[0] in fd.rhs and kept < lost:
                        rows = {tuple(kept if cell == lost else cell for cell in row) for row in rows}
            if rows is not before and not before <= rows:
                break
            for mvd in (mvd for mvd in scheme.mvds if agreed.issuperset(mvd.lhs)):
                rows = rows | {tuple(a if a[0] in mvd.blocks[0] else b for a, b in zip(ours, theirs, strict=True))}
        if rows == before:
            return False
    return True


@many
@given(schemes, parts, fds)
def test_preservation(scheme, parts, goal):
    closure = closures(scheme)
    local = [FD(tuple(lhs), tuple(closure[lhs] & set(part))) for part in parts for lhs in subsets(part)]
    expected = all(holds(goal, agreed) for agreed in models(Scheme.of(COLUMNS, local)))
    assert theory.preserves(scheme, parts, goal) == expected


def test_a_join_that_no_two_parts_begin():
    scheme = Scheme.of("a, b, c, d, e", ["a -> c", "b -> c", "c -> d", "d, e -> c", "c, e -> a"])
    assert theory.is_lossless(scheme, ["a, d", "a, b", "b, e", "c, d, e", "a, e"])
    assert not theory.is_lossless(scheme, ["a, d", "a, b", "b, e", "c, d, e"])


@pytest.mark.parametrize(
    ("stated", "words"), [("plnt -> colour", 'did you mean "plant"'), ("-> a | b", "out of place")]
)
def test_mistakes_are_named(stated, words):
    with pytest.raises(UnjoinError, match=words):
        Scheme.of("plant, colour", [stated])


def test_an_embedded_mvd_is_no_premise():
    with pytest.raises(UnjoinError, match="embedded"):
        Scheme.of("a, b, c, d", ["a ->> b | c"])


def test_the_manual_is_right():
    failed, attempted = doctest.testfile(str(Path(__file__).parents[2] / "docs/theory.md"), module_relative=False)
    assert attempted and not failed
