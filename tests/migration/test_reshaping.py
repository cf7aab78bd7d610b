"""Lists, objects, groups and surrogate keys, alone and together: exact round trips, and writes meanwhile."""

import json
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.migration.nests import KEYS, NestedTable, ingredients_for
from tests.migration.stages import SEEDS, following
from tests.migration.support import (
    apply,
    every_way,
    finish,
    migrating,
    on_files,
    revert,
    rows,
    state,
    status,
)
from unjoin import UnjoinError

EXAMPLES = {"sqlite": 12, "duckdb": 3, "postgresql": 3}


def written(site, table, **options):
    with site.connect() as db:
        plan = db.plan("t", assume=table.assumptions, **options)
        [own] = plan.plans
        assert not plan.skipped
        assert {name for each in table.parts for name in each.columns} <= {*own.lineage.moved}, own.design.notes
        return plan.write(site.folder / "migrations")


def tables(site, keys=tuple(KEYS)):
    names = st.lists(st.sampled_from(ingredients_for(site.name)), min_size=1, max_size=4, unique=True)
    return st.builds(NestedTable, names.map(tuple), st.sampled_from(keys))


@migrating
def test_any_composition_of_changes_comes_back_exactly(site):
    """On PostgreSQL a table without a key first gets one, in a migration of its own."""
    keys = ("declared", "natural") if site.name == "postgresql" else tuple(KEYS)

    @settings(max_examples=EXAMPLES[site.name] * SEEDS)
    @given(tables(site, keys), st.integers(0, 99), st.sampled_from([0.7, 0]), st.sampled_from(["table", "view"]))
    def compare(table, seed, oddness, old_name):
        site.clear()
        site.folder = site.folder / "next"
        site.run(table.script(site, Random(seed), oddness))
        folder = written(site, table, old_name=old_name)
        assert oddness or "t_exceptions" not in (folder / "up.sql").read_text()
        every_way(site, folder)

    compare()


@migrating
def test_each_kind_of_nest_keeps_its_awkward_cells(site):
    table = NestedTable(tuple(ingredients_for(site.name)))
    site.run(table.script(site, Random(1), 1))
    before, folder = rows(site, "t"), written(site, table)
    apply(site, folder, finish=True)
    assert rows(site, "t_flat") == before
    assert site.query("SELECT 1 FROM t_exceptions WHERE order_id > 20")
    revert(site, folder)
    assert rows(site, "t") == before


@on_files
def test_normalize_gives_identical_rows_for_any_composition(site):
    @settings(max_examples=EXAMPLES[site.name] * SEEDS)
    @given(tables(site), st.integers(0, 99))
    def compare(table, seed):
        site.clear()
        site.run(table.script(site, Random(seed), 0.7))
        new = site.sibling("new")
        with site.connect() as db:
            assert db.normalize(new.path, assume=table.assumptions, force=True).plan.plans
        assert rows(new, "t") == rows(site, "t")

    compare()


@migrating
def test_lists_may_be_nested_to_any_depth(site):
    def tree(depth, n):
        return {"n": n, **({f"level{depth}": [tree(depth - 1, n + i) for i in range(n % 2 + 1)]} if depth else {})}

    site.create("t", {"id": "INTEGER PRIMARY KEY", "doc": "TEXT"}, [(n, json.dumps(tree(5, n))) for n in range(12)])
    before = rows(site, "t")
    apply(site, folder := planned(site, assume="unnest(doc)", without="split"), finish=True)
    assert rows(site, "t_flat") == before
    assert [table["role"] for table in json.loads((folder / "plan.json").read_text())["plans"][0]["tables"]] == [
        "main",
        *["child"] * 5,
    ]
    revert(site, folder)
    assert rows(site, "t") == before


