"""How a column of text writes its numbers, dates or flags, exactly enough to write each of them again."""

import re
from dataclasses import dataclass
from decimal import Decimal

from unjoin.schema.types import Family

MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
WIDTHS = {"%Y": 4, "%m": 2, "%b": 3, "%d": 2, "%H": 2, "%M": 2, "%S": 2, "%g": 3, "%f": 6}
"""The fields of a template, as strftime has them. `%g` is milliseconds, and `%-d` has no leading zero."""
FRACTIONS = ("%f", "%g")
NO_FRACTION = ".000000"


@dataclass(frozen=True)
class Numeral:
    places: int | None = 0
    """After the decimal mark. None for a float, which is written as shortly as it can be."""
    fewest: int = 0
    """The places that are kept where the last are zeros: 0, 1 or all."""
    mark: str = "."
    group: str = ""
    """What stands between thousands."""
    positive: tuple[str, str] = ("", "")
    """What stands before the digits, and after them."""
    negative: tuple[str, str] = ("-", "")

    @property
    def unit(self) -> str:
        return "".join(self.positive).strip()

    @property
    def scale(self) -> int:
        """The places of the value, which for a percentage is a fraction."""
        return (self.places or 0) + 2 * (self.unit == "%")

    @property
    def family(self) -> Family:
        return Family.FLOAT if self.places is None else Family.DECIMAL if self.scale else Family.INTEGER

    def written(self, amount: Decimal) -> str:
        """
        >>> Numeral(2, 2, ",", ".", ("", " €"), ("-", " €")).written(Decimal("-1200.5"))
        '-1.200,50 €'
        """
        digits = repr(float(abs(amount))) if self.places is None else f"{abs(amount):,.{self.places}f}"
        whole, _, fraction = digits.partition(".")
        fraction = fraction.rstrip("0").ljust(self.fewest, "0")
        before, after = self.negative if amount < 0 else self.positive
        return f"{before}{whole.replace(',', self.group)}{self.mark * bool(fraction)}{fraction}{after}"


@dataclass(frozen=True)
class Moment:
    family: Family
    """DATE, TIME or TIMESTAMP."""
    template: str
    others: tuple[str, ...] = ()
    """Templates that are read too, though a cell in one is not written so again."""
    omits_zero_fraction: bool = False
    """Where the new value is ISO text, a whole second has no fraction, as Django looks for it."""

    @property
    def fraction(self) -> str:
        """The template's field for parts of a second, if it has one."""
        return next((field for field in FRACTIONS if field in pieces(self.template)), "")

    @property
    def is_in_utc(self) -> bool:
        return bool(re.search(r"(Z|UTC|GMT|\+00:?(00)?)$", self.template))


@dataclass(frozen=True)
class Flag:
    true: str
    false: str
    family = Family.BOOLEAN


Spelt = Numeral | Moment | Flag


def pieces(template: str) -> list[str]:
    """
    >>> pieces("%-d/%m %Y")
    ['%-d', '/', '%m', ' ', '%Y']
    """
    return re.findall(r"%-?\w|[^%]+", template)
