"""Join dependencies in unjoin.theory, against joins of small relations."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.joins import join_of
from unjoin import UnjoinError, theory
from unjoin.theory import FD, JD, MVD, Key, Scheme

COLUMNS = tuple("abcd")
TRIANGLE = "join(a, b | b, c | a, c)"
sides = st.lists(st.sampled_from(COLUMNS), min_size=1, max_size=3, unique=True).map(tuple)
embedded = st.lists(sides, min_size=2, max_size=4).map(lambda parts: JD(tuple(parts)))
jds = embedded.filter(lambda jd: len(jd.columns) == len(COLUMNS))


def holds(dependency, rows):
    if isinstance(dependency, FD):
        return len(join_of(rows, COLUMNS, [dependency.lhs])) == len(join_of(rows, COLUMNS, [dependency.columns]))
    if isinstance(dependency, MVD):
        dependency = JD(tuple(dependency.lhs + side for side in (*dependency.spelled_out(COLUMNS).blocks, ())))
    return join_of(rows, COLUMNS, dependency.parts) == join_of(rows, COLUMNS, [dependency.columns])


@settings(max_examples=40)
@given(st.lists(jds | st.builds(FD, sides, sides), min_size=1, max_size=3), sides, sides)
def test_the_fds_and_mvds_that_follow_are_those_of_every_two_rows(stated, lhs, rhs):
    pairs = ({(0,) * 4, other} for other in itertools.product((0, 1), repeat=4))
    models = [rows for rows in pairs if all(holds(each, rows) for each in stated)]
    for goal in (FD(lhs, rhs), MVD(lhs, (rhs,))):
        assert theory.implies(Scheme.of(COLUMNS, stated), goal) == all(holds(goal, rows) for rows in models)


@settings(max_examples=40)
@given(st.lists(jds, min_size=1, max_size=2), embedded)
def test_a_join_dependency_follows_unless_the_closure_of_its_own_rows_breaks_it(stated, goal):
    rows = {tuple(0 if name in part else i for name in COLUMNS) for i, part in enumerate(goal.parts, 1)}
    while broken := next((jd for jd in stated if not holds(jd, rows)), None):
        rows = join_of(rows, COLUMNS, broken.parts)
    assert theory.implies(Scheme.of(COLUMNS, stated), goal) == holds(goal, rows)


@settings(max_examples=40)
@given(st.lists(st.builds(Key, sides), max_size=3), jds)
def test_following_from_keys_agrees_with_the_chase(keys, jd):
    scheme = Scheme.of(COLUMNS, keys)
    assert theory.follows_from_keys(scheme, jd) == theory.is_lossless(scheme, jd.parts)


@pytest.mark.parametrize(
    ("stated", "form"),
    [
        ([TRIANGLE], "4nf"),
        ([TRIANGLE, "key(a, b)"], "4nf"),
        ([TRIANGLE, "key(a)"], "5nf"),
        (["join(a, b | a, c)"], "bcnf"),
        (["key(a)"], "4nf"),
    ],
)
def test_normal_forms(stated, form):
    assert theory.normal_form(Scheme.of("a, b, c", stated)) == form


def test_the_text_is_read_back_in_any_order():
    jd = theory.parse('JOIN ("a|b", c | c, d(e) | d(e), "a|b")')
    assert jd.parts == (("a|b", "c"), ("c", "d(e)"), ("d(e)", "a|b"))
    assert theory.parse(str(jd)) == jd == JD(tuple(part[::-1] for part in jd.parts[::-1]))


@pytest.mark.parametrize(
    ("text", "words"), [("join(a, b, c, d)", "two parts"), ("join(a, b | )", "two parts"), (TRIANGLE, "embedded")]
)
def test_mistakes_are_named(text, words):
    with pytest.raises(UnjoinError, match=words):
        Scheme.of(COLUMNS, [text])
