import sys
import traceback

import pytest
from sqlalchemy import make_url

import unjoin
from unjoin.engines.postgresql import login
from unjoin.errors import QueryError, UnjoinError

pytestmark = pytest.mark.engines("postgresql", reason="about PostgreSQL's connections")


def changed(site, **parts):
    return make_url(site.target).set(**parts).render_as_string(hide_password=False)


def test_a_missing_extra_is_named(cli, monkeypatch, closed_port):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert cli("inspect", f"postgresql://me@127.0.0.1:{closed_port}/shop").refused('"postgresql" extra')


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("postgresql://me:hunter2@127.0.0.1:{}/shop", "cannot be reached"),
        ("postgres+psycopg2://me@127.0.0.1:{}/shop?password=hunter2", "cannot be reached"),
        ("postgresql://me:hunter2@127.0.0.1:{}/shop?colour=red", "bad option"),
        ("host=127.0.0.1 port={} password=hunter2", "does not exist"),
        ("host=127.0.0.1 port={} password='a hunter2'", "does not exist"),
    ],
)
def test_a_failed_connection_is_one_line_without_the_password(cli, closed_port, url, words):
    pytest.importorskip("psycopg")
    outcome = cli("inspect", url.format(closed_port))
    assert outcome.refused(words)
    with pytest.raises(UnjoinError) as raised:
        unjoin.connect(url.format(closed_port))
    assert "hunter2" not in outcome.err + "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:x@hunter2@127.0.0.1/shop",
        "postgresql://me:x@hunter2/y@127.0.0.1/shop",
        "postgresql://127.0.0.1/shop?password=hunter2@127.0.0.1",
        "postgresql://me:hunter2/shop",
    ],
)
def test_a_url_whose_password_could_pass_for_a_host_is_refused(url):
    with pytest.raises(UnjoinError, match=r"cannot be read.*%40") as raised:
        login.parse(url)
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("before", [[], ["regress"], ["check", "a", "b", "c"], ["audit", "a", "--format"]])
def test_a_misplaced_url_is_repeated_without_its_password(cli, closed_port, before):
    for url in ("postgresql://me:hunter2@127.0.0.1:{}/shop", "sc://127.0.0.1:{}/;token=hunter2"):
        outcome = cli(*before, url.format(closed_port))
        assert outcome.refused("***", "--help")
        assert "hunter2" not in outcome.err


def test_a_refused_login_and_a_missing_database(site, cli):
    refused = cli("inspect", changed(site, password="hunter2"))
    assert refused.refused("refused the login")
    assert "hunter2" not in refused.err
    assert cli("inspect", changed(site, database="absent")).refused("absent does not exist")


def test_a_missing_privilege_is_named(site, cli):
    site.load("garden")
    reader = site.role()
    outcome = cli("check", reader.url, "garden", "plant ->> location")
    assert outcome.refused(reader.name, "lacks SELECT")
    site.run(f"GRANT SELECT ON garden TO {reader.name}")
    assert cli("check", reader.url, "garden", "plant ->> location").status == 0


def test_rows_hidden_by_a_policy_are_never_taken_for_the_table(site, cli):
    site.create("t", {"a": "INTEGER", "b": "INTEGER"}, [(1, 1), (1, 2)])
    reader = site.role()
    site.run(f"""GRANT SELECT ON t TO {reader.name}; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY first ON t USING (b = 1)""")
    assert cli("check", reader.url, "t", "a -> b").refused("row-level security")


def test_a_dropped_connection_is_one_line(site):
    site.load("garden")
    with site.connect() as db:
        session = f"FROM pg_stat_activity WHERE pid = {db.engine.scalar('SELECT pg_backend_pid()')}"
        while site.query(f"SELECT pg_terminate_backend(pid) {session}"):  # it cannot wait by itself before version 14
            pass
        for _ in range(2):
            with pytest.raises(UnjoinError, match=r"^the connection to \S+ was lost .*run the command again$"):
                db.inspect()


def test_one_read_only_snapshot_outlives_a_failed_query(site):
    site.create("t", {"a": "INTEGER"}, [(1,)])
    with site.connect() as db:
        with db.engine.snapshot():
            table = db.engine.catalog.table("t")
            site.insert("t", [(2,)])
            with pytest.raises(QueryError, match="read-only"):
                db.engine.execute("DELETE FROM t")
            assert db.engine.count(table) == db.engine.read(table).codes.shape[1] == 1
            assert list(db.engine.stream("SELECT a FROM t")) == [[(1,)]]
        assert db.engine.count(table) == 2
        with pytest.raises(QueryError, match="read-only"):
            db.engine.execute("DELETE FROM t")
