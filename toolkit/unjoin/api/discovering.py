"""discover."""

from unjoin.api.base import Verbs


class Discovering(Verbs):
    pass
