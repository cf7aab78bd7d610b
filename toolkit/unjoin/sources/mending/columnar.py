"""A copy of a Parquet or Arrow file with its schema and its metadata."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from unjoin.sources.formats import format_of
from unjoin.sources.mending.edits import Edits
from unjoin.sources.raw import File, Workspace


def write(file: File, tables: Sequence[Edits], path: Path, workspace: Workspace) -> None:
    [edits] = tables
    if format_of(file, workspace).module == "arrow":
        with pa.ipc.open_file(pa.memory_map(str(file.path))) as reader:
            table = _edited(reader.read_all(), edits).unify_dictionaries()
            with pa.ipc.new_file(str(path), table.schema) as writer:
                writer.write_table(table)
        return
    with pq.ParquetFile(file.path) as old:
        first = old.metadata.row_group(0)
        codec = first.column(0).compression.replace("UNCOMPRESSED", "NONE").removesuffix("_RAW")
        pq.write_table(_edited(old.read(), edits), path, row_group_size=first.num_rows or None, compression=codec)


def _edited(table: pa.Table, edits: Edits) -> pa.Table:
    """A new value is taken from a row that has it, whatever its type. Only text can be new to its column."""
    cells = [(row, place, text) for row, own in edits.by_row.items() for place, text in own.items()]
    wanted, sources = {cell[1:] for cell in cells}, dict[tuple[int, str], int]()
    places = sorted({place for place, _ in wanted})
    for number, values in enumerate(edits.rows()):
        sources |= {key: number for place in places if (key := (place, values[place])) in wanted}
        if len(sources) == len(wanted):
            break
    for place in places:
        column, texts = table.column(place), sorted(text for own, text in wanted - sources.keys() if own == place)
        sources |= {(place, text): number for number, text in enumerate(texts, len(column))}
        order = np.arange(len(column))
        for row, text in ((row, text) for row, own, text in cells if own == place):
            order[row] = sources[place, text]
        longer = pa.chunked_array([*column.chunks, pa.array(texts, column.type)], column.type)
        table = table.set_column(place, table.field(place), longer.take(order))
    return table
