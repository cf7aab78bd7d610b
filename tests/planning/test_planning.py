"""Plans of the fixtures, and each way of steering them."""

import io
from collections import Counter

import pytest

from unjoin import UnjoinError
from unjoin.documents import document
from unjoin.planning import BrokenAssumption
from unjoin.planning.config import load_steering

files = pytest.mark.engines("sqlite", "duckdb", reason="normalize copies a file")
one_engine = pytest.mark.engines("sqlite", reason="no engine plays a part in it")
CUSTOMER = {"customer_id", "customer_name", "email", "zip"}


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def designs(site, *tables, **options):
    with site.connect() as db:
        return [each.design for each in db.plan(*tables, **options).plans]


def parts(site, *tables, **options):
    return {part.name: part for design in designs(site, *tables, **options) for part in design.decomposition.parts}


def layout(site, *tables, **options):
    return {name: set(part.columns) for name, part in parts(site, *tables, **options).items()}


def normalized(site, *tables, **options):
    with site.connect() as db:
        db.normalize(site.path.with_stem("new"), *tables, **options)
    return site.sibling("new")


def test_the_garden_with_the_names_of_the_notes(site, cli):
    site.load("garden")
    result = cli(
        "plan", site.target, "garden", "--name", "Where=location", "--name", "Flowers=colour", "--format", "json"
    )
    assert {
        table["name"]: (set(table["columns"]), set(table["key"])) for table in result.json["plans"][0]["tables"]
    } == {
        "Where": ({"plant", "location"}, {"plant", "location"}),
        "Flowers": ({"plant", "colour", "scent"}, {"plant", "colour", "scent"}),
    }
    assert "narcissus" not in result.out


@pytest.mark.parametrize(
    ("table", "rows"),
    [
        ("garden", {"plant_location": 5, "plant_colour_scent": 5}),
        ("garden_8", {"plant_location": 4, "plant_colour": 4}),
        ("garden_10", {"plant_location": 5, "plant_colour": 4}),
    ],
)
def test_the_garden_by_default(site, table, rows):
    site.load("garden")
    assert {name: part.rows for name, part in parts(site, table).items()} == rows


@files
def test_where_and_flowers_join_to_the_garden(site):
    site.load("garden")
    new = normalized(site, "garden", names={"Where": "plant_location", "Flowers": ["colour", "scent"]})
    joined = new.query('SELECT location, plant, colour, scent FROM "Where" NATURAL JOIN "Flowers"')
    assert sorted(joined) == sorted(site.rows("garden")) == sorted(new.rows("garden"))


@files
def test_a_normalized_database_needs_nothing(site, cli):
    site.load("shop")
    assert cli("normalize", site.target, "-o", site.path.with_stem("new")).status == 0
    new = site.sibling("new")
    assert sorted(new.rows("orders")) == sorted(site.rows("orders"))
    assert cli("plan", new.target, "--format", "json").json["plans"] == []
    assert cli("plan", new.target, "orders").refused("is a view")
    assert cli("normalize", site.target, "-o", new.target).refused("--force")
    assert cli("normalize", site.target, "-o", new.target, "--force").status == 0


@one_engine
def test_the_report_fits_and_holds_no_values(site, cli, tmp_path):
    site.load("shop")
    out = cli("plan", site.path.name, "-o", "migrations").out
    assert max(map(len, out.splitlines())) <= 80
    assert all(words in out for words in ("zip -> city", "rows become", "will refuse", "orders_by_date", "Wrote"))
    written = [path.read_text() for path in (tmp_path / "migrations").glob("0001_*/*")]
    values = {value for row in site.query("SELECT customer_name, city FROM orders") for value in row}
    assert len(written) == 5 and not any(value in text for value in values for text in (out, *written))


@one_engine
def test_reject_together_skip_and_form(site):
    site.load("shop")
    assert layout(site, "orders")["customers"] == CUSTOMER
    assert layout(site, "orders", reject="zip -> city")["customers"] == CUSTOMER | {"city"}
    assert layout(site, together=["orders: email, city"])["customers"] == CUSTOMER | {"city"}
    assert [str(design.source.name) for design in designs(site, skip="orders", exact=True, only="split")] == [
        "variants"
    ]
    assert [str(design.source.name) for design in designs(site, form="bcnf", only="split")] == ["orders", "shipments"]


