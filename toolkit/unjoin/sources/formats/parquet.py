"""Parquet, which has its types."""

from dataclasses import replace

from unjoin.errors import QueryError, UnjoinError
from unjoin.sources.raw import File, RawTable, Workspace, typed_table


def read(file: File, workspace: Workspace) -> list[RawTable]:
    source = f"read_parquet({workspace.location(file.path)}, hive_partitioning = false)"
    try:
        return [replace(typed_table(workspace, "", file.label, "Parquet", source), stays=True)]
    except QueryError as error:
        raise UnjoinError(f"{file.label} is damaged or truncated ({error.reason}); export it again") from error
