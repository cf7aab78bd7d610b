"""A foreign key is declared only where nothing else could be meant."""

from pathlib import Path

import pytest

from tests.migration.support import apply, enforcing, every_way, finish, migrating, on_sqlite, refused, status, writing
from unjoin import UnjoinError

pytestmark = migrating


def links(site, **statuses):
    for name, count in statuses.items():
        site.run(f"CREATE TABLE {name} (status_id INTEGER PRIMARY KEY, {name}_label TEXT)")
        site.insert(name, [(n, f"{name} {n}") for n in range(1, count + 1)])
    site.run("CREATE TABLE homes (id INTEGER PRIMARY KEY, status_id INTEGER)")
    site.insert("homes", [(n, 1 + n % 2) for n in range(40)])
    with site.connect() as db:
        changes = [change for plan in db.plan().plans for change in plan.changes]
    return {(change.source.name.name, change.parent.name) for change in changes}


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [
        ({"address_status": 2, "order_status": 6}, {("homes", "address_status")}),
        ({"address_status": 2, "order_status": 2}, set()),
        ({"order_status": 6}, set()),
        ({"status": 6}, {("homes", "status")}),
    ],
)
def test_small_numbers_fit_any_key(site, statuses, expected):
    assert links(site, **statuses) == expected


@pytest.mark.parametrize(("table", "refers_to_itself"), [("sales", False), ("employees", True)])
def test_a_manager_is_a_row_of_the_same_table_only_if_it_is_the_row_s_own(site, table, refers_to_itself):
    site.run(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, office_id INTEGER, manager_id INTEGER)")
    site.insert(table, [(n, 11 + n % 6, 1 + n % 6 // 3 if n > 2 else 1) for n in (1, 2, *range(6, 90))])
    with site.connect() as db:
        assert bool(db.plan().designs.links) == refers_to_itself


@on_sqlite
@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("link", {"country": "countries"}),
        (
            "fk",
            {"reporter_user_id": "users", "user_email": "users", "widget_id": "widget"}
            | {"tip_1_id": "tips", "tip_2_id": "tips"},
        ),
    ],
)
def test_reported_cases_get_their_foreign_keys(site, case, expected):
    site.run((Path(__file__).parent / "cases" / f"{case}.sql").read_text())
    with site.connect() as db:
        db.normalize(site.sibling("new").path, force=True)
    keys = 'SELECT "from", "table" FROM sqlite_master, pragma_foreign_key_list(name)'
    assert dict(site.sibling("new").query(keys)) == expected


AIRPORTS = [(f"A{n:02}", f"Field {n}") for n in range(30)]


def links_after_splitting(site, columns, rows):
    """The columns that get a link of their own, once a second plan has been seen to want nothing more."""
    site.run(f"CREATE TABLE flights (id INTEGER PRIMARY KEY, {', '.join(f'{name} TEXT' for name in columns)})")
    site.insert("flights", [(n, *row) for n, row in enumerate(rows, 1)])
    with site.connect() as db:
        plan = db.plan()
        db.apply(plan.write(site.folder / "migrations"), finish=True)
        assert not db.plan().plans
    return {change.columns for each in plan.plans for change in each.changes if change.kind == "link"}


def test_a_column_refers_to_an_entity_that_comes_out_of_its_own_table(site):
    rows = [(*AIRPORTS[n % 30], AIRPORTS[n * n % 29][0]) for n in range(400)]
    columns = ["airport_code", "airport_name", "alternate_airport_code"]
    assert links_after_splitting(site, columns, rows) == {("alternate_airport_code",)}


def test_a_column_refers_to_an_entity_by_the_keys_of_its_second_role(site):
    rows = [(*AIRPORTS[n % 20], *AIRPORTS[10 + n // 20], AIRPORTS[18 + n * n % 11][0]) for n in range(400)]
    columns = [f"{role}_airport_{what}" for role in ("from", "to") for what in ("code", "name")]
    assert links_after_splitting(site, [*columns, "spare_airport_code"], rows) == {("spare_airport_code",)}


def test_a_new_entity_and_the_table_that_it_refers_to_make_no_circle(site):
    site.run("CREATE TABLE staff (emp_code VARCHAR(9) PRIMARY KEY, email TEXT)")
    site.insert("staff", [(f"E{n:03}", f"{n}@example.org") for n in range(28)])
    site.run("CREATE TABLE shifts (id INTEGER PRIMARY KEY, emp_code VARCHAR(9), emp_name TEXT)")
    site.insert("shifts", [(n, f"E{n % 28:03}", f"Name {n % 28}") for n in range(140)])
    with site.connect() as db:
        assert {(link.table.name, link.parent.name) for link in db.plan().designs.links} == {("shifts", "staff")}


def _create_bookings(site, *, is_apart):
    """Hotels come first and name a country, which is described beside the guests."""
    hotels = {"hotel_id INTEGER": lambda n: 100 + n % 37, "hotel_name TEXT": lambda n: f"Hotel {n % 37}"}
    hotels["hotel_country_code TEXT"] = lambda n: f"C{n % 37 % 11:02}"
    guests = {"guest_id INTEGER": lambda n: 500 + n % 61, "guest_name TEXT": lambda n: f"Guest {n % 61}"}
    guests |= {"country_code TEXT": lambda n: f"C{n % 61 % 12:02}", "country_name TEXT": lambda n: f"L{n % 61 % 12} x"}
    for name, columns in (
        {"bookings": hotels, "visits": guests} if is_apart else {"bookings": hotels | guests}
    ).items():
        site.run(f"CREATE TABLE {name} (id INTEGER PRIMARY KEY, {', '.join(columns)})")
        site.insert(name, [(n, *(value(n) for value in columns.values())) for n in range(600)])


@pytest.mark.parametrize("is_apart", [False, True])
def test_a_new_table_refers_to_one_that_is_designed_after_it(site, is_apart):
    _create_bookings(site, is_apart=is_apart)
    with site.connect() as db:
        plan = db.plan()
        assert [(link.columns, link.entity.name) for link in plan.designs.links] == [
            (("hotel_country_code",), "countries")
        ]
        folder = plan.write(site.folder / "migrations")
        if site.name != "postgresql":
            db.normalize(site.sibling("new").path, force=True)
            assert db.verify(site.sibling("new").path).identical
    every_way(site, folder, lambda: refused(site, "INSERT INTO hotels VALUES (1, 'Sands', 'XX')"))


@writing
def test_a_link_between_new_tables_refuses_no_write_during_the_trial(site):
    _create_bookings(site, is_apart=False)
    with site.connect() as db:
        db.apply(db.plan().write(site.folder / "migrations"))
    columns = "id, hotel_id, hotel_name, hotel_country_code"
    site.run(enforcing(site, f"INSERT INTO bookings ({columns}) VALUES (600, 1, 'Sands', 'XX')"))
    assert site.query("SELECT hotel_country_code FROM hotels WHERE hotel_id = 1") == [("XX",)]


@writing
def test_a_parent_that_no_old_row_uses_still_serves_a_link(site):
    _create_bookings(site, is_apart=False)
    with site.connect() as db:
        folder = db.plan().write(site.folder / "migrations")
    apply(site, folder)
    site.run("DELETE FROM bookings WHERE country_code = 'C03'")
    assert not status(site, folder).breaches
    finish(site, folder)


@writing
@pytest.mark.parametrize(
    ("write", "rule"),
    [
        ("DELETE FROM chains WHERE chain_id = 9", "the link to chains"),
        ("DELETE FROM stays WHERE hotel_id = 100; DELETE FROM regions WHERE region_id = 63", "the link to regions"),
        ("UPDATE stays SET hotel_id = 999, hotel_name = 'Sands' WHERE hotel_id = 100", "the key hotel_email"),
    ],
)
def test_an_unused_entity_that_breaks_a_constraint_is_shown_and_stops_finish(site, write, rule):
    for name, step in ("chain", 1), ("region", 7):
        site.run(f"CREATE TABLE {name}s ({name}_id INTEGER PRIMARY KEY, name TEXT)")
        site.insert(f"{name}s", [(n * step, f"{name} {n}") for n in range(1, 10)])
    site.run(
        "CREATE TABLE stays (id INTEGER PRIMARY KEY, hotel_id INTEGER NOT NULL, hotel_name TEXT, hotel_email TEXT, "
        "chain_id INTEGER REFERENCES chains (chain_id) ON DELETE CASCADE, region_id INTEGER)"
    )
    hotels = [(100 + n, f"Hotel {n}", f"h{n}@x.example", n % 8 + 1 if n else 9, n % 7 * 7 + 7) for n in range(60)]
    hotels[0] = (*hotels[0][:-1], 63)
    site.insert("stays", [(n, *hotels[n % 60]) for n in range(600)])
    with site.connect() as db:
        folder = db.plan().write(site.folder / "migrations")
    apply(site, folder)
    site.run(enforcing(site, write))
    [breach] = status(site, folder).breaches
    assert (breach.table, breach.rule, breach.unused) == ("hotels", rule, True)
    assert [row["hotel_id"] for row in breach.examples] == [100]
    with pytest.raises(UnjoinError, match=f"rows of hotels break {rule}"):
        finish(site, folder)
    site.run("DELETE FROM hotels WHERE hotel_id = 100")
    finish(site, folder)


def test_a_column_refers_to_an_entity_with_two_roles_by_its_own_name(site):
    ends = (f"{role}_country TEXT, {role}_country_name TEXT" for role in ("origin", "destination"))
    carrier = "carrier_id INTEGER, carrier_name TEXT, carrier_country TEXT"
    site.run(f"CREATE TABLE trips (id INTEGER PRIMARY KEY, {', '.join(ends)}, {carrier})")
    countries = [(f"C{n:02}", f"Land {n * 5 % 13} x") for n in range(13)]
    carriers = [(100 + n, f"Carrier {n}", countries[n % 9][0]) for n in range(31)]
    site.insert("trips", [(n, *countries[n % 13], *countries[n // 7 % 13], *carriers[n % 31]) for n in range(900)])
    with site.connect() as db:
        plan = db.plan()
        links = [(link.columns, link.entity.name) for link in plan.designs.links]
        assert links == [(("carrier_country",), "countries")]
        folder = plan.write(site.folder / "migrations")
    site.insert("trips", [(900, *countries[0], "C20", "Far", 200, "Far Line", "C20")])
    site.insert("trips", [(901, "C21", "Near", *countries[0], 201, "Near Line", "C21")])
    every_way(site, folder, lambda: refused(site, "INSERT INTO carriers VALUES (1, 'Sands', 'XX')"))


def test_roles_that_are_run_onto_their_nouns_get_one_plain_table_with_their_link(site):
    site.run("CREATE TABLE docks (id INTEGER PRIMARY KEY, berths INTEGER)")
    site.insert("docks", [(n, n * 7 % 5) for n in range(1, 14)])
    ends = (f"{role}docksid INTEGER, {role}dockname TEXT" for role in ("start", "end"))
    site.run(f"CREATE TABLE trips (id INTEGER PRIMARY KEY, {', '.join(ends)})")
    docks = [(n + 1, f"Quay {n * 5 % 13} x") for n in range(13)]
    site.insert("trips", [(n, *docks[n % 13], *docks[n * n // 7 % 13]) for n in range(200)])
    with site.connect() as db:
        plan = db.plan(assume=[f"trips: link({role}docksid) -> docks(id)" for role in ("start", "end")])
        _, entity = plan.plans[0].to_document()["tables"]
        assert entity["stored_columns"] == ("docksid", "dockname")
        folder = plan.write(site.folder / "migrations")
    every_way(site, folder, lambda: refused(site, f"INSERT INTO {entity['name']} VALUES (99, 'Sands')"))


def test_an_entity_found_in_one_role_is_named_for_both_and_the_other_refers_to_it(site):
    site.run("CREATE TABLE games (id INTEGER PRIMARY KEY, league TEXT, home_team TEXT, away_team TEXT, crowd REAL)")
    pairs = [(one, other) for one in range(24) for other in range(24) if one != other and one % 3 == other % 3]
    teams = [f"Club {'x' * (n % 5)}{n * 7 % 24}" for n in range(24)]
    site.insert("games", [(n, f"League {a % 3}", teams[a], teams[b], n / 7) for n, (a, b) in enumerate(pairs)])
    with site.connect() as db:
        assert [(link.columns, link.entity.name) for link in db.plan().designs.links] == [(("away_team",), "teams")]


def test_a_key_that_is_referred_to_needs_no_surrogate_beside_it(site):
    site.run("CREATE TABLE carriers (carrier TEXT, motto TEXT)")
    site.insert("carriers", [(f"C{n}", f"We go {n}") for n in range(6)])
    site.run("CREATE TABLE trips (id INTEGER PRIMARY KEY, carrier TEXT)")
    site.insert("trips", [(n, f"C{n % 6}") for n in range(60)])
    with site.connect() as db:
        plan = db.plan()
        assert sorted(str(change) for each in plan.plans for change in each.changes) == [
            "FOREIGN KEY (carrier) REFERENCES carriers (carrier)",
            "PRIMARY KEY (carrier)",
        ]
        folder = plan.write(site.folder / "migrations")
    every_way(site, folder, lambda: refused(site, "INSERT INTO carriers VALUES ('C1', 'Again')"))
