"""Ranking, planning and auditing give the same for a table that is too large as for one that is read whole."""

import itertools
import json
import random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import unjoin
from unjoin.documents import dumps
from unjoin.errors import UnjoinError
from unjoin.runtime.memory import parse_size

pytestmark = pytest.mark.usefixtures("small_samples")

LINES = {
    "order_id": "INTEGER",
    "line": "INTEGER",
    "customer_id": "INTEGER",
    "customer_name": "TEXT",
    "product_id": "INTEGER",
    "product_name": "TEXT",
    "quantity": "INTEGER",
}
VARIANTS = {"product_id": "INTEGER", "size": "TEXT", "colour": "TEXT"}


def lines(seed=0, orders=700):
    """Orders are too many to read, and too small to show in scattered rows. Some have no customer."""
    draw = random.Random(seed)
    rows = []
    for order in range(1, orders + 1):
        customer = draw.randint(0, 80) or None
        for line in range(1, draw.randint(3, 6)):
            product = draw.randint(1, 30)
            facts = customer, customer and f"Person {customer * 7919}", product, f"Item {product * 31}"
            rows.append((order, line, *facts, draw.randint(1, 9)))
    return rows


def variants(seed=0):
    draw = random.Random(seed)
    sizes, colours = ([f"{kind} {number}" for number in range(12)] for kind in ("Size", "Colour"))
    lists = ((draw.sample(sizes, draw.randint(2, 3)), draw.sample(colours, draw.randint(2, 3))) for _ in range(300))
    return [(product, *pair) for product, own in enumerate(lists, 1) for pair in itertools.product(*own)]


def both(site, verb, **options):
    """What a verb gives with a tiny memory limit, and with the default."""
    for limit in (1, None):
        with unjoin.connect(site.target, memory_limit=limit) as db:
            yield json.loads(dumps(getattr(db, verb)("t", **options)))


def same_plan(site, **options):
    sampled, whole = (each["plans"] for each in both(site, "plan", **options))
    for plan in sampled:
        assert "--memory-limit" in plan["notes"].pop()
    assert sampled == whole
    return {tuple(table["key"]) for plan in sampled for table in plan["tables"]}


def same_discovery(site):
    sampled, whole = both(site, "discover")
    assert "--memory-limit" in sampled.pop("sampled")
    assert whole.pop("sampled") is None
    assert sampled == whole
    return sampled


@settings(max_examples=2, phases=[Phase.generate])
@given(seed=st.integers(0, 999))
def test_nested_entities_and_their_evidence(site, seed):
    site.clear()
    site.create("t", LINES, lines(seed))
    assert same_plan(site) == {("order_id", "line"), ("order_id",), ("customer_id",), ("product_id",)}
    assert len(same_discovery(site)["fds"]) > 3


@settings(max_examples=2, phases=[Phase.generate])
@given(seed=st.integers(0, 999))
def test_a_product_and_its_evidence(site, seed):
    site.clear()
    site.create("t", VARIANTS, variants(seed))
    assert same_plan(site) == {("product_id", "size"), ("product_id", "colour")}
    assert same_discovery(site)["mvds"][0]["blocks"] == [["size"], ["colour"]]


def test_a_composite_key(site):
    draw = random.Random(0)
    prices = {pair: (draw.randrange(20), draw.randrange(20)) for pair in itertools.product(range(30), range(25))}
    rows = [(n, *pair, *prices[pair]) for n, pair in enumerate(draw.choices(list(prices), k=4000), 1)]
    site.create("t", dict.fromkeys(["id", "store_id", "item_id", "shelf", "bin"], "INTEGER"), rows)
    assert same_plan(site) == {("id",), ("store_id", "item_id")}


def test_one_wrong_row_stops_a_split_and_is_a_near_miss(site):
    rows = lines()
    rows[1234] = (*rows[1234][:5], "Itme", rows[1234][6])
    site.create("t", LINES, rows)
    assert ("product_id",) not in same_plan(site, exact=True)
    [near] = same_discovery(site)["near_fds"]
    assert (near["lhs"], near["rhs"], near["rows"]) == (["product_id"], "product_name", 1)


