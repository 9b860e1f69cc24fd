"""Time loading at scale, and measure its memory. Every figure comes from a fresh process with a cache of its own.

    python benchmarks/loading.py pascal-part FOLDER [--files 10103]
    python benchmarks/loading.py label-maps FOLDER [--objects 25000 --objects 100000] [--train]

To reach the count, the files in FOLDER are repeated under new names, in a temporary folder.
"""

import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from timing import python

folder_argument = click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))


@contextmanager
def repeated(folder: Path, pattern: str, count: int) -> Iterator[Path]:
    """A copy of `folder` in which the files that match `pattern` repeat until there are `count`."""
    files = sorted(folder.rglob(pattern))
    if not files:
        raise click.ClickException(f"{folder} holds no {pattern} files.")
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(
            shutil.copytree(folder, Path(scratch, folder.resolve().name), ignore=shutil.ignore_patterns(pattern))
        )
        for subfolder, _, _ in os.walk(data):
            os.chmod(subfolder, 0o700)
        for number, file in zip(range(count), itertools.cycle(files)):
            shutil.copyfile(file, data / file.parent.relative_to(folder) / f"{number:08}{file.suffix}")
        yield data


def measure(title: str, data: Path, command: str, *options: str) -> None:
    """Run an `opal` command on `data`, and print its time and memory."""
    click.echo(f"{title}: {python('-m', 'opal_keras', command, data, *options, OPAL_CACHE=data.parent / '.cache')}")


main = click.Group(help=__doc__)


@main.command("pascal-part")
@folder_argument
@click.option("--files", default=10_103)
def pascal_part(folder: Path, files: int) -> None:
    """Load .mat files, then again from the cache."""
    with repeated(folder, "*.mat", files) as data:
        measure(f"{files:,} .mat files", data, "inspect")
        measure(f"{files:,} .mat files, cached", data, "inspect")


@main.command("label-maps")
@folder_argument
@click.option("--objects", multiple=True, default=(25_000, 100_000))
@click.option("--train", is_flag=True, help="Also train the default model for one epoch.")
def label_maps(folder: Path, objects: tuple[int, ...], train: bool) -> None:
    """Load label maps at several counts, to show that time and memory grow in proportion."""
    for count in objects:
        with repeated(folder, "*.png", count) as data:
            measure(f"{count:,} label maps", data, "inspect")
            measure(f"{count:,} label maps, cached", data, "inspect")
            if train:
                model = str(data.parent / "model.keras")
                measure(f"{count:,} label maps, one epoch", data, "train", "--epochs", "1", "--out", model)


if __name__ == "__main__":
    main()
