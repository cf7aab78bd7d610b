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
