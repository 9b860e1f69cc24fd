"""Sharpen a finished model's outlines against discriminators, as the preset's were. It wants a GPU.

    opal train label-maps car.json --config large --out first.keras
    python recipes/train_preset.py first.keras label-maps car.json --out opal.keras

The first model's outlines are too smooth, and an adversarial run leaves them ragged, each run in its own way. The mean
of their weights keeps what the runs agree on. If this is stopped, the same command carries on.
"""

import tempfile
import zipfile
from pathlib import Path

import click
import keras
import numpy as np

import opal_keras as opal
from opal_keras import training
from opal_keras.models.transfer import networks, with_settings
from opal_keras.staging import staged
from opal_keras.training.checkpoint import digest, digest_objects
from opal_keras.training.plan import training_splits

SHARED = {"learning_rate": 7e-4, "weight_decay": 0.05, "kl_ramp": 1, "canvas_every": 1}
RUNS = {
    "real-boxes": {"adversarial_weight": 0.1},
    "drawn-boxes": {"adversarial_weight": 0.2, "judge_drawn_boxes": True},
}


def save_small(model: opal.OpalNet, path: Path) -> None:
    """Weights that are rounded to 16 bits compress to little over half."""
    model.set_weights([weight.astype("float16").astype("float32") for weight in model.get_weights()])
    with tempfile.TemporaryDirectory() as folder, staged(path) as scratch:
        model.save(plain := Path(folder, "plain.keras"))
        with zipfile.ZipFile(plain) as source, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as target:
            for name in source.namelist():
                target.writestr(name, source.read(name))


@click.command(help=__doc__)
@click.argument("start", type=click.Path(exists=True))
@click.argument("sources", nargs=-1, required=True, type=click.Path(exists=True))
@click.option("--only", type=click.Choice(list(RUNS)), multiple=True, default=list(RUNS), help="The runs to make.")
@click.option("--minutes", default=1.0, help="Of each run.")
@click.option("--batch-size", default=128)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="Each run is saved beside it.")
def main(start: str, sources: tuple[str, ...], only: tuple[str, ...], out: Path, **length: float) -> None:
    first = opal.load_model(start)
    train, validation = training_splits(opal.load_dataset(*sources, taxonomy=first.taxonomy))
    members = [first]
    for seed, name in enumerate(only, 1):
        keras.utils.set_random_seed(seed)
        model = with_settings(first, **SHARED, **RUNS[name])
        # A finished run is used again only if all that went into it is the same.
        recipe = repr((model.settings, seed, sorted(length.items()), digest_objects(train, validation)))
        mark = digest([*first.get_weights(), np.array(recipe)])[:8]
        path = out.with_suffix(f".{name}-{mark}.keras")
        if not path.exists():
            training.train(model, train, validation, out=path, seed=seed, **length)
        members.append(opal.load_model(path))
    mean = with_settings(first)
    mean.trained_on = members[-1].trained_on
    for name, network in networks(mean).items():
        weights = zip(*(networks(member)[name].get_weights() for member in members), strict=True)
        network.set_weights([np.mean(values, axis=0) for values in weights])
    save_small(mean, out)


if __name__ == "__main__":
    main()
