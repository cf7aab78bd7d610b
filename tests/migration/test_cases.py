"""What an application, an ORM or a DBA's tool does after a migration, where a view standing in for the table fails."""

import json
import re
import sqlite3
import subprocess
import sys

import duckdb
import pytest

from tests.migration.shop import NEW_ORDER, at_both_stages, create_shop, flat, load, migrate, plan
from tests.migration.stages import command, following, on_postgresql, status
from tests.migration.support import enforcing, on_duckdb, on_sqlite, refused, rows, schema, state
from tests.sites import program

# Statements


@on_sqlite
@at_both_stages
def test_an_insert_gives_the_new_rows_id(site, stage):
    create_shop(site)
    migrate(site, stage)
    with site.driver() as connection:
        assert connection.execute(NEW_ORDER[stage]).lastrowid == 101
        assert connection.execute(f"{NEW_ORDER[stage]} RETURNING order_id, status").fetchall() == [(102, "new")]
        if stage == "applied":
            assert connection.execute(NEW_ORDER[stage].replace("(1, 'n0'", "(777, 'Di'")).lastrowid == 103


DJANGO = """
import sys
import django
from django.conf import settings
from django.db import models

settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": sys.argv[1]}})
django.setup()

class Order(models.Model):
    order_id = models.AutoField(primary_key=True)
    customer_id, qty, customer_name = models.IntegerField(), models.IntegerField(), models.TextField()

    class Meta:
        app_label, db_table = "shop", "orders"

order = Order.objects.create(customer_id=777, customer_name="Di", qty=1)
order.qty = 2
order.save()
ours = Order.objects.filter(customer_id=777)
print(order.pk, Order.objects.count(), ours.update(customer_name="Dee"), ours.delete()[0])
"""


@on_sqlite
def test_django_creates_saves_updates_and_deletes_one_row(site):
    create_shop(site)
    migrate(site, "applied")
    printed = subprocess.check_output([sys.executable, "-c", DJANGO, site.target], text=True)
    assert printed.split() == ["101", "101", "1", "1"]


@on_sqlite
@at_both_stages
@pytest.mark.parametrize("constraint", ["", "NOT NULL"])
def test_an_explicit_null_is_not_taken_for_the_default(site, stage, constraint):
    create_shop(site, status=f"TEXT {constraint} DEFAULT 'new'")
    migrate(site, stage)
    insert = NEW_ORDER[stage].replace("qty)", "qty, status)").replace(", 1)", ", 1, NULL)")
    if constraint:
        refused(site, insert, "NOT NULL")
    else:
        site.run(insert)
        assert site.query("SELECT status FROM orders WHERE order_id = 101") == [(None,)]


@on_sqlite
@at_both_stages
def test_row_ids_and_update_or_replace_find_their_rows(site, stage):
    create_shop(site)
    migrate(site, stage)
    [(_, *fifth)] = site.query("SELECT * FROM orders WHERE order_id = 5")
    site.run("DELETE FROM orders WHERE rowid = 3; UPDATE OR REPLACE orders SET order_id = 4 WHERE order_id = 5")
    assert site.query("SELECT * FROM orders WHERE order_id IN (3, 4, 5)") == [(4, *fifth)]


@following
@at_both_stages
@pytest.mark.parametrize("old_name", ["table", "view"])
def test_no_new_table_hides_a_triggers_old_and_new(site, stage, old_name):
    load(site, "old_id")
    folder = migrate(site, "applied", old_name=old_name)
    site.run("""DELETE FROM account WHERE old_id = 1; INSERT INTO account VALUES (101, 77, 'Di', 1);
        UPDATE account SET new_name = 'Al' WHERE new_id = 2""")
    expected = rows(site, "account")
    if stage == "finished":
        command(site, "finish", folder)
    assert (len(expected), status(site, folder).contradictions) == (100, 0)
    assert rows(site, flat(site, "account")) == expected
    assert not {"old", "new"} & {name.lower() for _, _, name, _ in schema(site)}


