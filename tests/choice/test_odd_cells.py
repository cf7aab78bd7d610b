"""Which conflicts are dirt, and which columns give positive evidence of identifying something."""

import random
from datetime import date, timedelta

import pytest

from tests.choice.tables import ORDERS, layout, orders, outline_of, reasons

DESIGN = {"order_id: quantity customer_id", "customer_id: name zip", "zip: city"}
WORDS = ["amber", "birch", "cedar", "delta", "ember", "flint", "grove", "heath"]


def label(number):
    return " ".join(random.Random(number).sample(WORDS, 4)).title() + f" {'abcdefg'[number % 7] * 3}"


def changed(rows, column, change, every):
    return [(*r[:column], change(r[column]), *r[column + 1 :]) if n % every == 7 else r for n, r in enumerate(rows)]


@pytest.mark.parametrize("change", [lambda name: name[1:], str.upper, lambda name: None, lambda name: ""])
def test_a_few_typos_or_blanks_leave_the_design_as_it_is(change):
    rows = changed(orders(), 3, change, 50)
    outline = outline_of(ORDERS, rows)
    assert (layout(outline), outline.odd) == (DESIGN, {"name": 8})
    assert layout(outline_of(ORDERS, rows, exact=True)) != DESIGN


def test_blanks_do_not_hide_an_entity_of_two_columns():
    rows = changed([(n, label(n % 30), WORDS[n % 30 % 4]) for n in range(900)], 2, lambda value: None, 101)
    assert layout(outline_of("id country continent", rows)) == {"id: country", "country: continent"}


@pytest.mark.parametrize("has_typos", [False, True])
def test_an_address_that_changes_with_time_stays_with_its_row(has_typos):
    def address(number):
        customer = number % 60
        return label(customer + 100 * (customer < 4 and number > 2400))

    rows = [
        (n, str(date(2020, 1, 1) + timedelta(n // 3)), n % 60, label(n % 60 + 500), address(n)) for n in range(3000)
    ]
    rows = changed(rows, 4, lambda text: text[1:], 53) if has_typos else rows
    outline = outline_of("id day customer_id customer_name address", rows)
    assert (layout(outline), outline.odd) == ({"id: day customer_id address", "customer_id: customer_name"}, {})


def test_namesakes_are_no_mistake():
    draw = random.Random(1)
    people = [(f"user{n}@example.org", label(n if n > 4 else n + 50)) for n in range(200)]
    outline = outline_of("id email name", [(n, *draw.choice(people)) for n in range(1500)])
    assert (layout(outline), outline.odd) == ({"id: email", "email: name"}, {})


def test_a_misspelt_key_makes_no_entity_of_its_own():
    rows = changed([(n, f"AB-{n % 20 * 37}", label(n % 20)) for n in range(600)], 1, lambda code: f"{code}x", 101)
    outline = outline_of("id code name", rows)
    assert [(piece.rows, piece.witnesses) for piece in outline.pieces] == [(600, ()), (20, (("name",),))]


def test_a_column_that_has_to_stay_gets_no_exceptions():
    rows = changed(orders(), 3, str.upper, 50)
    assert not outline_of(ORDERS, rows, together=(("order_id", "name"),)).odd


@pytest.mark.parametrize(
    ("names", "row", "why"),
    [
        ("day_of_year month day", lambda n: (n, (d := date(2021, 1, 1) + timedelta(n)).month, d.day), "calendar"),
        ("mage mature", lambda n: (14 + n % 37, "mature" if n % 37 > 20 else "younger"), "calculation"),
        ("points town", lambda n: (n % 40 * 13, label(n % 40 % 7)), "measurement"),
    ],
)
def test_no_entity_is_made_of(names, row, why):
    draw = random.Random(2)
    outline = outline_of(f"id {names}", [(n, *row(draw.randrange(300))) for n in range(2000)])
    assert len(outline.pieces) == 1
    assert any(why in reason for reason in reasons(outline).values())


def test_two_identifiers_beat_a_number_that_happens_to_tell_their_pairs_apart():
    draw = random.Random(3)
    seasons = [
        (2000 + y, f"T{t}", draw.randrange(10**6, 4 * 10**6), label(y * 20 + t)) for y in range(9) for t in range(12)
    ]
    outline = outline_of("id year team_id crowd coach", [(n, *draw.choice(seasons)) for n in range(3000)])
    assert layout(outline) == {"id: year team_id", "year team_id: crowd coach"}


@pytest.mark.parametrize(("length", "tables"), [(4, 2), (60, 1)])
def test_long_text_that_repeats_is_an_entity_unless_no_index_could_hold_it(length, tables):
    rows = [(n, " and ".join([label(n % 25)] * length), WORDS[n % 25 % 6]) for n in range(400)]
    pieces = outline_of("id question topic", rows).pieces
    assert [piece.is_numbered for piece in pieces] == [False, True][:tables]


def test_a_panel_is_keyed_on_its_subject_and_its_time():
    draw = random.Random(4)
    rows = [(label(c), year, draw.random()) for c in range(20) for year in range(1990, 2010) if draw.random() < 0.9]
    assert layout(outline_of("country year value", rows)) == {"country year: value"}


def test_a_textbook_exercise_goes_by_its_names_and_its_link_is_keyed():
    students, courses = (
        [(1, "Reed", "Biology"), (2, "Voss", "History")],
        [("B1", "Genetics"), ("H2", "Rome"), ("M3", "Sets")],
    )
    rows = [(*students[s], *courses[c], grade) for s, c, grade in [(0, 0, "A"), (0, 1, "B"), (1, 0, "C"), (1, 2, "A")]]
    assert layout(outline_of("student_id student_name major course_id course_title grade", rows)) == {
        "student_id course_id: grade",
        "student_id: student_name major",
        "course_id: course_title",
    }


@pytest.mark.parametrize(("name", "is_moved"), [("job_needs_degree", True), ("needs_degree", False)])
def test_one_conflict_does_not_part_a_column_from_its_family(name, is_moved):
    rows = [(n, n // 2, WORDS[n // 2 % 5], n // 2 % 3 == 0 or n == 3) for n in range(400)]
    outline = outline_of(f"id job_id job_city {name}", rows)
    assert outline.odd == ({name: 1} if is_moved else {})


def test_two_letter_codes_that_differ_in_an_attribute_are_two_things():
    species = [(first + "XYZ"[n % 3], WORDS[n % 8], label(n)) for n, first in enumerate("ABCDEFGHIJ")]
    rows = [(n, *species[n % 10], WORDS[n % 10 % 3]) for n in range(400)] + [(400, "QX", "other", label(0), WORDS[0])]
    outline = outline_of("id species_id genus name taxon", rows)
    assert (outline.odd, outline.pieces[1].rows) == ({}, 11)


def test_a_first_name_identifies_nobody():
    rows = [(n, WORDS[n % 8], "fm"[n % 8 % 2], WORDS[n % 8 % 3]) for n in range(400)]
    assert len(outline_of("id first_name sex origin", rows).pieces) == 1


def test_a_few_rows_that_differ_only_in_their_number_are_no_evidence():
    draw = random.Random(5)
    rows = [(f"P{n:03}", label(n), draw.random()) for n in range(200)]
    outline = outline_of("id poll_id sponsor share", [(n, *row) for n, row in enumerate([*rows, *rows[:18]], 1)])
    assert (len(outline.pieces), reasons(outline)) == (1, {})
