"""The train command beside another version of itself, in lockstep: python benchmarks/versions.py OTHER [CASE...].

The other version is imported from the folder OTHER, which `pip install --no-deps --target OTHER CHECKOUT`
makes. The two processes take turns of a few steps, so that a drift in the machine's speed affects both alike.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from math import ceil
from unittest import mock

from cases import CASES, LAZY

SETTINGS = (
    "size=small data.options.count=200 metrics=none steps=1000000 grid_every=1000000 checkpoint.every_minutes=null"
)


def contend(arguments: list[str]) -> None:
    """Train for as many steps as each line of the input asks, and answer with their seconds."""
    import pytorch_lightning as pl

    from ganzoo import train

    class Turns(pl.Callback):
        left, started = 1, 0.0

        def on_train_batch_start(self, *_: object) -> None:
            self.left -= 1
            if not self.left:
                print(time.perf_counter() - self.started, file=sys.__stdout__, flush=True)
                self.left, self.started = int(input()), time.perf_counter()

    with mock.patch.object(pl.LightningModule, "configure_callbacks", Turns), redirect_stdout(sys.stderr):
        train.main(arguments)


def _turn(process: subprocess.Popen, steps: int) -> float:
    print(steps, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def compare(name: str, precision: str, other: str, seconds: float) -> str:
    """The median and the quartiles of this version's time over the other's."""
    settings = [*SETTINGS.split(), *CASES[name].split(), f"trainer.precision={precision}"]
    settings += ["model.growing=0"] * (name == "stylegan")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with tempfile.TemporaryDirectory() as scratch:
        pair = [
            subprocess.Popen(
                [sys.executable, __file__, "--contend", *settings, f"out={scratch}/{index}"],
                env=os.environ | changes,
                **pipes,
            )
            for index, changes in enumerate([{}, {"PYTHONPATH": other}])
        ]
        try:
            for process in pair:
                process.stdout.readline()
            steps = LAZY.get(name, 1)
            cost = [_turn(process, steps) for process in pair * 2][-1]
            steps, ratios, end = steps * ceil(0.2 / cost), [], time.monotonic() + seconds
            while len(ratios) < 5 or time.monotonic() < end:
                ours, theirs, theirs_again, ours_again = (_turn(process, steps) for process in [*pair, *pair[::-1]])
                ratios.append((ours + ours_again) / (theirs + theirs_again))
        finally:
            for process in pair:
                process.kill()
                process.wait()
    low, median, high = statistics.quantiles(ratios)
    return f"{median:.3f} ({low:.2f}-{high:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other")
    parser.add_argument("names", nargs="*", default=list(CASES))
    parser.add_argument("--precisions", nargs="+", default=["32-true", "bf16-mixed"])
    parser.add_argument("--seconds", type=float, default=20, help="for each case in each precision")
    options = parser.parse_args()
    print(f"| Case | {' | '.join(options.precisions)} |\n{'|---' * (1 + len(options.precisions))}|")
    for name in options.names:
        cells = (compare(name, precision, options.other, options.seconds) for precision in options.precisions)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    contend(sys.argv[2:]) if sys.argv[1:2] == ["--contend"] else main()
