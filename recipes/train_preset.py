"""Train the preset. If this is stopped, the same command carries on.

    python recipes/train_preset.py pascal-outlines.json label-maps/person car.json --out opal.keras

Boxes are cheap and most objects have nothing else, while masks are costly. So two runs train side by side what one
`fit` would: the BoxVAE on all objects, and the other stages on those with masks. The preset is the two put together.
"""

import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

import opal_keras as opal
from opal_keras import training
from opal_keras.cli.memory import keeping_freed_memory
from opal_keras.models import Settings
from opal_keras.staging import staged
from opal_keras.training.checkpoint import digest, digest_objects
from opal_keras.training.files import RunFiles
from opal_keras.training.plan import training_splits

RUNS = {
    "boxes": {"batch_size": 128, "box_prior_depth": 5, "weight_decay": 0.1},
    "masks": {"batch_size": 32, "box_prior_depth": 0, "canvas_every": 1},
}
WHOLE = {"truncated": "false", "occluded": "false"}
WHOLE_PARTS = ("body", "torso", "head", "leg")
# Stored layouts of the first preset have so many instances, and must still fit.
LEAST_SLOTS = {("bird", "leg"): 3, ("bicycle", "handlebar"): 2, ("motorbike", "handlebar"): 2}
REPEATS, VALIDATED = 2, 128  # so that validating takes a small share of an epoch


def widened(taxonomy: opal.Taxonomy) -> opal.Taxonomy:
    """The taxonomy with `LEAST_SLOTS`."""
    categories = []
    for kind in taxonomy:
        counts = {i: max(kind.capacity[i], LEAST_SLOTS.get((kind.name, kind.parts[i]), 0)) for i in kind.slots}
        categories.append(replace(kind, slots=tuple(i for i, count in counts.items() for _ in range(count))))
    return replace(taxonomy, categories=tuple(categories))


def seen_by(run: str, data: opal.Dataset) -> opal.Dataset:
    """The objects that a run learns from."""
    if run == "masks":
        return data.subset(data.table.has_masks)
    categories = tuple(replace(kind, has_masks=False) for kind in data.taxonomy)
    return replace(data, taxonomy=replace(data.taxonomy, categories=categories))


def repeated(data: opal.Dataset) -> opal.Dataset:
    """An epoch, in which a category with an eighth of the objects has each of them twice as often."""
    counts = np.bincount(data.table.category)[data.table.category]
    return data.subset(np.arange(len(data)).repeat(np.rint(REPEATS * np.cbrt(counts.max() / counts)).astype(int)))


def save_small(model: opal.OpalNet, path: Path) -> None:
    """Weights that are rounded to 16 bits compress to little over half."""
    model.set_weights([weight.astype("float16").astype("float32") for weight in model.get_weights()])
    with tempfile.TemporaryDirectory() as folder, staged(path) as scratch:
        model.save(plain := Path(folder, "plain.keras"))
        with zipfile.ZipFile(plain) as source, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as target:
            for name in source.namelist():
                target.writestr(name, source.read(name))


@click.command(help=__doc__)
@click.argument("sources", nargs=-1, required=True, type=click.Path(exists=True))
@click.option("--boxes-epochs", default=170, show_default=True)
@click.option("--masks-minutes", default=78.0, show_default=True)
@click.option("--only", type=click.Choice(list(RUNS)), help="Make this run and stop, to give each a core.")
@click.option("--config", default="default", show_default=True, help="The settings that the runs change.")
@click.option("--precision", default="mixed_bfloat16", show_default=True, help="Use float32 without bfloat16 hardware.")
@click.option("--out", type=click.Path(path_type=Path), required=True, help="Each run is saved beside it.")
def main(sources: tuple[str, ...], only: str | None, config: str, precision: str, out: Path, **lengths: float) -> None:
    RunFiles(out).check()
    data = opal.load_dataset(*sources)
    train, validation = training_splits(opal.load_dataset(*sources, taxonomy=widened(data.taxonomy)))
    runs = {}
    for name in [only] if only else RUNS:
        objects, held_out = seen_by(name, train), seen_by(name, validation)
        held_out = held_out.subset(np.random.default_rng(0).permutation(len(held_out))[:VALIDATED])
        model = training.new_model(objects.taxonomy, {"base": config, **RUNS[name]})
        length = {"epochs": lengths["boxes_epochs"]} if name == "boxes" else {"minutes": lengths["masks_minutes"]}
        options = {**length, "precision": precision}
        # A finished run is used again only if all that went into it is the same.
        recipe = repr((model.settings, options, digest_objects(objects, held_out)))
        path = out.with_suffix(f".{name}-{digest([np.array(recipe)])[:8]}.keras")
        if not path.exists():
            training.train(model, repeated(objects), held_out, out=path, callbacks=[keeping_freed_memory()], **options)
        runs[name] = opal.load_model(path)
    if only:
        return

    preset = opal.OpalNet(
        train.taxonomy, replace(Settings.of(config), box_prior_depth=RUNS["boxes"]["box_prior_depth"], variety=0)
    )
    for run, stage in (("boxes", "box_vae"), ("masks", "label_map_vae"), ("masks", "canvas")):
        getattr(preset, stage).set_weights(getattr(runs[run], stage).get_weights())
    preset.trained_on = runs["boxes"].trained_on
    stated = {attribute.name for attribute in train.taxonomy.attributes}
    named = [name for name in WHOLE_PARTS if any(name in category.parts for category in train.taxonomy)]
    preset.set_default_request({name: value for name, value in WHOLE.items() if name in stated}, named)
    save_small(preset, out)


if __name__ == "__main__":
    main()
