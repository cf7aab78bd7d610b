"""`apply` and `finish` on PostgreSQL while one process reads and another writes, and what the triggers add to a write.

The table has 1M or 10M orders, and a customer for every twenty. The baseline is the online split that a DBA would
write, under the same load: create the entity table and its trigger, fill it, add the foreign key NOT VALID, validate
it, index concurrently, prove by one join, and drop the columns. Start-up and planning are left out, and the table is
read once beforehand. The reader and the writer each pause for 1 ms between statements, and the longest wait is that of
their slowest statement. The writer inserts, updates and deletes, and changes to the new shape before `finish`; under
`apply --finish` it only updates and deletes. Cases: `1m`, `10m` and `writes`, or `tiny` for a quick trial.
"""

import multiprocessing
import os
import random
import sqlite3
import tempfile
import time
import uuid
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median

from sqlalchemy import make_url

import unjoin
from benchmarks.harness import Result
from benchmarks.servers import variable

SIZES = {"tiny": 20_000, "1m": 1_000_000, "10m": 10_000_000}
ORDERS_A_CUSTOMER = 20
LONGEST_RUN = 900
"""Seconds after which the reader and the writer stop by themselves."""
OLD_SHAPE, NEW_SHAPE, NO_INSERTS, STOP = range(4)

TABLE = """CREATE TABLE orders (order_id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL, customer_name TEXT,
  town TEXT, qty INTEGER, status TEXT DEFAULT 'new')"""
INSERT_MANY = """INSERT INTO orders (order_id, customer_id, customer_name, town, qty)
WITH RECURSIVE numbers (n) AS (SELECT {first} UNION ALL SELECT n + 1 FROM numbers WHERE n < {last})
SELECT n, c, 'customer ' || c / 2, 'town ' || c % 997, n % 17
FROM (SELECT n, CAST(n AS BIGINT) * 7919 % {customers} AS c FROM numbers) AS drawn"""

BY_HAND_APPLY = [
    "CREATE TABLE customers (customer_id INTEGER PRIMARY KEY, customer_name TEXT, town TEXT)",
    """CREATE FUNCTION follow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      IF current_setting('unjoin.shape', true) = 'new' THEN
        SELECT customer_name, town INTO NEW.customer_name, NEW.town FROM customers WHERE customer_id = NEW.customer_id;
      ELSE
        INSERT INTO customers VALUES (NEW.customer_id, NEW.customer_name, NEW.town) ON CONFLICT (customer_id)
        DO UPDATE SET customer_name = excluded.customer_name, town = excluded.town;
      END IF;
      RETURN NEW;
    END $$""",
    """CREATE TRIGGER follow BEFORE INSERT OR UPDATE OF customer_id, customer_name, town ON orders
    FOR EACH ROW EXECUTE FUNCTION follow()""",
    "INSERT INTO customers SELECT DISTINCT customer_id, customer_name, town FROM orders ON CONFLICT DO NOTHING",
]
BY_HAND_FINISH = [
    "ALTER TABLE orders ADD CONSTRAINT of_customer FOREIGN KEY (customer_id) REFERENCES customers NOT VALID",
    "ALTER TABLE orders VALIDATE CONSTRAINT of_customer",
    "CREATE INDEX CONCURRENTLY ON orders (customer_id)",
    """DO $$ BEGIN ASSERT (SELECT count(*) FROM orders AS o LEFT JOIN customers AS c USING (customer_id)
      WHERE (o.customer_name, o.town) IS DISTINCT FROM (c.customer_name, c.town)) = 0; END $$""",
    "DROP FUNCTION follow CASCADE; ALTER TABLE orders DROP customer_name, DROP town",
]

ADDING = "INSERT INTO customers VALUES (NEW.customer_id, NEW.customer_name, NEW.town) ON CONFLICT DO NOTHING"
BAREST_TRIGGER = {
    "sqlite": [f"CREATE TRIGGER follow AFTER INSERT ON orders BEGIN {ADDING}; END"],
    "postgresql": [
        f"CREATE FUNCTION follow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {ADDING}; RETURN NULL; END $$",
        "CREATE TRIGGER follow AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION follow()",
    ],
}
"""It only adds a missing customer. It may fail or wait, follows no change, and guards nothing."""
SAFE_TRIGGERS = {
    "sqlite": [
        "CREATE TABLE following (what TEXT)",
        f"""CREATE TRIGGER follow AFTER INSERT ON orders
        WHEN NOT EXISTS (SELECT 1 FROM customers WHERE customer_id = NEW.customer_id)
        BEGIN INSERT INTO following VALUES (1); {ADDING}; DELETE FROM following; END""",
        """CREATE TRIGGER guard BEFORE INSERT ON customers WHEN NOT EXISTS (SELECT 1 FROM following)
        BEGIN SELECT RAISE(ABORT, 'write to orders'); END""",
    ],
    "postgresql": [
        f"""CREATE FUNCTION follow() RETURNS trigger SECURITY DEFINER SET search_path = public, pg_temp
        SET lock_timeout = 5 LANGUAGE plpgsql AS $$ BEGIN
          SET LOCAL unjoin.following = on; {ADDING}; SET LOCAL unjoin.following = off; RETURN NULL;
        EXCEPTION WHEN OTHERS THEN RETURN NULL; END $$""",
        "CREATE FUNCTION never() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not measured'; END $$",
        "CREATE TRIGGER follow AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION follow()",
        """CREATE TRIGGER shape BEFORE INSERT OR UPDATE ON orders FOR EACH ROW
        WHEN (current_setting('unjoin.shape', true) = 'new') EXECUTE FUNCTION never()""",
        """CREATE TRIGGER guard AFTER INSERT ON customers FOR EACH ROW
        WHEN (current_setting('unjoin.following', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION never()""",
    ],
}
"""The same with the least that the promises add: it never fails or waits, it serves every role and lends none its
rights, and a direct write to customers or one in the new shape is noticed. It still follows no change."""
DROPS = {
    "sqlite": "SELECT printf('DROP TRIGGER \"%w\"', name) FROM sqlite_master WHERE type = 'trigger'",
    "postgresql": "SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass) FROM pg_trigger "
    "WHERE NOT tgisinternal",
}


