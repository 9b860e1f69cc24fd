"""The exported SavedModel beside Python, from a request to PNG files.

    python benchmarks/serving.py [--model FILE] [--size PX] [--batch N]

The SavedModel runs in a graph session, as it does inside TensorFlow Serving. Each figure is the median of `--rounds`
calls, taken in turn so that both sides meet the same load.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable

from opal_keras.backend import choose_backend

choose_backend("tensorflow")

import tensorflow as tf  # noqa: E402

from opal_keras import load_model  # noqa: E402
from opal_keras.rendering import encode  # noqa: E402
from opal_keras.serving import export  # noqa: E402


def timed(calls: list[Callable[[], object]], rounds: int) -> list[tuple[float, float]]:
    """The median wall and CPU seconds of each call, after one round to warm up."""
    times: list[list[tuple[float, float]]] = [[] for _ in calls]
    for _ in range(rounds + 1):
        for call, own in zip(calls, times, strict=True):
            wall, cpu = time.perf_counter(), time.process_time()
            call()
            own.append((time.perf_counter() - wall, time.process_time() - cpu))
    return [tuple(map(statistics.median, zip(*own[1:], strict=True))) for own in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="default: the preset")
    parser.add_argument("--categories", nargs="+", help="default: the two with most training objects")
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--batch", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    model, size, batch = load_model(options.model), options.size, options.batch
    largest = sorted(model.taxonomy, key=lambda category: -category.objects)[:2]

    with tempfile.TemporaryDirectory() as folder:
        version = export(model, folder, size)
        session = tf.compat.v1.Session(graph=tf.Graph())
        signatures = tf.compat.v1.saved_model.load(session, ["serve"], str(version)).signature_def

    def serve(name: str, **inputs: object) -> dict:
        feeds = {spec.name: inputs[key] for key, spec in signatures[name].inputs.items()}
        return session.run({key: spec.name for key, spec in signatures[name].outputs.items()}, feeds)

    def measure(category: str) -> None:
        def served(count: int) -> dict:
            return serve("serving_default", category=[category] * count, parts=[""] * count, seed=range(count))

        def in_python() -> list[bytes]:
            return [encode(layout, "labels", size) for layout in model.generate(category, count=batch)]

        ours, theirs = timed([lambda: served(batch), in_python], options.rounds)
        print(
            f"{category}, {batch} objects at {size} px: SavedModel {batch / ours[0]:.0f}/s, Python "
            f"{batch / theirs[0]:.0f}/s, ratio {theirs[0] / ours[0]:.2f} (by CPU time {theirs[1] / ours[1]:.2f})"
        )
        first = model.taxonomy[category].parts[0]
        one = {**served(1), "category": [category], "seed": [0]}
        lone = {**one, "names": [[first]], "boxes": [[[-1, -1, 1, 1]]], "masks_bytes": [""]}
        calls = {
            "serving_default": lambda: served(1),
            "redraw": lambda: serve("redraw", **one),
            "add_parts": lambda: serve("add_parts", **lone, parts=model.taxonomy[category].parts[-1:]),
        }
        names = [name for name in calls if name in signatures]
        for name, (wall, cpu) in zip(names, timed([calls[name] for name in names], 5 * options.rounds), strict=True):
            print(f"  one object by {name}: {1000 * wall:.1f} ms (CPU {1000 * cpu:.1f} ms)")

    for name in options.categories or [category.name for category in largest]:
        measure(name)


if __name__ == "__main__":
    main()
