"""The pictures that a run leaves."""

import math

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from opal_keras.models.generator import Generator
from opal_keras.rendering import contact_sheet
from opal_keras.training.checkpoint import Logs

_COLUMNS, _MIN_ROWS, _MAX_CATEGORIES = 8, 4, 32
_PANELS_IN_A_ROW = 4


def sample_sheet(model: Generator) -> Image.Image:
    """The first draws of seed 0, in whole rows for each of the first 32 categories."""
    names = model.taxonomy.names[:_MAX_CATEGORIES]
    count = _COLUMNS * math.ceil(_MIN_ROWS / len(names))
    return contact_sheet(
        [layout for name in names for layout in model.generate(name, count=count, intact=False)], columns=_COLUMNS
    )


def loss_plot(history: list[Logs], kept: int) -> Figure:
    """A panel for each term of the loss, in training and on validation, with a line at the epoch that was kept."""
    names = sorted((name for name in history[0] if not name.startswith("val_")), key=lambda name: name != "loss")
    columns = min(len(names), _PANELS_IN_A_ROW)
    rows = math.ceil(len(names) / columns)
    figure = Figure(figsize=(3.4 * columns, 2.6 * rows), layout="constrained")
    epochs, marker = range(1, len(history) + 1), "." if len(history) < 20 else None
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(rows, columns, place, title=name, xlabel="epoch")
        for label, key in (("training", name), ("validation", f"val_{name}")):
            if key in history[0]:
                axes.plot(epochs, [logs[key] for logs in history], label=label, marker=marker)
        axes.axvline(kept, color="grey", linestyle=":", label="kept")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.axes[0].legend()
    return figure
