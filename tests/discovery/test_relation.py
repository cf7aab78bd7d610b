"""A relation's counting, against Python's own sets."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.discovery.relations import relation_of, tables


def check(relation, rows, columns):
    def projected(subset):
        return list(map(tuple, rows[:, subset].tolist()))

    distinct = list(dict.fromkeys(projected(columns)))
    groups = relation.groups(columns)
    assert groups.count == len(distinct) == len(set(zip(groups.of_row.tolist(), projected(columns), strict=True)))
    assert set(groups.of_row.tolist()) == set(range(groups.count))
    assert relation.groups(columns[:1]).refined(relation.groups(columns[1:])).count == len(distinct)
    determined = {c for c in range(rows.shape[1]) if len(set(projected([*columns, c]))) == len(distinct)}
    assert relation.closure(columns) == determined
    part = relation.project(columns)
    values = [column.dictionary.values(codes) for column, codes in zip(part.columns, part.codes, strict=True)]
    assert list(zip(*values, strict=True)) == (distinct if columns else [])


@given(rows=tables(), data=st.data())
def test_small_relations_and_their_selections(rows, data):
    columns = sorted(data.draw(st.sets(st.integers(0, rows.shape[1] - 1))))
    check(relation_of(rows), rows, columns)
    check(relation_of(rows).take(np.arange(0, len(rows), 2)), rows[::2], columns)


@pytest.mark.parametrize("columns", [[0], [0, 1], [0, 1, 2, 3, 4, 5], [0, 1, 2, 3, 4, 5, 6, 7]])
def test_labels_too_wide_for_one_word_and_a_violation_in_one_row(columns):
    generator = np.random.default_rng(0)
    rows = generator.integers(0, 5000, (3000, 8))[generator.integers(0, 3000, 9000)]
    rows[:, 6] = rows[:, 0] % 9
    rows[:, 7] = rows[:, 0] % 5
    rows[-2, 7] = 5
    check(relation_of(rows), rows, columns)
