"""Lists, objects and repeating groups become the tables that a designer would draw."""

import io
import json
import shlex
from pathlib import Path

import pytest

import unjoin
from tests.migration.support import apply, every_way, finish, migrating, on_files, on_sqlite, status
from unjoin import UnjoinError

CASES = Path(__file__).parent / "cases"


def normalized(source, target, **options):
    with unjoin.connect(source) as db:
        return db.normalize(target.path, force=True, **options).plan


def tables(plan, role):
    return [table for each in plan.plans for table in each.to_document()["tables"] if table["role"] == role]


def assert_nothing_is_left(site):
    with site.connect() as db:
        assert not db.plan().plans
        assert [each.rule for each in db.audit().findings if each.severity != "note"] == []


@on_files
def test_foods_behind_colons_get_a_table_and_a_link_table(site):
    plan = normalized(CASES / "vendors.csv", site)
    [child], [foods] = tables(plan, "child"), tables(plan, "entity")
    assert (child["columns"], child["key"]) == (("permit", "food_items"), ("permit", "position"))
    assert child["references"] == (tables(plan, "main")[0]["name"], foods["name"])
    found = site.query(f"SELECT permit, food_item FROM {child['name']} JOIN {foods['name']} USING (food_item_id)")
    assert sorted(found) == sorted((p, f.strip()) for p, _, foods in site.rows("vendors") for f in foods.split(":"))
    assert_nothing_is_left(site)


@on_files
def test_empty_slots_make_no_rows(site):
    normalized(CASES / "phones.csv", site)
    found = site.query("SELECT customer_id, position, phone, phone_type FROM customer_phones ORDER BY 1, 2")
    assert found[:3] == [(1, 1, "555-0101", "cell"), (1, 2, "555-0102", "home"), (2, 1, "555-0111", "home")]
    assert len(found) == 6
    assert_nothing_is_left(site)


@on_files
def test_an_object_may_be_an_entity_and_a_list_of_objects_a_child(site):
    plan = normalized(CASES / "books.sql", site)
    [users], [reviews] = tables(plan, "entity"), tables(plan, "child")
    assert (users["columns"], users["rows"]) == (("created_by",), 4)
    assert reviews["stored_columns"] == ("book_id", "position", "stars", "by")
    assert_nothing_is_left(site)


def write_orders(folder):
    def order(n):
        lines = [{"product_id": 100 + (n * k) % 23, "qty": 1 + (n + k) % 4} for k in range(1, 2 + n % 3)]
        return {"order_id": n, "customer": {"id": n % 9, "name": f"Name {n % 9}"}, "lines": lines}

    (folder / "orders.jsonl").write_text("".join(json.dumps(order(n)) + "\n" for n in range(1, 91)))
    (folder / "products.csv").write_text("product_id,title\n" + "".join(f"{100 + n},Title {n}\n" for n in range(23)))
    tickets = "".join(f"{n},{n % 12},Name {n % 12}\n" for n in range(1, 73))
    (folder / "tickets.csv").write_text(f"ticket_id,customer_id,customer_name\n{tickets}")


@on_files
def test_an_object_shares_its_table_with_another_source_and_an_item_refers_to_a_third(site, tmp_path):
    (folder := tmp_path / "exports").mkdir()
    write_orders(folder)
    plan = normalized(folder, site)
    assert {(table["name"], table["rows"]) for table in tables(plan, "entity")} == {("customers", 12)}
    assert "products" in map(str, tables(plan, "child")[0]["references"])
    assert_nothing_is_left(site)


@on_files
def test_rows_from_a_file_get_a_key_even_if_they_repeat(site, tmp_path, cli):
    (source := tmp_path / "visits.csv").write_text("day,note\n1,a\n1,a\n2,b\n")
    [main] = tables(normalized(source, site), "main")
    assert (main["name"], main["surrogate"]) == ("visits", "id")
    assert site.query("SELECT * FROM visits ORDER BY id") == [(1, "a", 1), (1, "a", 2), (2, "b", 3)]
    assert cli("verify", source, site.target).status == 0
    site.run("DELETE FROM visits WHERE id = 2")
    assert cli("verify", source, site.target).status == 1


