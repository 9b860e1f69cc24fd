"""Time every feature through every interface, beside the speed baseline.

    python benchmarks/run.py BASELINE.py DATA_FOLDER [--only python] [--backend jax] [--source large]

DATA_FOLDER holds `label-maps/`, `furniture.json` and `pascal-part/`; `large` is drawn by large.py. For each source,
the default model trains briefly in Python and then goes through the other interfaces. So does the `preset`. Every part
runs in a fresh process, whose time and peak memory are printed. Ratios are to the baseline's faster backend.
"""

import json
import tempfile
from pathlib import Path

import click
from timing import python

HERE = Path(__file__).parent
PARTS = ("python", "commands", "studio", "serving", "evaluation", "loading")
BACKENDS = ("tensorflow", "jax")
# For each source, the options of model.py and of commands.py.
SOURCES = {
    "preset": (("--preset",), ("--count", 100_000)),
    "label-maps": ((), ("--count", 30_000)),
    "furniture.json": ((), ("--count", 30_000, "--tune")),
    "large": (("--count", 800, "--rounds", 1), ("--count", 10_000)),
}


def show(title: str, backend: str, script: str, *arguments: object) -> None:
    finished = python(HERE / script, *arguments, KERAS_BACKEND=backend)
    click.echo(f"\n## {title} on {backend}: {finished}\n{finished.output.rstrip()}")


def time_baseline(baseline: Path, backends: tuple[str, ...]) -> dict[str, float]:
    rates = [json.loads(python(baseline, KERAS_BACKEND=backend).output.splitlines()[-1]) for backend in backends]
    click.echo(f"## Baseline, objects a second\n{rates}")
    train, decode = (max(own[name] for own in rates) for name in ("train", "decode"))
    return {"train": train, "train with XLA": train, "generate": decode}


def time_python(source: str, backend: str, best: dict[str, float], *arguments: object) -> None:
    finished = python(HERE / "model.py", *arguments, KERAS_BACKEND=backend)
    figures = json.loads(finished.output.splitlines()[-1])
    ratios = ", ".join(f"{name} {figures[name] / rate:.1f}x" for name, rate in best.items() if name in figures)
    click.echo(f"\n## {source}, Python on {backend}: {finished}\n{ratios}\n{figures}")


@click.command(help=__doc__)
@click.argument("baseline", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
@click.option("--backend", "backends", type=click.Choice(BACKENDS), multiple=True, default=BACKENDS)
@click.option("--source", "sources", type=click.Choice(list(SOURCES)), multiple=True, default=list(SOURCES))
def main(baseline: Path, folder: Path, parts: tuple[str], backends: tuple[str], sources: tuple[str]) -> None:
    best = time_baseline(baseline, backends) if "python" in parts else {}
    for source in sources if set(parts) - {"evaluation", "loading"} else ():
        with tempfile.TemporaryDirectory() as scratch:
            data = {"large": Path(scratch, "large"), "preset": folder / "label-maps"}.get(source, folder / source)
            if source == "large":
                python(HERE / "large.py", data)
            (sizes, options), file = SOURCES[source], Path(scratch, "model.keras")
            made, chosen = ((), ()) if source == "preset" else (("--out", file), ("--model", file))
            for backend in backends:
                if "python" in parts or (chosen and not file.exists()):
                    time_python(source, backend, best, data, *sizes, *made)
                if "commands" in parts:
                    show(f"{source}, commands", backend, "commands.py", data, *chosen, *options)
                if "studio" in parts:
                    show(f"{source}, studio", backend, "studio.py", *chosen)
            if "serving" in parts:
                show(f"{source}, SavedModel", "tensorflow", "serving.py", *chosen)
    if "evaluation" in parts:
        show("Evaluation", backends[-1], "evaluation.py", folder / "label-maps")
    if "loading" in parts:
        show("Loading", backends[-1], "loading.py", "pascal-part", folder / "pascal-part")
        show("Loading", backends[-1], "loading.py", "label-maps", folder / "label-maps", "--train")


if __name__ == "__main__":
    main()
