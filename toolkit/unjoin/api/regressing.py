"""regress."""

from unjoin.api.base import Verbs


class Regressing(Verbs):
    pass
