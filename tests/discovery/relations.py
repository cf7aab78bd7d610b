"""Relations made straight from integers."""

import numpy as np
from hypothesis import strategies as st

from unjoin.discovery.memory import MemoryRelation
from unjoin.engines.coded import CodedColumn
from unjoin.engines.sqlite.cells import ListDictionary


def relation_of(rows, values=None):
    """Columns c0, c1, ... Given a number of `values`, the integers are the codes, and some codes may go unused."""
    columns, codes = [], np.empty(rows.shape[::-1], np.int32)
    for position, cells in enumerate(rows.T):
        distinct, codes[position] = (np.arange(values), cells) if values else np.unique(cells, return_inverse=True)
        columns.append(CodedColumn(f"c{position}", ListDictionary(distinct.tolist()), -1, exact=True))
    return MemoryRelation(tuple(columns), codes, dense=not values)


@st.composite
def tables(draw):
    """Small tables with constant, copied and derived columns, and duplicate rows."""
    generator = np.random.default_rng(draw(st.integers(0, 1 << 30)))
    varieties = draw(st.lists(st.sampled_from([3, 2, 5, 1, 40]), min_size=1, max_size=7))
    rows = generator.integers(0, varieties, (draw(st.sampled_from([12, 30, 5, 2, 1, 0])), len(varieties)))
    if draw(st.booleans()):
        target, one, other = generator.integers(0, len(varieties), 3)
        rows[:, target] = (rows[:, one] + rows[:, other]) % 4
    return np.concatenate([rows, rows[: draw(st.sampled_from([0, 0, 3]))]])