def misspelt(every):
    rows = [list(row) for row in lines()]
    for n, row in enumerate(rows[1234 % every :: every]):
        column = 3 if n % 2 and row[2] else 5
        row[column] = row[column][:2] + "abcdfghjkl"[n // 2 % 10] + row[column][3:]
    return list(map(tuple, rows))


@pytest.mark.engines("sqlite", "duckdb", "postgresql", reason="an exception names its row by a key")
@pytest.mark.parametrize("every", [45, 5000], ids=["many", "one"])
def test_typos_become_exceptions(site, every):
    site.create("t", LINES, misspelt(every))
    assert {("order_id",), ("customer_id",), ("product_id",)} < same_plan(site)


@pytest.mark.engines("sqlite", "duckdb", "postgresql", reason="an exception names its row by a key")
@pytest.mark.parametrize("every", [101, 5000], ids=["many", "one"])
def test_a_misspelt_key_makes_no_entity_of_its_own(site, every):
    rows = [[n, f"AB-{n % 20 * 37}", f"Item {n % 20 * 7919}"] for n in range(3000)]
    for row in rows[1234 % every :: every]:
        row[1] += "x"
    site.create("t", {"id": "INTEGER", "code": "TEXT", "name": "TEXT"}, list(map(tuple, rows)))
    assert ("code",) in same_plan(site)
    [plan] = next(both(site, "plan"))["plans"]
    assert [table["rows"] for table in plan["tables"]] == [3000, 20, len(rows[1234 % every :: every])]


@pytest.mark.engines("sqlite", "duckdb", "postgresql", reason="an exception names its row by a key")
def test_a_list_is_unnested_beside_typos(site):
    draw, tags = random.Random(0), ["gift", "rush", "bulk", "fragile", "cold"]
    rows = [(*row, ", ".join(draw.sample(tags, draw.randint(1, 3)))) for row in misspelt(45)]
    site.create("t", LINES | {"tags": "TEXT"}, rows)
    sampled, whole = ([table["name"] for table in each["plans"][0]["tables"]] for each in both(site, "plan"))
    assert sampled == whole
    assert "products" in sampled and any(name.endswith("tags") for name in sampled)


def test_one_missing_row_stops_a_split_and_is_a_near_miss(site):
    *rows, missing = variants()
    site.create("t", VARIANTS, rows)
    assert not same_plan(site, only="split")
    [near] = same_discovery(site)["near_mvds"]
    assert near["witnesses"] == [dict(zip(VARIANTS, missing, strict=True))]


def test_lossy_options_count_on_the_whole_table(site):
    rows = variants()
    site.create("t", {"id": "INTEGER", **VARIANTS}, [(n, *row) for n, row in enumerate([*rows, *rows[:3]], 1)])
    assert len(same_plan(site, drop_surrogate=True, drop_duplicates=True)) == 2


def test_a_strict_plan(site):
    site.create("t", VARIANTS, variants())
    assert len(same_plan(site, strict=True)) == 2


def test_an_audit_with_an_orphan_among_too_many_values(site):
    site.create("t", LINES, lines())
    site.create("orders", {"order_id": "INTEGER"}, [(n,) for n in range(1, 700)])
    sampled, whole = both(site, "audit")
    for finding in (*sampled["findings"], *whole["findings"]):
        del finding["examples"], finding["offenders"]
    assert sampled["findings"] == whole["findings"]
    [found], [expected] = (each["foreign_keys"] for each in both(site, "discover", kinds=["fk"]))
    assert found == expected
    assert found["orphans"] == [{"order_id": 700}]
    assert "--memory-limit" in sampled["unsearched"][0]


def test_a_column_whose_values_no_sample_has(site):
    rows = [(*row, *({100 * n: f"Gift {n}"}.get(i) for n in range(1, 4))) for i, row in enumerate(lines())]
    site.create("t", LINES | dict.fromkeys(["note", "remark", "voucher"], "TEXT"), rows)
    assert ("product_id",) in same_plan(site)


@pytest.mark.engines("sqlite", "duckdb", reason="only a file can be copied")
def test_normalize_from_the_command_line(site, cli, tmp_path):
    site.create("t", LINES, misspelt(45))
    output = tmp_path / f"new.{site.name}"
    assert cli("normalize", site.target, "-o", output, "--memory-limit", "1kB").status == 0
    assert cli("verify", site.target, output).status == 0
    assert cli("plan", site.target, "--memory-limit", "2").refused("'2' is not an amount of memory", "2GB")


@pytest.mark.engines("duckdb", reason="the only engine that keeps much memory in this process")
def test_the_limit_caps_duckdb_too(site):
    site.create("t", VARIANTS)
    with unjoin.connect(site.target, memory_limit="10GiB") as db:
        assert db.engine.scalar("SELECT current_setting('memory_limit')") in ("3.9 GiB", "4.0 GiB")


def test_sizes():
    assert [parse_size(size) for size in ("2GB", " 1.5 g ", "512MiB", "9b", 7)] == [2e9, 1.5e9, 512 << 20, 9, 7]
    for size in ("", "2", "0GB", "-1GB", "2 GBs", "1e9", 0, True):
        with pytest.raises(UnjoinError, match="not an amount of memory"):
            parse_size(size)
