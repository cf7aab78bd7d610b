"""The complete search for FDs and keys, against brute force and published counts."""

import itertools
import json
import subprocess
import sys
import threading
import time

import duckdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.discovery.relations import relation_of, tables
from tests.sites import FIXTURES
from unjoin import documents
from unjoin.discovery.complete import hypergraph, refining, validation
from unjoin.discovery.complete.fds import minimal_fds, minimal_keys
from unjoin.discovery.complete.hitting import HITTING_SETS
from unjoin.discovery.complete.refining import VIOLATIONS
from unjoin.discovery.limits import Limits
from unjoin.discovery.memory import MemoryRelation
from unjoin.engines import open_engine
from unjoin.runtime import kernels
from unjoin.theory.dependencies import FD, Key


def minimal(columns, holds):
    found = []
    for size in range(len(columns) + 1):
        for subset in itertools.combinations(columns, size):
            if not any(set(smaller) <= set(subset) for smaller in found) and holds(subset):
                found.append(subset)
    return found


def brute_force(rows, columns):
    """The FDs and keys among some columns, in the documented order."""

    def distinct(subset):
        return len({tuple(row[column] for column in subset) for row in rows.tolist()})

    def names(subset):
        return tuple(f"c{column}" for column in subset)

    fds = [
        FD(names(lhs), names([rhs]))
        for rhs in columns
        for lhs in minimal(
            [c for c in columns if c != rhs], lambda lhs, rhs=rhs: distinct(lhs) == distinct((*lhs, rhs))
        )
    ]
    return fds, [Key(names(key)) for key in minimal(columns, lambda key: distinct(key) == len(rows))]


def random_rows(rows, columns, values, seed=0):
    return np.random.default_rng(seed).integers(0, values, (rows, columns))


@pytest.fixture(params=["plain", "compiled"])
def path(request, monkeypatch):
    for kernel in (HITTING_SETS, VIOLATIONS):
        if request.param == "plain":
            monkeypatch.setattr(kernel, "patience", 60)
            monkeypatch.setattr(kernels, "PATIENCE", 60)
        else:
            monkeypatch.setattr(kernel, "patience", 0)


@pytest.fixture(params=["every pair", "rounds"])
def method(request, monkeypatch):
    if request.param == "rounds":
        for name in ("_FEW_ROWS", "_PAIR_WORDS"):
            monkeypatch.setattr(hypergraph, name, 0)
        for name, value in {"_SEED_ROWS": 2, "_MOST_PAIRS": 1, "_WORTH_DEDUPLICATING": 1, "_BATCH": 7}.items():
            monkeypatch.setattr(validation, name, value)


@pytest.fixture
def compiled():
    for kernel in (HITTING_SETS, VIOLATIONS):
        kernel.load()


@settings(max_examples=40)
@given(rows=tables(), max_lhs=st.none() | st.integers(0, 3))
def test_fds_and_keys_equal_brute_force(path, method, rows, max_lhs):
    fds, keys = brute_force(rows, range(rows.shape[1]))
    most = rows.shape[1] if max_lhs is None else max_lhs
    found = minimal_fds(relation_of(rows), Limits(max_lhs))
    assert list(found) == [fd for fd in fds if len(fd.lhs) <= most]
    assert found.complete or found.complete_up_to == max_lhs
    assert not found.complete or len(found) == len(fds)
    assert list(minimal_keys(relation_of(rows), Limits(max_lhs))) == [key for key in keys if len(key.columns) <= most]


def test_columns_beyond_one_word(path, method):
    varied = [0, 62, 63, 64, 127, 129]
    rows = np.zeros((14, 130), np.int64)
    rows[:, varied] = random_rows(14, 6, 3)
    fds, keys = brute_force(rows, varied)
    # Equal dictionaries keep each column on its own bit.
    relation = relation_of(rows, values=3)
    found = minimal_fds(relation)
    assert [fd for fd in found if fd.lhs] == fds
    assert len(found) == len(fds) + 124
    assert list(minimal_keys(relation)) == keys != []


def test_a_table_of_many_blocks(compiled):
    rows = random_rows(4 * refining._LEAST_BLOCK, 6, [900, 700, 300, 40, 5, 2])
    rows[:, 5] = (rows[:, 2] + rows[:, 3]) % 7
    relation = relation_of(rows)
    assert (list(minimal_fds(relation)), list(minimal_keys(relation))) == brute_force(rows, range(6))