def statements(table, random, oddness):
    number, part = random.randint(1, 40), random.choice(table.parts)
    row, quoted = table.row(random, number, oddness), [f'"{name}"' for name in part.columns]
    cells = zip(quoted, part.cells(random, random.random() < oddness), strict=True)
    sets = ", ".join(f"{name} = {value}" for name, value in cells)
    yield f"INSERT INTO t VALUES {row}, {table.row(random, number + 40, oddness)}"
    yield f"UPDATE t SET {sets} WHERE order_id % 7 = {number % 7}"
    yield f"DELETE FROM t WHERE order_id = {number}"
    yield f"UPDATE t SET order_id = order_id + 100 WHERE order_id = {number}"
    if table.key == "declared":
        excluded = ", ".join(f"{name} = excluded.{name}" for name in quoted)
        yield f"INSERT INTO t VALUES {row} ON CONFLICT (order_id) DO UPDATE SET {excluded}"


def outcome(connection, statement):
    try:
        cursor = connection.execute(f"{statement} RETURNING order_id")
        return sorted(cursor.fetchall()), cursor.rowcount
    except connection.Error as error:
        return type(error)


@following
@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize(
    "ingredients",
    [
        ("list", "object"),
        ("objects", "years"),
        ("paired lists", "group", "object with a list", "quoted list"),
        ("map", "maps of objects", "blank objects"),
    ],
    ids="+".join,
)
def test_no_statement_tells_a_reshaped_table_from_its_twin(site, ingredients, seed):
    random, twin = Random(seed), site.sibling("twin")
    is_keyless = site.name == "sqlite" and ("list" in ingredients) == bool(seed % 2 == 0)
    table = NestedTable((*ingredients, *["array"] * (site.name != "sqlite")), "none" if is_keyless else "declared")
    script = table.script(site, random, 1)
    site.run(script)
    twin.run(script)
    folder = written(site, table, without="link")
    apply(site, folder)
    with site.driver() as ours, twin.driver() as theirs:
        for _ in range(40):
            choices = list(statements(table, random, 0.3))
            choices += [choices[0].replace("INSERT", "INSERT OR REPLACE")] * (site.name == "sqlite")
            statement = random.choice(choices)
            assert outcome(ours, statement) == outcome(theirs, statement), statement
    assert rows(site, "t") == rows(twin, "t")
    assert not status(site, folder).contradictions
    finish(site, folder)
    assert rows(site, "t_flat") == rows(twin, "t")
    revert(site, folder, drop_unused=True)
    assert state(site) == state(twin)


def create_posts(site):
    values = ", ".join(f"({n}, 'post {n}', '{'a, b' if n % 2 else 'c, a, a'}')" for n in range(1, 31))
    site.run(f"CREATE TABLE posts (id INTEGER PRIMARY KEY, title TEXT, tags TEXT); INSERT INTO posts VALUES {values}")


def planned(site, **options):
    with site.connect() as db:
        return db.plan(**options).write(site.folder / "migrations")


def tags_of(site, number):
    joined = "post_tags JOIN tags USING (tag_id)"
    return [tag for (tag,) in site.query(f"SELECT tag FROM {joined} WHERE post_id = {number} ORDER BY position")]


@following
def test_the_children_follow_each_write_and_refuse_their_own(site):
    create_posts(site)
    apply(site, planned(site))
    assert tags_of(site, 2) == ["c", "a", "a"]
    site.run("INSERT INTO posts VALUES (40, '', 'x, a'); UPDATE posts SET tags = 'b' WHERE id = 2")
    site.run("DELETE FROM posts WHERE id = 1; UPDATE posts SET id = 50 WHERE id = 3")
    assert [tags_of(site, n) for n in (40, 2, 1, 3, 50)] == [["x", "a"], ["b"], [], [], ["a", "b"]]
    with pytest.raises(Exception, match="until finish"):
        site.run("DELETE FROM post_tags")
    assert tags_of(site, 2) == ["b"]


@following
def test_an_insert_may_leave_out_a_list_that_every_row_has_had(site):
    create_posts(site)
    apply(site, folder := planned(site))
    site.run("INSERT INTO posts (id) VALUES (40)")
    finish(site, folder)
    assert site.query("SELECT tags FROM posts_flat WHERE id = 40") == [(None,)]


