import itertools
import math
import random

import pytest

from tests.choice.tables import ORDERS, VARIANTS, orders, table_of, variants
from unjoin.discovery.columns.formulas import LikelyFormula
from unjoin.discovery.columns.shapes import Shape
from unjoin.discovery.columns.traits import traits_of
from unjoin.discovery.evidence import Evidence, fd_evidence, mvd_evidence
from unjoin.discovery.ranked.supported import supported_fds, supported_mvds


def test_an_fd_counts_its_repeats_and_leaves_out_null():
    rows = [(1, "a"), (1, "a"), (2, "b"), (2, "b"), (2, "b"), (3, "a"), (None, "c"), (None, "c")]
    assert fd_evidence(table_of("x y", rows)[0], [0], [1]) == Evidence(8, 2, 5, 3, 1.0)


def test_the_chance_is_no_less_than_that_of_a_shuffle():
    left, right = [1, 1, 2, 2, 3, 3, 3], "aabbccc"
    shuffles = list(itertools.permutations(right))
    holding = sum(len(set(zip(left, shuffle, strict=True))) == 3 for shuffle in shuffles)
    relation, _ = table_of("x y", list(zip(left, right, strict=True)))
    assert holding / len(shuffles) <= fd_evidence(relation, [0], [1]).chance < 0.1


def test_a_needless_column_on_the_left_earns_nothing():
    relation, _ = table_of(ORDERS, orders())
    assert fd_evidence(relation, [2], [3]).surprise > 1000
    assert fd_evidence(relation, [1, 2], [3]).surprise == 0


def test_an_mvd_counts_only_real_products():
    rows = [("n", place, colour) for place in "fbl" for colour in "yw"] + [("b", "r", "b"), ("b", "r", "w")]
    evidence = mvd_evidence(table_of("plant location colour", rows)[0], [0], [[1], [2]])
    assert evidence == Evidence(8, 1, 6, 8, round(2 * math.log2(3), 3))


def test_supported_dependencies():
    relation, table = table_of(ORDERS, orders())
    found = supported_fds(relation, traits_of(relation, table))
    assert [str(one.dependency) for one in found] == ["customer_id -> name, zip, city", "zip -> city"]
    relation, table = table_of(VARIANTS, variants())
    found = supported_mvds(relation, traits_of(relation, table))
    assert [str(one.dependency) for one in found] == ["product ->> size | colour"]


def test_random_columns_support_nothing():
    draw = random.Random(6)
    rows = [tuple(draw.randrange(2 + column * 3) for column in range(60)) for _ in range(150)]
    relation, table = table_of(" ".join(f"c{column}" for column in range(60)), rows)
    traits = traits_of(relation, table)
    assert supported_fds(relation, traits) == supported_mvds(relation, traits) == []


def sales():
    draw = random.Random(7)
    for number in range(1, 401):
        price, quantity, town = draw.randint(100, 999) / 100, draw.randint(1, 9), f"town {draw.randint(1, 30)}"
        yield number, price, quantity, round(price * quantity, 2), town, town, "EUR", None, f"{town}/{quantity}"


SALES = "id price quantity total town billed currency note label"


def test_traits():
    traits = traits_of(*table_of(SALES, list(sales())))
    assert (traits.constant, traits.empty, traits.surrogates) == ({"currency"}, {"note"}, {"id"})
    assert {name for name, shape in traits.shapes.items() if shape == Shape.MEASUREMENT} == {
        "price",
        "quantity",
        "total",
    }
    assert traits.copies == {"billed": "town"}
    assert traits.computed == {
        "total": LikelyFormula("*", ("price", "quantity")),
        "label": LikelyFormula("||", ("town", "quantity"), ("", "/", "")),
    }


def test_one_row_refutes_a_copy_or_a_formula():
    traits = traits_of(*table_of(SALES, [*sales(), (401, 1.5, 2, 4.0, "town 1", "town 2", "EUR", None, "other")]))
    assert not traits.copies
    assert not traits.computed


@pytest.mark.parametrize(
    ("values", "shape"),
    [
        ([1, 2, 3, 4, 5], Shape.COUNTER),
        (["101", "102", "103"], Shape.SERIAL),
        (["04109", "10115", "20095"], Shape.CODE),
        ([7, 120, 4000, 52], Shape.NUMBER),
        (["Bonn", "New York", "Rome"], Shape.LABEL),
        (["31/01/2024", "1/2/2024"], Shape.MOMENT),
        (["Y", "N", None], Shape.FLAG),
        (["a, b, c", "a, d", "b, c, d"], Shape.NESTED),
        ([b"x", b"y"], Shape.NESTED),
        (["1,5", "22", "NA"], Shape.MEASUREMENT),
        ([0.5, math.inf, math.nan], Shape.MEASUREMENT),
    ],
)
def test_shapes(values, shape):
    assert traits_of(*table_of("x", [(value,) for value in values])).shapes["x"] == shape


@pytest.mark.parametrize(("name", "is_moment"), [("created_at", True), ("time_zone_id", False), ("population", False)])
def test_a_unix_time_is_known_by_its_name_and_size(name, is_moment):
    rows = [(1_700_000_000 + 977 * n,) for n in range(9)]
    assert (traits_of(*table_of(name, rows)).shapes[name] == Shape.MOMENT) == is_moment
