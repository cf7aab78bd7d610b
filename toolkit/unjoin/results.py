"""What every result of the API can do: say in a line what it is, show itself in a notebook, and give its tables."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar

from unjoin.errors import import_extra
from unjoin.text import printable, resolve

if TYPE_CHECKING:
    import pyarrow as pa

Item = TypeVar("Item")


class Display(Protocol):
    """One result, as the reports put it."""

    @property
    def summary(self) -> str: ...

    @property
    def tables(self) -> Mapping[str, Callable[[], pa.Table]]: ...

    def text(self) -> str: ...

    def html(self) -> str: ...


class Result:
    """A dataclass that inherits this needs `repr=False`."""

    display: ClassVar[Callable[[Result], Display]]
    """The API sets this, since the reports stand above the packages that make results."""

    def __repr__(self) -> str:
        return printable(f"<{Result.display(self).summary}>")

    def __str__(self) -> str:
        return Result.display(self).text()

    def _repr_html_(self) -> str:
        return Result.display(self).html()

    @property
    def table_names(self) -> tuple[str, ...]:
        """What `to_arrow` can give. The first is its default."""
        return tuple(Result.display(self).tables)

    def to_arrow(self, name: str | None = None) -> pa.Table:
        tables = Result.display(self).tables
        names = list(tables)
        return tables[resolve("".join(names[:1]) if name is None else str(name), names, "table", "the result")]()

    def to_pandas(self, name: str | None = None) -> Any:
        import_extra("pandas", "pandas", "to_pandas")
        return self.to_arrow(name).to_pandas()

    def to_polars(self, name: str | None = None) -> Any:
        return import_extra("polars", "polars", "to_polars").from_arrow(self.to_arrow(name))


class Results(Result, tuple[Item, ...]):
    """A tuple that is also a result."""


class Report(Result):
    """A result that can be written as a page, or in the other formats of the command line."""

    saving: ClassVar[Callable[[Report, Path, bool], None]]

    def save(self, path: str | PathLike[str], *, redact: bool = False) -> Path:
        """Write it in the format of the file's extension. `redact` leaves out every value from the data."""
        Report.saving(self, Path(path), redact)
        return Path(path)
