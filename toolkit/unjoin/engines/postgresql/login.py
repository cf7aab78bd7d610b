"""Opens a PostgreSQL URL and puts the server's failures in plain words, never with the password."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from sqlalchemy import URL, Connection, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from unjoin.errors import QueryError, UnjoinError, import_extra

if TYPE_CHECKING:
    import psycopg

_DEFAULTS = {"connect_timeout": "10", "application_name": "unjoin"}
_AT_IN_OPTIONS = re.compile(r"[^@]*\?\w+=[^@]*@")

# libpq gives no error codes for a failed connection, only words.
_REFUSALS = {
    r"password|authentication|pg_hba\.conf|role \".*\" (does not exist|is not permitted)": (
        "refused the login ({}); check the user name and password, in the URL, PGPASSWORD or ~/.pgpass"
    ),
    r"database \".*\" does not exist": "does not exist; check the database's name",
    r"permission denied": "refused the login ({}); ask its owner to grant CONNECT",
    r"invalid .*(option|value)|bad value": "has a bad option ({}); correct the part of the URL after the ?",
    r"": "cannot be reached ({}); check the host and port, and that the server is running",
}
_HAS_DEPENDENTS = "2BP01"
_EXCEEDS_LIMIT = "54000"
_INDEX_ENTRY_CHECKS = ("index_form_tuple", "index_form_tuple_context", "_bt_check_third_page")
_TOO_LONG = (
    "a value or a list's item is too long for a new key or index, which holds about 2,700 bytes; "
    "shorten it, or revert and plan again, which leaves that key out"
)
_REMEDIES = {
    _HAS_DEPENDENTS: "drop or rewrite that first",
    "42501": "connect as a role that may, or ask the owner to grant it",
    "55P03": "another session holds a lock; try again when it has finished",
    "57014": "raise statement_timeout, unless someone cancelled it",
    "53100": "free some disk space on the server",
    "53200": "work on fewer tables at a time, or raise max_locks_per_transaction",
    "40P01": "another session holds a lock; try again when it has finished",
    "25006": "connect to the primary server, as a role that may write",
}


def parse(text: str) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    # After a bare @ in a password, the rest of it would be taken for the host and shown.
    if url is None or text.count("@") > 1 + (url.username or "").count("@") or _AT_IN_OPTIONS.match(text):
        raise UnjoinError(
            "that URL cannot be read; write it as postgresql://user@host:5432/database, "
            "with %40 for an @ and %3F for a ? in a password or an option"
        )
    return url.set(drivername="postgresql+psycopg")


def label_of(url: URL) -> str:
    """The URL without its password, and without its options, which may hold one."""
    return URL.create("postgresql", url.username, None, url.host, url.port, url.database).render_as_string()


def connect(url: URL) -> Connection:
    """A connection in autocommit mode: the engine begins and ends its own transactions."""
    import_extra("psycopg", "postgresql", "PostgreSQL")
    options = {key: value for key, value in _DEFAULTS.items() if key not in url.query}
    try:
        return create_engine(
            url,
            poolclass=NullPool,
            isolation_level="AUTOCOMMIT",
            use_native_hstore=False,
            # Prepared statements do not survive a pooler such as PgBouncer.
            connect_args={**options, "client_encoding": "utf8", "prepare_threshold": None},
        ).connect()
    except ArgumentError:
        raise UnjoinError(f"{label_of(url)} has hosts and ports that do not pair up; correct the URL") from None
    except DBAPIError as error:
        reason = re.sub(r".*(failed|FATAL): +", "", str(error.orig).partition("\n")[0])
        refusal = next(words for pattern, words in _REFUSALS.items() if re.search(pattern, reason))
        raise UnjoinError(f"{label_of(url)} {refusal.format(reason)}") from None


def failure(label: str, error: psycopg.Error, *, is_lost: bool, is_writing: bool) -> UnjoinError:
    reason = error.diag.message_primary or str(error).partition("\n")[0]
    if error.sqlstate == _HAS_DEPENDENTS and error.diag.message_detail:
        reason = "; ".join(error.diag.message_detail.splitlines()[:3])
    if is_lost:
        return UnjoinError(f"the connection to {label} was lost ({reason}); check the server and run the command again")
    is_too_long = error.sqlstate == _EXCEEDS_LIMIT and (error.diag.source_function or "") in _INDEX_ENTRY_CHECKS
    if remedy := _TOO_LONG if is_too_long else _REMEDIES.get(error.sqlstate or ""):
        message = f"{label}: {reason}; {remedy}"
        return QueryError(f"nothing was changed in {message}" if is_writing else message, reason, remedy)
    return QueryError(f"PostgreSQL could not run a query on {label}: {reason}", reason)
