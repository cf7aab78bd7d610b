"""The reasons to think that a column refers to a key, and the score that ranks its possible parents.

The figures were fitted on the foreign keys of the ten databases of benchmarks/bench_links.py. They only rank: `doubts`
says whether a reference is good enough to declare.
"""

from dataclasses import dataclass
from enum import Enum

LEAST_SCORE = 0.5
MOST_ABSENT = 0.49
"""Of a column's values, however few rows they have."""
FEW_ABSENT = 1 / 3
"""Of its values. Beyond that, or beyond a reason's tolerance, only a name that is just the parent's still counts."""
NO_PARENT = (0, -1, "")
"""What programs write for no reference, where they cannot write NULL."""
ROLE_STEP = 0.03
"""Off the score, for each word that the column's name has beyond the parent's: one in `original_language_id`."""
COVERAGE = 0.05
"""Added, in proportion to the parent's rows that are referred to."""
ORPHANS = 0.05
"""Off the score, where some values lack a parent."""
MANY_ORPHANS = 0.2
"""Off the score again, where more do than the reason tolerates."""
LESSER_KEY = 0.1
"""Off the score where the parent's key is not its primary one, and again where it may be unique by chance."""
BORROWED_KEY = 0.2
"""Off the rank of a parent that no name points to, and that seems to have its key from another table."""
SECOND_HAND = 0.05
"""Off the rank of a parent whose key itself refers to another."""
RIVALRY = 0.02
"""Two parents that rank this close cannot be told apart."""


@dataclass(frozen=True)
class _Terms:
    score: float
    wording: str
    tolerance: float = 0
    """The share of orphans that would not refute it."""
    least_coverage: float = 0


class Reason(Enum):
    """The strongest first."""

    NAMES_PARENT = _Terms(0.95, "the names match", tolerance=0.1)
    """`customer_id`, for `customers.id` or `customers.customer_id`."""
    NAMES_OWN_PARENT = _Terms(0.94, "the names match", tolerance=0.1)
    """`status_id` in `orders`, for `order_statuses`."""
    NAMES_EVERY_COLUMN = _Terms(0.9, "the names match", tolerance=0.02)
    """Of a composite key."""
    NAMES_PARENT_LOOSELY = _Terms(0.89, "the names match", tolerance=0.1)
    """`element_id`, for `elements.atomic_number`."""
    NAMES_TABLE = _Terms(0.85, "the names match", tolerance=0.1)
    """`country`, for `countries.code`."""
    NAMES_KEY = _Terms(0.8, "the names match", tolerance=0.1)
    """`emp_no`, for `employees.emp_no`."""
    NAMES_SUPERIOR = _Terms(0.8, "the rows form a hierarchy")
    """`reports_to`, for its own table's key."""
    REPEATS_REFERENCES = _Terms(0.78, "in each row it is one of the other references")
    """`winner_id`, beside `home_team_id` and `away_team_id`."""
    NAMES_END_OF_TABLE = _Terms(0.75, "the names match", tolerance=0.1)
    """`user_id`, for `auth_user.id`."""
    SHORTENS_TABLE = _Terms(0.7, "the names are alike")
    """`lang_code`, for `languages.id`."""
    CONTAINS_TABLE = _Terms(0.66, "the names are alike")
    """`startstationsnummer`, for `station.id`."""
    RARE_VALUES = _Terms(0.65, "such values do not match by accident", least_coverage=0.01)
    HINTS_AT_TABLE = _Terms(0.6, "the names are alike", least_coverage=0.9)
    """`ship_via`, for `shippers.id`."""
    ROLE = _Terms(0.6, "it names a person's role")
    HIERARCHY = _Terms(0.55, "the rows form a hierarchy")
    SPAN = _Terms(0.55, "the values span the key's range")


def is_just_the_name(reason: Reason, steps: int) -> bool:
    """Whether a column has its parent's name and no other word, which is worth a note despite many orphans."""
    return not steps and reason in (Reason.NAMES_PARENT, Reason.NAMES_OWN_PARENT)
