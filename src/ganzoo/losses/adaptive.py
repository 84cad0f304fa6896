"""Two regularisers that watch the discriminator's logits: ADA (Karras et al. 2020) and LeCam (Tseng et al. 2021)."""

from math import pi

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core import Decay, Draws, NotNegative, Positive, Share
from ganzoo.layers.tiles import size_of
from ganzoo.layers.warp import mix_colors
from ganzoo.layers.windows import Windows
from ganzoo.losses.context import LossContext
from ganzoo.losses.term import DiscriminatorAugmentation, LossTerm, UpdateMean
from ganzoo.ops.constants import constant
from ganzoo.runtime.precision import no_autocast

MOST_CHANCE = 0.85  # above it, the transforms show in the samples


def _turn(angle: Tensor) -> Tensor:
    cos, sin = angle.cos(), angle.sin()
    return torch.stack([cos, -sin, sin, cos], 1).unflatten(1, (2, 2))


def _negated(values: Tensor, flips: Tensor) -> Tensor:
    return torch.where(flips > 0, -values, values)


@constant
def _color_axes(channels: int) -> Tensor:
    """Matrices that give a colour's grey, the rest of it, and that rest after a quarter turn about the grey axis."""
    same, grey = torch.eye(channels), torch.full((channels, channels), 1 / channels)
    return torch.stack([grey, same - grey, (same.roll(1, 0) - same.roll(-1, 0)) / 3**0.5])


class ADA(DiscriminatorAugmentation):
    """Each transform fires with chance p, on all that the discriminator sees.

    p rises while the mean sign of the real logits, about `boundary`, is above `target`, and falls otherwise, by 1 over
    `span` of the schedule. A loss that has no boundary takes the middle of the real and the fake logits.
    """

    chance: Tensor
    moved_at: Tensor
    now: Tensor  # `progress`, where a replayed step finds it

    def __init__(self, target: Share, span: Positive, boundary: float | None) -> None:
        super().__init__()
        self.target, self.span, self.boundary, self.signs = target, span, boundary, UpdateMean()
        self.register_buffer("chance", torch.zeros(()))
        self.register_buffer("moved_at", torch.zeros(()))
        self.register_buffer("now", torch.zeros(()), persistent=False)

    def set_progress(self, progress: float) -> None:
        super().set_progress(progress)
        self.now.fill_(progress)

    def _gated(self, draws: Draws, name: str, values: Tensor) -> Tensor:
        """`values` (B, N), of which each is 0 unless its transform fires."""
        return values * (draws.uniform(f"{name} fires", values.shape[1]) < self.chance)

    def _windows(self, draws: Draws) -> Windows:
        flat = self._gated(draws, "flat", 2 * draws.uniform("flat", 5) - 1)
        bell = self._gated(draws, "bell", draws.normal("bell", 4))
        (flip, quarters, angle), (zoom, stretch) = flat[:, :3].unbind(1), bell[:, :2].unbind(1)
        across, down = torch.stack([zoom + stretch, zoom - stretch], 1).mul(0.2).exp2().unbind(1)
        scales = torch.stack([_negated(across, flip), down], 1)
        linear = _turn(pi * angle.add((2 * quarters).floor(), alpha=0.5)) * scales[:, None]
        return Windows(torch.cat([linear, 0.25 * (flat[:, 3:] + bell[:, 2:])[..., None]], 2))

    def _recolored(self, images: Tensor, draws: Draws) -> Tensor:
        """Brightness, contrast, luma flip, hue and saturation, as one affine map of each pixel's colour."""
        bell, flat = (
            self._gated(draws, name, values)[..., None, None].unbind(1)
            for name, values in (("tone", draws.normal("tone", 3)), ("hue", 2 * draws.uniform("hue", 2) - 1))
        )
        (brightness, contrast, saturation), (flip, hue) = bell, flat
        grey, chroma, sideways = _color_axes(images.device, images.shape[1])
        gain, angle = (0.5 * contrast).exp2(), pi * hue
        luma = _negated(gain, flip)
        mix = luma * grey + gain * saturation.exp2() * (angle.cos() * chroma + angle.sin() * sideways)
        return mix_colors(images, mix, 0.2 * brightness * luma)

    def images(self, images: Tensor, draws: Draws) -> Tensor:
        with no_autocast(images.device):
            return self._recolored(self._windows(draws).images(images, size_of(images), mirrored=True), draws)

    def maps(self, maps: Tensor, draws: Draws) -> Tensor:
        return self._windows(draws).maps(maps, size_of(maps))

    def discriminator(self, ctx: LossContext) -> None:
        middle = (ctx.real_logits.mean(0) + ctx.fake_logits.mean(0)) / 2 if self.boundary is None else self.boundary
        self.signs.add((ctx.real_logits - middle).sign().mean(1))

    def after_update(self) -> dict[str, Tensor]:
        if (sign := self.signs.take(self.chance)) is not None:
            step = (self.now - self.moved_at).clamp_min(0) / self.span
            self.chance.add_((sign - self.target).sign() * step).clamp_(0, MOST_CHANCE)
            self.moved_at.copy_(self.now)
        return {"ada/p": self.chance.clone()}


class LeCam(LossTerm):
    """Keeps real logits from rising above the fakes' moving average, and the reverse, from `start` of the schedule."""

    anchors: Tensor

    def __init__(self, weight: NotNegative, decay: Decay, start: Share) -> None:
        super().__init__(weight)
        self.decay, self.start, self.means = decay, start, UpdateMean()
        self.register_buffer("anchors", torch.zeros(2))  # of the real logits, and of the fake ones

    def discriminator(self, ctx: LossContext) -> Tensor:
        real, fake = ctx.real_logits, ctx.fake_logits
        self.means.add(torch.stack([real.mean(1), fake.mean(1)], 1))
        return F.relu(real - self.anchors[1]).square().mean() + F.relu(self.anchors[0] - fake).square().mean()

    def strength(self, discriminating: bool) -> float:
        return super().strength(discriminating) * (self.progress >= self.start)

    def after_update(self) -> dict[str, Tensor]:
        if (means := self.means.take(self.anchors)) is not None:
            self.anchors.lerp_(means, 1 - self.decay)
        return {}
