"""The typed facts that audits and plans share."""

import pytest

from unjoin.discovery.foreign.inclusion import foreign_keys
from unjoin.discovery.foreign.undeclared import undeclared_among
from unjoin.discovery.keys import KeyGround, LikelyKey, keys_to_declare
from unjoin.discovery.loading import relation_of

with_constraints = pytest.mark.not_on("spark", reason="it has no constraints")


def read(site, name="t"):
    with site.connect() as db:
        table = db.engine.catalog.table(name)
        return db.engine.catalog, table, relation_of(db.engine, table)


def sure_references(site):
    with site.connect() as db:
        return {
            str(found)
            for found in undeclared_among(foreign_keys(db.engine), db.engine.catalog.by_name)
            if found.is_sure
        }


def test_an_identifier_is_the_primary_key_and_its_alias_a_unique_one(site):
    rows = [(n, f"user{n}@example.org", n % 3) for n in range(1, 26)]
    site.create("t", {"user_id": "INTEGER", "email": "TEXT", "grade": "INTEGER"}, rows)
    assert keys_to_declare(*read(site)) == (
        LikelyKey(("user_id",), True, KeyGround.EVIDENCE, 25, is_urgent=True),
        LikelyKey(("email",), False, KeyGround.EVIDENCE, 25),
    )


def test_a_table_of_pairs_is_its_own_key_unless_a_row_repeats(site):
    rows = [("ann", "chess"), ("ann", "golf"), ("bob", "golf")]
    site.create("t", {"person": "TEXT", "hobby": "TEXT"}, rows)
    site.create("twice", {"person": "TEXT", "hobby": "TEXT"}, rows + rows[:1])
    assert keys_to_declare(*read(site)) == (LikelyKey(("person", "hobby"), True, KeyGround.LINK, 3, is_urgent=True),)
    assert keys_to_declare(*read(site, "twice")) == ()


@with_constraints
def test_a_unique_constraint_is_promoted_and_a_primary_key_is_left(site):
    site.create("t", {"code": "TEXT NOT NULL UNIQUE"}, [("a",), ("b",)])
    site.create("keyed", {"code": "TEXT PRIMARY KEY"}, [("a",), ("b",)])
    assert keys_to_declare(*read(site)) == (LikelyKey(("code",), True, KeyGround.CONSTRAINT, 2),)
    assert keys_to_declare(*read(site, "keyed")) == ()


def test_numbered_columns_refer_to_one_parent(site):
    names = ["tip_1_id", "tip2_id", "tip_id_3", "best_tip_4_id"]
    site.create("tips", {"id": "INTEGER"}, [(n,) for n in range(1, 21)])
    rows = [(n, n % 9 + 1, n % 8 + 1, n % 7 + 1, n % 6 + 1, n % 5 + 1) for n in range(1, 41)]
    site.create("tickets", dict.fromkeys(["id", *names, "step_1"], "INTEGER"), rows)
    assert sure_references(site) == {f"tickets({name}) -> tips(id)" for name in names}


@with_constraints
def test_a_column_named_as_a_table_refers_to_its_unique_name(site):
    names = ["Chile", "Ghana", "Japan", "Nepal", "Spain"]
    site.create("countries", {"id": "INTEGER PRIMARY KEY", "name": "TEXT UNIQUE"}, list(enumerate(names, 1)))
    site.create("airports", {"id": "INTEGER PRIMARY KEY", "country": "TEXT"}, [(n, names[n % 4]) for n in range(30)])
    assert sure_references(site) == {"airports(country) -> countries(name)"}
