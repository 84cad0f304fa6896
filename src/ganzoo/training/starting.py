"""Where a run's model comes from: fresh weights, another run's, or its own last checkpoint."""

from collections.abc import Collection
from contextlib import closing

import numpy as np
from pytorch_lightning.utilities import rank_zero_only

from ganzoo.core import Config, UserError
from ganzoo.core.console import warn
from ganzoo.core.geometry import in_words
from ganzoo.core.registry import Trust
from ganzoo.data.dataset import Dataset
from ganzoo.data.opening import open_data
from ganzoo.data.readers import Needs, check_offers
from ganzoo.data.scale import pyramid_settings
from ganzoo.models import checkpoint
from ganzoo.models.base import ZooModule
from ganzoo.models.builder import check_model, model_class
from ganzoo.models.checkpoint import Checkpoint
from ganzoo.models.spec import class_sizes, origin_of
from ganzoo.models.transfer import copy_weights, has_network
from ganzoo.models.upsampling import NETWORKS as UPSAMPLERS
from ganzoo.networks.trunks import Trunk
from ganzoo.training.opening import data_of_run


def checked_class(config: Config, trust: Trust) -> type[ZooModule]:
    """The class of a run's model, once its settings and its data are known to suit it."""
    model, owner = config["model"], model_class(config["model"], trust)
    owner.drop_upsampler(model)
    check_model(owner, model, trust, strict=trust is None)  # one from an older checkpoint may have keys that are idle
    check_offers(config["data"], owner.needs, model["name"], trust)
    if config["metrics"]["judge"] is not None and model["family"] != "paint":
        raise UserError(f"metrics.judge reads label maps back from paintings, and a {model['name']} paints none.")
    return owner


def data_at_scale(config: Config, needs: Needs, given: Collection[str]) -> Dataset:
    """The run's data. Unless its resolution or its crop is set, the objects' sizes settle what `config` leaves open."""
    settings, recipe = config["data"], config["model"]["recipe"]
    chosen = "data.resolution" in given or settings["resolution"] != recipe.get("resolution")
    wanted, free = settings["pyramid"], not chosen and not settings["crop"] and needs in ("maps", "boxes")
    if (wanted is True and not chosen) or (wanted == "auto" and free):
        data = open_data(settings | {"pyramid": False, "crop": None, "extra": None}, needs)
        assert data.originals is not None
        with closing(data.originals()) as originals:
            found = pyramid_settings(data, originals, settings, settings["crop"] or recipe.get("crop", 64))
        if found:
            settings |= found | {"pyramid": True} | ({"fit": settings["fit"]} if "data.fit" in given else {})
        elif settings["extra"] is None:
            settings["pyramid"] = False
            return data
    settings["pyramid"] = settings["pyramid"] is True
    return open_data(settings, needs)


def new_model(
    config: Config, start: Checkpoint | None, trust: Trust, given: Collection[str] = ()
) -> tuple[ZooModule, Dataset]:
    """`given` are the keys that the command line set."""
    owner = checked_class(config, trust)
    data = data_at_scale(config, owner.needs, given)
    spec = owner.spec_for(config, data, start)
    if start is not None and (origin := origin_of(start["ganzoo"]["spec"])):
        spec["derived_from"] = origin
    model = owner(spec, seed=config["seed"], trust=trust, pretrained=start is None)
    if start is not None:
        missing, absent = (
            set(copy_weights(start, model)),
            [own for own in model.networks if not has_network(start, own)],
        )
        sizes = {
            name: x.numel()
            for name, x in model.networks.named_parameters("networks")
            if name.split(".")[1] not in (*absent, *UPSAMPLERS)
        }
        share = sum(size for name, size in sizes.items() if name in missing) / sum(sizes.values()) if sizes else 1.0
        if share > 0.5:
            theirs = start["ganzoo"]["spec"]
            raise UserError(
                f"init={config['init']} is a {theirs['name']} at {in_words(theirs['resolution'])}, and {share:.0%} of "
                "this model's weights are not in it. Leave out model=, size= and data.resolution= to take that run's."
            )
        if config["freeze"] and "discriminator" in absent:
            raise UserError(f"init={config['init']} has no discriminator, so there is none to keep. Leave out freeze=.")
        if getattr(rank_zero_only, "rank", 0) == 0:
            for name in (own for own in absent if own not in UPSAMPLERS):
                warn(f"init has no {name}, so that starts afresh.")
            if share:
                warn(f"{share:.1%} of the weights have no counterpart in init, and start afresh.")
        validates = model.needs != "images" or data.holdout
        if validates and data.val is not None and np.isin(data.val.seen, model.seen.numpy()).any():
            raise UserError(
                f"init={config['init']} was trained on validation photos of this set, which would flatter its scores. "
                "Start from another run, or change the split."
            )
    model.record_data(data)
    return model, data


def resumed_model(config: Config, last: Checkpoint) -> tuple[ZooModule, Dataset]:
    spec, digest = last["ganzoo"]["spec"], last["run"]["data_digest"]
    data = data_of_run(last, config["data"], config["trust"])
    if data.names != spec["classes"]:
        raise UserError(
            f"The classes of {data.train.images.title} have changed since this run began, from "
            f"{', '.join(spec['classes'][:20])} to {', '.join(data.names[:20])}. Put them back, or start a new "
            "run from its weights with init= in place of resume=."
        )
    if class_sizes(data) != spec["class_sizes"] or digest not in (None, data.digest):  # a migrated run has none yet
        raise UserError(
            f"The images or labels of {data.train.images.title} have changed since this run began. "
            "Put them back, or start a new run from its weights with init= in place of resume=."
        )
    return checkpoint.restore(last, config["trust"]), data


def freeze(model: ZooModule, blocks: int) -> None:
    """FreezeD (Mo et al. 2020): the discriminator's first blocks keep their weights."""
    own = [network for name, network in model.networks.items() if name == "discriminator"]
    trunks = [part for network in own for part in network.modules() if isinstance(part, Trunk)]
    if blocks > (available := min((len(trunk.blocks) for trunk in trunks), default=0)):
        raise UserError(f"freeze={blocks} is too many: this model's discriminator has {available} blocks.")
    for trunk in trunks:
        trunk.blocks[:blocks].requires_grad_(False)
