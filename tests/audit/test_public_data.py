"""Flaws that public data sets are known to have."""

import sqlite3
from contextlib import closing

import pytest

import unjoin
from unjoin.documents import document


def audit(path):
    with unjoin.connect(path) as db:
        return db.audit()


def columns(result, rule):
    return [set(finding.columns) for finding in result.findings if finding.rule == rule]


def test_lists_in_netflix_titles(data):
    result = audit(data / "tables/netflix_titles.csv.gz")
    assert columns(result, "list-in-cell") == [{"director", "cast", "country", "listed_in"}]


def test_repeating_groups_in_avengers(data):
    expected = {f"{stem}{number}" for stem in ("Death", "Return") for number in range(1, 6)}
    assert columns(audit(data / "tables/avengers.csv.gz"), "repeating-group") == [expected]


def test_region_determines_continent(data):
    assert {"Region", "Continent"} in columns(audit(data / "databases/world.sqlite"), "transitive-dependency")


def test_few_sound_tables_get_a_new_entity(data):
    split = set()
    for path in (*data.glob("databases/*.sqlite"), *data.glob("designed/*.sqlite")):
        with unjoin.connect(path) as db:
            plans = document(db.plan())["plans"]
        for plan in plans:
            if any(table["role"] == "entity" and not table["existing"] for table in plan["tables"]):
                split.add(f"{path.stem}.{plan['source']}")
    assert split == {"world.country", "gtfs.trips", "chinook.Track"}


def test_near_miss_in_superstore(data):
    assert {"Product ID", "Product Name"} in columns(audit(data / "tables/superstore.csv.gz"), "near-dependency")


def test_typos_in_hospital_dirty(data):
    dirty = columns(audit(data / "tables/hospital_dirty.csv.gz"), "near-dependency")
    assert set().union(*dirty) >= {"name", "city", "zip", "county", "phone", "measure_name", "condition"}
    assert not columns(audit(data / "tables/hospital_clean.csv.gz"), "near-dependency")


def test_typos_hide_no_entity(data):
    findings = audit(data / "tables/hospital_dirty.csv.gz").findings
    [providers] = (each for each in findings if each.split and each.columns[0] == "provider_number")
    assert "45 values" in providers.evidence[0]
    assert "odd cells" in providers.evidence[1]


def strip_foreign_keys(source, target):
    """Copy the tables with only their primary keys. Return the foreign keys, and those whose columns are in use."""
    declared, in_use = set(), set()
    with closing(sqlite3.connect(target.as_uri(), uri=True)) as db:
        db.execute("ATTACH ? AS old", [f"{source.as_uri()}?mode=ro"])
        for (table,) in db.execute(
            "SELECT name FROM old.sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        ).fetchall():
            info = db.execute(f'PRAGMA old.table_info("{table}")').fetchall()
            items = [f'"{name}" {kind}' for _, name, kind, *_ in info]
            key = ", ".join(f'"{row[1]}"' for row in sorted(info, key=lambda row: row[5]) if row[5])
            db.execute(f'CREATE TABLE main."{table}" ({", ".join(items)}, PRIMARY KEY ({key}))')
            db.execute(f'INSERT INTO main."{table}" SELECT * FROM old."{table}"')
            for _, _, parent, column, *_ in db.execute(f'PRAGMA old.foreign_key_list("{table}")').fetchall():
                declared.add((table, (column,), parent))
                if db.execute(f'SELECT count("{column}") FROM old."{table}"').fetchone()[0]:
                    in_use.add((table, (column,), parent))
        db.commit()
    return declared, in_use


@pytest.mark.parametrize("name", ["chinook", "northwind", "sakila"])
def test_stripped_foreign_keys_are_proposed(data, tmp_path, name):
    declared, in_use = strip_foreign_keys(data / f"databases/{name}.sqlite", tmp_path / "bare.sqlite")
    findings = audit(tmp_path / "bare.sqlite").findings
    proposed = {(str(f.table), f.columns, f.related) for f in findings if f.rule == "undeclared-foreign-key"}
    assert len(proposed & in_use) >= 0.9 * len(in_use)
    assert len(proposed & declared) >= 0.9 * len(proposed)
