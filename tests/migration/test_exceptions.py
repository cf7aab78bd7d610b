"""Splits on dependencies that nearly hold: the entities take the usual values, and the odd cells are kept."""

import json
from collections import Counter
from random import Random

import pytest

from tests.migration.stages import following
from tests.migration.support import apply, every_way, finish, migrating, on_files, on_sqlite, revert, rows, status

COLUMNS = {"id": "INTEGER PRIMARY KEY", "qty": "INTEGER"} | dict.fromkeys(("code", "name", "zip", "city"), "TEXT")
SYLLABLES = ["ka", "lo", "mi", "ren", "sut", "vo", "zel", "dar"]


def word(draw):
    return "".join(draw.choices(SYLLABLES, k=5)).title()


def customers():
    draw = Random(3)
    towns = [(f"Z{1000 + 737 * number}", word(draw)) for number in range(8)]
    return [(f"C-{100 + 13 * number}", f"{word(draw)} {word(draw)}", *towns[number % 8]) for number in range(40)]


def clean():
    draw, people = Random(4), customers()
    return [[number, draw.randint(1, 9), *people[number % 40]] for number in range(400)]


def dirty():
    """The first row of a customer is odd as often as a later one."""
    table = clean()
    for number in 0, 5, 130, 399:
        table[number][3] = table[number][3][:-1] + "q"
    table[1][3] = None
    for number in 2, 91, 222:
        table[number][2] = table[number][2].replace("-", "-x")
    for number in 3, 300:
        table[number][4] += "x"
    for number in 4, 77, 301:
        table[number][5] = "q" + table[number][5]
    return table


def odd_cells():
    pairs = zip(dirty(), clean(), strict=True)
    return [(row[0], name, a) for row, usual in pairs for name, a, b in zip(COLUMNS, row, usual, strict=True) if a != b]


def planned(site, table=None, **options):
    site.create("orders", COLUMNS, [tuple(row) for row in table or dirty()])
    with site.connect() as db:
        return db.plan("orders", names={"people": "name", "towns": "zip, city"}, **options).write(site.folder / "m")


def applied(site, **options):
    folder = planned(site)
    apply(site, folder, **options)
    return folder


def people(site):
    return sorted(site.query("SELECT code, name, zip, city FROM people JOIN towns USING (zip)"))


def exceptions(site):
    return sorted(site.query("SELECT id, column_name, original_text FROM orders_exceptions"))


@migrating
def test_entities_take_the_usual_values_and_the_odd_cells_are_kept(site):
    folder = planned(site)
    [plan] = json.loads((folder / "plan.json").read_text())["plans"]
    assert plan["odd_cells"] == Counter(name for _, name, _ in odd_cells())

    def when_finished():
        assert people(site) == customers()
        assert site.query("SELECT count(*) FROM towns") == [(8,)]
        assert exceptions(site) == sorted(odd_cells())

    every_way(site, folder, when_finished)


@pytest.mark.engines("sqlite", "postgresql", reason="DuckDB changes no reference in a row that another refers to")
def test_an_exception_hides_no_later_write(site):
    applied(site, finish=True)
    code, name, *_ = customers()[9]
    site.run(f"UPDATE orders SET person_id = (SELECT person_id FROM people WHERE code = '{code}') WHERE id IN (0, 2)")
    site.run(f"UPDATE people SET name = 'New' WHERE code = '{customers()[5][0]}'")
    shown = site.query("SELECT code, name FROM orders_flat WHERE id IN (0, 2, 5, 130) ORDER BY id")
    assert shown == [(code, name), (code, name), (customers()[5][0], "New"), tuple(dirty()[130][2:4])]


@pytest.mark.engines("duckdb", "postgresql", reason="their text for a time depends on the session")
def test_an_exception_holds_in_another_time_zone(site):
    site.run("CREATE TABLE orders (id int PRIMARY KEY, code text, name text, since timestamptz, rate float8)")
    rows = [(n, *customers()[n % 40][:2], f"{1970 + n % 40}-03-04 05:06:07+00", n % 40 / 3) for n in range(800)]
    site.insert("orders", [(*rows[0][:3], "2020-01-01 00:00:00+00", rows[0][4]), *rows[1:]])
    with site.connect() as db:
        folder = db.plan("orders").write(site.folder / "m")
    apply(site, folder, finish=True)
    assert site.query("SELECT column_name FROM orders_exceptions") == [("since",)]
    with site.connect() as db:
        db.engine.execute("SET TimeZone = 'Asia/Tokyo'")
        assert db.engine.query("SELECT id FROM orders_flat WHERE since > '2019-01-01'") == [(0,)]


