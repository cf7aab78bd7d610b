"""The rules on dependencies. Their commands are run, and their splits compared with the planner's."""

import itertools
import random
import shlex
from pathlib import Path

import pytest

import unjoin

with_keys = pytest.mark.not_on("spark", reason="Spark has no keys")

VARIANTS = [
    (f"product {p}", f"size {(p + s) % 6}", f"colour {(2 * p + c) % 9}")
    for p in range(12)
    for s, c in itertools.product(range(2 + p % 3), range(3 + p % 2))
]
VARIANT = dict.fromkeys(["product", "size", "colour"], "TEXT")


@pytest.fixture
def run(site, cli):
    def run_command(finding):
        _, verb, _, *arguments = shlex.split(finding.command)  # a server's URL is shown without its password
        return cli(verb, site.target, *arguments, "--format", "json")

    return run_command


@with_keys
def test_transitive_dependency(site, found, run):
    site.load("shop")
    findings = found("transitive-dependency", "orders")
    [plan] = run(findings[0]).json["plans"]
    assert {"zip", "city"} in [set(finding.columns) for finding in findings]
    assert {f.columns[0] for f in findings} == {table["key"][0] for table in plan["tables"][1:]}


@with_keys
def test_tables_have_a_form_and_a_share_of_repetition(site):
    site.load("shop")
    with site.connect() as db:
        reviews = {str(review.table.name): review for review in db.audit().tables}
    assert {name: r.normal_form for name, r in reviews.items()} == {
        "orders": "2NF",
        "shipments": "2NF",
        "variants": "BCNF",
    }
    parts = sum(len(site.query(f"SELECT DISTINCT product, {other} FROM variants")) for other in ("size", "colour"))
    assert reviews["variants"].repetition == pytest.approx(1 - 2 * parts / (3 * len(site.rows("variants"))))
    assert reviews["shipments"].repetition > 0  # one typo does not hide its carriers


@with_keys
def test_partial_dependency(site, found):
    site.run("CREATE TABLE lines (order_id INTEGER, sku INTEGER, title TEXT, n INTEGER, PRIMARY KEY (order_id, sku))")
    chance = random.Random(0)
    site.insert(
        "lines", [(o, s, f"t{s}", chance.randint(1, 5)) for o in range(30) for s in chance.sample(range(15), 3)]
    )
    assert [finding.dependency for finding in found("partial-dependency")] == ["sku -> title"]


@with_keys
def test_key_part_dependency(site, found):
    site.run("CREATE TABLE lessons (student INTEGER, subject TEXT, tutor TEXT, PRIMARY KEY (student, subject))")
    chance = random.Random(0)
    rows = [(s, f"s{t}", f"t{t}-{chance.randint(1, 3)}") for s in range(50) for t in chance.sample(range(6), 3)]
    site.insert("lessons", rows)
    [finding] = found("key-part-dependency")
    assert (finding.dependency, finding.severity, finding.command) == ("tutor -> subject", "note", None)
    assert "a declared key" in finding.remedy


def test_multivalued_dependency(site, found):
    site.create("variants", VARIANT, VARIANTS)
    assert [finding.dependency for finding in found("multivalued-dependency")] == ["product ->> size | colour"]


@with_keys
def test_hidden_mvd(site, found, run):
    site.run("CREATE TABLE variants (id INTEGER PRIMARY KEY, product TEXT, size TEXT, colour TEXT)")
    site.insert("variants", [(number, *row) for number, row in enumerate(VARIANTS)])
    [finding] = found("hidden-mvd")
    assert finding.dependency == "product ->> size | colour"
    assert len(run(finding).json["plans"][0]["tables"]) == 2


def test_missing_combination(site, found, run):
    site.create("variants", VARIANT, VARIANTS[1:])
    [finding] = found("missing-combination")
    assert [tuple(example.values()) for example in finding.examples] == VARIANTS[:1]
    assert run(finding).json["missing_rows"] == 1
    site.run(finding.choices[0].steps[0].text)
    assert sorted(site.rows("variants")) == sorted(VARIANTS)


@with_keys
def test_near_dependency(site, found, run, monkeypatch):
    site.load("shop")
    [finding] = found("near-dependency")
    assert finding.dependency == "carrier_code -> carrier_name"
    assert finding.rows == finding.examples[1]["rows"] == 1
    monkeypatch.chdir(site.folder)
    site.run(Path(run(finding).json["output"]).read_text())
    assert not found("near-dependency")


