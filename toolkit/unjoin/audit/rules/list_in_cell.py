"""A column that holds several values in one cell.

Delimited text, JSON, arrays, maps and structs break first normal form: an item cannot be indexed, constrained or
joined, and a search for one must look inside every cell. Prose, `Surname, Given` names, addresses, dates and paths are
no lists, and vectors and geometry are single values. It is a warning where a plan would take the column apart, and a
note where there is [a doubt](discovery.md#lists-json-and-repeating-groups).

Move the items to a child table, one to a row, and make columns of an object's members.
"""

from collections.abc import Iterator

from unjoin.audit import offenders
from unjoin.audit.findings import Finding, NormalForm, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import Subject
from unjoin.discovery.columns.values import Values, commonest
from unjoin.discovery.nested.delimited import SEPARATORS
from unjoin.discovery.nested.parallel import length_of
from unjoin.schema.nesting import Delimited, Nest, Nested, Record
from unjoin.text import clipped, counted, listed


@rule(Subject, Severity.WARNING, together="{columns} hold several values in a cell", least_rows=2)
def list_in_cell(subject: Subject) -> Iterator[Finding]:
    for found in subject.nests:
        if not isinstance(nest := found.nest, Nest):
            continue
        evidence, rows, examples = zip(*(_seen(part, subject.values[part.column]) for part in nest.parts), strict=True)
        asking = subject.remedies.planning((subject.table.name, found.request))
        yield Finding(
            subject.table.name,
            nest.columns,
            f"{listed(nest.columns, 4)} {_wording(nest)}",
            evidence + ((f"A plan leaves {listed(nest.columns, 4)}, since {found.doubt}.",) if found.doubt else ()),
            "Move a list's items to a child table, one to a row, and make columns of an object's members.",
            examples=tuple(
                {"column": name, "value": clipped(text)}
                for name, texts in zip(nest.columns, examples, strict=True)
                for text in texts[:1]
            ),
            offenders=offenders.having(subject, ({nest.columns[0]: text} for text in examples[0]), nest.columns),
            rows=max(rows),
            changes=() if found.doubt else ((subject.table.name, found.request),),
            ways=subject.remedies.way("If it should be taken apart all the same, ask for that.", asking)
            * bool(found.doubt and not found.is_refused),
            form=NormalForm.FIFTH if found.doubt else NormalForm.NONE,
            severity=Severity.NOTE if found.doubt else Severity.WARNING,
        )


def _wording(nest: Nest) -> str:
    if len(nest.parts) > 1:
        return "hold parallel lists"
    shape = nest.parts[0].shape
    return "holds objects" if isinstance(shape, Record) else "holds maps" if shape.keys else "holds lists"


def _seen(part: Nested, values: Values) -> tuple[str, int, list[str]]:
    """A sentence, the rows that hold several values, and the commonest cells of those."""
    spelling = part.spelling
    if isinstance(part.shape, Record):
        members = counted(len(part.shape.members), "member")
        sentence = f"{part.column}: each value is {'a JSON object' if spelling else 'a struct'} of up to {members}."
        return sentence, values.filled, commonest(values.texts, offenders.MOST)
    lengths = {text: length for text in values.texts if (length := length_of(text, spelling)) > 1}
    rows = values.rows_with(lengths)
    how = "in JSON" if spelling else "in an array"
    if part.shape.keys:
        how = "under keys that are data"
    if isinstance(spelling, Delimited):
        how = f"between {SEPARATORS.get(spelling.separator[0]) or repr(spelling.separator)}"
    if not lengths:
        return f"{part.column}: the values are lists {how}, though none has two items.", 0, []
    sentence = f"{part.column}: {rows:,} of {values.counted:,} values have up to {max(lengths.values())} items, {how}."
    return sentence, rows, commonest({text: values.texts[text] for text in lengths}, offenders.MOST)
