"""On PostgreSQL a migration is many transactions. It can be stopped, or written to, between any two."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise, product
from subprocess import PIPE

import pytest

from tests.migration.stages import IS_THOROUGH, command, on_postgresql, sampled, statements, status, wait_until_held_up
from tests.migration.support import ORDERS, create_orders, entity, factor, rows, schema, state, written
from tests.sites import program
from unjoin import UnjoinError

pytestmark = on_postgresql

SPLITS = {
    "natural keys": ORDERS,
    "surrogates": (
        ORDERS[0],
        entity("customers", "cust name zip", "cust", "towns", surrogate="customer_key"),
        entity("towns", "zip city", "zip", surrogate="town_key"),
    ),
    "mvd": (factor("places", "plant place"), factor("colours", "plant colour")),
}
FULL_DISK = "\nDO $$ BEGIN RAISE disk_full; END $$;"


class ScriptError(Exception):
    pass


class Subject:
    """A table and its migration."""

    def __init__(self, site, shape):
        self.site, self.is_mvd = site, shape == "mvd"
        self.table, self.flat = ("garden", "garden") if self.is_mvd else ("orders", "orders_flat")
        self.columns = "plant, place, colour" if self.is_mvd else "id, cust, qty, name, zip, city"
        self.create()
        self.folder = written(site, {self.table: SPLITS[shape]})
        self.original, self.rows = state(site), rows(site, self.table)

    def create(self):
        if self.is_mvd:
            self.site.run("CREATE TABLE garden (plant TEXT, place TEXT, colour TEXT)")
            self.site.insert("garden", [*(("rose", p, c) for p in "ab" for c in "xy"), ("fern", "a", "x")])
        else:
            create_orders(self.site)

    def text(self, script):
        return (self.folder / f"{script}.sql").read_text()

    def pieces(self, script):
        return statements(self.text(script))

    def start_from(self, *scripts):
        self.site.clear()
        self.create()
        if scripts:
            assert self.site.shell("".join(map(self.text, scripts)), "-v", "ON_ERROR_STOP=1").returncode == 0

    def run(self, verb, **options):
        command(self.site, verb, self.folder, **options)

    @property
    def state(self):
        return status(self.site, self.folder).state

    def read(self, connection, table):
        return sorted(map(repr, connection.execute(f"SELECT ROW({self.columns})::text FROM {table}")))

    def assert_usable(self, is_finished):
        """The old rows can be read and, unless the columns have gone, written."""
        table = self.flat if is_finished else self.table
        with self.site.driver() as connection:
            assert self.read(connection, table) == self.rows
            if not is_finished:
                row = "'ivy', 'a', 'x'" if self.is_mvd else "99, 99, 1, 'Di', 'z9', 'Ulm'"
                connection.execute(f"BEGIN; INSERT INTO {table} ({self.columns}) VALUES ({row}); DELETE FROM {table}")
                connection.execute("SET CONSTRAINTS ALL IMMEDIATE; ROLLBACK")


def stepping(site, pieces):
    """Run statements in one psql, yielding each one's number just before it runs. A failure ends the run."""
    script = site.folder / "paused.sql"
    script.write_text("".join(f"\n\\prompt 'before {i}\\n' unused\n{piece}" for i, piece in enumerate(pieces)))
    arguments = [program("psql"), "-XqAt", "-f", script, site.target]
    with subprocess.Popen(arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True) as psql:
        for line in psql.stdout:
            if line.startswith("before "):
                yield int(line.split()[1])
                print(file=psql.stdin, flush=True)
        errors = psql.stderr.read()
    if psql.returncode:
        raise ScriptError(errors)


def turning_points(site, pieces):
    """The statements whose work another connection sees. To stop anywhere else is to stop after the last of these."""
    seen = [(number, state(site)) for number in stepping(site, pieces)] + [(None, state(site))]
    return [number for (number, before), (_, after) in pairwise(seen) if before != after]


JOURNEYS = {
    "up": ((), "up", "apply", "pending", "applied"),
    "finish": (("up",), "finish", "finish", "applied", "finished"),
    "down from applied": (("up",), "down", "revert", "applied", "pending"),
    "down from finished": (("up", "finish"), "down", "revert", "finished", "pending"),
}
"""The scripts run before, the script that is stopped, its command, and the states before and after."""


