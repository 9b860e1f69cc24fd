"""How fast the studio answers, and how fast `opal generate` streams to disk.

KERAS_BACKEND=jax python benchmarks/studio.py [--model FILE] [--count 100000] [--size 256]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from opal_keras.cli.options import open_model
from opal_keras.model_file import read_taxonomy
from opal_keras.studio import Server


def latencies(requests: list[Callable[[], httpx.Response]]) -> str:
    """The first request, which may compile, and the median and 95th percentile of the rest."""
    times = []
    for request in requests:
        start = time.perf_counter()
        request().raise_for_status()
        times.append(1000 * (time.perf_counter() - start))
    median, high = np.percentile(times[1:], [50, 95])
    return f"median {median:6.1f} ms   95% {high:6.1f} ms   first {times[0]:6.0f} ms"


def time_studio(model: Any) -> None:
    """Round trips over HTTP, as the page makes them, for objects of every category."""
    count = max(100 // len(model.taxonomy), 1)
    layouts = [layout for name in model.taxonomy.names for layout in model.generate(name, count=count)]
    bodies = {
        "redraw": [{"layout": layout.scale(0, 1.3).to_dict()} for layout in layouts],
        "reshuffle": [{"layout": layout.to_dict(), "locked": [0]} for layout in layouts[::4]],
        "generate": [{"category": layout.category, "seed": i} for i, layout in enumerate(layouts[::4])],
    }
    with Server() as server, httpx.Client(base_url=server.url, timeout=120, trust_env=False) as client:
        server.start(model)
        for name, requests in bodies.items():
            print(f"studio {name:10}", latencies([partial(client.post, f"api/{name}", json=x) for x in requests]))


def run_command(arguments: list[str], count: int) -> tuple[float, float]:
    """The seconds and the peak megabytes of one `opal generate`, start-up included."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "opal_keras", "generate", *arguments, "--count", str(count), "--out", out]
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{' '.join(command)} failed")
        return time.perf_counter() - start, usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))


def memory_rate(model: Any, category: str, count: int, size: int) -> float:
    """Objects a second from request to label maps, after compilation."""
    model.generate(category)
    start = time.perf_counter()
    for layout in model.stream(category, count=count):
        layout.label_map(size)
    return count / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--category", help="the model's first by default")
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--size", type=int, default=256)
    args = parser.parse_args()
    category = args.category or read_taxonomy(args.model).names[0]

    # The commands run first: a child's peak memory starts at its parent's.
    arguments = [category, "--size", str(args.size), *(["--model", str(args.model)] if args.model else [])]
    runs = {count: run_command(arguments, count) for count in (16, args.count // 10, args.count)}
    model = open_model(args.model)
    in_memory = memory_rate(model, category, args.count // 10, args.size)
    print(f"{os.environ['KERAS_BACKEND']}, {category}, {args.size} pixels: {in_memory:,.0f} objects/s in memory")
    for count, (seconds, megabytes) in runs.items():
        rate = f"{count / seconds:6,.0f} objects/s, {count / seconds / in_memory:4.0%} of that"
        print(f"opal generate --count {count:<7} {seconds:6.1f} s   {rate}   peak {megabytes:,.0f} MB")
    time_studio(model)


if __name__ == "__main__":
    main()
