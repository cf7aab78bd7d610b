"""DuckDB's reading of a large JSON Lines file is the same as Python's."""

import pytest

from tests.sources.support import only, written
from unjoin import UnjoinError
from unjoin.sources.formats import json_lines, json_records

USUAL = '{"id": 1, "a/b": "x", "n": 1.5, "on": true, "tags": ["a", "b"], "o": {"k": null}}\n' * 3
REGULAR = [
    "",
    '\n{"late": "007", "id": 2, "A/B": "caf\\u00e9 \\"x\\" \\/ 1.50", "": 1}\r\n',
    '{"n": 123456789012345678901234567890, "tags": "none", "o": {"k": [0.1, -3, "\\u00e9"]}}',
    '{"tags": [' + ", ".join(['{"a": [[]]}'] * 80) + "]}",
]
IRREGULAR = ['{"n": 19.90}', '{"o": {"k": 0.1234567890123456789012}}', '{"n": 1e3}', "[1, 2]", '{"id":\n5}', "7"]


def read_both_ways(tmp_path, monkeypatch, ending):
    path, answers = written(tmp_path, USUAL + ending, "t.jsonl"), []
    slowly = only(path)
    monkeypatch.setattr(json_lines, "SMALL", 0)
    monkeypatch.setattr(json_records, "if_regular", lambda *a: answers.append(json_lines.if_regular(*a)) or answers[-1])
    assert only(path) == slowly
    return answers[0] is not None


@pytest.mark.parametrize("ending", REGULAR)
def test_regular_lines_are_left_to_duckdb(tmp_path, monkeypatch, ending):
    assert read_both_ways(tmp_path, monkeypatch, ending)


@pytest.mark.parametrize("ending", IRREGULAR)
def test_lines_that_duckdb_would_change_are_not(tmp_path, monkeypatch, ending):
    assert not read_both_ways(tmp_path, monkeypatch, ending)


@pytest.mark.parametrize(
    ("ending", "cause"),
    [('{"id": 1, "id": 2}', "twice"), ('{"o": ' + "[[], " * 150 + "1" + "]" * 150 + "}", "deep"), ('{"id"', "line 4")],
    ids=["twice", "deep", "cut"],
)
def test_a_large_file_is_refused_as_a_small_one_is(tmp_path, monkeypatch, ending, cause):
    monkeypatch.setattr(json_lines, "SMALL", 0)
    with pytest.raises(UnjoinError, match=cause):
        only(written(tmp_path, USUAL + ending, "t.jsonl"))
