"""FID, KID and the other scores of any pictures, against real images whose features are extracted once and cached."""

import json
import time
from collections.abc import Iterable, Iterator
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor
from torch.nn import functional as F
from torchmetrics.utilities.distributed import gather_all_tensors

from ganzoo.core import UserError, fixed_subset
from ganzoo.core.console import tracked
from ganzoo.data.cache import ImageSet
from ganzoo.data.cache_folder import mark_used
from ganzoo.data.dataset import Split
from ganzoo.files.atomic import atomic
from ganzoo.files.paths import cache_home
from ganzoo.metrics import replays
from ganzoo.metrics.distances import fid, inception_score, kid_changes
from ganzoo.metrics.features import FeatureNetwork
from ganzoo.metrics.mirrors import Mirrors
from ganzoo.metrics.pairs import Pairs
from ganzoo.metrics.result import Result, fold_numbers, jackknife
from ganzoo.metrics.scores import ImageScores
from ganzoo.runtime import ranks
from ganzoo.runtime.precision import no_autocast

MOST_JACKKNIFED = 1000


def reference_protocol(reference: ImageSet, count: int) -> dict[str, Any]:
    return {
        "resolution": reference.resolution,
        **({"crop": reference.crop} if reference.crop else {}),
        "real_count": count,
        "real_available": len(reference),
        "reference": reference.title,
        "reference_digest": reference.digest,
    }


def folds_of(split: Split) -> np.ndarray:
    """The part of a jackknife that each of its photos is in."""
    return np.array(fold_numbers(split.groups_of(np.arange(len(split))).tolist()), np.int64)


class Extracted(NamedTuple):
    """What the scores need of all ranks' samples."""

    features: Tensor
    mirrored: Tensor  # the same, but with any sample that may be a mirrored copy turned back
    patterns: Tensor | None  # of the first few: see `replays`


