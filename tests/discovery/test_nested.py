"""Lists in text, and the arrays and structs of the engines."""

import itertools
import json
import random

import pytest

from tests.discovery.nests import held, in_columns, in_table
from unjoin.discovery.nested.found import found_in
from unjoin.errors import UnjoinError
from unjoin.schema.nesting import Delimited, Items, Json, Nest, Nested, Record, Scalar
from unjoin.theory.requests import parse_statement

TAGS = ["red", "green", "blue", "dark grey", "white", "black", "teal"]
GIVEN = ["Ann", "Bo", "Cy", "Dee", "Eli", "Fay", "Gus", "James"]
FAMILY = ["Lee", "Chan", "Okoro", "Silva", "Novak", "Haddad", "James"]
HALVES = ["first half", "second half"]
PLACES = ["Austin, Texas, USA", "Texas, USA", "USA", "Paris, France", "France", "Lyon, France", "Reno, Nevada, USA"]


def cells(make):
    chance = random.Random(0)
    return {make(chance) for _ in range(200)}


LISTS = {
    "commas": lambda r: ", ".join(r.sample(TAGS, r.randint(1, 4))),
    "sorted": lambda r: ",".join(sorted(r.sample(TAGS, r.randint(1, 3)))),
    "pairs": lambda r: "|".join(r.sample(TAGS, 2)),
    "sorted pairs": lambda r: ", ".join(sorted(r.sample(TAGS, r.choice([1, 2, 2, 2, 2])))),
    "ids": lambda r: ",".join(map(str, r.sample(range(1, 40), r.randint(1, 5)))),
    "e-mails": lambda r: "; ".join(f"u{r.getrandbits(30)}@example.org" for _ in range(r.randint(1, 2))),
    "phones": lambda r: ", ".join(f"555-{r.randint(1000, 9999)}" for _ in range(r.randint(1, 2))),
    "people": lambda r: "; ".join(f"{r.choice(FAMILY)}, {r.choice(GIVEN)}" for _ in range(r.randint(1, 3))),
    "JSON": lambda r: json.dumps(r.sample(TAGS, r.randint(0, 3))),
    "Python": lambda r: repr(r.sample(TAGS, r.randint(1, 3))),
}
NOT_LISTS = {
    "names": lambda r: f"{r.choice(FAMILY)}, {r.choice(GIVEN)}",
    "suffixes": lambda r: f"{r.choice(GIVEN)} {r.choice(FAMILY)}{r.choice(['', '', ', Jr', ', PhD'])}",
    "companies": lambda r: f"{r.choice(FAMILY)} {r.choice(TAGS)}{r.choice(['', ', Inc', ', LLC'])}",
    "addresses": lambda r: f"{r.randint(1, 99)} {r.choice(FAMILY)} St, {r.choice(['', 'Apt 4, '])}{r.choice(PLACES)}",
    "places": lambda r: r.choice(PLACES),
    "prose": lambda r: f"It was {r.choice(TAGS)}, {r.choice(TAGS)}, and far too large for the room that we had",
    "thousands": lambda r: f"${r.randint(1, 10 ** r.randint(1, 9)):,}",
    "decimals": lambda r: r.choice([f"{r.randint(0, 20)},{r.randint(0, 20)}", str(r.randint(0, 20))]),
    "points": lambda r: f"{r.randint(0, 9)}, {r.randint(0, 9)}",
    "dates": lambda r: f"{r.choice(['May', 'June'])} {r.randint(1, 28)}, {r.randint(1990, 2020)}",
    "names with suffixes": lambda r: f"{r.choice(FAMILY)}, {r.choice(GIVEN)}{r.choice(['', '', '', ', Jr'])}",
    "qualifiers": lambda r: f"{r.choice(['', 'extra time, '])}{r.choice(HALVES)}{r.choice(['', ', added time'])}",
    "boxes": lambda r: json.dumps([r.randrange(99) for _ in range(4)]),
    "lines": lambda r: json.dumps([[r.random(), r.random()] for _ in range(r.randint(2, 5))]),
    "vectors": lambda r: json.dumps([r.random() for _ in range(3)]),
}


