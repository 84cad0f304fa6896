"""Where a run's model comes from: fresh weights, another run's, or its own last checkpoint."""

from dataclasses import asdict

import numpy as np
import torch
from pytorch_lightning.utilities import rank_zero_only

from ganzoo.config import Config
from ganzoo.config.training import model_spec
from ganzoo.core.batch import OBJECT
from ganzoo.core.console import warn
from ganzoo.core.errors import UserError
from ganzoo.data.dataset import Dataset
from ganzoo.data.described import untrained_labels
from ganzoo.models import checkpoint
from ganzoo.models.base import ZooModule
from ganzoo.models.build import build
from ganzoo.models.checkpoint import Checkpoint
from ganzoo.networks.ssd import fitted_sizes
from ganzoo.networks.trunks import Trunk
from ganzoo.tasks import task_of
from ganzoo.training.state import Record


def _class_sizes(data: Dataset) -> list[int]:
    return [] if data.train.classes is None else np.bincount(data.train.classes, minlength=len(data.names)).tolist()


def _facts(config: Config, data: Dataset) -> Config:
    """What a model's spec records of its data."""
    train = data.train
    facts: Config = {"class_sizes": _class_sizes(data), "ranges": data.manifest.ranges}
    if gap := untrained_labels(data):
        raise UserError(gap)
    if train.maps and data.legend:
        facts |= {"legend": asdict(data.legend), "background": data.legend.background}
    elif train.boxes and config["model"]["fitted_boxes"]:
        boxes = np.concatenate(train.boxes)
        if not len(boxes := boxes[boxes[:, 5] == OBJECT]):
            raise UserError(f"The training images of {train.images.title} have no objects. Label some.")
        facts["box_sizes"] = fitted_sizes(boxes[:, 2:4] - boxes[:, :2], config["model"]["fitted_boxes"])
    return facts


def new_model(config: Config, data: Dataset, start: Checkpoint | None, trust: list[str] | None) -> ZooModule:
    spec = model_spec(config, data.names) | _facts(config, data)
    if start is not None and "box_sizes" in spec and start["ganzoo"]["spec"]["classes"] == data.names:
        spec["box_sizes"] = start["ganzoo"]["spec"].get("box_sizes")  # so that its heads still fit
    if start is not None and "growing" in spec:
        grown = start["progress"] >= start["ganzoo"]["spec"].get("growing", 0)
        spec["growing"] *= not grown  # a checkpoint from before that has layers which were never trained
    model = build(spec, config["seed"], trust, fresh=start is None)
    if start is not None:
        missing = set(checkpoint.copy_weights(start, model))
        sizes = {name: tensor.numel() for name, tensor in model.networks.named_parameters("networks")}
        share = sum(size for name, size in sizes.items() if name in missing) / sum(sizes.values())
        if share > 0.5:
            theirs = start["ganzoo"]["spec"]
            raise UserError(
                f"init={config['init']} is a {theirs['name']} at {theirs['resolution']} px, and {share:.0%} of this "
                "model's weights are not in it. Leave out model=, size= and data.resolution= to take that run's."
            )
        if share and getattr(rank_zero_only, "rank", 0) == 0:
            warn(f"{share:.1%} of the weights have no counterpart in init, and start afresh.")
        if data.val is not None and np.isin(data.val.seen, model.seen.numpy()).any() and model.needs != "images":
            raise UserError(
                f"init={config['init']} was trained on validation photos of this set, which would flatter its scores. "
                "Start from another run, or change the split."
            )
    model.seen = torch.from_numpy(np.union1d(model.seen.numpy(), data.seen))
    task_of(model).meet(data)
    return model


def resumed_model(config: Config, data: Dataset, last: Checkpoint) -> tuple[ZooModule, Record]:
    spec, digest = last["ganzoo"]["spec"], last["run"]["data_digest"]
    if data.names != spec["classes"]:
        raise UserError(
            f"The classes of {data.train.images.title} have changed since this run began, from "
            f"{', '.join(spec['classes'][:20])} to {', '.join(data.names[:20])}. Put them back, or start a new "
            "run from its weights with init= in place of resume=."
        )
    if _class_sizes(data) != spec["class_sizes"] or digest not in (None, data.digest):  # a migrated run has none yet
        raise UserError(
            f"The images or labels of {data.train.images.title} have changed since this run began. "
            "Put them back, or start a new run from its weights with init= in place of resume=."
        )
    model = checkpoint.restore(last, config["trust"])
    model.seed, model.optimizer_state = config["seed"], last["optimizers"]
    return model, Record(**last["run"]["record"])


def freeze(model: ZooModule, blocks: int) -> None:
    """FreezeD (Mo et al. 2020): the discriminator's first blocks keep their weights."""
    judges = [network for name, network in model.networks.items() if name == "discriminator"]
    trunks = [part for judge in judges for part in judge.modules() if isinstance(part, Trunk)]
    if blocks > (available := min((len(trunk.blocks) for trunk in trunks), default=0)):
        raise UserError(f"freeze={blocks} is too many: this model's discriminator has {available} blocks.")
    for trunk in trunks:
        trunk.blocks[:blocks].requires_grad_(False)
