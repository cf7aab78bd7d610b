from dataclasses import replace

import pytest

import unjoin
from unjoin.schema import Catalog


def proposals(site):
    with site.connect() as db:
        return {str(found): found for found in db.foreign_keys()}


def test_names_and_values_propose_keys_and_small_integers_do_not(site):
    people = [(n, n // 3 or None, n % 5 + 1) for n in range(1, 31)]
    site.create("employees", {"id": "INTEGER", "manager": "INTEGER", "grade": "INTEGER"}, people)
    site.create("countries", {"code": "TEXT", "size": "INTEGER"}, [(code, 1) for code in ("FR", "DE", "NO", "PE")])
    site.create("slots", {"room": "INTEGER", "hour": "INTEGER"}, [(r, h) for r in (1, 2, 3) for h in (9, 10)])
    columns = dict.fromkeys(["id", "employee_id", "quantity", "room", "hour"], "INTEGER") | {"origin": "TEXT"}
    visits = [(n, n % 29 + 1 if n else 99, n % 4 + 1, n % 3 + 1, 9, ("FR", "NO", "PE", None)[n % 4]) for n in range(60)]
    site.create("visits", columns, visits)
    found = proposals(site)
    assert set(found) == {
        "employees(manager) -> employees(id)",
        "visits(employee_id) -> employees(id)",
        "visits(origin) -> countries(code)",
        "visits(room, hour) -> slots(room, hour)",
    }
    near = found.pop("visits(employee_id) -> employees(id)")
    assert (near.orphan_rows, near.orphans) == (1, ({"employee_id": 99},))
    assert not any(exact.orphan_rows for exact in found.values())


def test_a_matching_name_is_not_enough_and_an_archive_is_no_child(site):
    for name in ("orders", "orders_old"):
        site.create(name, {"order_id": "INTEGER", "note": "TEXT"}, [(n, "x") for n in range(20)])
    site.create("lines", {"line": "INTEGER", "order_id": "INTEGER"}, [(n, 15 + n % 10) for n in range(30)])
    assert proposals(site) == {}


def test_the_command_lists_a_table_or_the_database(site, cli):
    site.load("shop")
    for table in ([], ["shipments"]):
        (found,) = cli("discover", site.target, *table, "--kind", "fk", "--format", "json").json["foreign_keys"]
        assert (found["table"], found["columns"], found["parent"]) == ("shipments", ["order_id"], "orders")
        assert "shipments(order_id) -> orders(order_id)" in cli("discover", site.target, *table, "--kind", "fk").out


@pytest.mark.parametrize("name", ["chinook", "northwind", "sakila", "university", "employees"])
def test_stripped_foreign_keys_are_found_again(data, name):
    with unjoin.connect(data / f"databases/{name}.sqlite") as db, db.engine.snapshot():
        engine, tables = db.engine, db.engine.catalog.tables
        declared = {
            (table.name, frozenset(key.columns), key.parent)
            for table in tables
            for key in table.foreign_keys
            if engine.scalar(f'SELECT count("{key.columns[0]}") FROM "{table.name}"')
        }
        assert all(found.declared for found in db.foreign_keys())
        engine.catalog = Catalog(engine.label, tuple(replace(table, foreign_keys=()) for table in tables))
        assert {(found.table, frozenset(found.columns), found.parent) for found in db.foreign_keys()} == declared