@following
def test_a_cell_in_another_form_stops_finish_where_no_table_of_exceptions_would_keep_it(site):
    create_posts(site)
    apply(site, folder := planned(site))
    site.run("UPDATE posts SET tags = 'a,b' WHERE id = 4")
    [breach] = status(site, folder).breaches
    assert breach.examples == ({"id": 4, "column": "tags", "value": "a,b", "rows": 1},)
    with pytest.raises(UnjoinError):
        finish(site, folder)
    site.run("UPDATE posts SET tags = 'a, b' WHERE id = 4")
    finish(site, folder)
    assert tags_of(site, 4) == ["a", "b"]


@migrating
def test_rows_written_after_finish_are_in_the_view_and_survive_a_revert(site):
    create_posts(site)
    site.run("UPDATE posts SET tags = 'a,b' WHERE id = 4")
    apply(site, folder := planned(site), finish=True)
    site.run("INSERT INTO post_tags SELECT 1, 7, tag_id FROM tags WHERE tag = 'c'; DELETE FROM posts_exceptions")
    query = "SELECT tags FROM {} WHERE id IN (1, 4) ORDER BY id"
    assert site.query(query.format("posts_flat")) == [("a, b, c",), ("a, b",)]
    revert(site, folder)
    assert site.query(query.format("posts")) == [("a, b, c",), ("a, b",)]


@migrating
def test_an_exception_hides_no_new_child_row(site):
    create_posts(site)
    site.run("UPDATE posts SET tags = 'a,b' WHERE id = 4")
    apply(site, folder := planned(site), finish=True)
    site.run("INSERT INTO post_tags SELECT 4, 3, tag_id FROM tags WHERE tag = 'c'")
    assert site.query("SELECT tags FROM posts_flat WHERE id = 4") == [("a, b, c",)]
    revert(site, folder)
    assert site.query("SELECT tags FROM posts WHERE id = 4") == [("a, b, c",)]


@migrating
def test_a_member_that_no_column_has_is_reported_and_never_lost(site, cli):
    cells = [(n, json.dumps({"size": n, "theme": f"t{n}"}, indent=1 if n == 4 else None)) for n in range(1, 41)]
    site.create("users", {"id": "INTEGER PRIMARY KEY", "prefs": "TEXT"}, cells)
    folder = planned(site)
    site.run("""UPDATE users SET prefs = '{"size": 5, "theme": "t5", "lang": "de"}' WHERE id = 5""")
    apply(site, folder)
    assert [(kept.column, kept.rows, kept.planned) for kept in status(site, folder).exceptions] == [("prefs", 2, 1)]
    assert "keeps 2 odd cells: 2 of prefs (1 in the plan)" in cli("finish", site.target, folder).out
    site.run("UPDATE users SET prefs_size = 6 WHERE id = 5")
    assert [each.examples for each in status(site, folder).overridden] == [({"id": 5, "rows": 1},)]
    with pytest.raises(UnjoinError, match="users_exceptions may have the only copy"):
        revert(site, folder)
    site.run("UPDATE users SET prefs_size = 5 WHERE id = 5")
    revert(site, folder)
    assert "lang" in site.query("SELECT prefs FROM users WHERE id = 5")[0][0]


@following
def test_finish_names_the_rule_that_a_null_in_a_new_key_breaks(site):
    site.create("orders", {"id": "INTEGER", "note": "TEXT"}, [(n, f"n{n % 7}") for n in range(60)])
    apply(site, folder := planned(site, only="key"))
    site.run("INSERT INTO orders VALUES (NULL, 'late')")
    with pytest.raises(UnjoinError, match=r"key\(id\); see unjoin status"):
        finish(site, folder)


@migrating
def test_each_column_of_a_group_is_shown_with_its_own_label(site):
    years = range(2001, 2009)
    columns = {"id": "INTEGER PRIMARY KEY"} | {str(year): "INTEGER" for year in years}
    site.create("t", columns, [(n, *(n * year % 97 for year in years)) for n in range(30)])
    apply(site, folder := planned(site, only="unpivot"))
    assert [each.condition.rpartition(" = ")[2] for each in status(site, folder).moved] == list(map(str, years))


