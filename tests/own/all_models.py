"""Trains every model for a few steps on two ranks in a plain Trainer, and checks that the ranks agree."""

import torch
from support import FAMILY, MODELS, loader_for, plain_trainer

import ganzoo

if __name__ == "__main__":
    for name in MODELS:
        model = ganzoo.create(name, size="tiny", classes=3)
        if "discriminator" in model.networks:
            model = ganzoo.create(name, size="tiny", classes=3, add="fq+r1" + "+bcr" * (FAMILY[name] == "gan"))
        trainer = plain_trainer(devices=2, max_steps=3)
        trainer.fit(model, loader_for(model, 16))
        model.prepare_for_inference()
        torch.testing.assert_close(model.state_dict(), trainer.strategy.broadcast(model.state_dict()), rtol=0, atol=0)
        trainer.print(f"{name} agrees")
