"""Find the dependencies in a database, migrate it to fourth normal form, and prove that no row changed."""

from unjoin.api import Database, connect
from unjoin.errors import UnjoinError

__all__ = ["Database", "UnjoinError", "connect"]
