"""Train a finished model further, as the one that ships in the package was.

    opal train label-maps car.json --out first.keras
    python recipes/train_preset.py first.keras label-maps car.json --minutes 40 --out opal.keras

If it is stopped, the same command carries on.
"""

from dataclasses import replace
from pathlib import Path

import click

import opal_keras as opal
from opal_keras import training
from opal_keras.training.plan import training_splits


@click.command(help=__doc__)
@click.argument("start", type=click.Path(exists=True))
@click.argument("sources", nargs=-1, required=True, type=click.Path(exists=True))
@click.option("--minutes", type=float, required=True)
@click.option("--out", type=click.Path(path_type=Path), required=True)
def main(start: str, sources: tuple[str, ...], minutes: float, out: Path) -> None:
    first = opal.load_model(start)
    train, validation = training_splits(opal.load_dataset(*sources, taxonomy=first.taxonomy))
    # The mask encoder and decoder have settled, so most of the time goes to the refiner.
    model = opal.OpalNet(first.taxonomy, replace(first.settings, masks_every=2, canvas_every=2, kl_ramp=1))
    model.set_weights(first.get_weights())
    model.trained_on = first.trained_on
    training.train(model, train, validation, out=out, minutes=minutes, seed=1)


if __name__ == "__main__":
    main()
