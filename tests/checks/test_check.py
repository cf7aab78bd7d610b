import itertools
from collections import Counter, defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import awkward
from unjoin.theory import FD, MVD, Key

MISSING_AS_PRINTED = {
    ("front", "bluebells", "blue", "scented"),
    ("front", "bluebells", "white", "scented"),
    ("right", "bluebells", "blue", "unscented"),
    ("right", "bluebells", "white", "unscented"),
}


def test_the_garden(site, cli):
    site.load("garden")
    with site.connect() as db:
        assert all(db.check(table, "plant ->> location").holds for table in ("garden", "garden_8", "garden_10"))
        assert db.check("garden_8", "location -> plant").holds
        assert not db.check("garden_10", "location -> plant").holds
    printed = cli("check", site.target, "garden_as_printed", "plant ->> location", "--format", "json")
    assert (printed.status, printed.json["holds"], printed.json["missing_rows"]) == (1, False, 4)
    assert {tuple(row.values()) for row in printed.json["witnesses"]} == MISSING_AS_PRINTED


def test_a_removed_row_is_the_only_witness(site):
    rows = [(place, "bluebells", colour) for place in ("front", "right") for colour in ("blue", "white")]
    rows.remove(("front", "bluebells", "white"))
    rows += [(place, "narcissus", colour) for place in ("front", "back", "left") for colour in ("yellow", "white")]
    site.create("garden", dict.fromkeys(["location", "plant", "colour"], "TEXT"), rows)
    with site.connect() as db:
        result = db.check("garden", "plant ->> location")
    assert result.witnesses == ({"location": "front", "plant": "bluebells", "colour": "white"},)


@pytest.mark.parametrize(
    ("table", "dependency", "lines"),
    [("garden_as_printed", "plant ->> location", 4), ("garden", "plant ->> location", 0), ("garden", "-> plant", 2)],
)
def test_the_printed_query_runs_in_the_shell(site, cli, table, dependency, lines):
    site.load("garden")
    run = site.shell(cli("check", site.target, table, dependency, "--sql").out)
    assert (run.returncode, len(run.stdout.splitlines())) == (0, lines)


def groups_of(table, lhs):
    groups = defaultdict(list)
    for row in table.rows:
        cells = dict(zip(table.columns, row, strict=True))
        groups[tuple(cells[name] for name in lhs)].append(cells)
    return groups.values()


def projection(rows, names):
    return Counter(tuple(row[name] for name in names) for row in rows)


@settings(max_examples=40)
@given(st.data())
def test_check_agrees_with_brute_force(site, data):
    table = data.draw(awkward.tables(site.name))
    sides = {name: data.draw(st.integers(0, 4)) for name in table.columns}
    lhs, *blocks = (tuple(name for name in sides if sides[name] == side) for side in range(4))
    blocks = [block for block in blocks if block] or [lhs]
    site.clear()
    table.create(site, "present")
    with site.connect() as db:
        key, fd, mvd = (db.check("present", d) for d in (Key(lhs), FD(lhs, blocks[0]), MVD(lhs, tuple(blocks))))
    groups = groups_of(table, lhs)
    assert key.conflicting_rows == sum(len(group) for group in groups if len(group) > 1)
    assert fd.conflicting_rows == sum(len(group) for group in groups if len(projection(group, blocks[0])) > 1)
    assert fd.rows_to_change == sum(len(group) - max(projection(group, blocks[0]).values()) for group in groups)
    if len(blocks) == 1:
        blocks.append(tuple(name for name in table.columns if name not in blocks[0]))
    missing = 0
    for group in groups:
        product = {sum(parts, ()) for parts in itertools.product(*(projection(group, block) for block in blocks))}
        missing += len(product - set(projection(group, sum(blocks, ()))))
    assert (mvd.holds, mvd.missing_rows, bool(mvd.witnesses)) == (not missing, missing, bool(missing))
    assert (key.holds, fd.holds) == (not key.witnesses, not fd.witnesses)
    assert len(site.query(f"SELECT 1 FROM ({mvd.sql.removesuffix(';')}) AS q")) == missing


@pytest.mark.not_on("spark", reason="its test site inserts rows as literals")
def test_witnesses_are_found_past_the_first_groups_that_vary(site):
    rows = [(x, y, z) for x in range(8) for y in (0, 1) for z in (0, 1)]
    site.create("t", dict.fromkeys("xyz", "INTEGER"), [*rows[1:-1], (8, 0, 0), (8, 0, 1)])
    with site.connect() as db:
        result = db.check("t", "x ->> y")
    assert [tuple(row.values()) for row in result.witnesses] == [rows[0], rows[-1]]
    assert (result.failing_groups, result.missing_rows) == (2, 2)


def test_a_vast_failure_is_counted_without_being_built(site):
    site.create("digits", {"d": "INTEGER"}, [(d,) for d in range(200)])
    site.run("CREATE TABLE t AS SELECT a.d * 200 + b.d AS x, a.d * 200 + b.d AS y FROM digits a, digits b")
    with site.connect() as db:
        result = db.check("t", "->> x")
    assert result.missing_rows == 40_000**2 - 40_000
    assert [row["y"] for row in result.witnesses] == [1, 2, 3, 4, 5]


def test_misspelt_names_get_a_suggestion(site, cli):
    site.load("garden")
    assert cli("check", site.target, "gardn", "plant").refused('did you mean "garden"')
    assert cli("check", site.target, "garden", "plant ->> locaton").refused('did you mean "location"')
    assert cli("check", site.target, "GARDEN", "Plant ->> LOCATION").status == 0


@pytest.mark.engines("sqlite", "duckdb", reason="the terminal is the same on every engine")
def test_values_cannot_act_on_the_terminal(site, cli):
    site.create("t", {"a\x1b[2J": "TEXT", "b": "TEXT"}, [("[red]\n", "\x1b]0;x\x07"), ("[red]\n", "")])
    printed = cli("check", site.target, "t", '"a\x1b[2J" -> b').out
    assert "\x1b" not in printed
    assert r"'[red]\n'" in printed


@pytest.mark.engines("duckdb", reason="its aggregates turn a nested -0.0 into 0.0")
@pytest.mark.parametrize("nested", ["[x]", "{'a': x}", "map([1], [x::FLOAT])", "union_value(a := x)"])
def test_the_two_zeros_differ_inside_nested_values(site, nested):
    site.create("zeros", {"x": "DOUBLE", "sign": "INTEGER"})
    site.run("INSERT INTO zeros VALUES ('0.0', 1), ('-0.0', -1), ('-0.0', -1)")
    site.run(f"CREATE TABLE t AS SELECT {nested} AS k, sign FROM zeros")
    with site.connect() as db:
        assert db.check("t", "k -> sign").holds
        assert not db.check("t", "-> k").holds
        db.normalize(site.path.with_stem("new"), "t", assume="sign -> k")
    shown = "SELECT k::VARCHAR, sign FROM t ORDER BY sign"
    assert site.sibling("new").query(shown) == site.query(shown)


@pytest.mark.not_on("spark", reason="its database is named in the URL")
def test_the_default_schema_may_be_written_out(site, cli):
    site.create("t", {"n": "INTEGER"}, [(1,)])
    schema = "public" if site.name == "postgresql" else "main"
    assert cli("check", site.target, f"{schema}.t", "key(n)").status == 0
    assert cli("check", site.target, "other.t", "key(n)").refused("no table")
