"""Tails of the t and F distributions: SciPy's, except where the normal distribution's serve.

Importing SciPy would add a tenth to the time of a linear fit of ten million rows.
"""

import math
from statistics import NormalDist

_NEARLY_NORMAL = 100_000
"""Degrees of freedom past which the expansions about the normal distribution are exact to 8 digits or more."""


def t_tails(statistic: float, freedom: float) -> float:
    """The chance of a statistic at least as far from 0. Infinite freedom gives the normal distribution's."""
    if freedom < _NEARLY_NORMAL:
        from scipy.special import stdtr

        return 2 * float(stdtr(freedom, -abs(statistic)))
    normal = abs(statistic)
    if freedom < math.inf:  # Hill's transformation (1970), to its first correction
        normal = math.sqrt((freedom - 0.5) * math.log1p(statistic * statistic / freedom))
        normal += normal * (normal * normal + 3) / (48 * (freedom - 0.5) ** 2)
    return math.erfc(normal / math.sqrt(2))


def t_quantile(share: float, freedom: float) -> float:
    if freedom < _NEARLY_NORMAL:
        from scipy.special import stdtrit

        return float(stdtrit(freedom, share))
    normal = NormalDist().inv_cdf(share)
    return (
        normal
        + (normal**3 + normal) / (4 * freedom)
        + (5 * normal**5 + 16 * normal**3 + 3 * normal) / (96 * freedom**2)
    )


def f_tail(statistic: float, slopes: int, freedom: float) -> float:
    if freedom >= _NEARLY_NORMAL and statistic * slopes > 2000 + 4 * slopes:
        return 0.0  # less than the least double
    from scipy.special import fdtrc

    return float(fdtrc(slopes, freedom, statistic))
