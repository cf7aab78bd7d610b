import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.migration.support import ORDERS, apply, create_orders, main, migrated, refused, revert, written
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
            db.finish(folder)
            assert (texts(orders, "orders_flat"), texts(orders, "rushed")) == (rows, rushed)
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
        cli("status", owner.url, folder),
        cli("finish", owner.url, folder),
        cli("verify", owner.url, owner.url),
        cli("revert", owner.url, folder),
    ]
    assert [outcome.err for outcome in outcomes if outcome.status == 2] == []
    outcomes += [cli("normalize", owner.url, "-o", folder / "new"), cli("apply", folder, owner.url)]
    outcomes += [cli("check", "orders", owner.url, "a -> b"), cli("apply", owner.url, owner.url)]
    written = [path.read_text() for path in folder.rglob("*") if path.is_file()]
    assert [text for text in (*written, *(each.out + each.err for each in outcomes)) if password in text] == []


@pytest.mark.parametrize("options", [(), ("-v", "ON_ERROR_ROLLBACK=on")])
def test_psql_drops_no_column_after_a_failed_proof_even_if_it_carries_on(orders, planned, options):
    folder = planned()
    assert orders.shell((folder / "up.sql").read_text()).stderr == ""
    orders.run("UPDATE orders SET name = 'other' WHERE id = 100")
    rows, script = texts(orders), (folder / "finish.sql").read_text().replace("ON_ERROR_STOP on", "ON_ERROR_STOP off")
    assert "do not fit" in orders.shell(script, *options).stderr
    assert texts(orders) == rows
    with orders.connect() as db:
        assert [(each.state, each.contradictions) for each in db.status(folder).migrations] == [("applied", 1)]


def test_the_old_table_is_never_rewritten(orders, planned):
    file, folder = orders.query("SELECT 'orders'::regclass::oid, pg_relation_filenode('orders')"), planned()
    places = orders.query("SELECT ctid::text, xmin::text FROM orders")
    with orders.connect() as db:
        db.apply(folder, finish=True)
    assert orders.query("SELECT 'orders'::regclass::oid, pg_relation_filenode('orders')") == file
    assert orders.query("SELECT ctid::text, xmin::text FROM orders") == places


def test_an_insert_that_follows_a_bulk_insert_reads_one_entity(site, tmp_path):
    """A session keeps the plan that a trigger's query got at its first call."""
    adding = "INSERT INTO sales SELECT n, n % 2000, n % 2000 FROM generate_series({}, {}) AS n"
    site.run(f"CREATE TABLE sales (id int PRIMARY KEY, shop int NOT NULL, town int); {adding.format(1, 4000)}")
    with site.connect() as db:
        db.apply(db.plan("sales", assume=["shop -> town"], names={"shops": "shop"}).write(tmp_path / "out"))
    read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'shops'"
    with site.driver() as writer, writer.transaction():
        writer.execute(adding.format(4001, 24000))
        [(before,)] = writer.execute(read)
        writer.execute(adding.format(0, 0))
        assert writer.execute(read).fetchall() == [(before + 1,)]


def test_a_dry_run_does_not_complete_a_finish_that_was_stopped(orders, planned, dump):
    folder = planned()
    switch, _, _ = (folder / "finish.sql").read_text().rpartition("\n\n")
    assert orders.shell((folder / "up.sql").read_text() + switch).stderr == ""
    before = dump()
    with orders.connect() as db:
        db.finish(folder, dry_run=True)
        assert [(each.state, each.interrupted) for each in db.status(folder).migrations] == [("finished", True)]
    assert dump() == before


