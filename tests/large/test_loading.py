import pytest

from unjoin.discovery import loading
from unjoin.discovery.large.store import Store
from unjoin.engines import open_engine

ROWS = 20_000


@pytest.mark.engines("sqlite", "duckdb", reason="only a file's table is read on trial")
@pytest.mark.parametrize(
    ("values", "peaks", "is_sampled", "is_counted"),
    [(10, [], False, False), (10, [0, 1e12], False, True), (ROWS, [], True, True)],
    ids=["fits", "given up", "too many values"],
)
def test_a_trial_read_saves_the_counts_and_never_changes_the_answer(
    site, monkeypatch, values, peaks, is_sampled, is_counted
):
    site.create("t", {"id": "INTEGER", "note": "TEXT"}, [(n, f"{n % values:0200}") for n in range(ROWS)])
    readings, stores = iter(peaks), []
    monkeypatch.setattr(loading, "peak_memory", lambda: next(readings, 0))
    monkeypatch.setattr(Store, "fits", lambda *given, fits=Store.fits: stores.append(given) or fits(*given))
    with open_engine(site.target, memory_limit=15_000_000) as engine, engine.snapshot():
        relation = loading.relation_of(engine, engine.catalog.table("t"))
        assert (bool(relation.caveat), bool(stores), relation.counts) == (is_sampled, is_counted, [ROWS, values])
