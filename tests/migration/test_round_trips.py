"""Plan, apply, write and revert: on random schemas, on public databases, and on the fixtures' own migrations."""

import re
import shutil
import sqlite3
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from migrations.build import MIGRATIONS, write_migrations
from tests import awkward
from tests.joins import join_of
from tests.migration.support import (
    COLLATIONS,
    answers_alike,
    apply,
    finish,
    migrating,
    on_duckdb,
    on_files,
    on_sqlite,
    revert,
    rows,
    state,
)
from tests.sites import FIXTURES, SqliteSite
from unjoin.theory import JD

EXAMPLES = {"sqlite": 14, "duckdb": 3, "postgresql": 6}
TABLE_AND_VIEWS = ("table", "view")


@on_files
def test_normalize_gives_identical_rows_whatever_the_values(site):
    splits = []

    @settings(max_examples=EXAMPLES[site.name] * 2)
    @given(awkward.tables(site.name), st.sampled_from(["natural", "surrogate"]))
    def compare(table, keys):
        site.clear()
        table.create(site, "it's; --\n t")
        new = site.sibling("new")
        with site.connect() as db:
            splits.extend(db.normalize(new.path, strict=True, force=True, keys=keys).plan.plans)
        assert rows(new, "it's; --\n t", table.columns) == rows(site, "it's; --\n t", table.columns)

    compare()
    assert splits


@on_sqlite
def test_normalize_gives_identical_rows_on_any_assumed_join(site):
    @settings(max_examples=EXAMPLES[site.name])
    @given(awkward.tables(site.name), st.data(), st.sampled_from(["natural", "surrogate"]), st.booleans())
    def compare(table, data, keys, strict):
        names = tuple(table.columns)
        ring = [tuple(dict.fromkeys(pair)) for pair in zip(names, names[1:] + names[:1], strict=True)]
        others = st.lists(st.lists(st.sampled_from(names), min_size=1, max_size=3, unique=True).map(tuple), max_size=1)
        jd = JD((*ring[data.draw(st.sampled_from([0, 0, 1])) :], *data.draw(others), names[:1]))
        joined = sorted(join_of(table.rows, names, jd.parts))
        assume(len(joined) < 200)
        site.clear()
        replace(table, rows=joined).create(site, "t")
        new = site.sibling("new")
        with site.connect() as db:
            db.normalize(new.path, form="5nf", assume=[jd], strict=strict, force=True, keys=keys)
        assert rows(new, "t", names) == rows(site, "t", names)

    compare()


# {t} is the table; {a} to {e} are its columns, in which a is the key, b -> c, d and d -> e.
OBJECTS = [
    "CREATE INDEX {n} ON {t} ({c}, {a})",
    "CREATE INDEX {n} ON {t} (lower({e}))",
    "CREATE UNIQUE INDEX {n} ON {t} ({a}, {b})",
    "CREATE VIEW {n} AS SELECT {e}, count(*) FROM {t} GROUP BY {e}",
    "CREATE TABLE {n} (parent INTEGER REFERENCES {t} ({a})); INSERT INTO {n} VALUES (1)",
]
SQLITE_OBJECTS = [
    "CREATE INDEX {n} ON {t} ({c} DESC) WHERE {d} > 0",
    "CREATE TRIGGER {n} AFTER INSERT ON {t} BEGIN SELECT NEW.{e}, 'x; END'; END",
    "CREATE TRIGGER {n} BEFORE DELETE ON {t} BEGIN SELECT RAISE(ABORT, 'no') WHERE OLD.{c} = 'none'; END",
    "CREATE TABLE {n} (parent REFERENCES {t} ON DELETE CASCADE, CHECK (parent > 0)); INSERT INTO {n} VALUES (2)",
]
SQLITE_OPTIONS = ["STRICT"] * (sqlite3.sqlite_version_info >= (3, 37)) + ["WITHOUT ROWID"]
CLAUSES = ["", "NOT NULL", "DEFAULT '1'", "CHECK ({} IS NOT NULL)"]
NAMES = [*awkward.NAMES, "line\r\nbreak", "[*?]", "back\\slash", "\x1b[0m", "100%", "new"]


