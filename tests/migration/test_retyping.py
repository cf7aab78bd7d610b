"""Text gets the type of its values, and every old cell comes back as it was."""

import re
import shlex
import shutil
import tempfile
from datetime import date, datetime, timedelta
from random import Random

import pytest
from sqlalchemy.dialects import sqlite

from tests.migration import support
from tests.migration.stages import on_postgresql
from tests.migration.support import (
    TABLES_AND_VIEWS,
    answers_alike,
    migrating,
    on_duckdb,
    on_files,
    on_sqlite,
    state,
    writing,
)
from unjoin import UnjoinError, sql
from unjoin.discovery.columns.typed import read_as
from unjoin.discovery.columns.values import Values
from unjoin.discovery.loading import relation_of
from unjoin.engines.ddl import ddl_for
from unjoin.planning.retyping import Retyping
from unjoin.planning.steering import Clock, Steering, TableSteering

DAYS = [date(2019, 12, 1) + timedelta(7 * n) for n in range(60)]
ROWS = [
    (n, f"${n * n * 1.25:,.2f}", f"{day:%d.%m.%Y}", "Yes" if n % 3 else "No", f"note {n % 7}")
    for n, day in enumerate(DAYS)
]
ODD = [(60, "<10", "1.2.2020", "yes", "x"), (61, "1200.5", None, None, "y")]


def sales(site, rows=ROWS, **definitions):
    columns = {"id": "INTEGER PRIMARY KEY"} | dict.fromkeys(("price", "sold", "paid", "note"), "TEXT")
    site.create("sales", columns | definitions, rows)


def written(site, **options):
    with site.connect() as db:
        plan = db.plan(**{"only": "retype"} | options)
        assert not plan.skipped
        return plan.write(tempfile.mkdtemp(dir=site.folder))


def round_trip(site, when_finished=lambda: None, **options):
    before, folder = state(site, TABLES_AND_VIEWS), written(site, **options)
    for step, reached in ((support.apply, "applied"), (support.finish, "finished")):
        step(site, folder)
        assert support.status(site, folder).state == reached
        assert answers_alike(before[1], state(site, TABLES_AND_VIEWS)[1])
    when_finished()
    support.revert(site, folder)
    assert (state(site, TABLES_AND_VIEWS), support.status(site, folder).state) == (before, "pending")


@on_postgresql
def test_an_index_for_like_becomes_a_plain_one_unless_there_is_one(site):
    sales(site)
    site.run("CREATE INDEX by_price ON sales (price); CREATE INDEX price_like ON sales (price text_pattern_ops)")
    site.run("CREATE INDEX sold_like ON sales (sold text_pattern_ops)")

    def check():
        found = site.query("SELECT indexname FROM pg_indexes WHERE tablename = 'sales' ORDER BY 1")
        assert found == [("by_price",), ("sales_pkey",), ("sold_like",)]
        assert site.query("SELECT max(sold) FROM sales") == [(DAYS[-1],)]

    round_trip(site, check)


@migrating
def test_values_get_their_types_and_keep_their_default_and_index(site):
    sales(site, price="TEXT NOT NULL DEFAULT '$0.00'")
    site.run("CREATE INDEX by_day ON sales (sold, note); CREATE VIEW dear AS SELECT price FROM sales")

    def check():
        [(total, last, paid)] = site.query("SELECT sum(price), max(sold), sum(CAST(paid AS INTEGER)) FROM sales")
        assert (float(total), str(last), paid) == (1.25 * sum(n * n for n in range(60)), str(DAYS[-1]), 40)
        assert "by_day" in [name for _, _, name, _ in support.schema(site)]
        site.run("INSERT INTO sales (id, sold) VALUES (99, '2024-02-29')")
        assert site.query("SELECT price, sold FROM sales_flat WHERE id = 99") == [("$0.00", "29.02.2024")]
        with pytest.raises(Exception, match=r"(?i)check|conver|invalid input"):
            site.run("UPDATE sales SET price = '$5.00'")
        site.run("DELETE FROM sales WHERE id = 99")
        with site.connect() as db:
            assert not db.plan(only="retype").plans

    round_trip(site, check)


@migrating
def test_odd_cells_are_kept_as_exceptions(site):
    sales(site, ROWS + ODD)

    def check():
        kept = {(60, "price", "<10"), (60, "sold", "1.2.2020"), (60, "paid", "yes"), (61, "price", "1200.5")}
        assert set(site.query("SELECT id, column_name, original_text FROM sales_exceptions")) == kept
        assert site.query("SELECT price FROM sales WHERE id > 59 ORDER BY id") == [(None,), (1200.5,)]

    round_trip(site, check)


