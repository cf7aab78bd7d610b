"""Scratch databases on the real PostgreSQL and Spark servers that `.ci/servers` starts."""

import atexit
import functools
import os
import re
import subprocess
import uuid
import warnings
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple

import pytest
import sqlglot
from sqlalchemy import make_url
from sqlglot import exp

from tests.sites import FIXTURES, Site, program, quote


def open_site(name, folder):
    return {"postgresql": PostgresqlSite, "spark": SparkSite}[name](address(name), folder)


def address(name):
    variable = f"UNJOIN_TEST_{name.upper()}"
    if variable not in os.environ:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"no {name} server: start one with .ci/servers, which sets {variable}")
    return os.environ[variable]


def unique_name():
    return f"unjoin_test_{uuid.uuid4().hex[:12]}"


def respell(script, types):
    """Give the portable type names in a script their spelling on one engine, leaving quoted text alone."""
    pattern = rf"""'[^']*'|"[^"]*"|`[^`]*`|--.*|\b({"|".join(types)})\b(?! PRECISION)"""
    return re.sub(pattern, lambda match: types[match[1]] if match[1] else match[0], script)


class Role(NamedTuple):
    name: str
    url: str


class ServerSite(Site):
    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self.siblings = {}

    def sibling(self, stem):
        """Another database on the same server, made if it is absent."""
        if stem not in self.siblings:
            self.siblings[stem] = type(self)(self.server, self.folder)
        return self.siblings[stem]

    def close(self):
        for sibling in self.siblings.values():
            sibling.close()


class PostgresqlSite(ServerSite):
    """A database of its own. Making one is slow, so each process empties and reuses them."""

    name = "postgresql"
    idle = []  # noqa: RUF012

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.roles = []
        self.database = self.idle.pop() if self.idle else self._create()
        self.target = make_url(server).set(database=self.database).render_as_string(hide_password=False)

    def _create(self):
        database = unique_name()
        self.administer(f"CREATE DATABASE {database}")
        atexit.register(self.administer, f"DROP DATABASE {database} WITH (FORCE)")
        return database

    def role(self, *alterations):
        """A new role that may log in and no more, until altered."""
        name = unique_name()
        self.run(f"CREATE ROLE {name} LOGIN PASSWORD '{name[::-1]}'")
        self.run("; ".join(f"ALTER ROLE {name} {alteration}" for alteration in alterations))
        self.roles.append(name)
        url = make_url(self.target).set(username=name, password=name[::-1])
        return Role(name, url.render_as_string(hide_password=False))

    def require_version(self, major):
        if int(self.query("SHOW server_version_num")[0][0]) < 10_000 * major:
            pytest.skip(f"it needs PostgreSQL {major}")

    def administer(self, statement):
        with self.driver(self.server) as connection:
            connection.execute(statement)

    def driver(self, url=None):
        import psycopg

        return psycopg.connect(url or self.target, autocommit=True)

    def run(self, script):
        with self.driver() as connection:
            connection.execute(respell(script, {"DOUBLE": "DOUBLE PRECISION", "BLOB": "BYTEA"}))

    def query(self, query):
        with self.driver() as connection:
            return connection.execute(query).fetchall()

    def insert(self, table, rows):
        with self.driver() as connection, connection.cursor().copy(f"COPY {quote(table)} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def shell(self, script, *options, url=None):
        command = [program("psql"), "-XqAt", *options, "-f", "-", url or self.target]
        return subprocess.run(command, input=script, capture_output=True, text=True, check=False)

    def clear(self):
        with self.driver() as connection:
            connection.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid() AND state LIKE 'idle in%'"
            )
            schemas = "SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_|^information_schema$'"
            drops = [f"DROP SCHEMA {quote(name)} CASCADE;" for (name,) in connection.execute(schemas)]
            connection.execute(f"{' '.join(drops)} CREATE SCHEMA public; GRANT USAGE ON SCHEMA public TO PUBLIC")

    def close(self):
        super().close()
        self.clear()
        for role in self.roles:
            self.run(f"DROP OWNED BY {role}; DROP ROLE {role}")
        self.idle.append(self.database)


@functools.cache
def spark_session(server):
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        from pyspark.sql.connect.session import SparkSession

    session = SparkSession(server)
    session.conf.set("spark.sql.ansi.doubleQuotedIdentifiers", "true")
    session.conf.set("spark.sql.variable.substitute", "false")
    atexit.register(session.stop)
    return session


def spark_literal(value):
    match value:
        case None:
            return "NULL"
        case bytes():
            return f"X'{value.hex()}'"
        case bool() | int():
            return str(value)
        case float() | Decimal() | date() | datetime():
            return f"'{value}'"
    return exp.Literal.string(value).sql("spark")


def statements(script):
    """Cut a script at its semicolons, as the spark-sql shell does."""
    pieces = re.findall(r"""(?:'(?:\\.|[^'\\])*'|"[^"]*"|`[^`]*`|--[^\n]*|[^;])+""", script, re.DOTALL)
    return [piece for piece in pieces if re.sub(r"--.*", "", piece).strip()]


class SparkSite(ServerSite):
    """A database of its own, in a session that also reads "names" in double quotes."""

    name = "spark"

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.database = unique_name()
        self.target = f"{server}/;database={self.database}"
        spark_session(server).sql(f"CREATE DATABASE {self.database}")

    @property
    def session(self):
        session = spark_session(self.server)
        if getattr(session, "site", None) is not self:
            session.sql(f"USE {self.database}")
            session.site = self
        return session

    def run(self, script):
        for statement in statements(respell(script, {"TEXT": "STRING", "BLOB": "BINARY"})):
            self.session.sql(statement)

    def query(self, query):
        return [tuple(row) for row in self.session.sql(query.strip().removesuffix(";")).collect()]

    def insert(self, table, rows):
        types = [field.dataType.simpleString() for field in self.session.table(quote(table)).schema]
        casts = ", ".join(f"CAST(col{number} AS {declared})" for number, declared in enumerate(types, 1))
        values = ", ".join(f"({', '.join(map(spark_literal, row))})" for row in rows)
        self.session.sql(f"INSERT INTO {quote(table)} SELECT {casts} FROM (VALUES {values})")

    def load(self, fixture):
        """Spark has neither constraints nor indexes, so a fixture keeps only its columns, rows and views."""
        for statement in sqlglot.parse((FIXTURES / f"{fixture}.sql").read_text(), "duckdb"):
            if isinstance(statement.expression, exp.Values):
                rows = [[value.to_py() for value in row.expressions] for row in statement.expression.expressions]
                self.insert(statement.this.name, rows)
            elif isinstance(statement, exp.Insert) or statement.kind == "VIEW":
                self.run(statement.sql("spark"))
            elif statement.kind == "TABLE":
                columns = {column.name: column.kind.sql("spark") for column in statement.find_all(exp.ColumnDef)}
                self.create(statement.this.this.name, columns)

    def shell(self, script):
        """As spark-sql does, stop at the first error. The shell itself cannot join a running server."""
        from pyspark.errors import PySparkException

        lines = []
        try:
            for statement in statements(script):
                lines += ["|".join(map(str, row)) + "\n" for row in self.query(statement)]
        except PySparkException as error:
            return subprocess.CompletedProcess([], 1, "".join(lines), str(error))
        return subprocess.CompletedProcess([], 0, "".join(lines), "")

    def clear(self):
        self.session.sql(f"DROP DATABASE {self.database} CASCADE")
        self.session.sql(f"CREATE DATABASE {self.database}")

    def close(self):
        super().close()
        spark_session(self.server).sql(f"DROP DATABASE {self.database} CASCADE")