def tags(n):
    return "; ".join(word for bit, word in enumerate(["red", "new", "tall", "kind", "shy"]) if (n + 1) >> bit & 1)


def create_people(site, key="INTEGER PRIMARY KEY"):
    people = [(n, f"555-01{n:02}", f"555-02{n:02}" if n % 3 else None, tags(n)) for n in range(30)]
    site.create("people", {"id": key, "phone1": "TEXT", "phone2": "TEXT", "tags": "TEXT"}, people)


def kinds(site, **options):
    with site.connect() as db:
        plans = db.plan(**options).plans
    return [each.kind for plan in plans for each in plan.parts]


@on_sqlite
def test_each_change_can_be_chosen_rejected_and_named(site):
    create_people(site)
    assert kinds(site) == ["unpivot", "unnest", "split"]
    assert kinds(site, only="unnest") == ["unnest"]
    assert kinds(site, without="unnest") == kinds(site, reject="unnest(tags)") == ["unpivot"]
    (config := site.folder / "unjoin.toml").write_text(
        '[tables.people]\nreject = ["unnest(tags)"]\n[tables.people.names]\nnumbers = "unpivot(phone1, phone2)"\n'
    )
    with site.connect() as db:
        assert [table["name"] for table in tables(db.plan(config=config), "child")] == ["numbers"]
        with pytest.raises(UnjoinError, match="phone3"):
            db.plan(assume="unnest(phone3)")


@on_sqlite
def test_each_finding_gives_the_command_that_mends_it(site, cli):
    create_people(site)
    with site.connect() as db:
        commands = {each.rule: each.command for each in db.audit().findings}
    for rule, kind in (("list-in-cell", "unnest"), ("repeating-group", "unpivot")):
        [plan] = cli(*shlex.split(commands[rule])[1:], "--format", "json").json["plans"]
        assert [change["kind"] for change in plan["changes"]][:1] == [kind]


@migrating
def test_a_column_that_an_index_needs_stays_and_the_rest_goes_ahead(site):
    create_people(site)
    site.run("CREATE INDEX by_tags ON people (tags)")
    with site.connect() as db:
        [plan] = db.plan().plans
    assert [each.kind for each in plan.parts] == ["unpivot"]
    assert "first drop index by_tags" in " ".join(plan.design.notes)


@pytest.mark.engines("postgresql", reason="elsewhere row ids can stand for the key from the start")
def test_a_table_without_a_key_gets_one_before_its_children(site):
    create_people(site, key="INTEGER")
    site.run("INSERT INTO people SELECT * FROM people WHERE id < 3")
    before = site.query("SELECT * FROM people ORDER BY id")
    for expected in (["key"], ["unpivot", "unnest", "split"]):
        assert kinds(site) == expected
        with site.connect() as db:
            folder = db.plan().write(site.folder / "migrations")
        apply(site, folder)
        finish(site, folder)
        assert status(site, folder).state == "finished"
    assert site.query("SELECT id, phone1, phone2, tags FROM people_flat ORDER BY id") == before


@pytest.mark.engines("spark", reason="the others can run every kind")
def test_spark_says_what_it_cannot_do(site):
    create_people(site, key="INTEGER")
    with site.connect() as db:
        [whole] = db.plan().designs.unsplit
    assert "on Spark only a split can be written" in " ".join(whole.notes)


@on_sqlite
def test_children_bring_the_key_that_they_need_unless_keys_are_left_out(site):
    create_people(site, key="INTEGER")
    with site.connect() as db:
        assert tables(db.plan(only="unnest"), "main")[0]["key"] == ("id",)
    assert kinds(site, without="key") == []


@on_sqlite
def test_the_surrogate_that_a_finding_offers_can_be_named_or_rejected(site, cli):
    site.create("visits", {"day": "INTEGER", "note": "TEXT"}, [(1, "a"), (1, "a"), (2, "b")])
    with site.connect() as db:
        [finding] = (each for each in db.audit().findings if each.severity == "warning")
        assert tables(db.plan(names={"visit_id": "key(id)"}), "main")[0]["surrogate"] == "visit_id"
        assert not db.plan(reject="key(id)").plans
        with pytest.raises(UnjoinError, match="taken"):
            db.plan(names={"Day": "key(id)"})
    [plan] = cli(*shlex.split(finding.choices[0].steps[0].text)[1:], "--format", "json").json["plans"]
    assert plan["changes"] == [{"kind": "key", "columns": [], "primary": True, "surrogate": "id"}]


