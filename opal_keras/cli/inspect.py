"""`opal inspect`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from opal_keras.cli.options import open_model
from opal_keras.cli.sources import DataArguments, data_options
from opal_keras.errors import OpalError

if TYPE_CHECKING:
    from opal_keras.data import Dataset

_COLUMNS, _ROWS = 8, 8
_PATH = click.Path(path_type=Path)


@click.command("inspect", short_help="Show what annotations or a model hold.")
@data_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
@click.option("--out", type=_PATH, help="Write a contact sheet: FILE.png, or a folder for sheet.png.")
@click.option("--overwrite", is_flag=True, help="Replace an existing sheet.")
@click.option("--model", type=_PATH, help="List the objects that this model finds least likely.")
@click.option("--top", type=click.IntRange(1, 1000), default=10, help="How many least likely objects to list.")
def command(
    data: DataArguments, as_json: bool, out: Path | None, overwrite: bool, model: Path | None, top: int
) -> None:
    """Show the categories and parts in DATA, how many objects have each, and all that was skipped or is doubtful.

    DATA is any mix of label-map folders, COCO files and PASCAL-Part files, or else one .keras model.
    """
    from opal_keras.data.summary import describe, summarise_dataset

    if any(path.suffix.lower() == ".keras" for path in data.paths):
        if len(data.paths) > 1 or out or model or data.rename:
            raise OpalError("Inspect a model by itself. To hold data against it: opal inspect DATA --model FILE.")
        summary = _summarise_model(data)
    else:
        sheet = out and _sheet_path(out, overwrite)
        dataset = data.load(report=False)
        summary = summarise_dataset(dataset)
        if model:
            dataset, summary["least_likely"] = _least_likely(dataset, model, top)
        if sheet:
            _write_sheet(dataset if model else _spread(dataset), sheet, "Least likely first" if model else None)
    click.echo(json.dumps(summary, indent=2) if as_json else describe(summary))


def _summarise_model(data: DataArguments) -> dict[str, Any]:
    from opal_keras.data.merging import choose_categories
    from opal_keras.data.summary import summarise
    from opal_keras.saving.model_file import read_taxonomy

    taxonomy = read_taxonomy(data.paths[0])
    return summarise(taxonomy, choose_categories(data.categories, taxonomy.names))


def _sheet_path(out: Path, overwrite: bool) -> Path:
    from opal_keras.ownership import Destination
    from opal_keras.rendering.sheet import is_contact_sheet

    sheet = out if out.suffix and not out.is_dir() else out / "sheet.png"
    if sheet.suffix.lower() != ".png":
        raise OpalError(f"--out is a .png file or a folder. Received: {out}.")
    Destination(sheet.parent, is_contact_sheet, overwrite).check([sheet])
    return sheet


def _spread(dataset: "Dataset") -> "Dataset":
    """At least a row of each category, evenly spaced through it."""
    import numpy as np

    count = max(_ROWS // len(dataset.taxonomy), 1) * _COLUMNS
    members = (np.flatnonzero(dataset.table.category == index) for index in range(len(dataset.taxonomy)))
    return dataset.subset([run[0] for objects in members for run in np.array_split(objects, count) if len(run)])


def _least_likely(dataset: "Dataset", path: Path, top: int) -> tuple["Dataset", list[dict[str, Any]]]:
    from opal_keras.data.names import category_key
    from opal_keras.saving.model_file import read_taxonomy

    taxonomy = read_taxonomy(path)
    known = set(map(category_key, taxonomy.names))
    unknown = [name for name in dataset.taxonomy.names if category_key(name) not in known]
    if unknown and len(unknown) < len(dataset.taxonomy):
        click.echo(f"Not scored, because the model does not know them: {', '.join(unknown)}.", err=True)
        dataset = dataset.select([name for name in dataset.taxonomy.names if name not in unknown])
    try:
        dataset = dataset.conform(taxonomy)
    except OpalError as error:
        raise OpalError(f"{path} cannot score this data: {error}") from error
    model = open_model(path)
    if not hasattr(model, "score"):
        raise OpalError(f"{path} holds a {type(model).__name__}, which has no likelihood.")
    scores = model.score(dataset)
    worst = sorted(range(len(scores)), key=lambda i: scores[i].value)[:top]
    return dataset.subset(worst), [
        {
            "origin": dataset.origins[i],
            "category": dataset[i].category,
            "score": scores[i].value,
            "log_likelihood": scores[i].log_likelihood,
            "part": scores[i].least_likely_part,
        }
        for i in worst
    ]


def _write_sheet(shown: "Dataset", sheet: Path, title: str | None) -> None:
    from opal_keras.rendering import contact_sheet
    from opal_keras.staging import staged

    with staged(sheet) as scratch:
        contact_sheet(shown, columns=_COLUMNS, title=title).save(scratch)
    click.echo(f"Wrote {sheet}.", err=True)
