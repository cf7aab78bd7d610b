import csv
import itertools
import random
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unjoin
from tests.discovery import relations
from tests.discovery.mvd_oracle import relation_of
from unjoin.discovery.memory import MemoryRelation
from unjoin.discovery.near import fds
from unjoin.discovery.near.fds import near_fds
from unjoin.discovery.near.mvds import near_mvds


def mu_plus(pairs):
    """As Parciak et al. define it."""
    groups = defaultdict(Counter)
    for left, right in pairs:
        groups[left][right] += 1
    rows = len(pairs)
    given_left = sum(sum(n * n for n in group.values()) / group.total() for group in groups.values()) / rows
    alone = sum(n * n for n in Counter(right for _, right in pairs).values()) / rows**2
    return 1 - (1 - given_left) / (1 - alone) * (rows - 1) / (rows - len(groups))


@given(st.randoms(use_true_random=True), st.integers(1, 6))
def test_planted_anomalies_are_counted_and_scored(random, mistakes):
    rows = [[n, zip_code := random.randrange(20), f"city {zip_code % 6}", random.randrange(9)] for n in range(300)]
    for row in random.sample(rows, mistakes):
        row[2] = f"typo {row[0]}"
    (miss,) = near_fds(relation_of(rows, 4))
    assert (miss.lhs, miss.rhs, miss.rows, miss.suspicious) == (("c1",), "c2", mistakes, True)
    assert miss.mu == pytest.approx(mu_plus([(row[1], row[2]) for row in rows]), abs=1e-6)
    for conflict in miss.conflicts:
        assert conflict.usual == f"city {conflict.lhs['c1'] % 6}"
        assert list(conflict.offending_row.values()) in rows
        assert conflict.offending_row["c2"].startswith("typo")


def test_one_anomaly_in_a_long_table_with_a_composite_left_side():
    draw = random.Random(1).randrange
    price = {(shop, item): draw(1000) for shop in range(30) for item in range(40)}
    rows = [(*sale, price[sale], draw(5)) for sale in ((draw(30), draw(40)) for _ in range(20_000))]
    rows.append((3, 4, -1, 0))
    misses = {str(miss.dependency): miss.rows for miss in near_fds(relation_of(rows, 4))}
    assert misses["c0, c1 -> c2"] == 1


def test_one_typing_error_in_a_dozen_rows():
    rows = [(n, n % 3, "Ostlo" if n == 6 else ("Oslo", "Lima", "Pune")[n % 3]) for n in range(12)]
    (miss,) = near_fds(relation_of(rows, 3))
    assert (str(miss.dependency), miss.conflicts[0].offending_row) == ("c1 -> c2", {"c0": 6, "c1": 0, "c2": "Ostlo"})


def test_a_low_error_is_not_enough():
    """A nearly unique left side, a nearly constant right side, and NULL on the left all have few exceptions."""
    draw = random.Random(2).randrange
    rows = [(min(n, 490), draw(30), int(draw(50) == 0), None if n % 2 else n, draw(9)) for n in range(500)]
    assert near_fds(relation_of(rows, 5)) == ()


@given(st.randoms(use_true_random=True), st.integers(1, 4))
def test_the_rows_taken_from_a_product_are_the_witnesses(random, taken):
    sides = [(random.sample(range(50), 4), random.sample(range(50), 3)) for _ in range(12)]
    products = [[(x, y, z, -z, f"about {x}") for y in ys for z in zs] for x, (ys, zs) in enumerate(sides)]
    missing = [product.pop(random.randrange(12)) for product in random.sample(products, taken)]
    (miss,) = near_mvds(relation_of(list(itertools.chain(*products)) * 2, 5))
    assert (str(miss.dependency), miss.missing_rows, miss.groups) == ("c0 ->> c1 | c2, c3", taken, taken)
    assert {tuple(row.values()) for row in miss.witnesses} == set(missing)


def test_an_exact_mvd_is_no_near_miss():
    rows = [(x, x + y, 2 * x + z) for x, y, z in itertools.product(range(9), range(3), range(3))]
    assert near_mvds(relation_of(rows, 3)) == ()


@pytest.mark.parametrize("output", ["text", "json"])
def test_the_near_misses_imply_the_hospital_design(cli, data, output):
    path = data / "tables/hospital_dirty.csv.gz"
    with unjoin.connect(path) as dirty, unjoin.connect(data / "tables/hospital_clean.csv.gz") as clean:
        names = dict(zip(*([c.name for c in db.reading.tables[0].columns] for db in (clean, dirty)), strict=True))
    printed = cli("discover", path, "--format", output)
    if output == "json":
        shown = [(*fd["lhs"], fd["rhs"]) for fd in printed.json["near_fds"] if len(fd["lhs"]) == 1]
    else:
        shown = [line.split()[:3:2] for line in printed.out.splitlines() if line.split()[1:2] == ["->"]]

    def closure(column):
        known = {column}
        for _ in shown:
            known |= {rhs for lhs, rhs in shown if lhs in known}
        return known

    design = list(csv.DictReader((data / "tables/hospital_design_fds.csv").read_text().splitlines()))
    assert sum(names[fd["rhs"]] in closure(names[fd["lhs"]]) for fd in design) >= 27


def test_superstore_has_two_names_for_some_products(data):
    with unjoin.connect(data / "tables/superstore.csv.gz") as db:
        misses = {str(miss.dependency): miss for miss in db.discover("superstore", kinds=["fd"]).near_fds}
    assert (misses["Product ID -> Product Name"].groups, misses["Product ID -> Product Name"].suspicious) == (32, True)


def test_a_close_miss_is_not_explained_away_by_a_loose_one(data):
    with unjoin.connect(data / "databases/northwind.sqlite") as db:
        best = db.discover("Orders", kinds=["fd"]).near_fds[0]
    assert (best.rhs, best.rows, best.conflicts[0].others) == ("ShipName", 1, (("Alfreds Futterkiste", 1),))


@pytest.mark.parametrize("rows", [300, 600_000], ids=["counted", "estimated"])
def test_the_likeliest_of_equivalent_keys_names_a_near_miss(rows):
    chance = random.Random(0)
    albums = (chance.randrange(30) for _ in range(rows))
    table = [[f"title {n}", n, f"genre {n % 5 if row % 60 else 9}"] for row, n in enumerate(albums)]
    assert [(miss.lhs, miss.rhs) for miss in near_fds(relation_of(table, 3))] == [(("c1",), "c2")]


def test_sparse_columns_nominate_nothing_and_hide_no_near_miss(monkeypatch):
    generator = np.random.default_rng(0)
    sparse = generator.integers(1, 8, (2000, 60)) * (generator.random((2000, 60)) < 0.02)
    zips = generator.integers(1, 40, 2000) * (generator.random(2000) < 0.1)
    cities = np.where(zips, zips % 7 + 1, 0)
    cities[np.flatnonzero(zips == 5)[0]] = 9
    coded = relations.relation_of(np.column_stack([zips, cities, sparse]))
    relation = MemoryRelation(tuple(replace(column, null=0) for column in coded.columns), coded.codes, dense=True)
    counted, tally = [], fds.Tally
    monkeypatch.setattr(fds, "Tally", lambda *nominee: counted.append(nominee) or tally(*nominee))
    assert [(str(miss.dependency), miss.rows) for miss in near_fds(relation)] == [("c0 -> c1", 1)]
    assert len(counted) < 60
