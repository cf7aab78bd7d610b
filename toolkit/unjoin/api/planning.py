"""plan."""

from unjoin.api.base import Verbs


class Planning(Verbs):
    pass
