"""Every awkward value at once, where the random tests can afford only a few."""

import pytest

from tests import awkward
from unjoin import sql
from unjoin.checks.grouping import Grouping


@pytest.mark.engines("postgresql", "spark", reason="the file engines run enough random examples")
def test_every_awkward_value_is_told_apart_and_matches_itself(site):
    pools = [["NULL", *pool] for pool in awkward.POOLS[site.name].values()]
    columns = {f"c{number}": declared for number, declared in enumerate(awkward.POOLS[site.name])}
    rows = [tuple(pool[row % len(pool)] for pool in pools) for row in range(12)]
    awkward.AwkwardTable(columns, rows).create(site, "awkward")
    with site.connect() as db, db.engine.snapshot():
        table = db.engine.catalog.table("awkward")
        coded, grouping = db.engine.read(table), Grouping(db.engine, table)
        for name, pool, column in zip(columns, pools, coded.columns, strict=True):
            # A value that GROUP BY changed would no longer find its rows.
            groups = sql.subquery(grouping.grouped(sql.table("awkward", "t"), [name]), "g")
            ours = sql.select(sql.count()).from_(groups)
            joined = ours.join(sql.table("awkward", "t"), on=grouping.same([name], "g", "t"))
            counts = db.engine.query(sql.select(ours.subquery(), joined.subquery()))
            assert (len(column.dictionary), *counts[0]) == (len(pool), len(pool), len(rows)), columns[name]
            assert column.dictionary.values([column.null]) == [None]
