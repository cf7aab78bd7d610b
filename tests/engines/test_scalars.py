"""Each spelling is read as the value that it means, and written again as it was, by each engine's own SQL."""

from datetime import date, datetime, time
from decimal import Decimal

import pytest

from unjoin import sql
from unjoin.changes.retype import Retype
from unjoin.discovery.columns.typed import read_as
from unjoin.discovery.columns.values import Values
from unjoin.discovery.loading import relation_of
from unjoin.engines.ddl import ddl_for
from unjoin.schema import Column
from unjoin.sources.options import ReadOptions

AMOUNTS = [Decimal(text) for text in ("0", "0.5", "-7.25", "12", "999.99", "-1200.5", "1234567.89")]
MOMENTS = [datetime(2024, 2, 29, 0, 5), datetime(1999, 12, 31, 23, 59), datetime(2021, 1, 13, 9, 30)]
DAYS = [moment.date() for moment in MOMENTS]
COLUMNS = {
    "whole": {str(n): n for n in (0, -3, 12, 10**17)},
    "fixed": {f"{n:.2f}": n for n in AMOUNTS},
    "short": {str(n): n for n in AMOUNTS},
    "python": {str(float(n)): n for n in AMOUNTS},
    "measured": {str(n): Decimal(str(n)) for n in (0.123456789, -31.41592653589, 2.5)},
    "dollars": {f"{'-' * (n < 0)}${abs(n):,.2f}": n for n in AMOUNTS},
    "ledger": {(f"({-n:,.2f})" if n < 0 else f"{n:,.2f}"): n for n in AMOUNTS},
    "euros": {f"{n:,.2f} €".translate(str.maketrans(",.", ".,")): n for n in AMOUNTS},
    "thousands": {f"{n:,}": n for n in (5, -1000, 12345678)},
    "share": {f"{n}%": Decimal(n) / 100 for n in ("5", "12.5", "-0.1", "100")},
    "iso": {str(day): day for day in DAYS},
    "german": {f"{day:%d.%m.%Y}": day for day in DAYS},
    "named": {f"{day.day} {day:%b %Y}": day for day in DAYS},
    "due_date": {f"{day:%Y%m%d}": day for day in DAYS},
    "american": {f"{m.month}/{m.day}/{m.year} {m.hour}:{m:%M}": m for m in MOMENTS},
    "zulu": {f"{m:%Y-%m-%dT%H:%M:%S}Z": m for m in MOMENTS},
    "logged": {m.isoformat(timespec="milliseconds"): m for m in (MOMENTS[0], MOMENTS[1].replace(microsecond=7000))},
    "start_time": {f"{m:%H:%M}": m.time() for m in MOMENTS},
    "paid": {"Yes": True, "No": False},
}
JUNK = [
    "",
    "x",
    "1,2,3.4.5",
    "$",
    "12,5.0",
    "9" * 40 + "x",
    "2023-02-30",
    "30.02.2023",
    "2/30/2023 1:00",
    "25:61",
    None,
]


def plain(value, like):
    """SQLite gives dates as text and decimals as floats."""
    if isinstance(like, date | time):
        return type(like).fromisoformat(value) if isinstance(value, str) else value
    return Decimal(str(value + 0))


@pytest.mark.not_on("spark", reason="no column is retyped there")
def test_every_spelling_is_read_and_written_again(site):
    cells = [list(own) for own in COLUMNS.values()]
    site.create("t", dict.fromkeys(COLUMNS, "TEXT"), [[own[n % len(own)] for own in cells] for n in range(7)])
    site.create("junk", {"cell": "TEXT"}, zip(JUNK))
    with site.connect() as db, db.engine.snapshot():
        engine = db.engine
        ddl, table = ddl_for(engine), engine.catalog.table("t")
        relation = relation_of(engine, table)
        for name, meant in COLUMNS.items():
            found = read_as(Values(table.column(name), relation), None, ReadOptions())
            assert found and found.spelt and not found.odd, name
            new = Column.of(name, engine.datatype(ddl.scalars.type_of(found.spelt, table)))
            retype, cell = Retype(found.column, new, found.spelt), sql.column(name, "t")
            value = retype.forward(ddl, lambda _, cell=cell: cell.copy())[name]
            text = retype.backward(ddl, lambda _, value=value: value.copy())[name]
            for old, read, again in engine.query(sql.rows_of(sql.table("t"), None, cell, value, text)):
                assert (plain(read, meant[old]), again) == (meant[old], old), name
            value = retype.forward(ddl, lambda _: sql.column("cell", "junk"))[name]
            assert set(engine.query(sql.rows_of(sql.table("junk"), None, value))) == {(None,)}, name
