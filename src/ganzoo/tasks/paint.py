"""Label map to image: painting, editing, and new labelled pairs."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core import Config, UserError, fixed_subset
from ganzoo.core.console import counted, listed, say, tracked
from ganzoo.data.dataset import Dataset
from ganzoo.data.described import open_pictures, readable
from ganzoo.data.folder import FolderSource
from ganzoo.data.formats.coco import coco_text
from ganzoo.data.formats.mask_labels import LEGEND_FILE
from ganzoo.data.formats.names import Layout
from ganzoo.data.formats.pairing import pair_up
from ganzoo.data.labelled import aligned
from ganzoo.data.legend import Legend, codes_of
from ganzoo.data.provenance import Identity, Stamp
from ganzoo.files.outputs import Outputs
from ganzoo.files.paths import check_apart, existing
from ganzoo.files.pictures import as_image, as_pixels, png, side_by_side
from ganzoo.layers.tiles import resized_maps
from ganzoo.models.painter import Painter
from ganzoo.networks.encoders import Encoder
from ganzoo.tasks.paint_scores import PaintEvaluator, open_segmenter
from ganzoo.tasks.task import Evaluator, Graph, Task, targets_for

BOXES_FILE = "boxes.json"


Work = Callable[[], tuple[Tensor, list[Identity]]]
"""Paints one input that has been read. Returns the picture, and the photos that went into it."""


class _Partners:
    """The file that goes with each input: the one of the same stem, or the only one."""

    def __init__(self, key: str, path: str, inputs: FolderSource, outputs: Outputs, ranges: Config | None) -> None:
        self.files = files = open_pictures(Path(path), key, ranges)
        check_apart(outputs.path, files.root)
        outputs.protect([files.root, *files.paths])
        if len(files.names) == 1:
            self.of = dict.fromkeys(range(len(inputs.names)), 0)
            return
        pairs = pair_up(Layout([*files.names, *inputs.names]), files.names, inputs.names)
        places = {name: place for place, name in enumerate(files.names)}
        partners = {name: places[own] for own, names in pairs.items() for name in names}
        self.of = {index: partners[name] for index, name in enumerate(inputs.names) if name in partners}
        if not self.of:
            raise UserError(f"No file in {key}={path} has the stem of one in input={inputs.root}. Name them alike.")
        if alone := [name for name in inputs.names if name not in partners]:
            say(f"Left out {counted(len(alone), 'input')} that {key}= has no file for:{listed(alone, 20)}")


class Paint(Task[Painter]):
    next_steps = (
        ("Draw pairs", "sample", "n=100 out=pairs"),
        ("Paint maps", "predict", "input=MAPS out=painted"),
        ("Edit a photo", "predict", "input=EDITED_MAP photo=PHOTO before=MAP out=edited"),
    )
    sample_keys, predict_keys = ("truncation",), ("style", "instances", "photo", "before")

    def __init__(self, model: Painter) -> None:
        super().__init__(model)
        self.legend = Legend(**model.spec["legend"])

    def evaluator(self, data: Dataset, metrics: Config) -> Evaluator | None:
        return None if metrics["name"] == "none" and not metrics["judge"] else PaintEvaluator(self.model, data, metrics)

    def previews(self, data: Dataset) -> dict[str, Image.Image]:
        """Validation maps, each with its photo and then its paintings from two seeds."""
        assert data.val is not None
        photos, maps = data.val.pairs(fixed_subset(len(data.val), 21))
        painted = [self.model.paint(maps, seed) for seed in (0, 1)]
        return {"samples": side_by_side(self.legend.shown(maps), photos, *painted, groups=3)}

    def sample_names(self, config: Config) -> list[str]:
        count = config["n"]
        pictures = [f"{folder}/{index:06d}.png" for folder in ("images", "masks") for index in range(count)]
        return [*pictures, LEGEND_FILE, *[BOXES_FILE] * bool(len(self.model.memory.boxes))]

    def sample_files(self, config: Config) -> Iterator[tuple[str, bytes]]:
        model, stamp, listing = self.model, Stamp(self.model.seen.numpy()), []
        chunks = model.stream(range(config["n"]), config["seed"], config["truncation"])
        for number, (images, maps, boxes) in enumerate(tracked(chunks, -(-config["n"] // model.chunk), "Sampling")):
            for row, (pixels, labels) in enumerate(zip(images.cpu(), maps.cpu().numpy(), strict=True)):
                name = f"{number * model.chunk + row:06d}.png"
                yield f"images/{name}", png(as_image(pixels), stamp.next())
                yield f"masks/{name}", png(self.legend.write(labels))
                if boxes is not None:
                    listing.append((f"images/{name}", *model.geometry.picture[::-1], boxes[row].tolist()))
        yield LEGEND_FILE, json.dumps({"ganzoo": asdict(self.legend)}).encode()
        if listing:
            yield BOXES_FILE, coco_text(self.legend.names[1:], listing, f"Generated by a {self.name}").encode()

    def sample_sheet(self, config: Config) -> Image.Image:
        images, maps = self.model.sample_pairs(config["n"], config["seed"], config["truncation"])
        return side_by_side(self.legend.shown(maps), images, groups=max(1, round((len(maps) / 2) ** 0.5)))

    def _map(self, files: FolderSource, index: int, photos: FolderSource | None = None, photo: int = 0) -> Tensor:
        """At its own size, or at that of a photo."""
        name = files.names[index]
        labels = Image.fromarray(self.legend.read(files.read_raw(index), name))
        if photos is not None:
            frame = photos.frame(photo)
            labels = aligned(labels, frame, name, photos.names[photo]).resize(frame[:2], Image.Resampling.NEAREST)
        return torch.from_numpy(np.array(labels))

    def _painting(self, source: FolderSource, outputs: Outputs, config: Config) -> Callable[[int], Work | None]:
        ranges = self.model.spec.get("ranges")
        styles = None if config["style"] is None else _Partners("style", config["style"], source, outputs, ranges)
        objects = config["instances"] and _Partners("instances", config["instances"], source, outputs, None)

        def read(index: int) -> Work | None:
            if any(own and index not in own.of for own in (styles, objects)):
                return None
            labels, style, used = self._map(source, index), None, []
            if styles is not None:
                style = as_pixels(styles.files.read(styles.of[index], self.model.resolution))[None]
                used.append(styles.files.identity(styles.of[index]))
            numbers = _object_numbers(objects.files.read_raw(objects.of[index])) if objects else None
            return lambda: (self.model.paint(labels[None], config["seed"], style, index, numbers)[0], used)

        return read

    def _editing(self, source: FolderSource, outputs: Outputs, config: Config) -> Callable[[int], Work | None]:
        if config["style"] is not None:
            raise UserError("An edit takes its style from its own photo. Leave out style=.")
        if config["instances"] is not None:
            raise UserError("An edit takes the edges between its labels. Leave out instances=.")
        if config["before"] is None:
            raise UserError("photo= needs before=: the photo's map as it was, or a run of model=unet that can read it.")
        photos = _Partners("photo", config["photo"], source, outputs, self.model.spec.get("ranges"))
        path = existing("before", config["before"])
        is_run = path.suffix == ".ckpt" or (path / "checkpoints").is_dir()
        segmenter = open_segmenter("before", str(path), self.model.classes).to(self.model.device) if is_run else None
        befores = None if is_run else _Partners("before", str(path), source, outputs, None)

        def edit(photo: Tensor, before: Tensor | None, after: Tensor) -> Tensor:
            if before is None:
                assert segmenter is not None
                before = _without_slivers(segmenter.segment(photo[None])[0], after)
            return self.model.edit(photo, before, after, config["seed"])

        def read(index: int) -> Work | None:
            if index not in photos.of or (befores is not None and index not in befores.of):
                return None
            place = photos.of[index]
            photo, after = as_pixels(photos.files.read(place, None)), self._map(source, index, photos.files, place)
            before = None if befores is None else self._map(befores.files, befores.of[index], photos.files, place)
            used = [photos.files.identity(place)]
            return lambda: (edit(photo, before, after), used)

        return read

    def predict(self, source: FolderSource, outputs: Outputs, config: Config) -> str:
        """Only the reading is done by `readable`, so that a fault of the model is never taken for a broken file."""
        if config["photo"] is None and config["before"] is not None:
            raise UserError("before= is for editing, which needs photo= too.")
        read = (self._painting if config["photo"] is None else self._editing)(source, outputs, config)
        targets, stamp = targets_for(source, outputs), Stamp(self.model.seen.numpy())
        for index, work in readable(source, read, "Painting"):
            pixels, inputs = work()
            outputs.write_png(targets[index], png(as_image(pixels), stamp.next(inputs)), "prediction")
        return counted(stamp.count, "picture")

    def graphs(self) -> dict[str, Graph]:
        """SIMS's retrieval is a search, so only its refiner is traced."""
        model, side = self.model, self.model.geometry.side
        maps = {"maps": torch.randint(len(model.classes), (2, side, side * model.aspect))}
        canvas = torch.cat([self.example_images(), torch.ones(2, 1, side, side)], 1)
        second = {"canvas": canvas} if model.keeps_photos else {"latents": torch.randn(2, model.prior.size)}
        graphs = {"generator": Graph(model.average["generator"], maps | second, ["images"])}
        if isinstance(encoder := dict(model.average).get("encoder"), Encoder):
            graphs["encoder"] = Graph(lambda x: encoder.moments(x)[0], {"images": self.example_images()}, ["latents"])
        if model.upsampling:
            graphs["upsampler"] = Graph(model.average["upsampler"], {"images": self.example_images()}, ["enlarged"])
        return graphs


def _object_numbers(mask: Image.Image) -> Tensor:
    """(1, H, W), from a mask whose values or colours tell its objects apart."""
    values: np.ndarray = np.asarray(mask) if len(mask.getbands()) == 1 else codes_of(mask, "")
    return torch.from_numpy(values.astype(np.float32))[None]


def _without_slivers(read: Tensor, drawn: Tensor) -> Tensor:
    """A U-Net's reading, made to agree with a drawn map wherever they differ only along an edge."""
    differs = resized_maps((read != drawn).byte()[None], (128, 128))[None].float()
    wide = F.max_pool2d(-F.max_pool2d(-differs, 7, 1, 3), 11, 1, 5)[0].byte()
    return torch.where(resized_maps(wide, (read.shape[0], read.shape[1]))[0].bool(), read, drawn)
