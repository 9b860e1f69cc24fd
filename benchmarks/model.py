"""Time training, generating and editing through Python, on one dataset and one backend.

    KERAS_BACKEND=jax python benchmarks/model.py DATA [--config JSON] [--count N] [--preset]

The last line printed is JSON. A first draw takes as long whatever the weights, so a new model generates after its short
training. How often an object is drawn again does depend on them, so that is timed with the preset alone.
"""

import json
import time
from collections import deque

import click
import keras
import numpy as np
from timing import seconds

import opal_keras as opal
from opal_keras.engine.steps import has_accelerator
from opal_keras.models import Settings
from opal_keras.scenes import Scenes
from opal_keras.training.plan import for_hardware

STEPS, ROUNDS = 8, 3  # in an epoch, and the epochs that are timed


def time_training(model: opal.OpalNet, data: opal.Dataset, batch_size: int) -> dict[str, float]:
    """`fit` with augmentation: all objects of the batches, and those among them that every stage trains on."""
    objects, ends = data.subset(np.random.default_rng(0).integers(len(data), size=STEPS * batch_size)), []
    note = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    model.compile()
    model.fit(objects, batch_size=batch_size, epochs=1 + ROUNDS, verbose=0, callbacks=[note])
    rate = len(objects) / np.median(np.diff(ends))
    return {"train": rate, "train every stage": rate / max(model.settings.masks_every, model.settings.canvas_every)}


def time_generation(model: opal.OpalNet, category: str, count: int, intact: bool) -> dict[str, float]:
    """From a request to 128-pixel label maps."""
    seeds = iter(range(1000))

    def draw(count: int, intact: bool) -> None:
        for layout in model.stream(category, count=count, seed=next(seeds), intact=intact):
            layout.label_map(128)

    def arrays(count: int) -> None:
        deque(model.stream_arrays(category, count=count, seed=next(seeds), intact=False, size=128), maxlen=0)

    figures = {
        "first call s": seconds(lambda: draw(1, intact))[0],
        "one object ms": 1000 * seconds(lambda: draw(1, intact), rounds=9)[0],
        "first draws": count / seconds(lambda: draw(count, False))[0],
    }
    arrays(1)
    figures["arrays"] = count / seconds(lambda: arrays(count))[0]
    return figures | {"generate": count / seconds(lambda: draw(count, True))[0]} if intact else figures


def time_edits(model: opal.OpalNet, layout: opal.Layout) -> dict[str, float]:
    fewer, mask = model.remove_parts(layout, len(layout.parts) - 1), layout.label_map(256) > 0
    edits = {
        "scale and redraw ms": lambda: model.redraw(layout.scale(0, 1.2)),
        "add_parts ms": lambda: model.add_parts(fewer, [layout.names[-1]]),
        "complete ms": lambda: model.complete(layout, keep=0),
        "vary 8 ms": lambda: model.vary(layout, count=8),
        "interpolate ms": lambda: model.interpolate(layout, fewer),
        "segment ms": lambda: model.segment(mask, layout.category),
        "score ms": lambda: model.score([layout]),
    }
    return {name: 1000 * taken for name, taken in zip(edits, seconds(*edits.values(), rounds=3), strict=True)}


def time_scenes(model: opal.OpalNet, count: int) -> dict[str, float]:
    scenes = Scenes(model, "horse,person,car", count=count)
    return {"scenes": count / seconds(lambda: [scene.maps() for scene in scenes])[0]}


@click.command(help=__doc__)
@click.argument("source", type=click.Path(exists=True))
@click.option("--config", default="{}", help="Changes to the default settings, as JSON.")
@click.option("--preset", is_flag=True, help="Generate and edit with the preset, and train nothing.")
@click.option("--count", default=288, help="Objects to generate.")
@click.option("--batch-size", default=32)
@click.option("--edits/--no-edits", default=True)
@click.option("--out", help="Save the briefly trained model here.")
def main(source: str, config: str, preset: bool, count: int, batch_size: int, edits: bool, out: str | None) -> None:
    data = opal.load_dataset(source).split()[0]
    category = max(data.taxonomy, key=lambda each: each.objects).name
    model = opal.load_model() if preset else opal.OpalNet(data.taxonomy, for_hardware(Settings.of(json.loads(config))))
    figures = {} if preset else time_training(model, data, batch_size)
    figures |= time_generation(model, category, count, intact=preset)
    if preset:
        figures |= time_scenes(model, count // 4)
    if edits:
        figures |= time_edits(model, model.generate(category)[0] if preset else data.select([category])[0])
    if out:
        model.save(out)
    where = {"backend": keras.backend.backend(), "device": "GPU" if has_accelerator() else "CPU"}
    print(json.dumps(where | {name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
