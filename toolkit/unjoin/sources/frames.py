"""pandas, Polars and Arrow tables, which keep their types."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from unjoin.errors import QueryError, UnjoinError
from unjoin.sources.raw import RawColumn, RawTable, Source, Workspace, typed_table
from unjoin.text import IN_PYTHON, in_quotes

_FORMATS = {"pandas": "pandas", "polars": "Polars"}


def is_frame(value: object) -> bool:
    return hasattr(value, "__arrow_c_stream__") or (_package(value) == "polars" and hasattr(value, "collect"))


def of_frames(frames: Mapping[str, Any]) -> Source:
    def read(workspace: Workspace) -> list[RawTable]:
        return [_raw(frame, name, workspace) for name, frame in frames.items()]

    return Source("the data" if len(frames) == 1 else "the tables", read, arguments=(IN_PYTHON,))


def arrow_table(table: pa.Table, name: str, origin: str, format_: str, workspace: Workspace) -> RawTable:
    if not table.num_columns:
        raise UnjoinError(f"{origin} has no columns; give a table that has some")
    view = workspace.fresh_name().replace("/", " ")
    for place, field in enumerate(table.schema):
        if pa.types.is_float16(field.type):  # DuckDB has no such type
            table = table.set_column(place, field.name, table[place].cast(pa.float32()))
    try:
        with workspace.engine.translating():
            workspace.engine.driver.register(view, table.rename_columns([f"c{i}" for i in range(table.num_columns)]))
        raw = typed_table(workspace, name, origin, format_, in_quotes(view))
    except QueryError as error:
        raise UnjoinError(f"{origin} has a type that DuckDB lacks ({error.reason}); cast that column first") from None
    types = (
        "VARCHAR" if pa.types.is_null(each.type) else column.type
        for column, each in zip(raw.columns, table.schema, strict=True)
    )
    return replace(raw, columns=tuple(map(RawColumn, table.column_names, types)))


def _package(value: object) -> str:
    return next((name for kind in type(value).__mro__ if (name := kind.__module__.partition(".")[0]) in _FORMATS), "")


def _raw(frame: Any, name: str, workspace: Workspace) -> RawTable:
    package, mixed = _package(frame), set[int]()
    try:
        if package == "pandas":
            table = _from_pandas(frame, mixed)
        else:
            table = pa.table(frame.collect() if package == "polars" and hasattr(frame, "collect") else frame)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise UnjoinError(f"{name} cannot be read as a table ({error}); give a data frame or an Arrow table") from None
    raw = arrow_table(table, name, name, _FORMATS.get(package, "Arrow"), workspace)
    columns = (replace(each, type=None, mark=".") if i in mixed else each for i, each in enumerate(raw.columns))
    return replace(raw, columns=tuple(columns))


def _from_pandas(frame: Any, mixed: set[int]) -> pa.Table:
    """An index with a name is data. A column of mixed objects comes as text, and its place is added to `mixed`."""
    frame = frame if hasattr(frame, "columns") else frame.to_frame()
    levels = [i for i, level in enumerate(frame.index.names) if level is not None and level not in frame.columns]
    if frame.index.names == [None] and frame.index.dtype.kind not in "iu" and len(frame):
        levels = [0]
    frame, arrays = frame.reset_index(level=levels) if levels else frame, []
    for place, (_, column) in enumerate(frame.items()):
        if str(getattr(column.dtype, "categories", column).dtype).startswith(("period[", "interval[")):
            column = column.astype(object).map(str, na_action="ignore")  # Arrow would give pandas' inner numbers
        try:
            arrays.append(pa.array(column, from_pandas=True))
        except (pa.ArrowException, OverflowError):
            arrays.append(
                pa.array([None if absent else str(each) for each, absent in zip(column, column.isna(), strict=True)])
            )
            mixed.add(place)
    names = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in frame.columns]
    return pa.Table.from_arrays(arrays, names=names)
