"""Time a call, or a fresh process."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import NamedTuple

import click


class Finished(NamedTuple):
    """A process's output, its time by the clock, and the peak memory of it or its largest child."""

    output: str
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, peak {self.megabytes:,.0f} MB"


def python(*arguments: object, **variables: object) -> Finished:
    """Run Python with more environment variables. A child's peak starts at its parent's, so call this before Keras."""
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=errors, text=True)
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            raise click.ClickException(f"{' '.join(command)} failed:\n{errors.read()}")
    megabytes = usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))
    return Finished(output, time.perf_counter() - start, megabytes)


def seconds(*calls: Callable[[], object], rounds: int = 1) -> list[float]:
    """The median time of each call. They take turns, so that all meet the same load."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, own in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            own.append(time.perf_counter() - start)
    return list(map(statistics.median, times))