def test_a_table_may_have_the_name_of_a_built_in_type(site, tmp_path):
    site.run("CREATE TABLE line (id int PRIMARY KEY, box_id int NOT NULL, size text)")
    site.run("INSERT INTO line VALUES (1, 1, 'S')")
    with site.connect() as db:
        folder = db.plan("line", assume=["box_id -> size"], names={"box": "box_id"}).write(tmp_path / "out")
        db.apply(folder)
        site.run("INSERT INTO line VALUES (2, 1, 'S'), (3, 2, 'L'), (4, 2, 'L')")
        assert sorted(site.query("SELECT * FROM box")) == [(1, "S"), (2, "L")]
        db.finish(folder)
    assert len(site.query("SELECT * FROM line_flat")) == 4


def test_columns_of_a_domain_that_forbids_null_come_back(orders, planned, dump):
    orders.run("""CREATE DOMAIN given AS text NOT NULL; ALTER TABLE orders ADD nick given DEFAULT 'n', ADD memo given
        DEFAULT 'm'; ALTER TABLE orders ALTER memo DROP DEFAULT; UPDATE orders SET nick = 'n' || customer, memo = id""")
    before, rows, folder = dump(), texts(orders), planned(assume=["customer -> nick"])
    with orders.connect() as db:
        db.apply(folder, finish=True)
        assert orders.query("SELECT nick FROM customers WHERE customer = 1") == [("n1",)]
        db.revert(folder)
    assert (dump(), texts(orders)) == (before, rows)


def test_columns_come_back_to_a_row_that_fills_most_of_its_page(orders, planned, dump):
    orders.run("ALTER TABLE orders " + ", ".join(f"ADD m{n} bigint NOT NULL DEFAULT 1" for n in range(600)))
    before, migration = dump(), planned()
    with orders.connect() as db:
        db.apply(migration, finish=True)
        db.revert(migration)
    assert dump() == before


def test_a_policy_for_writes_that_the_plan_has_not_seen_stops_it(orders, planned):
    folder = planned()
    orders.run("ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON orders USING (customer = 1)")
    with orders.connect() as db, pytest.raises(UnjoinError, match="unplanned policy own"):
        db.apply(folder)


def test_new_code_can_run_beside_old_code(orders, planned):
    folder = planned()
    with orders.connect() as db, orders.driver() as new:
        db.apply(folder)
        new.execute("SET unjoin.shape = 'new'")
        new.execute("INSERT INTO customers (customer, name) VALUES (9, 'late'), (8, 'idle')")
        new.execute("INSERT INTO orders (customer) VALUES (9); UPDATE orders SET customer = 9 WHERE id = 100")
        new.execute("UPDATE customers SET zip = '77777' WHERE customer = 9")
        assert orders.query("SELECT name, zip FROM orders WHERE customer = 9") == [("late", "77777")] * 2
        for write in ("INSERT INTO orders (customer) VALUES (7)", "DELETE FROM customers", "TRUNCATE customers"):
            refused(orders, f"SET unjoin.shape = 'new'; {write}")
        with pytest.raises(UnjoinError, match="customers has rows that are in no row of orders"):
            db.revert(folder)
        db.finish(folder)
        new.execute("INSERT INTO orders (customer) VALUES (8)")
    assert orders.query("SELECT name FROM orders_flat WHERE customer = 8") == [("idle",)]


def test_under_row_security_a_role_sees_no_more_than_it_did(orders, planned):
    clerk = orders.role()
    orders.run(f"""ALTER TABLE orders ENABLE ROW LEVEL SECURITY; GRANT SELECT ON orders TO {clerk.name};
        CREATE POLICY own ON orders FOR SELECT USING (customer = 1 AND price > 0); DROP VIEW rushed CASCADE""")
    folder = planned()
    with orders.connect() as db:
        db.apply(folder, finish=True)
        assert orders.shell("SELECT name FROM customers", url=clerk.url).stdout == "name 1\n"
        flat = orders.shell("SELECT DISTINCT name FROM orders_flat", url=clerk.url)
        assert flat.stdout == "name 1\n" or "permission denied" in flat.stderr  # before version 15
        db.revert(folder)
    assert orders.shell("SELECT DISTINCT name FROM orders", url=clerk.url).stdout == "name 1\n"


