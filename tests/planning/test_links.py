"""A foreign key is declared only where nothing else could be meant."""

from itertools import product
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


CUSTOMERS = [(n, f"Name {n}") for n in range(1, 41)]


def _create_sales(site, column="customer_id"):
    site.run(f"CREATE TABLE sales (id INTEGER PRIMARY KEY, {column} INTEGER)")
    site.insert("sales", [(n, 1 + n * 7 % 40) for n in range(120)])


def _links(plan):
    return [str(change) for each in plan.plans for change in each.changes if change.kind == "link"]


def _references(db):
    return [each for each in db.audit().findings if each.rule == "undeclared-foreign-key"]


def test_a_repeated_key_blocks_the_link_until_it_is_mended(site):
    site.create("customers", {"id": "INTEGER", "name": "TEXT"}, [*CUSTOMERS[:6], *CUSTOMERS[5:]])
    _create_sales(site)
    for _ in ("before the rows are numbered", "after"):
        with site.connect() as db:
            plan, [finding] = db.plan(), _references(db)
            [skipped] = plan.skipped
            assert not _links(plan)
            assert skipped.change == "link(customer_id) -> customers(id)"
            assert skipped.offenders.counted_witnesses == finding.examples == ({"id": 6, "rows": 2},)
            assert (finding.severity, skipped.reason) == ("warning", "2 rows of customers share their id")
            if plan.plans:
                db.apply(plan.write(site.folder / "migrations"), finish=True)
    site.run("DELETE FROM customers WHERE row_id = 7")
    with site.connect() as db:
        assert _links(db.plan()) == ["FOREIGN KEY (customer_id) REFERENCES customers (id)"]


@pytest.mark.parametrize("copies", [0, 1, 40])
@pytest.mark.parametrize(
    ("number", "own", "column"),
    [
        ("customers_id", "id", "customer_id"),
        ("id", "customer_id", "customer_id"),
        ("id", "customer_no", "customer_id"),
        ("id", "cust_id", "cust_id"),
    ],
)
def test_a_row_number_gives_way_to_the_identifier_beside_it(site, number, own, column, copies):
    site.run(f"CREATE TABLE customers ({number} INTEGER PRIMARY KEY, {own} INTEGER, name TEXT)")
    rows = [(45, "Late"), *CUSTOMERS[:copies], *CUSTOMERS]
    site.insert("customers", [(n, *row) for n, row in enumerate(rows, 1)])
    _create_sales(site, column)
    with site.connect() as db:
        assert not _links(db.plan("sales"))
        assert [str(each) for each in db.foreign_keys("sales")] == [f"sales({column}) -> customers({own})"]


def test_a_row_number_stays_the_parent_beside_a_reference_or_a_copy_of_itself(site):
    site.run("CREATE TABLE customer_cards (id INTEGER PRIMARY KEY, number INTEGER, customer_id INTEGER)")
    site.insert("customer_cards", [(n, n, max(n, 2)) for n in range(1, 41)])
    _create_sales(site, "customer_card_id")
    with site.connect() as db:
        assert _links(db.plan("sales")) == ["FOREIGN KEY (customer_card_id) REFERENCES customer_cards (id)"]


def test_the_command_of_a_finding_plans_no_other_link(site):
    for name in ("posts", "users"):
        site.run(f"CREATE TABLE {name} (id INTEGER PRIMARY KEY, {name}_name TEXT)")
        site.insert(name, CUSTOMERS)
    site.run("CREATE TABLE comments (id INTEGER PRIMARY KEY, post_id INTEGER, user_id INTEGER)")
    site.insert("comments", [(n, 1 + n % 37, 1 + n % 31) for n in range(200)])
    with site.connect() as db:
        assert len(_links(db.plan("comments", only="link"))) == 2
        assert len(_links(db.plan("comments", assume="link(post_id) -> posts(id)"))) == 2
        asked = db.plan("comments", only="link", assume="link(post_id) -> posts(id)")
        assert _links(asked) == ["FOREIGN KEY (post_id) REFERENCES posts (id)"]


