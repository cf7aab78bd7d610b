import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import awkward
from tests.joins import join_of, joined_at_random
from unjoin.checks import dependency, joining
from unjoin.theory import JD

TRIANGLE = "join(a, b | b, c | a, c)"
quick = pytest.mark.not_on("spark", reason="each query takes seconds there, and the test of witnesses covers it")


def test_the_row_that_the_join_adds_is_the_witness(site, cli):
    site.create("t", dict.fromkeys("abc", "INTEGER"), [(1, None, 2), (1, 2, 1), (2, None, 1)])
    printed = cli("check", site.target, "t", TRIANGLE, "--format", "json")
    assert (printed.status, printed.json["missing_rows"]) == (1, 1)
    assert printed.json["witnesses"] == [{"a": 1, "b": None, "c": 1}]


@quick
@settings(max_examples=8)
@given(st.data())
def test_check_agrees_with_brute_force_on_awkward_values(site, data):
    table = data.draw(awkward.tables(site.name))
    names = tuple(table.columns)
    part = st.lists(st.sampled_from(names), min_size=1, max_size=2, unique=True).map(tuple)
    cycle = tuple(tuple({*pair}) for pair in zip(names, names[1:] + names[:1], strict=True))
    jd = JD(data.draw(st.just(cycle) | st.lists(part, min_size=2, max_size=4).map(tuple)))
    site.clear()
    table.create(site, "part_0")
    with site.connect() as db:
        result = db.check("part_0", jd)
    missing = len(join_of(table.rows, names, jd.parts) - join_of(table.rows, names, [jd.columns]))
    assert (result.holds, result.missing_rows, len(result.witnesses)) == (not missing, missing, min(5, missing))
    assert len(site.query(f"SELECT 1 FROM ({result.sql.removesuffix(';')}) AS q")) == missing


@quick
@pytest.mark.parametrize("parts", ["ab bc cd da", "ab ac ad bc bd cd", "abc abd acd bcd", "ab bc ac cd", "ab bc cd"])
def test_joins_of_every_shape(site, monkeypatch, parts):
    rows, jd = joined_at_random(dict.fromkeys("abcd", 4), parts.split(), 0.8), JD(tuple(map(tuple, parts.split())))
    fewer = [row for row in rows if sum(row) % 4]
    missing = join_of(fewer, "abcd", jd.parts) - set(fewer)
    site.create("whole", dict.fromkeys("abcd", "INTEGER"), rows)
    site.create("fewer", dict.fromkeys("abcd", "INTEGER"), fewer)
    with site.connect() as db:
        assert db.check("whole", jd).holds
        exact = db.check("fewer", jd, witnesses=1000)
        for module in (joining, dependency):
            monkeypatch.setattr(module, "MOST_COUNTED", 1)
        cut = db.check("fewer", jd)
    assert {tuple(row.values()) for row in exact.witnesses} == missing
    assert (exact.missing_rows, exact.more_missing, cut.missing_rows, cut.more_missing) == (
        len(missing),
        False,
        1,
        True,
    )
    assert cut.witnesses and {tuple(row.values()) for row in cut.witnesses} <= missing


@quick
def test_no_vast_join_is_built(site):
    """Any two parts of the triangle join to 25 million rows."""
    site.create("digits", {"d": "INTEGER"}, [(d,) for d in range(200)])
    site.run("""CREATE TABLE n AS SELECT x.d * 200 + y.d + 1 AS n FROM digits x, digits y WHERE x.d < 25;
        CREATE TABLE t AS SELECT n AS a, 0 AS b, 0 AS c FROM n UNION ALL SELECT 0, n, 0 FROM n
        UNION ALL SELECT 0, 0, n FROM n""")
    with site.connect() as db:
        triangle, product = db.check("t", TRIANGLE), db.check("t", "join(a, b | b, c)")
    assert (triangle.missing_rows, triangle.witnesses) == (1, ({"a": 0, "b": 0, "c": 0},))
    assert (product.missing_rows, len(product.witnesses)) == (5_000**2 + 1, 5)
