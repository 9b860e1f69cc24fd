"""The `opal` command. A command's file imports the rest of the package only when it runs, so help is instant."""

import importlib
from typing import Any

import click

from opal_keras.errors import OpalError

_COMMANDS = ("generate", "edit", "segment", "scenes", "studio", "inspect", "train", "evaluate", "tune", "export")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"{__name__}.{cmd_name}").command if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (OpalError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="opal-keras")
def main() -> None:
    """Generate and edit objects part by part."""
