"""The declared foreign keys that are well formed."""

from collections.abc import Iterator

from unjoin.audit.scopes import Survey
from unjoin.schema import ForeignKey, Table


def sound_keys(survey: Survey) -> Iterator[tuple[Table, ForeignKey, Table]]:
    """Each declared foreign key whose parent has the columns that it names, between its table and that parent."""
    for table in survey.tables:
        for key in table.foreign_keys:
            parent = survey.engine.catalog.by_name.get(key.parent)
            if (
                parent
                and not key.period
                and len(key.parent_columns) == len(key.columns)
                and {*key.parent_columns} <= {*parent.column_names}
            ):
                yield table, key, parent
