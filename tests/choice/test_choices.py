import random

import pytest

from tests.choice.tables import ORDERS, VARIANTS, layout, orders, outline_of, reasons, variants
from unjoin.discovery.complete import cover
from unjoin.schema import Check, Column, ForeignKey, Kind, Table, TableName, UniqueKey
from unjoin.theory import parse

NORMALIZED = {"order_id: quantity customer_id", "customer_id: name zip", "zip: city"}
FACTORED = {"product size:", "product colour:"}


@pytest.mark.parametrize("count", [400, 30_000])
def test_entities_nest(count):
    outline = outline_of(ORDERS, orders(count))
    assert layout(outline) == NORMALIZED
    assert [split.evidence.rows for split in outline.splits] == [count, 60]


def test_names_and_column_order_are_not_needed():
    rows = [row[::-1] for row in orders()]
    assert layout(outline_of("a b c d e f", rows)) == {"f: d e", "d: b c", "b: a"}


def test_a_few_rows_split_only_where_the_names_agree():
    rows = [(1, "Ada", "art"), (1, "Ada", "law"), (2, "Ben", "art"), (2, "Ben", "maths"), (3, "Cy", "zoology")]
    assert "student_id: student_name" in layout(outline_of("student_id student_name course", rows))
    assert len(outline_of("a b c", rows).pieces) == 1


@pytest.mark.parametrize(("count", "noise"), [(1500, 0), (1500, 40), (30_000, 0)])
def test_a_key_of_four_columns_is_found(count, noise):
    draw = random.Random(3)
    classes = {
        tuple(draw.randint(2, 8) for _ in range(4)): f"Teacher {draw.randint(1, 300)}" for _ in range(count // 8)
    }
    rows = [
        (number, *key, classes[key], *(draw.randint(2, 30) for _ in range(noise)))
        for number, key in enumerate(sorted(draw.choices(list(classes), k=count)))
    ]
    names = " ".join(["id", *(f"n{i}" for i in range(noise))]).split()
    rows = [(row[0], *row[6:], *row[1:6]) for row in rows]
    assert "a b c d: teacher" in layout(outline_of(" ".join([*names, "a b c d teacher"]), rows))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("remark", lambda n: f"Offer {n} stands until further notice, and the goods are sent as soon as they are paid"),
        ("lot", lambda n: 10_000 + 7 * n * n % 89_989),
    ],
)
def test_two_identifiers_go_before_a_column_that_happens_to_tell_their_pairs_apart(name, value):
    draw = random.Random(4)
    offers = [(part, supplier) for part in range(40) for supplier in draw.sample(range(12), 3)]
    rows = [
        (line, part, f"Part {part}", supplier, f"Firm {supplier}", value(12 * part + supplier), (part * supplier) % 17)
        for line, (part, supplier) in enumerate(draw.choices(offers, k=900))
    ]
    found = layout(outline_of(f"line_id part_id part_name supplier_id supplier_name {name} stock", rows))
    assert {f"part_id supplier_id: {name} stock", "part_id: part_name", "supplier_id: supplier_name"} < found


def test_an_mvd_goes_before_the_fds_of_its_sides():
    rows = [(product, size, f"{product}/{colour}"[::-1], colour) for product, size, colour in variants()]
    assert {frozenset(piece.columns) for piece in outline_of("product size sku colour", rows).pieces} == {
        frozenset(["product", "size"]),
        frozenset(["product", "sku", "colour"]),
    }


