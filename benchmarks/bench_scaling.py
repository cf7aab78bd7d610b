"""Time and peak memory of `unjoin discover --complete --kind fd`, as a whole process, on 1M and 10M rows.

The table is an invented one of ten columns, one of them unique. The baseline of the larger table is twelve times the
smaller one's time. Memory is the peak above that of the same command on 100,000 rows, for each further cell; it
includes the columns' distinct values, and DuckDB's own cache of the file.
"""

from benchmarks.harness import Result, unjoin
from benchmarks.inputs import from_query
from benchmarks.shapes import sales

COLUMNS = 10


def run(*cases):
    """A case is an engine, or `small` for a tenth of the rows."""
    unit = 10_000 if "small" in cases else 100_000
    for engine in [engine for engine in ("sqlite", "duckdb") if engine in cases] or ("sqlite", "duckdb"):
        _, base = _discover(engine, unit)
        allowed = None
        for rows in (10 * unit, 100 * unit):
            seconds, peak = _discover(engine, rows)
            case = f"{engine}, {rows:,} rows"
            yield Result(case, seconds, allowed, allowed and 1, note=f"peak {peak:,.0f} MB")
            yield Result(f"{case}, memory", (peak - base) * 1e6 / ((rows - unit) * COLUMNS), unit="bytes a cell")
            allowed = 12 * seconds


def _discover(engine, rows):
    path = from_query(f"sales-{rows}", engine, "sales", sales(rows, 0, 0))
    return min(unjoin("discover", path, "sales", "--complete", "--kind", "fd", "--format", "json") for _ in range(2))
