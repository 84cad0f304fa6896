"""Scores of pictures that have classes: a linear probe on their features, and KID within each class."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core import fixed_subset
from ganzoo.metrics.distances import kid

DECAY = 1e-3
MOST_PHOTOS = 10_000  # that a probe learns from
Examples = tuple[Tensor, Tensor]
"""Features (N, D), and their classes (N,), in which -1 is none."""


def fitted_probe(features: Tensor, labels: Tensor, weights: Tensor, classes: int) -> Tensor:
    """(D, classes): multinomial logistic regression with weight decay, solved by L-BFGS."""
    matrix = torch.zeros(features.shape[1], classes, requires_grad=True)
    optimizer = torch.optim.LBFGS([matrix], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = F.cross_entropy(features @ matrix, labels, reduction="none") @ weights + DECAY * matrix.square().sum()
        value.backward()
        return value

    optimizer.step(loss)
    return matrix.detach()


def classifier(examples: Examples, weights: Tensor, classes: int, usual: Tensor) -> Callable[[Tensor], Tensor]:
    """A probe, from features to classes. Its inputs are centred and scaled by the `usual` features."""
    mean, scale = usual.mean(0), usual.std(0).mean()

    def inputs(own: Tensor) -> Tensor:
        return F.pad((own - mean) / scale, (0, 1), value=1)

    with torch.inference_mode(False), torch.enable_grad():
        matrix = fitted_probe(inputs(examples[0].clone()), examples[1].clone(), weights.clone(), classes)
    return lambda features: (inputs(features) @ matrix).argmax(1)


def class_scores(names: list[str], fake: Examples, train: Examples, held_out: Examples | None) -> dict[str, float]:
    """The probe learns from the training photos. KID is against the held-out ones, if there are any."""
    scores, (real, classes) = {}, held_out or train
    for index, name in enumerate(names):
        sides = real[classes == index].double(), fake[0][fake[1] == index].double()
        if min(map(len, sides)) > 1:
            scores[f"kid/{name}"] = kid(*sides)[0]
    known = (train[1] >= 0).nonzero()[:, 0]
    rows = known[fixed_subset(len(known), MOST_PHOTOS)]
    if len(train[1][rows].unique()) > 1:
        weights = torch.full((len(rows),), 1 / len(rows))
        read = classifier((train[0][rows], train[1][rows]), weights, len(names), train[0][rows])
        for key, own in {"probe_accuracy": fake, "probe_accuracy_real": held_out}.items():
            if own is not None and (labelled := own[1] >= 0).any():
                scores[key] = float((read(own[0][labelled]) == own[1][labelled]).double().mean())
    return scores