@on_sqlite
def test_an_interview_asks_about_cells_and_names_children(site, cli, monkeypatch, tmp_path):
    create_people(site)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO("y\nn\n\nnumbers\n"))
    first = cli("plan", site.target, "--interactive", "--format", "json")
    assert [table["name"] for table in first.json["plans"][0]["tables"]] == ["people", "numbers"]
    assert "555-0100" in first.err
    assert cli("plan", site.target, "--format", "json").out == first.out


@pytest.mark.engines("postgresql", reason="it alone has roles")
def test_a_role_sees_only_the_items_of_the_rows_that_it_may_see(site):
    create_people(site)
    site.run("UPDATE people SET tags = 'secret;odd' WHERE id = 29")
    clerk = site.role().name
    site.run(f"GRANT SELECT ON people TO {clerk}; ALTER TABLE people ENABLE ROW LEVEL SECURITY")
    site.run("CREATE POLICY own ON people FOR SELECT USING (id = 2)")
    with site.connect() as db:
        plan = db.plan()
        folder, names = plan.write(site.folder / "migrations"), [table.name for table in plan.plans[0].tables[1:]]
    for step in (apply, finish):
        step(site, folder)
        with site.driver() as connection:
            connection.execute(f"SET ROLE {clerk}")
            assert [connection.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in names] == [2, 2, 2, 0]


@on_sqlite
def test_normalize_gives_a_files_tables_the_names_that_its_plan_shows(site, tmp_path):
    lines = "".join(f"{n % 12},Name {n % 12},{2000 + n // 12}\n" for n in range(96))
    (source := tmp_path / "cpi.csv").write_text(f"country_id,country_name,year\n{lines}")
    with unjoin.connect(source) as db:
        shown = [table.name for table in db.plan(old_name="view").plans[0].tables]
    assert [table.name for table in normalized(source, site).plans[0].tables] == shown == ["cpi_records", "countries"]


@on_files
def test_roles_keyed_on_integers_share_a_table_beside_a_surrogate(site, tmp_path):
    pairs = [(one, other) for one in range(8) for other in range(3, 12)] * 2
    lines = "".join(f"{one},Team {one},{other},Team {other}\n" for one, other in pairs)
    (source := tmp_path / "games.csv").write_text(f"home_team_id,home_team_name,away_team_id,away_team_name\n{lines}")
    assert [table["rows"] for table in tables(normalized(source, site), "entity")] == [12]


@on_sqlite
def test_a_grandchilds_position_is_not_taken_for_a_reference(site, tmp_path):
    shapes = [
        {"id": n, "arcs": [[n * 999 + k * 7 + i for i in range(1 + (n + k) % 3)] for k in range(40)]} for n in range(3)
    ]
    (source := tmp_path / "shapes.jsonl").write_text("\n".join(map(json.dumps, shapes)))
    assert len(tables(normalized(source, site), "child")) == 2
    assert_nothing_is_left(site)


@on_sqlite
def test_a_child_whose_rows_form_a_product_keeps_them(site, tmp_path):
    shapes = [{"id": n, "arcs": [[n + k] * (1 + k % 3) for k in range(40)]} for n in range(3)]
    (source := tmp_path / "shapes.jsonl").write_text("\n".join(map(json.dumps, shapes)))
    assert [table["rows"] for table in tables(normalized(source, site), "child")] == [120, 237]


@on_sqlite
def test_a_child_refers_to_an_entity_that_its_own_table_gives_up(site, tmp_path):
    def flight(n):
        return f"{n},{1000 + n % 23},Airport {n % 23},{1000 + n * 7 % 23},{1000 + n * 5 % 23 if n % 3 else ''}\n"

    header = "flight_id,airport_id,airport_name,stop1_airport_id,stop2_airport_id\n"
    (source := tmp_path / "flights.csv").write_text(header + "".join(map(flight, range(1, 200))))
    [child] = tables(normalized(source, site, assume="unpivot(stop1_airport_id, stop2_airport_id)"), "child")
    assert list(map(str, child["references"])) == ["flight_records", "airports"]


