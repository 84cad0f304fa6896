"""Brings photos of any size to the scale at which a model was trained, and runs it over them in tiles."""

from collections.abc import Callable

import torch
from torch import Tensor

from ganzoo.layers.tiles import Bands, resized, size_of, tiled
from ganzoo.models.base import ZooModule


def _on_device(model: ZooModule, images: Tensor) -> Tensor:
    return model.adapter.signed(images.to(model.device)).contiguous(memory_format=torch.channels_last)


def at_scale(model: ZooModule, images: Tensor) -> Tensor:
    """uint8 images stay so, and on the CPU, since they may be very large."""
    size = model.geometry.scaled(size_of(images), model.spec["fit"])
    plain = images.dtype == torch.uint8 and images.ndim == 4
    return resized(images.cpu() if plain else _on_device(model, images), size)


def as_input(model: ZooModule, images: Tensor) -> Tensor:
    """What `at_scale` gave, or a part of it, in [-1, 1] on the device."""
    return _on_device(model, images) if images.dtype == torch.uint8 else images


def white_of(images: Tensor) -> int:
    return 255 if images.dtype == torch.uint8 else 1


def in_tiles(model: ZooModule, network: Callable[[Tensor], Tensor], images: Tensor) -> Bands:
    """The results of `network` at the scale of training. Images that are smaller than a tile are padded with white."""
    scaled = at_scale(model, images)
    return tiled(lambda tiles: network(as_input(model, tiles)), scaled, model.geometry.side, white_of(scaled))