@migrating
def test_a_retyped_column_can_key_an_entity_move_to_one_or_get_a_name(site):
    rows = [(n, f"{n % 20 * 1.5:.2f}", f"{DAYS[n % 20]:%d.%m.%Y}", f"{n / 8:.3f}", f"w{n % 20}") for n in range(80)]
    sales(site, rows)

    def check():
        assert site.query("SELECT max(fee) FROM sales") == [(9.875,)]
        assert site.query("SELECT count(*), max(price) FROM days") == [(20, 28.5)]

    names = {"fee": "retype(paid)", "days": "sold"}
    round_trip(site, check, only="retype, split", assume="sold -> price, note", names=names)


@migrating
def test_spellings_are_lost_only_on_request_and_values_never(site):
    sales(site, ROWS + ODD)
    with site.connect() as db:
        plan = db.plan(only="retype", assume="retype(price) -> decimal", drop_spelling=True)
        assert "1 cell" in plan.plans[0].design.losses[0]
        folder = plan.write(site.folder / "migrations")
    support.apply(site, folder, finish=True)
    support.revert(site, folder)
    assert sorted(site.rows("sales")) == [*ROWS, ODD[0], (61, "$1,200.50", None, None, "y")]


@writing
def test_writes_during_the_trial_are_taken_and_come_back(site):
    sales(site, ROWS + ODD)
    support.apply(site, folder := written(site))
    site.run("CREATE TABLE twin AS SELECT * FROM sales")
    random, cells = Random(0), ["'$7.00'", "'7'", "''", "NULL", "'30.02.2020'", "'01.03.2020'", "'No'", "'it''s'"]
    for n in range(40):
        column, cell, row = random.choice(["price", "sold", "paid"]), random.choice(cells), random.randint(55, 61)
        write = random.choice(
            [
                f"INSERT INTO {{}} (id, {column}) VALUES ({100 + n}, {cell})",
                *[f"UPDATE {{}} SET {column} = {cell} WHERE id = {row}"] * 3,
                f"DELETE FROM {{}} WHERE id = {100 + n // 2}",
            ]
        )
        site.run(f"{write.format('sales')}; {write.format('twin')}")
    support.finish(site, folder)
    assert support.rows(site, "sales_flat") == support.rows(site, "twin")
    support.revert(site, folder)
    assert support.rows(site, "sales") == support.rows(site, "twin")


@migrating
@pytest.mark.parametrize("unit", ["${:,.2f}", "{:.2f}%"])
def test_without_exceptions_a_text_that_is_nearly_a_number_is_refused(site, unit):
    sales(site, [(n, unit.format(n * n * 1.25), None, None, None) for n in range(60)])
    folder = written(site)
    for digits in ("1.005", "1,2.00", " 1.00", "1e2", "", "nan", "9" * 16 + ".99", "-" + "9" * 40):
        cell = re.sub("{.*}", digits, unit)
        site.run(f"UPDATE sales SET price = '{cell}' WHERE id = 3")
        with pytest.raises(UnjoinError, match="do not fit the plan"):
            support.apply(site, folder, finish=True)
        assert site.query("SELECT price FROM sales WHERE id = 3") == [(cell,)]


@writing
def test_without_exceptions_an_odd_write_holds_up_finish(site):
    sales(site, id="INTEGER")
    support.apply(site, folder := written(site, without="key"))
    site.run("UPDATE sales SET price = 'free' WHERE id = 3")
    assert support.status(site, folder).contradictions == 1
    with pytest.raises(UnjoinError):
        support.finish(site, folder)
    assert site.query("SELECT price FROM sales WHERE id = 3") == [("free",)]


@migrating
@pytest.mark.parametrize("shape", ['{{"due": "{}"}}', '[{{"n": 1, "due": "{}"}}]'])
def test_a_text_that_comes_out_of_a_cell_is_retyped_in_the_same_plan(site, shape):
    rows = [(n, shape.format(f"{day:%d.%m.%Y}")) for n, day in enumerate(DAYS)]
    site.create("jobs", {"id": "INTEGER PRIMARY KEY", "terms": "TEXT"}, [*rows, (60, shape.format("soon"))])

    def check():
        tables = [name for kind, _, name, _ in support.schema(site) if kind == "table"]
        assert str(DAYS[-1]) in {str(cell) for table in tables for row in site.rows(table) for cell in row}

    round_trip(site, check, only="unnest, retype")


@on_files
def test_the_audits_command_plans_it_and_a_copy_has_no_such_finding(site, cli):
    sales(site, ROWS + ODD)
    [finding] = (f for f in cli("audit", site.target, "--format", "json").json["findings"] if "as-text" in f["rule"])
    [plan] = cli(*shlex.split(finding["command"])[1:], "--format", "json").json["plans"]
    assert [(c["kind"], *c["columns"]) for c in plan["changes"]] == [("retype", n) for n in ("price", "sold", "paid")]
    assert cli("normalize", site.target, "--type", "paid=text", "-o", site.path.with_stem("new")).status == 0
    new = site.sibling("new")
    assert sorted(new.rows("sales")) == ROWS + ODD
    found = cli("audit", new.target, "--format", "json").json["findings"]
    assert [f["columns"] for f in found if "as-text" in f["rule"]] == [["paid"]]


