import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from unjoin.errors import UnjoinError

pytestmark = pytest.mark.engines("postgresql", reason="about PostgreSQL's own objects and locks")


def texts(site, table="orders"):
    return sorted(site.query(f"SELECT t::text FROM {table} t"))


def wait_until_blocked(site):
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    deadline = time.monotonic() + 30
    while site.query(waiting) == [(0,)]:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_every_object_is_carried_and_restored(orders, planned, dump):
    before, rows, rushed = dump(), texts(orders), texts(orders, "rushed")
    objects = """SELECT conname FROM pg_constraint WHERE connamespace = 'public'::regnamespace
        UNION SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace
        UNION SELECT tgname FROM pg_trigger WHERE NOT tgisinternal
        UNION SELECT description FROM pg_description WHERE objoid > 16383"""
    named = set(orders.query(objects))
    folder = planned()
    for _ in range(2):
        with orders.connect() as db:
            db.apply(folder)
            assert db.engine.catalog.table("orders").type == "view"
            assert (texts(orders), texts(orders, "rushed")) == (rows, rushed)
            assert named <= set(orders.query(objects))
            db.revert(folder)
        assert dump() == before


def test_a_dry_run_changes_nothing(orders, planned, dump, cli):
    before, folder = dump(), planned()
    assert cli("apply", orders.target, folder, "--dry-run").status == 0
    assert cli("apply", orders.target, folder, "--backup", folder / "copy").refused("not a file")
    assert dump() == before


def test_no_file_or_output_has_the_password(orders, cli, tmp_path):
    owner = orders.role("SUPERUSER")
    password, folder = owner.name[::-1], tmp_path / "out"
    outcomes = [
        cli("plan", owner.url, "orders", "--assume", "customer -> name", "-o", folder),
        cli("audit", owner.url, "--format", "sarif", "-o", folder / "audit.sarif"),
        cli("audit", owner.url, "--format", "markdown", "-o", folder / "audit.md"),
        cli("audit", owner.url, "--format", "html", "-o", folder / "audit.html"),
        cli("audit", owner.url),
        cli("discover", owner.url, "orders"),
        cli("inspect", owner.url, "--format", "json"),
        cli("apply", owner.url, folder),
        cli("verify", owner.url, owner.url),
        cli("revert", owner.url, folder),
    ]
    assert [outcome.err for outcome in outcomes if outcome.status == 2] == []
    outcomes += [cli("normalize", owner.url, "-o", folder / "new"), cli("apply", folder, owner.url)]
    outcomes += [cli("check", "orders", owner.url, "a -> b"), cli("apply", owner.url, owner.url)]
    written = [path.read_text() for path in folder.rglob("*") if path.is_file()]
    assert [text for text in (*written, *(each.out + each.err for each in outcomes)) if password in text] == []


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE orders SET name = 'other' WHERE id = 100",
        "GRANT SELECT (name) ON orders TO PUBLIC",
        "ALTER TABLE orders ALTER price SET DEFAULT 1",
        "ALTER TABLE orders ENABLE ROW LEVEL SECURITY",
        "CREATE OR REPLACE VIEW rushed AS SELECT id, name FROM orders",
    ],
)
def test_psql_changes_nothing_once_the_plan_is_stale(orders, planned, dump, change):
    script = (planned() / "up.sql").read_text()
    orders.run(change)
    before = dump()
    for options in ((), ("-v", "ON_ERROR_ROLLBACK=on")):
        assert "plan again" in orders.shell(script, *options).stderr
    assert dump() == before


def test_a_row_committed_during_the_wait_is_kept(orders, planned):
    folder = planned()
    owner = orders.role("SUPERUSER", "SET default_transaction_isolation = serializable")
    with orders.driver() as writer, ThreadPoolExecutor() as pool:
        with writer.transaction():
            writer.execute("INSERT INTO orders (customer, name) VALUES (9, 'late')")
            applying = pool.submit(orders.shell, (folder / "up.sql").read_text(), url=owner.url)
            wait_until_blocked(orders)
        assert applying.result().stderr == ""
    assert orders.query("SELECT name, pg_typeof(o)::text FROM orders o WHERE customer = 9") == [("late", "orders")]
    assert orders.query("SELECT relkind FROM pg_class WHERE relname = 'orders'") == [("v",)]


