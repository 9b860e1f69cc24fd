"""`opal export`."""

from pathlib import Path

import click

from opal_keras.cli.options import model_option, open_model


@click.command("export")
@model_option
@click.option("--out", type=click.Path(path_type=Path), required=True, metavar="DIR", help="The folder of versions.")
@click.option("--size", type=int, default=256, metavar="PX", help="The side of the served label maps.")
def command(model_path: Path | None, out: Path, size: int) -> None:
    """Write a model for TensorFlow Serving, as the next numbered version in DIR, and print that folder.

    The model may come from either backend. DIR also gets models.config and batching.config, unless it has them.
    """
    from opal_keras.cli.backend import choose_backend
    from opal_keras.saving.model_file import read_taxonomy
    from opal_keras.serving.versions import check_export, export

    check_export(out, size)
    read_taxonomy(model_path)
    choose_backend("tensorflow")
    click.echo(export(open_model(model_path), out, size))
