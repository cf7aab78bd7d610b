import itertools

from hypothesis import given, settings

from tests.discovery.mvd_oracle import planted_tables, relation_of, subsets, true_basis
from unjoin.discovery.basis import dependency_basis


@settings(max_examples=60)
@given(planted_tables(widest=5))
def test_every_basis_equals_the_definition(table):
    rows, width = table
    relation = relation_of(rows, width)
    for lhs in subsets(range(width)):
        basis = dependency_basis(relation, lhs)
        assert set(basis.blocks) == true_basis(rows, width, lhs)
        assert basis.lhs.union(basis.determined, *basis.blocks) == set(range(width))


def test_columns_independent_in_pairs_are_still_one_block():
    rows = [(a, b, a ^ b, c) for a, b, c in itertools.product(range(2), repeat=3)]
    assert dependency_basis(relation_of(rows, 4), ()).blocks == ({0, 1, 2}, {3})


def test_one_row_missing_from_a_large_group_ties_its_columns():
    rows = list(itertools.product(range(3), range(40), range(40), range(2)))
    assert dependency_basis(relation_of(rows, 4), [0]).blocks == ({1}, {2}, {3})
    assert dependency_basis(relation_of(rows[:-2], 4), [0]).blocks == ({1, 2}, {3})


def test_a_projection_of_a_wide_table():
    rows = [(*[a] * 70, *[b] * 70, 7, 3 * a + b) for a in range(3) for b in range(3)]
    basis = dependency_basis(relation_of(rows, 142), (), range(141))
    assert (basis.blocks, basis.determined) == ((set(range(70)), set(range(70, 140))), {140})
