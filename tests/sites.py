"""A scratch database on each engine, set up and read with the engine's own driver rather than with unjoin."""

import functools
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pytest

import unjoin

FIXTURES = Path(__file__).parent.parent / "fixtures"
_NO_DOWNLOADS = {"autoinstall_known_extensions": False}


def quote(name):
    return '"' + name.replace('"', '""') + '"'


def program(name):
    """The path of an engine's shell."""
    found = shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)
    return found or pytest.skip(f"the {name} shell is not installed")


class Site:
    """`target` is what a user would give as DB. No connection stays open between calls."""

    name: str
    target: str
    folder: Path
    """For the files that a test writes."""
    quote = staticmethod(quote)

    def run(self, script):
        """Run statements for their effect."""
        raise NotImplementedError

    def query(self, query):
        """The rows of one query, as tuples."""
        raise NotImplementedError

    def insert(self, table, rows):
        raise NotImplementedError

    def shell(self, script):
        """Pipe a script into the engine's own shell, which prints one line a row. Returns the finished process."""
        raise NotImplementedError

    def clear(self):
        """Start again with no tables, as each Hypothesis example must."""
        raise NotImplementedError

    def close(self):
        pass

    def briefly(self):
        """A connection for a few statements, while nothing else uses the database. It is the `driver`, or quicker."""
        return self.driver()

    def create(self, table, columns, rows=()):
        """`columns` maps names to types. TEXT, INTEGER, BIGINT, DOUBLE, BLOB, DATE and BOOLEAN work everywhere."""
        definitions = ", ".join(f"{self.quote(name)} {declared}" for name, declared in columns.items())
        self.run(f"CREATE TABLE {self.quote(table)} ({definitions})")
        if rows := [tuple(row) for row in rows]:
            self.insert(table, rows)

    def load(self, fixture):
        self.run((FIXTURES / f"{fixture}.sql").read_text())

    def rows(self, table):
        return self.query(f"SELECT * FROM {self.quote(table)}")

    def connect(self):
        return unjoin.connect(self.target)


class FileSite(Site):
    def __init__(self, folder, stem="site"):
        self.folder = Path(folder)
        self.path = self.folder / f"{stem}.{self.name}"
        self.target = str(self.path)
        if not self.path.exists():
            self.clear()

    def sibling(self, stem):
        """Another file of the same engine, made if it is absent."""
        return type(self)(self.folder, stem)

    def clear(self):
        self.path.unlink(missing_ok=True)
        self.run("CREATE TABLE placeholder (x INTEGER); DROP TABLE placeholder")

    def insert(self, table, rows):
        with self.briefly() as connection:
            connection.execute("BEGIN")
            for some in (rows[i : i + 200] for i in range(0, len(rows), 200)):  # DuckDB is slow at executemany
                values = ", ".join([f"({', '.join('?' * len(rows[0]))})"] * len(some))
                connection.execute(
                    f"INSERT INTO {quote(table)} VALUES {values}", [cell for row in some for cell in row]
                )
            connection.execute("COMMIT")

    def _pipe(self, command, script):
        return subprocess.run([*command, self.target], input=script, capture_output=True, text=True, check=False)


class SqliteSite(FileSite):
    name = "sqlite"

    def driver(self):
        connection = sqlite3.connect(self.path, isolation_level=None)
        connection.text_factory = lambda text: text.decode(errors="surrogateescape")
        connection.execute("PRAGMA synchronous = OFF")
        return closing(connection)

    def run(self, script):
        with self.driver() as connection:
            connection.executescript(script)

    def query(self, query):
        with self.driver() as connection:
            return connection.execute(query).fetchall()

    def shell(self, script):
        return self._pipe([program("sqlite3"), "-batch"], script)


@functools.cache
def _duckdb_host():
    return duckdb.connect(config=_NO_DOWNLOADS | {"threads": 1})


class DuckdbSite(FileSite):
    name = "duckdb"

    def driver(self):
        return duckdb.connect(self.path)

    @contextmanager
    def briefly(self, *, read_only=False):
        """Starting a DuckDB takes ten times as long as attaching the file to one that runs."""
        host, name = _duckdb_host(), quote(self.path.stem)
        location = "'" + str(self.path).replace("'", "''") + "'"
        try:
            host.execute(f"ATTACH {location} AS {name} (READ_ONLY {read_only})")
        except duckdb.BinderException:  # this process has the file open already
            with duckdb.connect(self.path, read_only=read_only, config=_NO_DOWNLOADS if read_only else {}) as joined:
                yield joined
            return
        try:
            with host.cursor() as connection:
                yield connection.execute(f"USE {name}")
        finally:
            host.execute(f"DETACH {name}")

    def run(self, script):
        would_outlast = re.search(r"(?i)(^|;)\s*(SET|ATTACH|LOAD)\b", script)
        with self.driver() if would_outlast else self.briefly() as connection:
            connection.execute(script)

    def query(self, query):
        with self.briefly(read_only=True) as connection:
            return connection.execute(query).fetchall()

    def shell(self, script):
        return self._pipe([program("duckdb"), "-batch", "-list", "-noheader"], script)
