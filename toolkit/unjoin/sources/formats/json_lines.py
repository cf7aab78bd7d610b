"""A large file of regular JSON Lines, which DuckDB reads by itself. Any other goes through `json_records`."""

from pathlib import Path

from unjoin.errors import QueryError
from unjoin.sources.cells.spelling import quoted
from unjoin.sources.raw import COLUMNS_AT_ONCE, Workspace

SMALL = 2**19
"""Bytes up to which Python is as quick."""
_MOST_SHAPES = 10_000
_PEELED = 4
"""The levels of brackets that are taken off a line before the rest are counted."""

Kinds = dict[str, set[str]]
"""For each field, in order, DuckDB's names for the JSON types of its values."""


def if_regular(path: Path, workspace: Workspace, deepest: int) -> tuple[Kinds, str] | None:
    """The fields and a query for their text, if each line is an object whose numbers DuckDB would write as they are."""
    if path.stat().st_size < SMALL:
        return None
    lines = f"read_ndjson_objects({workspace.location(path)}, hive_partitioning = false, compression = 'uncompressed')"
    survey = f"""
        SELECT json_keys(json), json_type(json, '$.*'),
            bool_and(starts_with(json, '{{') AND ({_keeps_its_numbers()}) AND ({_is_shallow(deepest)}))
        FROM {lines} WITH ORDINALITY GROUP BY ALL ORDER BY min(ordinality) LIMIT {_MOST_SHAPES}"""
    try:
        shapes = workspace.engine.query(survey)
    except QueryError:
        return None
    kinds: Kinds = {}
    for keys, types, is_regular in shapes:
        if not is_regular or len(set(keys)) < len(keys):
            return None
        for key, kind in zip(keys, types, strict=True):
            kinds.setdefault(key, set()).update({kind} - {"NULL"})
    is_one_document = len(shapes) == 1 and not workspace.engine.query(f"SELECT 1 FROM {lines} LIMIT 1 OFFSET 1")
    is_fit = 0 < len(kinds) <= COLUMNS_AT_ONCE and all(key.isprintable() for key in kinds)
    if len(shapes) == _MOST_SHAPES or is_one_document or not is_fit:
        return None
    pointers = ", ".join(quoted("/" + key.replace("~", "~0").replace("/", "~1")) for key in kinds)
    cells = ", ".join(f"fields[{i + 1}] AS c{i}" for i in range(len(kinds)))
    return kinds, f"SELECT {cells} FROM (SELECT json_extract_string(json, [{pointers}]) AS fields FROM {lines})"


def _without_strings(text: str) -> str:
    return rf"""regexp_replace({text}, '"(?:[^"\\]|\\.)*"|\s', '', 'g')"""


def _keeps_its_numbers() -> str:
    """The first test is much the quicker, and fails only where a string has escapes."""
    is_alike = "replace(json(json), ' ', '') = replace(json, ' ', '')"
    return f"CASE WHEN {is_alike} THEN true ELSE {_without_strings('json(json)')} = {_without_strings('json')} END"


def _is_shallow(deepest: int) -> str:
    brackets = rf"regexp_replace({_without_strings('json')}, '[^\[\]{{}}]', '', 'g')"
    for _ in range(_PEELED):
        brackets = rf"regexp_replace({brackets}, '\[\]|\{{\}}', '', 'g')"
    opened = "strlen(json) - strlen(replace(replace(json, '{', ''), '[', ''))"
    return f"CASE WHEN {opened} <= {deepest} THEN true ELSE strlen({brackets}) <= {2 * (deepest - _PEELED)} END"
