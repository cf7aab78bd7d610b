"""Find the dependencies in a database, migrate it to fourth normal form, and prove that no row changed."""

import sys

if sys.version_info < (3, 11):  # noqa: UP036 - pip refuses it, but a checkout can be run without pip
    print("unjoin: this is Python {}.{}, and unjoin needs 3.11 or later".format(*sys.version_info), file=sys.stderr)
    sys.exit(2)

from unjoin.api import Database, connect
from unjoin.errors import UnjoinError

__all__ = ["Database", "UnjoinError", "connect"]
