"""Small files as people have them, through `normalize` and `verify` on both engines."""

import gzip
import shutil
import sqlite3
from contextlib import closing

import pytest

import unjoin
from tests.sources.support import CASES, written

pytestmark = pytest.mark.engines("sqlite", "duckdb", reason="normalize writes a file")


def normalized(site, cli, source, *flags):
    outcome = cli("normalize", source, "-o", site.target, "--force", *flags)
    assert outcome.status == 0, outcome.err
    assert cli("verify", source, site.target, *flags).status == 0
    return " ".join(outcome.out.split())


def answer(site, query):
    return [each if isinstance(each, int | str) else str(each).rstrip("0") for each in site.query(query)[0]]


@pytest.mark.parametrize(
    ("name", "query", "right", "told"),
    [
        ("money", "max(amount), max(fee), count(amount)", ["100.25", "100.25", 4], "NULL for n/a in amount"),
        ("prices", "sum(price), sum(CAST(active AS INT)), min(sold_on)", ["1297.5", 2, "2023-12-15"], "day first"),
        ("german", "sum(salary), sum(rate)", [145612, "2.5"], "decimal comma"),
        ("concatenated", "count(*), max(qty)", [4, 80], "line 4, a repeated header"),
        ("title_and_footer", "count(id), max(name), sum(amount)", [2, "Bob", 11], "line 5, a total"),
        ("no_header", "count(*), min(column_2)", [3, "Ann"], "--header"),
        ("blank_names", "count(*), min(name), min(column_2)", [3, "ann", "p"], "3 rows"),
        ("latin1", "max(town), min(town)", ["São Tomé", "Malmö"], "Windows-1252"),
        ("grades_filldown", "count(StudentID)", [2], "--fill-down StudentID,StudentName,CampusAddress,Major"),
    ],
)
def test_the_sums_are_right(site, cli, name, query, right, told):
    assert told in normalized(site, cli, CASES / f"{name}.csv")
    assert answer(site, f"SELECT {query} FROM {name}") == right


def test_blanks_are_filled_on_request(site, cli):
    normalized(site, cli, CASES / "grades_filldown.csv", "--fill-down", "Student*,Major", "--snake-case")
    rows = site.query("SELECT student_name, count(major) FROM grades_filldown GROUP BY 1 ORDER BY 1")
    assert rows == [("Reed", 2), ("Voss", 3)]


def test_superstore(site, cli, data):
    normalized(site, cli, data / "tables/superstore.csv.gz")
    query = """SELECT count(CASE WHEN "Order Date" >= '2019-01-01' THEN 1 END), max(Sales) FROM superstore"""
    assert answer(site, query) == [3312, "22638.48"]


def test_odd_cells_are_kept_with_their_rows(site, cli, tmp_path):
    sizes = [*range(11, 41), "<10", "see note"]
    rows = "".join(f"s{i},{i % 4},Site {i % 4},{size}\n" for i, size in enumerate(sizes, 1))
    source = written(tmp_path, "sample,site_id,site_name,size\n" + rows)
    assert "size: 2 odd cells, NULL here and kept in t_exceptions: <10 in row 31" in normalized(site, cli, source)
    assert answer(site, "SELECT max(size), count(*) FROM t") == [40, 32]
    kept = site.query(
        "SELECT sample, column_name, original_text FROM t JOIN t_exceptions USING (row_number) ORDER BY 1"
    )
    assert kept == [("s31", "size", "<10"), ("s32", "size", "see note")]
    with site.connect() as db:
        assert db.inspect("t_exceptions").tables[0].table.foreign_keys
        assert "t_exceptions" not in [str(each.table.name) for each in db.audit().tables]
    site.run("UPDATE t_exceptions SET original_text = '<11'")
    assert cli("verify", source, site.target).status == 1
    assert cli("verify", source, site.target, "t").status == 1


def test_an_ambiguous_column_is_named_and_nothing_is_written(site, cli, tmp_path):
    source, output = written(tmp_path, "id,due\n1,01/02/2024\n2,03/04/2024\n"), tmp_path / f"new.{site.name}"
    assert cli("normalize", source, "-o", output).refused("due", "01/02/2024", "--date-order")
    assert not output.exists() and "--date-order" in cli("inspect", source).out
    normalized(site, cli, source, "--date-order", "mdy")
    assert answer(site, "SELECT max(due) FROM t") == ["2024-03-04"]
    assert cli("verify", source, site.target).refused("--date-order")


def test_everything_can_stay_as_typed(site, cli, tmp_path):
    source = written(tmp_path, "a,b,c\n1.50, x ,NA\n007,$5,01/02/2024\n")
    normalized(site, cli, source, "--type", "*=text")
    assert site.query("SELECT a, b, c FROM t") == [("1.50", " x ", "NA"), ("007", "$5", "01/02/2024")]
    assert cli("verify", source, site.target).status == 0


def test_a_database_of_the_first_release_is_still_verified(site, cli, tmp_path):
    released = CASES.with_name("released")
    with gzip.open(released / f"sales.{site.name}.gz") as old, open(site.target, "wb") as new:  # noqa: PTH123
        shutil.copyfileobj(old, new)
    assert cli("verify", released / "sales.csv", site.target).status == 0
    assert cli("verify", site.target, released / "sales.csv").status == 0
    site.run("UPDATE sales SET price = '$91' WHERE id = 1")
    assert cli("verify", released / "sales.csv", site.target).status != 0


