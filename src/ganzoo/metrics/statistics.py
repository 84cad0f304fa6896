"""Scores against real images of which only the mean and the covariance of the features are known."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import torch
from torch import Tensor

from ganzoo.core import Config, UserError
from ganzoo.metrics.distances import fid_from_statistics, inception_score
from ganzoo.metrics.features import load_features
from ganzoo.metrics.result import Result


@dataclass
class Statistics:
    title: str
    mean: np.ndarray
    covariance: np.ndarray

    @torch.no_grad()
    def score(self, fakes: Iterable[Tensor], resolution: int, metrics: Config, device: torch.device) -> Result:
        """FID and any Inception Score, for batches of uint8 images. All other scores need the real images."""
        network = load_features(metrics["name"], resolution, metrics["weights"])
        if network.width != len(self.mean):
            raise UserError(
                f"{self.title} has {len(self.mean):,} features, and metrics={metrics['name']} gives {network.width:,}. "
                "Choose the network that it was made with."
            )
        if len(features := network(fakes, device)) < 2:
            raise UserError(f"Scores need two or more generated images, and there are {len(features)}.")
        scores = {
            "fid": fid_from_statistics(
                torch.from_numpy(self.mean), torch.from_numpy(self.covariance), features.double()
            )
        }
        if network.classify is not None:
            scores["inception_score"] = inception_score(network.classify(features).double())
        digest = sha256(self.mean.tobytes() + self.covariance.tobytes()).hexdigest()[:24]
        protocol = {
            "fake_count": len(features),
            "resolution": resolution,
            "reference": self.title,
            "reference_digest": digest,
        }
        return Result(scores, network.protocol | protocol | {"comparable_with_published": metrics["name"] == "fid2015"})
