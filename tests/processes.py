"""Run recipes and commands as a user would, each in a process of its own."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

RECIPES = Path(__file__).parents[1] / "recipes"


@contextmanager
def python(*arguments, cwd=None, **variables):
    """A running interpreter, killed at the end if it still runs. Standard error comes with its output."""
    inherited = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    inherited.pop("TF_CPP_MIN_LOG_LEVEL", None)
    command, pipes = (
        [sys.executable, *map(str, arguments)],
        {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT},
    )
    with subprocess.Popen(command, cwd=cwd, env=inherited | variables, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(process):
    """Wait for a process to succeed."""
    output, _ = process.communicate(timeout=600)
    assert process.returncode == 0, output
    return output


def run(*arguments, **options):
    with python(*arguments, **options) as process:
        return output_of(process)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
