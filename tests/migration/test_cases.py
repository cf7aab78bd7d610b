"""What an application, an ORM or a DBA's tool does after a migration, where a view standing in for the table fails."""

import json
import re
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest

from tests.migration.stages import command, following, on_postgresql, status, wait_until_held_up
from tests.migration.support import enforcing, on_duckdb, on_sqlite, refused, rows, schema, state
from tests.sites import program

CASES = Path(__file__).parent / "cases"
NEW_ORDER = {
    "applied": "INSERT INTO orders (customer_id, customer_name, qty) VALUES (1, 'n0', 1)",
    "finished": "INSERT INTO orders (customer_id, qty) VALUES (1, 1)",
}
at_both_stages = pytest.mark.parametrize("stage", NEW_ORDER)


def create_shop(site, more="", status="TEXT DEFAULT 'new'", *, is_empty=False):
    """100 orders of 20 customers, whose names are not unique."""
    number = "serial" if site.name == "postgresql" else "INTEGER"
    site.run(f"""CREATE TABLE orders (order_id {number} PRIMARY KEY, customer_id INTEGER, customer_name TEXT,
        qty INTEGER, status {status}{more})""")
    if not is_empty:
        values = [(n, n % 20, f"n{n % 20 // 2}", n * n % 17, f"s{n * n // 7 % 3}") for n in range(1, 101)]
        columns = "order_id, customer_id, customer_name, qty, status"
        site.run(f"INSERT INTO orders ({columns}) VALUES {', '.join(map(str, values))}")
        if site.name == "postgresql":
            site.run("SELECT setval('orders_order_id_seq', 100)")


def load(site, case):
    site.run((CASES / f"{case}.sql").read_text())


def plan(site, *tables, **options):
    with site.connect() as db:
        made = db.plan(*tables, **options)
        assert made.plans and not made.skipped
        return made.write(site.folder / "migrations")


def migrate(site, stage, *tables, **options):
    folder = plan(site, *tables, **options)
    command(site, "apply", folder)
    if stage == "finished":
        command(site, "finish", folder)
    return folder


def flat(site, table):
    """The name that has all the table's old columns."""
    return f"{table}_flat" if any(name == f"{table}_flat" for _, _, name, _ in schema(site)) else table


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


# PostgreSQL's triggers, roles and tools


@on_postgresql
def test_a_write_in_replica_mode_is_made_and_followed(site):
    create_shop(site)
    folder = migrate(site, "applied")
    site.run("""SET session_replication_role = replica; INSERT INTO orders VALUES (101, 77, 'Di', 1);
        UPDATE orders SET customer_name = 'Al' WHERE customer_id = 1; DELETE FROM orders WHERE order_id = 2""")
    assert sorted(site.query("SELECT * FROM customers WHERE customer_id IN (1, 77)")) == [(1, "Al"), (77, "Di")]
    command(site, "finish", folder)
    assert site.query("SELECT customer_name FROM orders_flat WHERE order_id IN (2, 101)") == [("Di",)]


TRIGGER = """CREATE FUNCTION own() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; END $$;
CREATE TRIGGER zz_own BEFORE {event} ON orders FOR EACH ROW EXECUTE FUNCTION own()"""


@on_postgresql
def test_a_vetoed_update_changes_no_name(site):
    create_shop(site)
    site.run(TRIGGER.format(event="UPDATE", body="RETURN NULL"))
    migrate(site, "applied")
    before = state(site)
    site.run("UPDATE orders SET customer_name = 'Al' WHERE customer_id = 1")
    assert state(site) == before


