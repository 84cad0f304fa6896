"""The encoder of BiGAN, BigBiGAN and SYGAN."""

from typing import Annotated

from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core.settings import Component, Resolution, Width, whole
from ganzoo.layers.weights import Linear
from ganzoo.networks.mlp import Tower
from ganzoo.networks.trunks import Trunk


class Encoder(nn.Module):
    """Images to latents (B, Z). Images are first average-pooled to the trunk's `resolution`.

    A `stochastic` encoder gives μ + softplus(s)·noise, and when it is passed no noise, μ stretched to
    the length that such a draw has. μ itself is shorter than any latent that the generator has seen.
    """

    def __init__(
        self,
        trunk: Annotated[Trunk, Component("trunk")],
        *,
        resolution: Resolution,
        latent: int,
        width: Width,
        depth: Annotated[int, whole(0, 100)],
        stochastic: bool,
    ) -> None:
        super().__init__()
        self.resolution = resolution
        self.trunk = trunk
        self.tower = Tower(trunk.features, width, depth, trunk.spectral) if depth else nn.Identity()
        self.mean = Linear(width if depth else trunk.features, latent)
        self.scale = Linear(width if depth else trunk.features, latent) if stochastic else None

    def moments(self, images: Tensor) -> tuple[Tensor, Tensor | None]:
        """The mean and, if it is stochastic, the standard deviation."""
        if images.shape[-1] > self.resolution:
            images = F.avg_pool2d(images, images.shape[-1] // self.resolution)
        features = self.tower(self.trunk(images))
        return self.mean(features), None if self.scale is None else F.softplus(self.scale(features))

    def forward(self, images: Tensor, noise: Tensor | None = None) -> Tensor:
        mean, scale = self.moments(images)
        if scale is None:
            return mean
        if noise is not None:
            return mean + scale * noise
        return F.normalize(mean) * (mean.square() + scale.square()).sum(1, keepdim=True).sqrt()
