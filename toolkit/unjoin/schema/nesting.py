"""How a table below first normal form holds several values in a row. Discovery finds these, and changes undo them.

They hold names and punctuation, and never a value of the data, since migration files are written from them.
"""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum, auto

from unjoin.schema.types import DataType
from unjoin.theory.dependencies import Columns

BRACKETED = "[([](?:[^][()]|[([](?:[^][()]|[([][^][()]*[])]?)*[])]?)*[])]?"
"""A pattern for brackets, up to three deep, and what is in them. One that is not closed runs to the end."""


class Scalar(StrEnum):
    """A value inside a text."""

    TEXT = auto()
    INTEGER = auto()
    NUMBER = auto()
    BOOLEAN = auto()
    JSON = auto()
    """Anything too irregular to take apart, which stays JSON."""


@dataclass(frozen=True)
class Number:
    """A number in JSON that is not written as `Scalar.NUMBER` is, with the shortest digits and `20.0` for twenty."""

    places: int | None = None
    """The digits that always follow its point, as in `19.90`. None for the shortest, with `20` for twenty."""


@dataclass(frozen=True)
class Member:
    name: str
    shape: "Shape"
    is_omitted: bool = False
    """Where it has no value it is usually left out, and not written as null."""


@dataclass(frozen=True)
class Record:
    """A JSON object or a struct."""

    members: tuple[Member, ...]
    """In their usual order."""


@dataclass(frozen=True)
class Keys:
    """Those of a map, which are data and not names."""

    noun: str = ""
    """What they are, such as `date` or `locale`, if their form shows it."""


@dataclass(frozen=True)
class Items:
    """A list or an array, or a map, whose items each have a key."""

    item: "Shape"
    is_null_if_empty: bool = False
    """One with no items is usually NULL, and not empty."""
    keys: Keys | None = None

    @property
    def brackets(self) -> tuple[str, str]:
        """In JSON."""
        return ("{", "}") if self.keys else ("[", "]")


Shape = Scalar | Number | DataType | Record | Items
"""The leaves are `DataType`s in an engine's own arrays and structs, and `Scalar`s in text."""


@dataclass(frozen=True)
class Delimited:
    """The usual spelling of a list: `a, b` is (",", ", "), and `['a', 'b']` is (",", ", ", "[", "]", "'")."""

    separator: str
    joiner: str
    opening: str = ""
    closing: str = ""
    quote: str = ""
    spares_brackets: bool = False
    """A separator inside brackets is part of its item, as in `Ads (TV, radio)`."""
    spares_phrases: bool = False
    """So is one before a small letter, as in `Friends, family or colleagues`."""
    spares_quotes: bool = False
    """So is one inside double quotes, as in `"Lee, Ann" <ann@example.org>`. An open quote runs to the end."""

    @property
    def pattern(self) -> str | None:
        """For an item and the separator after it, if some do not cut. Python and the engines read it alike."""
        spared = [BRACKETED] * self.spares_brackets + [f"[{self.separator}] *[a-z]"] * self.spares_phrases
        plain, unclosed = f"[^{self.separator}]", ""
        if self.spares_quotes:  # PostgreSQL takes the longest match, so no quote may pass for a plain character
            spared, plain, unclosed = [*spared, '"[^"]*"'], f'[^{self.separator}"]', '(?:"[^"]*)?'
        return f"((?:{'|'.join(spared)}|{plain})*{unclosed})[{self.separator}]" if spared else None


@dataclass(frozen=True)
class Json:
    """The usual spelling of JSON."""

    comma: str = ","
    colon: str = ":"
    is_ascii: bool = False
    """Other characters are escaped, as Python writes them by default."""


@dataclass(frozen=True)
class Nested:
    """A column whose cells hold lists or objects."""

    column: str
    shape: Record | Items
    spelling: Delimited | Json | None
    """None for the engine's own arrays and structs."""


@dataclass(frozen=True)
class Nest:
    """One nested column, or several lists of scalars whose items pair up by position."""

    parts: tuple[Nested, ...]

    @property
    def columns(self) -> Columns:
        return tuple(part.column for part in self.parts)


Label = int | str | date


@dataclass(frozen=True)
class Slot:
    label: Label
    """Its number, year or month, as the columns' names give it. Those of a group have one type."""
    columns: tuple[str | None, ...]
    """One for each of the group's fields. None where this slot lacks the field."""


@dataclass(frozen=True)
class RepeatingGroup:
    """Columns that repeat, as `phone1, phone_type1, phone2, phone_type2` or `1960 ... 2023` do."""

    label: str
    """The name for the column that tells the slots apart: `position`, `year` or `month`."""
    fields: Columns
    """The names for what a slot holds, such as `phone` and `phone_type`, or `value`."""
    slots: tuple[Slot, ...]
    is_blank_if_empty: bool = False
    """The text columns of an empty slot usually hold the empty text, and not NULL."""

    @property
    def is_dated(self) -> bool:
        return isinstance(self.slots[0].label, date)

    @property
    def columns(self) -> Columns:
        return tuple(name for slot in self.slots for name in slot.columns if name is not None)
