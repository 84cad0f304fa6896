"""What a run owes to others' training, and how its model departs from its paper's."""

from functools import cache

from ganzoo.config.catalogue import options
from ganzoo.config.compose import composed
from ganzoo.config.keys import flattened
from ganzoo.config.presets import unused_sections, with_attachments
from ganzoo.core import Config

# Of the settings that make another method, and not just a smaller one.
OF_METHOD = {"loss", "d_steps", "kind", "blocks", "plain", "norm", "spectral", "residual", "original", "mode", "skip"}
OF_METHOD |= {"spade", "ylg", "_target_"}


def _in_use(config: Config) -> Config:
    unused = {"recipe", "lr", *unused_sections(config)}
    return {name: part for name, part in config["model"].items() if name not in unused}


def pretrained_parts(config: Config) -> dict[str, str]:
    """The sections of the model that hold a pretrained network, each with that network's name."""
    parts = {name: part for name, part in _in_use(config).items() if isinstance(part, dict)}
    return {
        name: str(part["network"])
        for name, part in parts.items()
        if part.get("network") not in (None, "pixels") and part.get("weight", 1) and part.get("pretrained", True)
    }


@cache
def _of_paper(name: str) -> Config | None:
    return with_attachments(composed("train", [f"model={name}", "size=paper"])) if name in options("model") else None


def departures(config: Config) -> list[str]:
    """From our own config of the model at size=paper. A model of the user's has none that are known."""
    if (paper := _of_paper(str(config["model"]["name"]))) is None:
        return []
    ours, theirs = (own["model"]["attached"] for own in (config, paper))
    found = [f"size={config['size']}"] * (config["size"] != "paper")
    found += [f"with {name}" for name in ours if name not in theirs]
    found += [f"without {name}" for name in theirs if name not in ours]
    usual = dict(flattened(_in_use(paper)))
    for key, value in flattened(_in_use(config)):
        if key == "discriminator.plain" and value:
            found.append("DCGAN's discriminator")
        elif key.rpartition(".")[2] in OF_METHOD and value != usual.get(key, value if "_target_" not in key else None):
            found.append(f"{key}={'null' if value is None else str(value).lower() if type(value) is bool else value}")
    return found
