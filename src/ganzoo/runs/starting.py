"""Where a run's model comes from: fresh weights, another run's, or its own last checkpoint."""

from pytorch_lightning.utilities import rank_zero_only

from ganzoo.config import Config
from ganzoo.config.training import model_spec
from ganzoo.console import warn
from ganzoo.data.cache import ImageSet
from ganzoo.data.classes import Classes
from ganzoo.errors import UserError
from ganzoo.models import checkpoint
from ganzoo.models.base import ZooModule
from ganzoo.models.build import build
from ganzoo.models.checkpoint import Checkpoint
from ganzoo.runs.state import Record


def new_model(config: Config, classes: Classes | None, start: Checkpoint | None, trust: list[str] | None) -> ZooModule:
    spec = model_spec(config, *(([], []) if classes is None else (classes.names, classes.sizes)))
    model = build(spec, config["seed"], trust)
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
        if share and rank_zero_only.rank == 0:
            warn(f"{share:.1%} of the weights have no counterpart in init, and start afresh.")
    return model


def resumed_model(config: Config, images: ImageSet, last: Checkpoint) -> tuple[ZooModule, Record]:
    if images.digest != last["run"]["data_digest"]:
        raise UserError(
            f"The images of {images.title} have changed since this run began, so it cannot continue. "
            "Put them back, or start a new run from its weights with init= in place of resume=."
        )
    model = checkpoint.restore(last, config["trust"])
    model.seed, model.optimizer_state = config["seed"], last["optimizers"]
    return model, Record(**last["run"]["record"])


def freeze(model: ZooModule, blocks: int) -> None:
    """FreezeD (Mo et al. 2020): the discriminator's first blocks keep their weights."""
    available = getattr(getattr(model.networks["discriminator"], "trunk", None), "blocks", [])
    if blocks > len(available):
        raise UserError(f"freeze={blocks} is too many: this discriminator has {len(available)} blocks.")
    for block in available[:blocks]:
        block.requires_grad_(False)
