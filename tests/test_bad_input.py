"""Every command keeps odd names and values as text, and the small parsers give only clear errors.

Dependencies, steering files, plan.json, CSV and the lexer are fuzzed beside their other tests.
"""

import contextlib
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unjoin
from tests.sites import FIXTURES, quote
from unjoin.audit import baseline
from unjoin.reports.terminal import Screen
from unjoin.runtime.memory import parse_size

ODD = "\n; DROP TABLE kept; -- '\" */ [red]{0}%s\x1b[2J\u202e"


@pytest.mark.engines("sqlite", "duckdb", reason="normalize copies a file")
def test_odd_names_and_values_stay_text_in_every_command(site, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, code, label, note = (f"{word}{ODD}" for word in ("t", "code", "label", "note"))
    rows = [(i, f"{i % 8}{ODD}", f"{i % 4}{ODD}", f"{i % 8 if i else 9}{ODD}") for i in range(80)]
    site.create(table, {"id": "INTEGER", code: "TEXT", label: "TEXT", note: "TEXT"}, rows)
    site.create("kept", {"a": "INTEGER"}, [(1,)])
    holds, fails = (f"{quote(code)} -> {quote(other)}" for other in (label, note))
    db, model = site.target, "m; -- '\" [red]"
    job = [
        (0, "inspect", db),
        (0, "discover", db, table, "--all"),
        (0, "discover", db, table, "--complete"),
        (1, "check", db, table, fails),
        (1, "audit", db, "--all"),
        (2, "plan", db, table, "--assume", fails, "--repair", "repair.sql"),
        (2, "check", db, table, quote(ODD)),
        (0, "normalize", db, table, "--assume", holds, "-o", "copy.db"),
        (0, "verify", db, "copy.db"),
        (0, "plan", db, table, "--assume", holds, "--name", f"{quote(ODD)}={quote(code)}", "--title", ODD, "-o", "m"),
        (0, "apply", db, "m"),
        (0, "regress", "fit", db, table, "--target", "id", "--feature", label, "--name", model),
        (0, "regress", "predict", db, model, "--limit", "2"),
        (0, "regress", "list", db),
        (0, "regress", "drop", db, model),
        (0, "revert", db, "m"),
    ]
    for status, *arguments in job:
        outcome = cli(*arguments)
        assert outcome.status == status, (arguments, outcome.err)
        assert (outcome.out + outcome.err).replace("\n", "").isprintable(), arguments
        assert "\n; DROP" not in outcome.out + outcome.err, arguments
    assert sorted(site.rows(table)) == rows
    site.run((tmp_path / "repair.sql").read_text(encoding="utf-8"))
    assert cli("check", db, table, fails).status == 0
    assert site.rows("kept") == [(1,)]


@given(st.lists(st.text("ab ,名\n", max_size=70), min_size=1, max_size=9), st.integers(1, 11))
def test_rows_of_any_width_fit_the_screen(values, rows):
    out = io.StringIO()
    Screen(out, width=80).rows([{f"c{i}": value for i, value in enumerate(values)}] * rows, indent=4)
    assert max(map(len, out.getvalue().split("\n"))) <= 80
    assert all(f"c{i}" in out.getvalue() for i in range(len(values)))


@settings(max_examples=200)
@given(st.text("019.,-e kKMGTiB٣", max_size=8) | st.sampled_from(["9" * 5000, "1e999GB", "nan"]))
def test_a_size_is_read_or_refused(text):
    with contextlib.suppress(unjoin.UnjoinError):
        assert parse_size(text) > 0


ENTRY = {"table": "orders", "rule": "list-in-cell", "columns": ["zip"], "related": "", "severity": "warning"}
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from([*ENTRY]), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=150)
@given(st.sampled_from([*ENTRY, "format", "baseline"]), ANYTHING, st.none() | st.integers(0, 150))
def test_a_damaged_baseline_is_read_or_refused(tmp_path, key, value, cut):
    document = {"format": 1, "baseline": [ENTRY | {key: value} if key in ENTRY else ENTRY]} | {key: value}
    (tmp_path / "known.json").write_text(json.dumps(document)[:cut])
    with contextlib.suppress(unjoin.UnjoinError):
        assert len(set(baseline.read(tmp_path / "known.json"))) <= 1


SCRAPS = [
    "quantity",
    "zip",
    "1",
    "1e999",
    "'",
    '"',
    "(",
    ")",
    ",",
    "+",
    "/",
    "*",
    "-",
    ";",
    ".",
    " ",
    "<",
    "::",
    "[",
    "]",
]
SCRAPS += ["ln(", "sum(", "NULL", " AS ", "CAST(", "CASE ", "SELECT ", "?", "\0", "\udcff"]


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_an_expression_is_fitted_or_refused(engine):
    @settings(max_examples=120)
    @given(st.lists(st.sampled_from(SCRAPS), min_size=1, max_size=5).map("".join))
    def fit(feature):
        with contextlib.suppress(unjoin.UnjoinError):
            assert db.regress.fit("orders", "order_id", [feature]).coefficients

    with unjoin.connect(FIXTURES / f"shop.{engine}") as db:
        fit()
