"""Data frames, open connections and SQLAlchemy engines."""

import sqlite3
from contextlib import closing
from datetime import date
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sqlalchemy as sa

import unjoin
from tests.sites import FIXTURES, SqliteSite
from tests.sources.support import only, tables

COLUMNS = {"id": [1, 2], "code": ["007", "NA"], "day": [date(2024, 1, 31), None], "rate": [0.5, None]}
ROWS = [(1, "007", date(2024, 1, 31), 0.5), (2, "NA", None, None)]


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).set_index("id"),
        lambda columns: pd.DataFrame(columns, index=[7, 3]).astype({"code": "category"}),
        pl.DataFrame,
        pl.LazyFrame,
        pa.table,
        lambda columns: pa.table(columns).to_reader(),
    ],
)
def test_a_frame_is_a_table(make):
    assert only(make(COLUMNS)) == (tuple(COLUMNS), ROWS)


def test_a_column_of_mixed_objects_is_read_by_meaning():
    found = tables(pd.DataFrame({"n": [1, 2.5, "3", "see note", None]}))
    assert [row["n"] for row in found["data"]] == [1, Decimal("2.5"), 3, None, None]
    assert found["data_exceptions"][0]["original_text"] == "see note"


def test_a_dictionary_of_frames_is_a_database(tmp_path):
    orders = pd.DataFrame({"id": range(60), "shop_id": [i % 5 for i in range(60)]})
    orders["shop_name"] = "Shop " + orders.shop_id.astype(str)
    with unjoin.connect({"orders": orders, "notes": pl.DataFrame(COLUMNS)}) as db:
        assert db.check("orders", "shop_id -> shop_name").holds and db.audit().path is None
        assert db.normalize(tmp_path / "new.sqlite").plan.plans
        assert db.verify(tmp_path / "new.sqlite").identical
    assert SqliteSite(tmp_path, "new").query("SELECT count(*) FROM orders") == [(60,)]


@pytest.mark.parametrize("driver", [sqlite3, duckdb])
@pytest.mark.parametrize("in_memory", [True, False])
def test_an_open_connection_is_read_and_left_open(tmp_path, driver, in_memory):
    with closing(driver.connect(":memory:" if in_memory else tmp_path / "own.db")) as connection:
        (connection.executescript if driver is sqlite3 else connection.execute)((FIXTURES / "shop.sql").read_text())
        with unjoin.connect(connection) as db:
            assert db.check("orders", "zip -> city").holds
            assert db.normalize(tmp_path / "new.db").plan.plans
            assert db.verify(tmp_path / "new.db").identical
            if in_memory or driver is duckdb:
                with pytest.raises(unjoin.UnjoinError, match="only read"):
                    db.apply(db.plan().write(tmp_path / "migrations"))
        assert connection.execute("SELECT count(*) > 0 FROM orders").fetchall() == [(1,)]


@pytest.mark.not_on("spark", reason="it has no SQLAlchemy dialect")
def test_an_engine_is_opened_as_its_database_is(site):
    site.load("garden")
    url = site.target.replace("://", "+psycopg://") if "://" in str(site.target) else f"{site.name}:///{site.target}"
    engine = sa.create_engine(url)
    with unjoin.connect(engine) as db:
        assert db.engine.is_database and db.check("garden", "plant ->> location").holds
    engine.dispose()


def test_an_engine_in_memory():
    engine = sa.create_engine("sqlite://")
    pd.DataFrame(COLUMNS).to_sql("t", engine, index=False)
    with unjoin.connect(engine) as db:
        assert db.inspect("t").tables[0].rows == 2
    assert len(pd.read_sql_table("t", engine)) == 2


@pytest.mark.parametrize("target", [7, {}, [], {"t": [1]}, {1: pa.table(COLUMNS)}])
def test_anything_else_is_refused(target):
    with pytest.raises(unjoin.UnjoinError, match="cannot connect to this"):
        unjoin.connect(target)


def test_an_open_transaction_is_not_read_past():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE t (a)").execute("INSERT INTO t VALUES (1)")
        with pytest.raises(unjoin.UnjoinError, match="commit it first"):
            unjoin.connect(connection)


def test_the_types_that_only_pandas_has_keep_their_meaning():
    month, size = pd.PeriodIndex(["2024-01", None], freq="M"), pd.cut([1, 9], [0, 5, 10])
    frame = pd.DataFrame({"month": month, "size": size, "half": pd.Series([0.5, 2], dtype="float16")})
    assert only(frame)[1] == [("2024-01", "(0, 5]", 0.5), (None, "(5, 10]", 2.0)]
