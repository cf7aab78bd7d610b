"""What every outline must be, checked from the definitions."""

import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.choice.tables import outline_of
from tests.discovery.mvd_oracle import mvd_holds, planted_tables, subsets
from unjoin.schema import Role
from unjoin.theory.dependencies import FD, MVD


@st.composite
def lookups(draw):
    """Random columns, and others that are looked up from some before them."""
    random = draw(st.randoms(use_true_random=True))
    width, count = random.randint(1, 6), random.choice([1, 4, 9, 30, 80])
    columns = []
    for _ in range(width):
        domain = [None, 2, 3, 5, 7, 11, 13, 17, 19][: random.choice([1, 2, 3, 5, 9])]
        sources = random.sample(columns, min(len(columns), random.choice([0, 1, 1, 2])))
        keys = list(zip(*sources, strict=True)) or range(count)
        table = {key: random.choice(domain) for key in keys}
        columns.append([table[key] for key in keys])
    return list(zip(*random.sample(columns, width), strict=True)), width


TABLES = st.one_of(lookups(), planted_tables()).filter(lambda table: table[0])


def names_of(width):
    return [f"c{column}" for column in range(width)]


def project(rows, columns):
    return {tuple(row[int(name[1:])] for name in columns) for row in rows}


def natural_join(rows, pieces):
    joined = [{}]
    for piece in pieces:
        theirs = [dict(zip(piece.columns, row, strict=True)) for row in project(rows, piece.columns)]
        joined = [a | b for a in joined for b in theirs if all(a.get(name, b[name]) == b[name] for name in b)]
    return {tuple(row[name] for name in sorted(row)) for row in joined}


def check_lossless(rows, outline):
    assert natural_join(rows, outline.pieces) == set(rows)
    if len(set(rows)) < len(rows) and not outline.drops_duplicates:
        assert [piece.role for piece in outline.pieces if piece.role != Role.ENTITY] == [Role.MAIN]
    for position, piece in enumerate(outline.pieces):
        kept = len(rows) if piece.role == Role.MAIN else len(project(rows, piece.columns))
        assert piece.rows == kept
        assert not piece.key or len(project(rows, piece.key)) == kept
        if piece.role == Role.ENTITY:
            earlier = [set(other.columns) for other in outline.pieces[:position]]
            assert any(columns >= set(piece.key) for columns in earlier)
            assert set(piece.columns) & set().union(*earlier) == set(piece.key)
    for split in outline.splits:
        assert natural_join(rows, split.after) == project(rows, split.before.columns)


def violations(rows, columns):
    """Every MVD, and so every FD, that is not trivial and whose left side is no key."""
    own = list(project(rows, columns))
    everything = frozenset(range(len(columns)))
    for lhs in subsets(everything):
        if len({tuple(row[i] for i in lhs) for row in own}) < len(own):
            yield from ((lhs, side) for side in subsets(everything - lhs)[1:-1] if mvd_holds(own, lhs, side))


@settings(max_examples=100)
@given(TABLES, st.booleans(), st.booleans(), st.booleans())
def test_every_outline_is_lossless(table, strict, use_mvds, drop_duplicates):
    rows, width = table
    names = " ".join(names_of(width))
    check_lossless(rows, outline_of(names, rows, strict=strict, use_mvds=use_mvds, drop_duplicates=drop_duplicates))


@settings(max_examples=100)
@given(TABLES)
def test_strict_pieces_are_in_4nf(table):
    rows, width = list(dict.fromkeys(table[0])), table[1]
    outline = outline_of(" ".join(names_of(width)), rows, strict=True)
    check_lossless(rows, outline)
    for piece in outline.pieces:
        assert not list(violations(rows, piece.columns))


@settings(max_examples=40)
@given(TABLES)
def test_strict_names_what_stops_it(table):
    rows, width = table[0] + table[0][:1], table[1]
    outline = outline_of(" ".join(names_of(width)), rows, strict=True)
    if any(list(violations(rows, piece.columns)) for piece in outline.pieces):
        assert any(aside.blocked and "duplicate rows" in aside.reason for aside in outline.set_aside)


@settings(max_examples=80)
@given(TABLES, st.randoms(use_true_random=True), st.booleans())
def test_steering_is_obeyed_and_loses_nothing(table, random, strict):
    rows, width = table
    names = names_of(width)
    sides = [(tuple(names[i] for i in sorted(lhs)), lhs) for lhs in subsets(range(width)) if len(lhs) < 3]
    holding = []
    for (left, lhs), column in itertools.product(sides, range(width)):
        if column not in lhs and len(project(rows, left)) == len(project(rows, [*left, names[column]])):
            holding.append(FD(left, (names[column],)))
        elif column not in lhs and len(set(rows)) < 25 and mvd_holds(rows, lhs, {column}):
            holding.append(MVD(left, ((names[column],),)))
    steered = random.sample(holding, min(3, len(holding)))
    together = tuple(random.sample(names, min(2, width)))
    guidance = {"assume": tuple(steered[1:]), "reject": tuple(steered[:1]), "together": (together,)}
    outline = outline_of(" ".join(names), rows, strict=strict, **guidance)
    check_lossless(rows, outline)
    assert any(set(together) <= set(piece.columns) for piece in outline.pieces)
    for rejected, split in itertools.product(steered[:1], outline.splits):
        if type(rejected) is type(split.dependency) and rejected.lhs == split.dependency.lhs:
            assert isinstance(rejected, FD)
            assert rejected.rhs[0] not in split.dependency.rhs


def test_an_assumed_key_with_a_needless_column_keeps_the_duplicates():
    rows = [(2, 0, 2, None), (1, None, 1, 0), (0, None, 1, 0), (1, None, None, 0), (0, None, 1, 0), (1, None, None, 0)]
    guidance = {"assume": (FD(("c0", "c1"), ("c3",)),), "together": (("c1", "c3"),)}
    check_lossless(rows, outline_of("c0 c1 c2 c3", rows, strict=True, **guidance))


@settings(max_examples=40)
@given(TABLES, st.randoms(use_true_random=True))
def test_the_order_of_rows_changes_nothing(table, random):
    rows, width = table
    names = " ".join(names_of(width))
    ours, theirs = outline_of(names, rows), outline_of(names, random.sample(rows, len(rows)))
    assert (ours.pieces, ours.splits) == (theirs.pieces, theirs.splits)


@settings(max_examples=40)
@given(TABLES)
def test_the_pieces_split_no_further(table):
    rows, width = table
    for piece in outline_of(" ".join(names_of(width)), rows).pieces:
        own = [tuple(row[int(name[1:])] for name in piece.columns) for row in rows]
        own = own if piece.role == Role.MAIN else list(dict.fromkeys(own))
        assert len(outline_of(" ".join(piece.columns), own).pieces) == 1
