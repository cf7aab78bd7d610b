"""Which key a column refers to among several, and what stands in the way of the link."""

from itertools import product

import pytest

from tests.migration.support import every_way, migrating, refused

pytestmark = migrating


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


@pytest.mark.engines("duckdb", reason="only there can no table gain a reference to itself")
def test_nothing_is_retyped_for_a_link_that_the_engine_refuses(site):
    _create(site, "staff", "id INTEGER PRIMARY KEY, manager_id BIGINT", [(n, n // 3 or None) for n in range(1, 60)])
    with site.connect() as db:
        plan = db.plan()
        assert not plan.plans
        assert "within one table" in " ".join(str(plan).split())


def test_nothing_is_retyped_for_a_link_to_a_parent_that_repeats(site):
    _create(site, "customers", "id INTEGER, name TEXT", [*CUSTOMERS, (1, "Another")])
    _create(site, "bills", "id INTEGER PRIMARY KEY, customer_id TEXT", [(n, str(1 + n % 40)) for n in range(200)])
    with site.connect() as db:
        plan = db.plan()
        assert "retype(" not in str(plan)
        assert "share their id" in " ".join(str(plan).split())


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


@pytest.mark.engines("duckdb", reason="only there can no such foreign key be added")
def test_a_link_that_the_engine_cannot_add_is_a_note_with_no_command(site):
    site.create(
        "staff", {"id": "INTEGER PRIMARY KEY", "manager_id": "BIGINT"}, [(n, n // 3 or None) for n in range(1, 61)]
    )
    with site.connect() as db:
        [finding] = _references(db)
    assert (finding.severity, finding.command) == ("note", None)