GAMES = [(n, 1 + n % 12, 1 + (n + 1 + n // 12 % 11) % 12) for n in range(1, 265)]


def test_a_column_that_picks_one_of_two_references_has_their_parent(site):
    ends = (f"{role}_team_id INTEGER, {role}_team TEXT" for role in ("home", "away"))
    site.run(f"CREATE TABLE games (id INTEGER PRIMARY KEY, {', '.join(ends)}, winner_id INTEGER)")
    site.insert("games", [(n, a, f"Club {a}", b, f"Club {b}", (a, b, None, b, a)[n % 5]) for n, a, b in GAMES])
    with site.connect() as db:
        assert _links(db.plan()) == ["FOREIGN KEY (winner_id) REFERENCES teams (team_id)"]
        db.apply(db.plan(without="link").write(site.folder / "migrations"), finish=True)
        assert [(each.columns, each.related) for each in _references(db)] == [(("winner_id",), "teams")]


def test_numbers_that_end_at_a_null_by_chance_are_no_hierarchy(site):
    site.run("CREATE TABLE games (id INTEGER PRIMARY KEY, winner_id INTEGER)")
    site.insert("games", [(n, 1 + n % 12 if n % 5 > 1 else None) for n in range(1, 200)])
    with site.connect() as db:
        assert not db.foreign_keys()


def test_a_column_with_its_parent_s_name_is_noted_despite_many_orphans(site):
    site.create("customers", {"id": "INTEGER", "name": "TEXT"}, CUSTOMERS[:28])
    _create_sales(site)
    with site.connect() as db:
        [finding] = _references(db)
        assert (finding.severity, finding.rows, finding.examples[0]) == ("note", 36, {"customer_id": 29})
        assert not _links(db.plan())


def test_a_number_that_stands_for_none_hides_no_reference(site):
    site.create("users", {"id": "INTEGER", "name": "TEXT"}, CUSTOMERS)
    site.run("CREATE TABLE posts (id INTEGER PRIMARY KEY, author_id INTEGER, parent_id INTEGER, likes INTEGER)")
    site.insert("posts", [(n, n % 41, 0 if n % 3 else n // 2, n % 37) for n in range(1, 124)])
    with site.connect() as db:
        findings = _references(db)
    assert {(each.columns, each.related, each.rows) for each in findings} == {
        (("author_id",), "users", 3),
        (("parent_id",), "posts", 82),
    }
    assert {choice.when for each in findings for choice in each.choices} == {"If it means none, store NULL."}


def _create_invoices(site, *odd):
    site.run("CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT)")
    site.insert("customers", CUSTOMERS)
    site.run("CREATE TABLE invoices (id INTEGER PRIMARY KEY, customer_id TEXT)")
    site.insert("invoices", [*enumerate([*(str(1 + n * 7 % 40) for n in range(120)), None, *odd])])


BY_HAND = ["invoices: retype(customer_id)", "invoices: link(customer_id) -> customers(id)"]


@pytest.mark.parametrize("options", [{}, {"only": "retype,link", "assume": BY_HAND}, {"assume": BY_HAND[1]}])
def test_text_that_refers_to_integers_is_retyped_and_linked_in_one_plan(site, options):
    _create_invoices(site)
    with site.connect() as db:
        [finding] = db.audit().findings
        assert "--only retype,link --assume 'retype(customer_id)' --assume 'link(customer_id) ->" in finding.command
        plan = db.plan(**options)
        assert _links(plan) == ["FOREIGN KEY (customer_id) REFERENCES customers (id)"]
        folder = plan.write(site.folder / "migrations")

    def check():
        assert site.query("SELECT customer_id FROM invoices WHERE id = 1") == [(8,)]
        refused(site, "INSERT INTO invoices (id, customer_id) VALUES (500, 41)")

    every_way(site, folder, check)


@pytest.mark.engines("duckdb", reason="only there must both ends have one width")
def test_integers_get_the_width_of_their_key(site):
    site.create("customers", {"id": "INTEGER PRIMARY KEY", "name": "TEXT"}, CUSTOMERS)
    columns = {"id": "INTEGER PRIMARY KEY", "customer_id": "BIGINT NOT NULL DEFAULT 1"}
    site.create("invoices", columns, [(n, 1 + n * 7 % 40) for n in range(200)])
    with site.connect() as db:
        [finding], plan = db.audit().findings, db.plan()
        assert "--only retype,link" in finding.command
        assert _links(plan) == ["FOREIGN KEY (customer_id) REFERENCES customers (id)"]
        folder = plan.write(site.folder / "migrations")
    every_way(site, folder, lambda: refused(site, "INSERT INTO invoices VALUES (500, 41)"))


def test_text_is_linked_to_integers_only_along_with_its_retyping(site):
    _create_invoices(site)
    with site.connect() as db:
        plan = db.plan(without="retype")
        assert not plan.plans
        assert plan.skipped[0].reason.endswith("give them one type first, as retype(customer_id) would")


def test_text_with_an_orphan_keeps_its_type(site):
    _create_invoices(site, "walk-in")
    with site.connect() as db:
        plan, [finding] = db.plan(), _references(db)
        assert not plan.plans
        assert plan.skipped[0].offenders.witnesses == finding.examples == ({"customer_id": "walk-in"},)


@pytest.mark.parametrize("spelling", ["[{}]", "{}"])
def test_the_items_of_a_list_refer_to_the_table_that_has_them(site, spelling):
    site.run("CREATE TABLE editors (id INTEGER PRIMARY KEY, name TEXT)")
    site.insert("editors", [(100 + n, name) for n, name in CUSTOMERS])
    tags = ["red", "blue", "green", "big", "small", "new", "old"]
    site.run("CREATE TABLE tags (id INTEGER PRIMARY KEY, name VARCHAR(20) UNIQUE)")
    site.insert("tags", [*enumerate(tags, 1)])
    site.run("CREATE TABLE posts (id INTEGER PRIMARY KEY, editor_ids TEXT, tags TEXT)")
    editors = [spelling.format(", ".join(str(101 + (n + 7 * k) % 40) for k in range(1 + n % 3))) for n in range(200)]
    site.insert("posts", [(n, editors[n], ",".join(tags[n % 6 :: 1 + n % 5])) for n in range(200)])
    with site.connect() as db:
        plan = db.plan()
        names = [table["name"] for table in plan.plans[0].to_document()["tables"]]
        assert names == ["posts", "post_editors", "post_tags"]
        assert _links(plan) == [
            "FOREIGN KEY ON post_editors (editor_id) REFERENCES editors (id)",
            "FOREIGN KEY ON post_tags (tag) REFERENCES tags (name)",
        ]
        folder = plan.write(site.folder / "migrations")
    every_way(site, folder, lambda: refused(site, "INSERT INTO post_editors VALUES (1, 9, 999)"))


@pytest.mark.parametrize("referred_to", ["id", "badge_no"])
def test_the_unique_column_that_is_referred_to_is_promoted(site, referred_to):
    columns = "id INTEGER NOT NULL UNIQUE, email TEXT NOT NULL UNIQUE, badge_no INTEGER NOT NULL UNIQUE"
    site.run(f"CREATE TABLE people ({columns})")
    site.insert("people", [(n, f"p{n}@example.org", 100 + 3 * n) for n in range(1, 41)])
    site.run(f"CREATE TABLE visits (id INTEGER PRIMARY KEY, person INTEGER REFERENCES people ({referred_to}))")
    with site.connect() as db:
        [plan] = db.plan("people", only="key").plans
        assert [str(change) for change in plan.changes] == [f"PRIMARY KEY ({referred_to})"]


@pytest.mark.parametrize("more", [{}, {"town": "TEXT"}])
def test_people_s_names_are_no_key(site, more):
    rows = [(f"First {n % 17}", f"Last {n % 19}", f"Town {n * n % 7}")[: 2 + len(more)] for n in range(300)]
    site.create("contacts", {"first_name": "TEXT", "last_name": "TEXT"} | more, rows)
    with site.connect() as db:
        [plan] = db.plan(only="key").plans
        assert [each.to_document().get("surrogate") for each in plan.parts] == ["id"]


def _sure(site):
    with site.connect() as db:
        return {
            f"{link.table}({link.columns[0]}) -> {link.parent}({link.parent_columns[0]})"
            for link in db.plan().designs.links
        }


def _create(site, name, columns, rows):
    site.run(f"CREATE TABLE {name} ({columns})")
    site.insert(name, rows)


NATIONS = [(n, f"{a}{b}", f"{a}{b}Z", f"Land of {a}{b}") for n, (a, b) in enumerate(product("ABCDEF", "UVWXY"), 1)]


@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
def test_tables_of_figures_refer_to_the_second_keys_of_the_table_that_names_their_rows(site, key):
    _create(site, "nations", "id INTEGER, iso2 TEXT, iso3 TEXT, name TEXT", NATIONS)
    for name, size in (("outputs", 26), ("censuses", 28), ("areas", 30)):
        _create(site, name, f"iso3 TEXT {key}, {name}_total INTEGER", [(row[2], 7) for row in NATIONS[:size]])
    _create(site, "anthems", f"nation TEXT {key}, bars INTEGER", [(row[3], 7) for row in NATIONS])
    _create(site, "towns", "id INTEGER PRIMARY KEY, nation_code TEXT", [(n, NATIONS[n % 20][1]) for n in range(70)])
    assert _sure(site) == {
        *(f"{name}(iso3) -> nations(iso3)" for name in ("outputs", "censuses", "areas")),
        "anthems(nation) -> nations(name)",
        "towns(nation_code) -> nations(iso2)",
    }


def test_a_list_that_has_every_address_is_not_their_owner(site):
    mails = [f"u{n}@example.org" for n in range(60)]
    _create(site, "clerks", "id INTEGER PRIMARY KEY, email TEXT, name TEXT", [(n, mails[n], s) for n, s in CUSTOMERS])
    _create(site, "mailings", "email TEXT, sent INTEGER", [(mail, 1) for mail in mails])
    _create(site, "desks", "id INTEGER PRIMARY KEY, clerk_email TEXT", [(n, mails[n]) for n, _ in CUSTOMERS])
    assert _sure(site) == {"desks(clerk_email) -> clerks(email)"}


def test_a_list_of_codes_refers_to_a_second_key_and_a_copied_code_does_not(site):
    codes = [f"BIO{100 + n}" for n in range(40)]
    rows = [(f"Course {n}", codes[n], ";".join(codes[n % 12 : n % 12 + 1 + n % 3])) for n in range(40)]
    _create(site, "courses", "title TEXT, course_code TEXT, prerequisites TEXT", rows)
    _create(site, "goods", "id INTEGER PRIMARY KEY, sku TEXT", [(n, f"K-{n}") for n in range(1, 31)])
    _create(site, "picks", "id INTEGER PRIMARY KEY, sku TEXT", [(n, f"K-{1 + n % 20}") for n in range(70)])
    _create(site, "counts", "good_id INTEGER, sku TEXT", [(n, f"K-{n}") for n in range(1, 21)])
    assert _sure(site) == {
        "course_prerequisites(prerequisite) -> courses(course_code)",
        "picks(sku) -> goods(sku)",
        "counts(good_id) -> goods(id)",
    }
    with site.connect() as db:
        assert not _links(db.plan("picks")), "alone, it cannot tell which of two tables owns the codes"
    site.run("DROP TABLE counts")
    with site.connect() as db:
        assert _links(db.plan("picks")) == ["FOREIGN KEY (sku) REFERENCES goods (sku)"]


@pytest.mark.parametrize("key", ["id", "customer_id"])
def test_an_unrelated_unique_column_blocks_no_link(site, key):
    _create(site, "customers", f"{key} INTEGER, login TEXT NOT NULL UNIQUE", CUSTOMERS)
    _create_sales(site)
    assert _sure(site) == {f"sales(customer_id) -> customers({key})"}


def test_a_key_with_its_table_s_name_for_short_is_no_mere_row_number(site):
    _create(site, "employees", "emp_id INTEGER, name TEXT", [(1000 + n, name) for n, name in CUSTOMERS])
    _create(site, "bonuses", "emp_id INTEGER, amount INTEGER", [(1000 + n, 5) for n in range(1, 21)])
    assert _sure(site) == {"bonuses(emp_id) -> employees(emp_id)"}


def _doubts(site):
    with site.connect() as db:
        assert not _links(db.plan())
        return [each.doubt for each in db.foreign_keys()]


@pytest.mark.engines("sqlite", "postgresql", reason="DuckDB has no such triggers")
@pytest.mark.parametrize(("event", "target"), [("DELETE", "sales"), ("UPDATE", "sales"), ("DELETE", "sales_notes")])
def test_a_table_that_a_delete_of_the_parent_writes_to_is_not_linked(site, event, target):
    _create(site, "customers", "id INTEGER PRIMARY KEY, name TEXT", CUSTOMERS)
    _create_sales(site)
    head, body = f"CREATE TRIGGER noting AFTER {event} ON customers", f"INSERT INTO {target} VALUES (-old.id, old.id);"
    if site.name == "sqlite":
        site.run(f"{head} BEGIN {body} END")
    else:
        site.run(f"CREATE FUNCTION noted() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {body} RETURN old; END$$")
        site.run(f"{head} FOR EACH ROW EXECUTE FUNCTION noted()")
    if (event, target) == ("DELETE", "sales"):
        assert _doubts(site) == ["the trigger noting writes to sales when a row of customers is deleted"]
    else:
        assert _sure(site) == {"sales(customer_id) -> customers(id)"}


@pytest.mark.parametrize(
    ("column", "named"),
    [
        ("INTEGER NOT NULL DEFAULT 0", "0"),
        ("INTEGER DEFAULT -1", "-1"),
        ("BIGINT DEFAULT (99)", "99"),
        ("VARCHAR(9) DEFAULT ''", "''"),
        ("TEXT DEFAULT 'it''s'", "'it''s'"),
        ("TEXT NOT NULL DEFAULT ''", "''"),
        ("INTEGER DEFAULT 1", None),
        ("INTEGER DEFAULT NULL", None),
    ],
)
def test_a_default_needs_a_parent_too(site, column, named):
    _create(site, "customers", "id INTEGER PRIMARY KEY, name TEXT", CUSTOMERS)
    _create(site, "sales", f"id INTEGER PRIMARY KEY, customer_id {column}", [(n, str(1 + n % 40)) for n in range(90)])
    if named:
        assert _doubts(site) == [f"its default, {named}, has no parent, so an INSERT that leaves it out would fail"]
    else:
        assert _sure(site) == {"sales(customer_id) -> customers(id)"}


@pytest.mark.parametrize("rule", ["NOT NULL DEFAULT 0", "DEFAULT 0"])
def test_a_default_that_stands_for_none_goes_with_the_values(site, cli, rule):
    _create(site, "customers", "id INTEGER PRIMARY KEY, name TEXT", CUSTOMERS)
    _create(site, "sales", f"id INTEGER PRIMARY KEY, customer_id INTEGER {rule}", [(n, n % 41) for n in range(90)])
    assert "seems to stand for none. Store NULL" in " ".join(cli("plan", site.target).out.split())
    with site.connect() as db:
        [finding] = _references(db)
    [choice] = finding.choices
    for step in choice.steps[:-1]:
        site.run(step.text)
    site.run("INSERT INTO sales (id) VALUES (500)")
    assert site.query("SELECT count(*) FROM sales WHERE customer_id IS NULL") == [(4,)]
    assert _sure(site) == {"sales(customer_id) -> customers(id)"}


def test_empty_text_as_the_default_of_every_column_is_no_doubt(site):
    _create(site, "nations", "code VARCHAR(3) PRIMARY KEY, name TEXT", [row[2:] for row in NATIONS])
    columns = "id INTEGER PRIMARY KEY, name TEXT NOT NULL DEFAULT '', nation_code VARCHAR(3) NOT NULL DEFAULT ''"
    _create(site, "towns", columns, [(n, f"Town {n}", NATIONS[n % 30][2]) for n in range(70)])
    assert _sure(site) == {"towns(nation_code) -> nations(code)"}
