"""`opal generate`."""

import os
from pathlib import Path
from typing import Any

import click

from opal_keras.cli.options import model_option, open_labels, open_model, output_options, seed_option, with_progress

_QUIET_COUNT = 256  # fewer objects are done before a progress bar could say anything


@click.command("generate")
@click.argument("category")
@click.option(
    "--parts",
    multiple=True,
    metavar="LIST",
    help="Exactly these parts, as in head,body,leg=4.  [default: the model chooses]",
)
@click.option("--where", multiple=True, metavar="NAME=VALUE", help="An attribute's value, as in pose=left. Repeatable.")
@click.option("--intact/--no-intact", default=True, help="Whether to draw an object again if it has flaws.")
@click.option("--count", type=click.IntRange(1, 10**9), default=16, metavar="N", help="How many objects.")
@seed_option
@click.option(
    "--temperature",
    type=click.FloatRange(0, 3),
    default=1.0,
    metavar="T",
    help="Below 1 is more typical, above 1 more varied.",
)
@model_option
@output_options
def command(
    category: str,
    parts: tuple[str, ...],
    where: tuple[str, ...],
    intact: bool,
    count: int,
    seed: int,
    temperature: float,
    model_path: Path | None,
    labels: Path | None,
    **output: Any,
) -> None:
    """Generate new objects of a CATEGORY.

    Writes DIR/CATEGORY/0000.png (a label map), 0000.json (its layout, for `opal edit`) and labels.txt, and a
    contact sheet at DIR/CATEGORY.png. A name that the model does not know gets the list of those it does.
    """
    from opal_keras.rendering import OutputFolder
    from opal_keras.saving.model_file import read_taxonomy

    taxonomy = read_taxonomy(model_path)
    known, conditions = taxonomy[category], ",".join(where)
    taxonomy.where(conditions)
    part_list = ",".join(parts) if parts else None
    known.request(part_list)
    folder = OutputFolder(category=known.name, labels=open_labels(labels, model_path, known), **output)

    # Whole calls run side by side, which is a quarter faster than sharing each small operation between threads.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    layouts = open_model(model_path).stream(known.name, part_list, count, seed, temperature, conditions, intact)
    with with_progress(layouts, count, quiet=count <= _QUIET_COUNT) as counted:
        folder.write(counted)
    click.echo(f"Wrote {count:,} object{'s' * (count != 1)} to {folder.folder} and a contact sheet to {folder.sheet}")