def test_a_customer_with_two_addresses():
    with unjoin.connect(Path(__file__).parent / "cases" / "dirty_orders.csv") as db:
        [finding] = (each for each in db.audit().findings if each.rule == "near-dependency")
    assert (finding.severity, finding.dependency) == ("warning", "customer_id -> customer_address")
    assert [tuple(row.values()) for row in finding.examples] == [(3, "84 Ash Row", 9), (3, "77 New Street", 3)]


@pytest.mark.engines("sqlite", reason="the judgement is the same on every engine")
def test_customers_who_share_a_postal_code_are_not_one(data, site, found):
    site.run(f"""
        ATTACH '{data / "databases/northwind.sqlite"}' AS old;
        CREATE TABLE sales AS SELECT
          OrderID, ProductID, o.CustomerID, ShipName, ShipAddress, ShipCity, CompanyName AS CustomerCompanyName,
          City AS CustomerCity, PostalCode AS CustomerPostalCode, Country AS CustomerCountry, Quantity
        FROM old."Order Details" JOIN old.Orders AS o USING (OrderID) JOIN old.Customers USING (CustomerID);
        DETACH old;
    """)
    warned = [(each.dependency, each.rows) for each in found("near-dependency") if each.severity == "warning"]
    assert warned == [("CustomerID -> ShipName", 3)]


@with_keys
def test_undeclared_key(site, found, mend):
    site.run("CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT NOT NULL, height DOUBLE)")
    site.insert("users", [(i, f"u{i}@example.org", 150 + i / 7) for i in range(200)])
    [finding] = found("undeclared-key")
    assert finding.columns == ("email",)
    mend(finding)
    assert not found("undeclared-key")


@with_keys
def test_undeclared_foreign_key(site, found):
    site.run("CREATE TABLE teams (id INTEGER PRIMARY KEY)")
    site.insert("teams", [(i,) for i in range(20)])
    site.create("players", {"team_id": "INTEGER", "age": "INTEGER"}, [(i % 20, i % 17) for i in range(60)])
    [finding] = found("undeclared-foreign-key")
    assert (str(finding.table), finding.columns, finding.related) == ("players", ("team_id",), "teams")
    site.insert("players", [(99, 1)])
    [finding] = found("undeclared-foreign-key")
    assert site.query(finding.sql) == [(99, 1)]


@with_keys
def test_rejected_dependencies_are_not_reported(site, tmp_path):
    site.load("shop")
    config = tmp_path / "steering.toml"
    config.write_text("""
        skip = ["variants"]
        tables.orders.reject = ["zip -> city"]
        tables.shipments.reject = ["carrier_code -> carrier_name"]
    """)
    with site.connect() as db:
        audit, plan = db.audit(config=config), db.plan(config=config)
    planned = [str(step.dependency) for design in plan.designs.split for step in design.splits]
    assert [finding.dependency for finding in audit.findings if finding.dependency] == planned
    assert len(planned) == 1
    assert str(config) in audit.findings[0].command
    assert audit.tables[-1].normal_form is None


def test_what_cannot_be_migrated_is_reported_with_the_reason(site, found):
    site.create("variants", VARIANT, VARIANTS)
    site.run("CREATE VIEW shown AS SELECT * FROM variants")
    assert [str(finding.table) for finding in found("multivalued-dependency")] == ["variants"]
    [finding] = found("multivalued-dependency", "shown")
    assert (finding.command, "view" in finding.remedy) == (None, True)


def test_overlapping_keys_leave_a_table_in_third_normal_form(site, found):
    chance = random.Random(0)
    tutors = {subject: [f"t{chance.getrandbits(20)}" for _ in range(4)] for subject in ("art", "law", "maths", "music")}
    rows = [(f"s{i}", s, chance.choice(tutors[s])) for i in range(200) for s in chance.sample(list(tutors), 2)]
    site.create("t", dict.fromkeys(["student", "subject", "tutor"], "TEXT"), rows)
    assert [finding.dependency for finding in found("key-part-dependency")] == ["tutor -> subject"]


def test_a_missing_combination_shows_behind_a_surrogate(site, found, run):
    site.create("t", {"id": "INTEGER"} | VARIANT, [(i, *row) for i, row in enumerate(VARIANTS[1:], 1)])
    [finding] = found("missing-combination")
    assert (finding.rows, run(finding).json["missing_rows"]) == (1, 1)
