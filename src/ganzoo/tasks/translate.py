"""Image to image, between two domains."""

from itertools import zip_longest

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core import Config, fixed_subset
from ganzoo.core.console import counted
from ganzoo.core.geometry import Shape
from ganzoo.data.dataset import Dataset, Split
from ganzoo.data.described import readable
from ganzoo.data.folder import FolderSource
from ganzoo.data.provenance import Stamp
from ganzoo.files.outputs import Outputs
from ganzoo.files.pictures import as_image, as_pixels, png, side_by_side
from ganzoo.layers.tiles import resized, size_of
from ganzoo.metrics.features import load_features
from ganzoo.metrics.result import Result
from ganzoo.models.scaling import as_input
from ganzoo.models.translation import DOMAINS, Translator
from ganzoo.tasks.fid_kid import Extracted, Scorer, folds_of, reference_protocol
from ganzoo.tasks.supervised import own_chunks
from ganzoo.tasks.task import Evaluator, Graph, Task, targets_for

WAYS = ("b_to_a", "a_to_b")  # by target


class _Evaluator(Evaluator):
    """Checkpoints are picked on training images, and reported on held-out ones. Each score is the mean of both ways."""

    def __init__(self, model: Translator, data: Dataset, metrics: Config) -> None:
        assert data.val is not None
        network = load_features(metrics["name"], model.resolution, metrics["weights"])
        self.model, self.metrics, self.splits = model, metrics, (data.train, data.val)
        self.domains = [split.by_class(2) for split in self.splits]
        most = metrics["curve_samples"], metrics["reference"]
        self.scorers = [
            [Scorer(network, own.images, count, model.device, mirrors=False) for own in pair]
            for pair, count in zip(self.domains, most, strict=True)
        ]

    def ready(self) -> float:
        return sum(scorer.ready(self.model.device) for scorer in self.scorers[0]) * self.metrics["curve_samples"] / 2

    def _kid_changes(self, target: int, fakes: Extracted, sources: np.ndarray) -> list[float]:
        """Without each part of the held-out photos, and without their translations."""
        numbers, into = folds_of(self.splits[1]), self.splits[1].classes == target
        return self.scorers[1][target].kid_changes(fakes, numbers[into], numbers[~into][sources])

    def score(self, final: bool, seed: int = 0) -> Result:
        count = max(2, self.metrics["samples" if final else "curve_samples"] // 2)
        results, changes = [], []
        scores: dict[str, float] = {}
        for target, scorer in enumerate(self.scorers[final]):
            source, scorer.device = self.domains[final][1 - target].images, self.model.device
            chunks = list(own_chunks(chosen := fixed_subset(len(source), count), self.model.chunk))
            fakes = scorer.extract(self.model.translate(source.take(rows), DOMAINS[target]) for rows in chunks)
            results.append(scorer.scores(fakes))
            scores |= {f"{name}/{WAYS[target]}": results[-1].scores[name] for name in ("fid", "kid")}
            if final:
                changes.append(self._kid_changes(target, fakes, chosen))
                scores[f"kid_untranslated/{WAYS[target]}"] = scorer(map(source.take, chunks)).scores["kid"]
        for name in dict.fromkeys(key.partition("/")[0] for key in list(scores)):
            scores[name] = sum(scores[f"{name}/{way}"] for way in WAYS) / 2
        real, fake = (sum(result.protocol[key] for result in results) for key in ("real_count", "fake_count"))
        protocol = results[0].protocol | reference_protocol(self.splits[final].images, real) | {"fake_count": fake}
        error = sum(result.errors["kid"] ** 2 for result in results) ** 0.5 / 2
        result = Result(scores, protocol, {"kid": error})
        if all(changes):
            result.add_folds("kid", [sum(ways) / 2 for ways in zip_longest(*changes, fillvalue=0.0)], whole_error=True)
        return result


def _heat(maps: Tensor, shape: Shape) -> Tensor:
    """From black through red and yellow to white, each map on a scale of its own."""
    maps = maps - maps.amin((2, 3), keepdim=True)
    maps = F.interpolate(maps / maps.amax((2, 3), keepdim=True).clamp_min(1e-9), shape, mode="bilinear").cpu()
    return (255 * (3 * maps - torch.arange(3)[:, None, None]).clamp(0, 1)).byte()


class Translate(Task[Translator]):
    next_steps = (("Translate", "predict", "input=PHOTOS to=b out=translated"),)
    predict_keys = ("to",)

    def evaluator(self, data: Dataset, metrics: Config) -> Evaluator | None:
        return None if metrics["name"] == "none" else _Evaluator(self.model, data, metrics)

    def _columns(self, source: int, photos: Split) -> list[Tensor]:
        model, images = self.model, photos.images.take(fixed_subset(len(photos), 12))
        there = model.translate(images, DOMAINS[1 - source])
        with model.exact_inference():
            heat = model.average["generator"](
                resized(as_input(model, images), model.geometry.window), source, 1 - source
            ).heat
        back = model.translate(there, DOMAINS[source])
        return [images, there, back, *([] if heat is None else [_heat(heat, size_of(images))])]

    def previews(self, data: Dataset) -> dict[str, Image.Image]:
        """Held-out photos of each domain in turn, with their translations, the way back and any heat maps."""
        assert data.val is not None
        sides = [self._columns(source, photos) for source, photos in enumerate(data.val.by_class(2))]
        count = min(len(side[0]) for side in sides)
        columns = [torch.stack([a[:count], b[:count]], 1).flatten(0, 1) for a, b in zip(*sides, strict=True)]
        pictures = {"samples": side_by_side(*columns[:3], groups=4)}
        return pictures | ({"heat_maps": side_by_side(columns[0], columns[3], groups=6)} if columns[3:] else {})

    def predict(self, source: FolderSource, outputs: Outputs, config: Config) -> str:
        to = DOMAINS[self.model.domain(config["to"] or DOMAINS[self.model.targets[-1]])]
        targets, stamp = targets_for(source, outputs), Stamp(self.model.seen.numpy())
        for index, photo in readable(source, lambda index: as_pixels(source.read(index, None)), "Translating"):
            translated = as_image(self.model.translate(photo[None], to)[0])
            outputs.write_png(targets[index], png(translated, stamp.next([source.identity(index)])), "prediction")
        return f"{counted(stamp.count, 'translation')} into {self.model.classes[DOMAINS.index(to)]}"

    def graphs(self) -> dict[str, Graph]:
        images = {"images": self.example_images()}
        return {
            WAYS[target]: Graph(lambda x, target=target: self.model(x, DOMAINS[target]), images, ["translated"])
            for target in self.model.targets
        }