@migrating
def test_deleting_an_exception_accepts_the_usual_value(site):
    applied(site, finish=True)
    site.run("DELETE FROM orders_exceptions WHERE id <> 5")
    assert sorted(site.query("SELECT * FROM orders_flat")) == list(map(tuple, [*clean()[:5], dirty()[5], *clean()[6:]]))


@on_files
def test_a_table_without_a_key_is_numbered_for_its_exceptions(site):
    site.create("orders", dict(list(COLUMNS.items())[1:]), [tuple(row[1:]) for row in dirty()])
    new = site.sibling("new")
    with site.connect() as db:
        db.normalize(new.path, force=True)
    assert rows(new, "orders") == rows(site, "orders")
    assert len(exceptions(new)) == len(odd_cells())


@following
def test_a_typo_displaces_nothing_and_a_change_in_every_row_is_followed(site):
    folder = applied(site)
    (code, name, postcode, city), (other, *_) = customers()[8:10]
    site.run(f"INSERT INTO orders VALUES (500, 1, '{code}', 'Typo', '{postcode}', NULL)")
    assert people(site) == customers()
    assert exceptions(site)[-2:] == [(500, "city", None), (500, "name", "Typo")]
    site.run(f"UPDATE orders SET name = 'Renamed' WHERE code = '{other}'")
    site.run(f"INSERT INTO orders VALUES (501, 1, 'C-9999', '{name}', '{postcode}', '{city}')")
    site.run("UPDATE orders SET qty = 0; DELETE FROM orders WHERE id = 2")
    with pytest.raises(Exception, match="until finish"):
        site.run("UPDATE people SET name = 'x'")
    before = rows(site, "orders")
    assert not status(site, folder).contradictions
    finish(site, folder)
    assert rows(site, "orders_flat") == before
    names = dict(site.query("SELECT code, name FROM people"))
    assert (len(names), names[code], names[other], names["C-9999"]) == (41, name, "Renamed", name)
    assert {number for number, *_ in exceptions(site)} == {number for number, *_ in odd_cells()} - {2} | {500}
    revert(site, folder)
    assert rows(site, "orders") == before


@following
def test_no_write_is_refused_or_lost_and_finish_takes_the_vote_again(site):
    folder, draw = applied(site), Random(5)
    for number in range(500, 530):
        place = draw.randrange(2, 6)
        value = draw.choice([None, "typo", *(row[place] for row in draw.sample(clean(), 2))])
        name, text = list(COLUMNS)[place], f"'{value}'" if value else "NULL"
        if name == "code" and not value:
            continue
        site.run(
            f"INSERT INTO orders SELECT {number}, qty, code, name, zip, city FROM orders WHERE id = {number - 500}"
        )
        site.run(f"UPDATE orders SET {name} = {text} WHERE id IN ({number}, {draw.randrange(400)})")
    before = rows(site, "orders")
    finish(site, folder)
    assert rows(site, "orders_flat") == before
    assert set(people(site)) >= set(customers())


@migrating
def test_columns_that_are_filled_on_the_first_row_alone_move_to_the_entity(site):
    table = [row if row[0] < 40 else [*row[:3], None, None, None] for row in clean()]
    folder = planned(site, table)
    before = rows(site, "orders")
    apply(site, folder, finish=True)
    assert (people(site), rows(site, "orders_flat")) == (customers(), before)


