"""The `DATA...` argument and its options, for every command that reads annotations."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from opal_keras.data import Dataset
    from opal_keras.taxonomy import Taxonomy

_SHOWN = 5


@dataclass(frozen=True)
class DataArguments:
    """What the user asked to read. The fields are `load_dataset`'s arguments."""

    paths: tuple[Path, ...]
    categories: tuple[str, ...] | None = None
    rename: dict[str, str] | None = None
    cache: bool = True

    def load(self, taxonomy: "Taxonomy | None" = None, *, report: bool = True) -> "Dataset":
        """Read with a progress bar, and with `report` say on stderr what was read, skipped and doubtful."""
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

        from opal_keras.data import load_dataset

        console = Console(stderr=True)
        columns = TextColumn("Reading {task.description}", markup=False), BarColumn(), MofNCompleteColumn()
        with Progress(
            *columns, TimeRemainingColumn(), console=console, transient=True, disable=not console.is_terminal
        ) as bar:
            task = bar.add_task("", total=None)
            dataset = load_dataset(
                *self.paths,
                categories=self.categories,
                rename=self.rename,
                taxonomy=taxonomy,
                cache=self.cache,
                progress=lambda path, done, total: bar.update(task, description=path.name, completed=done, total=total),
            )
        if report:
            click.echo(f"Read {len(dataset):,} objects.", err=True)
            for title, notes in (("Skipped", dataset.skipped), ("Warned of", dataset.warnings)):
                if notes:
                    click.echo("\n  ".join([f"{title} {len(notes):,}:", *map(str, notes[:_SHOWN])]), err=True)
                if len(notes) > _SHOWN:
                    click.echo(f"  and {len(notes) - _SHOWN:,} more, which `opal inspect` lists.", err=True)
        return dataset


def _read_renames(context: click.Context, parameter: click.Parameter, rules: tuple[str, ...]) -> dict[str, str]:
    rename = {}
    for rule in rules:
        old, _, new = (side.strip() for side in rule.rpartition("="))
        if not (old and new):
            raise click.BadParameter(f"Write OLD=NEW, or PATH:OLD=NEW for one source. Received: {rule!r}.")
        rename[old] = new
    return rename


def data_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command `DATA...`, `--categories`, `--rename` and `--no-cache`, as one argument `data: DataArguments`."""

    @click.argument("paths", metavar="DATA...", nargs=-1, required=True, type=click.Path(path_type=Path))
    @click.option("--categories", metavar="NAME,...", multiple=True, help="Read these categories alone.")
    @click.option(
        "--rename",
        metavar="[PATH:]OLD=NEW",
        multiple=True,
        callback=_read_renames,
        help="Rename a category, everywhere or in one source. Repeatable.",
    )
    @click.option("--no-cache", is_flag=True, help="Neither use nor keep prepared objects on disk.")
    @functools.wraps(command)
    def with_data(
        paths: tuple[Path, ...], categories: tuple[str, ...], rename: dict[str, str], no_cache: bool, **options: Any
    ) -> Any:
        return command(data=DataArguments(paths, categories or None, rename, not no_cache), **options)

    return with_data
