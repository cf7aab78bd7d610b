"""Dumps by the real programs, and a real MariaDB."""

import subprocess
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal

import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

import unjoin
from tests.servers import address, unique_name
from tests.sites import FIXTURES, DuckdbSite, SqliteSite, program
from tests.sources.support import reading, tables, written
from unjoin.sources.formats.dump import statements

SCHEMA = """
CREATE TABLE staff (
  id INTEGER PRIMARY KEY, boss INTEGER, email VARCHAR(80) NOT NULL UNIQUE,
  FOREIGN KEY (boss) REFERENCES staff (id)
);
CREATE TABLE notes (
  staff_id INTEGER NOT NULL, n INTEGER NOT NULL, body VARCHAR(200), fee DECIMAL(10, 2) DEFAULT 0, rate DOUBLE,
  due DATE, seen TIMESTAMP NULL, bytes BLOB,
  PRIMARY KEY (staff_id, n), FOREIGN KEY (staff_id) REFERENCES staff (id) ON DELETE CASCADE
);
CREATE INDEX by_due ON notes (due, fee);
CREATE VIEW bosses AS SELECT boss FROM staff;
"""
BODY = "BEGIN DELETE FROM staff WHERE id = 9; INSERT INTO staff VALUES (9, 9, 'x'); END"
STAFF = [(1, None, "ann@example.org"), (2, 1, "bob@example.org"), (3, 2, "cy@example.org")]
TEXTS = ['it\'s; "x" -- y /* z', "a\\n\\\\b\tc\nd\r\ne\x1a%\\_", "", "NULL", " 007 ", "\\N", "\\.", "é 東京 $$ `", None]
NOTES = [
    (1, n, text, Decimal("0.99"), 0.1 + 0.2, date(2024, 1, 31), datetime(2024, 1, 31), bytes([0, 39, 92, 10, 255, n]))
    for n, text in enumerate(TEXTS)
] + [(2, 0, "x", Decimal("-12345678.90"), -1e-300, None, None, None)]


def require_whole(target, folder):
    """The rows, and the keys in what `normalize` writes."""
    found = tables(target)
    assert {name: [tuple(row.values()) for row in rows] for name, rows in found.items()} == {
        "notes": NOTES,
        "staff": STAFF,
    }
    with unjoin.connect(target) as db:
        assert "view" in " ".join(db.reading.notes).lower()
        for site in (SqliteSite(folder, "new"), DuckdbSite(folder, "new")):
            db.normalize(site.target, skip=["notes", "staff"], force=True)
            assert db.verify(site.target).identical
            with site.connect() as new:
                staff, notes = (each.table for each in new.inspect("staff", "notes").tables)
            assert (staff.keys, notes.keys) == ((("id",), ("email",)), (("staff_id", "n"),))
            assert [key.columns for key in staff.foreign_keys + notes.foreign_keys] == [("boss",), ("staff_id",)]
            assert ("due", "fee") in [index.columns for index in notes.indexes] and staff.column("email").not_null


def dump(folder, *command, **options):
    return written(folder, subprocess.run(command, capture_output=True, check=True, **options).stdout, "dump.sql")


def test_a_dump_by_sqlite3(tmp_path):
    site = SqliteSite(tmp_path)
    site.run(SCHEMA + f"CREATE TRIGGER t AFTER DELETE ON notes {BODY};")
    site.insert("staff", STAFF)
    site.insert(
        "notes",
        [(*row[:3], float(row[3]), row[4], *(each and str(each) for each in row[5:7]), row[7]) for row in NOTES],
    )
    require_whole(dump(tmp_path, program("sqlite3"), site.target, ".dump"), tmp_path)


