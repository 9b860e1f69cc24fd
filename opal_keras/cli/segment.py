"""`opal segment`."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from opal_keras.cli.options import (
    labels_option,
    model_option,
    open_labels,
    open_model,
    out_option,
    overwrite_option,
    seed_option,
    with_progress,
)
from opal_keras.errors import OpalError

if TYPE_CHECKING:
    from opal_keras.data.readers.silhouettes import Silhouette
    from opal_keras.taxonomy import Taxonomy

_QUIET_COUNT = 64


@click.command("segment")
@click.argument("path", metavar="FOLDER|MASK.png|COCO.json", type=click.Path(exists=True, path_type=Path))
@click.option("--category", metavar="NAME", help="What the masks show.  [default: COCO's names, or the folder's]")
@click.option(
    "--count", type=click.IntRange(1, 10_000), default=1, metavar="N", help="Results for each mask, likeliest first."
)
@seed_option
@model_option
@out_option
@labels_option
@overwrite_option
def command(
    path: Path,
    category: str | None,
    count: int,
    seed: int,
    model_path: Path | None,
    out: Path,
    labels: Path | None,
    overwrite: bool,
) -> None:
    """Divide binary masks into parts.

    Writes DIR/CATEGORY/NAME.png, a label map with the mask's own size and outline, and NAME.json for `opal edit`.
    Several instances in an image, or several results for a mask, are called NAME@0000, NAME@0001 and so on.
    """
    from opal_keras.data.editable import legend_of
    from opal_keras.data.readers import silhouettes
    from opal_keras.rendering.map_folder import MapFolder, numbered
    from opal_keras.rendering.names import file_name
    from opal_keras.saving.model_file import read_taxonomy

    taxonomy, (found, skipped) = read_taxonomy(model_path), silhouettes.find(path)
    chosen, inputs = _by_category(found, category, taxonomy, path), list(path.iterdir()) if path.is_dir() else [path]
    folders = {
        name: MapFolder(
            out,
            name,
            legend_of(taxonomy[name].parts),
            labels=open_labels(labels, model_path, taxonomy[name]),
            overwrite=overwrite,
            inputs=[*inputs, labels],
        )
        for name in chosen
    }
    for mask in (mask for masks in chosen.values() for mask in masks):
        mask.read()
    for reason, number in Counter(note.reason for note in skipped).items():
        click.echo(f"Left out {number:,} annotation{'s' * (number > 1)}: {reason}.", err=True)

    model = open_model(model_path)
    from opal_keras.pipeline.segmenting import segment

    results = {name: segment(model, (x.read() for x in masks), name, count, seed) for name, masks in chosen.items()}
    for name, masks in chosen.items():
        stems = [x.stem if x.number is None else numbered(x.stem, x.number) for x in masks]
        stems = stems if path.suffix.lower() != ".json" else list(map(file_name, stems))
        names = (numbered(stem, number) if count > 1 else stem for stem in stems for number in range(count))
        with with_progress(results[name], total := count * len(masks), quiet=total <= _QUIET_COUNT) as counted:
            folders[name].write(zip(names, counted, strict=True))
        click.echo(
            f"Wrote {total:,} map{'s' * (total > 1)} to {folders[name].folder} and a picture to {folders[name].sheet}"
        )


def _by_category(
    found: "list[Silhouette]", asked: str | None, taxonomy: "Taxonomy", path: Path
) -> "dict[str, list[Silhouette]]":
    """The masks under the model's names. Of several kinds `asked` picks one, and a single kind it names."""
    if not found:
        raise OpalError(f"{path}: No annotation has an outline of one object.")
    kinds, wanted = list(dict.fromkeys(mask.category for mask in found)), asked and taxonomy[asked].name
    known, chosen = {}, defaultdict(list)
    for kind in kinds:
        try:
            known[kind] = wanted if wanted and len(kinds) == 1 else taxonomy[kind].name
        except OpalError as error:
            if len(kinds) == 1:
                raise OpalError(f"{path}: Say with --category what the masks show. {error}") from error
    for mask in found:
        if (name := known.get(mask.category)) and wanted in (None, name):
            chosen[name].append(mask)
    if not chosen:
        sought = wanted or ", ".join(taxonomy.names)
        raise OpalError(f"{path}: None of its categories ({', '.join(kinds):.300}) is among these: {sought}.")
    if not wanted and (others := [kind for kind in kinds if kind not in known]):
        click.echo(f"Left out what the model does not know: {', '.join(others):.300}.", err=True)
    return chosen
