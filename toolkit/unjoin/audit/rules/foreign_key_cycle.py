"""Tables that refer to each other in a circle.

No order of the tables loads or empties them with the keys enforced. Where every key in the circle is NOT NULL, not
even a first row can be inserted: a warning. Otherwise it is a note. A circle with a deferred key is not reported,
nor is a table that refers only to itself, which is an ordinary hierarchy.

Defer one key, or move it to a table of its own.
"""

import graphlib
import itertools
from collections.abc import Iterator
from dataclasses import replace

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.references import sound_keys
from unjoin.audit.rule import rule
from unjoin.audit.scopes import Survey
from unjoin.migration.amending import Amendment
from unjoin.schema import ForeignKey, TableName
from unjoin.text import listed

Edges = dict[tuple[TableName, TableName], ForeignKey]


@rule(Survey, Severity.WARNING)
def foreign_key_cycle(survey: Survey) -> Iterator[Finding]:
    every: Edges = {}
    binding: Edges = {}
    for table, key, parent in sound_keys(survey):
        if parent is not table and not key.deferred:
            every[table.name, parent.name] = key
            if all(table.column(name).not_null for name in key.columns):
                binding[table.name, parent.name] = key
    for edges, severity, evidence in (
        (binding, Severity.WARNING, "Each key is NOT NULL and checked at once, so no table can take its first row."),
        (every, Severity.NOTE, "No order of these tables loads them in one pass with the keys enforced."),
    ):
        while cycle := _cycle(edges):
            steps = list(itertools.pairwise([*cycle, cycle[0]]))
            key = edges[steps[0]]
            yield Finding(
                cycle[0],
                key.columns,
                f"{listed(cycle, 5)} refer to each other in a circle",
                (evidence,),
                "Defer one of the keys, or move it to a table of its own.",
                ways=survey.remedies.way(
                    "To load the tables in one transaction, have this key checked when that ends.",
                    Amendment(cycle[0], key, replace(key, deferred=True, clause="", is_new=True)),
                ),
                related=str(cycle[1]),
                severity=severity,
            )
            for step in steps:
                binding.pop(step, None)
                del every[step]


def _cycle(edges: Edges) -> list[TableName]:
    """Some cycle, each table before the one that it refers to, beginning with the first by name."""
    sorter: graphlib.TopologicalSorter[TableName] = graphlib.TopologicalSorter()
    for child, parent in edges:
        sorter.add(parent, child)
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle: list[TableName] = error.args[1][:-1]
        start = cycle.index(min(cycle))
        return cycle[start:] + cycle[:start]
    return []
