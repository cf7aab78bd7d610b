"""Migrations among awkward names, other schemas, roles, other migrations and objects that the plan has not seen."""

import uuid
from dataclasses import replace

import pytest

from tests.migration.support import (
    ORDERS,
    apply,
    create_orders,
    entity,
    factor,
    finish,
    main,
    migrated,
    migrating,
    on_duckdb,
    on_files,
    on_sqlite,
    revert,
    round_trip,
    rows,
    state,
    why_skipped,
    writing,
    written,
)
from unjoin import UnjoinError

on_postgresql = pytest.mark.engines("postgresql", reason="it is about PostgreSQL's own features")
NUMBERED = (ORDERS[0], replace(ORDERS[1], surrogate="cust_id"), replace(ORDERS[2], surrogate="zip_id"))


@on_postgresql
def test_names_may_be_those_of_a_routines_variables(site):
    site.create("written", {"found": "INTEGER", "old": "INTEGER", "new": "TEXT"}, [(1, 1, "a"), (1, 2, "a")])
    folder = written(site, {"written": (factor("olds", "found old"), factor("news", "found new"))})
    apply(site, folder)
    site.run("INSERT INTO written VALUES (2, 1, 'b')")
    assert sorted(site.rows("news")) == [(1, "a"), (2, "b")]
    finish(site, folder)
    assert sorted(site.rows("written")) == [(1, 1, "a"), (1, 2, "a"), (2, 1, "b")]


@on_postgresql
def test_a_view_follows_a_table_with_a_quote_in_its_name(site):
    create_orders(site, after='ALTER TABLE orders RENAME TO "a""b"; CREATE VIEW v AS SELECT city FROM "a""b"')
    before = rows(site, "v")
    migrated(site, {'a"b': ORDERS})
    assert rows(site, "v") == before


@on_duckdb
@pytest.mark.parametrize("source", ["orders", "us.orders"])
def test_a_view_keeps_to_the_table_of_its_own_schema(site, source):
    create_orders(
        site,
        after="""CREATE SCHEMA us; CREATE TABLE us.orders AS SELECT * REPLACE (upper(city) AS city) FROM orders;
        CREATE VIEW us.own AS SELECT city FROM orders; CREATE VIEW us.theirs AS SELECT city FROM main.orders;
        CREATE VIEW own AS SELECT city FROM orders; CREATE VIEW theirs AS SELECT city FROM site.us.orders;
        CREATE VIEW pairs AS SELECT a.city, b.city AS other FROM orders a JOIN us.orders b USING (id)""",
    )
    round_trip(site, {source: ORDERS})


@pytest.fixture
def clerk(site):
    """A role that sees only the orders of one customer."""
    role = f"clerk_{uuid.uuid4().hex}"
    create_orders(
        site,
        after=f"""CREATE ROLE {role}; GRANT SELECT ON orders TO {role};
        ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON orders FOR SELECT USING (qty = 4)""",
    )

    def query(text):
        with site.driver() as driver:
            driver.execute(f"SET ROLE {role}")
            return driver.execute(text).fetchall()

    yield query
    site.run(f"DROP OWNED BY {role}; DROP ROLE {role}")


@on_postgresql
@pytest.mark.parametrize("parts", [ORDERS, NUMBERED], ids=["natural", "surrogate"])
def test_row_security_reaches_through_every_entity(site, clerk, parts):
    def sees_only_its_own():
        if site.query("SELECT current_setting('server_version_num')::int >= 150000") == [(True,)]:
            assert clerk("SELECT * FROM orders_flat") == [(5, 12, 4, "Cy", "z2", "Kiel")]
        else:  # a view cannot yet run as its reader
            with pytest.raises(Exception, match="permission denied for view"):
                clerk("SELECT * FROM orders_flat")
        assert (clerk("SELECT name FROM customers"), clerk("SELECT city FROM towns")) == ([("Cy",)], [("Kiel",)])

    round_trip(site, {"orders": parts}, sees_only_its_own)


@on_postgresql
def test_a_policy_that_would_let_a_role_refer_to_a_hidden_entity_blocks(site, clerk):
    site.run("CREATE POLICY adding ON orders FOR INSERT WITH CHECK (qty = 4)")
    assert why_skipped(site).startswith("policy adding lets a role write a row that refers to a hidden entity")


@on_postgresql
def test_a_view_that_sees_past_row_security_blocks(site, clerk):
    site.run("CREATE VIEW counts AS SELECT qty FROM orders; CREATE VIEW cities AS SELECT city FROM orders")
    assert why_skipped(site).startswith("view cities reads with its owner's rights")


@on_postgresql
@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("ALTER TABLE orders ALTER city SET NOT NULL", "NOT NULL on orders.city"),
        ("ALTER TABLE orders ALTER city SET DEFAULT 'Ulm'", "default on orders.city"),
        (
            """CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql
              AS 'BEGIN NEW.city := trim(NEW.city); RETURN NEW; END';
            CREATE TRIGGER tidy BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION tidy()""",
            "trigger tidy",
        ),
    ],
    ids=["not null", "default", "trigger"],
)
def test_finish_loses_and_breaks_nothing_that_the_plan_has_not_seen(site, change, named):
    create_orders(site)
    folder = written(site)
    site.run(change)
    before = state(site)
    with pytest.raises(UnjoinError, match=f"has an unplanned {named};"):
        apply(site, folder, finish=True)
    assert state(site) == before


@on_sqlite
def test_a_table_that_differs_is_named_once(site):
    create_orders(site)
    folder = migrated(site)
    site.run("ALTER TABLE customers ADD note TEXT")
    with pytest.raises(UnjoinError, match="the database has a different table customers; undo"):
        revert(site, folder)


