"""Trains like ganzoo.train, and has each rank write down what it saw and what it ended with."""

import os

import torch

from ganzoo import train
from ganzoo.callbacks import Budget
from ganzoo.callbacks.status import find
from ganzoo.losses import GeneratorPass
from ganzoo.metrics.features import FeatureNetwork
from ganzoo.runtime import ranks
from ganzoo.training.run import Run

seen = {"images": [], "latents": [], "features": []}
initialise, extract, end = GeneratorPass.__init__, FeatureNetwork.__call__, Budget.on_train_end


def generating(self, *arguments, **options):
    initialise(self, *arguments, **options)
    seen["images"].append(self.batch.images)
    seen["latents"].append(self.latents)


def extracting(self, *arguments):
    features = extract(self, *arguments)
    seen["features"].append(len(features))
    return features


def ending(self, trainer, model):
    report = seen | {"state": model.state_dict(), "writes": find(trainer, Run).folder is not None}
    torch.save(report, f"{os.environ['REPORT']}_{ranks.rank()}.pt")
    end(self, trainer, model)


GeneratorPass.__init__, FeatureNetwork.__call__, Budget.on_train_end = generating, extracting, ending

if __name__ == "__main__":
    train.main()
