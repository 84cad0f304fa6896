"""Discriminators. Each returns logits (B, S): S scores per sample, which the losses treat separately."""

import torch
from torch import Tensor, nn

from ganzoo.core import Config, Depth, Width
from ganzoo.layers.style import Mapping
from ganzoo.layers.weights import Embedding, Linear
from ganzoo.networks.mlp import Tower
from ganzoo.networks.trunks import Tap, Trunk
from ganzoo.runtime.precision import autocast_on_gpu


class _Score(nn.Module):
    """A linear score, plus a projection on the class's embedding (Miyato and Koyama 2018)."""

    def __init__(self, features: int, classes: int, trunk: Trunk) -> None:
        super().__init__()
        self.linear = Linear(features, 1, bias=trunk.bias, spectral=trunk.spectral)
        self.embedding = Embedding(classes, features, spectral=trunk.spectral) if classes else None
        for layer in (self.linear, self.embedding):
            if trunk.equalised and layer is not None:
                layer.equalised()

    def forward(self, features: Tensor, labels: Tensor | None = None) -> Tensor:
        score = self.linear(features)
        return score if self.embedding is None else score + (self.embedding(labels) * features).sum(1, keepdim=True)


class _MappedScore(nn.Module):
    """The conditional StyleGAN2's: a projection alone, on what a mapping network makes of the class."""

    def __init__(self, features: int, classes: int, depth: int) -> None:
        super().__init__()
        self.linear, self.mapping = Linear(features, features).equalised(), Mapping(features, classes, depth, False)

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        return (self.linear(features) * self.mapping(None, labels)).sum(1, keepdim=True) / features.shape[1] ** 0.5


class Discriminator(nn.Module):
    """One score per image."""

    def __init__(self, trunk: Trunk, *, classes: int) -> None:
        super().__init__()
        self.trunk, depth = trunk, classes and trunk.class_mapping
        self.score = _MappedScore(trunk.features, classes, depth) if depth else _Score(trunk.features, classes, trunk)

    def forward(self, images: Tensor, labels: Tensor | None = None, tap: Tap | None = None) -> Tensor:
        return self.score(self.trunk(images, tap), labels)


class JointDiscriminator(nn.Module):
    """Scores an image together with a latent (Donahue et al. 2017, BiGAN; Dumoulin et al. 2017, ALI).

    With `unary`, the scores are BigBiGAN's three (Donahue and Simonyan 2019): joint, image alone, latent alone.
    With `projection`, the joint score gains a term that is bilinear in the image's features and the latent. Neither
    paper has it; it lets a short run see whether the two belong together, which an MLP is slow to learn.
    """

    def __init__(
        self, trunk: Trunk, *, classes: int, latent: int, width: Width, depth: Depth, unary: bool, projection: bool
    ) -> None:
        super().__init__()
        self.trunk = trunk
        self.latent_tower = Tower(latent, width, depth, trunk.spectral)
        self.joint_tower = Tower(trunk.features + width, width, depth, trunk.spectral)
        self.joint_score = _Score(width, classes, trunk)
        self.image_score = _Score(trunk.features, classes, trunk) if unary else None
        self.latent_score = _Score(width, 0, trunk) if unary else None
        self.projection = Linear(trunk.features, latent, bias=False, spectral=trunk.spectral) if projection else None

    def forward(self, images: Tensor, latents: Tensor, labels: Tensor | None = None, tap: Tap | None = None) -> Tensor:
        images, latents = autocast_on_gpu(images), autocast_on_gpu(latents)
        of_image, of_latent = autocast_on_gpu(self.trunk(images, tap)), self.latent_tower(latents)
        joint = self.joint_score(self.joint_tower(torch.cat([of_image, of_latent], 1)), labels)
        if self.projection is not None:
            joint = joint + (self.projection(of_image) * latents).sum(1, keepdim=True) / latents.shape[1] ** 0.5
        if self.image_score is None or self.latent_score is None:
            return joint
        return torch.cat([joint, self.image_score(of_image, labels), self.latent_score(of_latent)], 1)


class CodeCritic(nn.Module):
    """Tells an encoder's codes from the prior's latents. It is shown the class, so that codes learn not to hold it."""

    def __init__(self, *, latent: int, classes: int, width: Width, depth: Depth) -> None:
        super().__init__()
        self.classes, self.tower, self.score = classes, Tower(latent + classes, width, depth, False), Linear(width, 1)

    def forward(self, latents: Tensor, labels: Tensor | None = None) -> Tensor:
        x = latents if labels is None else torch.cat([latents, nn.functional.one_hot(labels, self.classes)], 1)
        return self.score(self.tower(x))


def plain_settings(settings: Config) -> Config:
    """With `plain`, DCGAN's blocks with spectral norm stand in for a paper's own discriminator, at its widths."""
    if settings.get("plain") and "_target_" not in settings:
        widths = {name: settings.get(name) for name in ("width", "max_width")}
        return {"kind": "conv", "blocks": "plain", "spectral": True, **widths}
    return {name: value for name, value in settings.items() if name != "plain"}