@following
@at_both_stages
def test_a_customer_outlives_their_last_order(site, stage):
    create_shop(site)
    folder = migrate(site, "applied")
    site.run("""ALTER TABLE customers ADD COLUMN phone TEXT; UPDATE customers SET phone = '555' WHERE customer_id = 1;
        CREATE TABLE calls (customer_id INTEGER REFERENCES customers ON DELETE CASCADE);
        INSERT INTO calls VALUES (1)""")
    if stage == "finished":
        command(site, "finish", folder)
    site.run(enforcing(site, "DELETE FROM orders WHERE customer_id = 1"))
    assert site.query("SELECT customer_name, phone FROM customers JOIN calls USING (customer_id)") == [("n0", "555")]


# Tables that exist already


@following
@at_both_stages
def test_a_new_price_leaves_old_invoices_alone(site, stage):
    load(site, "history")
    invoices = rows(site, "invoice_lines")
    migrate(site, stage)
    site.run("UPDATE products SET price = 99")
    assert rows(site, flat(site, "invoice_lines")) == invoices
    if stage == "finished":
        refused(site, "INSERT INTO invoice_lines VALUES (101, 77, 'none', 1, 1)", "(?i)foreign key")


@following
def test_an_existing_table_becomes_the_only_store_on_request(site):
    load(site, "history")
    migrate(site, "finished", "invoice_lines", reuse=["products"])
    site.run("UPDATE products SET price = 99")
    assert site.query("SELECT DISTINCT price FROM invoice_lines_flat") == [(99,)]


@following
@at_both_stages
def test_a_backup_can_be_emptied(site, stage):
    load(site, "history")
    orders = rows(site, "orders")
    migrate(site, stage)
    site.run(enforcing(site, "DELETE FROM customers_backup"))
    assert rows(site, flat(site, "orders")) == orders
    assert len(site.rows("customers")) == 20


# Another database than the one that was planned on


@on_postgresql
def test_a_migration_from_staging_takes_productions_owner_and_grants(site):
    create_shop(site)
    tester, owner, clerk = site.role(), site.role(), site.role()
    site.run(f"GRANT SELECT ON orders TO {tester.name}")
    folder, production = plan(site), site.sibling("production")
    create_shop(production)
    production.run(f"ALTER TABLE orders OWNER TO {owner.name}; GRANT SELECT ON orders TO {clerk.name}")
    command(production, "apply", folder, finish=True)
    access = f"""SELECT relowner::regrole::text, has_table_privilege('{clerk.name}', oid, 'SELECT'),
        has_table_privilege('{tester.name}', oid, 'SELECT')
        FROM pg_class WHERE relname IN ('customers', 'orders_flat')"""
    assert production.query(access) == [(owner.name, True, False)] * 2


@pytest.mark.not_on("spark", reason="unjoin only reads there")
def test_a_migration_applies_to_an_empty_database_and_says_what_differs_in_another(site, cli):
    create_shop(site)
    folder, empty, different = plan(site), site.sibling("empty"), site.sibling("different")
    create_shop(empty, is_empty=True)
    assert cli("apply", empty.target, folder, "--finish").status == 0
    assert empty.rows("customers") == empty.rows("orders_flat") == []
    create_shop(different, is_empty=True)
    different.run("ALTER TABLE orders DROP COLUMN customer_name; ALTER TABLE orders ADD COLUMN customer_name INTEGER")
    assert cli("apply", different.target, folder).refused("customer_name")


# Speed and spelling


@on_sqlite
def test_a_lookup_or_a_first_page_reads_few_rows(site):
    create_shop(site)
    site.run("CREATE TABLE parcels (parcel_id INTEGER PRIMARY KEY, order_id INTEGER)")
    migrate(site, "finished", "orders")

    def steps(query):
        return " | ".join(step for *_, step in site.query(f"EXPLAIN QUERY PLAN {query}"))

    for table in ("orders", "orders_flat"):
        page = steps(f"SELECT * FROM {table} ORDER BY order_id LIMIT 10")
        assert not re.search("B-TREE|MATERIALIZE|AUTOMATIC", page), page
    # SQLite reads the whole of any view of a join that is on the right of a LEFT JOIN, the flat one included.
    for join in ("LEFT JOIN orders", "JOIN orders_flat"):
        lookup = steps(f"SELECT * FROM parcels {join} USING (order_id) WHERE parcel_id = 1")
        assert not re.search("SCAN|MATERIALIZE|AUTOMATIC", lookup), lookup