def test_a_row_committed_during_the_wait_is_kept(orders, planned):
    folder = planned()
    owner = orders.role("SUPERUSER", "SET default_transaction_isolation = serializable")
    with orders.driver() as writer, ThreadPoolExecutor() as pool:
        with writer.transaction():
            writer.execute("INSERT INTO orders (customer, name) VALUES (9, 'late')")
            applying = pool.submit(orders.shell, (folder / "up.sql").read_text(), url=owner.url)
            wait_until_blocked(orders)
        assert applying.result().stderr == ""
    assert orders.query("SELECT name, customer FROM customers WHERE customer = 9") == [("late", 9)]


def test_the_lock_is_given_up_in_time(orders, planned, dump, cli):
    before, folder = dump(), planned()
    impatient = orders.role("SUPERUSER", "SET lock_timeout = 50")
    with orders.driver() as reader, reader.transaction():
        reader.execute("DELETE FROM orders WHERE false")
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
    folder = planned()  # owners and grants are read when it runs
    orders.run(f"""GRANT CREATE ON SCHEMA public TO {owner.name}; ALTER TABLE orders OWNER TO {owner.name};
        GRANT INSERT, SELECT (id, name) ON orders TO {clerk.name}; GRANT USAGE ON orders_ticket_seq TO {clerk.name};
        GRANT SELECT ON orders_id_seq TO {clerk.name} WITH GRANT OPTION; REVOKE TRUNCATE ON orders FROM {owner.name};
        ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO {stranger.name};
        ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO {stranger.name}""")
    before = dump()
    assert cli("apply", clerk.url, folder).refused("nothing was changed", "ask the owner")
    assert cli("apply", orders.target, folder).status == 0
    executable = f"prorettype = 'trigger'::regtype AND has_function_privilege('{stranger.name}', oid, 'EXECUTE')"
    assert orders.query(f"SELECT proname FROM pg_proc WHERE proname ~ '^unjoin' AND {executable}") == []
    mine = "relnamespace = 'public'::regnamespace AND relname !~ '^(products|parcels|log|rushed)'"
    assert orders.query(f"SELECT DISTINCT relowner::regrole::text FROM pg_class WHERE {mine}") == [(owner.name,)]
    assert orders.query(f"SELECT relname FROM pg_class WHERE relacl::text ~ '{stranger.name}'") == []
    with orders.driver(clerk.url) as connection:
        added = connection.execute("INSERT INTO orders (customer, name) VALUES (9, 'new') RETURNING id").fetchall()
    assert added == [(220,)]
    assert cli("finish", orders.target, folder).status == 0
    for table in ("customers", "orders_flat"):
        assert "new" in orders.shell(f"SELECT name FROM {table}", url=clerk.url).stdout
        assert "permission denied" in orders.shell(f"SELECT zip FROM {table}", url=clerk.url).stderr
    orders.run("DELETE FROM orders WHERE id = 220; DELETE FROM log; DELETE FROM customers WHERE customer = 9")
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
    assert cli("finish", owner.url, tmp_path).err == ""
    assert (cli("revert", owner.url, tmp_path, "--drop-unused").err, texts(site, table)) == ("", rows)


