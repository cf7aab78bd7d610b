"""A model of 10 features fitted to 10M rows, against fetching the rows into pandas and fitting with scikit-learn.

Both sides are whole processes, imports included, and the best of up to three runs. unjoin runs `regress fit`, which
also gives standard errors, p-values and, for a logistic model, the confusion matrix and AUC; the baseline gives only
coefficients. The baseline's solver is whichever is fastest in this run on the first million rows, at its default
tolerance, and its frame is not copied again. Memory is each process's peak resident size. The features are
independent and of one scale, which suits scikit-learn's iterative solvers best.
"""

import subprocess
import sys
from functools import cache

from benchmarks.harness import Result, process, unjoin
from benchmarks.inputs import from_query

ROWS = 10_000_000
FEATURES = [f"x{i}" for i in range(10)]
TARGETS = {"linear": "amount", "logistic": "outcome"}
SPEED_UPS = {"linear": 4, "logistic": 2}
SOLVERS = {
    "linear": ["LinearRegression(copy_X=False)"]
    + [f"Ridge(0, solver='{solver}', copy_X=False)" for solver in ("cholesky", "lsqr", "sparse_cg")],
    "logistic": [
        f"LogisticRegression(C=float('inf'), solver='{solver}')" for solver in ("lbfgs", "newton-cholesky", "newton-cg")
    ],
}

_FETCH = {
    "duckdb": "import duckdb\nframe = duckdb.connect({path!r}, read_only=True).execute({query!r}).df()",
    "sqlite": "import pandas, sqlite3\nframe = pandas.read_sql({query!r}, sqlite3.connect({path!r}))",
}
_LOAD = "from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge\n{fetch}\ny = frame.pop({y!r})\n"
_RACE = """
import time
def seconds(solver):
    rows, start = frame.copy(), time.perf_counter()
    eval(solver).fit(rows, y)
    return time.perf_counter() - start
print(min({solvers}, key=lambda solver: min(seconds(solver), seconds(solver))))
"""


def database(engine, rows):
    def uniform(seed):
        return f"(hash(i * 16 + {seed}) / 2 ** 64)"

    features = ", ".join(f"4 * {uniform(seed)} - 2 AS {name}" for seed, name in enumerate(FEATURES))
    score = " + ".join(f"{(i - 4.5) / 6:.3f} * {name}" for i, name in enumerate(FEATURES))
    query = (
        f"SELECT {features}, 3 + {score} + {uniform(10)} AS amount, "
        f"({uniform(11)} < 1 / (1 + exp(-0.3 - ({score}))))::INTEGER AS outcome FROM range({rows}) AS t(i)"
    )
    return from_query(f"regression-{rows}", engine, "points", query)


def loading(engine, path, kind, clause=""):
    query = f"SELECT {', '.join(FEATURES)}, {TARGETS[kind]} FROM points {clause}"
    return _LOAD.format(fetch=_FETCH[engine].format(path=str(path), query=query), y=TARGETS[kind])


@cache
def fastest_solver(kind, rows):
    script = loading("duckdb", database("duckdb", rows), kind, "LIMIT 1000000") + _RACE.format(solvers=SOLVERS[kind])
    return subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.strip()


def best(action):
    runs = []
    while len(runs) < 3 and sum(seconds for seconds, _ in runs) < 8:
        runs.append(action())
    return min(runs)


def compare(engine, kind, rows):
    path, solver = database(engine, rows), fastest_solver(kind, rows)
    options = ["--target", TARGETS[kind], *(f"--feature={name}" for name in FEATURES)]
    options += ["--logistic"] if kind == "logistic" else []
    ours = best(lambda: unjoin("regress", "fit", path, "points", *options))
    theirs = best(lambda: process(sys.executable, "-c", f"{loading(engine, path, kind)}{solver}.fit(frame, y)"))
    case, has_target = f"{kind}, {engine}, {rows:,} rows", engine == "duckdb"
    yield Result(f"{case}: time", ours[0], theirs[0], SPEED_UPS[kind] if has_target else None, note=solver)
    yield Result(f"{case}: memory", ours[1], theirs[1], 10 if has_target else None, unit="MB")


def run(*cases):
    """A case is an engine, a kind of model or a number of rows."""
    rows = next((int(case) for case in cases if case.isdecimal()), ROWS)
    for engine in [name for name in _FETCH if name in cases] or _FETCH:
        for kind in [name for name in TARGETS if name in cases] or TARGETS:
            yield from compare(engine, kind, rows)