class Scorer:
    """In a distributed run every rank calls it, each with its own share of the images."""

    def __init__(
        self, network: FeatureNetwork, reference: ImageSet, most: int | None, device: torch.device, mirrors: bool = True
    ) -> None:
        """Without `mirrors`, mirrored copies are not looked for. That suits a caller that reports no memorisation."""
        if len(reference) < 2:
            raise UserError(
                f"Scores need two or more real images, and {reference.title} has one. Add more, or use metrics=none."
            )
        self.network, self.reference, self.device = network, reference, device
        self.chosen, self.mirrors = fixed_subset(len(reference), most), mirrors
        self._pairs = Pairs(shared=True)

    def joined(self, share: Tensor) -> Tensor:
        return torch.cat(gather_all_tensors(share.to(self.device))).cpu() if ranks.world_size() > 1 else share

    def _real_batches(self) -> Iterator[Tensor]:
        own = self.chosen[ranks.share(len(self.chosen))]
        firsts = range(0, len(own), 64)
        for first in tracked(firsts, len(firsts), "Features of the real images"):
            yield self.reference.take(own[first : first + 64])

    @cached_property
    def real(self) -> Tensor:
        key = json.dumps(
            [self.network.protocol, self.reference.digest, self.reference.shrink, len(self.chosen)], sort_keys=True
        )
        path = cache_home() / "features" / f"{sha256(key.encode()).hexdigest()[:24]}.npy"
        whole = path.exists() and path.stat().st_size > 4 * len(self.chosen) * self.network.width
        if not ranks.anywhere([not whole], self.device)[0]:
            mark_used(path)
            return torch.from_numpy(np.load(path))
        features = self.joined(self.network(self._real_batches(), self.device))
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")), atomic(path) as file:
            np.save(file, features.numpy())
        return features

    def ready(self, device: torch.device) -> float:
        """Extract the real features on `device`. Returns a guess, from a short trial, at a sample's cost in seconds."""
        self.device, self._pairs = device, Pairs(shared=True)
        self.real  # noqa: B018
        trial = self.reference.take(self.chosen[:8])
        self.network([trial], self.device)  # the first pass also sets kernels up
        started = time.monotonic()
        self.network([trial], self.device)
        return (time.monotonic() - started) / len(trial) / ranks.world_size()

    def nearest(self, images: Tensor, count: int) -> Tensor:
        """The reference images (N, count, C, H, W) that lie nearest to each of `images`, by cosine. On one rank."""
        likeness = F.normalize(self.network([images], self.device)) @ F.normalize(self.real).T
        places = likeness.float().topk(min(count, len(self.real))).indices
        return self.reference.take(self.chosen[places.flatten().numpy()]).unflatten(0, places.shape)

    def _fid_error(self, features: Tensor) -> float:
        """The jackknife's standard error over ten parts of the samples. Past 1,000 of them it is scaled from those."""
        real, fake = self.real[:MOST_JACKKNIFED].double(), features[:MOST_JACKKNIFED].double()
        folds = torch.arange(len(fake)) % min(10, len(fake))
        without = [fid(real, fake[folds != fold]) for fold in folds.unique()] if len(fake) > 2 else [0.0]
        return jackknife(without) * (len(fake) / len(features)) ** 0.5

    def _many_at_a_time(self) -> Iterator[Tensor]:
        return (self.reference.take(self.chosen[first : first + 256]) for first in range(0, len(self.chosen), 256))

    @cached_property
    def _mirrors(self) -> Mirrors:
        return Mirrors(self._many_at_a_time())

    def _features(self, fakes: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
        """Those of the images, and the same again but with any that may be a mirrored copy turned back."""
        if not self.mirrors:
            return (features := self.network(fakes, self.device)), features
        mirrors, suspects, turned = self._mirrors, list[bool](), list[bool]()

        def with_mirror_images() -> Iterator[Tensor]:
            for images in fakes:
                suspects.extend((own := mirrors.among(images)).tolist())
                turned.extend([False] * len(images) + [True] * int(own.sum()))
                yield torch.cat([images, images[own.to(images.device)].flip(3)])

        found, extra = self.network(with_mirror_images(), self.device), torch.tensor(turned, dtype=torch.bool)
        mirrored = found[~extra]
        mirrored[torch.tensor(suspects, dtype=torch.bool)] = found[extra]
        return found[~extra], mirrored

    def __call__(self, fakes: Iterable[Tensor], final: bool = False) -> Result:
        """`fakes` are batches of uint8 images at the reference's resolution."""
        return self.scores(self.extract(fakes), final)

    def extract(self, fakes: Iterable[Tensor]) -> Extracted:
        self.real  # noqa: B018  # any failure with the real images comes before the samples are drawn
        first = [torch.empty(0, replays.SIDE, replays.SIDE)]

        def noted() -> Iterator[Tensor]:
            for images in fakes:
                if self.mirrors and sum(map(len, first)) < replays.MOST_TRIED:
                    first.append(replays.patterns(images))
                yield images

        features, mirrored = map(self.joined, self._features(noted()))
        patterns = self.joined(torch.cat(first))[: replays.MOST_TRIED] if self.mirrors else None
        return Extracted(features, mirrored, patterns)

    def some_patterns(self) -> Tensor:
        return replays.patterns(self.reference.take(self.chosen[fixed_subset(len(self.chosen), replays.MOST_TRIED)]))

    def _pixel_copies(self, patterns: Tensor, unseen: Tensor | None) -> dict[str, float]:
        search = replays.Replays(self._many_at_a_time())
        usual = search.share(self.some_patterns(), are_real=True) if unseen is None else search.share(unseen)
        return {"pixel_copies": search.share(patterns), "pixel_copies_among_reals": usual}

    def scores(self, fakes: Extracted, final: bool = False, unseen: Tensor | None = None) -> Result:
        """`unseen` has the patterns of held-out photos, which show how many copies are to be expected by chance."""
        real, (features, mirrored, patterns) = self.real, fakes
        if len(features) < 2:
            raise UserError(f"Scores need two or more generated images, and there are {len(features)}.")
        metric = ImageScores(real, self._pairs, sync_on_compute=False).to(self.device)  # every rank has all features
        metric.update(features, mirrored)
        scores = {name: float(value) for name, value in metric.compute().items()}
        if self.network.classify is not None:
            with torch.no_grad(), no_autocast(features.device):
                scores["inception_score"] = inception_score(self.network.classify(features).double())
        published = {"comparable_with_published": self.network.protocol["metrics"] == "fid2015"}
        counts = {"fake_count": len(features), **reference_protocol(self.reference, len(real))}
        errors = {"kid": scores.pop("kid_error")}
        result = Result(scores, {**self.network.protocol, **counts, **published}, errors)
        if final and self.mirrors and patterns is not None:
            scores |= self._pixel_copies(patterns, unseen)
        if final:
            errors["fid"] = self._fid_error(features)
            result.scale_mifid_error()
        return result

    def kid_changes(self, fakes: Extracted, folds: np.ndarray, fake_folds: np.ndarray | None = None) -> list[float]:
        """`folds` has the fold of each reference image, and `fake_folds` that of each of the `fakes`."""
        of_fakes = None if fake_folds is None else torch.from_numpy(fake_folds)
        count = 1 + max(int(folds.max()), 0 if of_fakes is None else int(of_fakes.max()))
        real, fake = self.real.double(), fakes.features.double()
        return kid_changes(real, fake, count, torch.from_numpy(folds[self.chosen]), of_fakes)