@migrating
def test_two_roles_share_a_table_although_one_has_typos(site):
    columns = {"id": "INTEGER PRIMARY KEY"} | {
        f"{a}_team_{b}": "TEXT" for a in ("home", "away") for b in ("id", "name")
    }
    teams = [row[:2] for row in customers()[:10]]
    games = [[number, *teams[number % 10], *teams[number // 10]] for number in range(100)]
    games[0][2] += "x"
    games[57][2] += "y"
    site.create("games", columns, list(map(tuple, games)))
    with site.connect() as db:
        folder = db.plan().write(site.folder / "migrations")

    def when_finished():
        assert sorted(site.query("SELECT * FROM teams")) == teams

    every_way(site, folder, when_finished)


@on_sqlite
@pytest.mark.parametrize("reuse", [(), ("customers",)])
def test_a_table_that_has_the_usual_values_is_not_built_again(site, reuse):
    site.create("customers", {"customer_id": "TEXT PRIMARY KEY", "name": "TEXT"}, [row[:2] for row in customers()])
    table = [(*usual[:3], row[3]) for row, usual in zip(dirty(), clean(), strict=True)]
    site.create("orders", {"id": "INTEGER PRIMARY KEY", "qty": "INTEGER", "customer_id": "TEXT", "name": "TEXT"}, table)
    with site.connect() as db:
        apply(site, db.plan("orders", reuse=reuse).write(site.folder / "migrations"), finish=True)
    made = {name for (name,) in site.query("SELECT name FROM sqlite_master WHERE type = 'table'")}
    assert made == {"customers", "orders", *["orders_exceptions"] * len(reuse)}
    assert sorted(site.query("SELECT * FROM orders" + "_flat" * len(reuse))) == table


@on_sqlite
def test_a_lookup_has_only_the_usual_values(site):
    folder = planned(site, lookup="city")
    every_way(site, folder, lambda: site.query("SELECT count(*) FROM cities") == [(8,)] or pytest.fail("typos"))


def has_exceptions(plan):
    return any(table.role == "exceptions" for each in plan.plans for table in each.tables)


@on_sqlite
def test_exact_makes_no_exceptions(site):
    site.create("orders", COLUMNS, list(map(tuple, dirty())))
    with site.connect() as db:
        assert has_exceptions(db.plan())
        assert not has_exceptions(db.plan(exact=True))


@pytest.mark.engines("postgresql", "spark", reason="the others can number a table's rows in the same migration")
def test_where_rows_cannot_have_exceptions_the_design_is_exact(site):
    site.create("orders", dict(list(COLUMNS.items())[1:]), [tuple(row[1:]) for row in dirty()])
    with site.connect() as db:
        plan = db.plan("orders")
    assert not has_exceptions(plan)
    assert site.name == "spark" or "13 odd cells" in " ".join(plan.plans[0].design.notes)


def create_offers(site):
    """product_id ->> size | colour_id, with typos in what the product and one side determine."""
    draw, colours = Random(6), [(number, row[3]) for number, row in enumerate(customers()[:8])]
    table = [
        [number, name, size, *colour]
        for number, (_, name, *_) in enumerate(customers()[:20])
        for own in [draw.sample(colours, 3)]
        for size in draw.sample(["XS", "S", "M", "L", "XL"], 3)
        for colour in own
    ]
    usual = sorted(map(tuple, table))
    for number, place in (0, 1), (50, 1), (9, 4), (101, 4):
        table[number][place] += "x"
    columns = {"product_id": "INTEGER", "product_name": "TEXT", "size": "TEXT", "colour_id": "INTEGER"}
    site.create("offers", columns | {"colour_name": "TEXT"}, list(map(tuple, table)))
    with site.connect() as db:
        plan = db.plan()
        assert [each.role for each in plan.plans[0].tables] == [*["factor"] * 2, *["entity"] * 2, "exceptions"]
        return usual, plan.write(site.folder / "migrations")


@migrating
def test_typos_do_not_hide_an_mvd(site):
    usual, folder = create_offers(site)
    every_way(site, folder)
    apply(site, folder, finish=True)
    assert site.query("SELECT count(*) FROM offers_exceptions") == [(4,)]
    site.run("DELETE FROM offers_exceptions")
    assert sorted(site.query("SELECT * FROM offers")) == usual


@following
def test_the_exceptions_of_an_mvd_follow_the_old_rows(site):
    _, folder = create_offers(site)
    apply(site, folder)
    site.run("DELETE FROM offers WHERE product_id = 0; UPDATE offers SET product_id = 77 WHERE product_id = 1")
    site.run("INSERT INTO offers VALUES (78, 'New', 'S', 1, 'Typo')")
    before = rows(site, "offers")
    assert not status(site, folder).contradictions
    finish(site, folder)
    assert rows(site, "offers") == before
    assert sorted(site.query("SELECT product_id FROM offers_exceptions")) == [(5,), (11,), (77,), (78,)]


@on_sqlite
def test_a_list_and_a_constant_that_are_filled_once_are_the_entitys_too(site):
    once = [
        (name, "yes", ", ".join(SYLLABLES[n % 5 : n % 5 + 2 + n % 2])) for n, (_, name, *_) in enumerate(customers())
    ]
    table = [(*row[:3], *(once[row[0]] if row[0] < 40 else [None] * 3)) for row in clean()]
    site.create("orders", dict(list(COLUMNS.items())[:4]) | {"is_active": "TEXT", "tags": "TEXT"}, table)
    with site.connect() as db:
        plan = db.plan()
    tables = {each.role: each for each in reversed(plan.plans[0].tables)}
    assert (tables["main"].columns, tables["child"].columns) == (("id", "qty", "code"), ("code", "tags"))
    every_way(site, plan.write(site.folder / "migrations"))
