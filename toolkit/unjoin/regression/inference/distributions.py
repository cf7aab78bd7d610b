"""Tails of the t and F distributions: SciPy's, except where the normal distribution's serve.

Importing SciPy would add a tenth to the time of a linear fit of ten million rows.
"""

import math
from statistics import NormalDist

_NEARLY_NORMAL = 1_000_000
"""Degrees of freedom past which the expansions about the normal distribution are exact to 8 digits or more."""


def t_tails(statistic: float, freedom: float) -> float:
    """The chance of a statistic at least as far from 0. Infinite freedom gives the normal distribution's."""
    if freedom < _NEARLY_NORMAL:
        from scipy.special import stdtr

        return 2 * float(stdtr(freedom, -abs(statistic)))
    square = statistic * statistic
    if freedom < math.inf:
        square = (freedom - 0.5) * math.log1p(square / freedom)
    return math.erfc(math.sqrt(square / 2))


def t_quantile(share: float, freedom: float) -> float:
    if freedom < _NEARLY_NORMAL:
        from scipy.special import stdtrit

        return float(stdtrit(freedom, share))
    normal = NormalDist().inv_cdf(share)
    return normal + (normal**3 + normal) / (4 * freedom)


def f_tail(statistic: float, slopes: int, freedom: float) -> float:
    if freedom >= _NEARLY_NORMAL and statistic * slopes > 2000 + 4 * slopes:
        return 0.0  # less than the least double
    from scipy.special import fdtrc

    return float(fdtrc(slopes, freedom, statistic))