def test_a_writer_that_waits_for_the_migration_goes_through_the_view(orders, planned):
    script = (planned() / "up.sql").read_text().removesuffix("COMMIT;\n")
    with orders.driver() as migrating, ThreadPoolExecutor() as pool:
        migrating.execute(script)
        writing = pool.submit(orders.run, "INSERT INTO orders (customer, name) VALUES (9, 'late')")
        wait_until_blocked(orders)
        migrating.execute("COMMIT")
        writing.result()
    assert orders.query("SELECT name FROM orders WHERE customer = 9") == [("late",)]


def test_the_lock_is_given_up_in_time(orders, planned, dump, cli):
    before, folder = dump(), planned()
    impatient = orders.role("SUPERUSER", "SET lock_timeout = 50")
    with orders.driver() as reader, reader.transaction():
        reader.execute("SELECT FROM orders")
        assert cli("apply", impatient.url, folder).refused("nothing was changed", "holds a lock")
    assert dump() == before


def test_a_migration_whose_connection_drops_changes_nothing(orders, planned, dump):
    before, folder = dump(), planned()
    orders.run("""CREATE FUNCTION hang_up() RETURNS event_trigger LANGUAGE plpgsql AS
          $$ BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(5); END $$;
        CREATE EVENT TRIGGER hang_up ON ddl_command_end WHEN TAG IN ('CREATE TRIGGER') EXECUTE FUNCTION hang_up()""")
    with orders.connect() as db, pytest.raises(UnjoinError, match="was lost"):
        db.apply(folder)
    orders.run("DROP FUNCTION hang_up CASCADE")
    assert dump() == before


def test_owners_and_grants_are_kept_and_none_is_added(orders, planned, dump, cli):
    owner, clerk, stranger = orders.role(), orders.role(), orders.role()
    orders.run(f"""GRANT CREATE ON SCHEMA public TO {owner.name}; ALTER TABLE orders OWNER TO {owner.name};
        GRANT INSERT, SELECT (id, name) ON orders TO {clerk.name}; GRANT USAGE ON orders_ticket_seq TO {clerk.name};
        GRANT SELECT ON orders_id_seq TO {clerk.name} WITH GRANT OPTION; REVOKE TRUNCATE ON orders FROM {owner.name};
        ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO {stranger.name};
        ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO {stranger.name}""")
    before, folder = dump(), planned()
    assert cli("apply", clerk.url, folder).refused("nothing was changed", "ask the owner")
    assert cli("apply", orders.target, folder).status == 0
    mine = "relnamespace = 'public'::regnamespace AND relname !~ '^(products|parcels|log|rushed)'"
    assert orders.query(f"SELECT DISTINCT relowner::regrole::text FROM pg_class WHERE {mine}") == [(owner.name,)]
    assert orders.query(f"SELECT relname FROM pg_class WHERE relacl::text ~ '{stranger.name}'") == []
    assert orders.query(f"SELECT has_function_privilege('{stranger.name}', 'orders_write()', 'EXECUTE')") == [(False,)]
    with orders.driver(clerk.url) as connection:
        added = connection.execute("INSERT INTO orders (customer, name) VALUES (9, 'new') RETURNING id").fetchall()
    assert added == [(220,)]
    assert "permission denied" in orders.shell("SELECT zip FROM orders", url=clerk.url).stderr
    orders.run("DELETE FROM orders WHERE id = 220; DELETE FROM log")
    orders.run("SELECT setval('orders_id_seq', 210), setval('orders_ticket_seq', 12)")
    assert cli("revert", orders.target, folder).status == 0
    assert dump() == before


def test_an_owner_who_is_no_superuser_can_migrate_in_another_schema(site, cli, tmp_path):
    owner, long = site.role(), "é" * 30
    site.run(f"""CREATE SCHEMA "My shop" AUTHORIZATION {owner.name}; SET ROLE {owner.name};
        CREATE TABLE "My shop"."{long}" ("a%s :b" int, "$write$\\" text, "x';\n--" serial);
        INSERT INTO "My shop"."{long}" SELECT n % 3, 'v' || n % 3 FROM generate_series(1, 9) n""")
    table = f'"My shop"."{long}"'
    rows = texts(site, table)
    assume = ("--assume", '"a%s :b" -> "$write$\\"')
    assert cli("plan", owner.url, f"My shop.{long}", *assume, "-o", tmp_path).status == 0
    assert (cli("apply", owner.url, tmp_path).err, texts(site, table)) == ("", rows)
    site.run(f"INSERT INTO {table} VALUES (7, 'new'); DELETE FROM {table} WHERE \"a%s :b\" = 7")
    assert (cli("revert", owner.url, tmp_path).err, texts(site, table)) == ("", rows)


