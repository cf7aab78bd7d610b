"""Sound designs that resemble flaws."""

import itertools
import random

import pytest

with_keys = pytest.mark.not_on("spark", reason="Spark has no keys")


def severities(findings):
    return [finding.severity for finding in findings]


def test_numbered_columns_that_are_no_list(site, found):
    names = ["lat1", "lat2", "level1", "level2", "score1", "score2", "vitamin_a", "vitamin_b", "vitamin_c"]
    site.create("t", dict.fromkeys(names, "INTEGER"), [range(9)])
    assert [(f.columns, f.severity) for f in found("repeating-group")] == [(("score1", "score2"), "note")]


def test_words_that_are_values(site, found):
    """A surname, and one answer among the mixed values of an entity-attribute-value table."""
    rows = [(["Null", "Lee"][i % 2], str(i) if i % 2 else ["yes", "no", "none"][i % 3]) for i in range(300)]
    site.create("t", {"surname": "TEXT", "value": "TEXT"}, rows)
    assert not found("null-stand-in")


def test_a_dense_link_table_lacks_no_rows(site, found):
    pairs = [(f"t{tenant}", f"f{feature}") for tenant, feature in itertools.product(range(20), range(6))]
    site.create("enabled", {"tenant": "TEXT", "feature": "TEXT"}, pairs[2:])
    assert severities(found("missing-combination")) == ["note"]


def test_a_dimension_repeats_itself_on_purpose(site, found):
    chance = random.Random(0)
    rows = [(i, f"kind {kind}", f"family {kind // 4}") for i in range(200) for kind in [chance.randrange(20)]]
    for name in ("dim_product", "product"):
        site.create(name, {"id": "INTEGER", "kind": "TEXT", "family": "TEXT"}, rows)
    findings = found("transitive-dependency")
    assert [(str(f.table), f.severity) for f in findings] == [("product", "warning"), ("dim_product", "note")]


@with_keys
def test_a_hash_is_no_key(site, found):
    chance = random.Random(0)
    rows = [(i, f"{chance.getrandbits(128):032x}") for i in range(1, 60)]
    site.create("users", {"id": "INTEGER PRIMARY KEY", "password": "TEXT"}, rows)
    assert not found("undeclared-key")


@pytest.mark.parametrize(
    ("name", "odd", "usual_rows", "severity"),
    [
        ("mill {}", "elsewhere", 2, "note"),
        ("mill {}", "county nunber 0", 2, "warning"),
        ("mill {}", "elsewhere", 6, "note"),
    ],
    ids=["a namesake", "a slip", "a small namesake"],
)
def test_two_things_may_share_a_name(site, found, name, odd, usual_rows, severity):
    rows = [(name.format(n), f"county number {n % 50}") for n in range(150) for _ in range(usual_rows)]
    rows.append((name.format(0), odd))
    site.create("t", {"id": "INTEGER", "town": "TEXT", "county": "TEXT"}, [(n, *row) for n, row in enumerate(rows)])
    assert severities(found("near-dependency")) == [severity]


@pytest.mark.engines("sqlite", reason="the judgement is the same on every engine")
def test_two_customers_with_one_name_are_no_mistake(site, found):
    rows = [(n, n % 150, f"customer {n % 150 % 149}") for n in range(900) if n % 150 or n < 150]
    site.create("orders", {"id": "INTEGER", "customer_id": "INTEGER", "name": "TEXT"}, rows)
    assert not found("near-dependency")


@pytest.mark.engines("sqlite", reason="only SQLite mixes storage classes")
def test_a_mixture_that_the_schema_allows(site, found):
    site.run("CREATE TABLE t (a INT_OR_TEXT, b INT CHECK (typeof(b) IN ('integer', 'text')), c INT)")
    site.insert("t", [(1, 2, 3), ("x", "y", "z")])
    assert [(f.columns, f.severity) for f in found("mixed-storage")] == [(("c",), "warning"), (("a", "b"), "note")]


@with_keys
def test_part_of_a_declared_foreign_key_needs_no_other(site, found):
    site.run("CREATE TABLE tenant (tenant_id INTEGER PRIMARY KEY)")
    site.run("CREATE TABLE team (tenant_id INTEGER, team_no INTEGER, PRIMARY KEY (tenant_id, team_no))")
    site.run("CREATE TABLE task (tenant_id INTEGER, team_no INTEGER, FOREIGN KEY (tenant_id, team_no) REFERENCES team)")
    site.insert("tenant", [(n,) for n in range(5)])
    for table in ("team", "task"):
        site.insert(table, list(itertools.product(range(5), range(3))))
    assert [str(f.table) for f in found("undeclared-foreign-key")] == ["team"]


@pytest.mark.engines("sqlite", reason="the merging is the same on every engine")
@pytest.mark.parametrize(("children", "findings"), [(7, 7), (8, 1)])
def test_a_crowd_of_references_to_one_table_is_one_finding(site, found, children, findings):
    site.run("CREATE TABLE tenant (id INTEGER PRIMARY KEY)")
    site.insert("tenant", [(n,) for n in range(5)])
    for number in range(children):
        site.create(f"part{number}", {"tenant_id": "INTEGER"}, [(n % 5,) for n in range(20)])
    references = found("undeclared-foreign-key")
    assert (len(references), sum(1 + len(f.also_in) for f in references)) == (findings, children)


@with_keys
def test_two_children_of_one_parent_are_not_parent_and_child(site, found):
    site.run("CREATE TABLE run (run_id INTEGER PRIMARY KEY)")
    shared = "run_id INTEGER REFERENCES run (run_id), metric TEXT"
    site.run(f"CREATE TABLE latest ({shared}, PRIMARY KEY (run_id, metric))")
    site.run(f"CREATE TABLE history ({shared}, step INTEGER, PRIMARY KEY (run_id, metric, step))")
    site.insert("run", [(n,) for n in range(9)])
    site.insert("latest", list(itertools.product(range(9), "ab")))
    site.insert("history", list(itertools.product(range(9), "ab", range(3))))
    assert severities(found("undeclared-foreign-key")) == ["note"]


@with_keys
def test_a_first_word_alone_names_no_table_of_three(site, found):
    site.run("CREATE TABLE atomic_shell_notation (id INTEGER PRIMARY KEY)")
    site.insert("atomic_shell_notation", [(n,) for n in range(200)])
    site.create("element", {"id": "INTEGER", "atomic_number": "INTEGER"}, [(n, n + 1) for n in range(100)])
    assert not found("undeclared-foreign-key")
