"""Exit status, baselines, ignores, report files, and tables that cannot be read."""

import gc
import json
import stat
import weakref
from pathlib import Path

import pytest

from tests.sites import SqliteSite
from unjoin.audit import review
from unjoin.audit.rules import RULES


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site = SqliteSite(tmp_path)
    site.load("shop")
    return site


@pytest.fixture
def audit(shop, cli):
    return lambda *options: cli("audit", shop.target, "--format", "json", *options)


def rules(outcome):
    return {(finding["table"], finding["rule"]) for finding in outcome.json["findings"]}


def test_fail_on(shop, audit):
    assert [audit("--fail-on", level).status for level in ("never", "error", "warning", "note")] == [0, 0, 1, 1]
    shop.run("CREATE TABLE lost (id INTEGER PRIMARY KEY REFERENCES gone)")
    outcome = audit("--fail-on", "error")
    assert (outcome.status, outcome.json["findings"][0]["rule"]) == (1, "broken-foreign-key")


def test_only_new_findings_fail(shop, audit):
    shop.create("notes", {"a": "TEXT", "b": "TEXT"}, [("N/A", "x"), ("y", "z")])
    assert audit("--write-baseline", "known.json").status == 0
    shop.run("INSERT INTO notes VALUES ('N/A', 'w')")
    outcome = audit("--baseline", "known.json", "--fail-on", "note")
    assert (outcome.status, outcome.json["findings"], outcome.json["fixed"]) == (0, [], 0)
    shop.run("UPDATE notes SET b = 'N/A' WHERE b = 'z'; DELETE FROM variants")
    outcome = audit("--baseline", "known.json")
    assert [(f["rule"], f["columns"]) for f in outcome.json["findings"]] == [("null-stand-in", ["b"])]
    assert (outcome.status, outcome.json["fixed"], outcome.json["unchecked"]) == (1, 0, 1)
    shop.run("UPDATE notes SET a = NULL WHERE a = 'N/A'")
    assert audit("--baseline", "known.json").json["fixed"] == 1


@pytest.mark.parametrize("rows", [0, 3])
def test_too_few_rows_fix_nothing_but_a_change_of_schema_does(shop, audit, cli, rows):
    shop.run("CREATE INDEX twice ON orders (order_id)")
    audit("--write-baseline", "known.json")
    recorded = Path("known.json").read_text()
    for table in ("shipments", "variants", "orders"):
        shop.run(f"DELETE FROM {table} WHERE rowid NOT IN (SELECT rowid FROM {table} LIMIT {rows})")
    result = audit("--baseline", "known.json").json
    assert (result["fixed"], result["known"] + result["unchecked"]) == (0, len(json.loads(recorded)["baseline"]))
    assert "not checked for lack of rows" in " ".join(cli("audit", shop.target, "--baseline", "known.json").out.split())
    Path("again.json").write_text(recorded)
    audit("--write-baseline", "again.json")
    assert audit("--baseline", "again.json").json["unchecked"] == result["unchecked"] > 2
    shop.run("DROP INDEX twice; ALTER TABLE orders DROP COLUMN city")
    assert audit("--baseline", "known.json").json["fixed"] == 3


def test_a_finding_that_worsens_is_new(shop, audit):
    shop.run("CREATE TABLE codes (code TEXT PRIMARY KEY)")
    audit("--write-baseline", "known.json")
    shop.run("INSERT INTO codes VALUES (NULL)")
    assert rules(audit("--baseline", "known.json")) == {("codes", "nullable-key")}


def test_recording_one_table_keeps_the_entries_of_others(audit):
    audit("--write-baseline", "known.json")
    whole = Path("known.json").read_text()
    audit("variants", "--write-baseline", "known.json")
    assert Path("known.json").read_text() == whole


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("{", "not JSON; check the path"),
        ("[]", "not an audit baseline"),
        (json.dumps({"format": 1, "findings": []}), "not an audit baseline"),
        (json.dumps({"format": 2}), "upgrade unjoin"),
        (json.dumps({"format": 1, "baseline": [{"rule": 3}]}), "damaged entry"),
        (json.dumps({"format": 1, "baseline": 3}), "damaged entry"),
    ],
)
def test_a_bad_baseline_is_refused_and_kept(audit, content, words):
    Path("known.json").write_text(content)
    assert audit("--baseline", "known.json").refused(words)
    assert audit("variants", "--write-baseline", "known.json").refused("known.json")
    assert Path("known.json").read_text() == content


