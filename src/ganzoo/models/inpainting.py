"""SYGAN for defects: it paints a defect into its surroundings, and is trained on crops round the real ones.

The pixels under the defects of a map m are cut out of the photo x, and filled in smoothly from outside, which gives h.
The generator gives the logarithm of a gain, so a defect takes on the light of its surroundings:

    x' = h · exp G(m, z, h) under the defects, and x elsewhere

The losses are SYGAN's, on x'. DFMGAN (Duan et al. 2023) also changes only what lies under a mask, but draws the sound
part too. Here that part is a real photo.
"""

from math import prod

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core import VOID, UserError, to_bytes
from ganzoo.core.geometry import times
from ganzoo.data.crops import CropRule, ObjectCrops
from ganzoo.data.dataset import Dataset
from ganzoo.data.defects import SEAM, defect_labels
from ganzoo.data.legend import Legend
from ganzoo.layers.blending import DARK, continued, dilated
from ganzoo.layers.pyramid import BORDER, GREY, scale_for
from ganzoo.layers.tiles import centred, joined, resized, resized_maps, size_of, tiled
from ganzoo.losses import GeneratorPass
from ganzoo.models.adversarial import AdversarialModule
from ganzoo.models.builder import Builder
from ganzoo.models.layouts import Memory
from ganzoo.models.spade import SYGAN

BLACK = -1 - DARK / 127.5  # from which gains are reckoned, in [-1, 1]


def healed(images: Tensor, maps: Tensor, holes: Tensor) -> Tensor:
    """`images` with their `holes` (B, 1, H, W) filled from the labelled pixels round them."""
    return images.lerp(continued(images, (1 - holes) * (maps != VOID)[:, None]), holes)


def inpainted(generator: nn.Module, healthy: Tensor, maps: Tensor, holes: Tensor, latents: Tensor) -> Tensor:
    """Images in [-1, 1], from `healthy` ones that `healed` gave."""
    gains = (3 * generator(maps, latents, surroundings=healthy).float() * holes).exp()
    return (healthy - BLACK) * gains + BLACK


def holes_of(maps: Tensor, defects: Tensor) -> Tensor:
    """`defects` (256,) says which labels are."""
    return dilated(defects[maps.long()], SEAM) * (maps != VOID)[:, None]


class InpaintingPass(GeneratorPass):
    def generate(self, latents: Tensor) -> Tensor:
        images, maps, generator = self.batch.images, self.batch.maps, self.networks["generator"]
        assert maps is not None
        holes = holes_of(maps, generator.get_buffer("defects"))
        with torch.set_grad_enabled(self.differentiable):
            codes = torch.addcmul(self.moments[0], self.moments[1], latents)
            return inpainted(generator, healed(images, maps, holes), maps, holes, codes)

    @property
    def reconstructions(self) -> Tensor:
        return self.fakes


class InpaintingSYGAN(SYGAN):
    """`experiment=defects` trains it."""

    pass_class = InpaintingPass  # type: ignore[assignment]

    @property
    def crop_rule(self) -> CropRule:
        """A long, thin defect is learnt in parts, at its own scale."""
        legend = Legend(**self.spec["legend"])
        return CropRule(1.0, np.min, [legend.objects.index(label) for label in defect_labels(legend)])

    def build_generator(self, builder: Builder) -> nn.Module:
        if not self.spec.get("pyramid"):
            raise UserError("Defects are learnt on crops round them. Leave out data.pyramid.")
        generator = builder.network("generator", self._attention(self.spec["generator"]) | {"surroundings": True})
        labels = torch.tensor(defect_labels(Legend(**self.spec["legend"])))
        generator.register_buffer("defects", torch.isin(torch.arange(256), labels), persistent=False)
        nn.init.zeros_(generator.get_parameter("head.weight"))
        return generator

    def record_data(self, data: Dataset) -> None:
        """It keeps no maps. New defects take their shapes from the training set."""
        AdversarialModule.record_data(self, data)
        if not ObjectCrops(data.train, self.geometry.side, self.crop_rule).members:
            raise UserError(f"The training photos of {data.train.images.title} have no defects to learn. Label some.")

    def remembered(self) -> Memory:
        raise UserError("This model paints defects onto photos. Use ganzoo.sample with its run, or call `repaint`.")

    def painting(self, maps: Tensor, latents: Tensor) -> Tensor:
        return self.remembered().maps

    def inpaint(self, images: Tensor, maps: Tensor, latents: Tensor, holes: Tensor | None = None) -> Tensor:
        """Crops in [-1, 1], with their `holes` painted anew. Those are all their defects unless they are given."""
        self.prepare_for_inference()
        generator, channels = self.average["generator"], self.channels
        holes = holes_of(maps, generator.get_buffer("defects")) if holes is None else holes

        def painted(tiles: Tensor) -> Tensor:
            healthy, labels, own = tiles.split([channels, 1, 1], 1)
            return inpainted(generator, healthy, labels[:, 0].byte(), own, latents.repeat(len(own) // len(latents), 1))

        with self.exact_inference():
            planes = torch.cat([healed(images, maps, holes), maps[:, None], holes], 1)
            return joined(tiled(painted, planes, self.geometry.side, 0)).clamp(-1, 1)

    def repaint(self, photo: Tensor, labels: Tensor, region: Tensor, seed: int = 0) -> Tensor:
        """A uint8 photo (C, H, W) of any size, with the defect that its `labels` (H, W) have in a `region` (H, W).

        A large defect is painted smaller, and only its difference from the photo is enlarged, which keeps the grain.
        """
        side, rows, columns = self.geometry.side, region.any(1).nonzero(), region.any(0).nonzero()
        first, last = np.array([rows[0].item(), columns[0].item()]), np.array([rows[-1].item(), columns[-1].item()]) + 1
        pixels = prod(self.geometry.photo or region.shape)
        at_scale = (pixels / region.numel()) ** 0.5
        scale = float(at_scale * scale_for((last - first).min() * at_scale, side))
        margin = (np.maximum(side / scale - (last - first), 0) / 2).clip(BORDER / scale).astype(int)
        window = tuple(slice(max(a, 0), b) for a, b in zip(first - margin, last + margin, strict=True))
        part = photo[None, :, *window]
        size = times(size_of(part), scale)
        padded = max(side, size[0] + SEAM * 2), max(side, size[1] + SEAM * 2)
        maps, top, left = centred(resized_maps(labels[None, *window], size), padded, VOID)
        inside = centred(resized_maps(region[None, *window].byte(), size), padded, 0)[0]
        maps, inside, images = (
            x.to(self.device) for x in (maps, inside, centred(resized(part, size), padded, GREY)[0])
        )
        images, holes = self.adapter.signed(images), dilated(inside, SEAM) * (maps != VOID)[:, None]
        change = (self.inpaint(images, maps, self.styles(1, seed), holes) - images).cpu()
        change = F.interpolate(change[..., top : top + size[0], left : left + size[1]], size_of(part), mode="bilinear")
        if (part == part[:, :1]).all():  # a tint would give the defects of a grey photo away
            change = change.mean(1, keepdim=True)
        result = photo.clone()
        result[:, *window] = to_bytes(part / 127.5 - 1 + change * dilated(region[None, *window], SEAM))[0]
        return result