@on_sqlite
def test_a_member_named_as_an_identifier_is_no_reference_to_its_own_table(site):
    rows = [(f"s{n}", json.dumps({"parent_id": f"s{n // 2}", "size": n % 7})) for n in range(60)]
    site.create("things", {"thing_id": "TEXT", "meta": "TEXT"}, rows)
    assert kinds(site)[0] == "unnest"


@on_sqlite
def test_the_items_of_a_text_are_not_cut_again(site):
    names = [f"Ann {letter}/Bob {letter}/Cy {letter}" for letter in "ABCDEFGH"]
    songs = [(n, ", ".join(names[n % 6 : n % 6 + 2 + n % 2])) for n in range(60)]
    site.create("songs", {"id": "INTEGER PRIMARY KEY", "writers": "TEXT"}, songs)
    with site.connect() as db:
        [plan] = db.plan(assume="unnest(writers, ',')").plans
    assert [table.role for table in plan.tables].count("child") == 1


@pytest.mark.engines("sqlite", "duckdb", reason="it copies a database file")
@pytest.mark.parametrize("table", ["posts", 'my "odd". post\'s'])
def test_the_surrogates_of_a_copy_number_themselves(site, table):
    rows = [(f"title {n}", ",".join(["red", "green", "blue", "grey"][n % 4 : n % 4 + 1 + n % 3])) for n in range(60)]
    site.create(table, {"title": "TEXT", "tags": "TEXT"}, [*rows, rows[0]])
    new = site.sibling("new")
    with site.connect() as db:
        [plan] = db.normalize(new.path, force=True).plan.plans
    for each, column in ((plan.tables[0], "title"), (plan.tables[-1], "tag")):
        name = '"' + each.name.replace('"', '""') + '"'
        new.run(f"INSERT INTO {name} ({column}) VALUES ('new')")
        assert new.query(f"SELECT {each.surrogate} FROM {name} WHERE {column} = 'new'") == [(each.rows + 1,)]


@migrating
def test_dates_in_headings_become_a_column_of_dates(site):
    columns = {"town_id": "INTEGER PRIMARY KEY"} | dict.fromkeys(["1/30/20", "1/31/20", "2/1/20"], "INTEGER")
    site.create("towns", columns, [(n, n * 7 % 31, n * 11 % 37, n * 13 % 41) for n in range(30)])
    with site.connect() as db:
        folder = db.plan().write(site.folder / "migrations")

    def is_dated():
        found = site.query("SELECT date, value FROM town_dates WHERE town_id = 1 AND date > '2020-01-30' ORDER BY 1")
        assert [(str(day), value) for day, value in found] == [("2020-01-31", 11), ("2020-02-01", 13)]
        with site.connect() as db:
            assert db.engine.catalog.table("town_dates").column("date").type.upper() == "DATE"

    every_way(site, folder, is_dated)
    apply(site, folder)
    if site.name != "duckdb":
        site.run("INSERT INTO towns VALUES (50, NULL, NULL, 9)")
        assert [str(day) for (day,) in site.query("SELECT date FROM town_dates WHERE town_id = 50")] == ["2020-02-01"]


@migrating
def test_times_in_headings_become_a_column_of_timestamps(site):
    headings = ["2024-01-31 23:00", "2024-02-01 00:00", "2024-02-01 01:00"]
    columns = {"town_id": "INTEGER PRIMARY KEY"} | dict.fromkeys(headings, "INTEGER")
    site.create("towns", columns, [(n, n * 7 % 31, n * 11 % 37, n * 13 % 41) for n in range(30)])
    with site.connect() as db:
        folder = db.plan().write(site.folder / "migrations")

    def is_timed():
        found = site.query("SELECT time, value FROM town_times WHERE town_id = 1 ORDER BY 1")
        assert [(str(at), value) for at, value in found] == [
            (f"{at}:00", n) for at, n in zip(headings, (7, 11, 13), strict=True)
        ]

    every_way(site, folder, is_timed)