@files
def test_surrogate_keys_on_request(site):
    site.load("shop")
    assert parts(site, "orders", keys="surrogate")["zips"].surrogate == "zip_id"
    assert sorted(normalized(site, "orders", keys="surrogate").rows("orders")) == sorted(site.rows("orders"))


@one_engine
@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--assume", "zip -> city"], "3 tables are in play"),
        (["orders", "--assume", "zipp -> city"], 'did you mean "zip"'),
        (["orders", "--assume", "zip -> city", "--reject", "zip -> city"], "both assumed and rejected"),
        (["--skip", "ordrs"], 'did you mean "orders"'),
        (["orders", "--name", "variants=zip"], "is taken"),
        (["orders", "--name", "x=city,product"], "no new table holds"),
        (["variants", "--name", "x=product"], "each hold"),
        (["--form", "6nf"], "3nf, bcnf, 4nf or 5nf"),
        (["--config", "absent.toml"], "check the path"),
    ],
)
def test_bad_steering_is_refused(site, cli, flags, words):
    site.load("shop")
    assert cli("plan", site.target, *flags).refused(words)


@pytest.mark.not_on("spark", reason="Spark has no UPDATE")
def test_a_broken_assumption_is_refused_and_its_repair_leaves_ties(site, cli, tmp_path):
    rows = [("A", "Avon"), ("A", "Avon"), ("A", "Avno"), ("B", "Bath"), ("B", "Bude"), (None, "x"), (None, "x")]
    site.create("t", {"zip": "TEXT", "city": "TEXT"}, [*rows, (None, None)])
    with pytest.raises(BrokenAssumption) as caught:
        designs(site, assume="zip -> city")
    assert caught.value.results[0].conflicting_rows == 8
    result = cli("plan", site.target, "--assume", "zip -> city", "--repair", "repair.sql")
    assert result.refused("repair.sql") and "Avno" in result.out
    script = (tmp_path / "repair.sql").read_text()
    assert "Avon" not in script and ("A", "Avno") in site.rows("t")
    site.run(script)
    assert Counter(site.rows("t")) == Counter([("A", "Avon")] * 3 + rows[3:] + [(None, None)])


@files
def test_duplicates_go_only_on_request(site, cli):
    site.load("garden")
    site.run("INSERT INTO garden SELECT * FROM garden WHERE location = 'right'")
    assert "--drop-duplicates" in cli("plan", site.target, "garden").out
    assert designs(site, "garden", without="key") == []
    assert "2 rows" in designs(site, "garden", drop_duplicates=True)[0].losses[0]
    assert sorted(normalized(site, "garden", drop_duplicates=True).rows("garden")) == sorted(set(site.rows("garden")))


@files
def test_a_surrogate_goes_only_on_request(site, cli):
    site.load("garden")
    site.run("CREATE TABLE beds (id INTEGER PRIMARY KEY, location TEXT, plant TEXT, colour TEXT, scent TEXT)")
    site.run("INSERT INTO beds SELECT row_number() OVER (), * FROM garden")
    assert "--drop-surrogate" in cli("plan", site.target, "beds").out
    assert "revert cannot" in " ".join(cli("plan", site.target, "beds", "--drop-surrogate").out.split())
    new = normalized(site, "beds", drop_surrogate=True)
    assert sorted(new.query("SELECT location, plant, colour, scent FROM beds")) == sorted(site.rows("garden"))


ADDRESS = ["street, city -> zip", "zip -> city"]


def test_design_without_data(site):
    site.create("address", dict.fromkeys(["street", "city", "zip"], "TEXT"))
    assert designs(site) == designs(site, assume=ADDRESS, form="3nf") == []
    [design] = designs(site, assume=ADDRESS)
    assert [set(part.columns) for part in design.decomposition.parts] == [{"street", "zip"}, {"zip", "city"}]
    [lost] = design.unenforced
    site.insert("address", [("High St", "Bath", "1"), ("High St", "Bath", "2")])
    assert str(lost.dependency) == ADDRESS[0] and len(site.query(lost.sql.rstrip(";"))) == 2


@files
def test_third_normal_form_keeps_both_determinants_of_a_column(site):
    rows = [(a, b, a % 2) for a in range(6) for b in range(6) if a % 2 == b % 2 and a != b]
    site.create("t", dict.fromkeys("abc", "INTEGER"), rows)
    options = {"assume": ["a -> c", "b -> c"], "form": "3nf", "without": "key"}
    assert sorted(map(sorted, layout(site, **options).values())) == [["a", "b"], ["a", "c"], ["b", "c"]]
    assert designs(site, **options)[0].unenforced == ()
    assert sorted(normalized(site, **options).rows("t")) == sorted(rows)


