"""All that is to be measured on a GPU, in about half an hour. Each part writes its output to a file of its own.

A part that fails or runs out of time does not stop the rest. Words with an = in them go to the main job, such as
metrics.weights=FILE on a machine that cannot download.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
PEERS = "bigbigan biggan stylegan2 sygan cyclegan ssd"
# Each has its limit in minutes.
PARTS = {
    "check": (3, "-m ganzoo.check device={device}"),
    "main": (7, "-m ganzoo.train model=bigbigan data=motorbike minutes=4 trainer.accelerator={device}"),
    "peers": (7, f"{{here}}/training.py {PEERS} --size {{size}} --rounds 3 --device {{device}}"),
    "models": (9, "-m ganzoo.check models=all seconds=2 ranks=false device={device}"),
    "compile": (6, "-m ganzoo.check models=bigbigan+stylegan2 compile=true ranks=false device={device}"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help=f"by default all of: {', '.join(PARTS)}")
    parser.add_argument("--out", type=Path, default=Path("outputs", time.strftime("%Y-%m-%d_%H-%M-%S_gpu")))
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--size", default="medium")
    options = parser.parse_intermixed_args()
    names, overrides = ([word for word in options.words if ("=" in word) == wanted] for wanted in (False, True))
    if unknown := set(names) - set(PARTS):
        parser.error(f"{min(unknown)} is not one of: {', '.join(PARTS)}")
    options.out.mkdir(parents=True, exist_ok=True)
    failures = 0
    for name in names or PARTS:
        minutes, line = PARTS[name]
        words = [word.format(here=HERE, **vars(options)) for word in line.split()]
        words += [f"size={options.size}"] * (name != "peers") + [f"out={options.out / 'run'}", *overrides] * (
            name == "main"
        )
        started, path = time.monotonic(), options.out / f"{name}.txt"
        with path.open("wb") as log:
            try:
                code = subprocess.call([sys.executable, "-u", *words], stdout=log, stderr=log, timeout=60 * minutes)
            except subprocess.TimeoutExpired:
                code = None
        failures += code != 0
        outcome = "ran out of time" if code is None else "failed" if code else "finished"
        print(f"{name} {outcome} after {time.monotonic() - started:.0f} s: {path}", flush=True)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
