"""Objects whose keys are data become child rows, and objects of NULLs stay apart from no object."""

import json
from random import Random

import pytest

from tests.migration.nests import NestedTable, ingredients_for
from tests.migration.stages import following
from tests.migration.support import apply, every_way, finish, migrating, rows, status
from tests.migration.test_reshaping import planned, written
from tests.planning.test_first_form import assert_nothing_is_left
from unjoin import UnjoinError

on_duckdb = pytest.mark.engines("duckdb", reason="only DuckDB has the type")


def create(site, column, documents, declared="TEXT"):
    cells = (each if isinstance(each, str | None) else json.dumps(each) for each in documents)
    site.create("shops", {"id": "INTEGER PRIMARY KEY", column: declared}, enumerate(cells, 1))


def stock():
    draw = Random(1)
    yield {"depot 10009": {"qty": 7}, "depot 10002": {"qty": 8}}
    for _ in range(40):
        yield {f"depot {n}": {"qty": draw.randrange(99)} for n in draw.sample(range(10001, 10010), draw.randrange(4))}


@migrating
def test_a_map_becomes_rows_in_its_order_and_no_key_reaches_a_file(site):
    create(site, "stock_by_depot", stock())
    before, folder = rows(site, "shops"), planned(site)
    assert not any("depot 1" in path.read_text() for path in folder.iterdir())
    apply(site, folder, finish=True)
    found = site.query("SELECT position, depot, qty FROM shop_stocks WHERE shop_id = 1 ORDER BY 1")
    assert found == [(1, "depot 10009", 7), (2, "depot 10002", 8)]
    assert rows(site, "shops_flat") == before
    assert_nothing_is_left(site)
    with pytest.raises(Exception, match=r"(?i)unique"):
        site.run("INSERT INTO shop_stocks VALUES (1, 3, 'depot 10009', 1)")


@migrating
def test_names_that_every_row_has_reach_no_file(site):
    draw = Random(1)
    create(site, "shares", ({name: draw.randrange(99) for name in ("Chidi Okafor", "Thandi Diaz")} for _ in range(40)))
    folder = planned(site)
    assert not any("okafor" in path.read_text().lower() for path in folder.iterdir())
    apply(site, folder, finish=True)
    assert site.query("SELECT count(share_value) FROM shop_shares WHERE share_key = 'Chidi Okafor'") == [(40,)]


@migrating
def test_no_kind_of_map_needs_exceptions_for_awkward_keys(site):
    table = NestedTable(tuple(name for name in ingredients_for(site.name) if "map" in name))
    site.run(table.script(site, Random(1), 0))
    every_way(site, folder := written(site, table))
    assert "exceptions" not in (folder / "up.sql").read_text()


@migrating
def test_the_audit_reports_a_map_with_its_command(site):
    create(site, "stock", stock())
    with site.connect() as db:
        [finding] = db.audit().findings
    assert (finding.rule, finding.severity) == ("list-in-cell", "warning")
    assert finding.rows == sum(len(each) > 1 for each in stock())
    assert "unnest(stock)" in finding.command


@migrating
def test_keys_that_never_move_stay_beside_their_values(site):
    draw = Random(1)
    create(site, "prices", ({code: draw.randrange(999) for code in ("USD", "EUR", "JPY", "CHF")} for _ in range(60)))
    apply(site, planned(site), finish=True)
    assert site.query("SELECT currency, count(price) FROM shop_prices WHERE position = 3 GROUP BY 1") == [("JPY", 60)]
    assert_nothing_is_left(site)


@migrating
def test_the_items_of_a_list_that_never_move_do_not_go_by_position(site):
    create(site, "roles", (["user", "editor", "admin"][: 1 + n % 3] for n in range(60)))
    apply(site, planned(site), finish=True)
    found = site.query("SELECT role FROM shop_roles JOIN roles USING (role_id) WHERE shop_id = 2 ORDER BY position")
    assert found == [("user",), ("editor",)]
    assert_nothing_is_left(site)


@migrating
def test_a_child_that_only_typos_keep_from_a_split_comes_with_the_next_command(site, cli):
    draw = Random(1)
    titles = {f"S{n}": f"{draw.choice(['Green', 'Large', 'Plain'])} widget {n}" for n in range(25)}
    orders = [[{"sku": sku, "title": titles[sku]} for sku in draw.sample(sorted(titles), 3)] for _ in range(200)]
    for order in orders[::70]:
        order[0]["title"] = order[0]["title"].replace("widget", "wigdet")
    create(site, "lines", orders)
    assert "title needs a second step" in cli("plan", site.target, "shops").out
    apply(site, planned(site), finish=True)
    assert "sku -> title" in cli("plan", site.target, "shop_lines").out


