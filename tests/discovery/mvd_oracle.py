"""Small tables with planted MVDs, and their dependency bases straight from the definition."""

import itertools

import numpy as np
from hypothesis import strategies as st

from unjoin.discovery.memory import MemoryRelation
from unjoin.engines.coded import CodedColumn, CodedTable, Dictionary


class Values(Dictionary):
    def __init__(self, values):
        self.all = values

    def __len__(self):
        return len(self.all)

    def values(self, codes=None):
        return self.all if codes is None else [self.all[code] for code in codes]

    def numbers(self):
        return np.array([value if isinstance(value, int) else np.nan for value in self.all], float)


def relation_of(rows, width):
    columns, codes = [], np.zeros((width, len(rows)), np.int32)
    for column in range(width):
        seen = {}
        codes[column] = [seen.setdefault(row[column], len(seen)) for row in rows]
        columns.append(CodedColumn(f"c{column}", Values(list(seen)), seen.get(None, -1), True))
    return MemoryRelation.of(CodedTable(tuple(columns), codes))


@st.composite
def planted_tables(draw, widest=6):
    """A union of products, shuffled by column, with some rows repeated and some dropped. Gives rows and width."""
    random = draw(st.randoms(use_true_random=True))
    width = random.randint(2, widest)
    cuts = sorted(random.sample(range(1, width), random.randint(1, min(3, width - 1))))
    domains = [[None, 0, 1, 2][: random.choice([1, 2, 2, 3, 4])] for _ in range(width)]
    rows = []
    for _ in range(random.randint(0, 4)):
        parts = [
            {tuple(map(random.choice, domains[start:end])) for _ in range(random.randint(1, 4) if start else 1)}
            for start, end in itertools.pairwise([0, *cuts, width])
        ]
        rows += [sum(pieces, ()) for pieces in itertools.product(*(sorted(part, key=str) for part in parts))]
    random.shuffle(rows)
    rows = rows[random.choice([0, 0, 1, 3]) :] + rows[-2:]
    order = random.sample(range(width), width)
    return [tuple(row[column] for column in order) for row in rows], width


def subsets(columns):
    columns = sorted(columns)
    return [frozenset(c) for size in range(len(columns) + 1) for c in itertools.combinations(columns, size)]


def mvd_holds(rows, lhs, side):
    """Whether swapping `side` between any two rows that agree on `lhs` gives a row of the table."""
    present = set(rows)
    return all(
        tuple(other[column] if column in side else value for column, value in enumerate(row)) in present
        for row, other in itertools.permutations(present, 2)
        if all(row[column] == other[column] for column in lhs)
    )


def true_basis(rows, width, lhs):
    """The blocks of `lhs`, less the columns that it determines."""
    others = frozenset(range(width)) - lhs
    sides = [side for side in subsets(others) if mvd_holds(rows, lhs, side)]

    def distinct(columns):
        return len({tuple(row[column] for column in sorted(columns)) for row in rows})

    varying = [column for column in others if distinct(lhs | {column}) > distinct(lhs)]
    return {others.intersection(*(side for side in sides if column in side)) for column in varying}
