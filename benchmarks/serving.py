"""Time the exported SavedModel beside Python, from a request to PNG files, for the largest category.

    python benchmarks/serving.py [--model FILE] [--size PX]

The SavedModel runs in a graph session, as it does inside TensorFlow Serving.
"""

import tempfile
from functools import partial

import click
from timing import seconds

from opal_keras.cli.backend import choose_backend

choose_backend("tensorflow")

import tensorflow as tf  # noqa: E402

from opal_keras import load_model  # noqa: E402
from opal_keras.rendering import encode  # noqa: E402
from opal_keras.serving import export  # noqa: E402


@click.command(help=__doc__)
@click.option("--model", "path", type=click.Path(exists=True), help="Default: the preset.")
@click.option("--size", default=256)
@click.option("--count", default=128, help="Rows in a batch.")
def main(path: str | None, size: int, count: int) -> None:
    model = load_model(path)
    category = max(model.taxonomy, key=lambda each: each.objects)
    with tempfile.TemporaryDirectory() as folder:
        session = tf.compat.v1.Session(graph=tf.Graph())
        signatures = tf.compat.v1.saved_model.load(session, ["serve"], str(export(model, folder, size))).signature_def

    def serve(name: str, **inputs: object) -> dict:
        feeds = {spec.name: inputs[key] for key, spec in signatures[name].inputs.items()}
        return session.run({key: spec.name for key, spec in signatures[name].outputs.items()}, feeds)

    def served(count: int) -> dict:
        return serve("serving_default", category=[category.name] * count, parts=[""] * count, seed=range(count))

    def in_python(count: int) -> list[bytes]:
        return [encode(layout, "labels", size) for layout in model.generate(category.name, count=count)]

    one = {**served(1), "category": [category.name], "seed": [0]}
    lone = {**one, "names": [category.parts[:1]], "boxes": [[[-1, -1, 1, 1]]], "masks_bytes": [""]}
    calls = {
        "serving_default": partial(served, 1),
        "redraw": partial(serve, "redraw", **one),
        "add_parts": partial(serve, "add_parts", **lone, parts=category.parts[-1:]),
    }
    calls = {name: call for name, call in calls.items() if name in signatures}
    for name, taken in zip(calls, seconds(*calls.values(), rounds=5), strict=True):
        click.echo(f"one object by {name}: {1000 * taken:.0f} ms")
    in_python(1)
    ours, theirs = seconds(partial(served, count), partial(in_python, count))
    click.echo(f"{count} of {category.name}, {size} px: {count / ours:,.1f}/s, Python {count / theirs:,.1f}/s")


if __name__ == "__main__":
    main()
