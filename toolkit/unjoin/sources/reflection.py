"""Any other database that SQLAlchemy reaches, such as MySQL or MariaDB: its tables, keys, indexes and rows."""

import datetime
import importlib.util
import json
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import CompileError, DBAPIError, NoSuchModuleError, SAWarning, SQLAlchemyError

from unjoin.errors import UnjoinError, import_extra
from unjoin.runtime import progress
from unjoin.schema import ForeignKey, TableName
from unjoin.sources import declared
from unjoin.sources.cells.times import clock
from unjoin.sources.declared import DeclaredTable
from unjoin.sources.raw import RawColumn, RawTable, Source, Spool, Workspace

_NAMES = {"mysql": "MySQL", "mariadb": "MariaDB", "mssql": "SQL Server", "oracle": "Oracle", "postgresql": "PostgreSQL"}
_BATCH = 500


def reflected(target: str | sa.Engine) -> Source:
    """It is read in one transaction, by SELECT alone."""
    with translating("that URL"):
        url = sa.make_url(target) if isinstance(target, str) else target.url
    label = url.set(query={}).render_as_string()

    def read(workspace: Workspace) -> list[RawTable]:
        with translating(label), ExitStack() as stack, warnings.catch_warnings(action="ignore", category=SAWarning):
            engine = target
            if isinstance(engine, str):
                stack.callback((engine := _engine(url)).dispose)
            return _read(stack.enter_context(engine.connect()), label, workspace)

    return Source(label, read)


@contextmanager
def translating(label: str) -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        reason = " ".join(str(error.orig).split())
        raise UnjoinError(f"{label} cannot be read: {reason}; check the URL, the server and the login") from None
    except (SQLAlchemyError, ValueError) as error:
        reason = str(error).partition("\n")[0] if label != "that URL" else "it is malformed"
        raise UnjoinError(f"{label} cannot be read: {reason}; write it as kind://user:password@host/database") from None


def _engine(url: sa.URL) -> sa.Engine:
    if url.drivername in ("http", "https", "ftp", "s3", "gs", "file"):
        raise UnjoinError(f"{url.drivername}:// is not supported, as nothing is downloaded; give the path of a copy")
    if url.drivername in ("mysql", "mariadb") and not importlib.util.find_spec("MySQLdb"):
        import_extra("pymysql", "mysql", _NAMES[url.drivername])
        url = url.set(drivername="mysql+pymysql")
    if url.get_backend_name() in ("mysql", "mariadb") and not url.database:
        raise UnjoinError("that URL names no database; write it as mysql://user:password@host/database")
    try:
        return sa.create_engine(url, poolclass=sa.NullPool)
    except NoSuchModuleError:
        raise UnjoinError(f"{url.drivername}:// is not supported by SQLAlchemy here; install its dialect") from None
    except ImportError as error:
        raise UnjoinError(f"{url.drivername}:// needs its driver; install the package for {error.name}") from None


def _read(connection: sa.Connection, label: str, workspace: Workspace) -> list[RawTable]:
    inspector, dialect = sa.inspect(connection), connection.dialect
    passed_over = [f"the view {name}" for name in inspector.get_view_names()]
    tables = {}
    for name in sorted(inspector.get_table_names()):
        table = tables[TableName(name)] = _described(
            inspector, name, Spool(workspace, f"{label}, table {name}"), passed_over
        )
        # Untyped, so that each value is the driver's own: a zero date is no date, but it must not be lost.
        query: Any = sa.select(*(sa.column(sa.quoted_name(each.name, None)) for each in table.columns)).select_from(
            sa.table(name)
        )
        with (
            progress.task(f"Reading {name}"),
            connection.execute(query, execution_options={"yield_per": _BATCH}) as rows,
        ):
            table.spool.extend([*map(_cell, row, table.columns)] for row in rows)
    if not tables:
        raise UnjoinError(f"{label} has no tables; check the database's name")
    kind = "mariadb" if getattr(dialect, "is_mariadb", False) else dialect.name
    raws = list(declared.raw_tables(tables, label, _NAMES.get(kind, kind), passed_over))
    workspace.notes += declared.note(label, passed_over)
    return raws


def _described(inspector: sa.Inspector, name: str, spool: Spool, passed_over: list[str]) -> DeclaredTable:
    table = DeclaredTable(name, spool, primary_key=tuple(inspector.get_pk_constraint(name)["constrained_columns"]))
    for each in inspector.get_columns(name):
        try:
            type_ = each["type"].compile(inspector.dialect)
        except CompileError:
            type_ = ""
        column = declared.declared_column(each["name"], type_, not_null=not each["nullable"])
        table.columns.append(replace(column, declared="integer") if type_.startswith("BIT") else column)
        passed_over += ["column default"] * (each["default"] not in (None, "NULL"))
    for key in inspector.get_foreign_keys(name):
        parent, options = TableName(key["referred_table"], key["referred_schema"] or ""), key.get("options", {})
        on_delete, on_update = (declared.action(options.get(event)) for event in ("ondelete", "onupdate"))
        table.foreign_keys.append(
            ForeignKey(
                tuple(key["constrained_columns"]), parent, tuple(key["referred_columns"]), None, on_delete, on_update
            )
        )
    for index in inspector.get_indexes(name):
        columns, traits = tuple(each or "" for each in index["column_names"]), index.get("dialect_options", {})
        if any(trait.endswith(("_where", "_prefix")) and value is not None for trait, value in traits.items()):
            passed_over.append("partial, full-text or spatial index")
        elif index["unique"]:
            table.uniques.append(columns)
        else:
            table.indexes.append((index["name"], columns, False))
    with suppress(NotImplementedError):
        table.uniques += [tuple(key["column_names"]) for key in inspector.get_unique_constraints(name)]
        passed_over += ["CHECK constraint"] * len(inspector.get_check_constraints(name))
    return table


def _cell(value: Any, column: RawColumn) -> str | None:
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, datetime.timedelta):
        return clock(value)
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes | bytearray | memoryview):
        return declared.cell(bytes(value), column)
    return None if value is None else declared.cell(str(value), column)
