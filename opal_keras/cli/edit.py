"""`opal edit`."""

import os
import random
from collections.abc import Iterator
from dataclasses import fields, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from opal_keras.cli.edits import Edits
from opal_keras.cli.options import model_option, open_labels, open_model, output_options, seed_option
from opal_keras.errors import OpalError

if TYPE_CHECKING:
    from opal_keras.layout import Layout

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class _PartNumbers(click.ParamType):
    """`PART=1,2`, with as many numbers as one of `counts`."""

    name = "edit"

    def __init__(self, example: str, *counts: int) -> None:
        self.example, self.counts = example, counts

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        part, _, text = value.rpartition("=")
        try:
            numbers = tuple(map(float, text.split(",")))
        except ValueError:
            numbers = ()
        if not part.strip() or len(numbers) not in self.counts:
            self.fail(f"write it as in {self.example}. Received: {value!r}.", param, ctx)
        return part.strip(), numbers


@click.command("edit")
@click.argument("path", metavar="LAYOUT.json|MAP.png|FOLDER", type=click.Path(exists=True, path_type=Path))
@click.option("--category", metavar="NAME", help="The object's category.  [default: a layout's own, or a map's folder]")
@click.option("--mirror", is_flag=True, help="Flip the object, and swap its left and right names.")
@click.option("--remove", multiple=True, metavar="PART", help="Take a part away.")
@click.option("--add", multiple=True, metavar="PART", help="Add a part. Every other box stays.")
@click.option(
    "--scale",
    multiple=True,
    type=_PartNumbers("head=2 or head=2,1.5", 1, 2),
    metavar="PART=S[,SY]",
    help="Grow a part about its joint.",
)
@click.option(
    "--move",
    multiple=True,
    type=_PartNumbers("head=0.1,-0.2", 2),
    metavar="PART=DX,DY",
    help="Move a part right and down. The object spans -1 to 1.",
)
@click.option(
    "--reshape",
    multiple=True,
    type=_PartNumbers("head=-1,-1,-0.4,-0.2", 4),
    metavar="PART=X0,Y0,X1,Y1",
    help="Give a part a new box.",
)
@click.option(
    "--follow/--no-follow", default=True, help="Whether what hangs on an edited part, or lies in it, goes along."
)
@click.option("--keep", "--complete", multiple=True, metavar="PART", help="Keep these parts and draw the rest anew.")
@click.option("--vary", type=float, metavar="STRENGTH", help="Draw similar objects, from 0 (the same) to 1.")
@click.option("--interpolate", type=_FILE, metavar="OTHER", help="Morph into another object, with a GIF.")
@click.option("--steps", type=click.IntRange(2, 256), default=12, metavar="N", help="The frames of --interpolate.")
@click.option(
    "--count", type=click.IntRange(1, 10_000), default=1, metavar="N", help="The results of --add, --keep or --vary."
)
@seed_option
@model_option
@output_options
def command(
    path: Path,
    category: str | None,
    mirror: bool,
    interpolate: Path | None,
    steps: int,
    seed: int,
    model_path: Path | None,
    **options: Any,
) -> None:
    """Edit a saved object, a label map, or every label map in a folder, part by part.

    PART is a name (leg), one instance counted from the left (leg#2), or several joined by commas. Edits can be
    repeated and combined; they apply in the order listed here.

    A label map is written with its own name, size, values and palette. With --size or --format, it is written as a
    saved object is: centred, and with no edit if you name none. --labels changes its values and palette alone.
    """
    from opal_keras.data.annotations import naming
    from opal_keras.data.readers.label_maps import PICTURES
    from opal_keras.layout import Layout
    from opal_keras.rendering.map_folder import numbered
    from opal_keras.saving.model_file import read_taxonomy

    edits = Edits(**{field.name: options.pop(field.name) for field in fields(Edits)})
    if edits.count > 1 and (interpolate or not (edits.add or edits.keep or edits.vary is not None)):
        raise click.UsageError("--count goes with --add, --keep or --vary. For --interpolate, use --steps.")
    if interpolate and path.is_dir():
        raise click.UsageError("--interpolate takes one object, not a folder.")
    if edits.vary is not None and not 0 <= edits.vary <= 1:
        raise OpalError(f"The strength of --vary must be from 0 to 1. Received: {edits.vary}.")
    files, taxonomy, model = (
        _files(path),
        cache(lambda: read_taxonomy(model_path)),
        cache(lambda: open_model(model_path)),
    )

    def read(file: Path, flip: bool = mirror) -> "Layout":
        is_map = file.suffix.lower() in PICTURES
        layout = Layout.from_label_map(file, None, category, taxonomy()) if is_map else Layout.load(file)
        layout = replace(layout, category=category or layout.category)
        return layout.mirror() if flip else layout

    first, other = read(files[0]), read(interpolate, flip=False) if interpolate else None
    if other and other.category != first.category:
        raise OpalError(f"Cannot interpolate between categories: {path} is {first.category!r}, {interpolate} is not.")
    if (edits or other) and files[0].suffix.lower() in PICTURES and not category:
        with naming(f"{path}: Without --category, the folder's name is the category"):
            taxonomy().index(first.category)
    for file in files:
        layout = read(file)
        if edits or other:
            with naming(file):
                edits.check(layout, taxonomy()[layout.category])

    def named_results() -> Iterator[tuple[str, "Layout"]]:
        for file in files:
            results = [layout := read(file)]
            if edits:
                own_seed = random.Random(os.fsencode(f"{seed}/{file.name}")).getrandbits(63) if path.is_dir() else seed
                results = edits.results(model(), layout, own_seed)
            if other:
                results = model().interpolate(results[0], other, steps=steps)
            # A folder has one numbering, and an added part may bring a label.
            labels = tuple(dict.fromkeys(label for result in (layout, *results) for label in result.labels))
            for number, result in enumerate(results):
                stem = numbered(file.stem, number) if len(results) > 1 else file.stem
                yield stem, replace(result, labels=labels, source_map=layout.source_map)

    options["labels"] = open_labels(options["labels"], model_path, first)
    _write(first, named_results(), gif=other is not None, inputs=(*files, interpolate), **options)


def _files(path: Path) -> list[Path]:
    from opal_keras.data.readers.discovery import discover
    from opal_keras.data.readers.label_maps import PICTURES

    if not path.is_dir():
        return [path]
    sources = discover([path])[0]
    if len(sources) > 1 or not sources[0].category:
        raise OpalError(f"{path}: Name the folder of one category's label maps. This holds {sources[0].path}.")
    return [file for file in sources[0].files if file.suffix.lower() in PICTURES]


def _write(first: "Layout", named: Iterator[tuple[str, "Layout"]], gif: bool, **options: Any) -> None:
    from opal_keras.rendering import OutputFolder
    from opal_keras.rendering.map_folder import MapFolder

    placing = {name: options.pop(name) for name in ("out", "labels", "overwrite", "inputs")}
    given = {click.get_current_context().get_parameter_source(name) for name in options} - {ParameterSource.DEFAULT}
    folder: MapFolder | OutputFolder
    if first.source_map and not given:
        folder = MapFolder(category=first.category, legend=first.source_map.legend, **placing)
        written = folder.write(named, gif=gif)
    else:
        folder = OutputFolder(category=first.category, **placing, **options)
        written = folder.write((replace(layout, source_map=None) for _, layout in named), gif=gif)
    picture = f"an animation to {folder.gif}" if gif else f"a picture to {folder.sheet}"
    click.echo(f"Wrote {written:,} object{'s' * (written != 1)} to {folder.folder} and {picture}")
