"""A whole training run, from a model and its data to the files."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import asdict
from typing import Any

import keras

from opal_keras.baselines import BASELINES
from opal_keras.data import Dataset, source_id
from opal_keras.engine.steps import has_accelerator
from opal_keras.errors import OpalError, unknown_name
from opal_keras.layers.initializers import seeded
from opal_keras.models import OpalNet
from opal_keras.models.generator import Generator
from opal_keras.models.settings import Config, Settings
from opal_keras.pipeline.requests import check_number
from opal_keras.staging import staged
from opal_keras.taxonomy import Taxonomy
from opal_keras.training import devices
from opal_keras.training.callbacks import Board, Diverged, Recorder, Schedule, StopOnDivergence
from opal_keras.training.checkpoint import Checkpoint, Logs, differences, digest, digest_objects
from opal_keras.training.files import RunFiles
from opal_keras.training.pictures import loss_plot, sample_sheet
from opal_keras.training.plan import Plan, balanced, for_hardware
from opal_keras.training.progress import Report, duration

ARCHITECTURES: dict[str, type[Generator]] = {"opal-net": OpalNet, **BASELINES}
PRECISIONS = ("float32", "mixed_bfloat16")
MAX_EPOCHS, MAX_MINUTES = 10**7, 10**6


def new_model(
    taxonomy: Taxonomy, config: Config = "default", architecture: str = "opal-net", seed: int = 0
) -> Generator:
    """An untrained model whose first weights follow from `seed`."""
    if architecture not in ARCHITECTURES:
        raise unknown_name("architecture", architecture, ARCHITECTURES)
    with seeded(seed):
        return ARCHITECTURES[architecture](taxonomy, config)


def adapted_model(source: Generator, taxonomy: Taxonomy, seed: int = 0, config: Config | None = None) -> Generator:
    """`source.adapt(taxonomy, config)`, whose new weights follow from `seed`."""
    if not isinstance(source, OpalNet):
        raise OpalError(f"Only an OpalNet can be adapted to new data. Received: a {type(source).__name__}.")
    with seeded(seed):
        return source.adapt(taxonomy, config)


def train(
    model: Generator,
    objects: Dataset,
    validation: Dataset | None = None,
    *,
    out: str | os.PathLike[str],
    epochs: int | None = None,
    minutes: float | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    precision: str = "float32",
    jit_compile: bool | str = "auto",
    callbacks: Iterable[keras.callbacks.Callback] = (),
    overwrite: bool = False,
    verbose: bool = True,
) -> list[Logs]:
    """Train on all devices, leave the best epoch's weights in `model`, and save it with its samples, plot and logs.

    If the run is cut short in any way, the same call with the same first weights carries on from the last epoch.

    Args:
        model: From `new_model`, `adapted_model` or `load_model`. It need not be compiled.
        objects: What to train on.
        validation: What to choose the best epoch by. Without it, the last is kept.
        out: A `.keras` path. See `RunFiles`.
        epochs: An epoch is as many whole passes over `objects` as make at least 64 steps (256 on a GPU).
        minutes: Fit the schedule to this much time. With `epochs` too, whichever ends first ends the run.
        batch_size: Over all devices. By default the model's setting, or 256 on a GPU for the default's 64.
        seed: Decides the order of the data, the augmentation and the noise.
        precision: `"float32"` or `"mixed_bfloat16"`. The saved model is `float32` either way.
        jit_compile: As in Keras' `compile`. With TensorFlow on a CPU, `True` is faster, but its memory is never freed.
        callbacks: More Keras callbacks.
        overwrite: Replace existing results, or the checkpoint of a different run.
        verbose: Report progress on standard error.

    Returns:
        The logs of each epoch.
    """
    files, (rank, machines), replicas = RunFiles(out, overwrite), devices.machine(), devices.names()
    _check(objects, epochs, minutes, precision, machines)
    if rank == 0:
        files.check()
    objects, validation = objects.conform(model.taxonomy), (validation or objects[:0]).conform(model.taxonomy)
    settings = for_hardware(model.settings, batch_size)
    one_pass = balanced(objects)
    plan = Plan.of(len(one_pass), settings.batch_size, len(replicas), getattr(model, "epochs", None))
    epochs = epochs or (None if minutes else plan.epochs)
    recipe = {
        "data": digest_objects(objects, validation),
        "architecture": type(model).__name__,
        **asdict(settings),
        "first weights": digest(model.get_weights()),
        "batch_size": plan.batch_size,
        "passes in an epoch": plan.repeats,
        **{"epochs": epochs, "minutes": minutes, "seed": seed, "precision": precision},
    }
    model.trained_on |= {source_id(source) for source in objects.sources}

    with nullcontext() if rank else files.claimed(), ExitStack() as stack:
        state = _open(files, recipe, rank)
        first_epoch, schedule = len(state.history), Schedule(minutes and 60 * minutes, state.seconds)
        report = stack.enter_context(Report(state, schedule, epochs, verbose and rank == 0))
        report.say(_introduce(plan, objects, validation, replicas, first_epoch))
        callbacks = [
            StopOnDivergence(),
            schedule,
            Recorder(state, None if rank else files.checkpoint, schedule),
            report,
            *callbacks,
        ]
        if rank == 0:
            stack.enter_context(_rescue(model, state, files, report))
            callbacks.append(board := Board(files.folder, model, first_epoch))
            stack.callback(board.writer.close)
        if not (minutes and state.seconds >= 60 * minutes):
            with devices.all_devices():
                _replicate(model, settings, precision, jit_compile).fit(
                    plan.training_batches(one_pass, settings.augment, seed, devices.MachineBatches),
                    validation_data=plan.validation_batches(validation, devices.MachineBatches),
                    epochs=epochs or sys.maxsize,
                    initial_epoch=first_epoch,
                    callbacks=callbacks,
                    verbose=0,
                )
        model.set_weights(state.best)
        if rank == 0:
            _finish(model, state, files, board)
        report.say(f"Trained for {duration(state.seconds)} and kept epoch {state.best_epoch} of {len(state.history)}.")
    return state.history


def _check(objects: Dataset, epochs: int | None, minutes: float | None, precision: str, machines: int) -> None:
    if not isinstance(objects, Dataset) or not objects:
        raise OpalError(f"Training needs a Dataset with at least one object. Received: {objects!r:.80}.")
    if precision not in PRECISIONS:
        raise unknown_name("precision", precision, PRECISIONS)
    if epochs is not None:
        check_number("epochs", epochs, 1, MAX_EPOCHS, whole=True)
    if minutes is not None:
        check_number("minutes", minutes, 0.001, MAX_MINUTES)
        if machines > 1:
            raise OpalError("Several machines have several clocks, so give the run's length in epochs, not minutes.")


def _open(files: RunFiles, recipe: dict[str, Any], rank: int) -> Checkpoint:
    """Only the first machine reads and writes files, so the machines need not share a disk."""
    own = Checkpoint(recipe) if rank else Checkpoint.open(files.checkpoint, recipe, files.overwrite)
    state = Checkpoint.from_bytes(devices.from_first_machine(own.to_bytes()))
    if other := differences(state.recipe, recipe):
        raise OpalError(f"All machines must train alike. Machine {rank} differs from the first in: {other}.")
    return state


def _introduce(plan: Plan, objects: Dataset, validation: Dataset, replicas: list[str], first_epoch: int) -> str:
    where = f"{len(replicas)} device{'s' * (len(replicas) > 1)} ({'GPU' if has_accelerator() else 'CPU'})"
    return (
        f"Training on {len(objects):,} objects and validating on {len(validation):,}, with {keras.backend.backend()} "
        f"on {where}. An epoch is {plan.repeats} pass{'es' * (plan.repeats > 1)}, in batches of {plan.batch_size}."
        + f"\nCarrying on after epoch {first_epoch}."
        * (first_epoch > 0)
    )


def _replicate(model: Generator, settings: Settings, precision: str, jit_compile: bool | str) -> Generator:
    """A compiled copy to train. The original stays on one device, in `float32`, and is saved without an optimizer."""
    usual = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision)
    try:
        with seeded(0):
            copy = type(model)(model.taxonomy, settings)
    finally:
        keras.config.set_dtype_policy(usual)
    copy.set_weights(model.get_weights())
    copy.compile(jit_compile=jit_compile)
    return copy


@contextmanager
def _rescue(model: Generator, state: Checkpoint, files: RunFiles, report: Report) -> Iterator[None]:
    """Say what is left of a run that stops early, and make its best epoch usable."""
    try:
        yield
    except (KeyboardInterrupt, Diverged) as stop:
        if state.best:
            first_weights = model.get_weights()
            model.set_weights(state.best)
            with staged(files.best) as scratch:
                model.save(scratch)
            model.set_weights(first_weights)
            report.say(f"The best model so far, from epoch {state.best_epoch}, is {files.best}.")
        if isinstance(stop, KeyboardInterrupt):
            report.say("Run the same command again to carry on.")
        raise
    except OSError as error:
        raise OpalError(
            f"Cannot write the files of {files.model}: {error.strerror or error}. What was saved before is intact. "
            "Once that is mended, the same command carries on."
        ) from error


def _finish(model: Generator, state: Checkpoint, files: RunFiles, board: Board) -> None:
    sheet = sample_sheet(model)
    board.add_sheet(sheet, len(state.history))
    with files.finishing() as scratch:
        model.save(scratch / files.model.name)
        sheet.save(scratch / files.samples.name)
        loss_plot(state.history, state.best_epoch).savefig(scratch / files.plot.name)
