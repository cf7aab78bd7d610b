"""The migration that the tests of drift and failure share."""

import pytest

from tests.migration.shells import CHILD
from tests.migration.support import (
    create_orders,
    written,
)


@pytest.fixture
def folder(site):
    is_sqlite = site.name == "sqlite"
    child = CHILD.format("ON DELETE CASCADE" if is_sqlite else "")
    key = {"id": "INTEGER PRIMARY KEY AUTOINCREMENT"} if is_sqlite else {}
    create_orders(site, after=f"CREATE INDEX by_city ON orders (city); {child}", **key)
    return written(site)
