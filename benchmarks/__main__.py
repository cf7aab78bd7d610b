"""Run the benchmarks and print their tables: `python -m benchmarks [NAME[:CASE,...]]...`."""

import compileall
import importlib
import sys
from pathlib import Path


def row(result):
    ratio = result.baseline / result.ours if result.baseline is not None and result.ours else None
    verdict = ""
    if ratio is not None and result.target is not None:
        verdict = f"{result.target:.3g}, {'met' if ratio >= result.target else '**missed**'}"
    figures = [figure(value, result.unit) for value in (result.ours, result.baseline)]
    return f"| {' | '.join([result.case, *figures, figure(ratio, ''), verdict, result.note])} |"


def figure(value, unit):
    if value is None:
        return ""
    return (f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}").strip()


def main(requests):
    # As pip does on installing. A checkout has no bytecode where PYTHONDONTWRITEBYTECODE is set.
    compileall.compile_dir(Path(__file__).parents[1] / "toolkit", quiet=2)
    everything = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    for request in requests or everything:
        name, _, cases = request.partition(":")
        if name not in everything:
            sys.exit(f"no benchmark {name}; choose from {', '.join(everything)}")
        module = importlib.import_module(f"benchmarks.bench_{name}")
        print(f"\n### {name}\n\n{module.__doc__.strip()}\n")
        print("| case | unjoin | baseline | ratio | target | note |\n| --- | ---: | ---: | ---: | --- | --- |")
        for result in module.run(*filter(None, cases.split(","))):
            print(row(result), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