@pytest.mark.parametrize("declared", ["serial", "integer GENERATED ALWAYS AS IDENTITY"])
def test_a_dropped_surrogate_is_numbered_afresh(site, planned, declared):
    site.load("garden")
    rows = texts(site, "garden")
    site.run(f"ALTER TABLE garden ADD id {declared} PRIMARY KEY")
    folder = planned("garden", assume=(), drop_surrogate=True)
    with site.connect() as db:
        db.apply(folder, finish=True)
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
        ("ALTER TABLE orders FORCE ROW LEVEL SECURITY", "forced row-level security"),
        ("CREATE POLICY odd ON orders USING (name > 'a')", "policy odd"),
        ("CREATE TABLE odd () INHERITS (orders)", "inheritance by odd"),
        ('CREATE TABLE odd (name varchar(20) COLLATE "C"); ALTER TABLE orders INHERIT odd', "inheritance from odd"),
        ("CREATE MATERIALIZED VIEW odd AS SELECT name FROM orders", "materialized view odd"),
        ("CREATE RULE odd AS ON DELETE TO orders DO ALSO INSERT INTO log VALUES (OLD.name)", "rule odd"),
        ("CREATE STATISTICS odd ON customer, name FROM orders", "statistics object odd"),
        ("CREATE PUBLICATION odd FOR TABLE orders", "publication odd"),
        ("CREATE VIEW odd AS SELECT id, name FROM orders GROUP BY id", "view odd needs a real table"),
        ("CREATE VIEW odd AS SELECT ctid AS place, name FROM orders", "view odd needs a real table"),
        ("CREATE VIEW odd AS SELECT name FROM orders FOR UPDATE", "view odd samples or locks rows"),
        ("CREATE FUNCTION odd() RETURNS text LANGUAGE sql AS 'SELECT name FROM orders'", "function odd()"),
        ("ALTER TABLE orders ADD CONSTRAINT odd UNIQUE (id) INCLUDE (name)", "constraint odd"),
        (TRIGGER.format("PERFORM to_json(NEW)", f"AFTER INSERT {EACH_ROW}"), "trigger odd needs name"),
        (TRIGGER.format("NULL", f"AFTER UPDATE OF name {EACH_ROW}"), "trigger odd needs name"),
    ],
)
def test_what_cannot_be_carried_blocks_its_table_by_name(orders, cli, statement, words):
    orders.run(statement)
    outcome = cli("plan", orders.target, "--assume", "orders: customer -> name", "--format", "json")
    orders.run("DROP PUBLICATION IF EXISTS odd")
    assert words in {each["table"]: each["reason"] for each in outcome.json["skipped"]}["orders"]


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE POLICY odd ON orders USING (price > 0)",
        "CREATE RULE odd AS ON UPDATE TO orders DO ALSO INSERT INTO log VALUES (OLD.product)",
        "CREATE STATISTICS odd ON customer, price FROM orders",
        "CREATE VIEW odd AS SELECT id, mood, ctid AS place FROM orders FOR UPDATE",
        "CREATE VIEW odd WITH (security_barrier) AS SELECT * FROM rushed WHERE id = 1",
        "CREATE FUNCTION odd() RETURNS void LANGUAGE sql AS 'TRUNCATE log, orders CASCADE'",
        "CREATE TABLE odd (n int DEFAULT nextval('orders_id_seq'))",
        TRIGGER.format("PERFORM TG_TABLE_NAME", "AFTER TRUNCATE ON orders EXECUTE FUNCTION f()"),
        TRIGGER.format("NEW.customer := 1", f"BEFORE UPDATE OF price {EACH_ROW}"),
    ],
)
def test_what_uses_no_moved_column_is_left_as_it_is(orders, planned, dump, statement):
    orders.run(statement)
    before, folder = dump(), planned()
    with orders.connect() as db:
        db.apply(folder, finish=True)
        db.revert(folder)
    assert dump() == before


def test_the_sample_shops_scripts_grow_no_longer(site, tmp_path):
    """The goal is 300 lines, as on the other engines. docs/performance.md says why they have more."""
    site.load("shop")
    with site.connect() as db:
        folder = db.plan(exact=True).write(tmp_path / "out")
    most = 418 if site.query("SHOW server_version_num")[0][0] >= "18" else 411  # it names each NOT NULL
    assert 200 < sum(len((folder / name).read_text().splitlines()) for name in ("up.sql", "finish.sql")) <= most


def test_a_revert_that_needs_too_many_columns_says_so(site):
    create_orders(site)
    folder = migrated(site)
    site.run("ALTER TABLE orders " + ", ".join(f"ADD c{n} int" for n in range(800)))
    site.run("CREATE VIEW late AS SELECT c7 FROM orders")
    with pytest.raises(UnjoinError, match=r"nothing was changed.*1,600 that PostgreSQL allows"):
        revert(site, folder)


