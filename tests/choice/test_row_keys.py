"""The keys of main tables that no name gives away."""

import random
from datetime import date, timedelta

import pytest

from tests.choice.tables import layout, outline_of


def key_of(names, rows):
    draw = random.Random(0)
    return " ".join(outline_of(f"{names} reading", [(*row, draw.random()) for row in rows]).pieces[0].key)


def days(offsets):
    return [(str(date(2020, 1, 1) + timedelta(n)),) for n in offsets]


def test_a_series_of_dates_is_a_key_and_scattered_ones_are_not():
    assert key_of("day", days(n for n in range(80) if n % 7 < 5)) == "day"
    assert key_of("day", days(range(0, 400, 7))) == "day"
    assert key_of("day", days(n * n for n in range(50))) == ""


def test_the_first_columns_are_a_key_if_chance_would_have_repeated_them():
    pairs = [(f"Place {a}", f"Place {b}") for a in range(30) for b in range(30)]
    assert key_of("origin destination", random.Random(1).sample(pairs, 200)) == "origin destination"
    assert key_of("origin destination", pairs[::29]) == ""


def test_a_number_that_hardly_repeats_is_no_key_alone_or_with_a_year():
    numbers = random.Random(2).sample(range(100, 220), 30)
    assert key_of("league hr", [("AB"[n % 2], each) for n, each in enumerate(numbers)]) == ""
    assert key_of("staff year", [(each, 1980 + n % 2) for n, each in enumerate([*numbers, numbers[1]])]) == ""


def test_a_column_that_breaks_a_few_ties_completes_no_key():
    draw = random.Random(3)
    pairs = [(ad, f"Name {n}") for ad in range(1, 400) for n in draw.sample(range(12), 4)]
    rows = [(draw.randint(1, 4), *pair) for pair in pairs]
    assert key_of("grade ad_id applicant", [*rows, (rows[0][0] % 4 + 1, *pairs[0])]) == ""


def test_a_part_of_a_key_that_is_found_has_its_own_facts():
    rows = [(f"State {'x' * n}", year, 1.07**year) for n in range(20) for year in range(80, 86)]
    outline = outline_of("state year prices sales", [(*row, n * 0.37 % 5) for n, row in enumerate(rows)])
    assert layout(outline) == {"state year: sales", "year: prices"}


@pytest.mark.parametrize("name", ["rooms", "n_visits"])
def test_a_count_keys_no_entity(name):
    rows = [(n + 1, size := n * n % 11 + 1, f"Band {size * 5 % 4}") for n in range(200)]
    assert len(outline_of(f"id {name} band", rows).pieces) == 1
    assert len(outline_of("id ward band", rows).pieces) == 2


@pytest.mark.not_on("spark", reason="it declares no keys")
@pytest.mark.parametrize(
    ("table", "other", "own"), [("customers", "shop_id", "customer_id"), ("products", "barcode", "sku")]
)
def test_the_identifier_that_is_named_for_the_table_comes_first(site, table, other, own):
    site.create(
        table, {other: "TEXT", "name": "TEXT", own: "TEXT"}, [(f"X{n * 977}", "a", f"K-{n}") for n in range(60)]
    )
    with site.connect() as db:
        assert db.plan(only="key").plans[0].tables[0].key == (own,)
