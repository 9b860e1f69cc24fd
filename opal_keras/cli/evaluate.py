"""`opal evaluate`."""

from pathlib import Path
from typing import Any

import click

from opal_keras.cli.sources import DataArguments, data_options


@click.command("evaluate")
@data_options
@click.option("--model", type=click.Path(path_type=Path), show_default="the preset", help="The model to score.")
@click.option("--samples", type=click.Path(path_type=Path), help="Score these label maps instead of a model.")
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder for the report and the JSON.")
@click.option(
    "--split",
    type=click.Choice(["unseen", "validation", "test"], case_sensitive=False),
    default="unseen",
    help="The real objects to use. Choose between models on validation, and score test once.",
)
@click.option(
    "--where", metavar="NAME=VALUE", multiple=True, help="Compare only objects with this attribute. Repeatable."
)
@click.option("--split-seed", type=click.IntRange(0), default=0, help="The seed that split the data for training.")
@click.option("--seed", type=click.IntRange(0), default=0, help="The seed of the samples and the folds.")
@click.option("--temperature", type=float, default=1.0, help="The temperature of the model's samples.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier report.")
def command(
    data: DataArguments,
    model: Path | None,
    samples: Path | None,
    out: Path,
    where: tuple[str, ...],
    overwrite: bool,
    **settings: Any,
) -> None:
    """Score a model, or a folder of label maps, against real objects.

    The images that the model trained on are left out of the comparison, and serve to check that it does not copy
    them. For --samples, that is the training split of DATA.
    """
    if model and samples:
        raise click.UsageError("Give --model or --samples, not both.")
    if model and model.is_dir():
        raise click.UsageError(f"{model} is a folder. To score its label maps, pass it as --samples.")

    from opal_keras.evaluation.protocol import evaluate, output_paths

    paths = output_paths(out, overwrite)
    real, settings["where"] = data.load(), ",".join(where)
    real.taxonomy.where(settings["where"])
    subject: Any
    if samples:
        subject = DataArguments((samples,), cache=data.cache).load()
    else:
        from opal_keras.cli.backend import choose_backend

        choose_backend()
        from opal_keras.models import load_model

        subject = load_model(model)
    click.echo("Measuring...", err=True)
    source = samples or model
    evaluation = evaluate(subject, real, name=source.absolute().name if source else "the preset", **settings)
    evaluation.save(out, overwrite=overwrite)
    click.echo(f"{evaluation}\n\nWrote {' and '.join(map(str, paths))}.")