def sales(site, table="sales", columns=("sale_id", "customer_id", "customer_name"), unknown=()):
    rows = [(i, i % 8, f"name {i % 8}") for i in range(80)] + [(80 + i, *row) for i, row in enumerate(unknown)]
    site.create(table, dict(zip(columns, ["INTEGER", "INTEGER", "TEXT"], strict=True)), rows)


@one_engine
@pytest.mark.parametrize(
    ("table", "columns", "names"),
    [
        ("flat", ("sale_id", "customer_id", "customer_name"), {"sale", "customer"}),
        ("Invoice", ("InvoiceId", "SalesRepID", "SalesRepName"), {"InvoiceRecord", "SalesRep"}),
        ("ORDER_LINES", ("ID", "CATEGORY_CODE", "LABEL"), {"ORDER_LINE_RECORDS", "CATEGORIES"}),
        ("customer_sale", ("sale_id", "customer_id", "customer_name"), {"sale", "customer"}),
        ("line", ("line_id", "order_no", "status"), {"line_records", "orders"}),
        ("orders", ("row", "order_id", "status"), {"order_lines", "order_records"}),
        ("raw_visit_2024", ("id", "doctor_id", "doctor_name"), {"visit", "doctor"}),
        ("pupil_export", ("mark_id", "id", "name"), {"mark", "pupil"}),
        ("flat", ("sale_id", "sent_by", "couriers_phone"), {"sale", "courier"}),
    ],
)
def test_names_follow_the_database(site, table, columns, names):
    sales(site, table, columns)
    assert set(parts(site, assume=f"{columns[1]} -> {columns[2]}")) == names


@one_engine
@pytest.mark.parametrize(("table", "main"), [("sheet", "pupil_course"), ("marks", "mark_records")])
def test_rows_that_nothing_names_are_called_after_what_they_link(site, table, main):
    columns = dict.fromkeys(["row", "pupil_id", "pupil_name", "course_id", "course_name"], "TEXT")
    site.create(table, columns, [(f"{i}", f"{i % 8}", f"p{i % 8}", f"{i % 7}", f"c{i % 7}") for i in range(150)])
    assert main in parts(site, assume=["pupil_id -> pupil_name", "course_id -> course_name"])


@one_engine
def test_names_avoid_every_object_and_fit_every_engine(site):
    sales(site, "flat")
    sales(site, "x" * 70, ("x" * 70 + "_id", "é" * 70 + "_id", "other_name"))
    site.run("CREATE VIEW Customer AS SELECT 1; CREATE INDEX flat_customer ON flat (sale_id)")
    names = set(parts(site))
    assert len(names) == 4 and "flat_customer_2" in names and all(len(name.encode()) <= 63 for name in names)


@files
@pytest.mark.parametrize(
    ("unknown", "optional", "surrogate"), [((None, None), True, None), ((None, "x"), False, "customer_key")]
)
def test_null_keys(site, unknown, optional, surrogate):
    sales(site, "flat", unknown=[unknown])
    customer = parts(site)["customer"]
    assert (customer.optional, customer.surrogate, customer.rows) == (optional, surrogate, 9 - optional)
    assert Counter(normalized(site).rows("flat")) == Counter(site.rows("flat"))


@files
@pytest.mark.parametrize(("third", "is_reused"), [("name 3", True), ("Name 3", False)])
def test_an_existing_entity_is_reused_if_every_value_matches(site, third, is_reused):
    sales(site)
    site.run("CREATE TABLE customers (id INTEGER PRIMARY KEY, phone TEXT, full_name TEXT)")
    site.insert("customers", [(i, f"0{i}", third if i == 3 else f"name {i}") for i in range(10)])
    existing = [part.existing.columns for part in parts(site, reuse="customers").values() if part.existing]
    assert existing == ([("id", "full_name")] if is_reused else [])
    assert sorted(normalized(site, reuse="customers").rows("sales")) == sorted(site.rows("sales"))


def rides(site, respelt, docks=20):
    """Each ride repeats its dock's name. The table of docks spells some of the names otherwise."""
    site.run("CREATE TABLE dock (id INTEGER PRIMARY KEY, name TEXT)")
    site.insert("dock", [(i, f"Quai {i}" if i < respelt else f"Quay {i}") for i in range(docks)])
    site.run("CREATE TABLE rides (id INTEGER PRIMARY KEY, start_dock_id INTEGER, place TEXT)")
    site.insert("rides", [(i, i % 20, f"Quay {i % 20}") for i in range(200)])