@pytest.mark.engines("postgresql", reason="pg_dump is its program")
@pytest.mark.parametrize("flags", [[], ["--column-inserts", "--clean"]])
def test_a_dump_by_pg_dump(site, tmp_path, flags):
    site.run(SCHEMA + "CREATE FUNCTION f() RETURNS void LANGUAGE sql AS $f$ SELECT 1; INSERT INTO staff VALUES (9) $f$")
    site.insert("staff", STAFF)
    site.insert("notes", NOTES)
    try:
        path = dump(tmp_path, program("pg_dump"), *flags, site.target)
    except subprocess.CalledProcessError as error:
        assert b"version mismatch" in error.stderr
        pytest.skip("pg_dump is older than the server")
    require_whole(path, tmp_path)


@pytest.fixture
def mariadb():
    """An Engine for an empty database."""
    server, name = sa.make_url(address("mariadb")).set(drivername="mysql+pymysql"), unique_name()
    with sa.create_engine(server, poolclass=sa.NullPool).connect() as administrator:
        administrator.exec_driver_sql(f"CREATE DATABASE {name}")
        yield sa.create_engine(server.set(database=name), poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
        administrator.exec_driver_sql(f"DROP DATABASE {name}")


def run(engine, script, **rows):
    with engine.connect() as connection:
        for statement in filter(str.strip, script.split(";\n")):
            connection.exec_driver_sql(statement)
        for table, own in rows.items():
            connection.exec_driver_sql(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(own[0]))})", own)
    return engine.url.set(drivername="mysql").render_as_string(hide_password=False)


def test_mariadb_is_reflected(mariadb, tmp_path):
    require_whole(run(mariadb, SCHEMA, staff=STAFF, notes=NOTES), tmp_path)
    assert tables(mariadb).keys() == {"notes", "staff"}


@pytest.mark.parametrize("flags", [[], ["--hex-blob", "--skip-extended-insert", "--complete-insert"]])
def test_a_dump_by_mysqldump(mariadb, tmp_path, flags):
    run(mariadb, SCHEMA, staff=STAFF, notes=NOTES)
    run(
        mariadb,
        f"CREATE TRIGGER t AFTER DELETE ON notes FOR EACH ROW {BODY}",
    )
    url = mariadb.url
    login = ["--no-defaults", f"-h{url.host}", f"-P{url.port}", f"-u{url.username}", f"-p{url.password}"]
    require_whole(dump(tmp_path, program("mariadb-dump"), *login, *flags, url.database), tmp_path)


def test_every_reading_command_works_on_mariadb(mariadb, tmp_path, cli):
    rows = [(i, i % 5, f"Shop {i % 5}", i * 7, "2024-01-31" if i else "0000-00-00", i % 2, "a") for i in range(60)]
    columns = "id INT PRIMARY KEY, shop_id INT, shop_name TEXT, n BIGINT UNSIGNED, due DATE, paid BIT, kind ENUM('a')"
    url = run(mariadb, f"SET sql_mode = '';\nCREATE TABLE orders ({columns})", orders=rows)
    inspected = cli("inspect", url).out
    assert "(MariaDB)" in inspected and "0000-00-00 in row 1" in " ".join(inspected.split())
    assert mariadb.url.password not in inspected
    assert "transitive-dependency" in cli("audit", url).out
    assert "shop_id -> shop_name" in cli("discover", url).out
    assert cli("check", url, "orders", "shop_id -> shop_name").status == 0
    assert cli("plan", url, "--format", "json").json["plans"]
    assert cli("normalize", url, "-o", tmp_path / "new.sqlite").status == 0
    new = SqliteSite(tmp_path, "new")
    assert new.query("SELECT sum(n), sum(paid) FROM orders") == [(12390, 30)]
    assert new.rows("orders_exceptions") == [(0, "due", "0000-00-00")]
    refusal = cli("inspect", url.replace(mariadb.url.password, "wrong-secret"))
    assert refusal.refused("Access denied") and "wrong-secret" not in refusal.err


