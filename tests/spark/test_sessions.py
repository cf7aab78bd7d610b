import subprocess
import sys

import pytest

import unjoin
from unjoin import sql
from unjoin.engines.spark.session import parse
from unjoin.errors import UnjoinError

pytestmark = pytest.mark.engines("spark", reason="about Spark's sessions")


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def test_a_missing_extra_is_named(cli, monkeypatch, closed_port):
    monkeypatch.setitem(sys.modules, "pyspark.sql.connect.session", None)
    assert cli("inspect", f"sc://127.0.0.1:{closed_port}").refused('"spark" extra')


def test_a_garbled_url_is_not_repeated():
    with pytest.raises(UnjoinError, match="cannot be read") as raised:
        parse("sc://127.0.0.1;token=hunter2")
    assert "hunter2" not in str(raised.value)


def test_an_unreachable_server_is_one_line_without_the_token(site, closed_port):
    url = f"sc://127.0.0.1:{closed_port}/;token=hunter2"
    done = python(f"from unjoin.cli import main; main(['inspect', {url!r}])")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "cannot be reached" in done.stderr
    assert "hunter2" not in done.stderr


def test_a_missing_database_is_named(site, cli):
    assert cli("inspect", f"{site.server}/;database=absent").refused("absent does not exist")


def test_a_broken_view_does_not_hide_the_other_tables(site, cli):
    site.run("CREATE TABLE t (a INT); CREATE TABLE gone (a INT); CREATE VIEW v AS SELECT a FROM gone; DROP TABLE gone")
    outcome = cli("inspect", site.target, "--format", "json")
    [table], [view] = outcome.json["tables"], outcome.json["views"]
    assert (table["rows"], "gone" in view["unreadable"], outcome.err) == (0, True, "")


def test_only_a_small_stored_table_is_grouped_without_a_shuffle(site):
    site.run("CREATE TABLE t AS SELECT * FROM range(9); CREATE TABLE long AS SELECT * FROM range(10001)")
    session = site.session.newSession()
    session.sql(f"USE {site.database}")
    session.table("t").createTempView("frame")
    with unjoin.connect(session) as db, db.engine.snapshot():
        db.inspect()
        for name, shuffles in {"t": False, "long": True, "frame": True}.items():
            with db.engine.frame(sql.rows_of(sql.table(name), None, sql.column("id", name)).distinct()) as frame:
                assert ("Exchange" in frame._explain_string()) == shuffles
    session.stop()


def test_a_live_session_is_read_and_left_as_it_was(site):
    session = site.session.newSession()
    session.sql(f"USE {site.database}")
    session.range(4).selectExpr("id % 2 AS a", "id AS b").toDF("${env:HOME}", "b").createOrReplaceTempView("frame")
    with unjoin.connect(session) as db:
        assert db.check("frame", '"${env:HOME}" -> b').conflicting_rows == 4
        with pytest.raises(UnjoinError, match="only reads"):
            db.engine.execute("DROP VIEW frame")
    assert session.conf.get("spark.sql.variable.substitute") == "true"
    session.stop()
    with pytest.raises(UnjoinError, match="has been stopped"):
        unjoin.connect(session).inspect()


OWN_SPARK = """
import os, socket, unjoin
from pyspark.sql import SparkSession

def attempt(action):
    try:
        print(action())
    except unjoin.UnjoinError as error:
        print(error)

with socket.socket() as probe:
    probe.bind(("127.0.0.1", 0))
    port = probe.getsockname()[1]
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
spark = SparkSession.builder.master("local[1]").config(map={
    "spark.ui.enabled": False, "spark.sql.shuffle.partitions": 1, "spark.driver.host": "127.0.0.1",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin", "spark.connect.authenticate.token": "right",
    "spark.connect.grpc.binding.address": "127.0.0.1", "spark.connect.grpc.binding.port": port}).getOrCreate()
spark.range(6).selectExpr("id % 2 AS a", "map(1, id % 2) AS b").createOrReplaceTempView("t")
classic = unjoin.connect(spark)
print(classic.check("t", "a -> b").holds, classic.engine.read(classic.engine.catalog.table("t")).codes.shape)
attempt(lambda: unjoin.connect(f"sc://localhost:{port}/;token=hunter2"))
with unjoin.connect(f"sc://localhost:{port}/;token=right") as remote:
    spark.stop()
    attempt(classic.inspect)
    attempt(remote.inspect)
"""


def test_a_classic_session_a_refused_token_and_a_server_that_goes_away(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = python(OWN_SPARK)
    expected = ["True (2, 6)", "refused the login", "the Spark session has been stopped", "was lost"]
    lines = done.stdout.splitlines()
    assert len(lines) == len(expected), done.stdout + done.stderr
    assert all(words in line for words, line in zip(expected, lines, strict=True)), lines
    assert "hunter2" not in done.stdout + done.stderr


def test_a_nested_value_is_read_as_its_json(site):
    site.run("CREATE TABLE t AS SELECT named_struct('a', array('x]', '\u2028')) AS s")
    with site.connect() as db:
        [column] = db.engine.read(db.engine.catalog.table("t")).columns
    assert column.dictionary.values() == ['{"a":["x]","\u2028"]}']


def test_two_databases_are_compared_on_the_server(site):
    other = site.sibling("other")
    site.create("t", {"a": "INTEGER"}, [(1,), (1,)])
    other.create("t", {"a": "INTEGER"}, [(1,)])
    with site.connect() as db, other.connect() as new:
        assert db.engine.attach(new.engine) is not None
        assert db.verify(new).tables[0].lost_rows == 1
