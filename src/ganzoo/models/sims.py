"""Semi-parametric image synthesis (Qi et al. 2018, SIMS), simplified.

For each label of a map m, it retrieves a segment of a training photo and pastes it on a canvas c. A U-Net then
completes the canvas, under the perceptual loss alone:

    L = Σ_l w_l |φ_l(G(m, c)) - φ_l(x)|₁

In training, the canvas has the photo's own pixels, cut to the shapes of the segments that other photos offer. There is
one segment for each label, found by its shape and place, and there is no ordering or transformer network.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from ganzoo.core import Batch, Draws, to_bytes
from ganzoo.models.painter import Painter, PaintingPass
from ganzoo.networks.painters import Refiner
from ganzoo.networks.segments import SegmentBank


class CanvasPass(PaintingPass):
    canvas: Callable[[Batch, Tensor], Tensor]

    def generate(self, latents: Tensor) -> Tensor:
        return super().generate(self.canvas(self.batch, latents))


class SIMS(Painter):
    """With a generator of the user's own, which takes a latent, it pastes nothing."""

    _bank: SegmentBank | None = None
    _banked: Tensor | None = None  # the maps that it was made from

    @property
    def keeps_photos(self) -> bool:
        return isinstance(self.networks["generator"], Refiner)

    def remember(self, images: Tensor, maps: Tensor, ids: Tensor | None = None, boxes: Tensor | None = None) -> None:
        super().remember(images, maps, ids, boxes)
        if self.keeps_photos:
            self.memory.photos = to_bytes(self.adapter.images(images)).to(self.device)

    def _segments(self) -> SegmentBank:
        memory = self.remembered()
        if self._bank is None or self._banked is not memory.maps or self._bank.photos is not memory.photos:
            self._banked, maps = memory.maps, self.adapter.map_windows(memory.maps)
            self._bank = SegmentBank(memory.photos, maps, memory.ids, len(self.classes))
        return self._bank

    def _training_canvas(self, batch: Batch, latents: Tensor) -> Tensor:
        assert batch.maps is not None
        ids = batch.ids
        if ids is None:  # a plain loader does not say which photos these are, so this bars the likeliest
            memory, known = self.remembered(), self._segments().maps
            ids = torch.stack([memory.ids[(known == own).sum((1, 2)).argmax()] for own in batch.maps])
        covered = self._segments().canvas(batch.maps, latents, ids)[:, -1:]
        return torch.cat([batch.images * covered, covered], 1)

    def generator_pass(self, batch: Batch, draws: Draws, differentiable: bool) -> PaintingPass:
        generated = CanvasPass(self.terms.networks, self.prior, batch, draws, differentiable)
        generated.canvas = self._training_canvas if self.keeps_photos else lambda _, latents: latents
        return generated

    def painting(self, maps: Tensor, latents: Tensor) -> Tensor:
        return super().painting(maps, self._segments().canvas(maps, latents) if self.keeps_photos else latents)
