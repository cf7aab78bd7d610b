"""apply and revert."""

from unjoin.api.base import Verbs


class Migrating(Verbs):
    pass
