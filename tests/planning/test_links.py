"""A foreign key is declared only where nothing else could be meant."""

import pytest

from tests.migration.support import migrating

pytestmark = migrating


def links(site, **statuses):
    for name, count in statuses.items():
        site.run(f"CREATE TABLE {name} (status_id INTEGER PRIMARY KEY, {name}_label TEXT)")
        site.insert(name, [(n, f"{name} {n}") for n in range(1, count + 1)])
    site.run("CREATE TABLE homes (id INTEGER PRIMARY KEY, status_id INTEGER)")
    site.insert("homes", [(n, 1 + n % 2) for n in range(40)])
    with site.connect() as db:
        changes = [change for plan in db.plan().plans for change in plan.changes]
    return {(change.source.name.name, change.parent.name) for change in changes}


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [
        ({"address_status": 2, "order_status": 6}, {("homes", "address_status")}),
        ({"address_status": 2, "order_status": 2}, set()),
        ({"order_status": 6}, set()),
        ({"status": 6}, {("homes", "status")}),
    ],
)
def test_small_numbers_fit_any_key(site, statuses, expected):
    assert links(site, **statuses) == expected
