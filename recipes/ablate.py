"""Measure what each addition to the paper's model contributes, on the validation split.

    python recipes/ablate.py label-maps car.json [--model FILE] [--seconds 90]

The stages share no weights, so one can be left out of a trained model. The contact loss acts only in training, so a
new refiner is trained with and without it, each for `--seconds`.
"""

import click
import keras

import opal_keras as opal
from opal_keras import evaluation
from opal_keras.evaluation.results import markdown_table
from opal_keras.models import Annealing
from opal_keras.models.transfer import with_settings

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
        keras.utils.set_random_seed(0)
        if name in LEFT_OUT:
            model = with_settings(trained, **LEFT_OUT[name])
        else:
            model = with_settings(trained, ["canvas.refiner"], **RETRAINED[name], batch_size=16, canvas_every=1)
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