FIRST = (main("sales", "id cust qty", "id", "customers"), entity("customers", "cust name zip city", "cust"))
SECOND = (main("people", "cust name zip", "cust", "towns"), entity("towns", "zip city", "zip"))


@migrating
def test_a_migration_is_not_reverted_from_under_a_later_one(site):
    create_orders(site)
    first = migrated(site, {"orders": FIRST})
    second = written(site, {"customers": SECOND})
    apply(site, second)
    before = state(site)
    with pytest.raises(UnjoinError, match=f"{second.name} builds on {first.name}; revert that first"):
        revert(site, first)
    assert state(site) == before


@on_duckdb
def test_nothing_is_planned_on_names_that_finish_will_change(site):
    create_orders(site)
    apply(site, written(site, {"orders": FIRST}))
    assert "a migration is applied; finish or revert" in why_skipped(site, {"customers": SECOND})


@writing
def test_two_tables_that_disagree_about_a_shared_entity_are_not_finished(site):
    columns = {"id": "INTEGER", "customer_id": "INTEGER", "customer_name": "TEXT"}
    for table in ("orders", "returns"):
        site.create(table, columns, [(i, i % 10, f"name {i % 10}") for i in range(60)])
    with site.connect() as db:
        assumed = [f"{table}: customer_id -> customer_name" for table in ("orders", "returns")]
        folder = db.plan(assume=assumed, only=["split"]).write(site.folder / "migrations")
    assert len(apply(site, folder).migrations[0].new_tables) == 1
    site.run("UPDATE returns SET customer_name = 'X' WHERE customer_id = 0")
    before = rows(site, "orders"), rows(site, "returns")
    with pytest.raises(UnjoinError, match="do not fit the plan"):
        finish(site, folder)
    assert (rows(site, "orders"), rows(site, "returns")) == before
    site.run("UPDATE orders SET customer_name = 'X' WHERE customer_id = 0")
    finish(site, folder)
    assert rows(site, "returns_flat") == before[1]


_WHOLE_ROWS = {
    "sqlite": ["SELECT main.orders.city FROM main.orders"],
    "duckdb": [
        "SELECT main.orders.city FROM main.orders",
        "SELECT to_json(orders) FROM orders",
        "SELECT o FROM orders o",
        "SELECT #4 AS x FROM orders",
        "SELECT d FROM orders t (a, b, c, d)",
    ],
    "postgresql": ["SELECT to_json(orders)::text FROM orders", "SELECT id, to_json(o)::text FROM orders o"],
}


@migrating
def test_views_that_reach_moved_columns_in_other_ways_answer_as_before(site):
    views = (f"CREATE VIEW v{number} AS {query};" for number, query in enumerate(_WHOLE_ROWS[site.name]))
    create_orders(site, after=" ".join(views))
    round_trip(site)


@on_files
def test_a_query_that_hides_the_tables_name_is_not_taken_for_it(site):
    create_orders(site, after="CREATE VIEW v AS WITH orders (city) AS (SELECT 'Ulm') SELECT city FROM orders")
    assert why_skipped(site) == "view v gives the name orders to a query of its own"


@on_postgresql
def test_a_column_that_stores_whole_rows_blocks(site):
    create_orders(site, after="CREATE TABLE history AS SELECT o AS was FROM orders o")
    assert "history.was" in why_skipped(site)


@on_sqlite
def test_normalize_takes_a_view_that_names_the_main_schema(site):
    create_orders(site, after="CREATE VIEW v AS SELECT city FROM main.orders")
    with site.connect() as db:
        db.normalize(site.folder / "new.sqlite", assume=["zip -> city"])
    assert rows(site.sibling("new"), "v") == rows(site, "v")


@on_duckdb
def test_a_macro_that_reads_a_moved_column_blocks(site):
    macros = "CREATE MACRO cities() AS TABLE SELECT city FROM orders; CREATE MACRO n() AS (SELECT sum(qty) FROM orders)"
    create_orders(site, after=macros)
    assert why_skipped(site) == "macro cities needs orders as it is now; rewrite or drop it first"


@on_postgresql
def test_revert_puts_columns_in_order_under_a_function_and_names_a_materialized_view(site):
    if site.query("SELECT current_setting('server_version_num')::int < 140000")[0][0]:
        pytest.skip("a function's body has dependencies from PostgreSQL 14")
    total = "CREATE FUNCTION total() RETURNS bigint BEGIN ATOMIC SELECT sum(last) FROM orders; END"
    create_orders(site, "last INTEGER DEFAULT 2", after=total)
    before = state(site)
    folder = migrated(site, {"orders": (main("sales", "id cust qty last", "id", "customers"), *ORDERS[1:])})
    site.run("CREATE MATERIALIZED VIEW lasts AS SELECT last FROM orders")
    with pytest.raises(UnjoinError, match=r"materialized view lasts .* drop it, revert, and create it again"):
        revert(site, folder)
    site.run("DROP MATERIALIZED VIEW lasts")
    revert(site, folder)
    assert (state(site), site.query("SELECT total()")) == (before, [(8,)])


@on_postgresql
def test_a_key_is_not_added_where_a_revert_would_take_away_the_tables_own(site):
    site.create("customers", {"customer_id": "INTEGER", "name": "TEXT"}, [(i, f"name {i}") for i in range(60)])
    with site.connect() as db:
        folder = db.plan().write(site.folder / "migrations")
    site.run("ALTER TABLE customers ALTER customer_id SET NOT NULL")
    with pytest.raises(UnjoinError, match=r"has an unplanned NOT NULL on customers\.customer_id"):
        apply(site, folder)
