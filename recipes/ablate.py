"""Measure what each addition to the paper's model contributes, on the validation split.

    python recipes/ablate.py label-maps car.json [--model FILE] [--seconds 90]

The stages share no weights, so one can be left out of a trained model. The contact loss acts only in training, so a
new refiner is trained with and without it, each for `--seconds`.
"""

from dataclasses import replace
from typing import Any

import click
import keras

import opal_keras as opal
from opal_keras import evaluation
from opal_keras.evaluation.results import markdown_table
from opal_keras.models import Annealing

LEFT_OUT = {
    "the whole model": {},
    "without the box flow": {"box_prior_depth": 0},
    "without the mask-code flow": {"mask_prior_depth": 0},
    "without the refiner": {"refiner_channels": 0},
    "without all three": {"box_prior_depth": 0, "mask_prior_depth": 0, "refiner_channels": 0},
    "drawn unbent": {"variety": 0},
}
RETRAINED = {
    "a new refiner": {},
    "a new refiner, no contact loss": {"contact_weight": 0},
}


def variant(model: opal.OpalNet, changes: dict[str, Any], keep_refiner: bool) -> opal.OpalNet:
    keras.utils.set_random_seed(0)
    copy = opal.OpalNet(model.taxonomy, replace(model.settings, **changes))
    for stage in ("box_vae", "label_map_vae", *["canvas"] * keep_refiner):
        for name in ("encoder", "coder", "decoder", "prior", "refiner"):
            if network := getattr(getattr(copy, stage), name, None):
                network.set_weights(getattr(getattr(model, stage), name).get_weights())
    return copy


@click.command(help=__doc__)
@click.argument("sources", nargs=-1, required=True, type=click.Path(exists=True))
@click.option("--model", "path", help="Default: the preset.")
@click.option("--seconds", default=90.0, help="0 leaves out the rows that train.")
@click.option("--only", type=click.Choice([*LEFT_OUT, *RETRAINED]), multiple=True)
def main(sources: tuple[str, ...], path: str | None, seconds: float, only: tuple[str, ...]) -> None:
    trained = opal.load_model(path)
    train, validation, _ = opal.load_dataset(*sources, taxonomy=trained.taxonomy).split()
    reference, results = evaluation.Reference(validation, train), {}
    for name in only or [*LEFT_OUT, *(RETRAINED if seconds else ())]:
        if name in LEFT_OUT:
            model = variant(trained, LEFT_OUT[name], keep_refiner=True)
        else:
            model = variant(trained, {**RETRAINED[name], "batch_size": 16, "canvas_every": 1}, keep_refiner=False)
            model.box_vae.trainable = model.label_map_vae.trainable = False
            model.compile()
            model.fit(train, epochs=10**6, callbacks=[Annealing(seconds)], verbose=0)
        samples = [layout for kind, count in reference.counts.items() for layout in model.generate(kind, count=count)]
        results[name] = reference.compare(samples)
    for title, row in next(iter(results.values())).rows.items():
        if row.measures:
            rows = [([name], result[title]) for name, result in results.items()]
            click.echo(f"### {title}\n\n{markdown_table(['model'], rows, ['detection', 'one_piece', 'novelty'])}\n")


if __name__ == "__main__":
    main()
