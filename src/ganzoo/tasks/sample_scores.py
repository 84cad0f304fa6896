"""Scores of a noise-to-image model: against its training photos, and with data.holdout against held-out ones."""

from collections.abc import Iterator

import torch
from PIL import Image
from torch import Tensor

from ganzoo.core import Config, stream
from ganzoo.core.console import tracked
from ganzoo.data.dataset import Dataset, Split
from ganzoo.files.pictures import side_by_side
from ganzoo.metrics.classes import Examples, class_scores
from ganzoo.metrics.distances import kid
from ganzoo.metrics.features import load_features
from ganzoo.metrics.neighbours import mifid
from ganzoo.metrics.result import Result
from ganzoo.models.gan import GAN
from ganzoo.runtime import ranks
from ganzoo.runtime.precision import no_autocast
from ganzoo.tasks.fid_kid import Extracted, Scorer, folds_of
from ganzoo.tasks.task import Evaluator

OF_COPYING = ("memorization", "copies", "pixel_copies")  # these scores are always against the training photos


def reconstructed(model: GAN, photos: Split, count: int) -> tuple[Tensor, Tensor]:
    batch = photos.take(stream(0, 0, "reconstruction").permutation(len(photos))[:count])
    return batch.images, model.reconstruct(batch.images, batch.labels)


def _examples(scorer: Scorer, split: Split) -> Examples:
    assert split.classes is not None
    return scorer.real, torch.from_numpy(split.classes[scorer.chosen])


class SampleEvaluator(Evaluator):
    """Checkpoints are picked against the training photos. Final scores use other latents, and any held-out photos."""

    def __init__(self, model: GAN, data: Dataset, metrics: Config) -> None:
        network = load_features(metrics["name"], model.resolution, metrics["weights"])
        self.model, self.photos, self.metrics = model, data.train, metrics
        self.scorer = Scorer(network, data.train.images, metrics["reference"], model.device)
        self.held_out: tuple[Scorer, Split] | None = None
        if data.holdout and data.val is not None:
            scorer = Scorer(network, data.val.images, metrics["reference"], model.device, mirrors=False)
            self.held_out = scorer, data.val

    def ready(self) -> float:
        if self.held_out:
            self.held_out[0].ready(self.model.device)
        return self.scorer.ready(self.model.device) * self.metrics["curve_samples"]

    def pictures(self) -> dict[str, Image.Image]:
        """Each of the first samples, followed by its three nearest training photos."""
        samples = self.model.sample(12)
        return {"nearest": side_by_side(samples, *self.scorer.nearest(samples, 3).unbind(1), groups=2)}

    def _against_held_out(self, fakes: Extracted, scorer: Scorer, split: Split) -> Result:
        seen, result = self.scorer.scores(fakes, True, scorer.some_patterns()), scorer.scores(fakes, True)
        scores, real = result.scores, scorer.real.double()
        scores |= {name: value for name, value in seen.scores.items() if name.startswith(OF_COPYING)}
        scores["mifid"] = mifid(scores["fid"], scores["memorization_distance"], scores["memorization_threshold"])
        result.scale_mifid_error()
        scores |= {"kid_train": seen.scores["kid"], "kid_gap": scores["kid"] - seen.scores["kid"]}
        scores["kid_floor"] = kid(real, self.scorer.real.double())[0]
        result.protocol["searched"] = seen.protocol["real_count"] / seen.protocol["real_available"]
        result.add_folds("kid", scorer.kid_changes(fakes, folds_of(split)))
        return result

    def score(self, final: bool, seed: int = 0) -> Result:
        model, samples = self.model, self.metrics["samples" if final else "curve_samples"]
        own, labels = ranks.share(samples), [torch.empty(0, dtype=torch.int64)]

        def chunks() -> Iterator[Tensor]:
            for drawn in model.drawn(own, seed, None, None, "report" if final else "pick"):
                labels.extend([] if drawn.labels is None else [drawn.labels[drawn.rows].cpu()])
                yield model.pictures_of(drawn)

        fakes = self.scorer.extract(tracked(chunks(), -(-len(own) // model.chunk), "Scoring") if final else chunks())
        held_out = self.held_out if final else None
        result = self._against_held_out(fakes, *held_out) if held_out else self.scorer.scores(fakes, final)
        result.protocol["seed"] = seed
        if final and len(model.classes) > 1 and self.photos.classes is not None:
            fake = fakes.features, self.scorer.joined(torch.cat(labels))
            sides = _examples(self.scorer, self.photos), held_out and _examples(*held_out)
            with no_autocast(fakes.features.device):
                result.scores |= class_scores(model.classes, fake, *sides)
        if model.has_encoder:
            real, again = reconstructed(model, self.photos, min(samples, 8 * model.chunk))
            for name, photos in {"reconstruction": real, "reconstruction_other": real.roll(1, 0)}.items():
                result.scores[name] = float((again.float() - photos).abs().mean()) / 255
            result.protocol["reconstruction_count"] = len(real)
        return result