@pytest.mark.parametrize("declared", ["serial", "integer GENERATED ALWAYS AS IDENTITY"])
def test_a_dropped_surrogate_is_numbered_afresh(site, planned, declared):
    site.load("garden")
    rows = texts(site, "garden")
    site.run(f"ALTER TABLE garden ADD id {declared} PRIMARY KEY")
    folder = planned("garden", assume=(), drop_surrogate=True)
    with site.connect() as db:
        db.apply(folder)
        assert texts(site, "garden") == rows
        db.revert(folder)
    assert site.query("INSERT INTO garden VALUES ('a', 'b', 'c', 'd') RETURNING id")[0][0] > len(rows)


TRIGGER = (
    "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {}; RETURN NEW; END $$; CREATE TRIGGER odd {}"
)
EACH_ROW = "ON orders FOR EACH ROW EXECUTE FUNCTION f()"


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("ALTER TABLE orders ENABLE ROW LEVEL SECURITY", "row-level security"),
        ("CREATE POLICY odd ON orders USING (true)", "policy odd"),
        ("CREATE TABLE odd () INHERITS (orders)", "inheritance by odd"),
        ('CREATE TABLE odd (name varchar(20) COLLATE "C"); ALTER TABLE orders INHERIT odd', "inheritance from odd"),
        ("CREATE MATERIALIZED VIEW odd AS SELECT id FROM orders", "materialized view odd"),
        ("CREATE RULE odd AS ON DELETE TO orders DO INSTEAD NOTHING", "rule odd"),
        ("CREATE STATISTICS odd ON customer, price FROM orders", "statistics object odd"),
        ("CREATE PUBLICATION odd FOR TABLES IN SCHEMA public", "publication odd"),
        ("CREATE VIEW odd AS SELECT id, name FROM orders GROUP BY id", "view odd relies on the primary key"),
        ("CREATE VIEW odd AS SELECT ctid AS place FROM orders", "view odd needs a real table"),
        (
            "CREATE VIEW odd WITH (security_barrier) AS SELECT * FROM rushed WHERE id = 1",
            "odd is an updatable security",
        ),
        ("CREATE FUNCTION odd() RETURNS void LANGUAGE sql AS 'TRUNCATE log, orders CASCADE'", "odd() uses TRUNCATE"),
        ("CREATE TABLE odd (whole orders)", "odd.whole"),
        ("CREATE FUNCTION odd() RETURNS SETOF orders LANGUAGE sql AS 'TABLE orders'", "odd()"),
        ("CREATE TABLE odd (n int DEFAULT nextval('orders_id_seq'))", "odd.n"),
        ("ALTER TABLE orders ADD CONSTRAINT odd UNIQUE (id) INCLUDE (name)", "constraint odd"),
        (TRIGGER.format("NULL", "AFTER TRUNCATE ON orders EXECUTE FUNCTION f()"), "trigger odd needs a real table"),
        (TRIGGER.format("NULL", "AFTER DELETE ON orders EXECUTE FUNCTION f()"), "trigger odd would no longer fire"),
        (TRIGGER.format("PERFORM to_json(NEW)", f"AFTER INSERT {EACH_ROW}"), "trigger odd needs name"),
        (TRIGGER.format("PERFORM TG_TABLE_NAME", f"AFTER INSERT {EACH_ROW}"), "trigger odd uses TG_TABLE_NAME"),
        (TRIGGER.format("NEW.customer := 1", f"BEFORE INSERT {EACH_ROW}"), "trigger odd may set customer"),
        (TRIGGER.format("NULL", f"AFTER UPDATE OF price {EACH_ROW}"), "trigger odd fires on UPDATE OF"),
    ],
)
def test_what_cannot_be_carried_blocks_its_table_by_name(orders, cli, statement, words):
    orders.run(statement)
    outcome = cli("plan", orders.target, "--assume", "orders: customer -> name", "--format", "json")
    orders.run("DROP PUBLICATION IF EXISTS odd")
    assert words in {each["table"]: each["reason"] for each in outcome.json["skipped"]}["orders"]


def test_partitions_block(site):
    site.run("""CREATE TABLE t (a int, b int, c int) PARTITION BY HASH (a);
        CREATE TABLE t_all PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        INSERT INTO t SELECT n, n % 3, n % 3 * 2 FROM generate_series(1, 9) n""")
    with site.connect() as db:
        [skipped] = db.plan(assume=["t: b -> c"]).skipped
    assert "partitioning by HASH (a)" in skipped.reason