@on_postgresql
@at_both_stages
def test_the_tables_own_trigger_runs_as_the_writer(site, stage):
    create_shop(site)
    clerk = site.role("SET search_path = public, pg_catalog")
    body = "INSERT INTO log SELECT current_user, current_setting('search_path'), count(*) FROM secrets; RETURN NEW"
    site.run(f"""CREATE TABLE log (who text, path text, seen int); CREATE TABLE secrets AS SELECT 1 AS secret;
        ALTER TABLE secrets ENABLE ROW LEVEL SECURITY; GRANT ALL ON orders, orders_order_id_seq, log, secrets
        TO {clerk.name}; {TRIGGER.format(event="INSERT", body=body)}""")
    migrate(site, stage, "orders")
    with site.driver(clerk.url) as connection:
        connection.execute(NEW_ORDER[stage])
    assert site.rows("log") == [(clerk.name, "public, pg_catalog", 0)]


@on_postgresql
@at_both_stages
def test_no_new_table_hides_one_later_in_a_roles_search_path(site, stage):
    create_shop(site)
    site.run("CREATE SCHEMA crm; CREATE TABLE crm.customers AS SELECT 'from crm' AS origin")
    application = site.role("SUPERUSER", "SET search_path = public, crm")
    migrate(site, stage, "orders")
    with site.driver(application.url) as connection:
        assert connection.execute("SELECT * FROM customers").fetchall() == [("from crm",)]


@on_postgresql
@at_both_stages
def test_dumps_sequences_and_older_snapshots_still_find_the_table(site, stage):
    create_shop(site)
    folder = plan(site)
    with ThreadPoolExecutor() as pool, site.driver() as older:
        older.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        running = pool.submit(command, site, "apply", folder, finish=stage == "finished")
        wait_until_held_up(site, running)
        assert older.execute("SELECT count(customer_name) FROM orders").fetchall() == [(100,)]
        older.execute("COMMIT")
        running.result()
    dump = subprocess.check_output([program("pg_dump"), "--inserts", "-t", "orders", site.target], text=True)
    assert dump.count("INSERT INTO public.orders VALUES") == 100
    assert site.query("SELECT pg_get_serial_sequence('orders', 'order_id')") == [("public.orders_order_id_seq",)]


@on_postgresql
@pytest.mark.parametrize("verb", ["apply", "finish", "revert"])
def test_unjoin_backs_off_from_an_applications_lock(site, verb):
    """The transaction goes on to want stronger locks, which is a deadlock for a migration that holds on to its own."""
    create_shop(site)
    folder = plan(site) if verb == "apply" else migrate(site, "applied")
    with ThreadPoolExecutor() as pool, site.driver() as holder, site.driver() as other:
        holder.execute("SET statement_timeout = '5s'; BEGIN; UPDATE orders SET qty = 98 WHERE order_id = 1")
        running = pool.submit(command, site, verb, folder)
        wait_until_held_up(site, running)
        other.execute("SET statement_timeout = '5s'; UPDATE orders SET qty = 99 WHERE order_id = 2")
        assert other.execute("SELECT count(*) FROM orders").fetchall() == [(100,)]
        holder.execute("INSERT INTO orders VALUES (101, 77, 'Di', 97); LOCK orders")
        assert not running.done()
        holder.execute("COMMIT")
        running.result()
    assert status(site, folder).state == {"apply": "applied", "finish": "finished", "revert": "pending"}[verb]
    late = site.query(f"SELECT qty, customer_name FROM {flat(site, 'orders')} WHERE qty > 90 ORDER BY qty")
    assert late == [(97, "Di"), (98, "n0"), (99, "n1")]


@on_postgresql
@at_both_stages
def test_upserts_row_locks_grouping_by_the_key_and_rival_updates_work(site, stage):
    create_shop(site)
    migrate(site, stage)
    site.run("INSERT INTO orders (order_id) VALUES (1) ON CONFLICT (order_id) DO UPDATE SET qty = 0")

    def add_up(_):
        with site.driver() as connection:
            for _ in range(100):
                connection.execute("UPDATE orders SET qty = qty + 1 WHERE order_id = 1")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_up, range(4)))
    assert site.query("SELECT qty FROM orders WHERE order_id = 1 FOR UPDATE") == [(400,)]
    assert len(site.query("SELECT qty, count(*) FROM orders GROUP BY orders.order_id")) == 100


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
