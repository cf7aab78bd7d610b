"""A script's statements, run as a shell runs them, and copies to compare the result with."""

import shutil
import sqlite3
from contextlib import suppress

import duckdb

from tests.migration.support import (
    apply,
    state,
)
from unjoin.engines.ddl import ddl_for

CHILD = "CREATE TABLE notes (sale INTEGER REFERENCES orders (id) {}); INSERT INTO notes VALUES (1)"


def script(site, folder, direction="up"):
    with site.connect() as db:
        return list(ddl_for(db.engine).statements((folder / f"{direction}.sql").read_text()))


def copy_of(site, stem="copy"):
    for suffix in ("", "-wal", "-shm", "-journal", ".wal"):
        site.path.with_name(f"{stem}.{site.name}{suffix}").unlink(missing_ok=True)
    shutil.copyfile(site.path, site.path.with_stem(stem))
    return site.sibling(stem)


def after(site, folder, verb=apply):
    copy = copy_of(site)
    verb(copy, folder)
    return state(copy)


def carry_on(site, statements):
    """As a shell does."""
    with site.driver() as driver:
        for statement in statements:
            with suppress(sqlite3.Error, duckdb.Error):
                driver.execute(statement)