def test_ignores(shop, audit):
    shop.create("tmp_[1]", {"a": "TEXT", "b": "TEXT"}, [("N/A", "N/A"), ("y", "z")])
    everything = rules(audit())
    Path("unjoin.toml").write_text("""
        [[audit.ignore]]
        rule = "transitive-dependency"
        [[audit.ignore]]
        table = "VARIANTS"
        [[audit.ignore]]
        table = "*_[1]"
        column = "a"
    """)
    outcome = audit()
    assert not {rule for table, rule in rules(outcome) if table == "variants" or rule == "transitive-dependency"}
    assert [f["columns"] for f in outcome.json["findings"] if f["rule"] == "null-stand-in"] == [["b"]]
    assert outcome.json["ignored"] >= 4
    assert rules(audit("--no-config")) == everything
    Path("unjoin.toml").write_text('[[audit.ignore]]\nrule = "orphans-rows"')
    assert audit().refused('did you mean "orphan-rows"')


def test_a_convention_is_reported_once(shop, audit):
    for name in "abc":
        shop.create(name, {"id": "INTEGER PRIMARY KEY", "tenant": "INTEGER"}, [(i, 1) for i in range(30)])
    [finding] = [f for f in audit().json["findings"] if f["rule"] == "constant-column"]
    assert (finding["table"], finding["also_in"]) == ("a", ["b", "c"])


def test_a_report_is_as_private_as_its_database(shop, cli):
    shop.path.chmod(0o600)
    assert cli("audit", shop.target, "-o", "report.md").status == 1
    assert Path("report.md").read_text().startswith("# Audit of")
    assert stat.S_IMODE(Path("report.md").stat().st_mode) == 0o600


def test_a_report_replaces_no_database(shop, audit):
    other = shop.sibling("other")
    before = shop.path.read_bytes(), other.path.read_bytes()
    assert audit("-o", shop.path.name).refused("own files")
    assert audit("-o", other.target).refused("not a report")
    assert audit("-o", "absent/report.json").refused("does not exist")
    assert (shop.path.read_bytes(), other.path.read_bytes()) == before


def test_unreadable_tables_are_skipped(shop, audit):
    with shop.driver() as connection:
        connection.create_function("own", 1, str, deterministic=True)
        connection.executescript("""
            CREATE VIEW sorted AS SELECT own(city) FROM orders;
            CREATE TABLE derived (a TEXT, b TEXT AS (own(a))); INSERT INTO derived VALUES ('x');
            CREATE VIRTUAL TABLE search USING fts5(body); INSERT INTO search VALUES ('a, b');
            PRAGMA writable_schema = ON;
            INSERT INTO sqlite_master VALUES ('table', 'odd', 'odd', 0, 'CREATE VIRTUAL TABLE odd USING absent(x)');
        """)
    result = audit().json
    reasons = {skipped["table"]: skipped["reason"] for skipped in result["skipped"]}
    assert list(reasons) == ["derived", "odd", "sorted"]
    assert "own" in reasons["sorted"]
    assert "absent" in reasons["odd"]
    assert [table["table"] for table in result["tables"]] == ["orders", "shipments", "variants"]


def test_an_application_collation_stops_nothing(shop, audit):
    with shop.driver() as connection:
        connection.create_collation("own", lambda left, right: (left > right) - (left < right))
        connection.executescript("""
            CREATE TABLE towns (zip TEXT COLLATE own PRIMARY KEY, city TEXT);
            INSERT INTO towns SELECT DISTINCT zip, city FROM orders;
            CREATE TABLE visits (id INTEGER PRIMARY KEY, zip TEXT COLLATE own REFERENCES towns, city TEXT);
            INSERT INTO visits SELECT order_id, zip, city FROM orders;
        """)
    outcome = audit()
    assert rules(outcome) >= {("visits", "orphan-rows"), ("variants", "multivalued-dependency")}
    assert "error" not in {finding["severity"] for finding in outcome.json["findings"]}


def test_a_baseline_outlives_growth_and_partial_cures(shop, audit):
    shop.run("""
        CREATE TABLE log (entry_id INTEGER, order_id INTEGER REFERENCES orders);
        INSERT INTO log SELECT 1, min(order_id) FROM orders; INSERT INTO log SELECT * FROM log;
    """)
    audit("--write-baseline", "known.json")
    shop.run("DELETE FROM log WHERE rowid = 2")
    [(order,)] = shop.query("SELECT order_id FROM log")
    shop.insert("log", [(number, order) for number in range(2, 1200)])
    assert rules(audit("--no-config")) >= {("log", "no-primary-key"), ("log", "unindexed-foreign-key")}
    assert audit("--baseline", "known.json").status == 0


def test_one_table_is_in_memory_at_a_time(shop, monkeypatch):
    read, earlier = review.relation_of, []

    def watched(*arguments):
        gc.collect()
        assert not any(reference() for reference in earlier)
        relation = read(*arguments)
        earlier.append(weakref.ref(relation))
        return relation

    monkeypatch.setattr(review, "relation_of", watched)
    with shop.connect() as db:
        assert len(db.audit().tables) == len(earlier) == 3


def test_the_rules_can_be_listed(cli):
    assert [rule["rule"] for rule in cli("audit", "--explain", "all", "--format", "json").json["rules"]] == [*RULES]
