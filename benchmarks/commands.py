"""Time the commands, each in a fresh process with empty caches, beside importing Keras.

    KERAS_BACKEND=jax python benchmarks/commands.py DATA [--model FILE] [--count 1000] [--only generate]

Without --model it is the preset. The commands that write many files run at two counts: their rate is that between the
two, which leaves out starting up, and their memory should be the same at both.
"""

import tempfile
from functools import partial
from pathlib import Path

import click
import numpy as np
from PIL import Image
from timing import Finished, python

from opal_keras import load_dataset
from opal_keras.saving.model_file import model_path

FEW = 16


def opal(folder: Path, *arguments: object) -> Finished:
    return python("-m", "opal_keras", *arguments, OPAL_CACHE=tempfile.mkdtemp(dir=folder))


def write_masks(objects: list, count: int, folder: Path) -> Path:
    folder.mkdir()
    for number in range(count):
        Image.fromarray(np.pad(objects[number % len(objects)].label_map(256) > 0, 8)).save(folder / f"{number}.png")
    return folder


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--model", type=click.Path(exists=True, path_type=Path))
@click.option("--count", default=1000, help="Objects to generate and to segment. Scenes are a quarter as many.")
@click.option("--only", multiple=True, metavar="COMMAND")
def main(data: Path, model: Path | None, count: int, only: tuple[str, ...]) -> None:
    objects = load_dataset(data)
    category, chosen = max(objects.taxonomy, key=lambda each: each.objects).name, ("--model", model_path(model))
    layouts = list(objects.select([category])[:100])
    click.echo(f"import keras: {python('-c', 'import keras')}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run, masks = partial(opal, folder), partial(write_masks, layouts)
        layouts[0].save(folder / "object.json")
        # A briefly trained model would draw every object eight times.
        draws, kinds = ("--no-intact",) * bool(model), category if model else "horse,person,car"
        many = {
            "generate": (count, lambda n: (category, "--size", 128, "--count", n, *draws)),
            "segment": (count, lambda n: (masks(n, folder / f"masks{n}"), "--category", category)),
            "scenes": (count // 4, lambda n: ("--categories", kinds, "--count", n)),
        }
        once = {
            "--help": (),
            "inspect": (data,),
            "edit": (folder / "object.json", "--vary", 0.3, *chosen, "--out", folder / "edited"),
            "export": (*chosen, "--out", folder / "served"),
            "evaluate": (data, "--split", "validation", *chosen, "--out", folder / "report"),
            "train": (data, "--epochs", 1, "--out", folder / "model.keras"),
            "tune": (data, "--trials", 1, "--epochs", 1, "--config", "tiny", "--out", folder / "search"),
        }
        for name in only or (*many, *once):
            if name in once:
                click.echo(f"opal {name}: {run(name, *once[name])}")
                continue
            most, options = many[name]
            few, all_ = (run(name, *options(n), *chosen, "--out", folder / f"{name}{n}") for n in (FEW, most))
            rate = (most - FEW) / (all_.seconds - few.seconds)
            click.echo(f"opal {name}: {FEW} in {few}; {most} in {all_}; {rate:,.1f} a second")


if __name__ == "__main__":
    main()
