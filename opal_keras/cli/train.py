"""`opal train`."""

import json
import math
from pathlib import Path
from typing import Any

import click

from opal_keras.cli.memory import keeping_freed_memory
from opal_keras.cli.options import open_model, seed_option
from opal_keras.cli.sources import DataArguments, data_options
from opal_keras.errors import OpalError

_MAX_CONFIG_BYTES = 1 << 20
_XLA_EPOCHS, _XLA_MINUTES = 30, 2  # from which TensorFlow on a CPU wins back the time that XLA takes to compile


def read_config(value: str | None) -> str | dict[str, Any]:
    """The name of some settings, or the changes in the JSON file that `--config` names."""
    if value is None or (value.isalpha() and not Path(value).is_file()):
        return value or "default"
    try:
        with open(value, "rb") as file:
            config = json.loads(file.read(_MAX_CONFIG_BYTES))
    except OSError as error:
        raise OpalError(f"Cannot read the config {value}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise OpalError(f"The config {value} is not valid JSON: {error}.") from error
    if not isinstance(config, dict):
        raise OpalError(f'The config {value} must hold one JSON object, such as {{"learning_rate": 0.001}}.')
    return config


config_option = click.option(
    "--config",
    metavar="NAME|FILE",
    help="The model's settings: default, large, fast, paper, tiny, or a JSON file of changes, as from `opal tune`.",
)
split_seed_option = click.option(
    "--split-seed", type=click.IntRange(0), default=0, metavar="S", help="The seed that splits the data."
)


@click.command("train")
@data_options
@click.option("--out", type=click.Path(path_type=Path), required=True, metavar="FILE.keras", help="The model to write.")
@click.option("--epochs", type=click.IntRange(1), metavar="N", help="How long.  [default: by the size of the data]")
@click.option("--minutes", type=click.FloatRange(0.001), metavar="M", help="How long, by the clock.")
@config_option
@click.option("--from", "start", metavar="MODEL|preset", help="Adapt a trained model instead of starting afresh.")
@click.option("--architecture", metavar="NAME", default="opal-net", help="Or a baseline: bm-vae, bs-lstm, cg-gan.")
@click.option("--batch-size", type=click.IntRange(1), metavar="N", help="[default: 64, or 256 on a GPU]")
@seed_option
@split_seed_option
@click.option("--precision", type=click.Choice(["float32", "mixed_bfloat16"]), default="float32")
@click.option(
    "--cluster",
    type=(str, click.IntRange(2), click.IntRange(0)),
    metavar="IP:PORT MACHINES RANK",
    help="Train on several machines, with JAX. Each runs this command with its own rank; rank 0 listens at IP:PORT.",
)
@click.option("--overwrite", is_flag=True, help="Replace an earlier model, or another run's checkpoint.")
def command(
    data: DataArguments,
    config: str | None,
    start: str | None,
    architecture: str,
    split_seed: int,
    cluster: tuple[str, int, int] | None,
    **options: Any,
) -> None:
    """Train a model on DATA, using all GPUs.

    Writes the best epoch's model, FILE.samples.png, FILE.loss.png, and TensorBoard logs in FILE.run/. If the run is
    stopped, the same command carries on. The test split is never used.
    """
    from opal_keras.cli.backend import choose_backend
    from opal_keras.saving.model_file import model_path, read_taxonomy
    from opal_keras.training.files import RunFiles

    if start is not None and architecture != "opal-net":
        raise click.UsageError("--from takes the architecture of its model, so leave --architecture out.")
    if cluster and not (cluster[0].rpartition(":")[2].isdecimal() and ":" in cluster[0] and cluster[2] < cluster[1]):
        raise click.UsageError("--cluster takes IP:PORT, the number of machines, and a rank below that number.")
    settings = read_config(config)
    source = None if start in (None, "preset") else Path(str(start))
    files = RunFiles(options["out"], options["overwrite"], [start and model_path(source)])
    if writes := not cluster or cluster[2] == 0:
        files.check()
    if start is not None:
        read_taxonomy(source)
    dataset = data.load()

    choose_backend()
    from opal_keras.engine.steps import has_accelerator
    from opal_keras.training import adapted_model, devices, new_model, train
    from opal_keras.training.plan import training_splits

    objects, validation = training_splits(dataset, split_seed)
    if left_out := [name for name in dataset.taxonomy.names if name not in objects.taxonomy]:
        click.echo(f"Left out, as all their objects are in the test split: {', '.join(left_out)}.", err=True)
    del dataset  # the splits are copies, and large data takes gigabytes
    if cluster:
        devices.join(*cluster)
    if start is None:
        model = new_model(objects.taxonomy, settings, architecture, options["seed"])
    else:
        model = adapted_model(open_model(source), objects.taxonomy, options["seed"], config and settings)
    long = (options["epochs"] or math.inf) >= _XLA_EPOCHS and (options["minutes"] or math.inf) >= _XLA_MINUTES
    # XLA's convolutions are slower than TensorFlow's own, and a denoiser is mostly those.
    gains = long and not has_accelerator() and not getattr(getattr(model, "canvas", None), "is_costly", False)
    train(model, objects, validation, jit_compile=gains or "auto", callbacks=[keeping_freed_memory()], **options)
    if writes:
        click.echo(f"Wrote {files.model}, {files.samples} and {files.plot}.")