LISTS |= {
    "colons": lambda r: ": ".join(r.sample(TAGS, r.randint(1, 4))),
    "slashes": lambda r: "/".join(r.sample(TAGS, r.randint(1, 3))),
    "line breaks": lambda r: "\r\n".join(r.sample(TAGS, r.randint(1, 3))),
    "links": lambda r: "|".join(f"https://example.org/{r.getrandbits(30)}.png" for _ in range(r.randint(1, 3))),
    "triple colons": lambda r: " ::: ".join(r.sample(TAGS, r.randint(1, 3))),
    "mailboxes": lambda r: ";".join(f"{r.choice(GIVEN)} <{word(r)}@example.org>" for _ in range(r.randint(1, 3))),
    "strangers": lambda r: "; ".join(word(r) + " " + word(r) for _ in range(r.randint(1, 4))),
}
NOT_LISTS |= {
    "times": lambda r: ":".join(f"{r.randint(0, 23):02}" for _ in range(r.randint(1, 3))),
    "slashed dates": lambda r: f"{r.choice(['', '3/', '12/'])}{r.randint(1, 12)}/{r.randint(1, 12)}",
    "ratios": lambda r: r.choice(["4", "3", "4:3", "3:2", "16:9", "2:3", "3:4", "9:16"]),
    "paths": lambda r: "/" + "/".join(r.sample(GIVEN, r.randint(1, 4))),
    "URLs": lambda r: "https://example.org/" + "/".join(r.sample(GIVEN, r.randint(1, 3))),
    "namespaces": lambda r: "::".join(branch(r)),
    "missing": lambda r: r.choice(["N/A", "A", "N", "B", "A/B"]),
    "units": lambda r: "/".join(r.sample(["mg", "kg", "l", "ml", "ha", "t"], r.randint(1, 2))),
    "currency pairs": lambda r: "/".join(r.sample(["Euros", "Dollars", "Pounds", "Francs"], 2)),
    "breadcrumbs": lambda r: "|".join(branch(r)),
    "streets": lambda r: r.choice([f"{r.randint(1, 9)}, rue {r.choice(FAMILY)}", f"Rua {word(r)}, {r.randint(1, 9)}"]),
    "phrases": lambda r: "{}, {} and {}".format(*r.sample(TAGS, 3)),
    "printed dicts": lambda r: repr([{"id": r.randrange(9), "tag": tag} for tag in r.sample(TAGS, r.randint(1, 3))]),
}


def word(chance):
    return "".join(chance.choices("abcdefgh", k=7))


def branch(chance):
    leaf = "".join(chance.choices("abc", k=chance.randint(1, 4)))
    return [leaf[:depth] for depth in range(1, len(leaf) + 1)]


@pytest.mark.parametrize("name", ["item", "items"])
@pytest.mark.parametrize("kind", LISTS | NOT_LISTS)
def test_lists_are_told_from_other_text(kind, name):
    assert bool(in_columns({name: sorted(cells((LISTS | NOT_LISTS)[kind]))})) == (kind in LISTS)


@pytest.mark.parametrize(
    "stock",
    [
        ["Paris", "Berlin", "Rome", "Oslo", "Washington, D.C."],
        ["Gym", "Meals", "Health, dental, and vision", "Stock options, RSUs, or bonus"],
        ["Acme, Inc.", "Globex, Inc.", "Acme", "Globex", "Hooli", "Initech"],
        ["Rock", "Jazz", "Blues", "Folk", "Drum, Bass"],
    ],
    ids=lambda stock: stock[0],
)
def test_a_list_whose_items_have_its_separator_is_only_a_note(stock):
    values = sorted(cells(lambda r: ", ".join(r.sample(stock, r.randint(1, 3)))))
    [found] = found_in(*held({"items": values}))
    assert "cut in two" in found.doubt