def run(*cases):
    for case in cases or ("1m", "10m", "writes"):
        if case == "writes":
            yield from cost_of_triggers("sqlite")
            yield from cost_of_triggers("postgresql")
        else:
            yield from under_load(SIZES[case])


def connect(target):
    if isinstance(target, Path):
        connection = sqlite3.connect(target, isolation_level=None)
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        return closing(connection)
    import psycopg

    return psycopg.connect(target, autocommit=True)


@contextmanager
def database(template=None):
    """The URL of a new database, which is empty or a copy of the one at the URL `template`."""
    server, name = os.environ[variable("postgresql")], f"unjoin_bench_{uuid.uuid4().hex[:12]}"
    with connect(server) as administrator:
        origin = make_url(template).database if template else "template0"
        administrator.execute(f"CREATE DATABASE {name} TEMPLATE {origin} STRATEGY FILE_COPY")
        try:
            yield make_url(server).set(database=name).render_as_string(hide_password=False)
        finally:
            administrator.execute(f"DROP DATABASE {name} WITH (FORCE)")


def fill(target, rows):
    with connect(target) as connection:
        connection.execute(TABLE)
        connection.execute(INSERT_MANY.format(first=1, last=rows, customers=rows // ORDERS_A_CUSTOMER))
        connection.execute("ANALYZE" if isinstance(target, Path) else "VACUUM ANALYZE")


def planned(target, folder):
    with unjoin.connect(target) as db:
        return db.plan("orders", assume=["customer_id -> customer_name, town"]).write(folder)


def insert(order, customer):
    values = order, customer, f"customer {customer // 2}", f"town {customer % 997}"
    return "INSERT INTO orders VALUES (?, ?, ?, ?, 1, 'new')", values


def update(order):
    return "UPDATE orders SET qty = qty + 1 WHERE order_id = ?", (order,)


# Under load


def next_read(draw, rows, shape, count):
    return "SELECT qty, status FROM orders WHERE order_id = ?", (draw(rows),)


def next_write(draw, rows, shape, count):
    customers = rows // ORDERS_A_CUSTOMER
    if count % 10 == 9:
        return "DELETE FROM orders WHERE order_id = ?", (draw(rows),)
    if count % 2 or shape == NO_INSERTS:
        return update(draw(rows))
    if shape == NEW_SHAPE:
        return "INSERT INTO orders (order_id, customer_id, qty) VALUES (?, ?, 1)", (rows + 1 + count, draw(customers))
    return insert(rows + 1 + count, draw(customers + customers // 10))


def client(url, rows, next_statement, pipe):
    """Run statements in the shape last sent down the pipe, answering each message with the figures so far."""
    draw, deadline = random.Random(0).randrange, time.monotonic() + LONGEST_RUN
    shape, longest, count, failures = pipe.recv(), 0.0, 0, []
    with connect(url) as connection:
        pipe.send(None)
        while shape != STOP and time.monotonic() < deadline:
            statement, values = next_statement(draw, rows, shape, count)
            start = time.perf_counter()
            try:
                connection.execute(statement.replace("?", "%s"), values)
            except connection.Error as error:
                failures.append(error.sqlstate)
            longest, count = max(longest, time.perf_counter() - start), count + 1
            if pipe.poll(0.001):
                shape = pipe.recv()
                if shape == NEW_SHAPE:
                    connection.execute("SET unjoin.shape = 'new'")
                pipe.send((longest, count, failures))


def loaded(url, rows, steps):
    """The time taken, the longest wait, the count of statements and their failures. A step is (shape, action)."""
    context, pipes = multiprocessing.get_context("spawn"), []
    with connect(url) as connection:  # or the longest wait would be for the disk
        connection.execute("CREATE EXTENSION pg_prewarm")
        connection.execute("SELECT pg_prewarm('orders', 'read'), pg_prewarm('orders_pkey', 'read')")

    def tell(shape):
        for pipe in pipes:
            pipe.send(shape)
        return [pipe.recv() for pipe in pipes]

    with ExitStack() as cleanup:
        for next_statement in (next_read, next_write):
            ours, theirs = context.Pipe()
            process = context.Process(target=client, args=(url, rows, next_statement, theirs))
            process.start()
            theirs.close()
            cleanup.callback(process.join)
            cleanup.callback(process.terminate)
            pipes.append(ours)
        seconds = 0.0
        for shape, action in steps:
            tell(shape)
            start = time.perf_counter()
            action()
            seconds += time.perf_counter() - start
        waits, counts, failures = zip(*tell(STOP), strict=True)
    return seconds, max(waits), sum(counts), [each for some in failures for each in some]


def by_hand(url, rows, shapes):
    with connect(url) as connection:
        actions = [lambda some=some: list(map(connection.execute, some)) for some in (BY_HAND_APPLY, BY_HAND_FINISH)]
        return loaded(url, rows, zip(shapes, actions, strict=True))


def by_unjoin(url, rows, shapes, migration):
    with unjoin.connect(url) as db:
        steps = [(OLD_SHAPE, lambda: db.apply(migration)), (NEW_SHAPE, lambda: db.finish(migration))]
        if NO_INSERTS in shapes:
            steps = [(NO_INSERTS, lambda: db.apply(migration, finish=True))]
        return loaded(url, rows, steps)


def under_load(rows):
    ways = {"apply, then finish": (OLD_SHAPE, NEW_SHAPE), "apply --finish": (NO_INSERTS, NO_INSERTS)}
    with database() as original, tempfile.TemporaryDirectory() as folder:
        fill(original, rows)
        migration = planned(original, folder)
        for way, shapes in ways.items():
            with database(original) as url:
                seconds, wait, count, failures = by_unjoin(url, rows, shapes, migration)
            with database(original) as url:
                their_seconds, their_wait, _, their_failures = by_hand(url, rows, shapes)
            note = f"{len(failures)} of {count:,} statements failed, against {len(their_failures)}"
            note += "".join(f", {code}" for code in sorted(set(map(str, failures))))
            yield Result(f"{rows:,} rows, {way}", seconds, their_seconds, target=1 / 1.5, note=note)
            verdict = f"under 100 ms: {'met' if wait < 0.1 else '**missed**'}"
            yield Result(f"{rows:,} rows, {way}: longest wait", wait * 1e3, their_wait * 1e3, unit="ms", note=verdict)


# What the triggers add


def cost_of_triggers(engine, rows=200_000, rounds=5):
    """The median of some rounds on an applied table and on a plain one, in turn. Each statement commits by itself.

    Three more applied tables are floors: one has no trigger, one the barest, and one the barest that is safe.
    """
    customers, single, bulk = rows // ORDERS_A_CUSTOMER, 2000, 50_000
    writes = {
        "insert for a known customer": lambda first: [insert(first + n, n * 7 % customers) for n in range(single)],
        "insert for a new customer": lambda first: [insert(first + n, first + n) for n in range(single)],
        "update of a kept column": lambda first: [update(1 + n * 97 % rows) for n in range(single)],
        f"insert of {bulk:,} rows": lambda first: [
            (INSERT_MANY.format(first=first, last=first + bulk - 1, customers=customers), ())
        ],
    }
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        targets = [folder / name if engine == "sqlite" else cleanup.enter_context(database()) for name in "abcde"]
        for target in targets:
            fill(target, rows)
        migration = planned(targets[0], folder / "migrations")
        for target in (targets[0], *targets[2:]):
            with unjoin.connect(target) as db:
                db.apply(migration)
        connections, first = [cleanup.enter_context(connect(target)) for target in targets], rows + 1
        for connection, own in zip(connections[2:], ([], BAREST_TRIGGER[engine], SAFE_TRIGGERS[engine]), strict=True):
            for statement in [*(drop for (drop,) in connection.execute(DROPS[engine]).fetchall()), *own]:
                connection.execute(statement)
        for case, draw in writes.items():
            times = []
            for _ in range(rounds):
                statements, first = draw(first), first + bulk
                times.append([timed(connection, statements, engine) / len(statements) for connection in connections])
            applied, plain, *floors = (median(each) * 1e6 for each in zip(*times, strict=True))
            ratios = (each / plain for each in (applied, *floors))
            note = "{:.2f} times; no trigger {:.2f}, the barest {:.2f}, the barest safe one {:.2f}".format(*ratios)
            yield Result(f"{engine}, {case}", applied, plain, target=1 / 1.5, unit="µs", note=note)


def timed(connection, statements, engine):
    if engine == "postgresql":
        statements = [(statement.replace("?", "%s"), values or None) for statement, values in statements]
    start = time.perf_counter()
    for statement, values in statements:
        connection.execute(statement, values)
    return time.perf_counter() - start