def test_long_cells_are_all_copied(site, cli, tmp_path):
    normalized(site, cli, written(tmp_path, "id,body\n" + "".join(f"{i},{'x' * 100 * i}y\n" for i in range(400))))
    assert answer(site, "SELECT count(*), sum(length(body)) FROM t") == [400, 100 * sum(range(400)) + 400]


def test_a_fit_on_a_file_leaves_out_its_odd_cells(cli, tmp_path):
    source = written(tmp_path, "x,y\n1,$3\n2,$5\n3,$7\n4,see note\n5,$11\n")
    outcome = cli("regress", "fit", source, "SELECT * FROM t", "--target", "y", "--feature", "x")
    assert outcome.status == 0 and "1 odd cell read as NULL" in outcome.err


def test_no_digit_is_lost(site, cli, tmp_path):
    long = ["12345678901234567890.12", "0.1234567890123456789012", "9007199254740993", "0.30000000000000004"]
    normalized(site, cli, written(tmp_path, f"a,b,c,d\n1,1,1,1\n{','.join(long)}\n"))
    assert [str(value) for value in site.rows("t")[1][:4]] == long


def test_every_public_flat_file_opens(site, data, tmp_path):
    for number, path in enumerate(sorted(data.glob("flat/*.gz"))[site.name == "sqlite" :: 2]):
        with unjoin.connect(path) as db:
            db.engine.copy_to(tmp_path / f"{number}.{site.name}")
            assert db.reading.tables[0].rows > 200 and not db.reading.tables[0].set_aside


@pytest.mark.parametrize(
    ("first", "prefix", "key"),
    [
        ("Index", "", "Index"),
        ("Waybill #", "", "Waybill #"),
        ("Invoice", "INV-", "Invoice"),
        ("price_index", "", "row_number"),
        ("remark", "see page ", "row_number"),
    ],
)
def test_odd_cells_refer_to_the_numbers_that_an_export_gave_its_rows(tmp_path, first, prefix, key):
    rows = "".join(f"{prefix}{i},{'<10' if i == 9 else i * i % 41}\n" for i in range(40))
    with unjoin.connect(written(tmp_path, f"{first},amount\n{rows}", "t.csv")) as db:
        assert db.engine.catalog.table("t").primary_key.columns == (key,)


def test_verify_knows_a_database_whose_names_are_in_snake_case(site, cli, tmp_path):
    rows = "".join(f"{i},${i}.50,{'<10' if i == 9 else i * i % 41}\n" for i in range(40))
    path = written(tmp_path, f"Order No,Unit Price,Qty\n{rows}", "Spring Sales.csv")
    assert cli("normalize", path, "-o", site.target, "--force", "--snake-case").status == 0
    assert cli("verify", path, site.target).status == 0
    path.write_text(path.read_text().replace("$7.50", "$7.60"))
    assert "1 lost, 1 invented" in cli("verify", path, site.target).out


@pytest.mark.parametrize(("first", "key"), [("customer_id", "customer_id"), ("customer", "row_number")])
def test_odd_cells_do_not_change_what_refers_to_what(site, cli, tmp_path, first, key):
    people = "".join(f"{i},{'unknown' if i == 4 else i * i % 17}\n" for i in range(1, 31))
    sales = "".join(f"{i * 7 % 30 + 1},{i},{'<10' if i == 9 else i * i % 41}\n" for i in range(1, 91))
    customers = written(tmp_path, f"{first},age\n{people}", "customers.csv")
    orders = written(tmp_path, f"{first},order_id,amount\n{sales}", "orders.csv")
    made = tmp_path / f"made.{site.name}"
    assert cli("normalize", customers, orders, "-o", made).status == 0
    with unjoin.connect(made) as db:
        catalog = db.engine.catalog
        links = {(t.name.name, k.columns, k.parent.name) for t in catalog.tables for k in t.foreign_keys}
    assert links == {
        *[("orders", (first,), "customers")] * (key == first),
        ("orders_exceptions", ("row_number",), "orders"),
        ("customers_exceptions", (key,), "customers"),
    }


def test_digits_that_sqlite_rounds_are_kept(cli, tmp_path):
    source = written(tmp_path, "x,y\n99999999.999999999,0.30000000000000001\n1.5,0.3\n,0.123456789012345601\n")
    made = tmp_path / "made.sqlite"
    assert "t_rounding_exceptions" in cli("normalize", source, "-o", made).out
    with closing(sqlite3.connect(made, isolation_level=None)) as db:
        kept = "SELECT x, column_name, original_text FROM t JOIN t_rounding_exceptions ON value = x"
        assert db.execute(kept).fetchall() == [(1e8, "x", "99999999.999999999")]
        assert [y for (y,) in db.execute("SELECT y FROM t")][:2] == ["0.300000000000000010", 0.3]
        assert cli("verify", source, made).status == 0
        db.execute("DELETE FROM t_rounding_exceptions")
    assert cli("verify", source, made).status == 1
