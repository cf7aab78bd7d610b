"""Text that stands in for NULL, such as `''`, `N/A` or `NULL`.

`IS NULL` misses these rows, `COUNT` counts them, and a column of numbers or dates must stay text to hold them. Words
that can be real values (`NA`, `none`, `unknown`, `-`) count only among numbers or dates, or where they far outnumber
every other value. In a text column it is only a note where empty strings are rare or replace NULL throughout, and
where the word is one entry in a long list of unique ones.

Store NULL.
"""

from collections.abc import Iterator

from unjoin.audit import offenders
from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import Subject
from unjoin.discovery.columns.values import Values, commonest
from unjoin.schema import Kind
from unjoin.text import counted

_RARE = 0.01
"""Of the rows. A round figure: so few blanks in a column of text hardly change a count."""
_WHEN = "If these are all missing values, this clears them."


@rule(
    Subject,
    Severity.WARNING,
    together="{columns} use text for missing values",
    explains=("constant-column",),
    least_rows=1,
)
def null_stand_in(subject: Subject) -> Iterator[Finding]:
    table, remedies = subject.table, subject.remedies
    # The findings of a table are merged, so either all have the statement alone or all have it as a choice.
    is_direct = remedies.engine.is_database and subject.can_declare_keys
    is_direct = is_direct and not any(remedies.allowing_null(table, name) for name in subject.stand_ins)
    for name, texts in subject.stand_ins.items():
        values, clearing = subject.values[name], remedies.statements.set_null(table, name, texts)
        rows = values.rows_with(texts)
        only_blanks = not any(map(str.strip, texts))
        evidence = f"{name} has {'blank text' if only_blanks else 'a stand-in'} in {counted(rows, 'row')}"
        if values.nulls:
            evidence += f" and NULL in {values.nulls:,}"
        is_rare = rows < _RARE * subject.rows and (only_blanks or values.distinct == values.filled)
        is_harmless = (is_rare or (only_blanks and not values.nulls)) and not _is_typed(values)
        yield Finding(
            table.name,
            (name,),
            f"{name} uses text for missing values",
            (evidence + ".",),
            "Store NULL instead.",
            sql=clearing.text if is_direct else None,
            sql_has_values=True,
            ways=() if is_direct else remedies.way(_WHEN, *remedies.allowing_null(table, name), clearing),
            examples=tuple(
                {"column": name, "value": text, "rows": values.texts[text]}
                for text in commonest({text: values.texts[text] for text in texts}, 3)
            ),
            offenders=offenders.having(subject, ({name: text} for text in texts), (name,)),
            rows=rows,
            severity=Severity.NOTE if is_harmless else Severity.WARNING,
        )


def _is_typed(values: Values) -> bool:
    return values.column.kind.numeric or values.column.kind is Kind.TEMPORAL or 2 * values.number_rows > values.filled
