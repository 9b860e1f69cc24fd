"""Time training, generating and editing through Python, on one dataset and one backend.

    KERAS_BACKEND=jax python benchmarks/model.py DATA [--config JSON] [--count N] [--rounds N]

The last line printed is JSON. Timing does not depend on the weights, except that painting depends on the boxes, so the
model generates after its short training.
"""

import json
import time
from functools import partial

import click
import numpy as np
from timing import seconds

from opal_keras.cli.backend import choose_backend

choose_backend()

import keras  # noqa: E402

import opal_keras as opal  # noqa: E402
from opal_keras.data.batches import Batches  # noqa: E402
from opal_keras.engine.steps import has_accelerator  # noqa: E402
from opal_keras.models import Settings  # noqa: E402
from opal_keras.training.plan import Plan, for_hardware  # noqa: E402


class TakingTurns(Batches):
    """In turn, an epoch of real batches, one of a ready batch, and one of that after as long a pause as a real one."""

    ready, pause = None, 0.0

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        if self.epoch % 3 == 1 or self.ready is None:
            self.ready = batch = super().__getitem__(index)
            return batch
        if self.epoch % 3 == 0:
            time.sleep(self.pause)
        return self.ready


def epoch_seconds(model: opal.OpalNet, batches: Batches, epochs: int) -> np.ndarray:
    """The time of each of so many epochs, after one that compiles."""
    ends: list[float] = []
    note = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    model.fit(batches, epochs=1 + epochs, verbose=0, callbacks=[note])
    return np.diff(ends)


def time_training(model: opal.OpalNet, data: opal.Dataset, rounds: int) -> dict[str, float]:
    """`fit` with augmentation, and two shares of its time.

    `input cost` is what it would save if batches cost nothing. `input wait` is what it loses if they take as long as
    they do, but leave the cores to training.
    """
    plan = Plan.of(len(data), model.settings.batch_size)
    objects, make = len(data) * plan.repeats, partial(plan.training_batches, data, model.settings.augment, 0)
    real, turns = make(), make(TakingTurns)
    (turns.pause,) = seconds(lambda: real[0], rounds=9)
    model.compile()
    free, delayed, whole = np.median(epoch_seconds(model, turns, 3 * rounds).reshape(rounds, 3), axis=0)
    figures = {"train": objects / whole, "input cost": 1 - free / whole, "input wait": (delayed - free) / whole}
    if not model.jit_compile:
        model.compile(jit_compile=True)
        figures["train with XLA"] = objects / np.median(epoch_seconds(model, real, rounds))
    return figures


def time_generation(model: opal.OpalNet, count: int) -> dict[str, float]:
    """From a request to 128-pixel label maps, each category as often as it is in the data."""
    total = sum(category.objects for category in model.taxonomy)
    counts = {category.name: max(count * category.objects // total, 1) for category in model.taxonomy}
    first = model.taxonomy.names[0]

    def draw(size: int | None) -> None:
        for name, share in counts.items():
            for layout in model.stream(name, count=share):
                if size:
                    layout.label_map(size)

    def run_networks() -> None:
        for name, share in counts.items():
            request = model.padded_request(model.taxonomy[name], None)
            for _ in model.run_calls(model.taxonomy.index(name), request, share, 0, 1.0):
                pass

    objects = sum(counts.values())
    (compiling,) = seconds(lambda: model.generate(first))
    (one,) = seconds(lambda: model.generate(first)[0].label_map(128), rounds=9)
    maps, layouts, masks = seconds(lambda: draw(128), lambda: draw(None), run_networks, rounds=3)
    return {
        "first call s": compiling,
        "one object ms": 1000 * one,
        "generate": objects / maps,
        "generate layouts": objects / layouts,
        "generate masks": objects / masks,
    }


def time_edits(model: opal.OpalNet, data: opal.Dataset) -> dict[str, float]:
    layout = max(data[:20], key=lambda each: len(each.parts))
    fewer = model.remove_parts(layout, len(layout.parts) - 1)
    edits = {
        "redraw ms": lambda: model.redraw(layout),
        "add_parts ms": lambda: model.add_parts(fewer, [layout.names[-1]]),
        "complete ms": lambda: model.complete(layout, keep=0),
        "vary ms": lambda: model.vary(layout),
        "vary 100 ms": lambda: model.vary(layout, count=100),
        "interpolate ms": lambda: model.interpolate(layout, fewer),
        "score ms": lambda: model.score([layout]),
    }
    return {name: 1000 * taken for name, taken in zip(edits, seconds(*edits.values(), rounds=3), strict=True)}


@click.command(help=__doc__)
@click.argument("source", type=click.Path(exists=True))
@click.option("--config", default="{}", help="Changes to the default settings, as JSON.")
@click.option("--preset", is_flag=True, help="Generate and edit with the preset, and train nothing.")
@click.option("--count", default=3000, help="Objects to generate.")
@click.option("--rounds", default=5, help="Epochs to time.")
@click.option("--out", help="Save the briefly trained model here.")
def main(source: str, config: str, preset: bool, count: int, rounds: int, out: str | None) -> None:
    data = opal.load_dataset(source).split()[0]
    model = opal.load_model() if preset else opal.OpalNet(data.taxonomy, for_hardware(Settings.of(json.loads(config))))
    figures = {} if preset else time_training(model, data, rounds)
    figures |= time_generation(model, count) | time_edits(model, data)
    if out:
        model.save(out)
    where = {"backend": keras.backend.backend(), "device": "GPU" if has_accelerator() else "CPU"}
    print(json.dumps(where | {name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