@on_sqlite
@pytest.mark.parametrize("orm", ["sqlalchemy", "django"])
def test_milliseconds_are_stored_as_an_orm_looks_for_them(site, orm):
    """SQLAlchemy always writes six digits. Django writes what `str` does, which is none for a whole second."""
    moments = [datetime(2024, 1, 1 + n % 28, 9, n, 0, 1000 * (n % 3)) for n in range(40)]
    site.create("log", {"id": "INTEGER PRIMARY KEY", "at": "TEXT"}, enumerate(f"{m:%F %T.%f}"[:-3] for m in moments))
    spelt = str if orm == "django" else sqlite.DATETIME().bind_processor(None)
    with site.connect() as db, db.engine.snapshot():
        ddl, table = ddl_for(db.engine), db.engine.catalog.table("log")
        steering = Steering(clock=Clock("UTC", "UTC", is_aware=True) if orm == "django" else None)
        relation = relation_of(db.engine, table)
        typed = read_as(Values(table.column("at"), relation), None, steering.reading)
        retype = Retyping(ddl, table, relation, steering, TableSteering()).retype(typed)
        value = retype.forward(ddl, lambda name: sql.column(name, "log"))["at"]
        text = retype.backward(ddl, lambda _: value.copy())["at"]
        found = db.engine.query(sql.rows_of(sql.table("log"), None, value, text))
    assert found == [(spelt(m), old) for m, (_, old) in zip(moments, site.rows("log"), strict=True)]


@on_duckdb
def test_a_table_that_nothing_depends_on_is_altered_and_not_copied(site):
    sales(site, id="INTEGER")
    before, folder = state(site, TABLES_AND_VIEWS), written(site, only="retype, key", assume="key(id)")
    assert "DROP TABLE sales" not in (folder / "up_and_finish.sql").read_text()
    for breach in ("0", "NULL"):
        site.run(f"INSERT INTO sales SELECT {breach}, price, sold, paid, 'odd' FROM sales LIMIT 1")
        with pytest.raises(UnjoinError, match="nothing was changed"):
            support.apply(site, folder, finish=True)
        site.run("DELETE FROM sales WHERE note = 'odd'")
    site.run("ALTER TABLE sales ADD later INTEGER DEFAULT 7")
    support.apply(site, folder, finish=True)
    assert site.query("SELECT max(sold), min(later) FROM sales") == [(DAYS[-1], 7)]
    site.run("ALTER TABLE sales DROP later")
    with pytest.raises(Exception, match=r"(?i)primary key"):
        site.run("INSERT INTO sales (id) VALUES (0)")
    support.revert(site, folder)
    assert state(site, TABLES_AND_VIEWS) == before


@on_sqlite
def test_what_cannot_be_retyped_says_why(site, cli):
    sales(site, price="TEXT CHECK (price <> '')")
    assert "price stays text: first drop check" in cli("plan", site.target, "--reject", "retype(sold)").out
    assert cli("plan", site.target, "--assume", "retype(note)").refused("cannot be retyped")
    assert cli("plan", site.target, "--type", "prise=decimal").refused("no column")


@migrating
@pytest.mark.parametrize("rows", [ROWS, ROWS + ODD])
def test_a_retyped_flag_is_not_listed_as_dropped(site, cli, rows):
    sales(site, rows)
    said = cli("plan", site.target, "--assume", "retype(paid)", "-o", site.folder / "migrations").out
    assert "dropped, as you asked" not in said
    assert ("sales.paid, now boolean" in said.lower()) == ("Before finish" in said)


@migrating
def test_the_first_amount_with_a_comma_keeps_its_value(site):
    sales(site, [(n, f"${n}.25" if n else "call us", None, None, None) for n in range(60)])
    folder = written(site)
    site.run("INSERT INTO sales (id, price) VALUES (99, '$1,200.00')")
    support.apply(site, folder, finish=True)
    assert site.query("SELECT price FROM sales WHERE id = 99") == [(1200,)]
    assert site.query("SELECT price FROM sales_flat WHERE id = 99") == [("$1,200.00",)]


@on_files
@pytest.mark.parametrize("key", ["INTEGER PRIMARY KEY", "INTEGER"])
def test_verify_reads_a_retyped_table_through_its_view(site, key, cli):
    sales(site, [*ROWS, *ROWS[:3] * (key == "INTEGER")], id=key)
    old = shutil.copy(site.target, site.folder / "old")
    support.apply(site, written(site, only="retype,key"), finish=True)
    assert "Identical" in cli("verify", old, site.target).out
