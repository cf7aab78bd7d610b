"""Columns that record what an entity once said, as an invoice keeps its billing address. They stay where they are."""

from collections import defaultdict

from unjoin.discovery.columns.shapes import Shape, stem
from unjoin.discovery.columns.traits import Traits
from unjoin.discovery.ranked.judgement import Names
from unjoin.schema import Catalog, Table
from unjoin.text.words import words

_FEWEST_ROWS = 10


def recorded_from_parents(table: Table, catalog: Catalog) -> Names:
    """Families such as `ship_city` and `ship_country`, where a table referred to has `city` and `country`.

    `customer_city` is no record: it is named for the parent, and only repeats it.
    """
    recorded: set[str] = set()
    for reference in table.foreign_keys:
        parent = catalog.by_name.get(reference.parent)
        if parent is None or parent is table:
            continue
        theirs = {words(name) for name in parent.column_names if name not in reference.parent_columns}
        families: dict[str, list[str]] = defaultdict(list)
        for name in table.column_names:
            if len(words(name)) > 1:
                families[words(name)[0]].append(name)
        own_names = [*words(parent.name.name), *(word for name in reference.columns for word in stem(name))]
        for prefix, family in families.items():
            copies = sum(words(name)[1:] in theirs for name in family)
            if copies > 1 and not any(word.startswith(prefix) for word in own_names):
                recorded.update(family)
    return frozenset(recorded - {name for reference in table.foreign_keys for name in reference.columns})


def records_in(traits: Traits, key: Names, attributes: Names, determined: Names, rows: int) -> Names:
    """Of each two lookalike attributes of an entity, the one that stands apart from its other columns.

    One that is named after the key is the entity's own, wherever it stands.
    """
    if rows < _FEWEST_ROWS:
        return frozenset()

    def is_own(name: str) -> bool:
        return any(traits.is_identifier(each) and traits.is_named_for(name, each) for each in key)

    run = _runs(traits, determined)
    records: set[str] = set()
    for first, second in traits.lookalikes:
        if {first, second} <= attributes - records and run[first] != run[second] and _is_fact(traits, first):
            records.add(min((first, second), key=lambda name: (is_own(name), len(run[name]))))
    return frozenset(records)


def _is_fact(traits: Traits, name: str) -> bool:
    """Identifiers are doubled by joins, and dates and flags often agree for reasons of their own."""
    shape = traits.shapes[name]
    return shape not in (Shape.COUNTER, Shape.MOMENT, Shape.FLAG) and not (
        shape == Shape.SERIAL and traits.is_identifier(name)
    )


def _runs(traits: Traits, columns: Names) -> dict[str, range]:
    """For each column, the stretch of the table around it that holds only these columns and constants."""
    names = list(traits.shapes)
    inside = columns | traits.constant | traits.empty
    runs: dict[str, range] = {}
    start = 0
    for end, name in enumerate([*names, None]):
        if name not in inside:
            runs.update(dict.fromkeys(names[start:end], range(start, end)))
            start = end + 1
    return runs
