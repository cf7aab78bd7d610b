"""Dependency theory, with no database and no I/O.

>>> address = Scheme.of("street, city, zip", ["street, city -> zip", "zip -> city"])
>>> normal_form(address).value, implies(address, "key(street, zip)")
('3nf', True)
"""

from unjoin.theory.analysis import Analysis, analyze
from unjoin.theory.chase import implies, is_lossless, preserves
from unjoin.theory.dependencies import FD, JD, MVD, Dependency, Key
from unjoin.theory.forms import Form, follows_from_keys, keys, normal_form, projection, violations
from unjoin.theory.inference import closure, dependency_basis, minimal_cover
from unjoin.theory.requests import Request
from unjoin.theory.scheme import Scheme
from unjoin.theory.syntax import parse

__all__ = [
    "FD",
    "JD",
    "MVD",
    "Analysis",
    "Dependency",
    "Form",
    "Key",
    "Request",
    "Scheme",
    "analyze",
    "closure",
    "dependency_basis",
    "follows_from_keys",
    "implies",
    "is_lossless",
    "keys",
    "minimal_cover",
    "normal_form",
    "parse",
    "preserves",
    "projection",
    "violations",
]
