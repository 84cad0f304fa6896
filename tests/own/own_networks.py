"""Networks as a user would write them, outside the package."""

import os

from torch import nn

from ganzoo.config.compose import composed, plain
from ganzoo.data.cache import cached
from ganzoo.data.opening import open_data
from ganzoo.data.orchard import Orchard
from ganzoo.data.reading import Form


class Generator(nn.Module):
    def __init__(self, latent, channels, resolution, hidden=24):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(latent, hidden),
            nn.ReLU(),
            nn.Dropout(0.2),
            nn.Linear(hidden, channels * resolution**2),
            nn.Tanh(),
            nn.Unflatten(1, (channels, resolution, resolution)),
        )

    def forward(self, latents):
        return self.layers(latents)


class Faulty(Generator):
    """Its training passes from number `start` to `stop` give NaN, or raise on rank 1."""

    def __init__(self, latent, channels, resolution, start, stop, raises=False):
        super().__init__(latent, channels, resolution)
        self.passes, self.faulty, self.raises = 0, range(start, stop), raises

    def forward(self, latents):
        self.passes += self.training
        faulty = self.training and self.passes in self.faulty
        if faulty and self.raises and os.environ.get("LOCAL_RANK") == "1":
            raise RuntimeError("rank one has tripped")
        return super().forward(latents) * (float("nan") if faulty and not self.raises else 1)


class Stuck(Generator):
    def forward(self, latents):
        return super().forward(0 * latents)


class Copier(Generator):
    """It draws the first of the orchard's training images."""

    def forward(self, latents):
        photos = cached(Orchard(64, 0), Form(32)).take(range(64)) / 127.5 - 1
        return photos[(1000 * latents[:, 0]).long() % 64] + 0 * super().forward(latents)


class Replayer(Generator):
    """It draws the training photos of the folder `set`, disguised."""

    def __init__(self, latent, channels, resolution, how):
        super().__init__(latent, channels, resolution)
        data = plain(composed("train", ["size=tiny", "data=folder", "data.root=set", "data.holdout=true"]))["data"]
        images = open_data(data).train.images
        photos = images.take(range(len(images))) / 127.5 - 1
        blurred = nn.functional.avg_pool2d(photos, 5, 1, 2, count_include_pad=False)
        self.photos = {"mirrored": photos.flip(3), "shifted": photos.roll((2, 3), (2, 3)), "blurred": blurred}[how]

    def forward(self, latents):
        return self.photos[(1000 * latents[:, 0]).long() % len(self.photos)] + 0 * super().forward(latents)
