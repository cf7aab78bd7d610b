"""Joins by brute force, and tables that are the join of their parts."""

import itertools
from random import Random


def join_of(rows, columns, parts):
    """The natural join of the rows' projections on the parts, with its columns in the table's order."""
    joined = [{}]
    for part in parts:
        sides = [dict(cells) for cells in {tuple((name, row[columns.index(name)]) for name in part) for row in rows}]
        joined = [row | side for row in joined for side in sides if row | side == side | row]
    return {tuple(row[name] for name in columns if name in row) for row in joined}


def joined_at_random(sizes, parts, density=0.6, seed=0):
    """The join of random parts. `sizes` has each column's number of values, and a part is a string of their names."""
    random = Random(seed)
    chosen = [
        {row for row in itertools.product(*(range(sizes[name]) for name in part)) if random.random() < density}
        for part in parts
    ]
    rows = (dict(zip(sizes, row, strict=True)) for row in itertools.product(*map(range, sizes.values())))
    return [
        tuple(row.values())
        for row in rows
        if all(tuple(map(row.get, part)) in own for part, own in zip(parts, chosen, strict=True))
    ]
