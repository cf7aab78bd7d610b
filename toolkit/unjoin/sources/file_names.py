"""What the name of one file among many says of its rows."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from unjoin.sources.cells.dates import MONTH_NUMBERS
from unjoin.sources.raw import File
from unjoin.text.words import Words, words


def is_piece(file: File) -> bool:
    """Whether a program has named it as one share of a table."""
    return bool(re.match(r"(?i)part[-._]?\d|data_\d|[0-9a-f-]{32}", file.name)) or any("=" in f for f in file.folders)


def words_of(file: File) -> Words:
    """The words of its name and then of its folders, less those that only count files, as `2024`, `jan` and `b` do."""
    names = [*[PurePath(file.name).stem] * (not is_piece(file)), *(each for each in file.folders if "=" not in each)]
    found = (word for name in names for word in words(re.sub(r"\d+", " ", name)))
    return tuple(word for word in found if not (word.isascii() and len(word) == 1) and word not in MONTH_NUMBERS)


def topics_of(files: Sequence[File]) -> dict[str, str]:
    """By its label, each file's first word that not all of them have."""
    found = {file.label: words_of(file) for file in files}
    shared = set.intersection(*map(set, found.values()))
    return {label: next((word for word in own if word not in shared), "") for label, own in found.items()}
