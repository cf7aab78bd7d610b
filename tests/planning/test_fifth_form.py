"""Plans and audits of tables that are the join of three or more parts."""

import pytest

from tests.joins import joined_at_random
from tests.migration.support import migrating, on_sqlite, rows, state
from unjoin import UnjoinError
from unjoin.theory import JD, parse

TRIANGLE = "join(agent, company | company, product | agent, product)"
PAIRS = {"agent company", "company product", "agent product"}
AGENTS = [
    (f"agent {a}", f"company {c}", f"product {p}")
    for a, c, p in joined_at_random({"a": 12, "c": 7, "p": 10}, ["ac", "cp", "ap"])
]


def create(site, more=None, extend=lambda number, row: [()], table=AGENTS):
    columns = dict.fromkeys(["agent", "company", "product"], "TEXT") | (more or {})
    site.create("sales", columns, [(*row, *own) for n, row in enumerate(table, 1) for own in extend(n, row)])


def planned(site, **options):
    """Each new table's columns, and the reasons for what is blocked."""
    with site.connect() as db:
        designs = db.plan("sales", only="split", **options).designs
    [design] = designs.split or designs.unsplit
    parts = design.decomposition.parts if designs.split else ()
    blocked = [each.reason for each in design.set_aside if isinstance(each.dependency, JD)]
    return {" ".join(sorted(part.columns)) for part in parts}, blocked


@migrating
def test_the_joins_that_status_shows_give_the_old_rows(site):
    create(site)
    with site.connect() as db:
        folder = db.plan("sales", form="5nf").write(site.folder / "out")
        db.apply(folder)
        moved = db.status(folder).migrations[0].moved
    [joins] = {each.joins for each in moved}
    columns = ", ".join(f"{each.table}.{each.columns[0]}" for each in moved)
    assert sorted(site.query(f"SELECT {columns} FROM {moved[0].table} {' '.join(joins)}")) == sorted(AGENTS)


@migrating
def test_three_keyed_tables_of_pairs_and_back(site):
    create(site)
    before, old = state(site), rows(site, "sales")
    with site.connect() as db:
        plan = db.plan("sales", form="5nf")
        db.apply(folder := plan.write(site.folder / "out"), finish=True)
    with site.connect() as db:
        made = [table for table in db.engine.catalog.tables if table.type == "table"]
        assert {" ".join(table.primary_key.columns) for table in made} == PAIRS
        assert not db.plan(form="5nf", only="split").plans
    assert plan.plans[0].design.relies_on[0] == parse(TRIANGLE)
    assert rows(site, "sales") == old
    with site.connect() as db:
        db.revert(folder)
    assert state(site) == before


@on_sqlite
def test_the_default_form_only_names_it_and_the_user_decides(site):
    create(site)
    assert planned(site) == (set(), ["it breaks only 5NF, and --form 5nf splits on it"])
    assert planned(site, assume=TRIANGLE) == (PAIRS, [])
    assert planned(site, form="5nf", reject=TRIANGLE) == (set(), ["it was rejected"])
    assert planned(site, form="5nf", together="agent, company") == (PAIRS, [])
    assert "kept together" in planned(site, form="5nf", together="agent, company, product")[1][0]


@on_sqlite
def test_a_sparse_table_splits_only_on_request(site):
    create(site, table=[("a", "x", "q"), ("a", "y", "p"), ("b", "x", "p"), ("a", "x", "p")])
    assert planned(site, form="5nf") == (set(), [])
    assert planned(site, form="5nf", strict=True) == planned(site, assume=TRIANGLE) == (PAIRS, [])
    site.run("DELETE FROM sales WHERE (agent, company, product) = ('a', 'x', 'p')")
    with pytest.raises(UnjoinError, match="implies 1 row that the table lacks"):
        planned(site, assume=TRIANGLE)
    site.run("DELETE FROM sales")
    assert planned(site, assume=TRIANGLE) == (PAIRS, [])


@on_sqlite
@pytest.mark.parametrize("options", [{"form": "5nf"}, {"assume": TRIANGLE}])
@pytest.mark.parametrize(
    ("column", "values", "tables"),
    [
        ("agent_name", lambda a, c, p: [f"Ann {a}"], PAIRS | {"agent agent_name"}),
        ("language", lambda a, c, p: [f"l{(a + n * n) % 7}" for n in range(3)], PAIRS | {"agent language"}),
        ("terms", lambda a, c, p: [f"t{a * c % 5}"], PAIRS - {"agent company"} | {"agent company terms"}),
    ],
)
def test_it_is_found_beside_other_dependencies(site, column, values, tables, options):
    create(site, {column: "TEXT"}, lambda _, row: zip(values(*(int(cell.split()[1]) for cell in row))))
    assert planned(site, **options) == (tables, [])


@on_sqlite
def test_a_longer_cycle_leaves_no_table_for_its_diagonal(site):
    cycle = joined_at_random(dict.fromkeys("abcd", 8), ["ab", "bc", "cd", "ad"], 0.5)
    site.create("sales", dict.fromkeys("abcd", "INTEGER"), cycle)
    assert planned(site, form="5nf")[0] == {"a b", "b c", "c d", "a d"}


OVERLAPPING = ["a -> b, c", "c, d -> e", "b -> d", "e -> a"]


@on_sqlite
@pytest.mark.parametrize("table", [[], [(n, n % 4, n // 4, n % 4 + 10, -n) for n in range(40)]], ids=["empty", "rows"])
def test_third_form_leaves_a_table_that_is_in_it(site, table):
    site.create("sales", dict.fromkeys("abcde", "INTEGER"), table)
    assert planned(site, form="3nf", assume=OVERLAPPING)[0] == set()
    assert len(planned(site, form="bcnf", assume=OVERLAPPING)[0]) == 2
    site.run("ALTER TABLE sales ADD f INTEGER; UPDATE sales SET f = c / 2")
    assert planned(site, form="3nf", assume=[*OVERLAPPING, "c -> f"])[0] == {"a b c d e", "c f"}


@on_sqlite
def test_third_form_leaves_a_key_part_that_only_the_rows_show(site):
    lessons = [
        (student, 3 * subject + student * 7 % 11 % 3, f"s{subject}") for student in range(40) for subject in range(4)
    ]
    site.create("sales", {"student_id": "INTEGER", "tutor_id": "INTEGER", "subject": "TEXT"}, lessons)
    assert planned(site, form="bcnf")[0] == {"student_id tutor_id", "subject tutor_id"}
    assert planned(site, form="3nf")[0] == set()
