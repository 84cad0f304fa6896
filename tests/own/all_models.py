"""Trains every model for a few steps on two ranks in a plain Trainer, and checks that the ranks agree."""

import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader

import ganzoo
from ganzoo.config.catalogue import options

if __name__ == "__main__":
    images = torch.rand(16, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    for name in options("model"):
        model = ganzoo.create(name, size="tiny", add="fq+r1+bcr")
        quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
        trainer = pl.Trainer(accelerator="cpu", devices=2, max_steps=3, enable_model_summary=False, **quiet)
        trainer.fit(model, DataLoader(images, batch_size=4))
        model.settle()
        torch.testing.assert_close(model.state_dict(), trainer.strategy.broadcast(model.state_dict()), rtol=0, atol=0)
        trainer.print(f"{name} agrees")