@files
def test_a_table_that_differs_for_a_few_keys_gets_no_twin(site):
    rides(site, respelt=2)
    with site.connect() as db:
        plan, findings = db.plan("rides"), db.audit("rides").findings
    [rides_only] = (each for each in document(plan)["plans"])
    assert [table["name"] for table in rides_only["tables"]] == ["rides"]
    assert [change["kind"] for change in rides_only["changes"]] == ["link"]
    [finding] = (each for each in findings if each.rule == "transitive-dependency")
    assert finding.remedy.endswith("A plan leaves them here, since dock has other values for 2 keys.")
    assert finding.command is None


@one_engine
@pytest.mark.parametrize(("respelt", "docks"), [(8, 20), (0, 19)], ids=["many differ", "a key is absent"])
def test_a_table_that_is_not_the_entitys_does_not_stop_it(site, respelt, docks):
    rides(site, respelt, docks)
    assert {"start_dock_id", "place"} in layout(site, "rides").values()


@files
def test_a_table_that_the_plan_only_retypes_gets_no_twin(site):
    rides(site, respelt=0)
    site.run("ALTER TABLE dock ADD COLUMN opened TEXT; UPDATE dock SET opened = '8/' || (id + 10) || '/2013'")
    with site.connect() as db:
        plans = document(db.plan())["plans"]
    changes = {plan["source"]: [change["kind"] for change in plan["changes"]] for plan in plans}
    assert changes == {"dock": ["retype"], "rides": ["link"]}
    new = normalized(site)
    assert all(sorted(new.rows(table)) == sorted(site.rows(table)) for table in ("dock", "rides"))


@one_engine
def test_a_key_may_have_its_tables_name_run_into_it(site):
    rides(site, respelt=0)
    site.run("ALTER TABLE dock RENAME TO station; ALTER TABLE rides RENAME COLUMN start_dock_id TO startstationid")
    assert parts(site, "rides", reuse="station")["station"].existing.columns == ("id", "name")


@files
def test_two_tables_share_an_identical_entity(site):
    for table in ("refunds", "quotes", "visits"):
        sales(site, table)
    site.run("UPDATE visits SET customer_name = 'other' WHERE customer_id = 1")
    entities = [(part.name, bool(part.existing)) for design in designs(site) for part in design.decomposition.parts[1:]]
    assert entities == [("customers", False), ("customers", True), ("visit_customers", False)]
    new = normalized(site)
    assert all(sorted(new.rows(table)) == sorted(site.rows(table)) for table in ("refunds", "quotes", "visits"))


@one_engine
def test_an_interview_is_saved_and_steers_the_next_plan(site, cli, monkeypatch, tmp_path):
    site.load("shop")
    (tmp_path / "unjoin.toml").write_text("# Ours.\n")
    monkeypatch.setattr("sys.stdin", io.StringIO("what\ny\nn\nvariants\npurchases\nclients\ns\ns\n"))
    first = cli("plan", site.target, "--interactive", "--format", "json")
    assert "is taken" in first.err
    assert [table["name"] for table in first.json["plans"][0]["tables"]] == ["purchases", "clients"]
    assert load_steering(tmp_path / "unjoin.toml").skip == ("shipments", "variants")
    assert "# Ours." in (tmp_path / "unjoin.toml").read_text()
    assert cli("plan", site.target, "--format", "json").out == first.out
    assert len(cli("plan", site.target, "--no-config", "--format", "json").json["plans"]) == 3


@one_engine
def test_a_mistyped_keyword_is_refused(site):
    with pytest.raises(UnjoinError, match='no option "asume"'):
        designs(site, asume="a -> b")


@files
def test_strict_moves_constants_out_and_keeps_the_declared_key(site):
    site.run("CREATE TABLE t (id INTEGER PRIMARY KEY, country TEXT); INSERT INTO t VALUES (1, 'uk'), (2, 'uk')")
    assert layout(site, strict=True) == {"t_record": {"id"}, "constant": {"country"}}
    new = normalized(site, strict=True)
    assert sorted(new.rows("t")) == sorted(site.rows("t"))
    assert designs(new, strict=True) == []


@one_engine
def test_strict_names_the_duplicates_in_its_way(site, cli):
    site.load("garden")
    site.run("INSERT INTO garden SELECT * FROM garden WHERE location = 'right'")
    out = cli("plan", site.target, "garden", "--strict").out
    assert "2 duplicate rows" in out and "is in 4NF" not in out