@st.composite
def schemas(draw, site):
    names = draw(st.lists(st.sampled_from(NAMES), min_size=6, max_size=6, unique=True))
    t, a, b, c, d, e = map(site.quote, names)
    is_sqlite = site.name == "sqlite"
    key = draw(st.sampled_from(["PRIMARY KEY", *["PRIMARY KEY AUTOINCREMENT", "PRIMARY KEY DESC"] * is_sqlite]))
    types = {b: "INTEGER", c: f"TEXT COLLATE {COLLATIONS[site.name]}", d: "INTEGER", e: "TEXT"}
    columns = [f"{name} {kind} {draw(st.sampled_from(CLAUSES)).format(name)}" for name, kind in types.items()]
    option = draw(st.sampled_from(["", *SQLITE_OPTIONS * (is_sqlite and "AUTO" not in key)]))
    values = ", ".join(f"({n}, {n % 4}, '{'aAbb'[n % 4]}', {n % 2}, 'e{n % 2}')" for n in range(1, 9))
    objects = draw(st.lists(st.sampled_from(OBJECTS + SQLITE_OBJECTS * is_sqlite), max_size=5))
    script = [
        f"CREATE TABLE {t} ({a} INTEGER {key}, {', '.join(columns)}) {option}",
        f"INSERT INTO {t} VALUES {values}",
        *(text.format(n=f"object_{n}", t=t, a=a, b=b, c=c, d=d, e=e) for n, text in enumerate(objects)),
    ]
    return ";\n".join(script), names[0], [f"{b} -> {c}, {d}", f"{d} -> {e}"]


@migrating
def test_the_round_trip_on_random_schemas(site):
    @settings(max_examples=EXAMPLES[site.name])
    @given(schemas(site), st.sampled_from(["natural", "surrogate"]), st.sampled_from(["table", "view"]))
    def go_round(schema, keys, old_name):
        script, table, assumed = schema
        site.clear()
        site.run(script)
        before = state(site, TABLE_AND_VIEWS)
        with site.connect() as db:
            plan = db.plan(table, assume=assumed, keys=keys, old_name=old_name)
            folder = plan.plans and plan.write(tempfile.mkdtemp(dir=site.folder))
        if folder:
            apply(site, folder)
            finish(site, folder)
            assert answers_alike(before[1], state(site, TABLE_AND_VIEWS)[1])
            revert(site, folder)
            assert state(site, TABLE_AND_VIEWS) == before
            done.append(script)

    done = []
    go_round()
    assert len(done) > EXAMPLES[site.name] / 2


def rounded(answers, views):
    """A view's floating-point sums depend on the order in which it meets the rows."""

    def shorter(row):
        return re.sub(r"\d+\.\d{7,}", lambda number: str(round(float(number[0]), 6)), row)

    return {name: list(map(shorter, found)) if name in views else found for name, found in answers.items()}


class ApplicationSite(SqliteSite):
    """With stand-ins for the functions that calibre defines."""

    def driver(self):
        opened = super().driver()
        for name in ("title_sort", "books_list_filter", "uuid4", "concat", "sortconcat"):
            opened.thing.create_function(name, -1, lambda *arguments: 1)
        return opened

    def health(self):
        return self.query("PRAGMA integrity_check"), len(self.query("PRAGMA foreign_key_check"))


def rewrite_a_row(site, table):
    """Assign a column to itself, delete a row, and put it back."""
    name = site.quote(table.name.name)
    with site.driver() as driver:
        row = driver.execute(f"SELECT * FROM {name}").fetchone()
        is_row = " AND ".join(f"{site.quote(column)} IS ?" for column in table.column_names)
        first = site.quote(table.column_names[0])
        driver.execute("BEGIN")
        driver.execute(f"UPDATE {name} SET {first} = {first} WHERE {is_row}", row)
        driver.execute("ROLLBACK")
        with suppress(sqlite3.IntegrityError):  # the application's own trigger
            driver.execute(f"DELETE FROM {name} WHERE {is_row}", row)
            driver.execute(f"INSERT INTO {name} VALUES ({', '.join('?' * len(row))})", row)
            return True
    return False


