"""Feature quantisation with a moving-average dictionary (Zhao et al. 2020, FQ-GAN)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.runtime import ranks
from ganzoo.runtime.precision import no_autocast

SMOOTHING = 1e-5


class Quantizer(nn.Module):
    """Matches each position's feature vector to its nearest code.

    Training passes only tally their matches; `update` then moves the dictionary. So all micro-batches and ranks of one
    update see the same codes. Counts start at 1, not at 0 as in the original, where an unused code blows up.
    """

    codes: Tensor
    counts: Tensor
    sums: Tensor
    tally: Tensor

    def __init__(self, channels: int, codes: int, decay: float) -> None:
        super().__init__()
        self.decay = decay
        self.register_buffer("codes", torch.randn(codes, channels))
        self.register_buffer("counts", torch.ones(codes))
        self.register_buffer("sums", self.codes.clone())
        self.register_buffer("tally", torch.zeros(codes, channels + 1), persistent=False)  # sums, then the count

    def forward(self, features: Tensor, learn: bool = True) -> tuple[Tensor, Tensor]:
        """For features (B, C, ...): their codes with a straight-through gradient, and the commitment loss."""
        with no_autocast(features.device):
            cells = features.movedim(1, -1).to(self.codes.dtype)  # (B, ..., C)
            with torch.no_grad():
                vectors = cells.reshape(-1, cells.shape[-1])  # (N, C)
                # |h - e|² less |h|², which is the same for every code.
                index = torch.addmm(self.codes.square().sum(1), vectors, self.codes.T, alpha=-2).min(1).indices
                nearest = F.embedding(index, self.codes).view(cells.shape)
                if learn and self.training:
                    self.tally.index_add_(0, index, F.pad(vectors, (0, 1), value=1.0))
            through = nearest + (cells - cells.detach())
            return through.movedim(-1, 1).to(features.dtype), F.mse_loss(cells, nearest)

    @torch.no_grad()
    def update(self) -> Tensor:
        """Move the dictionary toward the tallied features. Returns the perplexity of their code usage, 1 to K."""
        ranks.average_([self.tally])
        tally = self.tally * ranks.world_size()
        self.tally.zero_()
        usable = tally.isfinite().all() & tally.any()
        self.sums.copy_(torch.where(usable, self.sums.lerp(tally[:, :-1], 1 - self.decay), self.sums))
        self.counts.copy_(torch.where(usable, self.counts.lerp(tally[:, -1], 1 - self.decay), self.counts))
        total = self.counts.sum()
        smoothed = (self.counts + SMOOTHING) * total / (total + len(self.counts) * SMOOTHING)
        torch.div(self.sums, smoothed[:, None], out=self.codes)
        usage = tally[:, -1] / tally[:, -1].sum().clamp_min(1)
        return torch.xlogy(usage, usage).sum().neg().exp()
