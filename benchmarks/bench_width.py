"""How the time of `plan`, `audit` and `discover` grows with a table's width, through the API on a DuckDB file.

Each figure is processor time. The sparse tables have 5,000 rows and 98% NULLs, and the baseline of 1,000 columns is ten
times the time of 100, so a ratio of 1 is linear growth.

- `random`: any cell may be filled.
- `blocks`: each row is one of 50 forms, and fills the columns of that form.
- `entity`: as `random`, but one column in five describes a customer.
- `sampled`: 160 full columns of 30,000 rows under a limit of 20 MB. The baseline is the same table in memory.
"""

import time

import unjoin
from benchmarks.harness import Result
from benchmarks.inputs import from_query
from benchmarks.shapes import sales

ROWS = 5000
NARROW, WIDE = 100, 1000
SAMPLED_ROWS, SAMPLED_COLUMNS = 30_000, 160
VERBS = ("plan", "audit", "discover")
_ONE_IN = 50


def sparse(kind, columns):
    def draw(salt, among, of="i"):
        return f"(hash(hash({of}, {salt})) % {among})::INTEGER"

    def cell(n):
        of = "customer" if kind == "entity" and n % 5 == 0 else "i"
        number = draw(n, (2, 7, 40, 1000)[n // 2 % 4], of)
        value = f"'v' || {number}" if n % 2 else number
        is_filled = f"form = {n * _ONE_IN // columns}" if kind == "blocks" else f"{draw(-1 - n, _ONE_IN, of)} = 0"
        return f"CASE WHEN {is_filled} THEN {value} END AS answer_{chr(97 + n % 26)}{n}x"

    first = {"blocks": "form,", "entity": "customer AS customer_id, 'Customer ' || customer AS customer_name,"}
    return f"""
        SELECT i AS reply_id, {first.get(kind, "")} {", ".join(map(cell, range(columns)))}
        FROM (SELECT range AS i, {draw(0.5, _ONE_IN, "range")} AS form, {draw(1.5, ROWS // 10, "range")} AS customer
          FROM range({ROWS}))
    """


def run(*cases):
    for verb in VERBS:  # pays for the imports
        _seconds(_sparse_file("entity", 10), verb)
    for kind in cases or ("random", "blocks", "entity", "sampled"):
        for verb in VERBS:
            yield _sampled(verb) if kind == "sampled" else _widened(kind, verb)


def _sparse_file(kind, columns):
    return from_query(f"sparse-{kind}-{columns}", "duckdb", "replies", sparse(kind, columns))


def _widened(kind, verb):
    narrow, wide = (_seconds(_sparse_file(kind, columns), verb) for columns in (NARROW, WIDE))
    return Result(f"{kind}, {verb}", wide, narrow * WIDE / NARROW, 0.5, note=f"{narrow:.2f} s for {NARROW} columns")


def _sampled(verb):
    path = from_query(f"sales-{SAMPLED_COLUMNS}", "duckdb", "sales", sales(SAMPLED_ROWS, SAMPLED_COLUMNS - 10, 1))
    return Result(f"sampled, {verb}", _seconds(path, verb, "20MB"), _seconds(path, verb), 0.25)


def _seconds(path, verb, memory_limit=None):
    start = time.process_time()
    with unjoin.connect(path, memory_limit=memory_limit) as db:
        getattr(db, verb)(db.engine.catalog.tables[0].name.name)
    return time.process_time() - start