def test_a_script_by_hand(tmp_path):
    script = """
    CREATE TABLE shops (id SERIAL PRIMARY KEY, name TEXT, key TEXT DEFAULT 'none', opened DATE);
    UPDATE shops SET name = 'x';
    INSERT INTO shops (name) VALUES ('North'), (E'it\\'s');
    COPY shops TO PROGRAM 'touch ran';
    CREATE TABLE sales (shop INT REFERENCES shops, item INT REFERENCES items (id))
    """
    path = written(tmp_path, script, "t.sql")
    assert [tuple(row.values()) for row in tables(path)["shops"]] == [
        (1, "North", "none", None),
        (2, "it's", "none", None),
    ]
    [note] = reading(path).notes
    assert all(words in note for words in ("UPDATE", "COPY", "foreign key"))
    with unjoin.connect(path) as db:
        assert "no-primary-key" in [finding.rule for finding in db.audit().findings]
        assert db.inspect("shops").tables[0].table.column("opened").type == "DATE"


def test_a_script_gives_what_running_it_gives(cli, monkeypatch):
    monkeypatch.setattr(statements, "_CHUNK", 7)
    assert cli("verify", FIXTURES / "shop.sql", FIXTURES / "shop.sqlite").status == 0


def test_duckdb_gets_the_keys_that_it_can_declare(tmp_path, cli):
    script = """
    CREATE TABLE a (id INT PRIMARY KEY, b INT REFERENCES b); CREATE TABLE b (id INT PRIMARY KEY, a INT REFERENCES a);
    CREATE TABLE c (id INT PRIMARY KEY, a INT REFERENCES a);
    INSERT INTO a VALUES (1, 1); INSERT INTO b VALUES (1, 1); INSERT INTO c VALUES (1, 7), (1, 8);
    """
    told = " ".join(cli("normalize", written(tmp_path, script, "t.sql"), "-o", tmp_path / "new.duckdb").out.split())
    assert all(words in told for words in ("closes a circle", "c (a), which has orphans", "break the key (id)"))
    assert len(DuckdbSite(tmp_path, "new").rows("c")) == 2


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("SELECT 1;", "creates no table"),
        ("CREATE TABLE t (a);\nINSERT INTO t VALUES ('x);", "line 2, begins a statement with a quote"),
        ("CREATE TABLE t (a);\n\nINSERT INTO t VALUES (1, 2);", "line 3"),
        ("CREATE TABLE t (a);\nINSERT INTO t VALUES (1), (2", "line 2"),
        ("CREATE TABLE t (a int);\nCOPY t (a) FROM stdin;\n1\n", "cut short"),
        ("INSERT INTO t (a) VALUES (1);\nUPDATE T SET a = 2;", "line 2, uses the rows of t in UPDATE"),
        ("INSERT INTO t (a) VALUES (1);\nDELETE FROM `t`;", "in DELETE"),
        ("INSERT INTO t (a) VALUES (1);\nINSERT INTO u SELECT a FROM t;", "in INSERT ... SELECT"),
    ],
)
def test_a_broken_dump_has_its_line(tmp_path, cli, script, words):
    assert cli("inspect", written(tmp_path, script, "t.sql")).refused(words)


PIECES = [
    *"(),;'`$",
    "CREATE TABLE t",
    "ALTER TABLE t ADD",
    "INSERT INTO t",
    "VALUES",
    "CREATE INDEX i ON t",
    "(a)",
    "a",
]
PIECES += ["(1, 'x')", "PRIMARY KEY", "REFERENCES t", "DEFAULT", "INT", "COPY t FROM stdin;\n", "\n\\.\n", "/*", "x'f'"]


@settings(max_examples=40)
@given(st.sampled_from(["", "-- MySQL\n", "-- PostgreSQL\n"]), st.lists(st.sampled_from(PIECES), max_size=8))
def test_any_script_is_read_or_refused(tmp_path, head, pieces):
    with suppress(unjoin.UnjoinError):
        assert tables(written(tmp_path, f"{head}CREATE TABLE t (a INT, b BLOB);\n{' '.join(pieces)}", "t.sql"))