def test_counts_on_public_tables(data, compiled, tmp_path):
    counts = json.loads((data / "fd_counts.json").read_text())
    with duckdb.connect(tmp_path / "all.duckdb") as database:
        for number, name in enumerate(counts):
            text = f"read_csv('{data / name}', header = true, all_varchar = true, delim = ',', sample_size = 1)"
            database.execute(f"CREATE TABLE t{number} AS FROM {text}")
    with open_engine(tmp_path / "all.duckdb") as engine:
        relations = (
            MemoryRelation.of(engine.read(engine.catalog.table(f"t{number}"))) for number in range(len(counts))
        )
        assert {name: len(minimal_fds(relation)) for name, relation in zip(counts, relations, strict=True)} == counts


@pytest.mark.parametrize("max_results", [1_000_000, 300])
def test_output_is_the_same_on_any_number_of_threads(compiled, max_results):
    relation = relation_of(random_rows(3000, 13, 30))
    one, *others = (minimal_fds(relation, Limits(threads=threads, max_results=max_results)) for threads in (1, 2, 7))
    assert all(other == one and other.unsearched == one.unsearched for other in others)
    assert one.complete == (max_results > 300)


def test_past_the_cap_the_small_left_sides_are_complete(compiled, method):
    relation = relation_of(random_rows(25, 14, 6))
    everything, capped = minimal_fds(relation), minimal_fds(relation, Limits(max_results=2900))
    assert 0 < len(capped) <= 2900 < len(everything)
    assert list(capped) == [fd for fd in everything if len(fd.lhs) <= capped.complete_up_to]
    assert f"more than {capped.complete_up_to} columns" in capped.unsearched
    assert "2,900" in capped.unsearched


@pytest.mark.parametrize("rows", [150, 6000])
def test_at_the_time_limit_what_is_returned_is_true_and_minimal(compiled, rows):
    table = random_rows(rows, 70, 3)
    table[:, 0] = table[:, 1] * 3 + table[:, 2]
    relation = relation_of(table)
    found = minimal_fds(relation, Limits.of(time_limit=0.3))
    assert "time limit" in found.unsearched
    assert found.complete_up_to < 2 or found[0] == FD(("c1", "c2"), ("c0",))
    for fd in found[:: len(found) // 20 + 1]:
        lhs, (rhs,) = set(relation.positions(fd.lhs)), relation.positions(fd.rhs)
        assert rhs in relation.closure(lhs)
        assert not any(rhs in relation.closure(lhs - {spare}) for spare in lhs)


def test_a_search_with_no_time_claims_nothing(path, method):
    found = minimal_fds(relation_of(random_rows(20, 4, 3)), Limits(deadline=time.monotonic()))
    assert (len(found), found.complete, found.complete_up_to) == (0, False, -1)


def test_ctrl_c_stops_the_kernels(compiled, ctrl_c):
    relation = relation_of(random_rows(190, 150, 2))
    ctrl_c()
    with pytest.raises(KeyboardInterrupt):
        minimal_fds(relation, Limits(max_lhs=7))
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("unjoin")]


def test_the_result_is_a_sequence_with_one_form_in_json():
    relation = relation_of(random_rows(12, 6, 4))
    for found in (minimal_fds(relation), minimal_keys(relation)):
        items = tuple(found)
        assert (found[0], found[-1], found[1:6:2], found) == (items[0], items[-1], items[1:6:2], items)
        assert [json.loads(item) for item in found.json_items()] == documents.document(found)
        with pytest.raises(IndexError):
            found[len(found)]
    fds = minimal_fds(relation)
    assert documents.document(fds) == [{"lhs": list(fd.lhs), "rhs": fd.rhs[0]} for fd in fds]
    assert list(fds.texts()) == list(map(str, fds))
    assert list(fds.masks()) == [(sum(1 << int(c[1:]) for c in fd.lhs), int(fd.rhs[0][1:])) for fd in fds]


def test_a_small_table_needs_no_heavy_import():
    script = """
import sys, unjoin
with unjoin.connect(sys.argv[1]) as db:
    assert len(db.discover("garden", kinds=["fd", "key"], complete=True).keys)
print(*{"numba", "pandas"} & sys.modules.keys())
"""
    garden = FIXTURES / "garden.duckdb"
    assert subprocess.check_output([sys.executable, "-c", script, garden], text=True).strip() == ""
