"""Options that several commands share."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from opal_keras.layout import Layout
    from opal_keras.models import OpalNet
    from opal_keras.rendering import Labelling
    from opal_keras.taxonomy import Category

model_option = click.option(
    "--model",
    "model_path",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A .keras file from `opal train`.  [default: the pretrained model]",
)
seed_option = click.option("--seed", default=0, metavar="S", help="The same seed gives the same result.")
out_option = click.option(
    "--out", type=click.Path(path_type=Path), required=True, metavar="DIR", help="The folder to write to."
)
labels_option = click.option(
    "--labels",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help='Your own ids and colours, as JSON such as {"head": {"id": 1, "color": "#ff0000"}, "*": 2}.',
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace what an earlier run wrote there, and nothing else."
)

_OUTPUT_OPTIONS = (
    out_option,
    click.option("--size", default="256", metavar="PX|WIDTHxHEIGHT", help="The size of every picture."),
    labels_option,
    click.option(
        "--format",
        "formats",
        multiple=True,
        metavar="NAME",
        help="What to write besides label maps and layouts: color, instances, layers, svg or coco. "
        "Repeat it, or join names with commas.",
    ),
    overwrite_option,
)


def output_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options of `OutputFolder`: `out`, `size`, `formats`, `overwrite`, and the path of `labels`."""
    for option in reversed(_OUTPUT_OPTIONS):
        function = option(function)
    return function


def open_labels(path: Path | None, model_path: Path | None, like: "Layout | Category") -> "Labelling | None":
    """Read the file that `--labels` names. It may use all of the model's names, and must cover the parts of `like`."""
    from opal_keras.data.names import category_key
    from opal_keras.layout import Layout
    from opal_keras.rendering.labelling import Labelling, vocabulary_of
    from opal_keras.saving.model_file import read_taxonomy

    if path is None:
        return None
    name, parts = (like.category, like.labels) if isinstance(like, Layout) else (like.name, like.parts)
    known = vocabulary_of(read_taxonomy(model_path))
    added = [part for other in known if category_key(other) == category_key(name) for part in known[other]]
    labels = Labelling.load(path, known | {name: (*parts, *added)})
    labels.values(name, parts)
    return labels


@contextmanager
def with_progress(items: Iterable[Any], count: int, quiet: bool) -> Iterator[Iterable[Any]]:
    """Yield the items, which a bar on standard error counts as they are used."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = "Generating", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(elapsed_when_finished=True)
    with Progress(*columns, console=Console(stderr=True, quiet=quiet), refresh_per_second=4, disable=quiet) as bar:
        yield bar.track(items, count)


def open_model(path: Path | None) -> "OpalNet":
    """Start a backend and load the model that `--model` names. This is the slow step: check all else first."""
    from opal_keras.cli.backend import choose_backend
    from opal_keras.data.cache import cache_folder

    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_folder() / "jax"))
    choose_backend()
    from opal_keras.models import load_model

    return load_model(path)
