"""What the keys of a map stand for."""

from collections.abc import Iterable

from unjoin.discovery.nested.cells import evenly
from unjoin.discovery.nested.series import series_among
from unjoin.schema.nesting import Keys
from unjoin.text.members import kind_of_code

_GLANCE = 100


def keys_like(seen: Iterable[str]) -> Keys:
    """
    >>> keys_like(["2024-01-31", "2024-02-01"]).noun, keys_like(["Ann", "Bo"]).noun
    ('date', '')
    """
    keys = evenly(sorted(set(seen)), _GLANCE)
    bare = (each for each in series_among(keys) if each.is_period and not each.field)
    return Keys(next((each.kind for each in bare if len(each.columns) == len(keys)), kind_of_code(keys)))
