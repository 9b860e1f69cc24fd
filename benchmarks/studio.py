"""Time the studio's round trips over HTTP, as the page makes them, for objects of every category.

KERAS_BACKEND=jax python benchmarks/studio.py [--model FILE]
"""

from functools import partial
from pathlib import Path

import click
import httpx
import numpy as np
from timing import seconds

from opal_keras.cli.options import open_model
from opal_keras.studio import Server


@click.command(help=__doc__)
@click.option("--model", "path", type=click.Path(exists=True, path_type=Path), help="Default: the preset.")
@click.option("--objects", default=44, help="Objects to edit, taken from the categories in turn.")
def main(path: Path | None, objects: int) -> None:
    model = open_model(path)
    names = model.taxonomy.names
    layouts = [model.generate(names[seed % len(names)], seed=seed)[0] for seed in range(objects)]
    requests = {
        "reshape (a step of a drag)": [
            {"layout": layout.to_dict(), "part": 0, "box": layout.scale(0, 1.3).parts[0].box} for layout in layouts
        ],
        "reshuffle": [{"layout": layout.lock(0).to_dict()} for layout in layouts[::4]],
        "similar 12": [{"layout": layout.to_dict()} for layout in layouts[::10]],
        "generate 12": [{"category": layout.category} for layout in layouts[::10]],
    }
    with Server() as server, httpx.Client(base_url=server.url, timeout=120, trust_env=False) as client:
        server.start(model)

        def post(route: str, body: dict) -> None:
            client.post(f"api/{route}", json=body).raise_for_status()

        for name, bodies in requests.items():
            post(name.split()[0], bodies[0])
            times = 1000 * np.array(seconds(*(partial(post, name.split()[0], body) for body in bodies)))
            click.echo(f"{name}: median {np.median(times):.0f} ms, slowest {times.max():.0f} ms")


if __name__ == "__main__":
    main()