def test_an_mvd_may_have_a_composite_left_side():
    rows = [(int(product[8:]) % 3 + 5, int(product[8:]) // 3 + 5, *rest) for product, *rest in variants()]
    assert layout(outline_of("line model size colour", rows)) == {"line model size:", "line model colour:"}


@pytest.mark.parametrize(
    ("names", "row"),
    [
        ("x y", lambda a, b: (a + 0.5, f"band {a % 4}")),
        ("x y z", lambda a, b: (a, b, a * b)),
        ("x y", lambda a, b: (1990 + a, 35 - a)),
        ("x y", lambda a, b: (f"town {a}", f"town {a}")),
        ("x y", lambda a, b: (f"2020-01-{a:02}", f"week {a // 7}")),
        ("x y", lambda a, b: (f"kind {a}", a % 2)),
        ("x y", lambda a, b: (a, "the same")),
        ("x y z", lambda a, b: (f"k{a}", f"m{b}", f"k{a}_m{b}")),
        ("x y", lambda a, b: (f"room {b}{a:02}", f"floor {b}")),
        ("x y", lambda a, b: (a, a**2)),
        ("x y z", lambda a, b: (a, b, round(a / (a + b), 3))),
    ],
    ids=[
        "measurement",
        "product",
        "conversion",
        "copy",
        "date",
        "flag",
        "constant",
        "concatenation",
        "prefix",
        "square",
        "ratio",
    ],
)
def test_no_lookup_table_is_made_of(names, row):
    draw = random.Random(4)
    rows = [(number, *row(draw.randint(2, 20), draw.randint(2, 9))) for number in range(2000)]
    assert len(outline_of(f"id {names}", rows).pieces) == 1


def test_a_misspelt_name_is_not_the_key():
    rows = [(number, f"C{number % 8}", f"Carrier {'x' * (number % 8)}") for number in range(200)] + [
        (200, "C1", "typo")
    ]
    assert layout(outline_of("id code name", rows)) == {"id: code", "code: name"}
    outline = outline_of("id code name", rows, exact=True)
    assert len(outline.pieces) == 1
    assert "code looks like the key" in reasons(outline)["name -> code"]


def test_a_record_of_the_past_stays():
    rows = [(number, name, quantity, customer, name, *rest) for number, quantity, customer, name, *rest in orders()]
    outline = outline_of("order_id billed_to quantity customer_id name zip city", rows)
    assert layout(outline) == {"order_id: billed_to quantity customer_id", "customer_id: name zip", "zip: city"}


@pytest.mark.parametrize(("prefix", "pieces"), [("ship", 1), ("customer", 3)])
def test_the_catalog_tells_a_record_from_a_repetition(prefix, pieces):
    parent = Table(TableName("customers"), tuple(Column(name, "", Kind.ANY) for name in ["id", "name", "zip", "city"]))
    declared = {"foreign_keys": (ForeignKey(("customer_id",), parent.name, ("id",)),)}
    names = f"order_id quantity customer_id {prefix}_name {prefix}_zip {prefix}_city"
    assert len(outline_of(names, orders(), declared, [parent]).pieces) == pieces


def test_only_a_second_identifier_is_an_alternate_key():
    rows = [(*row[:4], f"{row[2] * 37}@example.com") for row in orders()]
    assert outline_of("order_id quantity customer_id name email", rows).pieces[1].alternate_keys == (("email",),)


def test_the_main_part_has_a_key_only_with_evidence():
    draw = random.Random(5)
    lines = [(order, line, draw.random()) for order in range(100, 160) for line in range(1, draw.randint(3, 6))]
    assert outline_of("order_id line weight", lines).pieces[0].key == ("order_id", "line")
    assert outline_of("order_id weight", [row[::2] for row in lines]).pieces[0].key == ()
    declared = {"primary_key": UniqueKey(("weight",))}
    assert outline_of("order_id line weight", lines, declared).pieces[0].key == ("weight",)


def test_a_check_keeps_its_columns_together():
    outline = outline_of(ORDERS, orders(), {"checks": (Check("quantity < length(name)", ("quantity", "name")),)})
    assert "order_id: quantity customer_id name" in layout(outline)
    assert "CHECK" in reasons(outline)["customer_id -> name"]


def test_a_key_on_all_columns_does_not_stop_an_mvd():
    assert layout(outline_of(VARIANTS, variants(), {"primary_key": UniqueKey(tuple(VARIANTS.split()))})) == FACTORED


def test_a_rejected_fd_does_not_return_under_another_key():
    outline = outline_of(ORDERS, orders(), reject=(parse("customer_id -> zip, city"),))
    assert layout(outline) == {"order_id: quantity customer_id zip", "customer_id: name", "zip: city"}


def test_an_assumed_fd_needs_no_evidence_and_chooses_the_key():
    assert "zip: city" in layout(outline_of(ORDERS, orders(3), assume=(parse("zip -> city"),)))
    outline = outline_of(ORDERS, orders(), assume=(parse("name -> customer_id"),))
    assert layout(outline) == {"order_id: quantity name", "name: customer_id zip", "zip: city"}


def test_duplicates_stop_an_mvd_unless_they_may_go():
    rows = variants() + variants()[:2]
    (aside,) = outline_of(VARIANTS, rows).set_aside
    assert aside.blocked
    assert "--drop-duplicates" in aside.reason
    outline = outline_of(VARIANTS, rows, drop_duplicates=True)
    assert (layout(outline), outline.drops_duplicates) == (FACTORED, True)


def test_a_surrogate_hides_an_mvd_unless_it_may_go():
    rows = [(number, *row) for number, row in enumerate(variants())]
    declared = {"primary_key": UniqueKey(("id",))}
    assert "--drop-surrogate" in reasons(outline_of(f"id {VARIANTS}", rows, declared))["product ->> size | colour"]
    outline = outline_of(f"id {VARIANTS}", rows, declared, drop_surrogate=True)
    assert (layout(outline), outline.dropped_columns) == (FACTORED, ("id",))


def test_an_assumed_mvd_may_drop_the_surrogate_too():
    rows = [(1, "tee", "S", "red"), (2, "tee", "M", "red"), (3, "cap", "S", "red"), (4, "cap", "S", "blue")]
    outline = outline_of(f"id {VARIANTS}", rows, assume=(parse("product ->> size | colour"),), drop_surrogate=True)
    assert (layout(outline), outline.dropped_columns) == (FACTORED, ("id",))


def test_a_reference_is_not_put_behind_a_label():
    rows = [(row[0], row[3], row[4]) for row in orders()]
    declared = {"foreign_keys": (ForeignKey(("zip",), TableName("zips"), ("zip",)),)}
    assert len(outline_of("order_id name zip", rows).pieces) == 2
    assert len(outline_of("order_id name zip", rows, declared).pieces) == 1
    with_an_id = [(*row, sum(map(ord, row[1])) % 7) for row in rows]
    assert len(outline_of("order_id name zip object_id", with_an_id, declared).pieces) == 1


def test_a_surrogate_that_others_refer_to_stays():
    child = Table(TableName("stock"), (), foreign_keys=(ForeignKey(("variant",), TableName("t"), ("id",)),))
    rows = [(number, *row) for number, row in enumerate(variants())]
    outline = outline_of(f"id {VARIANTS}", rows, others=[child], drop_surrogate=True)
    assert not outline.dropped_columns
    assert "foreign key of stock" in outline.set_aside[0].reason


def test_nothing_is_dropped_where_no_mvd_gains_by_it():
    outline = outline_of(ORDERS, orders() + orders()[:1], drop_duplicates=True, drop_surrogate=True)
    assert (outline.dropped_columns, outline.drops_duplicates, outline.pieces[0].rows) == ((), False, 401)


def test_a_number_that_goes_its_own_way_is_an_attribute():
    rows = [(number, number % 12 + 1, (number % 12 * 7) % 12 + 0.5) for number in range(400)]
    assert "event: magnitude" in layout(outline_of("id event magnitude", rows))


def test_a_telephone_number_is_the_last_choice_of_key():
    rows = [(row[0], f"555-010-{row[2] * 7919 % 9000 + 1000}", row[3]) for row in orders()]
    assert "c: b" in layout(outline_of("a b c", rows))


@pytest.mark.parametrize(("name", "key"), [("customerid", "customerid"), ("paid", "tag"), ("isvalid", "tag")])
def test_words_run_together_may_name_an_identifier(name, key):
    rows = [(row[0], f"T{row[2]:03}", row[2] * 7919 % 10_007) for row in orders()]
    assert outline_of(f"id tag {name}", rows).pieces[1].key == (key,)


@pytest.mark.parametrize(("name", "pieces"), [("unit_price", 1), ("product_price", 2)])
def test_a_line_keeps_the_price_at_which_it_sold(name, pieces):
    rows = [(row[0], row[2], row[2] * 37 % 50 + 0.99) for row in orders()]
    declared = {"foreign_keys": (ForeignKey(("product_id",), TableName("products"), ("id",)),)}
    assert len(outline_of(f"id product_id {name}", rows, declared).pieces) == pieces
    assert len(outline_of(f"id product_id {name}", rows).pieces) == 2


def test_a_composite_foreign_key_is_not_taken_apart():
    rows = [(row[0], row[5], row[2]) for row in orders()]
    declared = {"foreign_keys": (ForeignKey(("issuer", "code"), TableName("codes"), ("issuer", "code")),)}
    assert len(outline_of("id issuer code", rows).pieces) == 2
    assert len(outline_of("id issuer code", rows, declared).pieces) == 1


def test_a_measurement_follows_an_entity_that_two_others_share():
    draw = random.Random(6)
    rows = [
        (number, 4 * draw.randint(1, 30) + region, 4 * draw.randint(1, 20) + region, region, region * 7 % 5 + 0.5)
        for number in range(2000)
        for region in [draw.randrange(4)]
    ]
    assert "region_id: area" in layout(outline_of("id shop_id depot_id region_id area", rows))


def test_the_main_key_has_the_fewest_combinations_to_spare():
    draw = random.Random(7)
    rows = [
        (person, wait, mode)
        for person in range(100)
        for wait, mode in zip(draw.sample(range(9), 4), ["air", "bus", "car", "sea"], strict=True)
    ]
    assert outline_of("person_id wait mode", rows).pieces[0].key == ("person_id", "mode")


def test_a_factor_is_keyed_by_its_own_identifier():
    rows = [
        (person, (3 * person + visit) * 7919 % 100_003, visit + 0.5, drug)
        for person in range(1, 9)
        for visit in range(3)
        for drug in (f"drug {person % 3}", f"drug {person % 2 + 3}")
    ]
    assert "visit_id: person_id fee" in layout(outline_of("person_id visit_id fee drug", rows))


def test_strict_says_when_it_could_not_try_every_mvd(monkeypatch):
    draw = random.Random(8)
    rows = list({tuple(draw.randrange(3) for _ in range(5)) for _ in range(150)})
    assert not outline_of("a b c d e", rows, strict=True).notes
    monkeypatch.setattr(cover, "MOST_STEPS", 0)
    assert "not shown to be in 4NF" in outline_of("a b c d e", rows, strict=True).notes[0]


def test_of_two_lookalikes_the_one_named_for_the_key_is_no_record():
    offices = [(n + 1, f"Office {n * 7 % 31} x", f"Office {n * 7 % 31} {'xy'[n == 3]}", n % 4 + 0.5) for n in range(30)]
    rows = [(*offices[n % 30][:2], n / 7, *offices[n % 30][2:], offices[n % 30][3] ** 2 % 3) for n in range(300)]
    assert "office_id: office_name rent tax" in layout(outline_of("office_id office_name paid branch rent tax", rows))


def test_a_date_that_is_a_count_of_days_keys_no_calendar():
    rows = [(n + 1, day := 16000 + n % 200, day // 30 % 12 + 1, day % 30 + 1) for n in range(600)]
    assert len(outline_of("id date month_sold day_sold", rows).pieces) == 1
