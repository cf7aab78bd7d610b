"""Opens a Spark Connect URL and puts Spark's failures in plain words, never with the token."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast
from urllib.parse import unquote

from unjoin.errors import QueryError, UnjoinError, import_extra

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_URL = re.compile(
    r"sc://(?P<server>([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?)(/(?P<options>(;[^;=]+=[^;]*)*);?)?", re.IGNORECASE
)
_DATABASE = re.compile(r";database=([^;]*)")
_DRIVERS = ("pyspark", "py4j", "grpc")
_GRPC_TROUBLES = {
    "UNAUTHENTICATED": "{label} refused the login; check the token, given in the URL as /;token=...",
    "PERMISSION_DENIED": "{label} refused a request; ask its administrator for the privilege",
}
_FORBIDDEN = re.compile(r"AccessControlException|AccessDenied|Permission denied|INSUFFICIENT_PERMISSIONS")
_GONE = re.compile(r"INVALID_HANDLE|NO_ACTIVE_SESSION|SparkContext (was|has been) shut ?down")


@dataclass(frozen=True)
class Address:
    server: str
    database: str
    """Our own option, `;database=NAME` or `;database=CATALOG.NAME`. Empty for the server's default."""
    url: str = field(repr=False)
    """As Spark Connect takes it, token and all."""

    @property
    def label(self) -> str:
        return f"sc://{self.server}/;database={self.database}" if self.database else f"sc://{self.server}"


def parse(url: str) -> Address:
    match = _URL.fullmatch(url)
    if not match:
        raise UnjoinError("that URL cannot be read; write it as sc://host:15002 or sc://host:15002/;database=NAME")
    options = match["options"] or ""
    database = _DATABASE.search(options)
    rest = f"sc://{match['server']}/{_DATABASE.sub('', options)}"
    return Address(match["server"], unquote(database[1]) if database else "", rest)


def connect(address: Address) -> SparkSession:
    """A session of our own, which is not the process's active one."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about pandas, which we do not use
        connecting = import_extra("pyspark.sql.connect.session", "spark", "Spark")
    from pyspark.sql.connect.client.retries import DefaultPolicy

    try:
        session = connecting.SparkSession(address.url)
    except ValueError:
        raise UnjoinError(f"{address.label} has a bad port or option; correct the URL") from None
    session.client.set_retry_policies([DefaultPolicy(max_retries=3)])  # the default waits for ten minutes
    warnings.filterwarnings("ignore", r"\[RETRIES_EXCEEDED\]")  # from its threads; we report the failure ourselves
    return cast("SparkSession", session)


@contextmanager
def translating(session: SparkSession, label: str, *, opening: bool = False) -> Iterator[None]:
    """Turn the errors of either kind of session into ours, which PySpark would also log with a stack trace."""
    from pyspark.logger import PySparkLogger

    logger = PySparkLogger.getLogger("SQLQueryContextLogger")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            yield
    except Exception as error:
        if not type(error).__module__.startswith(_DRIVERS) and not isinstance(error, ConnectionRefusedError):
            raise
        if _GONE.search(str(error)) or getattr(vars(session).get("_sc"), "_jsc", True) is None:
            raise UnjoinError(f"{label} has been stopped; start a new session and connect again") from error
        raise _failure(label, error, opening=opening) from error
    finally:
        logger.disabled = was_disabled


def _failure(label: str, error: Exception, *, opening: bool) -> UnjoinError:
    text = re.sub(r"^An error occurred while calling .*\n: ", "", str(error))
    for status, trouble in _GRPC_TROUBLES.items():
        if f"StatusCode.{status}" in text:
            return UnjoinError(trouble.format(label=label))
    if "StatusCode.UNAVAILABLE" in text or "RETRIES_EXCEEDED" in text or isinstance(error, ConnectionError):
        if opening:
            return UnjoinError(f"{label} cannot be reached; check the host and port, and that Spark Connect is running")
        return UnjoinError(f"the connection to {label} was lost; check the server and run the command again")
    reason = re.sub(r"^\([\w.]+\) | SQLSTATE: \w+.*", "", text.strip().partition("\n")[0])
    if _FORBIDDEN.search(text):
        return QueryError(f"{label}: {reason}; ask the data's owner for read access", reason)
    return QueryError(f"Spark could not run a query on {label}: {reason}", reason)
