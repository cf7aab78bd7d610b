"""Random statements do the same to a table and its applied twin, and the rows alone decide whether it can finish."""

from dataclasses import replace
from itertools import cycle
from random import Random

import pytest

from tests.migration.stages import SEEDS, command, following, on_postgresql, sampled, status
from tests.migration.support import entity, factor, main, role, rows, state, written
from tests.migration.twins import COLUMNS, MEDDLERS, NO_MEDDLER, Twins, has_natural_key, project
from unjoin import UnjoinError

SHAPES = {
    "chain": (main("m", "a b", "", "e"), entity("e", "b c", "b", "f"), entity("f", "c d", "c")),
    "surrogates": (
        main("m", "a b", "", "e"),
        entity("e", "b c", "b", "f", surrogate="e_id", enforceable=False),
        entity("f", "c d", "c", surrogate="f_id", enforceable=False, optional=True),
    ),
    "spread key": (main("m", "a b", "", "e"), entity("e", "b c", "b"), entity("f", "a c d", "a c", enforceable=False)),
    "constant": (main("m", "a b c", "", "e"), entity("e", "d", "", surrogate="e_id", enforceable=False)),
    "roles": (main("m", "a c", "", "e f"), role("e", "a b", "g"), role("f", "c d", "g")),
    "roles by number": (
        main("m", "a c", "", "e f"),
        *(
            role(name, own, "g", surrogate=f"{name}_id", enforceable=False)
            for name, own in (("e", "a b"), ("f", "c d"))
        ),
    ),
    "lookups": (
        main("m", "a b c d", "", "e f h"),
        entity("h", "b", "b", surrogate="h_id", optional=True),
        *(role(name, own, "g", surrogate=f"{name}_id", optional=True) for name, own in ("ec", "fd")),
    ),
    "factors": (
        factor("x", "a b", "e", enforceable=False),
        factor("y", "a c", enforceable=False),
        entity("e", "b d", "b"),
    ),
    "three factors": tuple(factor(f"x_{pair[0]}", pair, enforceable=False) for pair in ("a b", "b c", "c d")),
    "triangle": (
        factor("x", "a b", "e", enforceable=False),
        factor("y", "b c", "e", enforceable=False),
        factor("z", "a c", enforceable=False),
        entity("e", "b d", "b"),
    ),
}
VALUES = ("plain", "awkward")
ISOLATIONS = ("READ COMMITTED", "REPEATABLE READ")
MAIN_SHAPES = ("factors", "surrogates", "chain")
seeded = pytest.mark.parametrize("seed", range(SEEDS))


def furnished(parts):
    """The same split of a table that also has a key, constraints, triggers, a parent and a child. An MVD's has none."""
    first, *rest = parts
    if first.name != "m":
        return parts
    return (replace(first, columns=("id", *first.columns, "code", "n", "shelf"), key=("id",)), *rest)


@pytest.fixture
def applied(site, request):
    def apply(parts, **options):
        twins = Twins(site, parts, Random(request.node.name), **options)
        request.addfinalizer(twins.stack.close)
        print(twins.types)
        folder = written(site, {"t": parts})
        command(site, "apply", folder)
        twins.compare_tables()
        return twins, folder

    return apply


def assert_followed(twins):
    """Each new table that has the old columns themselves holds what the old rows say."""

    def read(*arguments, **options):
        """No trigger on SQLite can see the sign of a zero, so `finish` catches up with that."""
        found = twins.rows(*arguments, **options)
        return [{name: value.replace("-0.0", "0.0") for name, value in row.items()} for row in found]

    old_rows = read()
    for part in twins.parts:
        if part.name != "m" and not part.surrogate:
            keyed = [row for row in old_rows if not has_natural_key(part) or row[part.key[0]] != "NULL"]
            held = read(part.table, part.columns, spelling=part.spelling)
            assert project(keyed, part.columns) <= project(held, part.columns)


def assert_judged_alike(twins, folder):
    is_broken, found = twins.breaks(twins.rows()), status(twins.site, folder)
    assert (found.state, bool(found.contradictions)) == ("applied", is_broken), twins.rows()
    return is_broken


def assert_finishes_and_reverts(twins, folder):
    site = twins.site
    twins.mend()
    assert not assert_judged_alike(twins, folder)
    command(site, "finish", folder)
    assert status(site, folder).state == "finished"
    ours, theirs = twins.connections
    flat = twins.read(ours, f"SELECT * FROM {'t' if twins.factors else 't_flat'}")
    assert sorted(flat) == sorted(twins.read(theirs, "SELECT * FROM t"))
    command(site, "revert", folder, drop_unused=True)
    assert state(site) == state(twins.twin)