def test_a_table_too_wide_to_add_its_columns_again_is_reverted_time_after_time(site, dump):
    kinds = ["int NOT NULL DEFAULT {}", """varchar(9) COLLATE "C" DEFAULT 'v{}'""", "numeric(7, 2)", "int[]"]
    more = ", ".join(f"c{n} {kinds[n % 4].format(n)}" for n in range(8))
    more += "".join(f", c{n} int2" for n in range(8, 900))
    after = """UPDATE orders SET c0 = id, c2 = qty / 4.0; CREATE INDEX ON orders (c1, qty);
        UPDATE orders SET c3 = ARRAY[id, qty], c500 = 5, c899 = id; COMMENT ON COLUMN orders.c3 IS 'x';
        ALTER TABLE orders ADD UNIQUE (c0), ADD CHECK (c2 < 5), ALTER c1 SET STORAGE PLAIN;
        CREATE TABLE notes (c0 int REFERENCES orders (c0)); INSERT INTO notes VALUES (2)"""
    create_orders(site, more, after=after)
    kept = main("sales", " ".join(["id cust qty", *(f"c{n}" for n in range(900))]), "id", "customers")
    before, rows, folder = dump(), texts(site), written(site, {"orders": (kept, *ORDERS[1:])})
    for _ in range(2):
        apply(site, folder, finish=True)
        revert(site, folder)
        assert dump() == before and texts(site) == rows


def test_partitions_block(site):
    site.run("""CREATE TABLE t (a int, b int, c int) PARTITION BY HASH (a);
        CREATE TABLE t_all PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        INSERT INTO t SELECT n, n % 3, n % 3 * 2 FROM generate_series(1, 9) n""")
    with site.connect() as db:
        [skipped] = db.plan(assume=["t: b -> c"]).skipped
    assert "partitioning by HASH (a)" in skipped.reason


@pytest.mark.parametrize("columns", ["id, cust, qty, name, zip, city", "name, id, zip, cust, city, qty"])
def test_a_revert_writes_each_row_once_wherever_the_moved_columns_stood(site, dump, columns):
    create_orders(site, after=f"CREATE TABLE o AS SELECT {columns} FROM orders; DROP TABLE orders")
    site.run("ALTER TABLE o RENAME TO orders; ALTER TABLE orders ADD PRIMARY KEY (id); CREATE INDEX ON orders (qty)")
    before, rows = dump(), site.query("TABLE orders ORDER BY id")
    revert(site, migrated(site))
    assert dump() == before and site.query("TABLE orders ORDER BY id") == rows
    assert sorted(site.query("SELECT ctid::text FROM orders")) == [(f"(0,{place})",) for place in range(5, 9)]


def test_a_revert_that_would_miss_a_row_changes_nothing(site):
    create_orders(site, after="ALTER TABLE orders DROP qty; ALTER TABLE orders ADD qty int DEFAULT 7")
    folder = migrated(site)
    script = folder / "down.sql"
    script.write_text(script.read_text().replace("$rows$)", " WHERE orders.id > 1$rows$)"))
    with pytest.raises(UnjoinError, match="nothing was changed: the new tables do not give back every row of orders"):
        revert(site, folder)
    assert site.query("SELECT qty FROM orders") == [(7,)] * 4


def test_a_migration_whose_revert_needs_too_many_locks_is_not_begun(site, dump):
    create_orders(site)
    folder, before = written(site), dump()
    plan = json.loads((folder / "plan.json").read_text())
    link = {"kind": "link", "table": ["orders"], "columns": [], "subject": [], "tables": []}
    plan["migration"]["signs"] += [link] * 9000
    (folder / "plan.json").write_text(json.dumps(plan))
    with pytest.raises(UnjoinError, match=r"needs about 54,000 locks .* set max_locks_per_transaction to \d+ or more"):
        apply(site, folder)
    assert dump() == before