@sampled(
    "shape, journey",
    SPLITS,
    JOURNEYS,
    quick=[("natural keys", "up"), ("surrogates", "finish"), ("mvd", "down from finished")],
)
def test_a_script_stopped_at_any_statement_is_completed_or_undone(site, shape, journey):
    earlier, script, verb, start, end = JOURNEYS[journey]
    subject = Subject(site, shape)
    subject.start_from(*earlier)
    pieces = subject.pieces(script)
    points, after = turning_points(site, pieces), schema(site)
    assert points
    assert subject.state == end
    for point in points[:-1]:
        done, rest = "".join(pieces[: point + 1]), "".join(pieces[point + 1 :])
        subject.start_from(*earlier)
        site.shell(done)  # The connection ends here.
        left, reported = state(site), subject.state
        subject.assert_usable(reported == "finished")
        assert reported in (start, end, "applied")
        subject.run(verb)
        assert (subject.state, schema(site)) == (end, after), point
        subject.assert_usable(end == "finished")

        subject.start_from(*earlier)
        assert "disk_full" in site.shell(done + FULL_DISK + rest).stderr
        assert state(site) == left
        subject.run("revert")
        assert (subject.state, state(site)) == ("pending", subject.original), point


FUSE = """CREATE SCHEMA fuse; CREATE SEQUENCE fuse.commands;
CREATE FUNCTION fuse.blow() RETURNS event_trigger LANGUAGE plpgsql AS
  $$ BEGIN IF nextval('fuse.commands') = {count} THEN {failure}; END IF; END $$;
CREATE EVENT TRIGGER fuse ON ddl_command_end WHEN TAG IN ('CREATE INDEX', 'CREATE VIEW') EXECUTE FUNCTION fuse.blow()"""
FAILURES = {
    "lost connection": "PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(5)",
    "full disk": "RAISE disk_full",
}


@sampled(["failure"], FAILURES, quick=[("lost connection",)])
def test_a_command_that_fails_inside_a_statement_says_so_and_can_be_run_again(site, failure):
    """An index that was being built concurrently is left behind, invalid."""
    subject = Subject(site, "natural keys")
    subject.run("apply")
    subject.run("finish")
    finished = state(site)
    for count in range(1, 20):
        subject.start_from()
        site.run(FUSE.format(count=count, failure=FAILURES[failure]))
        with suppress(UnjoinError):
            subject.run("apply")
            subject.run("finish")
            break
        site.run("DROP SCHEMA fuse CASCADE")
        subject.assert_usable(is_finished=False)
        if subject.state == "pending":
            subject.run("apply")
        subject.run("finish")
        assert state(site) == finished
        assert site.query("SELECT indexrelid::regclass::text FROM pg_index WHERE NOT indisvalid") == []
    assert 2 < count < 19


TRIPWIRE = """CREATE SCHEMA fuse;
CREATE FUNCTION fuse.blow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {failure}; RETURN NEW; END $$;
CREATE FUNCTION fuse.lay() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
  IF to_regclass('public.customers') IS NOT NULL AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgname = 'blow') THEN
    CREATE TRIGGER blow BEFORE INSERT ON public.customers FOR EACH ROW WHEN (NEW.cust = 1100)
      EXECUTE FUNCTION fuse.blow();
  END IF;
END $$;
CREATE EVENT TRIGGER lay ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION fuse.lay()"""


@pytest.mark.parametrize(("failure", "remedy"), [("lost connection", "apply"), ("full disk", "revert")])
def test_a_fill_stopped_in_the_middle_keeps_its_work_and_the_writes_made_since(site, failure, remedy):
    """A batch is a number of pages, so each row is given a page of its own."""
    create_orders(site, options="WITH (fillfactor = 10)", qty="TEXT")
    site.run("""INSERT INTO orders SELECT n, 100 + n / 9, repeat('x', 500), 'name ' || n / 9, 'z1', 'Bonn'
        FROM generate_series(10, 9000) AS n; ANALYZE orders""")
    folder = written(site)
    site.run(TRIPWIRE.format(failure=FAILURES[failure]))
    with pytest.raises(UnjoinError):
        command(site, "apply", folder)
    site.run("DROP SCHEMA fuse CASCADE")
    [(version,)] = site.query("SHOW server_version_num")
    has_batches = int(version) >= 140000  # An older server cannot scan a range of pages.
    assert has_batches <= len(site.rows("customers")) < 1004
    assert status(site, folder).state == "pending"
    site.run("UPDATE orders SET name = 'Al' WHERE cust IN (10, 1100); INSERT INTO orders VALUES (6, 13, 1, 'Di')")
    digest = "SELECT count(*), sum(hashtext(t::text)) FROM {} AS t"
    expected = site.query(digest.format("orders"))
    if remedy == "apply":
        command(site, "apply", folder)
        command(site, "finish", folder)
        assert site.query(digest.format("orders_flat")) == expected
    else:
        command(site, "revert", folder)
        assert site.query(digest.format("orders")) == expected
        assert {name for _, _, name, _ in schema(site)} == {"orders", "orders_pkey"}


