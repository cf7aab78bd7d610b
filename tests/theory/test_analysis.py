"""`unjoin theory`: a textbook's answers, and decompositions against the two-row oracle."""

import itertools

import pytest
from hypothesis import given, settings

from tests.theory.test_inference import ALL, COLUMNS, closures, parts, schemes, subsets
from unjoin import theory
from unjoin.theory import Form, Scheme, analyze
from unjoin.theory.chase import chase

CYCLE = ("ABCDE", "A->BC, CD->E, B->D, E->A")


@pytest.mark.parametrize(
    "question",
    [
        ("A, B, C, D, E", "A -> B, C", "C, D -> E", "B -> D", "E -> A"),
        ("R(A,B,C,D,E)", "F = {A→BC, CD→E, B→D, E→A}"),
        ("R = (ABCDE)", "A -> B, C; C, D -> E\nB -> D; E -> A"),
        ("A B C D E", "{A} -> {B, C}, {C, D} -> {E}", "b --> d", "E->A"),
    ],
)
def test_every_notation_reads_the_same(question):
    assert analyze(*question).scheme == analyze(*CYCLE).scheme


def test_mvds_joins_and_empty_sides_as_textbooks_write_them():
    found = analyze("A1A2A3", "A1→→A2, *(A1A2, A2A3, A1A3)", "⋈({A1, A2}, {A2, A3})", "∅ -> A3")
    assert [str(each) for each in found.scheme.dependencies] == [
        "A1 ->> A2",
        "join(A1, A2 | A2, A3 | A1, A3)",
        "join(A1, A2 | A2, A3)",
        "-> A3",
    ]


def test_a_textbooks_answers(cli):
    answer = cli("theory", *CYCLE, "--format", "json").json
    assert answer["keys"] == [["A"], ["E"], ["B", "C"], ["C", "D"]]
    assert (answer["form"], answer["breaks"]["bcnf"]) == ("3nf", "B -> D")
    third, boyce_codd, *_ = answer["decompositions"]
    assert len(third["parts"]) == 1
    assert [part["columns"] for part in boyce_codd["parts"]] == [["B", "D"], ["A", "B", "C", "E"]]
    assert boyce_codd["lost"] == ["C, D -> E"]
    assert "B -> D breaks BCNF: B is not a superkey." in cli("theory", *CYCLE).out


def test_the_working_has_the_cover_and_the_tableau(cli):
    out = cli("theory", "ABC", "A->BC, AB->C, B->C", "--steps").out
    assert "AB -> C becomes A -> C" in out
    assert "Drop what follows from the rest: A -> C." in out
    assert ["R1", "a", "a", "a*"] in [line.split() for line in out.splitlines()]


def test_a_no_has_status_1(cli):
    lossy = cli("theory", "ABC", "A->B", "--parts", "AB, BC", "--steps")
    assert (lossy.status, "counter-example" in lossy.out) == (1, True)
    assert cli("theory", "ABC", "A->B", "--parts", "R1(A, B), R2(A, C)", "--implies", "AC->B").status == 0
    assert "B ->> C does not follow" in cli("theory", "ABC", "A->B", "--implies", "B->->C").out


def test_only_fifth_form_splits_on_a_cycle():
    found = analyze("agent, company, product", "join(agent, company | company, product | agent, product)")
    assert [len(each.parts) for each in found.decompositions] == [1, 1, 1, 3]
    assert found.decompositions[-1].is_lossless


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["A->B", "B->C"], "attributes come before"),
        (["ABC", "A->BX"], 'no column "X"'),
        (["ABC", "A-"], "no arrow"),
        (["ABCD", "A->B, C, D->A"], "put ; between"),
        (["ABC", "A->>BC|C"], "both sides"),
        (["ABC", "--parts", "AB"], "no part has C"),
        (["ABC", "--form", "6nf"], "choose 3nf"),
        ([",".join(f"c{n}" for n in range(41))], "from 1 to 40"),
        (["".join(f"A{n}B{n}" for n in range(20)), *(f"A{n}->B{n}, B{n}->A{n}" for n in range(20))], "leave out"),
    ],
)
def test_bad_questions(cli, arguments, words):
    assert cli("theory", *arguments).refused(words)


@settings(max_examples=40)
@given(schemes)
def test_each_decomposition_is_what_it_says(scheme):
    found, closure, ladder = analyze(COLUMNS, *scheme.dependencies), closures(scheme), list(Form)
    covered = Scheme(COLUMNS, found.cover.fds)
    assert all(theory.closure(covered, lhs) == closure[lhs] for lhs in subsets(ALL))
    assert not found.decompositions[0].lost
    for made in found.decompositions:
        assert made.is_lossless
        for part in made.parts:
            assert ladder.index(part.form) >= min(ladder.index(made.form), ladder.index(Form.FOURTH))
            own = Scheme(part.columns, part.fds)
            assert all(theory.closure(own, lhs) == closure[lhs] & {*part.columns} for lhs in subsets(part.columns))
    if found.breaks:
        assert ladder.index(found.breaks[0][0]) == ladder.index(found.form) + 1
    assert all(theory.implies(scheme, dependency) for _, dependency in found.breaks)


@settings(max_examples=40)
@given(schemes, parts)
def test_a_chase_by_hand_ends_in_a_proof_or_a_counter_example(scheme, parts):
    worked = chase(scheme, parts)
    assert worked.is_lossless == theory.is_lossless(scheme, parts)
    rows = worked.steps[-1][1] if worked.steps else worked.start
    if worked.is_whole and not worked.is_lossless:
        for fd, pair in itertools.product(scheme.fds, itertools.combinations(rows, 2)):
            agreed = {name for name, one, other in zip(COLUMNS, *pair, strict=True) if one == other}
            assert agreed.issuperset(fd.rhs) or not agreed.issuperset(fd.lhs)


def test_a_long_chain_of_mvds_is_no_harder_than_a_short_one():
    letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    scheme = Scheme.of(list(letters), [f"{one} ->> {other}" for one, other in itertools.pairwise(letters)])
    assert theory.dependency_basis(scheme, "A") == tuple(zip(letters[1:]))
