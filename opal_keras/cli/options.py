"""Options that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from opal_keras.models import OpalNet

model_option = click.option(
    "--model",
    "model_path",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A .keras file from `opal train`.  [default: the pretrained model]",
)
seed_option = click.option("--seed", default=0, metavar="S", help="The same seed gives the same result.")

_OUTPUT_OPTIONS = (
    click.option(
        "--out", type=click.Path(path_type=Path), required=True, metavar="DIR", help="The folder to write to."
    ),
    click.option("--size", type=int, default=256, metavar="PX", help="The side of every picture."),
    click.option(
        "--format",
        "formats",
        multiple=True,
        metavar="NAME",
        help="What to write besides label maps and layouts: color, instances, layers, svg or coco. "
        "Repeat it, or join names with commas.",
    ),
    click.option("--overwrite", is_flag=True, help="Replace what an earlier run wrote there, and nothing else."),
)


def output_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the arguments of `rendering.OutputFolder`: `out`, `size`, `formats` and `overwrite`."""
    for option in reversed(_OUTPUT_OPTIONS):
        function = option(function)
    return function


def open_model(path: Path | None) -> "OpalNet":
    """Start a backend and load the model that `--model` names. This is the slow step: check all else first."""
    from opal_keras.backend import choose_backend
    from opal_keras.data.cache import cache_folder

    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_folder() / "jax"))
    choose_backend()
    from opal_keras.models import load_model

    return load_model(path)
