"""The formats of data files. A new one is a module with a function `read(file, workspace)`, and a line here."""

import importlib
import re
from dataclasses import dataclass

from unjoin.errors import UnjoinError
from unjoin.sources.raw import File, RawTable, Workspace


@dataclass(frozen=True)
class Format:
    module: str
    suffixes: str
    magic: bytes | None = None
    """A pattern for the first bytes of a binary format. It overrules the file's name."""
    opening: bytes | None = None
    """A pattern for how a text format begins, for a file whose name does not tell."""
    mender: str | None = None
    """The module of `sources.mending` that writes a corrected copy, if one does."""


FORMATS = (
    Format("parquet", "parquet pq", magic=rb"PAR1[\x00-\x1f]", mender="columnar"),
    Format("arrow", "arrow feather", magic=rb"ARROW1\0\0", mender="columnar"),
    Format("workbook", "xlsx xlsm xlsb xls ods", magic=rb"PK\x03\x04|\xd0\xcf\x11\xe0", mender="workbook"),
    Format("json_records", "json jsonl ndjson geojson", opening=rb'\s*(\{\s*"|\[\s*[{\[])', mender="json_records"),
    Format("dump", "sql", opening=rb"(?i)\s*(--|/\*|(pragma|begin|create|set|insert|drop) )"),
    Format(
        "delimited",
        "csv tsv tab psv txt",
        opening=rb"[^\0]*[,;\t|][^\0]*[\r\n][^\0]*$|\xff\xfe|\xfe\xff",
        mender="delimited",
    ),
)
SUFFIXES = frozenset(suffix for each in FORMATS for suffix in each.suffixes.split())

_EXPORT = "export its tables as CSV or Parquet"
_OTHERS = {
    rb"SQLite format 3\0|.{8}DUCK": ("a database", "give it alone and unpacked, or restore it if it is truncated"),
    rb"PGDMP": ("a dump in pg_dump's own format", "turn it into plain SQL with pg_restore -f dump.sql"),
    rb".{4}Standard (Jet|ACE) DB": ("an Access database", _EXPORT),
    rb"\$FL[23]@": ("an SPSS file", _EXPORT),
    rb"<stata_dta>": ("a Stata file", _EXPORT),
    rb"\0{12}\xc2\xea\x81\x60": ("a SAS file", _EXPORT),
    rb"\x89HDF": ("an HDF5 file", _EXPORT),
    rb"Obj\x01|ORC[\x00-\x1f]": ("an Avro or ORC file", _EXPORT),
    rb"RD[XA][23]\n|X\n\0\0": ("an R data file", _EXPORT),
    rb"%PDF-": ("a PDF document", "get the table in it as CSV or as a workbook"),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": ("a picture", "get the table in it as CSV or as a workbook"),
    rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|.{257}ustar": ("a 7z, RAR, Zstandard or tar archive", "unpack it first"),
    rb"(?i:\s*<(\?xml|!doctype|html|table))": ("XML or HTML", "open it in a spreadsheet, and save it as .xlsx or CSV"),
    rb"version https://git-lfs": ("a Git LFS pointer", "fetch the file itself with git lfs pull"),
}
DATABASE_SUFFIXES = ("db", "db3", "sqlite", "sqlite3", "duckdb", "ddb")


def suffix_of(name: str) -> str:
    return name.rpartition(".")[2].lower() if "." in name else ""


def read(file: File, workspace: Workspace) -> list[RawTable]:
    module = importlib.import_module(f"{__name__}.{format_of(file, workspace).module}")
    tables: list[RawTable] = module.read(file, workspace)
    return tables


def format_of(file: File, workspace: Workspace) -> Format:
    with file.path.open("rb") as stream:
        head = stream.read(4096).removeprefix(b"\xef\xbb\xbf")
    if found := next((each for each in FORMATS if each.magic and re.match(each.magic, head)), None):
        return found
    for pattern, (what, remedy) in _OTHERS.items():
        if re.match(pattern, head, re.DOTALL):
            raise UnjoinError(f"{file.label} is {what}, which is not read as a data file; {remedy}")
    suffix = suffix_of(file.name)
    named = [each for each in FORMATS if not each.magic and suffix in each.suffixes.split()]
    opening = [each for each in FORMATS if each.opening and re.match(each.opening, head)]
    if suffix in DATABASE_SUFFIXES and not (opening and head.isascii()):
        raise UnjoinError(
            f"{file.label} is not a SQLite or DuckDB database, or it is encrypted or truncated; decrypt or restore it"
        )
    if named and b"\0" in head[:2] and not workspace.options.encoding:
        raise UnjoinError(f"{file.label} has zero bytes among its text; name its encoding, as in --encoding utf-16-le")
    if (
        candidates := opening[:1]
        if suffix == "txt" and opening and opening[0].module == "json_records"
        else named or opening
    ):
        return candidates[0]
    if suffix in SUFFIXES:
        raise UnjoinError(f"{file.label} does not begin as a .{suffix} file does, and may be damaged; export it again")
    raise UnjoinError(
        f"{file.label} is not a database, a workbook, or CSV, JSON, Parquet or SQL; "
        "export it as one of those, or name it *.csv if it is delimited text"
    )