@on_files
def test_a_parallel_list_that_describes_another_goes_to_its_table(site, tmp_path):
    def order(n):
        own = [(n * 7 + k * 5) % 23 for k in range(1 + n % 3)]
        lists = ([f"SKU-{k:03}" for k in own], [f"Mug {chr(65 + k)}" for k in own], [str(1 + (n + k) % 4) for k in own])
        return ",".join([str(n), *map("|".join, lists)])

    (source := tmp_path / "orders.csv").write_text("\n".join(["order_id,skus,titles,amounts", *map(order, range(150))]))
    [products] = tables(normalized(source, site), "entity")
    assert (products["name"], products["stored_columns"]) == ("products", ("product_id", "sku", "title"))
    assert_nothing_is_left(site)


OPTIONS = ["Price", "Ads (TV, Radio)", "Friends, family or colleagues", 'Web [a (b), "c"]', "Speed"]


def ticked(n):
    return [option for bit, option in enumerate(OPTIONS) if (n + 1) >> bit & 1]


@migrating
def test_an_option_keeps_its_own_commas(site):
    cells = [(n, ", ".join(ticked(n))) for n in range(31)] + [(31, None), (32, "Price,Speed"), (33, "Price, Ads (TV")]
    site.create("forms", {"form_id": "INTEGER PRIMARY KEY", "reasons": "TEXT"}, cells)
    with site.connect() as db:
        folder = db.plan().write(site.folder / "migrations")

    def is_cut_between_options():
        found = site.query(
            "SELECT form_id, reason FROM form_reasons JOIN reasons USING (reason_id) ORDER BY 1, position"
        )
        odd = [(32, "Price"), (32, "Speed"), (33, "Price"), (33, "Ads (TV")]
        assert found == [(n, option) for n in range(31) for option in ticked(n)] + odd
        assert site.query("SELECT form_id FROM forms_exceptions") == [(32,)]

    every_way(site, folder, is_cut_between_options)
    if site.name != "duckdb":
        apply(site, folder)
        site.run("INSERT INTO forms VALUES (50, 'Speed, Ads (TV, Radio)')")
        assert site.query("SELECT count(*) FROM form_reasons WHERE form_id = 50") == [(2,)]


@migrating
@pytest.mark.parametrize(
    ("form", "joiner"), [("{}, Ann", " and "), ('"{}, Ann" <a@x.org>', ", "), ('"{}, Ann" (a, b)', ", ")]
)
def test_a_name_keeps_its_own_comma(site, form, joiner):
    names = [form.format(name) for name in ("Lee", "Chan", "Okoro", "Silva", "Novak")]
    lists = [[names[(n + k * (1 + n % 4)) % 5] for k in range(1 + n % 3)] for n in range(60)]
    lists.append([names[0], '"Open, Bo'])
    site.create(
        "books", {"book_id": "INTEGER PRIMARY KEY", "authors": "TEXT"}, list(enumerate(map(joiner.join, lists)))
    )
    with site.connect() as db:
        folder = db.plan().write(site.folder / "migrations")
        assert "between" in str(db.audit().findings)

    def is_cut_between_names():
        found = site.query(
            "SELECT book_id, author FROM book_authors JOIN authors USING (author_id) ORDER BY 1, position"
        )
        assert found == [(n, name) for n, own in enumerate(lists) for name in own]

    every_way(site, folder, is_cut_between_names)


@migrating
def test_the_columns_of_a_multiple_choice_become_rows(site):
    columns = {"form_id": "INTEGER PRIMARY KEY"} | {f"q5_{n}": "TEXT" for n in range(1, 6)}
    site.create(
        "forms", columns, [(n, *(each if each in ticked(n % 31) else None for each in OPTIONS)) for n in range(62)]
    )
    with site.connect() as db:
        plan = db.plan()
        assert [table["rows"] for role in ("child", "entity") for table in tables(plan, role)] == [160, 5]
        folder = plan.write(site.folder / "migrations")
    every_way(site, folder)
