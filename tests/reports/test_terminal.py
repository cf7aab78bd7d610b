import io

import pytest

from tests.sites import FIXTURES, SqliteSite
from unjoin.reports.terminal import Screen


def test_a_table_wraps_a_list_before_it_breaks_a_name():
    out, name = io.StringIO(), "n" * 45
    Screen(out).table(("table", "columns"), [(name, ", ".join(["a_column"] * 12))])
    assert name in out.getvalue()
    assert max(map(len, out.getvalue().splitlines())) <= 80


def test_no_word_is_broken_where_the_columns_cannot_fit():
    out, words = io.StringIO(), ["first_" + "x" * 40, "second_" + "y" * 40, "1,234"]
    Screen(out, 60).table(("a", "b", "rows"), [words], right=[2])
    assert out.getvalue().split()[3:] == words
    Screen(out := io.StringIO(), 80).rows([dict(zip("abc", words, strict=True))] * 2)
    assert all(out.getvalue().count(word) == 2 for word in words)
    assert max(map(len, out.getvalue().splitlines())) <= 80


def test_a_plan_hides_no_column_of_a_dependency(cli, tmp_path):
    facts = [f"Customer {word} Name" for word in ["Given", "Family", "Bank", "Street", "Town", "Pet", "Shop", "Team"]]
    rows = [f"{n},{n % 9},{','.join(f'{fact[9:]} {n % 9}' for fact in facts)}" for n in range(90)]
    (path := tmp_path / "orders.csv").write_text("\n".join([f"order_id,customer_id,{','.join(facts)}", *rows]))
    step = cli("plan", path).out.partition("1. customer_id ->")[2].partition("Repeats")[0]
    assert [fact for fact in facts if fact not in step] == []


@pytest.mark.parametrize(
    ("rows", "options", "reason"),
    [
        (0, [], "no rows to go by"),
        (3, [], "so few rows"),
        (99, [], "no dependency has evidence"),
        (99, ["--only", "link"], "Nothing to change in t: no link is called for"),
        (99, ["--only", "key", "--lookup", "name"], "t does not get a lookup for name: the kind split is left out."),
        (99, ["--without", "split", "--assume", "name -> id"], "t does not get a split on name -> id"),
    ],
)
def test_a_plan_says_why_nothing_is_split(cli, tmp_path, rows, options, reason):
    site = SqliteSite(tmp_path)
    site.create("t", {"id": "INTEGER", "name": "TEXT"}, [(n, f"n{n}") for n in range(rows)])
    assert reason in " ".join(cli("plan", site.target, *options).out.split())


@pytest.mark.engines("postgresql", reason="it is the server that can be migrated")
def test_a_server_is_not_told_to_copy_its_file(cli, site):
    site.create("t", {"id": "INTEGER", "name": "TEXT"}, [(n, f"n{n}") for n in range(40)])
    assert cli("plan", site.target).out.endswith("To go ahead, add -o DIR to write the migration.\n")


def test_one_table_needs_no_name(cli, tmp_path):
    (path := tmp_path / "points.csv").write_text("x,y\n1,2\n2,4.5\n3,6\n")
    assert cli("check", path, "x -> y").out == "x -> y holds in points.\n"
    assert cli("check", path, "points").refused("name a table and a dependency")
    assert cli("regress", "fit", path, "--target", "y", "--format", "json").json["rows"] == 3
    assert cli("regress", "cost", path, "--target", "y", "--theta=0,2").status == 0
    assert cli("check", FIXTURES / "shop.sqlite", "zip -> city").refused("several tables")
    assert cli("check", FIXTURES / "shop.sqlite", "orders: zip -> city").status == 0
