"""Train the paper's three baselines and three OpalNets for the same time, and compare their samples.

    python recipes/compare.py label-maps --seconds 600 --out comparison

Each model trains on the training split until its time is up, compiling aside, and its last weights are scored.
A finished model is skipped, so the same command carries on after an interruption. Data without masks gives the
table for boxes alone.
"""

import json
from pathlib import Path
from typing import Any

import click
import keras

import opal_keras as opal
from opal_keras import evaluation
from opal_keras.baselines import BMVAE, BSLSTM, CGGAN
from opal_keras.evaluation.findings import MEANS, REAL
from opal_keras.evaluation.results import markdown_table, measures_in
from opal_keras.models import Annealing
from opal_keras.rendering import contact_sheet
from opal_keras.staging import staged


class Timer(Annealing):
    """Stops on time, and leaves the learning rate as the paper gives it."""

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        pass


RUNS = {
    "bm-vae": (BMVAE, "paper", Timer),
    "bs-lstm": (BSLSTM, "paper", Timer),
    "bs-lstm-fair": (BSLSTM, {"learning_rate": 3e-3}, Annealing),
    "cg-gan": (CGGAN, "paper", Timer),
    "opal-paper": (opal.OpalNet, "paper", Annealing),
    "opal-fast": (opal.OpalNet, "fast", Annealing),
    "opal-default": (opal.OpalNet, "default", Annealing),
}
SHOWN = 8  # samples of each category


def run(name: str, data: opal.Dataset, terms: dict[str, Any], out: Path) -> None:
    architecture, config, clock = RUNS[name]
    train = data.split()[0]
    keras.utils.set_random_seed(0)
    model = architecture(train.taxonomy, config)
    model.compile()
    history = model.fit(train, epochs=10**6, callbacks=[clock(terms["seconds"])], verbose=0)
    result = evaluation.evaluate(model, data, split=terms["split"], name=name)
    result.save(out / name, overwrite=True)
    model.save(out / name / "model.keras")
    first = [layout for category in model.taxonomy.names for layout in model.generate(category, count=SHOWN)]
    contact_sheet(first, columns=2 * SHOWN, size=80, title=name).save(out / f"{name}.png")
    record = {"terms": terms, "epochs": len(history.epoch), "learning_rate": model.settings.learning_rate}
    with staged(out / name / "finished.json") as scratch:
        scratch.write_text(json.dumps(record | result.to_dict()))


def finished(out: Path) -> dict[str, dict[str, Any]]:
    return {name: json.loads(path.read_text()) for name in RUNS if (path := out / name / "finished.json").exists()}


def write_tables(results: dict[str, dict[str, Any]], out: Path) -> str:
    first = next(iter(results.values()))
    lines = [([REAL, "", ""], first["real"]), ([MEANS, "", ""], first["means"])]
    lines += [
        ([name, f"{own['learning_rate']:g}", str(own["epochs"])], own["samples"]) for name, own in results.items()
    ]
    blocks = ["{seconds:g} s of training each on {data}, with {backend}; {split} split.".format(**first["terms"])]
    for title in (title for title, row in first["samples"]["rows"].items() if row["measures"]):
        rows = [(cells, evaluation.Row.from_dict(own["rows"][title])) for cells, own in lines if title in own["rows"]]
        measures = [name for name in measures_in(row for _, row in rows[2:]) if not name.startswith("real_")]
        blocks += [f"### {title}", markdown_table(["model", "learning rate", "epochs"], rows, measures)]
    (out / "comparison.json").write_text(json.dumps(results, indent=1))
    (out / "comparison.md").write_text("\n\n".join(blocks) + "\n", "utf-8")
    return "\n\n".join(blocks)


@click.command(help=__doc__)
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.option("--seconds", type=click.FloatRange(0, min_open=True), required=True, help="Training time for each model.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True)
@click.option("--only", type=click.Choice(list(RUNS)), multiple=True, help="Train these models alone.")
@click.option("--split", type=click.Choice(["validation", "test", "unseen"]), default="test", show_default=True)
def main(source: Path, seconds: float, out: Path, only: tuple[str, ...], split: str) -> None:
    terms = {"data": source.resolve().name, "seconds": seconds, "split": split, "backend": keras.backend.backend()}
    for name, result in finished(out).items():
        if result["terms"] != terms:
            raise click.ClickException(f"{out / name} was run on other terms, {result['terms']}. Choose another --out.")
    data = opal.load_dataset(source)
    for name in only or (name for name in RUNS if RUNS[name][0] is not CGGAN or data.table.has_masks.all()):
        if name not in finished(out):
            click.echo(f"Training {name}.", err=True)
            run(name, data, terms, out)
    click.echo(write_tables(finished(out), out))


if __name__ == "__main__":
    main()
