"""Reading labelled sets of 1,000 to 100,000 different photos, from a cold cache and from a warm one."""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from ganzoo.config.compose import composed, plain
from ganzoo.data.opening import open_data

WIDTH, HEIGHT, BOXES, FRAMES = 96, 72, 5, 100


def fill(root: Path, count: int, classes: int) -> None:
    """Clips whose frames all have the same names, in three formats. Every tenth photo is a copy of the one before."""
    chance, images, annotations = np.random.default_rng(0), [], []
    for index in range(count):
        clip, stem = root / f"clip{index // FRAMES}", f"frame{index % FRAMES}"
        for folder in ("images", "labels", "Annotations", "masks") if index % FRAMES == 0 else ():
            (clip / folder).mkdir(parents=True)
        blocks = np.random.default_rng(index - (index % 10 == 9)).integers(0, 256, (9, 12, 3), np.uint8)
        Image.fromarray(blocks).resize((WIDTH, HEIGHT)).save(clip / f"images/{stem}.jpg", quality=70 + index % 10)
        images.append({"id": index, "file_name": f"{clip.name}/images/{stem}.jpg", "width": WIDTH, "height": HEIGHT})
        lines, objects, mask = "", "", Image.new("L", (WIDTH, HEIGHT))
        for x, y, label in chance.integers(0, [WIDTH - 24, HEIGHT - 18, classes], (BOXES, 3)).tolist():
            lines += f"{label} {(x + 12) / WIDTH:.6f} {(y + 9) / HEIGHT:.6f} 0.25 0.25\n"
            corners = f"<xmin>{x}</xmin><ymin>{y}</ymin><xmax>{x + 24}</xmax><ymax>{y + 18}</ymax>"
            objects += f"<object><name>{label}</name><bndbox>{corners}</bndbox></object>"
            annotations.append({"image_id": index, "category_id": label, "bbox": [x, y, 24, 18]})
            mask.paste(1 + label % 5, (x, y, x + 24, y + 18))
        (clip / f"labels/{stem}.txt").write_text(lines)
        (clip / f"Annotations/{stem}.xml").write_text(f"<annotation>{objects}</annotation>")
        mask.save(clip / f"masks/{stem}.png")
    categories = [{"id": label, "name": str(label)} for label in range(classes)]
    (root / "coco.json").write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )


def seconds(root: Path, kind: str) -> tuple[float, int]:
    """All that `train` does with a set before its first step. Also gives how many photos it kept."""
    model, reader, needs = ("unet", "masks", "maps") if kind == "masks" else ("ssd", "boxes", "boxes")
    settings = [f"model={model}", f"data={reader}", f"data.root={root}", f"data.format={kind}", "data.resolution=32"]
    config, started = plain(composed("train", settings))["data"], time.perf_counter()
    data = open_data(config, needs)
    assert data.digest
    return time.perf_counter() - started, sum(len(split) for split in (data.train, data.val, data.pick) if split)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--formats", nargs="+", default=["yolo", "voc", "coco", "masks"])
    parser.add_argument("--classes", type=int, default=800)
    options = parser.parse_args()
    print(" photos  format   cold s  ms a photo   warm s     kept")
    for count in options.counts:
        with tempfile.TemporaryDirectory() as name:
            fill(root := Path(name, "set"), count, options.classes)
            for kind in options.formats:
                os.environ["GANZOO_CACHE"] = str(Path(name, f"cache_{kind}"))
                (cold, kept), (warm, _) = seconds(root, kind), seconds(root, kind)
                print(f"{count:7,}  {kind:6} {cold:8.1f} {1000 * cold / count:11.2f} {warm:8.1f} {kept:8,}", flush=True)


if __name__ == "__main__":
    main()
