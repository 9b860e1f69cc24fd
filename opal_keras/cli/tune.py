"""`opal tune`."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from opal_keras.cli.options import seed_option
from opal_keras.cli.sources import DataArguments, data_options
from opal_keras.cli.train import config_option, read_config, split_seed_option


@click.command("tune")
@data_options
@click.option(
    "--out", type=click.Path(path_type=Path, file_okay=False), required=True, metavar="DIR", help="The search's folder."
)
@click.option("--trials", type=click.IntRange(1), default=20, metavar="N", help="Hyperband sets its own number.")
@click.option("--epochs", type=click.IntRange(1), default=20, metavar="N", help="Of a trial, as in `opal train`.")
@click.option("--algorithm", type=click.Choice(["bayesian", "random", "hyperband"]), default="bayesian")
@config_option
@click.option("--only", metavar="SETTING,...", help="Search these settings alone.")
@seed_option
@split_seed_option
@click.option("--overwrite", is_flag=True, help="Start again if DIR holds a different search.")
def command(
    data: DataArguments,
    out: Path,
    trials: int,
    config: str | None,
    only: str | None,
    seed: int,
    split_seed: int,
    overwrite: bool,
    **options: Any,
) -> None:
    """Search for the settings whose samples are most like the validation objects of DATA.

    Prints a table of trials, and writes DIR/best.keras and DIR/best.json, which `opal train --config` takes. The same
    command carries on where it stopped, also with more --trials.
    """
    from opal_keras.cli.backend import choose_backend
    from opal_keras.extras import require_extra

    require_extra("tune", "keras_tuner", "tensorboard")
    settings, dataset = read_config(config), data.load()
    choose_backend()
    from opal_keras.training.plan import training_splits
    from opal_keras.tuning import OpalNetHyperModel
    from opal_keras.tuning.files import SearchFiles
    from opal_keras.tuning.search import Search, table

    files = SearchFiles(out, overwrite, [config, *data.paths])
    files.check()
    training, validation = training_splits(dataset, split_seed)
    del dataset  # the splits are copies
    names = [name.strip() for name in only.split(",")] if only else None
    hypermodel = OpalNetHyperModel(training.taxonomy, settings, names, seed=seed)
    search = Search(hypermodel, training, validation, files, say=partial(click.echo, file=sys.stderr), **options)
    click.echo(f"Searching {', '.join(hypermodel.names)}.", err=True)
    if found := search.run(trials):
        click.echo(f"{table(found)}\n\nWrote trial {found[0].name} to {files.model} and {files.config}.")