@pytest.mark.parametrize(
    ("file", "tables"),
    [
        ("databases/chinook", ["Customer", "Employee", "Invoice"]),
        ("databases/employees", []),
        ("databases/northwind", ["Customers", "Employees", "Products", "Territories"]),
        ("databases/sakila", ["address", "customer", "film", "inventory"]),
        ("databases/university", ["time_slot", "classroom"]),
        ("databases/world", ["city", "country"]),
        ("applications/calibre_metadata", []),
        ("applications/mendeleev", ["ionicradii", "screeningconstants"]),
    ],
)
def test_the_round_trip_on_public_databases(data, tmp_path, file, tables):
    shutil.copyfile(data / f"{file}.sqlite", tmp_path / "site.sqlite")
    site = ApplicationSite(tmp_path)
    (schema, old), health = state(site, TABLE_AND_VIEWS), site.health()
    with site.connect() as db:
        plan = db.plan(*tables, strict=True)
    folder = plan.write(tmp_path / "migrations")
    apply(site, folder)
    assert any([rewrite_a_row(site, each.design.source) for each in plan.plans])  # noqa: C419
    answers = {name: found for name, found in state(site, TABLE_AND_VIEWS)[1].items() if name in old}
    finish(site, folder)
    views = {f'"main".{site.quote(name)}' for kind, _, name, _ in schema if kind == "view"}
    assert answers_alike(rounded(answers, views), rounded(state(site, TABLE_AND_VIEWS)[1], views))
    assert site.health() == health
    revert(site, folder, drop_unused=True)  # an application's trigger may have given the row other values
    assert answers_alike(rounded(answers, views), rounded(state(site, TABLE_AND_VIEWS)[1], views))
    assert (state(site, ())[0], site.health()) == (schema, health)


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).glob("*/*/*")}


def test_the_fixtures_migrations_are_current(tmp_path):
    write_migrations(tmp_path)
    assert files(tmp_path) == files(MIGRATIONS), "run python migrations/build.py"


@on_files
@pytest.mark.parametrize("fixture", ["garden", "shop"])
def test_the_fixtures_migrations_run(site, fixture):
    shutil.copyfile(FIXTURES / f"{fixture}.{site.name}", site.path)
    before = state(site)
    apply(site, MIGRATIONS / f"{fixture}-{site.name}", finish=True)
    assert answers_alike(before[1], state(site, TABLE_AND_VIEWS)[1])
    revert(site, MIGRATIONS / f"{fixture}-{site.name}")
    assert state(site) == before


@on_duckdb
def test_nested_schemas_of_one_name_are_told_apart(site, tmp_path):
    site.run("""CREATE SCHEMA eu; CREATE SCHEMA us; CREATE SCHEMA raw; CREATE SCHEMA eu.raw; CREATE SCHEMA us.raw;
        CREATE TABLE eu.raw.t AS SELECT i AS id, 'z' || i % 20 AS zip, 'c' || i % 10 AS city FROM range(300) AS r (i);
        CREATE TABLE us.raw.t AS SELECT 1 AS other; CREATE TABLE raw.t AS SELECT 1 AS another""")
    before = site.query("SELECT * FROM eu.raw.t ORDER BY id")
    with site.connect() as db:
        folder = db.plan("eu.raw.t", assume=["zip -> city"]).write(tmp_path / "out")
        db.apply(folder)
        db.finish(folder)
    assert site.query("SELECT * FROM eu.raw.t_flat ORDER BY id") == before
    revert(site, folder)
    assert site.query("SELECT * FROM eu.raw.t ORDER BY id") == before


@on_sqlite
def test_a_script_can_rely_on_more_columns_than_a_union_has_terms(site, tmp_path):
    names = [f"c{n}" for n in range(510)]
    site.create("t", dict.fromkeys(["k", *names], "TEXT"), [[str(n % 2)] * 511 for n in range(4)])
    with site.connect() as db:
        db.apply(db.plan(assume=["k -> c0"], only="split").write(tmp_path / "out"), finish=True)
    assert len(site.rows("t_flat")) == 4