def test_names_that_are_joined_by_their_own_comma_stay_whole():
    values = cells(lambda r: ", ".join(f"{r.choice(FAMILY)}, {r.choice(GIVEN)}" for _ in range(r.randint(1, 4))))
    assert not in_columns({"authors": sorted(values)})


def test_notes_that_go_on_in_small_letters_are_no_lists():
    clauses = ["left message", "will retry", "sent invoice", "no answer", "paid up"]
    notes = [", ".join(some).capitalize() for count in (1, 2, 3) for some in itertools.permutations(clauses, count)]
    assert in_columns({"steps": notes})
    assert not in_columns({"notes": notes})


def test_short_remarks_with_a_comma_now_and_then_are_no_lists():
    words = ["slow", "late", "bold", "even", "quiet", "final", "plain"]
    plain = [" ".join(some) for count in (1, 2, 3) for some in itertools.permutations(words, count)]
    cut = [", ".join(pair) for pair in itertools.combinations(words[:6], 2)]
    assert in_columns({"item": words + cut})
    assert not in_columns({"item": plain + cut})


@pytest.mark.parametrize(
    "spelling",
    [
        Delimited(",", ", "),
        Delimited(";", ";"),
        Delimited("|", " | "),
        Delimited("||", "||"),
        Delimited(":::", " ::: "),
        Delimited("\n", "\r\n"),
        Delimited(",", ", ", "[", "]", "'"),
        Delimited(",", ",", "{", "}"),
        Delimited("|", "|", "|", "|"),
        Delimited(";", "; ", "", ";"),
    ],
    ids=repr,
)
def test_the_usual_spelling_is_found(spelling):
    def write(chance):
        items = (spelling.quote + tag + spelling.quote for tag in chance.sample(TAGS, chance.randint(1, 4)))
        return spelling.opening + spelling.joiner.join(items) + spelling.closing

    assert in_columns({"c": [*sorted(cells(write)), None]}) == (
        Nest((Nested("c", Items(Scalar.TEXT, True), spelling),)),
    )


@pytest.mark.parametrize(("odd", "scalar"), [("7,-8", Scalar.INTEGER), ("7,08", Scalar.TEXT), ("9" * 19, Scalar.TEXT)])
def test_items_are_integers_only_if_all_read_back(odd, scalar):
    [nest] = in_columns({"c": [*sorted(cells(LISTS["ids"])), odd, "", "", None]})
    assert nest.parts[0].shape == Items(scalar, is_null_if_empty=False)


def test_a_plural_name_speaks_for_the_lists_of_a_small_table():
    values = ["Maths, Physics", "Art", "Latin, Greek, Music"]
    assert [nest.columns for nest in in_columns({"courses": values, "title": ["A, B", "C, D, E", "F"]})] == [
        ("courses",)
    ]


def test_parallel_lists_are_one_nest():
    chance = random.Random(0)
    lengths = [chance.randint(1, 4) for _ in range(60)]
    columns = {
        "price": ["|".join(f"{chance.random():.2f}" for _ in range(n)) for n in lengths],
        "colour": [",".join(chance.sample(TAGS, chance.randint(1, 4))) for _ in lengths],
        "buyer": [", ".join(chance.sample(GIVEN, n)) for n in lengths],
        "count": [json.dumps([chance.randint(1, 3) for _ in range(n)]) for n in lengths],
    }
    together, alone = in_columns(columns)
    assert (together.columns, alone.columns) == (("price", "buyer", "count"), ("colour",))
    assert [part.spelling for part in together.parts] == [Delimited("|", "|"), Delimited(",", ", "), Json(", ", ": ")]