@following
@seeded
@sampled("shape, values", SHAPES, VALUES, quick=[("chain", "awkward"), *zip(SHAPES, cycle(VALUES))])
def test_no_statement_tells_an_applied_table_from_its_twin(site, applied, shape, values, seed):
    is_awkward = values == "awkward"
    is_furnished = is_awkward == bool(seed % 2)
    twins, folder = applied(furnished(SHAPES[shape]) if is_furnished else SHAPES[shape], is_awkward=is_awkward)
    twins.write(40, twins.agreeing_row)
    assert_followed(twins)
    assert_judged_alike(twins, folder)

    twins.write(40, twins.partial_row)
    if assert_judged_alike(twins, folder):
        with pytest.raises(UnjoinError):
            command(site, "finish", folder)
        twins.compare_tables()

    for _ in range(2):  # At the border between rows that fit and rows that do not
        twins.mend()
        twins.write(2, twins.partial_row)
        assert_judged_alike(twins, folder)

    twins.mend()
    twins.both(MEDDLERS[site.name].format(value=twins.any_row()["d"]))
    twins.write(40, twins.partial_row)
    assert_judged_alike(twins, folder)
    twins.both(("RESET ROLE; " * (not twins.is_sqlite)) + NO_MEDDLER[site.name])
    assert twins.taken > 60
    assert_finishes_and_reverts(twins, folder)


@following
@seeded
@pytest.mark.parametrize("shape", MAIN_SHAPES)
def test_revert_before_finish_keeps_every_row_whether_it_fits_or_not(site, applied, shape, seed):
    twins, folder = applied(furnished(SHAPES[shape]))
    twins.write(40, twins.partial_row)
    command(site, "revert", folder)
    assert state(site) == state(twins.twin)
    twins.write(10, twins.partial_row)


@following
def test_a_key_can_be_respelled_as_a_value_that_the_engine_calls_equal(site):
    declared, old, new = ("TEXT COLLATE NOCASE", "'x'", "'X'") if site.name == "sqlite" else ("NUMERIC", "1.0", "1.00")
    site.run(f"CREATE TABLE t (a INTEGER, b {declared}, c TEXT, d TEXT); INSERT INTO t VALUES (1, {old}, 'p', 'q')")
    folder = written(site, {"t": SHAPES["chain"]})
    command(site, "apply", folder)
    site.run(f"UPDATE t SET b = {new}")
    expected = rows(site, "t")
    command(site, "finish", folder)
    assert rows(site, "t_flat") == expected


@on_postgresql
@seeded
@sampled("shape, isolation", MAIN_SHAPES, ISOLATIONS, quick=list(zip(MAIN_SHAPES, cycle(ISOLATIONS))))
def test_writers_of_different_rows_neither_wait_for_each_other_nor_fail(site, applied, shape, isolation, seed):
    """One thread takes turns among open transactions, so a statement that waits for another can only time out."""
    twins, folder = applied(SHAPES[shape])
    random, mine = twins.random, "c" if twins.factors else "a"
    writers = {value: twins.connect() for value in twins.pools[mine][:3]}
    for connections in writers.values():
        twins.both(f"SET statement_timeout = '5s'; SET default_transaction_isolation = '{isolation}'", connections)
        twins.both("BEGIN", connections)
    for _ in range(90):
        value, connections = random.choice(list(writers.items()))
        row, other = twins.any_row() | {mine: value}, random.choice(COLUMNS.replace(mine, ""))
        own = twins.having(mine, value)
        statement = random.choice(
            [
                *[f"INSERT INTO t VALUES ({', '.join(row.values())})"] * 4,
                *[f"UPDATE t SET {other} = {row[other]} WHERE {own}"] * 2,
                f"DELETE FROM t WHERE {own} AND {twins.having(other, row[other])}",
                *["COMMIT AND CHAIN"] * 2,
                "ROLLBACK AND CHAIN",
            ]
        )
        assert twins.both(statement, connections) == []
    for connections in writers.values():
        twins.both("COMMIT", connections)
    twins.compare_tables()
    assert_judged_alike(twins, folder)
    assert_finishes_and_reverts(twins, folder)


def taken(site, statement):
    """What an application sees of a write."""
    with site.driver() as driver:
        return sorted(driver.execute(f"{statement} RETURNING *").fetchall(), key=repr)


@following
@seeded
def test_a_table_that_is_to_gain_keys_and_indexes_takes_every_write_until_it_does(site, seed):
    """The oracle is the same table under other names, which nothing is planned for."""
    random = Random(seed)
    for name in ("t", "twin"):
        site.create(name, dict.fromkeys("abc", "INTEGER"), [(n, n % 5, n % 3) for n in range(30)])
        site.run(f"CREATE INDEX {name}_1 ON {name} (c); CREATE INDEX {name}_2 ON {name} (c)")
    site.create("p", {"id": "INTEGER PRIMARY KEY"}, zip(range(5)))
    with site.connect() as db:
        assumed = ["key(a)", "link(b) -> p", "index(c, b)", "drop_index(t_2)"]
        folder = db.plan("t", only="key, link, index", assume=assumed).write(site.folder / "migrations")
    command(site, "apply", folder)
    for _ in range(30):
        a, b = (random.choice([*range(most), "NULL"]) for most in (40, 7))
        writes = f"INSERT INTO {{}} VALUES ({a}, {b}, 1)", f"UPDATE {{}} SET b = {b} WHERE a = {a}"
        write = random.choice([*writes, f"DELETE FROM {{}} WHERE a = {a}"])
        assert taken(site, write.format("t")) == taken(site, write.format("twin"))
    now = site.rows("twin")
    repeats = len(now) - len({a for a, _, _ in now} - {None})
    assert status(site, folder).contradictions == repeats + sum(b not in (*range(5), None) for _, b, _ in now) > 0
    with pytest.raises(UnjoinError):
        command(site, "finish", folder)
    command(site, "revert", folder)
    assert rows(site, "t") == rows(site, "twin")
