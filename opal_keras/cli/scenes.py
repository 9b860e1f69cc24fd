"""`opal scenes`."""

from pathlib import Path
from typing import Any

import click

from opal_keras.cli.options import (
    labels_option,
    model_option,
    open_model,
    out_option,
    overwrite_option,
    seed_option,
    with_progress,
)

_QUIET_COUNT = 32


def _read_sizes(context: click.Context, parameter: click.Parameter, rules: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name.strip(): float(length) for name, _, length in (rule.rpartition("=") for rule in rules)}
    except ValueError:
        raise click.BadParameter(f"write it as in person=1.3. Received: {' '.join(rules)!r}.") from None


@click.command("scenes")
@click.option("--categories", multiple=True, metavar="NAME,...", help="What the objects are.  [default: all]")
@click.option("--objects", default="2-5", metavar="N|N-M", help="How many objects a scene has.")
@click.option("--size", default="640x360", metavar="WIDTHxHEIGHT", help="The size of every scene.")
@click.option("--count", type=click.IntRange(1, 10**9), default=16, metavar="N", help="How many scenes.")
@click.option("--occlusion", default=0.4, metavar="SHARE", help="The most of an object that others hide, from 0 to 1.")
@click.option(
    "--scale",
    "sizes",
    multiple=True,
    callback=_read_sizes,
    metavar="CATEGORY=S",
    help="A category's length beside the others. Repeatable.  [default: learned, or else 1]",
)
@seed_option
@model_option
@out_option
@labels_option
@click.option("--color", "--colour", is_flag=True, help="Write the part maps as RGB too, in DIR/color/.")
@overwrite_option
def command(
    categories: tuple[str, ...],
    count: int,
    seed: int,
    model_path: Path | None,
    out: Path,
    color: bool,
    overwrite: bool,
    **options: Any,
) -> None:
    """Generate scenes of several objects, as a training set.

    Writes maps to DIR/parts/, objects/ and instances/, each scene's JSON to DIR/scenes/, labels.txt, and coco.json
    with visible and whole masks.
    """
    from opal_keras.saving.model_file import read_taxonomy
    from opal_keras.scenes import SceneFolder, Scenes
    from opal_keras.scenes.request import Request

    Request(read_taxonomy(model_path), categories or None, **options)
    folder = SceneFolder(out, color=color, overwrite=overwrite, inputs=[options["labels"]])
    scenes = Scenes(open_model(model_path), categories or None, count=count, seed=seed, **options)
    with with_progress(scenes, count, quiet=count <= _QUIET_COUNT) as counted:
        folder.write(counted)
    click.echo(f"Wrote {count:,} scene{'s' * (count != 1)} to {folder.folder}")
