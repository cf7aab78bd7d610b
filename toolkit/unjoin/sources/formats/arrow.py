"""Arrow's own files, also called Feather."""

import pyarrow as pa

from unjoin.errors import UnjoinError
from unjoin.sources.frames import arrow_table
from unjoin.sources.raw import File, RawTable, Workspace


def read(file: File, workspace: Workspace) -> list[RawTable]:
    try:
        with pa.ipc.open_file(pa.memory_map(str(file.path))) as reader:
            table = reader.read_all()
            table.validate(full=True)
    except (pa.ArrowException, OSError) as error:
        raise UnjoinError(f"{file.label} is damaged or truncated ({error}); export it again") from None
    return [arrow_table(table, "", file.label, "Arrow", workspace)]