@on_duckdb
def test_the_plan_names_each_column_that_can_no_longer_be_updated(site, cli, tmp_path):
    load(site, "duck_update")
    planned = cli("plan", site.target, "orders", "-o", tmp_path / "migrations", "--format", "json").json
    limits = json.dumps([planned.get("limits"), *(each.get("limits") for each in planned["plans"])])
    command(site, "apply", tmp_path / "migrations", finish=True)
    site.run("UPDATE orders SET note = 'other' WHERE id = 1")
    try:
        site.run("UPDATE orders SET customer_id = 2 WHERE id = 1")
    except duckdb.ConstraintException:
        assert "customer_id" in limits
    else:
        assert site.query("SELECT customer_name FROM orders_flat WHERE id = 1") == [("cust c",)]


@on_sqlite
@pytest.mark.parametrize("name", ['"unit cost"', "[unit cost]", "`unit cost`"])
def test_a_generated_column_may_quote_its_input_in_any_way(site, name):
    create_shop(site, f", {name} INTEGER, total AS (qty * {name})")
    site.run(f"UPDATE orders SET {name} = order_id * 7 % 23")
    before = rows(site, "orders")
    migrate(site, "finished", assume=["orders: customer_id -> customer_name"])
    assert rows(site, "orders_flat") == before


def pipe(site, script, *options):
    """As `sqlite3 db < script` does, with the file's own bytes."""
    with script.open("rb") as file:
        shell = [program("sqlite3"), "-batch", *options, site.target]
        return subprocess.run(shell, stdin=file, capture_output=True, check=False).stderr


@on_sqlite
@pytest.mark.parametrize("column", ["status", "customer_name"])
def test_the_shell_keeps_a_carriage_return_in_a_default(site, column):
    create_shop(site, status="TEXT")
    values = site.rows("orders")
    [(definition,)] = site.query("SELECT sql FROM sqlite_master")
    site.run("DROP TABLE orders; " + definition.replace(f"{column} TEXT", f"{column} TEXT DEFAULT 'a\r\nb'"))
    site.insert("orders", values)
    folder = plan(site)
    assert [pipe(site, folder / f"{script}.sql") for script in ("up", "finish")] == [b"", b""]
    site.run("INSERT INTO customers (customer_id) VALUES (77); INSERT INTO orders (customer_id) VALUES (77)")
    assert site.query(f"SELECT {column} FROM orders_flat WHERE customer_id = 77") == [("a\r\nb",)]
    finished = state(site)
    if errors := pipe(site, folder / "down.sql"):  # A definition has no way to spell it that the shell would keep.
        assert (b"line ends" in errors, state(site)) == (True, finished)
        command(site, "revert", folder)
    assert site.query(f"INSERT INTO orders DEFAULT VALUES RETURNING {column}") == [("a\r\nb",)]


@on_sqlite
@pytest.mark.parametrize("old_name", ["table", "view"])
def test_the_scripts_run_in_a_shell_that_refuses_double_quoted_strings(site, old_name):
    create_shop(site)
    site.run('CREATE TABLE other (s TEXT CHECK (s IN ("a")))')
    before, folder = state(site), plan(site, "orders", old_name=old_name)
    strict = ("-cmd", ".dbconfig dqs_ddl off", "-cmd", ".dbconfig dqs_dml off")
    for script, reached in (("up", "applied"), ("finish", "finished"), ("down", "pending")):
        assert (pipe(site, folder / f"{script}.sql", *strict), status(site, folder).state) == (b"", reached)
    assert state(site) == before
    with pytest.raises(sqlite3.IntegrityError):
        site.run("INSERT INTO other VALUES ('b')")
