"""Scores of a painter: how real its pictures look, and whether a U-Net reads the map back from them."""

from collections.abc import Iterator
from hashlib import sha256

import numpy as np
import torch
from torch import Tensor

from ganzoo.core import VOID, Config, Draws, UserError, fixed_subset, to_bytes
from ganzoo.data.dataset import Dataset
from ganzoo.files.paths import checkpoint_of
from ganzoo.metrics.features import load_features
from ganzoo.metrics.labels import Overlap
from ganzoo.metrics.result import Result
from ganzoo.models import checkpoint
from ganzoo.models.painter import Painter
from ganzoo.models.unet import UNet
from ganzoo.runtime import ranks
from ganzoo.tasks.fid_kid import Extracted, Scorer, folds_of
from ganzoo.tasks.supervised import own_chunks, validation_protocol
from ganzoo.tasks.task import Evaluator

PER_MAP = 10  # the most paintings of one validation map


def open_segmenter(key: str, run: str, labels: list[str]) -> UNet:
    segmenter = checkpoint.restore(checkpoint.read(checkpoint_of(key, run)))
    if not isinstance(segmenter, UNet):
        raise UserError(f"{key}={run} is a {segmenter.spec['name']}. Give a run of model=unet.")
    if segmenter.classes != labels:
        raise UserError(
            f"{key}={run} knows {', '.join(segmenter.classes)}, and not {', '.join(labels)}. Train it on the same data."
        )
    return segmenter


class PaintEvaluator(Evaluator):
    """Checkpoints are picked on new training maps against the training photos, and reported on the validation set."""

    def __init__(self, model: Painter, data: Dataset, metrics: Config) -> None:
        assert data.val is not None
        self.model, self.val, self.metrics = model, data.val, metrics
        self.rows = fixed_subset(len(data.val), metrics["samples"])
        self.segmenter = metrics["judge"] and open_segmenter("metrics.judge", metrics["judge"], model.classes)
        self.picks, self.scorers = metrics["name"] != "none", []
        if self.picks:
            network = load_features(metrics["name"], model.resolution, metrics["weights"])
            self.scorers = [
                Scorer(network, s.images, metrics["reference"], model.device, mirrors=False)
                for s in (data.train, data.val)
            ]

    def ready(self) -> float:
        costs = [scorer.ready(self.model.device) for scorer in self.scorers]
        return max(costs, default=0.0) * self.metrics["curve_samples"]

    def _turns(self, turns: int, seed: int) -> Iterator[tuple[int, Tensor, Tensor, Draws]]:
        """This rank's validation photos and maps, `turns` times over, with draws that do not depend on the ranks."""
        for turn in range(turns):
            draws = Draws.for_rank(seed, turn, len(self.rows), self.model.device).within("report")
            for places in own_chunks(np.arange(len(self.rows)), self.model.chunk):
                photos, maps = self.val.pairs(self.rows[places])
                yield turn, photos, maps.to(self.model.device), draws.rows(int(places[0]), int(places[-1]) + 1)

    def _paintings(self, turns: int, seed: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Each map as it is, and then warped, so that a model with no styles has as many different pictures too."""
        for turn, _, maps, draws in self._turns(turns, seed):
            maps = self.model.warped(maps, draws) if turn else maps
            yield to_bytes(self.model.paint_small(maps, self.model.prior.draw(draws))), maps

    def _edits(self, turns: int, seed: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Photos whose defects are moved, which heals one place and spoils another. Only those places have labels."""
        for turn, photos, maps, draws in self._turns(turns, seed):
            moved = self.model.with_moved_defects(maps, draws)
            edited = [self.model.edit(*parts, seed=seed + turn) for parts in zip(photos, maps, moved, strict=True)]
            yield torch.stack(edited), moved.masked_fill(moved == maps, VOID)

    def _scored(self, pairs: Iterator[tuple[Tensor, Tensor]], by_features: bool = True, folds: bool = False) -> Result:
        """With `folds`, the error of KID is over the validation photos, each with the paintings of its map."""
        overlap = Overlap(self.model.classes)

        def images() -> Iterator[Tensor]:
            for own, maps in pairs:
                if self.segmenter:
                    overlap.update(self.segmenter.to(self.model.device).segment(own), maps)
                yield own

        result = Result({}, validation_protocol(self.val, len(self.rows)))
        if self.scorers and by_features:
            scorer = self.scorers[1]
            result = distances(scorer, fakes := scorer.extract(images()))
            if folds:
                numbers = folds_of(self.val)
                own = np.tile(numbers[self.rows[ranks.share(len(self.rows))]], len(fakes.features) // len(self.rows))
                made_from = scorer.joined(torch.from_numpy(own)).numpy()  # each rank's turns lie together
                result.add_folds("kid", scorer.kid_changes(fakes, numbers, made_from), whole_error=True)
        else:
            list(images())
        result.scores |= overlap.scores()
        return result

    def score(self, final: bool, seed: int = 0) -> Result:
        if self.scorers and not final:
            chunks = self.model.stream(ranks.share(self.metrics["curve_samples"]), seed, purpose="pick")
            return distances(self.scorers[0], self.scorers[0].extract(chunk.images for chunk in chunks))
        turns = max(1, min(PER_MAP, self.metrics["samples"] // len(self.rows))) if final else 1
        result = self._scored(self._paintings(turns, seed), folds=final)
        if final and self.model.defects:
            edits = self._scored(self._edits(-(-turns // 2), seed)).scores
            names = {"kid": "edit_kid", "miou": "edit_miou", "pixel_accuracy": "edit_accuracy"}
            result.scores |= {new: edits[old] for old, new in names.items() if old in edits}
        if self.segmenter:
            real = self._scored(((photos, maps) for _, photos, maps, _ in self._turns(1, seed)), by_features=False)
            result.scores |= {
                f"{name}_real": real.scores[name] for name in ("miou", "pixel_accuracy") if name in real.scores
            }
            weights = b"".join(
                p.detach().cpu().contiguous().numpy().tobytes() for p in self.segmenter.average.parameters()
            )
            result.protocol["judge"] = sha256(weights).hexdigest()[:12]
        result.protocol["seed"] = seed
        return result


def distances(scorer: Scorer, fakes: Extracted) -> Result:
    """The other scores, and the flags, assume that samples are drawn freely, and paintings follow their maps."""
    result = scorer.scores(fakes)
    return Result({name: result.scores[name] for name in ("fid", "kid")}, result.protocol, result.errors)