@pytest.mark.parametrize("in_sql", [False, True], ids=["memory", "sql"])
def test_every_engine_shows_lists_json_and_groups(site, in_sql):
    if in_sql and site.name == "spark":
        pytest.skip("its counts take seconds")
    tags = sorted(cells(LISTS["commas"]))[::4]
    rows = [(own, f'{{"n":{n},"s":"x"}}', f"555-1{n}", None if n % 2 else f"555-2{n}") for n, own in enumerate(tags)]
    site.create("t", dict.fromkeys(["tag", "extra", "phone1", "phone2"], "TEXT"), rows)
    assert [nest.columns for nest in in_table(site, in_sql=in_sql)] == [("tag",), ("extra",), ("phone1", "phone2")]


@pytest.mark.engines("duckdb", "postgresql", reason="they have arrays")
def test_arrays_are_lists_unless_they_are_vectors(site):
    site.run("CREATE TABLE t (skus TEXT[], prices FLOAT8[], embedding FLOAT8[], marks INTEGER[])")
    for n in range(12):
        skus, prices = (", ".join([item] * (n % 3 + 1)) for item in ("'a, b'", "1.5"))
        marks = "NULL" if n else "ARRAY[1]"
        site.run(
            f"INSERT INTO t VALUES (ARRAY[{skus}], ARRAY[{prices}], ARRAY[0.5, {n}], {'NULL' if n else 'ARRAY[1]'})"
        )
    together, marks = in_table(site)
    assert (together.columns, marks.columns) == (("skus", "prices"), ("marks",))
    [part] = marks.parts
    assert (part.spelling, part.shape.item.family, part.shape.is_null_if_empty) == (None, "integer", True)


@pytest.mark.engines("duckdb", reason="it has structs")
def test_structs_are_records_and_points_stay(site):
    site.run("CREATE TABLE t AS SELECT {'id': 1, 'lines': [{'sku': 'a'}]} AS bill, {'x': 1e0, 'y': 2e0} AS place")
    [nest] = in_table(site)
    _, lines = nest.parts[0].shape.members
    assert (nest.columns, lines.name, type(lines.shape.item)) == (("bill",), "lines", Record)


@pytest.mark.parametrize(
    ("statement", "values", "spelling"),
    [
        ("unnest(c)", ["Lee, Ann", "Chan, Bo"], Delimited(",", ", ")),
        ("unnest(c, '+')", ["a + b, c", "d"], Delimited("+", " + ")),
        ("unnest(c, ' ')", ["a b", "d"], Delimited(" ", " ")),
        (r"unnest(c, '\t')", ["a\tb"], Delimited("\t", "\t")),
        ("unnest(c)", ["a (b, c), d"], Delimited(",", ", ", spares_brackets=True)),
        ("unnest(c)", ["Red, blue, Green", "Teal, blue"], Delimited(",", ", ")),
        ("unnest(c, ')')", ["a)b"], Delimited(")", ")")),
        ("unnest(c)", ["[1.5,2.5]", "[0.5,1.5]"], Json()),
    ],
)
def test_an_assumed_list_needs_no_evidence(statement, values, spelling):
    assert not in_columns({"c": values})
    [nest] = in_columns({"c": values}, statement)
    assert nest.parts[0].spelling == spelling
    assert str(parse_statement(statement)[1]) == statement


@pytest.mark.parametrize(
    ("statements", "reason"),
    [
        (["unnest(plain)"], "give its separator"),
        (["unnest(pair, ';')"], "no value of pair has that separator"),
        (["unnest(n)"], "holds no text"),
        (["unnest(dicts)"], "cannot read Python's literals"),
        (["unnest(pair, triple)"], "different numbers of items"),
        (["unnest(pair)", "unpivot(pair, plain)"], "both take pair"),
        (["unpivot(pair)"], "two columns or more"),
        (["unpivot(plain, x)"], "give them one type"),
    ],
)
def test_an_assumption_that_makes_nothing_is_refused(statements, reason):
    columns = {"plain": ["a"], "pair": ["a,b"], "triple": ["a,b,c"], "n": [1], "x": [0.5]}
    columns["dicts"] = ["[{'id': 17, 'name': 'Music'}]"]
    with pytest.raises(UnjoinError, match=reason):
        in_columns(columns, *statements)
