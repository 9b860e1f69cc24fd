"""Time training, generating and editing through Python, on one dataset and one backend.

    KERAS_BACKEND=jax python benchmarks/model.py DATA|large [--config JSON] [--count N] [--seconds S]

`large` is a drawn taxonomy of 100 categories with 40 parts each. The last line printed is JSON. Timing does not depend
on the weights, except that painting depends on the boxes, so the model generates after its short training.
"""

import json
import statistics
import time
from collections.abc import Callable
from typing import Any

import click
import numpy as np

from opal_keras.backend import choose_backend

choose_backend()

import keras  # noqa: E402

import opal_keras as opal  # noqa: E402
from opal_keras.data.batches import Batches  # noqa: E402
from opal_keras.models import Settings  # noqa: E402
from opal_keras.models.engine import has_accelerator  # noqa: E402
from opal_keras.training.plan import Plan, for_hardware  # noqa: E402


def large_dataset(categories: int = 100, parts: int = 40, objects: int = 10) -> opal.Dataset:
    """Discs on a jittered grid. Each object has about three quarters of its category's parts."""
    random, names = np.random.default_rng(0), [f"part_{index:02}" for index in range(parts)]
    disc = (np.hypot(*np.mgrid[-1:1:64j, -1:1:64j]) < 1).astype("uint8") * 255
    corners = np.stack(np.divmod(np.arange(parts), 7), axis=1) / 3.7 - 1

    def draw(category: int, whole: bool) -> opal.Layout:
        low = corners + random.uniform(0, 0.05, corners.shape)
        kept = np.flatnonzero(whole | (random.random(parts) < 0.75))
        return opal.Layout(
            f"kind_{category}", [opal.Part(names[i], (*low[i], *low[i] + 0.3), disc) for i in kept], names
        )

    return opal.Dataset.from_layouts([draw(kind, i == 0) for kind in range(categories) for i in range(objects)])


def seconds(call: Callable[[], object], rounds: int = 1) -> float:
    """The median time of a call."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def epoch_seconds(model: opal.OpalNet, batches: Batches, budget: float) -> float:
    """The median time of the epochs that fit in the budget, at least two, leaving out the one that compiles."""
    ends: list[float] = []

    def note(*_: Any) -> None:
        ends.append(time.perf_counter())
        model.stop_training = len(ends) > 2 and ends[-1] - ends[0] > budget

    model.fit(batches, epochs=10**6, verbose=0, callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=note)])
    return float(np.median(np.diff(ends)))


class ReadyBatches(Batches):
    """One batch over and over, which costs nothing to make."""

    ready = None

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        self.ready = self.ready or super().__getitem__(0)
        return self.ready


def time_training(model: opal.OpalNet, data: opal.Dataset, budget: float) -> dict[str, float]:
    """`fit` with augmentation, and the share of its time that it would save if batches cost nothing."""
    plan = Plan.of(len(data), model.settings.batch_size)
    model.compile()
    real, free = (
        epoch_seconds(model, plan.training_batches(data, model.settings.augment, 0, kind), budget)
        for kind in (Batches, ReadyBatches)
    )
    return {"train": len(data) * plan.repeats / real, "input share": max(1 - free / real, 0)}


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

    return {
        "first call s": seconds(lambda: model.generate(first)),
        "one object ms": 1000 * seconds(lambda: model.generate(first)[0].label_map(128), 9),
        "generate": sum(counts.values()) / seconds(lambda: draw(128), 3),
        "generate layouts": sum(counts.values()) / seconds(lambda: draw(None)),
        "generate masks": sum(counts.values()) / seconds(run_networks),
    }


def time_edits(model: opal.OpalNet, data: opal.Dataset) -> dict[str, float]:
    layout = max((data[index] for index in range(min(len(data), 20))), key=lambda each: len(each.parts))
    fewer = model.remove_parts(layout, len(layout.parts) - 1)
    edits = {
        "redraw ms": lambda: model.redraw(layout),
        "add_parts ms": lambda: model.add_parts(fewer, [layout.names[-1]]),
        "vary ms": lambda: model.vary(layout),
    }
    return {name: 1000 * seconds(edit, 9) for name, edit in edits.items()}


@click.command(help=__doc__)
@click.argument("source")
@click.option("--config", default="{}", help="Changes to the default settings, as JSON.")
@click.option("--count", default=5000, help="Objects to generate.")
@click.option("--seconds", "budget", default=10.0, help="Time to train for.")
def main(source: str, config: str, count: int, budget: float) -> None:
    data = large_dataset() if source == "large" else opal.load_dataset(source).split()[0]
    model = opal.OpalNet(data.taxonomy, for_hardware(Settings.of(json.loads(config))))
    figures = time_training(model, data, budget) | time_generation(model, count) | time_edits(model, data)
    where = {"backend": keras.backend.backend(), "device": "GPU" if has_accelerator() else "CPU"}
    print(json.dumps(where | {name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
