"""Counts the seconds and the images of training, without the time that scoring and saving take."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch


class TrainingClock:
    def __init__(self) -> None:
        self.seconds, self.images = 0.0, 0
        self._since: float | None = None

    @property
    def images_per_second(self) -> float:
        return self.images / self.seconds if self.seconds else 0.0

    def start(self) -> None:
        self._since = time.monotonic()

    def stop(self) -> None:
        self._since = None

    def tick(self, images: int = 0) -> None:
        self.images += images
        if (since := self._since) is not None:
            self._since = time.monotonic()
            self.seconds += self._since - since

    @contextmanager
    def paused(self, device: torch.device) -> Iterator[None]:
        if device.type != "cpu":
            torch.accelerator.synchronize()  # work that is still queued is training's
        self.tick()
        running, self._since = self._since is not None, None
        try:
            yield
        finally:
            if running:
                self.start()

    def state_dict(self) -> dict[str, float]:
        return {"seconds": self.seconds, "images": self.images}

    def load_state_dict(self, state: dict[str, float]) -> None:
        self.seconds, self.images = state.get("seconds", 0.0), int(state.get("images", 0))