@one_engine
def test_keys_can_be_assumed_and_rejected(site):
    sales(site, "flat")
    assert parts(site)["sale"].key == ("sale_id",)
    assert parts(site, reject="key(sale_id)")["flat_record"].key == ("id",)
    assert parts(site, assume="key(sale_id, customer_id)")["sale_customer"].key == ("sale_id", "customer_id")


@one_engine
def test_accepting_every_proposed_split_changes_nothing(site):
    site.load("shop")
    [proposed] = designs(site, "orders")
    [accepted] = designs(site, "orders", assume=[step.dependency for step in proposed.splits])
    assert accepted.decomposition == proposed.decomposition and all(step.assumed for step in accepted.splits)


@files
@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_chain_of_existing_tables_is_reused_unless_an_index_needs_a_home(site, is_indexed):
    site.load("shop")
    site.run("""
        CREATE TABLE towns (zip TEXT PRIMARY KEY, town TEXT);
        INSERT INTO towns SELECT DISTINCT zip, city FROM orders;
        CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, email TEXT, zip TEXT);
        INSERT INTO customers SELECT DISTINCT customer_id, customer_name, email, zip FROM orders;
    """)
    if is_indexed:
        site.run("CREATE INDEX by_name ON orders (customer_name)")
    asked = {"reuse": ["towns", "customers"]}
    reused = {name for name, part in parts(site, "orders", **asked).items() if part.existing}
    assert reused == ({"towns"} if is_indexed else {"towns", "customers"})
    assert sorted(normalized(site, "orders", **asked).rows("orders")) == sorted(site.rows("orders"))


@one_engine
def test_steering_that_could_have_no_effect_is_refused(site, cli, tmp_path):
    site.load("shop")
    assert cli("plan", site.target, "variants", "--reject", "orders: zip -> city").refused(
        "orders", "not being planned"
    )
    assert cli("plan", site.target, "orders", "--name", "sqlite_zip=zip").refused("reserved")
    (tmp_path / "unjoin.toml").write_text('[tables.orders]\nreject = "zip -> city"\n')
    assert cli("plan", site.target, "variants").status == 0


@one_engine
def test_what_all_tables_share_is_said_once(site, cli):
    site.load("garden")
    for command in (["plan"], ["normalize", "-o", "new.db"]):
        out = " ".join(cli(*command, site.target).out.split())
        assert out.count("read-only view") == 1 and "garden, garden_10 and garden_8" in out


@one_engine
def test_a_key_that_names_nothing_leaves_it_to_the_label(site):
    columns = {"orderkey": "INTEGER", "linenumber": "INTEGER", "id": "INTEGER", "city_name": "TEXT", "size": "INTEGER"}
    site.create("flat", columns)
    assumed = ["key(orderkey, linenumber)", "id -> city_name, size"]
    assert set(parts(site, assume=assumed)) == {"order_line", "city"}


@one_engine
def test_a_split_counts_no_row_for_null_references(site):
    rows = [(i, *([(1, "a"), (2, "b"), (None, None)][i % 3])) for i in range(30)]
    site.create("t", {"id": "INTEGER", "owner": "INTEGER", "email": "TEXT"}, rows)
    [design] = designs(site, assume="owner -> email")
    assert [piece.rows for piece in design.splits[0].after] == [30, 2]


@pytest.mark.engines("sqlite", reason="the trigger is in SQLite's syntax")
def test_a_trigger_that_holds_columns_back_is_named(site, cli):
    site.load("shop")
    site.run("CREATE TRIGGER moved AFTER UPDATE OF city ON orders BEGIN SELECT NEW.city; END")
    assert "trigger moved needs order_id and city together" in " ".join(cli("plan", site.target, "orders").out.split())


@one_engine
def test_a_date_in_a_declared_key_gets_no_table_for_its_year(site):
    site.run("CREATE TABLE sales (shop INTEGER, sold_on TEXT, sale_year INTEGER, PRIMARY KEY (shop, sold_on))")
    days = [(f"{2000 + n % 9}-03-{1 + n % 28:02}", 2000 + n % 9) for n in range(60)]
    site.insert("sales", [(shop, *day) for n, day in enumerate(days) for shop in range(n % 7, n % 7 + 4)])
    with site.connect() as db:
        assert not db.plan(only="split").plans
