"""`opal edit`."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from opal_keras.cli.options import model_option, open_model, output_options, seed_option
from opal_keras.errors import OpalError

if TYPE_CHECKING:
    from opal_keras.layout import Layout
    from opal_keras.models import OpalNet
    from opal_keras.taxonomy import Category

_BoxEdits = tuple[tuple[str, tuple[float, ...]], ...]
_LAYOUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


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


def _names(layout: "Layout", *lists: str) -> list[str]:
    names = (name for text in lists for name in ([text] if text in layout.labels else text.strip(", ").split(",")))
    return [name.strip() for name in names]


@dataclass(frozen=True)
class _Edits:
    """The edits that turn one layout into one other, in the order in which they apply."""

    remove: tuple[str, ...]
    add: tuple[str, ...]
    scale: _BoxEdits
    move: _BoxEdits
    reshape: _BoxEdits
    keep: tuple[str, ...]
    follow: bool

    def __bool__(self) -> bool:
        return any((self.remove, self.add, self.scale, self.move, self.reshape, self.keep))

    def check(self, layout: "Layout", category: "Category") -> None:
        """Raise what errors can be found without the model."""
        layout.select(_names(layout, *self.remove))
        if not self.add:
            layout.select(_names(layout, *self.keep))
            self._change_boxes(layout)
            return
        category.request(_names(layout, *self.add))
        for name in _names(layout, *self.keep, *(part for part, _ in self.scale + self.move + self.reshape)):
            category.part_index(name if name in category.parts else name.partition("#")[0])

    def apply(self, model: "OpalNet", layout: "Layout", seed: int) -> "Layout":
        if self.remove:
            layout = model.remove_parts(layout, _names(layout, *self.remove))
        if self.add:
            layout = model.add_parts(layout, _names(layout, *self.add), seed=seed)
        keep = layout.select(_names(layout, *self.keep))
        if self.scale or self.move or self.reshape:
            layout = model.redraw(self._change_boxes(layout), seed=seed)
        return model.complete(layout, keep=keep, seed=seed) if keep else layout

    def _change_boxes(self, before: "Layout") -> "Layout":
        # Selecting in `before` keeps `leg#1` the same leg after it has moved past another.
        layout = before
        for part, numbers in self.scale:
            layout = layout.scale(before.select(_names(before, part)), *numbers, follow=self.follow)
        for part, numbers in self.move:
            layout = layout.move(before.select(_names(before, part)), *numbers, follow=self.follow)
        for part, (x0, y0, x1, y1) in self.reshape:
            layout = layout.reshape(before.select(_names(before, part)), (x0, y0, x1, y1), follow=self.follow)
        return layout


def _seeds(seed: int, count: int) -> Iterator[int]:
    """The seed itself, then others that do not run into the next seed's."""
    yield seed
    source = random.Random(seed)
    yield from (source.getrandbits(63) for _ in range(count - 1))


@click.command("edit")
@click.argument("path", metavar="LAYOUT.json", type=_LAYOUT_FILE)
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
@click.option("--interpolate", type=_LAYOUT_FILE, metavar="OTHER.json", help="Morph into another object, with a GIF.")
@click.option("--steps", type=click.IntRange(2, 256), default=12, metavar="N", help="The frames of --interpolate.")
@click.option(
    "--count", type=click.IntRange(1, 10_000), default=1, metavar="N", help="The results of --add, --keep or --vary."
)
@seed_option
@model_option
@output_options
def command(
    path: Path,
    mirror: bool,
    vary: float | None,
    interpolate: Path | None,
    steps: int,
    count: int,
    seed: int,
    model_path: Path | None,
    **options: Any,
) -> None:
    """Edit a saved object part by part.

    PART is a name (leg), one instance counted from the left (leg#2), or several joined by commas. Edits can be
    repeated and combined; they apply in the order listed here. With no edit, the layout is written as it is, in any
    --format and --size.
    """
    from opal_keras.layout import Layout
    from opal_keras.model_file import read_taxonomy
    from opal_keras.rendering import OutputFolder

    edits = _Edits(**{field.name: options.pop(field.name) for field in fields(_Edits)})
    if count > 1 and (interpolate or not (edits.add or edits.keep or vary is not None)):
        raise click.UsageError("--count goes with --add, --keep or --vary. For --interpolate, use --steps.")
    if vary is not None and not 0 <= vary <= 1:
        raise OpalError(f"The strength of --vary must be from 0 to 1. Received: {vary}.")
    layout = Layout.load(path).mirror() if mirror else Layout.load(path)
    other = Layout.load(interpolate) if interpolate else None
    if other and other.category != layout.category:
        raise OpalError(f"Cannot interpolate between categories: {path} is {layout.category!r}, {interpolate} is not.")
    needs_model = bool(edits or other or vary is not None)
    if needs_model:
        edits.check(layout, read_taxonomy(model_path)[layout.category])
    folder = OutputFolder(category=layout.category, inputs=(path, interpolate), **options)

    results = [layout]
    if needs_model:
        model = open_model(model_path)
        results = [edits.apply(model, layout, s) for s in _seeds(seed, count if vary is None else 1)]
        if vary is not None:
            results = model.vary(results[0], strength=vary, count=count, seed=seed)
        if other:
            results = model.interpolate(results[0], other, steps=steps)
    # A layout from other data may number its labels differently from the model, and a folder has one numbering.
    labels = tuple(dict.fromkeys(label for result in (layout, *results) for label in result.labels))
    written = folder.write(
        (replace(result, category=layout.category, labels=labels) for result in results), gif=other is not None
    )
    picture = f"an animation to {folder.gif}" if other else f"a picture to {folder.sheet}"
    click.echo(f"Wrote {written:,} object{'s' * (written != 1)} to {folder.folder} and {picture}")
