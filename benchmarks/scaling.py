"""The commands: how soon they answer, and caching, start and memory on 1,000 to 100,000 JPEGs. Linux only."""

import argparse
import io
import os
import re
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

from ganzoo.data.orchard import Orchard


def fill(folder: Path, count: int) -> None:
    """128 px JPEGs, a thousand to a subfolder. They repeat, which changes nothing that is timed."""
    source, pictures = Orchard(500, 0), []
    for index in range(500):
        source.read(index, 128).save(file := io.BytesIO(), "JPEG")
        pictures.append(file.getvalue())
    for index in range(count):
        (folder / str(index // 1000)).mkdir(parents=True, exist_ok=True)
        (folder / str(index // 1000) / f"{index}.jpg").write_bytes(pictures[index % 500])


def watch(*arguments: str, first_row: Path | None = None) -> tuple[float, list[float]]:
    """Seconds until the command ends or writes `first_row`, and its unmapped memory in MB from then on."""
    started, seconds, memory = time.monotonic(), None, []
    process = subprocess.Popen([sys.executable, "-m", "ganzoo", *arguments], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        if seconds is None and first_row is not None and first_row.exists():
            seconds, memory = time.monotonic() - started, []
        if found := re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            memory.append(int(found[1]) / 1000)
        time.sleep(0.1)
    assert process.returncode == 0
    return seconds or time.monotonic() - started, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=500)
    steps = parser.parse_args().steps
    for words in (["list"], ["train", "--help"], ["sample", "--help"]):
        call = partial(subprocess.run, [sys.executable, "-m", "ganzoo", *words], stdout=subprocess.DEVNULL, check=True)
        least, _, median, _, most = sorted(timeit.repeat(call, number=1, repeat=5))
        print(f"ganzoo {' '.join(words)}: {median:.2f} s ({least:.2f}-{most:.2f})")
    print("images   caching s   peak MB   cached start s   training MB: early, late")
    for count in (1000, 10_000, 100_000):
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            os.environ["GANZOO_CACHE"] = str(scratch / "cache")
            fill(scratch / "photos", count)
            data = "data=folder", f"data.root={scratch / 'photos'}", "data.resolution=64"
            os.chdir(scratch)
            caching, building = watch("prepare", *data)
            settings = "model=dcgan", "size=tiny", "metrics=none", "data.batch_size=16", "grid_every=500"
            start, memory = watch(
                "train", *data, *settings, f"steps={steps}", "out=run", first_row=Path("run/metrics.csv")
            )
            early, late = memory[len(memory) // 4], max(memory[len(memory) // 2 :])
            print(
                f"{count:7,} {caching:10.1f} {max(building):9.0f} {start:16.1f} {early:19.0f}, {late:.0f}", flush=True
            )
            os.chdir(scratch.parent)


if __name__ == "__main__":
    main()
