"""Draw label maps of a large taxonomy: 100 categories of 40 parts, about 30 to an object.

python benchmarks/large.py FOLDER
"""

from pathlib import Path

import click
import numpy as np

from opal_keras import Layout, Part
from opal_keras.rendering import OutputFolder

CATEGORIES, PARTS, OBJECTS, COLUMNS = 100, 40, 14, 7
NAMES = [f"part_{index:02}" for index in range(PARTS)]
DISC = (np.hypot(*np.mgrid[-1:1:64j, -1:1:64j]) < 1).astype("uint8") * 255


def discs(category: str, share: float, random: np.random.Generator) -> Layout:
    """Overlapping discs on a jittered grid, of which about this share are there."""
    corners = np.stack(np.divmod(np.arange(PARTS), COLUMNS), axis=1) / 3.7 - 1 + random.uniform(0, 0.05, (PARTS, 2))
    kept = np.flatnonzero(random.random(PARTS) < share)
    return Layout(category, [Part(NAMES[i], (*corners[i], *corners[i] + 0.3), DISC) for i in kept], NAMES)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
def main(folder: Path) -> None:
    random = np.random.default_rng(0)
    for category in (f"kind_{number}" for number in range(CATEGORIES)):
        OutputFolder(folder, category).write(discs(category, 0.75 if i else 1, random) for i in range(OBJECTS))
        # Files of one name count as one image, and would all fall in one split.
        for file in list((folder / category).glob("0*")):
            file.rename(file.with_name(f"{category}_{file.name}"))


if __name__ == "__main__":
    main()
