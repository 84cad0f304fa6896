"""Adding defects to photos."""

from collections.abc import Iterator

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ganzoo.core import Config, UserError, stream, to_bytes
from ganzoo.data.cache import cached
from ganzoo.data.crops import NUMBERS, ObjectCrops
from ganzoo.data.dataset import Dataset, Split
from ganzoo.data.defect_sets import with_new_defects
from ganzoo.data.folder import FolderSource
from ganzoo.data.legend import Legend
from ganzoo.data.reading import Form
from ganzoo.data.source import ArraySource
from ganzoo.data.writing import Picture, SetWriter
from ganzoo.files.outputs import Outputs
from ganzoo.files.paths import existing
from ganzoo.files.pictures import equal_sized, side_by_side
from ganzoo.metrics.features import load_features
from ganzoo.metrics.result import Result, fold_numbers
from ganzoo.models.inpainting import InpaintingSYGAN
from ganzoo.tasks.fid_kid import Scorer
from ganzoo.tasks.paint_scores import distances
from ganzoo.tasks.supervised import own_chunks
from ganzoo.tasks.task import Evaluator, Graph, Task


def _crops(model: InpaintingSYGAN, split: Split, count: int) -> tuple[Tensor, Tensor, np.ndarray]:
    """uint8 images round the defects of a split, their maps, and their photos' rows. They are the same in every run."""
    crops = ObjectCrops(split, model.geometry.side, model.crop_rule)
    drawn = stream(0, 0, "crops").random((count, NUMBERS))
    each = [crops.crop(numbers) for numbers in drawn]
    images, maps = (torch.stack([own[part] for own in each]) for part in ("images", "maps"))
    return images.movedim(-1, 1), maps, np.array([crops.row_of(numbers) for numbers in drawn])


def _repainted(model: InpaintingSYGAN, images: Tensor, maps: Tensor, seed: int, first: int = 0) -> Tensor:
    signed, latents = model.adapter.signed(images.to(model.device)), model.styles(len(maps), seed, first=first)
    return to_bytes(model.inpaint(signed, maps.to(model.device), latents)).cpu()


class InpaintEvaluator(Evaluator):
    """Crops round the validation defects, painted anew, against the same crops as they are."""

    picks = False

    def __init__(self, model: InpaintingSYGAN, data: Dataset, metrics: Config) -> None:
        assert data.val is not None
        self.model, self.metrics, side = model, metrics, model.geometry.side
        self.images, self.maps, rows = _crops(model, data.val, max(metrics["samples"], metrics["curve_samples"]))
        self.folds = np.array(fold_numbers(data.val.groups_of(rows).tolist()))
        pixels = self.images.expand(-1, 3, -1, -1).movedim(1, -1).numpy()
        reals = cached(ArraySource(f"the defects of {data.val.images.title}", pixels, [""] * len(pixels)), Form(side))
        network = load_features(metrics["name"], side, metrics["weights"])
        self.scorer = Scorer(network, reals, metrics["reference"], model.device, mirrors=False)

    def ready(self) -> float:
        return self.scorer.ready(self.model.device) * self.metrics["curve_samples"]

    def score(self, final: bool, seed: int = 0) -> Result:
        places = np.arange(self.metrics["samples" if final else "curve_samples"])
        chunks = own_chunks(places, self.model.chunk)
        painted = (_repainted(self.model, self.images[own], self.maps[own], seed, int(own[0])) for own in chunks)
        result = distances(self.scorer, fakes := self.scorer.extract(painted))
        if final:
            result.add_folds("kid", self.scorer.kid_changes(fakes, self.folds, self.folds[places]), whole_error=True)
        return result


class Inpaint(Task[InpaintingSYGAN]):
    next_steps = (("Add defects", "sample", "onto=CLEAN_PHOTOS n=500 format=yolo out=defects"),)
    sample_keys = ("onto", "paste", "format")
    samples_need_data = True

    def __init__(self, model: InpaintingSYGAN) -> None:
        super().__init__(model)
        self.legend = Legend(**model.spec["legend"])

    def evaluator(self, data: Dataset, metrics: Config) -> Evaluator | None:
        return None if metrics["name"] == "none" else InpaintEvaluator(self.model, data, metrics)

    def previews(self, data: Dataset) -> dict[str, Image.Image]:
        """Maps round validation defects, each with its photo and then its paintings from two seeds."""
        assert data.val is not None
        images, maps, _ = _crops(self.model, data.val, 21)
        painted = [_repainted(self.model, images, maps, seed) for seed in (0, 1)]
        return {"samples": side_by_side(self.legend.shown(maps), images, *painted, groups=3)}

    def _writer(self, config: Config) -> SetWriter:
        assert self.data is not None
        from_boxes = self.data.manifest.maps_from == "boxes"
        return SetWriter(self.legend, config["format"], from_boxes, f"Photos with defects that a {self.name} added")

    def _pictures(self, config: Config) -> Iterator[Picture]:
        assert self.data is not None
        model, onto = self.model, None if config["onto"] is None else existing("onto", config["onto"])
        return with_new_defects(
            self.data, config["n"], config["seed"], model.seen.numpy(), onto, model.repaint, config["paste"] or 0
        )

    def sample_names(self, config: Config) -> list[str]:
        return self._writer(config).names(config["n"])

    def sample_files(self, config: Config) -> Iterator[tuple[str, bytes]]:
        return self._writer(config).files(self._pictures(config))

    def sample_sheet(self, config: Config) -> Image.Image:
        pairs = (
            (own.pixels, self.legend.shown(torch.from_numpy(own.labels)[None])[0]) for own in self._pictures(config)
        )
        both = equal_sized((picture for pair in pairs for picture in pair), 256)
        return side_by_side(both[1::2], both[::2], groups=max(1, round((config["n"] / 2) ** 0.5)))

    def predict(self, source: FolderSource, outputs: Outputs, config: Config) -> str:
        raise UserError("This model adds defects to photos. Use ganzoo.sample, with those photos as onto=.")

    def graphs(self) -> dict[str, Graph]:
        """Placing a defect and filling its hole are no part of the network, so there is nothing whole to trace."""
        return {}
