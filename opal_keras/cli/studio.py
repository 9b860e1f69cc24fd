"""`opal studio`."""

from pathlib import Path

import click

from opal_keras.cli.options import model_option, open_model


@click.command("studio")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, metavar="N", help="0 takes any free port.")
@click.option("--browser/--no-browser", default=True, help="Whether to open the page.")
@click.option(
    "--shelf",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    metavar="DIR",
    help="Where edited objects are kept.  [default: in your data folder]",
)
@model_option
def command(port: int, browser: bool, shelf: Path | None, model_path: Path | None) -> None:
    """Generate and edit objects in the browser.

    The page is served to this computer only.
    """
    import threading
    import webbrowser

    from opal_keras.extras import require_extra

    require_extra("studio", "fastapi", "uvicorn")
    from opal_keras.studio import Server

    with Server(port, shelf) as server:
        click.echo("Loading the model...", err=True)
        server.start(open_model(model_path))
        click.echo(f"The studio is at {server.url} (Ctrl+C stops it)")
        click.echo(f"It keeps what you edit in {server.shelf}", err=True)
        if browser:
            # A text-mode browser would hold the terminal until it quits.
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.wait()
