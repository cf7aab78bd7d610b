"""What PostgreSQL's triggers, roles, locks and tools do after a migration."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.migration.shop import NEW_ORDER, at_both_stages, create_shop, flat, migrate, plan
from tests.migration.stages import command, on_postgresql, status, wait_until_held_up
from tests.migration.support import state
from tests.sites import program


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