TIMINGS = ("before", "committed while it waits", "made while it waits")


def finish_with_write(subject, moment, timing, write):
    """Run finish.sql with a write at its statement `moment`. Give the rows as the writer left them, and any error.

    A write that is made while the script waits for the table comes after the script's proof.
    """
    site, steps = subject.site, stepping(subject.site, subject.pieces("finish"))
    with ThreadPoolExecutor() as pool, site.driver() as writer:
        next(number for number in steps if number == moment)
        if subject.state == "finished":
            list(steps)
            return None, None
        writer.execute(f"SET statement_timeout = '10s'; BEGIN; SELECT FROM {subject.table}")
        if timing != "made while it waits":
            writer.execute(write)
            left = subject.read(writer, subject.table)
        if timing == "before":
            writer.execute("COMMIT")
        running = pool.submit(list, steps)
        wait_until_held_up(site, running)
        if timing == "made while it waits":
            writer.execute(write)
            left = subject.read(writer, subject.table)
        writer.execute("COMMIT")
        return left, running.exception()


def writes_during_finish(subject, write):
    """Make the write in each way at each moment before the columns go, yielding finish's error each time."""
    subject.start_from("up")
    moments = turning_points(subject.site, subject.pieces("finish"))
    for moment, timing in product(moments, TIMINGS if IS_THOROUGH or len(moments) < 6 else TIMINGS[-1:]):
        print(moment, timing)
        subject.start_from("up")
        subject.rows, error = finish_with_write(subject, moment, timing, write)
        if subject.rows is None:
            return
        yield error


CONTRADICTIONS = {
    "entity": ("natural keys", "UPDATE orders SET name = 'Al' WHERE id = 1"),
    "nested entity": (
        "natural keys",
        "INSERT INTO orders (id, cust, name, zip, city) VALUES (9, 19, 'Di', 'z1', 'Ulm')",
    ),
    "surrogate": ("surrogates", "INSERT INTO orders (id, cust, name, zip, city) VALUES (9, 10, 'Al', 'z1', 'Bonn')"),
    "mvd insert": ("mvd", "INSERT INTO garden VALUES ('rose', 'c', 'x')"),
    "mvd delete": ("mvd", "DELETE FROM garden WHERE (plant, place, colour) = ('rose', 'a', 'x')"),
}


@pytest.mark.parametrize("case", CONTRADICTIONS)
def test_no_column_is_dropped_while_a_row_written_during_finish_disagrees(site, case):
    shape, write = CONTRADICTIONS[case]
    subject, refusals = Subject(site, shape), 0
    for error in writes_during_finish(subject, write):
        assert "not fit the plan" in str(error)
        subject.assert_usable(is_finished=False)
        refusals += 1
    assert refusals >= len(TIMINGS)


RENAMES = {
    "entity": ("natural keys", "UPDATE orders SET name = 'Al' WHERE cust = 10"),
    "nested entity": ("natural keys", "UPDATE orders SET city = 'Ulm' WHERE zip = 'z1'"),
    "surrogate": ("surrogates", "UPDATE orders SET name = 'Al', zip = 'z3' WHERE cust = 10"),
    "mvd": ("mvd", "UPDATE garden SET place = 'c' WHERE place = 'a'"),
}


@pytest.mark.parametrize("case", RENAMES)
def test_a_rename_during_finish_is_kept_and_does_not_stop_it(site, case):
    shape, write = RENAMES[case]
    subject, kept = Subject(site, shape), 0
    for error in writes_during_finish(subject, write):
        assert error is None
        subject.assert_usable(is_finished=True)
        kept += 1
    assert kept >= len(TIMINGS)
