import json

import pytest

from unjoin import UnjoinError
from unjoin.documents import dumps
from unjoin.theory import FD, MVD, Key


def test_the_garden_has_its_mvd_with_evidence(site, cli):
    site.load("garden")
    (mvd,) = cli("discover", site.target, "garden", "--format", "json").json["mvds"]
    assert (mvd["lhs"], mvd["blocks"]) == (["plant"], [["location"], ["colour", "scent"]])
    assert (mvd["evidence"]["groups"], mvd["evidence"]["supporting_rows"]) == (2, 13)


def test_the_garden_as_printed_is_a_near_miss_with_its_four_rows(site, cli):
    site.load("garden")
    shown = cli("discover", site.target, "garden_as_printed")
    assert shown.status == 0
    assert "plant ->> location | colour, scent lacks these 4 rows" in shown.out
    assert [line.split() for line in shown.out.splitlines() if "bluebells" in line] == [
        ["front", "bluebells", "blue", "scented"],
        ["front", "bluebells", "white", "scented"],
        ["right", "bluebells", "blue", "unscented"],
        ["right", "bluebells", "white", "unscented"],
    ]


def test_complete_lists_accidents_that_the_ranking_leaves_out(site, cli):
    site.load("garden")
    with site.connect() as db:
        ranked, everything = db.discover("garden_8"), db.discover("garden_8", complete=True)
    assert (ranked.fds, ranked.complete, everything.complete) == ((), False, True)
    assert list(everything.fds) == [FD(("location",), ("plant",))]
    assert list(everything.keys) == [Key(("location", "colour"))]
    assert everything.mvds == (MVD(("plant",), (("location",), ("colour",))),)
    printed = cli("discover", site.target, "garden_8", "--complete", "--format", "json").json
    assert printed == json.loads(dumps(everything))
    assert (printed["fds"], printed["keys"]) == ([{"lhs": ["location"], "rhs": "plant"}], [["location", "colour"]])


@pytest.mark.parametrize("hiding", [("id",), ("created_at",), ("id", "created_at")])
def test_an_mvd_behind_a_surrogate_or_a_timestamp(site, hiding):
    facts = [(f"p{p}", f"skill {p + s}", f"town {2 * p + t}") for p in range(8) for s in range(3) for t in range(2)]
    extras = {"id": lambda n: n + 1, "created_at": lambda n: f"2024-05-01 10:{n:02}:00"}
    columns = {name: "INTEGER" if name == "id" else "TEXT" for name in (*hiding, "person", "skill", "town")}
    site.create("staff", columns, [(*(extras[name](n) for name in hiding), *fact) for n, fact in enumerate(facts)])
    with site.connect() as db:
        found = db.discover("staff")
    assert found.mvds == ()
    assert [(str(mvd.dependency), mvd.behind) for mvd in found.hidden_mvds] == [("person ->> skill | town", hiding)]


def test_a_near_mvd_behind_a_surrogate(site, cli):
    facts = [(f"p{p}", f"skill {p + s}", f"town {2 * p + t}") for p in range(8) for s in range(3) for t in range(2)]
    site.create(
        "staff",
        {"id": "INTEGER"} | dict.fromkeys(["person", "skill", "town"], "TEXT"),
        [(n, *fact) for n, fact in enumerate(facts[1:])],
    )
    (miss,) = cli("discover", site.target, "--format", "json").json["near_mvds"]
    assert (miss["behind"], miss["witnesses"]) == (["id"], [{"person": "p0", "skill": "skill 0", "town": "town 0"}])
    assert "person ->> skill | town (without id)" in cli("discover", site.target).out


def test_options_narrow_the_search_and_limits_are_admitted(site):
    site.load("shop")
    with site.connect() as db:
        found = db.discover("orders", kinds="fd", include=["CUSTOMER_*", "zip, city"], exclude="customer_name")
        assert (found.columns, found.keys) == (("customer_id", "zip", "city"), ())
        assert FD(("zip",), ("city",)) in found.fds
        short = db.discover("orders", complete=True, max_lhs=1)
        assert max(len(fd.lhs) for fd in short.fds) == 1
        assert not short.complete
        assert any("--max-lhs" in note for note in short.unsearched)
        for complete in (True, False):
            assert "time limit" in db.discover("orders", complete=complete, time_limit=1e-9).unsearched[0]
        with pytest.raises(UnjoinError, match='did you mean "mvd"'):
            db.discover("orders", kinds=["mvds"])


@pytest.mark.engines("sqlite", reason="the messages do not depend on the engine")
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "name one of orders"),
        (["orders", "--include", "citty"], 'did you mean "city"'),
        (["orders", "--exclude", "*"], "no column of orders is left"),
        (["orders", "--threads", "0"], "--threads 1 or more"),
        (["--kind", "fk", "--exclude", "zip"], "apply to one table"),
    ],
)
def test_bad_options_are_refused(site, cli, arguments, words):
    site.load("shop")
    assert cli("discover", site.target, *arguments).refused(words)


@pytest.mark.parametrize("rows", [[], [(1, None)], [(1, None)] * 3])
def test_tables_with_next_to_nothing(site, cli, rows):
    site.create("t", {"a": "INTEGER", "b": "TEXT"}, rows)
    assert cli("discover", site.target).status == 0
    found = cli("discover", site.target, "--complete", "--format", "json").json
    assert (found["fds"], found["mvds"]) == ([{"lhs": [], "rhs": "a"}, {"lhs": [], "rhs": "b"}], [])


@pytest.mark.engines("sqlite", reason="the report does not depend on the engine")
def test_a_long_ranking_fits_one_screen_and_names_stay_text(site, cli, monkeypatch):
    monkeypatch.setenv("LINES", "24")
    columns = {f"{kind}{n}\x1b[2J": "TEXT" for n in range(25) for kind in ("code", "group")}
    codes = [[pow(row + 2, 2 * n + 3, 1009) % 12 for n in range(25)] for row in range(300)]
    site.create("t", columns, [[text for code in row for text in (f"c{code}", f"g{code % 4}")] for row in codes])
    short, long = (cli("discover", site.target, *option).out for option in ([], ["--all"]))
    assert len(short.splitlines()) < 24 < len(long.splitlines())
    assert " of 25)" in short
    assert "\x1b" not in long
    assert max(map(len, long.splitlines())) <= 80
