"""The small databases of the cases, and their migrations up to either stage."""

from pathlib import Path

import pytest

from tests.migration.stages import command
from tests.migration.support import schema

CASES = Path(__file__).parent / "cases"
NEW_ORDER = {
    "applied": "INSERT INTO orders (customer_id, customer_name, qty) VALUES (1, 'n0', 1)",
    "finished": "INSERT INTO orders (customer_id, qty) VALUES (1, 1)",
}
at_both_stages = pytest.mark.parametrize("stage", NEW_ORDER)


def create_shop(site, more="", status="TEXT DEFAULT 'new'", *, is_empty=False):
    """100 orders of 20 customers, whose names are not unique."""
    number = "serial" if site.name == "postgresql" else "INTEGER"
    site.run(f"""CREATE TABLE orders (order_id {number} PRIMARY KEY, customer_id INTEGER, customer_name TEXT,
        qty INTEGER, status {status}{more})""")
    if not is_empty:
        values = [(n, n % 20, f"n{n % 20 // 2}", n * n % 17, f"s{n * n // 7 % 3}") for n in range(1, 101)]
        columns = "order_id, customer_id, customer_name, qty, status"
        site.run(f"INSERT INTO orders ({columns}) VALUES {', '.join(map(str, values))}")
        if site.name == "postgresql":
            site.run("SELECT setval('orders_order_id_seq', 100)")


def load(site, case):
    site.run((CASES / f"{case}.sql").read_text())


def plan(site, *tables, **options):
    with site.connect() as db:
        made = db.plan(*tables, **options)
        assert made.plans and not made.skipped
        return made.write(site.folder / "migrations")


def migrate(site, stage, *tables, **options):
    folder = plan(site, *tables, **options)
    command(site, "apply", folder)
    if stage == "finished":
        command(site, "finish", folder)
    return folder


def flat(site, table):
    """The name that has all the table's old columns."""
    return f"{table}_flat" if any(name == f"{table}_flat" for _, _, name, _ in schema(site)) else table
