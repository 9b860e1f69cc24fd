"""Time a comparison of 5,000 samples with 5,000 real objects, or check how often the intervals hold.

    python benchmarks/evaluation.py DATA [--category person] [--count 5000]
    python benchmarks/evaluation.py DATA --intervals

To reach the count, the category's objects are repeated, each time stretched at random.
"""

import resource
import time
from collections import defaultdict
from dataclasses import replace

import click
import numpy as np

import opal_keras as opal
from opal_keras import evaluation
from opal_keras.evaluation.results import markdown


def stretched(data: opal.Dataset, count: int, random: np.random.Generator) -> list[opal.Layout]:
    layouts = []
    for index in random.integers(len(data), size=count):
        layout, stretch = data[index], np.tile(random.uniform(0.6, 1, 2), 2)
        layouts.append(replace(layout, parts=[replace(part, box=part.box * stretch) for part in layout.parts]))
    return layouts


def time_comparison(data: opal.Dataset, count: int) -> None:
    random = np.random.default_rng(0)
    real, training = (opal.Dataset.from_layouts(stretched(data, count, random)) for _ in range(2))
    samples = stretched(data, count, random)
    wall, processor = time.perf_counter(), time.process_time()
    print(evaluation.compare(samples, real, training, full=True))
    print(
        f"{count:,} samples, real objects and training objects: {time.perf_counter() - wall:.1f} s "
        f"({time.process_time() - processor:.1f} s of processor time), "
        f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB"
    )


def check_intervals(data: opal.Dataset, draws: int) -> None:
    """Compare real objects with other real ones again and again, and count the intervals that hold the mean."""
    random = np.random.default_rng(0)
    training, rest = data[::4], data.subset([i for i in range(len(data)) if i % 4])
    lines = [["n", "measure", "mean", "standard deviation", "intervals that hold the mean"]]
    for count in (count for count in (20, 100, 300) if 4 * count <= len(rest)):
        found = defaultdict(list)
        for seed in range(draws):
            real, samples = map(rest.subset, random.choice(len(rest), (2, count), replace=False))
            row = evaluation.compare(samples, real, training, full=True, seed=seed)[data.taxonomy.names[0]]
            for name, estimate in row.measures.items():
                found[name].append((estimate.value, estimate.low, estimate.high))
        for name, estimates in found.items():
            values, lows, highs = np.transpose(estimates)
            held = np.mean((lows <= values.mean()) & (values.mean() <= highs))
            lines.append([str(count), name, f"{values.mean():.3f}", f"{values.std():.3f}", f"{held:.0%}"])
    print(markdown(lines))


@click.command(help=__doc__)
@click.argument("source")
@click.option("--category", default="person")
@click.option("--count", default=5000)
@click.option("--intervals", is_flag=True)
@click.option("--draws", default=60)
def main(source: str, category: str, count: int, intervals: bool, draws: int) -> None:
    data = opal.load_dataset(source, categories=category)
    if intervals:
        check_intervals(data, draws)
    else:
        time_comparison(data, count)


if __name__ == "__main__":
    main()
