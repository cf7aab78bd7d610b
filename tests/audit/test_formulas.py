"""Each formula that the audit prints is run here, by the engine's own driver."""

import random

import pytest

import unjoin
from unjoin.discovery.columns.calculation import confirmed
from unjoin.discovery.columns.formulas import LikelyFormula

DOUBLE, INTEGER, TEXT = "FLOAT8", "INTEGER", "TEXT"
CASES = {
    "fixed text": ((TEXT, TEXT, TEXT), lambda a, b: (f"Ann{a}", f"Lee{b}", f"<Ann{a}.Lee{b}@o'neil.example>")),
    "a number in text": ((TEXT, INTEGER, TEXT), lambda a, b: (f"shelf{a}", b + 500, f"shelf{a}/{b + 500}")),
    "NULL as empty": (
        (TEXT, TEXT, TEXT),
        lambda a, b: (f"x{a}", f"y{b}", f"x{a} y{b}") if b % 5 else (f"x{a}", None, f"x{a} "),
    ),
    "NULL spreads": (
        (TEXT, TEXT, TEXT),
        lambda a, b: (f"x{a}", f"y{b}", f"x{a} y{b}") if b % 5 else (None, None, None),
    ),
    "difference": ((INTEGER, INTEGER, INTEGER), lambda a, b: (a + b, b, a)),
    "rounded product": ((DOUBLE, INTEGER, DOUBLE), lambda a, b: (a * 0.377, b, round(a * 0.377 * b, 2))),
    "quotient of integers": ((INTEGER, INTEGER, DOUBLE), lambda a, b: (a, 2 ** (b % 4 + 1), a / 2 ** (b % 4 + 1))),
    "line": ((INTEGER, INTEGER, DOUBLE), lambda a, b: (a, b, round(a * 1.8 - 32, 1))),
}


def create(site, case):
    types, row = CASES[case]
    draw = random.Random(0)
    rows = [row(draw.randint(10, 99), draw.randint(10, 99)) for _ in range(60)]
    types = [kind.replace(DOUBLE, "DOUBLE" if site.name == "spark" else DOUBLE) for kind in types]
    site.create("t", dict(zip(["one", "other", "result"], types, strict=True)), rows)
    return [row[-1] for row in rows]


@pytest.mark.parametrize("case", CASES)
def test_the_formula_gives_the_column(site, found, case):
    expected = create(site, case)
    [finding] = found("computed-column")
    computed = [value for (value,) in site.query(finding.sql.rstrip(";"))]
    if isinstance(computed[0], str | None):
        assert sorted(computed, key=str) == sorted(expected, key=str)
    else:
        slack = 0.0101 if "within a cent" in finding.evidence[0] else 1e-9
        assert sorted(map(float, computed)) == pytest.approx(sorted(map(float, expected)), abs=slack)


def test_a_data_file(tmp_path):
    rows = [(n * 7 % 31 + 1.25, n % 7 + 2) for n in range(60)]
    path = tmp_path / "t.csv"
    path.write_text("price,quantity,total\n" + "".join(f"{a},{b},{a * b:.2f}\n" for a, b in rows))
    with unjoin.connect(path) as db:
        [finding] = (each for each in db.audit().findings if each.rule == "computed-column")
        assert sorted(total for (total,) in db.engine.query(finding.sql)) == sorted(a * b for a, b in rows)


def test_fixed_text_is_a_value_from_the_data(site, found):
    create(site, "fixed text")
    assert "neil" in repr(found("computed-column"))
    assert "neil" not in repr(found("computed-column", redact=True))


def test_one_row_that_a_sample_lacks_keeps_a_formula_from_being_shown(site):
    create(site, "difference")
    site.insert("t", [(5, 2, 4)])
    with site.connect() as db:
        assert not confirmed(db.engine, db.engine.catalog.table("t"), "result", LikelyFormula("-", ("one", "other")))
