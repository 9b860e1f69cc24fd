"""Time every feature through every interface, beside the speed baseline.

    python benchmarks/run.py BASELINE.py DATA_FOLDER [--only model] [--backend jax]

DATA_FOLDER holds `label-maps/`, `furniture.json` and `pascal-part/`. Every part runs in a fresh process, whose time
and peak memory are printed. Ratios are to the baseline's faster backend in this run.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

HERE = Path(__file__).parent
PARTS = ("model", "start", "commands", "serving", "evaluation", "loading")
BACKENDS = ("tensorflow", "jax")


def run(backend: str, *arguments: object, **variables: str) -> tuple[str, float, float]:
    """The output, seconds and peak megabytes of a Python process."""
    command = [sys.executable, *map(str, arguments)]
    variables = os.environ | {"KERAS_BACKEND": backend, **variables}
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=errors, text=True)
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            raise click.ClickException(f"{' '.join(command)} failed:\n{errors.read()}")
    return output, time.perf_counter() - start, usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))


def show(backend: str, script: str, *arguments: object) -> None:
    output, seconds, megabytes = run(backend, HERE / script, *arguments)
    click.echo(f"\n## {script} on {backend}: {seconds:.0f} s, peak {megabytes:,.0f} MB\n{output.rstrip()}")


def time_models(baseline: Path, sources: list[object], backends: tuple[str, ...], options: list[str]) -> None:
    baselines = [json.loads(run(backend, baseline)[0].splitlines()[-1]) for backend in backends]
    click.echo(f"## Baseline, objects a second\n{baselines}")
    best = {"train": max(own["train"] for own in baselines), "generate": max(own["decode"] for own in baselines)}
    for source in sources:
        for backend in backends:
            output, _, megabytes = run(backend, HERE / "model.py", source, *options)
            figures = json.loads(output.splitlines()[-1])
            ratios = ", ".join(f"{name} {figures[name] / rate:.1f}x" for name, rate in best.items())
            click.echo(f"\n## {Path(str(source)).name} on {backend}: {ratios}, peak {megabytes:,.0f} MB\n{figures}")


def time_start(backend: str, furniture: Path) -> None:
    """Each command at a small size, where starting up is most of it. The first round has empty caches."""
    with tempfile.TemporaryDirectory() as folder:
        out = "--out", Path(folder, "out"), "--overwrite"
        commands = {
            "--help": (),
            "generate": ("horse", "--count", 16, "--out", folder, "--overwrite"),
            "edit": (Path(folder, "horse", "0000.json"), "--scale", "body=1.2", *out),
            "inspect": (furniture,),
            "train": (furniture, "--epochs", 1, "--out", Path(folder, "model.keras"), "--overwrite"),
            "export": ("--out", Path(folder, "served")),
        }
        programs = {"import keras": ("-c", "import keras")}
        programs |= {f"opal {name}": ("-m", "opal_keras", name, *rest) for name, rest in commands.items()}
        click.echo(f"\n## Start on {backend}")
        for name, arguments in programs.items():
            _, first, megabytes = run(backend, *arguments, OPAL_CACHE=folder)
            again = f", then {run(backend, *arguments, OPAL_CACHE=folder)[1]:.2f} s" if first < 15 else ""
            click.echo(f"{name}: {first:.2f} s{again}, peak {megabytes:,.0f} MB")


@click.command(help=__doc__)
@click.argument("baseline", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
@click.option("--backend", "backends", type=click.Choice(BACKENDS), multiple=True, default=BACKENDS)
@click.option("--source", "sources", multiple=True, default=("label-maps", "furniture.json", "large"))
@click.option("--config", default="{}", help="Changes to the default settings, as JSON.")
@click.option("--count", default=5000, help="Objects to generate in Python.")
def main(
    baseline: Path, data: Path, parts: tuple[str], backends: tuple[str], sources: tuple[str], config: str, count: int
) -> None:
    if "model" in parts:
        paths = [name if name == "large" else data / name for name in sources]
        time_models(baseline, paths, backends, ["--config", config, "--count", str(count)])
    for backend in backends:
        if "start" in parts:
            time_start(backend, data / "furniture.json")
        if "commands" in parts:
            show(backend, "studio.py", "--category", "person", "--size", 128)
    if "serving" in parts and "tensorflow" in backends:
        show("tensorflow", "serving.py")
    if "evaluation" in parts:
        show(backends[-1], "evaluation.py", data / "label-maps")
    if "loading" in parts:
        show(backends[-1], "loading.py", "pascal-part", data / "pascal-part")
        show(backends[-1], "loading.py", "label-maps", data / "label-maps", "--train")


if __name__ == "__main__":
    main()
