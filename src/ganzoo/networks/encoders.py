"""The encoder of BiGAN and BigBiGAN."""

from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.layers.weights import Linear
from ganzoo.networks.mlp import Tower
from ganzoo.networks.trunks import Trunk


class Encoder(nn.Module):
    """Images to latents (B, Z). Images are first average-pooled to the trunk's `resolution`.

    A `stochastic` encoder gives μ + softplus(s)·noise, and when it is passed no noise, μ stretched to
    the length that such a draw has. μ itself is shorter than any latent that the generator has seen.
    """

    def __init__(self, trunk: Trunk, *, resolution: int, latent: int, width: int, depth: int, stochastic: bool) -> None:
        super().__init__()
        self.resolution = resolution
        self.trunk = trunk
        self.tower = Tower(trunk.features, width, depth, trunk.spectral) if depth else nn.Identity()
        self.mean = Linear(width if depth else trunk.features, latent)
        self.scale = Linear(width if depth else trunk.features, latent) if stochastic else None

    def forward(self, images: Tensor, noise: Tensor | None = None) -> Tensor:
        if images.shape[-1] > self.resolution:
            images = F.avg_pool2d(images, images.shape[-1] // self.resolution)
        features = self.tower(self.trunk(images))
        mean = self.mean(features)
        if self.scale is None:
            return mean
        scale = F.softplus(self.scale(features))
        if noise is not None:
            return mean + scale * noise
        return F.normalize(mean) * (mean.square() + scale.square()).sum(1, keepdim=True).sqrt()
