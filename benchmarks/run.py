"""Time every feature through every interface, beside the speed baseline.

    python benchmarks/run.py BASELINE.py DATA_FOLDER [--only python] [--source large]

DATA_FOLDER holds `label-maps/`, `furniture.json` and `pascal-part/`; `large` is drawn by large.py. The `preset` goes
through every interface. For each other source a model trains briefly in Python, and that of `large` goes on through the
others. Every part runs in a fresh process, whose time and peak memory are printed.
Ratios are to the baseline's faster backend.
"""

import json
import tempfile
from pathlib import Path

import click
from timing import python

HERE = Path(__file__).parent
PARTS = ("python", "commands", "studio", "serving", "evaluation", "loading")
BACKENDS = ("tensorflow", "jax")
# For each source: its data, and the options of model.py.
SOURCES = {
    "preset": ("label-maps/person", ("--preset",)),
    "people": ("label-maps/person", ("--no-edits",)),
    "fast": ("label-maps/person", ("--no-edits", "--config", json.dumps({"base": "fast"}), "--count", 2000)),
    "furniture": ("furniture.json", ("--no-edits",)),
    "large": ("", ("--count", 96)),
}
LARGE_COMMANDS = "--count", 400, *(word for name in ("generate", "segment", "inspect") for word in ("--only", name))


def show(title: str, backend: str, script: str, *arguments: object) -> None:
    finished = python(HERE / script, *arguments, KERAS_BACKEND=backend)
    click.echo(f"\n## {title} on {backend}: {finished}\n{finished.output.rstrip()}")


def time_baseline(baseline: Path) -> dict[str, float]:
    rates = [json.loads(python(baseline, KERAS_BACKEND=backend).output.splitlines()[-1]) for backend in BACKENDS]
    click.echo(f"## Baseline, objects a second\n{rates}")
    train, decode = (max(own[name] for own in rates) for name in ("train", "decode"))
    return {"train": train, "train every stage": train} | dict.fromkeys(("generate", "first draws", "arrays"), decode)


def time_python(source: str, backend: str, best: dict[str, float], *arguments: object) -> None:
    finished = python(HERE / "model.py", *arguments, KERAS_BACKEND=backend)
    figures = json.loads(finished.output.splitlines()[-1])
    ratios = ", ".join(f"{name} {figures[name] / rate:.2f}x" for name, rate in best.items() if name in figures)
    click.echo(f"\n## {source}, Python on {backend}: {finished}\n{ratios}\n{figures}")


@click.command(help=__doc__)
@click.argument("baseline", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
@click.option("--source", "sources", type=click.Choice(list(SOURCES)), multiple=True, default=list(SOURCES))
def main(baseline: Path, folder: Path, parts: tuple[str], sources: tuple[str]) -> None:
    best = time_baseline(baseline) if "python" in parts else {}
    for source in sources if set(parts) - {"evaluation", "loading"} else ():
        with tempfile.TemporaryDirectory() as scratch:
            (name, options), file, is_large = SOURCES[source], Path(scratch, "model.keras"), source == "large"
            data, chosen = (Path(scratch, "large"), ("--model", file)) if is_large else (folder / name, ())
            if is_large:
                python(HERE / "large.py", data)
            for backend in BACKENDS if "python" in parts else BACKENDS[:is_large]:
                time_python(source, backend, best, data, *options, *("--out", file) * is_large)
            if source not in ("preset", "large"):
                continue
            if "commands" in parts:
                show(f"{source}, commands", BACKENDS[0], "commands.py", data, *chosen, *LARGE_COMMANDS * is_large)
            if "studio" in parts:
                show(f"{source}, studio", BACKENDS[0], "studio.py", *chosen, *("--objects", 3) * is_large)
            if "serving" in parts:
                show(f"{source}, SavedModel", "tensorflow", "serving.py", *chosen, *("--count", 8) * is_large)
    if "evaluation" in parts:
        show("Evaluation", BACKENDS[-1], "evaluation.py", folder / "label-maps", "--count", 2000)
    if "loading" in parts:
        show("Loading", BACKENDS[-1], "loading.py", "pascal-part", folder / "pascal-part", "--files", 2000)
        counts = "--objects", 5000, "--objects", 20_000
        show("Loading", BACKENDS[-1], "loading.py", "label-maps", folder / "label-maps", *counts)


if __name__ == "__main__":
    main()