@migrating
def test_a_surrogate_keeps_rows_that_repeat(site):
    site.run("CREATE TABLE visits (day INTEGER, note TEXT); INSERT INTO visits VALUES (1, 'a'), (1, 'a'), (2, NULL)")
    before = state(site)
    apply(site, folder := planned(site))
    finish(site, folder)
    assert status(site, folder).state == "finished"
    site.run(f"INSERT INTO visits {'VALUES (3, NULL, 4)' if site.name == 'duckdb' else '(day) VALUES (3)'}")
    found = site.query("SELECT day, note, id FROM visits ORDER BY day")
    assert [row[:2] for row in found] == [(1, "a"), (1, "a"), (2, None), (3, None)]
    assert len({row[2] for row in found} - {None}) == 4
    with site.connect() as db:
        assert not db.plan().plans
    site.run("DELETE FROM visits WHERE day = 3")
    revert(site, folder)
    assert state(site) == before


@pytest.mark.engines("sqlite", reason="only there can a table have row ids or none")
def test_a_narrow_child_is_stored_by_its_key(site):
    create_posts(site)
    apply(site, planned(site), finish=True)
    assert site.query("SELECT name FROM sqlite_master WHERE sql LIKE '% WITHOUT ROWID'") == [("post_tags",)]


@pytest.mark.engines("postgresql", reason="only there do triggers add rows while a table is filled")
def test_a_fill_passes_over_the_children_that_a_trigger_has_added(site):
    create_posts(site)
    apply(site, planned(site))
    before = rows(site, "post_tags")
    [(fill,)] = site.query("SELECT proname FROM pg_proc WHERE proname LIKE 'unjoin%fill_posts'")
    for gone in ("<20", ">10"):
        site.run(f"SET unjoin.following = on; DELETE FROM post_tags WHERE post_id{gone}; CALL {fill}('(0,0)', '(9,0)')")
        assert rows(site, "post_tags") == before


@pytest.mark.engines("postgresql", reason="only there can following skip a write")
def test_finish_catches_up_with_children_that_missed_a_write(site):
    """Row 4 is left as a fill leaves it that raced with the write: its exception is new and its children are old."""
    create_posts(site)
    site.run("UPDATE posts SET tags = 'a,b' WHERE id = 4")
    apply(site, folder := planned(site))
    site.run("""SET unjoin.following = on; UPDATE posts SET tags = 'x,y' WHERE id = 4;
        UPDATE posts_exceptions SET original_text = 'x,y'; UPDATE posts SET tags = 'z' WHERE id = 1;
        DELETE FROM posts WHERE id = 2; INSERT INTO posts VALUES (40, '', 'z,a')""")
    before = rows(site, "posts")
    finish(site, folder)
    assert [tags_of(site, n) for n in (4, 1, 2, 40)] == [["x", "y"], ["z"], [], ["z", "a"]]
    assert rows(site, "posts_flat") == before


@migrating
def test_json_that_escapes_all_but_ascii_needs_no_exceptions(site):
    names = ["Zoë", "José María", "北京", "🙂 \\u0041", "plain"]

    def order(n):
        lines = [{"name": names[(n + k) % 5], "notes": names[: k + 1]} for k in range(n % 3)]
        return n, json.dumps({"size": n, "name": names[n % 5]}) if n else None, json.dumps(lines)

    site.create("t", {"id": "INTEGER PRIMARY KEY", "buyer": "TEXT", "lines": "TEXT"}, map(order, range(30)))
    folder = planned(site)
    assert "exceptions" not in (folder / "up.sql").read_text()
    changes = json.loads((folder / "plan.json").read_text())["plans"][0]["changes"]
    assert {"buyer", "lines"} <= {name for each in changes if each["kind"] == "unnest" for name in each["columns"]}
    every_way(site, folder)