@migrating
@pytest.mark.parametrize("last", ["2024-03-01", "total"])
def test_keys_get_their_type_unless_one_would_be_lost(site, last):
    create(site, "sales_by_day", [*({f"2024-01-{n % 28 + 1:02}": n, "2024-02-01": 1} for n in range(60)), {last: 77}])
    apply(site, folder := planned(site), finish=True)
    assert "exceptions" not in (folder / "up.sql").read_text()
    [(day,)] = site.query("SELECT day FROM shop_sales WHERE sale = 77")
    assert (str(day), isinstance(day, str)) == (last, last == "total" or site.name == "sqlite")


@migrating
def test_a_key_that_comes_twice_is_kept(site):
    create(site, "stock", [*stock(), '{"a": {"qty": 1}, "a": {"qty": 2}}'])
    every_way(site, folder := planned(site))
    assert "exceptions" not in (folder / "up.sql").read_text()


@following
def test_a_key_that_is_written_twice_stops_finish(site):
    create(site, "stock", stock())
    apply(site, folder := planned(site))
    site.run("""UPDATE shops SET stock = '{"a": {"qty": 1}, "a": {"qty": 2}}' WHERE id = 4""")
    [breach] = status(site, folder).breaches
    assert breach.examples == ({"shop_id": 4, "stock_key": "a", "rows": 1},)
    with pytest.raises(UnjoinError):
        finish(site, folder)
    site.run("""UPDATE shops SET stock = '{"b": {"qty": 1}, "a": {"qty": 2}}' WHERE id = 4""")
    finish(site, folder)
    assert site.query("SELECT stock_key FROM shop_stocks WHERE shop_id = 4 ORDER BY position") == [("b",), ("a",)]


@on_duckdb
def test_the_keys_of_a_native_map_keep_their_type(site):
    site.run("""CREATE TABLE shops (id INTEGER PRIMARY KEY, sales MAP(DATE, DECIMAL(9, 2)));
        INSERT INTO shops SELECT n, MAP {DATE '2024-03-01' + CAST(n AS INT): n, DATE '2024-01-01': NULL}
        FROM range(30) AS t (n) UNION ALL VALUES (30, NULL)""")
    before = rows(site, "shops")
    apply(site, planned(site), finish=True)
    found = site.query("SELECT CAST(date + 1 AS TEXT), sale FROM shop_sales WHERE shop_id = 2 ORDER BY position")
    assert found == [("2024-03-04", 2), ("2024-01-02", None)]
    assert rows(site, "shops_flat") == before


@migrating
def test_signs_keep_the_names_of_members_apart(site):
    create(site, "votes", ({"total": n, "+1": n * 7 % 31, "-1": n * 5 % 37, "heart": -n} for n in range(30)))
    apply(site, planned(site), finish=True)
    assert site.query("SELECT votes_plus_1, votes_minus_1 FROM shops WHERE id = 3") == [(14, 10)]


@migrating
@pytest.mark.parametrize("is_native", [False, True])
def test_a_flag_tells_an_object_of_nulls_from_none(site, is_native):
    if is_native and site.name == "sqlite":
        pytest.skip("SQLite has no structs")
    declared, cells = "TEXT", ["NULL", """'{"a": null, "b": null}'""", """'{"a": 1, "b": null}'"""]
    if is_native:
        site.run(f"CREATE TYPE pair AS {'STRUCT' * (site.name == 'duckdb')}(a INTEGER, b INTEGER)")
        declared, cells = "pair", ["NULL", "CAST(ROW(NULL, NULL) AS pair)", "CAST(ROW(1, NULL) AS pair)"]
    values = ", ".join(f"({n}, {cells[n % 3]})" for n in range(30))
    site.run(f"CREATE TABLE shops (id INTEGER PRIMARY KEY, opt {declared}); INSERT INTO shops VALUES {values}")
    before, folder = rows(site, "shops"), planned(site)
    assert "exceptions" not in (folder / "up.sql").read_text()
    apply(site, folder, finish=True)
    assert site.query("SELECT has_opt, opt_a FROM shops WHERE id < 3 ORDER BY id") == [(0, None), (1, None), (1, 1)]
    assert rows(site, "shops_flat") == before


@migrating
def test_the_flag_of_an_inner_object_serves_the_outer_one(site):
    create(site, "opt", [None, {"box": {"width": None}}, {"box": {"width": 1}}] * 10)
    apply(site, planned(site), finish=True)
    assert site.query("SELECT * FROM shops WHERE id < 4 ORDER BY id") == [(1, 0, None), (2, 1, None), (3, 1, 1)]


@migrating
def test_an_object_that_is_always_there_needs_no_flag(site):
    create(site, "opt", ({"a": n if n % 2 else None, "b": None} for n in range(30)))
    folder = planned(site)
    assert not any(word in (folder / "up.sql").read_text() for word in ("exceptions", "has_opt"))
    every_way(site, folder)
