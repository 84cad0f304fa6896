"""Trains like ganzoo.train, and has each rank write down what it saw and what it ended with."""

import os

import torch

from ganzoo import train
from ganzoo.callbacks.budget import Budget
from ganzoo.losses.generator_pass import Proposal
from ganzoo.metrics.features import FeatureNetwork
from ganzoo.runtime import ranks

seen = {"images": [], "latents": [], "features": []}
propose, extract, end = Proposal.__init__, FeatureNetwork.__call__, Budget.end


def proposing(self, *arguments, **options):
    propose(self, *arguments, **options)
    seen["images"].append(self.batch.images)
    seen["latents"].append(self.latents)


def extracting(self, *arguments):
    features = extract(self, *arguments)
    seen["features"].append(len(features))
    return features


def ending(self):
    report = seen | {"state": self.run.model.state_dict(), "writes": self.run.folder is not None}
    torch.save(report, f"{os.environ['REPORT']}_{ranks.rank()}.pt")
    end(self)


Proposal.__init__, FeatureNetwork.__call__, Budget.end = proposing, extracting, ending

if __name__ == "__main__":
    train.main()
