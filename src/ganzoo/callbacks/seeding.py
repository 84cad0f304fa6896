"""Seeds torch's own random numbers from the step."""

from typing import Any

import pytorch_lightning as pl
import torch

from ganzoo.callbacks.status import zoo_model
from ganzoo.core import stream
from ganzoo.runtime import ranks


class SeedEachStep(pl.Callback):
    """ganzoo's networks take their noise from `Draws`. With this, a user's that have dropout resume exactly too."""

    def on_train_batch_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule, *_: Any) -> None:
        model = zoo_model(pl_module)
        seed = int(stream(model.seed, model.steps, f"rank {ranks.rank()}").integers(2**63))
        torch.default_generator.manual_seed(seed)
        if model.device.type == "cuda":
            torch.cuda.manual_seed(seed)
