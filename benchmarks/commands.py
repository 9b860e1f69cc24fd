"""Time the commands, each in a fresh process, beside importing Keras and beside generating in memory.

    KERAS_BACKEND=jax python benchmarks/commands.py DATA [--model FILE] [--count 100000] [--size 128] [--tune]

Without --model it is the preset, and then the commands that only read DATA are left out. A first run has empty caches.
"""

import shutil
import tempfile
from pathlib import Path

import click
from timing import Finished, python, seconds

from opal_keras.cli.options import open_model
from opal_keras.saving.model_file import model_path, read_taxonomy

REPEAT_BELOW = 15  # seconds


def time_small(data: Path, model: Path | None, category: str, tune: bool, folder: Path) -> None:
    """Where starting up is most of it."""
    chosen, out = ("--model", model_path(model)), ("--out", folder / "out", "--overwrite")
    commands = {
        "--help": (),
        "generate": (category, "--count", 16, *chosen, "--out", folder, "--overwrite"),
        "edit": (folder / category / "0000.json", "--vary", 0.3, *chosen, *out),
        "export": (*chosen, "--out", folder / "served"),
        "evaluate": (data, "--split", "validation", *chosen, *out),
    }
    if model:
        commands |= {
            "inspect": (data,),
            "train": (data, "--epochs", 1, "--out", folder / "model.keras", "--overwrite"),
        }
    if tune:
        commands["tune"] = data, "--trials", 1, "--epochs", 1, "--out", folder / "search"
    programs = {"import keras": ("-c", "import keras")}
    programs |= {f"opal {name}": ("-m", "opal_keras", name, *rest) for name, rest in commands.items()}
    for name, arguments in programs.items():
        first = python(*arguments, OPAL_CACHE=folder / "cache")
        again = first.seconds < REPEAT_BELOW and python(*arguments, OPAL_CACHE=folder / "cache")
        click.echo(f"{name}: {first}" + (f"; again {again}" if again else ""))


def time_streaming(model: Path | None, category: str, count: int, size: int, folder: Path) -> None:
    """`opal generate` at two counts, start-up included, against label maps that are made and dropped."""

    def command(count: int) -> Finished:
        options = "--model", model_path(model), "--size", size, "--count", count, "--out", folder / "many"
        finished = python("-m", "opal_keras", "generate", category, *options, OPAL_CACHE=folder / "cache")
        shutil.rmtree(folder / "many")
        return finished

    runs = {own: command(own) for own in (count // 10, count)}
    generator = open_model(model)
    generator.generate(category)

    def paint() -> None:
        for layout in generator.stream(category, count=count // 10):
            layout.label_map(size)

    in_memory = count // 10 / seconds(paint)[0]
    click.echo(f"{category} at {size} pixels, in memory: {in_memory:,.0f} objects/s")
    for own, run in runs.items():
        rate = own / run.seconds
        click.echo(f"opal generate --count {own}: {run}, {rate:,.0f} objects/s, {rate / in_memory:.0%} of that")


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--model", type=click.Path(exists=True, path_type=Path))
@click.option("--count", default=100_000)
@click.option("--size", default=128)
@click.option("--tune", is_flag=True, help="Also time a search of one trial, which takes minutes.")
def main(data: Path, model: Path | None, count: int, size: int, tune: bool) -> None:
    category = max(read_taxonomy(model), key=lambda each: each.objects).name
    with tempfile.TemporaryDirectory() as folder:
        time_small(data, model, category, tune, Path(folder))
        time_streaming(model, category, count, size, Path(folder))


if __name__ == "__main__":
    main()
